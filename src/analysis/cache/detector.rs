//! Finds cache breaks one request at a time.

use rustc_hash::FxHashMap;

use super::cause::Evidence;
use super::change::{ItemComparer, SentParts};
use super::loss::{self, CacheReads, Loss};
use super::{CacheBreak, CacheBreakCause, CacheKind};
use crate::analysis::calibration::Fits;
use crate::analysis::{ItemTable, Step};
use crate::model::{ChargeKind, Conversation, Millis, Origin, PartId, Request, RequestKind, Tokens, Usage};

/// The last time at or before `end` that a prefix sent at `start` was refreshed by a warming request.
pub(super) fn find_refresh_time(conversation: &Conversation, start: Millis, end: Millis) -> Millis {
    let warmings = conversation.charges.iter().filter(|charge| charge.kind == ChargeKind::Warming);
    warmings.map(|charge| charge.time).filter(|&time| time <= end).fold(start, Millis::max)
}

/// The last request with reported usage: the prefix that the cache is known to have received.
#[derive(Clone, Debug)]
struct CachedPrefix {
    number: usize,
    usage: Usage,
    /// A copy of its parts, made when a later request modifies them other than by appending.
    parts: Option<Vec<PartId>>,
    part_count: usize,
    is_compacted: bool,
}

#[derive(Clone, Debug, Default)]
pub struct BreakDetector {
    request_count: usize,
    parts: Vec<PartId>,
    prefix: Option<CachedPrefix>,
    /// The block sizes that the first `request_count` requests were evaluated with.
    block_sizes: FxHashMap<u64, Tokens>,
    /// By model, the longest idle time that a full read followed.
    longest_hit_idle_times: FxHashMap<u64, Millis>,
    /// The number of unexplained breaks by the tokens that they read.
    read_stop_counts: FxHashMap<Tokens, usize>,
}

impl BreakDetector {
    /// Block sizes are inferred from the whole session, so a change restarts detection at the first request.
    pub fn set_block_sizes(&mut self, reads: &CacheReads) {
        let block_sizes = reads.infer_block_sizes();
        if block_sizes != self.block_sizes {
            *self = BreakDetector { block_sizes, ..BreakDetector::default() };
        }
    }

    /// Sets `cache_break` on the `steps` that it has not evaluated yet.
    pub(in crate::analysis) fn detect_breaks(
        &mut self,
        conversation: &Conversation,
        items: &ItemTable,
        fits: &Fits,
        steps: &mut [Step],
    ) {
        for step in steps.iter_mut().skip(self.request_count) {
            step.cache_break = self.detect_next_break(conversation, ItemComparer { items, fits });
        }
    }

    fn detect_next_break(&mut self, conversation: &Conversation, comparer: ItemComparer) -> Option<CacheBreak> {
        let request = &conversation.requests[self.request_count];
        self.apply_request(request);
        let (number, usage, part_count) = (self.request_count, loss::get_reported_usage(request)?, self.parts.len());
        let prefix =
            self.prefix.replace(CachedPrefix { number, usage, parts: None, part_count, is_compacted: false })?;
        let previous = &conversation.requests[prefix.number - 1];
        let (model, read_tokens) = (&previous.settings.model, Tokens::from(usage.cache_read));
        let model_hash = loss::hash_model(model);
        let &block_size = self.block_sizes.get(&model_hash)?;
        let idle_time = request.time.saturating_sub(find_refresh_time(conversation, previous.time, request.time));

        let is_captured = conversation.origin == Origin::Capture;
        let measure_loss = |is_prefix_edited| {
            Loss::from_usage(CacheKind::from_model(model), block_size, prefix.usage, usage, is_prefix_edited)
        };
        let longest_hit_idle_time = self.longest_hit_idle_times.entry(model_hash).or_default();
        if measure_loss(is_captured && prefix.parts.is_some()).is_none() {
            if read_tokens > 0 && model.is_same(&request.settings.model) {
                *longest_hit_idle_time = idle_time.max(*longest_hit_idle_time);
            }
            return None;
        }
        let sent_parts = SentParts { number, parts: &self.parts, settings: &request.settings };
        let change = prefix.parts.as_deref().and_then(|parts| {
            let previous_parts = SentParts { number: prefix.number, parts, settings: &previous.settings };
            comparer.find_first_change(previous_parts, sent_parts)
        });
        // An implicit cache cannot grow past a change. A change beyond the cached prefix costs nothing yet.
        let is_blocked = |prefix_tokens: Tokens| {
            prefix_tokens <= Tokens::from(prefix.usage.cache_read) + block_size.max(loss::MIN_LOST_TOKENS)
        };
        let loss = measure_loss(is_captured && change.as_ref().is_some_and(|change| is_blocked(change.prefix_tokens)))?;
        let evidence = Evidence {
            before: &previous.settings,
            after: &request.settings,
            loss,
            read_tokens,
            change,
            is_compacted: prefix.is_compacted,
            idle_time,
            longest_hit_idle_time: *longest_hit_idle_time,
            is_captured,
        };
        let mut cause = evidence.select_cause()?;
        match &mut cause {
            CacheBreakCause::Trimmed(trim) => {
                trim.saved_cost = loss::price_tokens(request, |rates| trim.saved_tokens as f64 * rates.cache_read);
            }
            CacheBreakCause::Unknown(stop) if read_tokens > 0 => {
                let break_count = self.read_stop_counts.entry(read_tokens).or_default();
                *break_count += 1;
                stop.break_count = *break_count;
                stop.entry = (stop.break_count > 1).then(|| comparer.find_entry_at(sent_parts, read_tokens)).flatten();
            }
            _ => {}
        }
        let (lost_tokens, uncached_tokens) = (loss.lost_tokens, usage.sum_input() - read_tokens);
        let resent_tokens = lost_tokens.min(uncached_tokens);
        let extra_cost = loss::compute_extra_cost(request, usage, resent_tokens);
        Some(CacheBreak { cause, previous_request: prefix.number, lost_tokens, resent_tokens, extra_cost })
    }

    fn apply_request(&mut self, request: &Request) {
        self.request_count += 1;
        if let Some(prefix) = &mut self.prefix {
            let has_succeeded = request.reply.as_ref().is_some_and(|reply| !reply.failed);
            prefix.is_compacted |= request.kind == RequestKind::Compaction && has_succeeded;
            if request.splices.iter().any(|splice| splice.at < prefix.part_count) {
                prefix.parts.get_or_insert_with(|| self.parts[..prefix.part_count].to_vec());
            }
        }
        for splice in &request.splices {
            splice.apply_to(&mut self.parts);
        }
    }
}
