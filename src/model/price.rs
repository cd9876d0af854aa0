//! What a model's tokens cost.

use serde::{Deserialize, Serialize};

use super::{Tokens, Usage};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Price {
    #[serde(flatten)]
    pub base: Rates,
    /// In any order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tiers: Vec<PriceTier>,
}

/// The rates of a whole request whose input, cached or not, exceeds `above` tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PriceTier {
    pub above: Tokens,
    #[serde(flatten)]
    pub rates: Rates,
}

/// Dollars per million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rates {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

impl Price {
    /// The rates in force for a request with `usage`: those of the highest tier that its input exceeds.
    pub fn get_rates(&self, usage: Usage) -> Rates {
        let exceeded_tiers = self.tiers.iter().filter(|tier| usage.sum_input() > tier.above);
        exceeded_tiers.max_by_key(|tier| tier.above).map_or(self.base, |tier| tier.rates)
    }

    /// In dollars. Reasoning is billed as output.
    pub fn compute_cost(&self, usage: Usage) -> f64 {
        let rates = self.get_rates(usage);
        let cost = f64::from(usage.input) * rates.input
            + (f64::from(usage.output) + f64::from(usage.reasoning)) * rates.output
            + f64::from(usage.cache_read) * rates.cache_read
            + f64::from(usage.cache_write) * rates.cache_write;
        cost / 1e6
    }
}

impl From<Rates> for Price {
    fn from(base: Rates) -> Price {
        Price { base, tiers: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_tiered_price() -> Price {
        let json = r#"{"input": 1, "output": 10, "cacheRead": 0.5, "cacheWrite": 2,
            "tiers": [{"above": 500, "input": 5}, {"above": 200, "input": 2}]}"#;
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn the_highest_exceeded_tier_applies_and_cached_tokens_count() {
        let input_rates = [100, 101, 400, 401].map(|input| {
            let usage = Usage { input, output: 900, cache_read: 60, cache_write: 40, ..Usage::default() };
            parse_tiered_price().get_rates(usage).input
        });
        assert_eq!(input_rates, [1.0, 2.0, 2.0, 5.0]);
    }

    #[test]
    fn reasoning_is_billed_as_output() {
        let usage = Usage { input: 100, output: 3, reasoning: 4, cache_read: 20, cache_write: 10 };
        assert_eq!(parse_tiered_price().compute_cost(usage), 200.0 / 1e6);
    }
}
