//! The relation between a model's token counts and o200k's.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Conversation;

/// The coefficients of a linear model of a provider's count. All but `base` add to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TokenRates {
    /// For each o200k token of any text.
    pub base: f64,
    /// For each o200k token of a tool definition, of its schema, and of a call or its output.
    pub definition: f64,
    pub schema: f64,
    pub tool_data: f64,
    /// For each count in [`TextFeatures`](super::TextFeatures).
    pub join: f64,
    pub digit: f64,
    pub non_ascii: f64,
    /// The framing of each message, each call and each tool definition, in tokens.
    pub message: f64,
    pub call: f64,
    pub tool: f64,
    /// The tokens added once when a request has tools.
    pub tool_overhead: f64,
}

impl Conversation {
    pub fn get_learned_rates(&self) -> Option<TokenRates> {
        self.requests.last()?.settings.learned_rates
    }

    /// For a probe, whose requests have one model.
    pub fn set_learned_rates(&mut self, rates: Option<TokenRates>) {
        for request in &mut self.requests {
            Arc::make_mut(&mut request.settings).learned_rates = rates;
        }
    }
}
