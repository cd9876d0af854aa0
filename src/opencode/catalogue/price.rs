//! Parses a model's `cost`, in the formats of the 1.x and 2.x config and catalogue.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::model::{PriceTier, Rates, Tokens};

const FALLBACK_TIER_TOKENS: Tokens = 200_000;

/// Input, output, cache read and cache write.
type Prices = [Option<f64>; 4];

pub fn parse_prices(cost: &Value) -> Prices {
    [
        find_price(cost, &["/input", "/text/input/price"]),
        find_price(cost, &["/output", "/text/output/price"]),
        find_price(cost, &["/cache_read", "/cache/read", "/text/input/cache/read"]),
        find_price(
            cost,
            &["/cache_write", "/cache/write", "/text/input/cache/write", "/text/input/cache/explicit/write"],
        ),
    ]
}

pub fn to_rates(prices: Prices) -> Rates {
    let [input, output, cache_read, cache_write] = prices.map(|price| price.unwrap_or(0.0));
    Rates { input, output, cache_read, cache_write }
}

pub fn parse_tiers(cost: &Value) -> Vec<PriceTier> {
    let mut tiers = parse_overrides(cost);
    for entry in cost.as_array().or(cost["tiers"].as_array()).into_iter().flatten() {
        let above = entry["tier"]["size"].as_u64().filter(|_| entry["tier"]["type"] == "context");
        tiers.extend(above.map(|above| (above, to_rates(parse_prices(entry)))));
    }
    // opencode uses this price only where no tier applies.
    if cost["context_over_200k"].is_object() && tiers.keys().all(|&above| above > FALLBACK_TIER_TOKENS) {
        tiers.insert(FALLBACK_TIER_TOKENS, to_rates(parse_prices(&cost["context_over_200k"])));
    }
    tiers.into_iter().map(|(above, rates)| PriceTier { above, rates }).collect()
}

/// The 2.x catalogue overrides input and output separately. Only a condition on the context's size alone is a tier.
fn parse_overrides(cost: &Value) -> BTreeMap<Tokens, Rates> {
    let mut tiers = BTreeMap::new();
    for direction in ["input", "output"] {
        for entry in cost["text"][direction]["overrides"].as_array().into_iter().flatten() {
            let is_tier = entry["when"].as_object().is_some_and(|conditions| conditions.len() == 1);
            let context = &entry["when"]["context"];
            let Some(above) = context["gt"].as_u64().or(context["gte"].as_u64()).filter(|_| is_tier) else { continue };
            let rates = tiers.entry(above).or_insert_with(|| to_rates(parse_prices(cost)));
            if direction == "output" {
                rates.output = find_price(entry, &["/price"]).unwrap_or(rates.output);
                continue;
            }
            rates.input = find_price(entry, &["/price"]).unwrap_or(rates.input);
            rates.cache_read = find_price(entry, &["/cache/read"]).unwrap_or(rates.cache_read);
            rates.cache_write =
                find_price(entry, &["/cache/write", "/cache/explicit/write"]).unwrap_or(rates.cache_write);
        }
    }
    tiers
}

/// A price that depends on the cache lifetime is an object. Its lowest value is for the default lifetime.
fn find_price(cost: &Value, pointers: &[&str]) -> Option<f64> {
    pointers.iter().filter_map(|pointer| cost.pointer(pointer)).find_map(|value| {
        value.as_f64().or_else(|| value.as_object()?.values().filter_map(Value::as_f64).reduce(f64::min))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_cost_format_gives_its_tiers() {
        let tier = |size| json!({ "input": 6, "output": 30, "tier": { "type": "context", "size": size } });
        let fallback = json!({ "input": 5, "output": 20 });
        let condition = json!({ "context": { "gt": 272_000 } });
        let input_overrides = json!([{ "when": condition, "price": 6 }, { "when": { "context": { "gt": 9 }, "mode": "fast" }, "price": 9 }]);
        let text = json!({ "input": { "price": 3, "overrides": input_overrides }, "output": { "price": 15 } });
        for (cost, expected) in [
            (json!({ "input": 3 }), vec![]),
            (json!([{ "input": 3 }, tier(128_000)]), vec![(128_000, 6.0, 30.0)]),
            (json!({ "tiers": [tier(128_000)], "context_over_200k": fallback }), vec![(128_000, 6.0, 30.0)]),
            (
                json!({ "tiers": [tier(272_000)], "context_over_200k": fallback }),
                vec![(200_000, 5.0, 20.0), (272_000, 6.0, 30.0)],
            ),
            (json!({ "text": text }), vec![(272_000, 6.0, 15.0)]),
        ] {
            let tiers = parse_tiers(&cost).into_iter().map(|tier| (tier.above, tier.rates.input, tier.rates.output));
            assert_eq!(tiers.collect::<Vec<_>>(), expected, "{cost}");
        }
    }
}
