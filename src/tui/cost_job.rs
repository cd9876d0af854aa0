//! The jobs of the Cost tab, and their outcomes.

use std::sync::Arc;

use crate::analysis::Analysis;
use crate::analysis::cost::{CostReport, Filter, Grouping, Measure, Period, RequestCost, RowKey};
use crate::session::CostScope;

/// Each outcome carries its job, so that the outcome of a superseded job is discarded.
#[derive(Clone, Debug, PartialEq)]
pub struct CostJob {
    pub task: CostTask,
    /// Whether to read the embedded demo instead of the launch repository.
    pub demo: bool,
    /// The number of changes to the sessions that preceded the job.
    pub generation: u64,
    /// Whether it only updates a displayed listing, and so may be delayed.
    pub is_refresh: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CostTask {
    BuildListing(CostRequest),
    /// The session's id.
    LoadSession(String),
}

/// One level of the descent.
#[derive(Clone, Debug, PartialEq)]
pub struct CostRequest {
    pub scope: CostScope,
    pub period: Period,
    pub filters: Vec<Filter>,
    /// `None` selects the next finer one.
    pub grouping: Option<Grouping>,
    /// `None` keeps the report's default.
    pub measure: Option<Measure>,
}

impl CostRequest {
    /// The session that `filters` select.
    pub fn find_session_id(&self) -> Option<&str> {
        self.filters.iter().find_map(|filter| if let RowKey::Session(id) = &filter.key { Some(&**id) } else { None })
    }
}

pub struct CostListing {
    pub report: CostReport,
    /// At the last level, these replace the rows of `report`. They are ranked by its measure.
    pub requests: Option<Vec<RequestCost>>,
}

pub enum CostOutcome {
    /// `report` covers the first `completed_count` sessions.
    Progress {
        completed_count: usize,
        total_count: usize,
        report: Box<CostReport>,
    },
    Listing(Box<CostListing>),
    Session(Arc<Analysis>),
    Failure(String),
}
