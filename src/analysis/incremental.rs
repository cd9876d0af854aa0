//! A conversation with a token count for every item and request.

#[cfg(test)]
mod tests;

use std::mem;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use rustc_hash::FxHashSet;

use super::cache::{BreakDetector, CacheReads};
use super::calibration::{Calibrator, CalibratorState, Fits};
use super::item_table::ItemIndex;
use super::{ItemTable, Step, compaction};
use crate::model::{Conversation, PartId, RequestKind, Text};
use crate::opencode::Limits;
use crate::tokenizer::{self, TokenCounts};

/// The number of recent requests that the growth rate is averaged over.
const GROWTH_SAMPLE_COUNT: usize = 10;
/// A forecast covers at most this multiple of the growth that it is based on.
const MAX_EXTRAPOLATION_FACTOR: u64 = 50;

#[derive(Clone, Debug, Default)]
pub struct Analysis {
    pub conversation: Arc<Conversation>,
    pub items: ItemTable,
    /// One for each request.
    pub steps: Vec<Step>,
    /// The texts whose size is still an estimate from their length.
    pub uncounted_texts: Vec<Text>,
    pub(super) fits: Fits,
    /// The items whose text is in `uncounted_texts`, in the order of their first request.
    uncounted_items: Vec<ItemIndex>,
    checkpoint: Checkpoint,
}

/// The state after the requests whose fit is final: those before the first uncounted text or the pending reply.
#[derive(Clone, Debug, Default)]
struct Checkpoint {
    request_count: usize,
    calibrator: CalibratorState,
    cache_reads: CacheReads,
    break_detector: BreakDetector,
}

impl Analysis {
    pub fn new(conversation: Arc<Conversation>, counts: &TokenCounts) -> Analysis {
        let mut analysis = Analysis::default();
        analysis.update_conversation(conversation, counts);
        analysis
    }

    /// Gives the same result as [`Analysis::new`], and returns the number of requests that it fitted.
    ///
    /// It resumes at the checkpoint if `conversation` extends the previous one, and otherwise at the first request.
    pub fn update_conversation(&mut self, conversation: Arc<Conversation>, counts: &TokenCounts) -> usize {
        self.update_with_counter(conversation, |_| counts)
    }

