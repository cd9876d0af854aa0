//! Extracts a model's rates from a session, to estimate a request that has no report.

use super::UsageStatus;
use super::calibrator::is_message;
use super::filter::Prediction;
use crate::analysis::Analysis;
use crate::model::{Category, ItemKind, Model, RequestKind, TokenRates};

/// In standard deviations of the prior. Beyond it, unexplained input scales the rates and is not tool overhead.
const MAX_OVERHEAD_DEVIATION: f64 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LearnedRates {
    pub rates: TokenRates,
    /// The rates reproduce the reported input of a request that was recorded whole.
    pub is_verified: bool,
}

impl Analysis {
    /// `None` if `model` has no valid report in this session.
    pub fn learn_rates(&self, model: &Model) -> Option<LearnedRates> {
        let filter = &self.get_calibrator_state().models.iter().find(|state| state.model.is_same(model))?.filter;
        let step = self.steps.iter().find(|step| {
            step.kind == RequestKind::Primary
                && step.usage_status == UsageStatus::Valid
                && step.settings.model.is_same(model)
        })?;
        let (parts, _) = self.get_parts_at(step.number);
        let items: Vec<_> = self.items.iter_part_items(&parts).collect();
        let is_countable = |&item: &usize| {
            !matches!(self.items[item].kind, ItemKind::Unseen | ItemKind::Unknown | ItemKind::Media(_))
                && self.items[item].category != Category::Thinking
        };
        let has_tools = items.iter().any(|&item| self.items[item].kind == ItemKind::Definition);
        if !has_tools || !items.iter().all(is_countable) {
            return Some(LearnedRates {
                rates: filter.export_rates(1.0, filter.get_tool_overhead()),
                is_verified: false,
            });
        }

        let message_count = parts.iter().filter(|&&part| is_message(self.conversation.parts[part].kind)).count();
        let predictions = items.iter().map(|&item| self.fits.predict_item(filter, &self.items, item));
        let predicted: f64 = predictions
            .chain([Prediction::from_overhead(message_count as f64, 0.0)])
            .map(|prediction| filter.compute_mean(&prediction))
            .sum();
        let reported = step.usage?.sum_input() as f64;
        let max_overhead = filter.get_tool_overhead() + MAX_OVERHEAD_DEVIATION * filter.prior.deviations.tool_overhead;
        let overhead = (reported - predicted).clamp(0.0, max_overhead);
        (predicted > 0.0).then(|| LearnedRates {
            rates: filter.export_rates((reported - overhead) / predicted, overhead),
            is_verified: true,
        })
    }
}
