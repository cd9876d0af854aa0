//! Fits the items that a request added to its reported input.

use std::mem;

use super::calibrator::{Baseline, Calibrator};
use super::filter::Prediction;
use super::reasoning::{ReasoningTokens, Retention};
use super::{EstimationMethod, UsageStatus};
use crate::analysis::apportion_total;
use crate::analysis::cache::has_doubled_writes;
use crate::analysis::item_table::ItemIndex;
use crate::model::{Category, ItemKind, Tokens, Usage};

/// A smaller difference between a report and the items is estimation error, unless there is evidence of a removal.
pub(super) const MIN_UNEXPLAINED_TOKENS: f64 = 2000.0;
const MIN_EXPLAINED_TOKENS: f64 = 300.0;
/// The largest expected error of the sum of the items, as a fraction: of fitted items, and of estimated text with and
/// without a calibrated filter.
const FITTED_RELATIVE_ERROR: f64 = 0.05;
const CALIBRATED_RELATIVE_ERROR: f64 = 0.25;
const UNCALIBRATED_RELATIVE_ERROR: f64 = 0.45;
/// A surplus of at least this fraction of the missing tokens means that removed text is sent again.
const MIN_RESTORED_FRACTION: f64 = 0.25;
/// The relative standard deviation of the removed items' token counts.
const REMOVAL_RELATIVE_ERROR: f64 = 0.02;
const UNBOUNDED_DEVIATION: f64 = 1e6;

