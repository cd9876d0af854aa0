//! Fits the items to the reported usage, request by request. docs/numbers.md describes the method.
//!
//! An item is fitted once, when it enters the window. Later usage never changes an earlier request's token counts.

mod calibrator;
mod filter;
mod fits;
mod input;
mod learning;
mod prior_selection;
#[cfg(test)]
mod prior_tests;
mod reasoning;
mod removal;
#[cfg(test)]
mod removal_tests;
mod reply;
mod tally;
#[cfg(test)]
mod tests;
mod usage_status;

pub use calibrator::{Calibrator, CalibratorState};
pub use fits::{EstimationMethod, Fits};
pub use usage_status::UsageStatus;
