//! How the usage that a provider reported for one request relates to its items.

use crate::analysis::Step;
use crate::model::{Tokens, Warning};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UsageStatus {
    Valid,
    /// The request is in flight, or was never sent.
    Pending,
    /// The provider reported nothing.
    Missing,
    /// The request failed without a report, so the meter keeps its value from `reported_request`.
    Unchanged {
        reported_request: usize,
    },
    /// The usage is that of the summarising request, not of the resulting window.
    Compacted,
    /// The reported input exceeds the items by this many tokens, which are unattributed.
    Excess(Tokens),
}

impl UsageStatus {
    pub(in crate::analysis) fn to_warning(self, step: &Step) -> Option<Warning> {
        let UsageStatus::Excess(excess) = self else { return None };
        Some(Warning::UsageTooLarge { request: step.number, reported: step.usage?.sum_input(), excess })
    }
}
