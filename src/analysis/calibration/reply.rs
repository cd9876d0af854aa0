//! Fits a reply's items to its reported output and reasoning.

use super::EstimationMethod;
use super::calibrator::{Calibrator, ModelState};
use super::filter::Prediction;
use crate::analysis::apportion_total;
use crate::analysis::item_table::ItemIndex;
use crate::model::{Category, PartId, PartKind, Tokens, Usage};

impl Calibrator<'_> {
    /// The reply's items are the pending items from `start_index` on.
    pub(super) fn fit_reply(&mut self, start_index: usize, parts: &[PartId], usage: Option<Usage>) {
        let Some(usage) = usage else { return };
        let items = self.state.pending_changes.pending_items[start_index..].to_vec();
        let is_thinking = |item: &ItemIndex| self.tally.items[*item].category == Category::Thinking;
        let (thinking, answer): (Vec<_>, Vec<_>) = items.iter().copied().partition(is_thinking);
        let hidden = if usage.reasoning > 0 {
            self.fit_output(&answer, usage.output.into(), false);
            self.fit_output(&thinking, usage.reasoning.into(), true)
        } else {
            // Claude counts thinking as output, and may show only a summary of it.
            let has_thinking = parts.iter().any(|&part| self.conversation.parts[part].kind == PartKind::Thinking);
            self.fit_output(&items, usage.output.into(), has_thinking)
        };
        self.state
            .reasoning
            .extend(thinking.iter().filter(|&&item| self.tally.fits.get_latest_fit(item).model.is_some()));
        if let Some(&owner) = answer.first().or(items.first()).filter(|_| hidden > 0) {
            let item = self.tally.add_hidden_reasoning(owner);
            self.tally.set_fit(item, hidden, EstimationMethod::Remainder, Some(self.state.model_index));
            self.state.reasoning.push(item);
        }
    }

    /// Returns the tokens of hidden reasoning, which are 0 unless `may_hide`.
    fn fit_output(&mut self, items: &[ItemIndex], reported: Tokens, may_hide: bool) -> Tokens {
        let mut predictions: Vec<Prediction> =
            items.iter().map(|&item| self.predict_item(item).scale_by(self.tally.get_copy_count(item))).collect();
        // A provider may count the tokens that end a reply.
        predictions.push(Prediction::from_overhead(0.0, 2.0));
        let mut weights: Vec<Tokens> = items.iter().map(|&item| self.tally.get_total_tokens(item)).collect();
        let expected: Tokens = weights.iter().sum();
        let ModelState { filter, hypotheses, .. } = &mut self.state.models[self.state.model_index];
        // Once a model is known to hide reasoning, any surplus is hidden reasoning and does not update the filter.
        let tolerance = if hypotheses.hides_reasoning || expected == 0 {
            0.0
        } else {
            3.0 * filter.compute_deviation(&predictions)
        };
        if may_hide && reported as f64 > expected as f64 + tolerance {
            hypotheses.hides_reasoning = true;
            items.iter().for_each(|&item| self.finalize_item(item));
            return reported - expected;
        }
        let shares = filter.distribute_total(&predictions, reported as f64);
        if let Some(shares) = &shares {
            weights = shares[..items.len()].iter().map(|share| (share * 1024.0) as u64).collect();
        } else if reported > expected {
            return 0;
        }
        // The items must sum to `reported` even if it is implausibly small, but stay pending for the next request.
        let model = shares.is_some().then_some(self.state.model_index);
        for (&item, tokens) in items.iter().zip(apportion_total(reported, &weights)) {
            self.tally.set_fit(
                item,
                tokens / Tokens::from(self.tally.get_copy_count(item)),
                EstimationMethod::Reply,
                model,
            );
        }
        0
    }
}
