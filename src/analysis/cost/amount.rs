//! Tokens and money.

use std::iter::Sum;
use std::ops::AddAssign;

use crate::model::Tokens;

/// Money is in dollars. `billed` and `list_price` value the same usage, so they are never added to each other.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amount {
    /// Input, cached or not, and output, summed over the requests.
    pub tokens: Tokens,
    /// The cost that opencode stored. It is 0 on most subscriptions.
    pub billed: f64,
    /// The same usage at the catalogue's prices.
    pub list_price: f64,
    pub cache_miss: CacheMiss,
}

/// The part of an [`Amount`] that cache breaks caused.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CacheMiss {
    pub break_count: u32,
    /// The tokens that missed the cache. In [`Amount::tokens`] they count for their own items, not for the breaker.
    pub resent_tokens: Tokens,
    pub billed: f64,
    pub list_price: f64,
}

impl Amount {
    pub fn is_zero(&self) -> bool {
        *self == Amount::default()
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Amount) {
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.billed += other.billed;
        self.list_price += other.list_price;
        let (sum, other) = (&mut self.cache_miss, other.cache_miss);
        sum.break_count = sum.break_count.saturating_add(other.break_count);
        sum.resent_tokens = sum.resent_tokens.saturating_add(other.resent_tokens);
        sum.billed += other.billed;
        sum.list_price += other.list_price;
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Amount>>(amounts: I) -> Amount {
        let mut total = Amount::default();
        amounts.for_each(|amount| total += amount);
        total
    }
}
