//! Attributes each request's cost to what it carried, and sums many sessions into a report.

mod amount;
mod attribution;
mod key;
mod key_table;
mod period;
mod pricing;
mod record;
mod report;

pub use amount::{Amount, CacheMiss};
pub use attribution::{RateResolver, RequestCost, list_request_costs};
pub use key::{CostKey, CostSource, Filter, Grouping, RowKey};
pub use period::{Period, Since};
pub use record::{Breakdown, CostRecord, Slice};
pub use report::{CostQuery, CostReport, CostRow, CostWarning, Measure, ReportBuilder};
