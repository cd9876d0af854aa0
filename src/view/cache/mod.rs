//! The text about the prompt cache.

mod breaks;
pub mod countdown;
pub mod findings;

pub use breaks::{describe_break, describe_cause};
