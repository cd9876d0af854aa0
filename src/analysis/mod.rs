//! The pure core. [`ItemTable`] splits a conversation's parts, and [`Analysis`] fits them to what the provider reported.

mod apportion;
mod baseline;
pub mod budget;
pub mod cache;
mod calibration;
mod compaction;
pub mod cost;
mod diff;
mod incremental;
mod item_table;
mod portable_name;
mod redact;
#[cfg(test)]
pub mod scripted_conversation;
mod search;
mod step;
mod usage_set;
mod window;

pub use apportion::apportion_total;
pub use baseline::{BaselineDiff, ComparedRequest};
pub use cache::{CacheBreak, CacheBreakCause, ChangeKind};
pub use calibration::{EstimationMethod, UsageStatus};
pub use compaction::Compaction;
pub use diff::{ChangedEntry, Diff};
pub use incremental::Analysis;
pub use item_table::ItemTable;
pub use redact::redact_conversation;
pub use search::{EarlierMatch, SearchResults, TextQuery};
pub use step::{CategoryTotals, Step};
pub use usage_set::UsageSet;
pub use window::{Entry, Window, build_matcher};