    /// Like [`Analysis::update_conversation`], but passes `load_counts` the hashes of the texts whose counts it needs.
    pub fn update_with_counter<'a>(
        &mut self,
        conversation: Arc<Conversation>,
        load_counts: impl FnOnce(Vec<u64>) -> &'a TokenCounts,
    ) -> usize {
        if !self.items.update_items(&conversation) {
            *self = Analysis { items: mem::take(&mut self.items), ..Analysis::default() };
        }
        let start = self.checkpoint.request_count;
        self.fits.roll_back(start);
        self.steps.truncate(start);
        self.update_sizes(load_counts);

        let Analysis { items, fits, steps, checkpoint, uncounted_items, .. } = self;
        let request_count = conversation.requests.len();
        let is_pending = conversation.requests.last().is_some_and(|request| request.reply.is_none());
        let counted_end = uncounted_items.first().map_or(request_count, |&item| items[item].first_request - 1);
        let end = counted_end.min(request_count - usize::from(is_pending));
        checkpoint.request_count = end;
        Calibrator::new(&conversation, items, fits, &mut checkpoint.calibrator).extend_steps(steps, end);
        fits.commit_changes();
        Calibrator::new(&conversation, items, fits, &mut checkpoint.calibrator.clone())
            .extend_steps(steps, request_count);

        checkpoint.cache_reads.add_requests(&conversation.requests[start..end]);
        let mut cache_reads = checkpoint.cache_reads.clone();
        cache_reads.add_requests(&conversation.requests[end..]);
        checkpoint.break_detector.set_block_sizes(&cache_reads);
        checkpoint.break_detector.detect_breaks(&conversation, items, fits, &mut steps[..end]);
        checkpoint.break_detector.clone().detect_breaks(&conversation, items, fits, steps);
        self.conversation = conversation;
        request_count - start
    }

    /// Sets the size of each item that is new or was uncounted.
    fn update_sizes<'a>(&mut self, load_counts: impl FnOnce(Vec<u64>) -> &'a TokenCounts) {
        for index in self.fits.get_item_count()..self.items.len() {
            self.fits.add_item(self.items[index].get_features());
            self.uncounted_items.push(index);
        }
        let counts = load_counts(self.uncounted_items.iter().map(|&index| self.items[index].text.get_hash()).collect());
        self.uncounted_items.retain(|&index| {
            let item = &self.items[index];
            self.fits.set_size(index, tokenizer::get_item_size(item, counts));
            !item.text.is_empty() && !counts.contains_key(&item.text.get_hash())
        });
        let mut seen_hashes = FxHashSet::default();
        let texts = self.uncounted_items.iter().map(|&index| &self.items[index].text);
        self.uncounted_texts = texts.filter(|text| seen_hashes.insert(text.get_hash())).cloned().collect();
    }

    /// The calibration after the last request whose fit is final.
    pub(super) fn get_calibrator_state(&self) -> &CalibratorState {
        &self.checkpoint.calibrator
    }

    /// A request by its number; by default the latest.
    pub fn get_step(&self, number: Option<usize>) -> Result<&Step> {
        let (count, number) = (self.steps.len(), number.unwrap_or(self.steps.len()));
        self.steps.get(number.wrapping_sub(1)).ok_or_else(|| match count {
            0 => anyhow!("this session has made no request yet"),
            1 => anyhow!("there is no request {number}: this session has only request 1"),
            _ => anyhow!("there is no request {number}: this session has requests 1 to {count}"),
        })
    }

    pub fn sum_cost(&self) -> Option<f64> {
        self.conversation.sum_cost()
    }

    pub fn sum_subagent_cost(&self) -> Option<f64> {
        self.conversation.subagents.iter().filter_map(|session| session.cost).reduce(|sum, cost| sum + cost)
    }

    /// How many more requests fit before compaction, at the recent growth rate. `None` without a limit, or with
    /// too little growth to extrapolate from.
    pub fn estimate_requests_left(&self) -> Option<u64> {
        let latest = self.steps.last()?;
        let remaining_tokens =
            Limits::from_settings(&latest.settings).compacts_at?.saturating_sub(latest.get_used_tokens());
        let is_plain_growth = |pair: &&[Step]| {
            pair.iter().all(|step| step.kind == RequestKind::Primary)
                && pair[1].pruned_tokens == 0
                && pair[1].get_new_removal().is_none()
                && !pair[1].switched_model
        };
        let recent = self.steps.windows(2).rev().filter(is_plain_growth).take(GROWTH_SAMPLE_COUNT);
        let (count, growth) = recent.fold((0, 0), |(count, growth), pair| (count + 1, growth + pair[1].sum_growth()));
        (growth > 0 && growth as u64 >= remaining_tokens / MAX_EXTRAPOLATION_FACTOR)
            .then(|| remaining_tokens * count / growth as u64)
    }

    /// The sent parts and the reply parts of request `number`. For a compaction, the remaining parts and no reply.
    pub(super) fn get_parts_at(&self, number: usize) -> (Vec<PartId>, Vec<PartId>) {
        let requests = &self.conversation.requests[..number];
        let (start, mut parts) = match self.checkpoint.request_count {
            start if start <= number => (start, self.checkpoint.calibrator.get_sent_parts().to_vec()),
            _ => (0, Vec::new()),
        };
        for splice in requests[start..].iter().flat_map(|request| &request.splices) {
            splice.apply_to(&mut parts);
        }
        let primary = requests.iter().rposition(|request| request.kind == RequestKind::Primary);
        let reply =
            primary.and_then(|index| requests[index].reply.as_ref()).map_or(Vec::new(), |reply| reply.parts.clone());
        let compactions = &requests[primary.map_or(0, |index| index + 1)..];
        if compactions.is_empty() {
            return (parts, reply);
        }
        parts.extend(reply);
        for request in compactions {
            parts.extend(&request.incoming);
            parts = compaction::compute_remaining_parts(&self.conversation, &parts, request.reply.as_ref())
                .unwrap_or(parts);
        }
        (parts, Vec::new())
    }
}
