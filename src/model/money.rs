//! An amount in dollars, as billed and at list price.

use std::ops::{Add, AddAssign, Mul, Sub};

/// The two figures price the same tokens, so they are never added to each other.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Money {
    /// A share of the cost that opencode stored. It is 0 on a subscription.
    pub billed: f64,
    /// At the catalogue's prices.
    pub list_price: f64,
}

impl Money {
    /// `billed_ratio` is the request's stored cost divided by its list price.
    pub fn from_list_price(list_price: f64, billed_ratio: f64) -> Money {
        Money { billed: list_price * billed_ratio, list_price }
    }
}

impl Add for Money {
    type Output = Money;

    fn add(self, other: Money) -> Money {
        Money { billed: self.billed + other.billed, list_price: self.list_price + other.list_price }
    }
}

impl Sub for Money {
    type Output = Money;

    fn sub(self, other: Money) -> Money {
        Money { billed: self.billed - other.billed, list_price: self.list_price - other.list_price }
    }
}

impl AddAssign for Money {
    fn add_assign(&mut self, other: Money) {
        *self = *self + other;
    }
}

impl Mul<f64> for Money {
    type Output = Money;

    fn mul(self, factor: f64) -> Money {
        Money { billed: self.billed * factor, list_price: self.list_price * factor }
    }
}
