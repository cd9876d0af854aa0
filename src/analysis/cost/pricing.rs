//! Prices the tokens of one request in prompt order.

use super::{Amount, CacheMiss};
use crate::model::{Rates, Tokens, Usage};

/// The usual ratios between rates. They divide a stored cost if the model's price is unknown.
const TYPICAL_RATES: Rates = Rates { input: 1.0, output: 5.0, cache_read: 0.1, cache_write: 1.25 };

/// The prices of consecutive ranges of a request's tokens: its input, then its output.
pub(super) struct RequestPricer {
    /// The end offset and the rate of each range. Tokens that missed the cache have at most the cached rate.
    ranges: [(Tokens, f64); 6],
    range_index: usize,
    offset: Tokens,
    /// Dollars for each unit of `rate * tokens`.
    billed_factor: f64,
    list_factor: f64,
    /// What [`RequestPricer::take_tokens`] leaves out of `total`.
    pub break_amount: Amount,
    pub total: Amount,
}

impl RequestPricer {
    /// Without `rates`, the list price is `cost`, which opencode computed from the price at the time.
    pub fn new(usage: Usage, cost: f64, rates: Option<Rates>, resent_tokens: Option<Tokens>) -> RequestPricer {
        let Rates { input, output, cache_read, cache_write } = rates.unwrap_or(TYPICAL_RATES);
        let read_end = Tokens::from(usage.cache_read);
        let (write_end, input_end) = (read_end + Tokens::from(usage.cache_write), usage.sum_input());
        let resent_end = (read_end + resent_tokens.unwrap_or(0)).min(input_end);
        let build_ranges = |max_resent_rate: f64| {
            [
                (read_end, cache_read),
                (resent_end.min(write_end), cache_write.min(max_resent_rate)),
                (write_end, cache_write),
                (resent_end.max(write_end), input.min(max_resent_rate)),
                (input_end, input),
                (usage.sum_total(), output),
            ]
        };
        let sum_weights = |ranges: [(Tokens, f64); 6]| {
            let add_range = |(sum, start), (end, rate): (Tokens, f64)| (sum + (end - start) as f64 * rate, end);
            ranges.into_iter().fold((0.0, 0), add_range).0
        };
        let (weight, ranges) = (sum_weights(build_ranges(f64::INFINITY)), build_ranges(cache_read));
        if weight <= 0.0 && usage.sum_total() > 0 && rates.is_some() && cost != 0.0 {
            return RequestPricer::new(usage, cost, None, resent_tokens);
        }
        let billed_factor = if weight > 0.0 { cost / weight } else { 0.0 };
        let list_factor = if rates.is_some() { 1e-6 } else { billed_factor };
        let break_weight = weight - sum_weights(ranges);
        let (billed, list_price) = (break_weight * billed_factor, break_weight * list_factor);
        let cache_miss = resent_tokens.map_or_default(|_| CacheMiss {
            break_count: 1,
            resent_tokens: resent_end - read_end,
            billed,
            list_price,
        });
        let list_total = if weight > 0.0 { weight * list_factor } else { cost };
        RequestPricer {
            ranges,
            range_index: 0,
            offset: 0,
            billed_factor,
            list_factor,
            break_amount: Amount { tokens: 0, billed, list_price, cache_miss },
            total: Amount { tokens: usage.sum_total(), billed: cost, list_price: list_total, cache_miss },
        }
    }

    /// The amount of the tokens from the end of the previous call up to `end`, which is at most the total.
    pub fn take_tokens(&mut self, end: Tokens) -> Amount {
        let (start, mut weight) = (self.offset, 0.0);
        while self.offset < end {
            let (range_end, rate) = self.ranges[self.range_index];
            let next_offset = end.min(range_end);
            weight += (next_offset - self.offset) as f64 * rate;
            self.offset = next_offset;
            self.range_index += usize::from(next_offset == range_end);
        }
        let (billed, list_price) = (weight * self.billed_factor, weight * self.list_factor);
        Amount { tokens: self.offset - start, billed, list_price, ..Amount::default() }
    }

    pub fn get_offset(&self) -> Tokens {
        self.offset
    }
}
