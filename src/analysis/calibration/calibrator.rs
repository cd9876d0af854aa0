//! Processes the requests in order, tracks the items in the window, and builds a [`Step`] for each.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use super::filter::{KalmanFilter, Prediction};
use super::fits::Fit;
use super::input::MIN_UNEXPLAINED_TOKENS;
use super::reasoning::ReasoningHypotheses;
use super::tally::WindowTally;
use super::{EstimationMethod, Fits, UsageStatus};
use crate::analysis::item_table::ItemIndex;
use crate::analysis::{CategoryTotals, ItemTable, Step, apportion_total, compaction};
use crate::model::{
    Category, Conversation, ItemKind, Model, PartId, PartKind, Removal, RemovalCause, Request, RequestKind, TokenRates,
    Tokens, Usage,
};

/// The calibration of one model.
#[derive(Clone, Debug)]
pub(super) struct ModelState {
    pub model: Model,
    pub filter: KalmanFilter,
    pub hypotheses: ReasoningHypotheses,
    /// `None` until its first usable report.
    pub baseline: Option<Baseline>,
    /// The last report that had an input.
    pub latest_usage: Option<Usage>,
    /// Whether its reports count cache writes twice.
    pub doubles_cache_writes: bool,
}

/// The overhead: reported input tokens that belong to no item.
#[derive(Clone, Copy, Debug)]
pub(super) struct Baseline {
    pub latest: f64,
    /// The overhead of the last plausible report, in case `latest` is an outlier.
    pub plausible: f64,
    pub message_count: usize,
}

/// The changes to the window since the last usable report.
#[derive(Clone, Debug, Default)]
pub(super) struct PendingChanges {
    /// The items that have only an estimate.
    pub pending_items: Vec<ItemIndex>,
    /// The items that entered the window, including those of the reported request's reply.
    pub added_items: Vec<ItemIndex>,
    /// A call that can remove text.
    pub removal_call: Option<RemovalCause>,
    pub removed_tokens: Tokens,
    pub has_unknown: bool,
}

/// What the calibrator carries from one request to the next, apart from [`Fits`].
#[derive(Clone, Debug, Default)]
pub struct CalibratorState {
    pub(super) models: Vec<ModelState>,
    /// An index into `models`.
    pub(super) model_index: usize,
    pub(super) pending_changes: PendingChanges,
    /// The number of parts in the window that a provider frames as messages.
    pub(super) message_count: usize,
    pub(super) has_tools: bool,
    /// The reasoning items that the provider still counts.
    pub(super) reasoning: Vec<ItemIndex>,
    /// The index in `reasoning` of the latest reply's first item.
    pub(super) latest_reasoning_start: usize,
    /// The smallest overhead of any report. Overhead above it is text that the source does not record.
    pub(super) min_overhead: Option<f64>,
    pub(super) removal: Option<Removal>,
    /// The number and total of the last reported request. `None` after a compaction.
    meter: Option<(usize, Tokens)>,
    parts: Vec<PartId>,
    reply: Vec<PartId>,
    /// The parts that remain after the compactions since the last primary request.
    compacted: Option<Vec<PartId>>,
}

impl CalibratorState {
    /// The parts of the latest primary request.
    pub fn get_sent_parts(&self) -> &[PartId] {
        &self.parts
    }
}

pub struct Calibrator<'a> {
    pub(super) conversation: &'a Conversation,
    pub(super) tally: WindowTally<'a>,
    pub(super) state: &'a mut CalibratorState,
    /// The items that the current request added to the window.
    added_items: Vec<ItemIndex>,
}