impl Calibrator<'_> {
    /// Returns the status of `usage`, and the overhead in tokens.
    pub(super) fn fit_input(&mut self, usage: Option<Usage>, starts_turn: bool) -> (UsageStatus, f64) {
        let Some(usage) = usage else {
            self.drop_reasoning(starts_turn, None, 1.0);
            return (
                UsageStatus::Missing,
                self.estimate_overhead(self.state.message_count, |baseline| baseline.latest),
            );
        };
        let removal_cause = self.find_removal_cause(usage.sum_input());
        let sent = self.record_usage(usage) as f64;
        let mut pending_items = mem::take(&mut self.state.pending_changes.pending_items);
        pending_items.sort_unstable();
        pending_items.dedup();
        pending_items.retain(|&item| {
            self.tally.get_copy_count(item) > 0 && self.tally.fits.get_latest_fit(item).model.is_none()
        });
        let mut predictions: Vec<Prediction> = pending_items
            .iter()
            .map(|&item| self.predict_item(item).scale_by(self.tally.get_copy_count(item)))
            .collect();
        predictions.push(self.predict_overhead());

        let item_tokens = self.tally.fits.categories.sum_total() as f64;
        let plausible = self.estimate_overhead(self.state.message_count, |baseline| baseline.plausible);
        let latest = self.estimate_overhead(self.state.message_count, |baseline| baseline.latest);
        let overhead = if (sent - item_tokens - latest).abs() < (sent - item_tokens - plausible).abs() {
            latest
        } else {
            plausible
        };
        let estimate_error = self.compute_estimate_error(&pending_items);
        let fitted_error = MIN_UNEXPLAINED_TOKENS.max(FITTED_RELATIVE_ERROR * item_tokens);
        let tolerance = estimate_error.max(if removal_cause.is_some() { MIN_EXPLAINED_TOKENS } else { fitted_error });
        let fixed_overhead = self.state.min_overhead.unwrap_or(0.0).min(overhead).clamp(0.0, sent);
        let residual = sent - item_tokens - overhead;
        let missing_tokens = self.tally.fits.missing_tokens as f64;
        let is_restored = missing_tokens > 0.0 && residual > estimate_error.max(MIN_RESTORED_FRACTION * missing_tokens);
        let reasoning_tokens =
            if removal_cause.is_some() { 0.0 } else { self.tally.fits.categories[Category::Thinking] as f64 };
        // Such a residual is no evidence of how the provider treats reasoning.
        let is_outlier = is_restored || item_tokens + fixed_overhead - reasoning_tokens - sent > tolerance;
        let deviation = self.state.models[self.state.model_index].filter.compute_deviation(&predictions);
        self.drop_reasoning(starts_turn, (!is_outlier).then_some(residual), deviation);

        let item_tokens = self.tally.fits.categories.sum_total() as f64;
        let shortfall = item_tokens + fixed_overhead - sent;
        if shortfall > tolerance || is_restored {
            // The report does not measure the new items, so they keep their estimates.
            pending_items.iter().for_each(|&item| self.finalize_item(item));
            if is_restored {
                self.restore_tokens((sent - item_tokens - overhead).round() as Tokens);
            } else {
                self.remove_tokens(shortfall.round() as Tokens, removal_cause);
            }
            return (UsageStatus::Valid, self.reset_baseline(sent, None));
        }
        // The dropped reasoning was an estimate too, so it adds to the overhead's variance.
        predictions[pending_items.len()] = self.predict_overhead();

        let model_state = &mut self.state.models[self.state.model_index];
        let is_first = model_state.baseline.is_none();
        let pending_tokens: Tokens = pending_items.iter().map(|&item| self.tally.get_total_tokens(item)).sum();
        let final_tokens = (self.tally.fits.categories.sum_total() - pending_tokens) as f64;
        let framing = model_state.filter.compute_mean(&predictions[pending_items.len()]);
        let shares = model_state.filter.distribute_total(&predictions, sent - final_tokens - (overhead - framing));
        match &shares {
            Some(shares) => self.assign_shares(&pending_items, shares, sent - final_tokens, is_first),
            None => pending_items.iter().for_each(|&item| self.finalize_item(item)),
        }

        let excess = sent - self.tally.fits.categories.sum_total() as f64 - overhead;
        // An overhead that two consecutive reports agree on is no outlier.
        let is_outlier = shares.is_none() && (excess + overhead - latest).abs() > MIN_UNEXPLAINED_TOKENS;
        let remainder = self.reset_baseline(sent, is_outlier.then_some(plausible));
        if shares.is_some() {
            self.state.min_overhead =
                Some(self.state.min_overhead.map_or(remainder, |min| min.min(remainder)).max(0.0));
        }
        let is_excess = shares.is_none() && excess > (0.25 * item_tokens).max(MIN_UNEXPLAINED_TOKENS);
        (if is_excess { UsageStatus::Excess(excess as Tokens) } else { UsageStatus::Valid }, remainder)
    }

    /// Returns the input tokens of `usage`, with cache writes counted once.
    fn record_usage(&mut self, usage: Usage) -> Tokens {
        let model_state = &mut self.state.models[self.state.model_index];
        if let Some(previous) = model_state.latest_usage.replace(usage) {
            let has_evidence = f64::from(previous.input) > MIN_UNEXPLAINED_TOKENS && previous.cache_read > 0;
            if has_evidence && usage.cache_read > previous.cache_read {
                model_state.doubles_cache_writes = has_doubled_writes(previous, usage);
            }
        }
        let is_doubled = model_state.doubles_cache_writes && usage.cache_read > 0;
        usage.sum_input() - if is_doubled { Tokens::from(usage.input / 2) } else { 0 }
    }

    /// Returns the overhead. `plausible` is the overhead to fall back on if this one is an outlier.
    fn reset_baseline(&mut self, sent: f64, plausible: Option<f64>) -> f64 {
        let latest = sent - self.tally.fits.categories.sum_total() as f64;
        let baseline =
            Baseline { latest, plausible: plausible.unwrap_or(latest), message_count: self.state.message_count };
        self.state.models[self.state.model_index].baseline = Some(baseline);
        self.state.pending_changes = Default::default();
        latest
    }

    fn predict_overhead(&self) -> Prediction {
        let baseline = self.state.models[self.state.model_index].baseline;
        // A first request may have had tools that were not recorded.
        let is_unbounded = self.state.pending_changes.has_unknown || baseline.is_none() && !self.state.has_tools;
        let standard_deviation = match baseline {
            _ if is_unbounded => UNBOUNDED_DEVIATION,
            None => self.state.models[self.state.model_index].filter.prior.deviations.tool_overhead,
            Some(_) => REMOVAL_RELATIVE_ERROR * self.state.pending_changes.removed_tokens as f64,
        };
        Prediction::from_overhead(
            self.state.message_count as f64 - baseline.map_or(0, |baseline| baseline.message_count) as f64,
            standard_deviation,
        )
    }

    /// The largest expected error of the estimates of `pending_items`, in tokens.
    fn compute_estimate_error(&self, pending_items: &[ItemIndex]) -> f64 {
        let is_calibrated = self.state.models[self.state.model_index].baseline.is_some();
        let compute_error = |&item: &ItemIndex| {
            let relative_error = match self.tally.items[item].kind {
                ItemKind::Media(_) | ItemKind::Unseen => 1.0,
                _ if is_calibrated => CALIBRATED_RELATIVE_ERROR,
                _ => UNCALIBRATED_RELATIVE_ERROR,
            };
            relative_error * self.tally.get_total_tokens(item) as f64
        };
        pending_items.iter().map(compute_error).sum()
    }

    /// The shares are reduced by at most half to stay within `available_tokens`.
    fn assign_shares(&mut self, pending_items: &[ItemIndex], shares: &[f64], available_tokens: f64, is_first: bool) {
        let shares = &shares[..pending_items.len()];
        let sum: f64 = shares.iter().sum();
        let weights: Vec<u64> = shares.iter().map(|share| (share * 1024.0) as u64).collect();
        let total = sum.min(available_tokens.max(sum / 2.0)).round() as Tokens;
        for (&item, tokens) in pending_items.iter().zip(apportion_total(total, &weights)) {
            let method = match self.tally.items[item].kind {
                ItemKind::Unseen => EstimationMethod::Remainder,
                _ if is_first => EstimationMethod::FirstRequest,
                _ => EstimationMethod::Growth,
            };
            self.tally.set_fit(
                item,
                tokens / Tokens::from(self.tally.get_copy_count(item)),
                method,
                Some(self.state.model_index),
            );
        }
    }

    /// Removes the reasoning that the provider no longer counts.
    fn drop_reasoning(&mut self, starts_turn: bool, residual: Option<f64>, deviation: f64) {
        let is_hidden = |item: ItemIndex| self.tally.items[item].kind == ItemKind::Hidden;
        let sum_tokens = |items: &[ItemIndex], predicate: &dyn Fn(ItemIndex) -> bool| -> f64 {
            items.iter().filter(|&&item| predicate(item)).map(|&item| self.tally.get_total_tokens(item) as f64).sum()
        };
        let latest = &self.state.reasoning[self.state.latest_reasoning_start..];
        let reasoning = ReasoningTokens {
            latest_visible: sum_tokens(latest, &|item| !is_hidden(item)),
            latest_hidden: sum_tokens(latest, &is_hidden),
            before_new_turn: starts_turn.then(|| sum_tokens(&self.state.reasoning, &|_| true)),
        };
        let decision =
            self.state.models[self.state.model_index].hypotheses.select_hypothesis(reasoning, residual, deviation);
        let start_index = if decision.drops_earlier_turns { 0 } else { self.state.latest_reasoning_start };
        for item in self.state.reasoning.split_off(start_index) {
            let is_hidden = self.tally.items[item].kind == ItemKind::Hidden;
            let is_retained =
                decision.retention == Retention::All || decision.retention == Retention::Visible && !is_hidden;
            if is_retained && !decision.drops_earlier_turns {
                self.state.reasoning.push(item);
            } else {
                self.state.pending_changes.removed_tokens += self.tally.get_total_tokens(item);
                self.tally.set_fit(item, 0, EstimationMethod::Stripped, Some(self.state.model_index));
            }
        }
        self.state.latest_reasoning_start = self.state.reasoning.len();
    }
}
