//! The items that a compaction dropped and kept.

use super::{Analysis, Diff, Entry, Step};
use crate::model::{Category, CompactionTrigger, Conversation, PartId, Reply, RequestKind, Tokens};
use crate::opencode::Limits;

#[derive(Clone, Debug)]
pub struct Compaction {
    pub number: usize,
    pub trigger: Option<CompactionTrigger>,
    pub limits: Limits,
    /// `used` of the previous request.
    pub tokens_before: Tokens,
    /// The estimated tokens added since, which may count towards the threshold.
    pub incoming_tokens: Tokens,
    /// The input tokens of the next request; an estimate until there is one.
    pub tokens_after: Tokens,
    pub after_is_estimated: bool,
    pub summary: Vec<Entry>,
    pub dropped: Vec<Entry>,
    /// The retained conversation items. The prompt and the tools are always retained.
    pub kept: Vec<Entry>,
}

impl Analysis {
    /// `None` when that request is not a compaction.
    pub fn get_compaction(&self, number: usize) -> Option<Compaction> {
        let step = self.steps.get(number.checked_sub(1)?).filter(|step| step.kind == RequestKind::Compaction)?;
        let request = &self.conversation.requests[number - 1];
        let next = self.steps.get(number).filter(|next| next.kind == RequestKind::Primary);
        let diff = self.diff_requests(Some(number), Some(next.map_or(number, |next| next.number))).ok()?;
        let (tokens_after, after_is_estimated) = self.get_size_after_compaction(step);
        let new_entries = diff.added.into_iter().chain(diff.changed.into_iter().map(|change| change.after));
        Some(Compaction {
            number,
            trigger: request.reply.as_ref().and_then(|reply| reply.trigger),
            limits: Limits::from_settings(&step.settings),
            tokens_before: self.steps[..number - 1].last().map_or(0, |before| before.get_used_tokens()),
            incoming_tokens: self.build_entries(&request.incoming, number).iter().map(|entry| entry.tokens).sum(),
            tokens_after,
            after_is_estimated,
            summary: new_entries.filter(|entry| entry.item.category == Category::Compacted).collect(),
            dropped: diff.removed,
            kept: diff.kept.into_iter().filter(|entry| !entry.item.category.is_injection()).collect(),
        })
    }

    /// The compaction that a diff of two consecutive requests starts or ends with.
    pub fn find_compaction(&self, diff: &Diff) -> Option<Compaction> {
        [diff.to, diff.from]
            .into_iter()
            .filter(|_| diff.from + 1 == diff.to)
            .find_map(|number| self.get_compaction(number))
    }

    /// The input tokens of the next request, and whether they are an estimate.
    pub fn get_size_after_compaction(&self, step: &Step) -> (Tokens, bool) {
        let next = self.steps.get(step.number).filter(|next| next.kind == RequestKind::Primary && !next.is_estimated());
        next.and_then(|next| next.usage).map_or((step.get_used_tokens(), true), |usage| (usage.sum_input(), false))
    }
}

/// The parts in the window after compacting `before`. `None` while it runs, and when it failed.
pub(super) fn compute_remaining_parts(
    conversation: &Conversation,
    before: &[PartId],
    reply: Option<&Reply>,
) -> Option<Vec<PartId>> {
    let reply = reply.filter(|reply| !reply.failed)?;
    let get_part = |id: &PartId| &conversation.parts[*id];
    let preamble = before.iter().filter(|id| get_part(id).kind.is_preamble());
    let tail = before
        .iter()
        .skip_while(|id| reply.first_kept_message.is_none() || get_part(id).message != reply.first_kept_message);
    Some(preamble.chain(&reply.parts).chain(tail).copied().collect())
}