impl<'a> Calibrator<'a> {
    pub fn new(
        conversation: &'a Conversation,
        items: &'a mut ItemTable,
        fits: &'a mut Fits,
        state: &'a mut CalibratorState,
    ) -> Calibrator<'a> {
        Calibrator {
            conversation,
            tally: WindowTally { items, fits, request_number: 0 },
            state,
            added_items: Vec::new(),
        }
    }

    /// Appends to `steps` until it has `request_count` elements.
    pub fn extend_steps(mut self, steps: &mut Vec<Step>, request_count: usize) {
        for request in &self.conversation.requests[steps.len()..request_count] {
            self.tally.request_number = steps.len() + 1;
            let mut step = self.fit_request(request);
            step.growth =
                steps.last().map_or(step.growth, |previous| step.categories.compute_growth(&previous.categories));
            steps.push(step);
        }
    }

    fn fit_request(&mut self, request: &Request) -> Step {
        let reply = request.reply.as_ref();
        let mut step = Step {
            number: self.tally.request_number,
            kind: request.kind,
            time: request.time,
            settings: Arc::clone(&request.settings),
            usage: reply.and_then(|reply| reply.usage).filter(|usage| usage.sum_total() > 0),
            usage_status: UsageStatus::Compacted,
            cost: reply.and_then(|reply| reply.cost).filter(|cost| !request.inherited && cost.is_finite()),
            failed: reply.is_some_and(|reply| reply.failed),
            categories: CategoryTotals::default(),
            growth: Default::default(),
            largest_entry: None,
            pruned_tokens: 0,
            removal: None,
            switched_model: false,
            cache_break: None,
        };
        if request.kind == RequestKind::Primary || self.state.models.is_empty() {
            step.switched_model = self.select_model(&request.settings.model, request.settings.learned_rates);
        }
        match request.kind {
            RequestKind::Primary => self.fit_primary(request, &mut step),
            RequestKind::Compaction => self.fit_compaction(request, &mut step),
        }
        let fits = &self.tally.fits;
        let largest = mem::take(&mut self.added_items).into_iter().max_by_key(|&item| fits.get_latest_fit(item).tokens);
        step.largest_entry = largest.map(|item| fits.build_entry(self.tally.items, item, step.number));
        step
    }

    fn fit_primary(&mut self, request: &Request, step: &mut Step) {
        let mut removed_parts = mem::take(&mut self.state.reply);
        let mut added_parts = Vec::new();
        for splice in &request.splices {
            removed_parts.extend(splice.apply_to(&mut self.state.parts));
            added_parts.extend(&splice.insert);
        }
        let output_before = self.tally.fits.categories[Category::ToolOutput];
        let removed_output = self.replace_parts(&removed_parts, &added_parts).min(output_before);
        let has_added_item = |predicate: fn(&crate::model::Item) -> bool| {
            self.added_items.iter().any(|&item| predicate(&self.tally.items[item]))
        };
        let starts_turn = has_added_item(|item| item.category == Category::User);
        if has_added_item(|item| item.kind == ItemKind::Pruned) && self.state.compacted.is_none() {
            step.pruned_tokens = removed_output;
        }
        self.state.compacted = None;
        if step.switched_model {
            self.readmit_items();
        }
        self.select_prior(step.usage.map(|usage| usage.sum_input()).filter(|&sent| sent > 0));

        let (input_status, unattributed) =
            self.fit_input(step.usage.filter(|usage| usage.sum_input() > 0), starts_turn);
        step.removal = self.update_removal();
        step.usage_status = if request.reply.is_none() { UsageStatus::Pending } else { input_status };
        let usage = step.usage.filter(|_| !step.is_estimated());
        // The input's fit is final once reported, so only the reply's items are pending.
        let reply_parts = request.reply.as_ref().map_or(&[][..], |reply| &reply.parts);
        self.state.reply = reply_parts.to_vec();
        let reply_start = self.state.pending_changes.pending_items.len();
        self.replace_parts(&[], reply_parts);
        self.fit_reply(reply_start, reply_parts, usage);
        if let Some(cause) = self.find_removal_call(request, reply_parts) {
            self.state.pending_changes.removal_call = Some(cause);
        }

        let mut categories = self.tally.fits.categories;
        let has_failed = step.usage_status == UsageStatus::Missing && (step.failed || reply_parts.is_empty());
        let used = match (usage, self.state.meter) {
            (Some(usage), _) => self.state.meter.insert((step.number, usage.sum_total())).1,
            (None, Some((reported_request, meter))) if has_failed => {
                step.usage_status = UsageStatus::Unchanged { reported_request };
                self.subtract_unreported_items(reported_request, &mut categories);
                meter
            }
            _ => (categories.sum_total() as f64 + unattributed).round() as Tokens,
        };
        step.categories = adjust_to_total(used, categories);
    }

    /// Subtracts the items that were first sent after `reported_request`, which the meter does not include.
    fn subtract_unreported_items(&self, reported_request: usize, categories: &mut CategoryTotals) {
        for item in self.state.pending_changes.added_items.iter().copied().collect::<BTreeSet<_>>() {
            if self.tally.items[item].first_request > reported_request {
                categories[self.tally.items[item].category] -= self.tally.get_total_tokens(item);
            }
        }
    }

    /// Estimates the window after a compaction. The totals are unchanged: the next request's splices update them.
    fn fit_compaction(&mut self, request: &Request, step: &mut Step) {
        self.state.meter.take_if(|_| !step.failed);
        let mut previous_parts =
            self.state.compacted.take().unwrap_or_else(|| [&self.state.parts[..], &self.state.reply].concat());
        previous_parts.extend(&request.incoming);
        for item in self.tally.items.iter_part_items(&request.incoming).collect::<Vec<_>>() {
            if self.tally.get_copy_count(item) == 0 {
                self.estimate_item(item);
            }
        }
        let parts = compaction::compute_remaining_parts(self.conversation, &previous_parts, request.reply.as_ref())
            .unwrap_or(previous_parts);
        for item in self.tally.items.iter_part_items(&parts).collect::<Vec<_>>() {
            if self.tally.get_copy_count(item) == 0 {
                self.estimate_item(item);
                self.added_items.push(item);
            }
            for item in self.tally.fits.get_hidden_reasoning(item).into_iter().chain([item]) {
                step.categories[self.tally.items[item].category] += self.tally.fits.get_latest_fit(item).tokens;
            }
        }
        let message_count = parts.iter().filter(|&&part| is_message(self.conversation.parts[part].kind)).count();
        step.categories[Category::Unattributed] += self.estimate_compacted_overhead(message_count).max(0.0) as Tokens;
        self.state.compacted = Some(parts);
    }

    /// Overhead that accumulated during the conversation is unrecorded text in it, which a compaction drops.
    fn estimate_compacted_overhead(&self, message_count: usize) -> f64 {
        let overhead = self.estimate_overhead(message_count, |baseline| baseline.plausible);
        self.state
            .min_overhead
            .filter(|min_overhead| overhead - min_overhead > MIN_UNEXPLAINED_TOKENS)
            .unwrap_or(overhead)
    }

    /// Selects `model`, and returns whether it differs from the current one.
    fn select_model(&mut self, model: &Model, learned_rates: Option<TokenRates>) -> bool {
        let index = self.state.models.iter().position(|state| state.model.is_same(model)).unwrap_or_else(|| {
            let filter = KalmanFilter::from_model(model, learned_rates);
            self.state.models.push(ModelState {
                model: model.clone(),
                filter,
                hypotheses: ReasoningHypotheses::default(),
                baseline: None,
                latest_usage: None,
                doubles_cache_writes: false,
            });
            self.state.models.len() - 1
        });
        mem::replace(&mut self.state.model_index, index) != index
    }

    /// Applies `removed_parts` and `added_parts` to the window. Returns the tokens of the removed tool output.
    fn replace_parts(&mut self, removed_parts: &[PartId], added_parts: &[PartId]) -> Tokens {
        let mut changes: BTreeMap<ItemIndex, i64> = BTreeMap::new();
        for (parts, change) in [(added_parts, 1), (removed_parts, -1)] {
            for &part in parts {
                let kind = self.conversation.parts[part].kind;
                self.state.message_count =
                    self.state.message_count.saturating_add_signed(if is_message(kind) { change } else { 0 });
                self.state.has_tools |= matches!(kind, PartKind::Tool | PartKind::Unseen);
                for &item in self.tally.items.get_part_items(part) {
                    *changes.entry(item).or_default() += change as i64;
                }
            }
        }
        let mut removed_output = 0;
        for (item, change) in changes.into_iter().filter(|&(_, change)| change != 0) {
            let (copy_count, previous_tokens) = (self.tally.get_copy_count(item), self.tally.get_total_tokens(item));
            self.tally.set_copy_count(item, (i64::from(copy_count) + change).max(0) as u32);
            self.state.pending_changes.has_unknown |= self.tally.items[item].kind == ItemKind::Unknown;
            let removed_tokens = previous_tokens.saturating_sub(self.tally.get_total_tokens(item));
            self.state.pending_changes.removed_tokens += removed_tokens;
            removed_output += if self.tally.items[item].kind == ItemKind::Output { removed_tokens } else { 0 };
            if copy_count == 0 {
                self.admit_item(item);
                self.added_items.push(item);
                self.state.pending_changes.added_items.push(item);
            }
        }
        removed_output
    }

    /// Restores the final fit of `item` for this model, or else estimates it and marks it pending.
    fn admit_item(&mut self, item: ItemIndex) {
        // Text that was removed for one model is also missing for the next.
        let reduced_fit = Some(self.tally.fits.get_latest_fit(item)).filter(|fit| fit.missing_tokens > 0);
        match reduced_fit.or_else(|| self.tally.fits.find_final_fit(item, self.state.model_index)) {
            Some(fit) => self.tally.replace_fit(item, Fit { model: Some(self.state.model_index), ..fit }),
            None => {
                self.estimate_item(item);
                self.state.pending_changes.pending_items.push(item);
            }
        }
    }

    /// After a model switch every item is refitted, and the previous model's hidden reasoning is not sent.
    fn readmit_items(&mut self) {
        self.state.pending_changes.pending_items.clear();
        for item in mem::take(&mut self.state.reasoning) {
            if self.tally.items[item].kind == ItemKind::Hidden {
                self.tally.set_fit(item, 0, EstimationMethod::Stripped, None);
            }
        }
        self.state.latest_reasoning_start = 0;
        for item in self.tally.items.iter_part_items(&self.state.parts).collect::<Vec<_>>() {
            self.admit_item(item);
        }
    }

    pub(super) fn predict_item(&self, item: ItemIndex) -> Prediction {
        self.tally.fits.predict_item(&self.state.models[self.state.model_index].filter, self.tally.items, item)
    }

    /// Sets the fit of `item` to its predicted mean.
    pub(super) fn estimate_item(&mut self, item: ItemIndex) {
        let filter = &self.state.models[self.state.model_index].filter;
        let method = match self.tally.items[item].kind {
            ItemKind::Media(_) => EstimationMethod::MediaRule,
            ItemKind::Unseen => EstimationMethod::Typical,
            _ if filter.is_calibrated => EstimationMethod::Scaled,
            _ => EstimationMethod::Counted,
        };
        self.tally.set_fit(item, filter.compute_mean(&self.predict_item(item)).round() as Tokens, method, None);
    }

    /// Marks the current fit of `item` as final for this model.
    pub(super) fn finalize_item(&mut self, item: ItemIndex) {
        let fit = self.tally.fits.get_latest_fit(item);
        self.tally.replace_fit(item, Fit { model: Some(self.state.model_index), ..fit });
    }

    /// The expected overhead of a window with `message_count` messages.
    pub(super) fn estimate_overhead(&self, message_count: usize, select_overhead: fn(Baseline) -> f64) -> f64 {
        let ModelState { filter, baseline, .. } = &self.state.models[self.state.model_index];
        let overhead = if self.state.has_tools { filter.get_tool_overhead() } else { 0.0 };
        let (tokens, baseline_message_count) =
            baseline.map_or((overhead, 0), |baseline| (select_overhead(baseline), baseline.message_count));
        tokens
            + filter.compute_mean(&Prediction::from_overhead(message_count as f64 - baseline_message_count as f64, 0.0))
    }
}

pub(super) fn is_message(kind: PartKind) -> bool {
    !kind.is_preamble() && !matches!(kind, PartKind::Thinking | PartKind::Media)
}

/// Makes `categories` sum to `used`. An excess is subtracted from the conversation, not injections, if possible.
fn adjust_to_total(used: Tokens, mut categories: CategoryTotals) -> CategoryTotals {
    let Some(excess) = categories.sum_total().checked_sub(used).filter(|&excess| excess > 0) else {
        categories[Category::Unattributed] += used - categories.sum_total();
        return categories;
    };
    let preserves_injections = excess <= (categories.sum_total() - categories.sum_injections()) / 2;
    let weights = categories
        .iter()
        .map(|(category, tokens)| if preserves_injections && category.is_injection() { 0 } else { tokens });
    for (category, reduction) in Category::ALL.into_iter().zip(apportion_total(excess, &weights.collect::<Vec<_>>())) {
        categories[category] -= reduction;
    }
    categories
}
