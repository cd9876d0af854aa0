//! Chooses between the family's prior and the generic one. A server may give any model id to any model.

use super::calibrator::Calibrator;
use super::filter::{KalmanFilter, Prediction};
use crate::model::{ItemKind, Tokens};

/// In nats. The family's prior stays unless the generic one is better by this much.
const MIN_LOSS_DIFFERENCE: f64 = 0.05;

impl Calibrator<'_> {
    /// At a model's first report, keeps the prior under which `sent` is more likely.
    pub(super) fn select_prior(&mut self, sent: Option<Tokens>) {
        let filter = &self.state.models[self.state.model_index].filter;
        let Some(sent) = sent.filter(|_| !filter.is_calibrated) else { return };
        let mut items = self.state.pending_changes.pending_items.clone();
        items.sort_unstable();
        items.dedup();
        items.retain(|&item| self.tally.get_copy_count(item) > 0);
        if !self.state.has_tools || items.iter().any(|&item| self.tally.items[item].kind == ItemKind::Unknown) {
            // Part of the request has no size, so `sent` is evidence for neither prior.
            return;
        }
        let compute_loss = |filter: &KalmanFilter| {
            let overhead =
                Prediction::from_overhead(self.state.message_count as f64, filter.prior.deviations.tool_overhead);
            let item_predictions = items.iter().map(|&item| {
                self.tally.fits.predict_item(filter, self.tally.items, item).scale_by(self.tally.get_copy_count(item))
            });
            let predictions: Vec<Prediction> = item_predictions.chain([overhead]).collect();
            filter.compute_loss(&predictions, sent as f64 - filter.get_tool_overhead())
        };
        let generic_filter = filter.to_generic();
        if compute_loss(&generic_filter) + MIN_LOSS_DIFFERENCE < compute_loss(filter) {
            self.state.models[self.state.model_index].filter = generic_filter;
            items.into_iter().for_each(|item| self.estimate_item(item));
        }
    }
}
