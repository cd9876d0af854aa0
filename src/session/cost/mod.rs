//! Sums the cost of many sessions, through the cost index.

mod database_load;
mod encoding;
mod inventory;
mod prices;
mod reader;
mod scan;

use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::Result;
use jiff::tz::TimeZone;

use super::{LoadCache, SessionLoader, SessionQuery};
use crate::analysis::cost::{
    self, CostQuery, CostReport, CostWarning, Grouping, Period, ReportBuilder, RequestCost, Since,
};
use crate::opencode::Project;
use crate::storage::cost_index::{self, CostIndex};
use inventory::InventoryEntry;
use reader::{ReadMode, RecordReader};
use scan::Scan;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CostScope {
    /// The project of this directory. For the demo and an export file, all sessions.
    Project(PathBuf),
    All,
    /// The session with this id or id prefix, and its subagents.
    Session(String),
}

/// The state of a scan that has sessions to read.
pub struct ScanProgress<'a> {
    pub completed_count: usize,
    pub total_count: usize,
    builder: &'a ReportBuilder,
}

impl ScanProgress<'_> {
    /// The report of the sessions so far. Its run time is proportional to the number of rows.
    pub fn build_partial_report(&self) -> CostReport {
        self.builder.build_report()
    }
}

/// `Send`. Its methods block, so an interactive caller runs them on a worker thread.
pub struct CostScanner {
    loader: SessionLoader,
    /// For the demo, an export file, and when the index file cannot be used.
    memory_index: Option<CostIndex>,
}

struct ScanRequest<'a> {
    scope: &'a CostScope,
    query: &'a CostQuery,
    is_selected: fn(&InventoryEntry) -> bool,
    on_progress: &'a mut dyn FnMut(ScanProgress) -> ControlFlow<()>,
}

impl CostScanner {
    pub fn new(loader: SessionLoader) -> CostScanner {
        CostScanner { loader, memory_index: None }
    }

    /// Calls `on_progress` after each session that it has to read, newest first. Returns `None` if that cancels the scan.
    ///
    /// The sessions that a cancelled scan has read stay in the index.
    pub fn scan_history(
        &mut self,
        scope: &CostScope,
        query: &CostQuery,
        mut on_progress: impl FnMut(ScanProgress) -> ControlFlow<()>,
    ) -> Result<Option<CostReport>> {
        self.scan_with_recovery(&mut ScanRequest { scope, query, is_selected: |_| true, on_progress: &mut on_progress })
    }

    /// The requests of one session that match `query`. Those of an expired capture may no longer match its filters.
    pub fn list_requests(&mut self, session_id: &str, query: &CostQuery) -> Result<Vec<RequestCost>> {
        let session = SessionQuery { session: Some(session_id.to_owned()), directory: PathBuf::new() };
        RecordReader::new(&self.loader).attribute_session(
            &session,
            ReadMode::Full,
            &mut LoadCache::default(),
            |analysis, get_rates| {
                let directory = &analysis.conversation.session.directory;
                let project = self.loader.get_locations().map(|locations| Project::new(directory, &locations.home));
                let root = project.as_ref().map_or(directory.as_path(), Project::get_root);
                cost::list_request_costs(analysis, root, query, get_rates)
            },
        )
    }

    /// Stores the attribution of every capture, so that it outlives the capture, and drops deleted sessions from the index.
    pub fn index_captures(&mut self) -> Result<Vec<CostWarning>> {
        let period = Period::from_now(Since::All, 0, TimeZone::UTC);
        let report = self.scan_with_recovery(&mut ScanRequest {
            scope: &CostScope::All,
            query: &CostQuery { grouping: Grouping::Session, period, filters: Vec::new() },
            is_selected: |entry| entry.revision.capture.is_some(),
            on_progress: &mut |_| ControlFlow::Continue(()),
        })?;
        Ok(report.map_or_default(|report| report.warnings))
    }

    /// Rebuilds a damaged index, and replaces one that cannot be used with an index in memory.
    fn scan_with_recovery(&mut self, request: &mut ScanRequest) -> Result<Option<CostReport>> {
        let Some(path) = self.loader.get_locations().map(cost_index::get_index_path) else {
            return self.scan_in_memory(request, None);
        };
        let (mut index, mut warning) = (CostIndex::open_file(&path), None);
        loop {
            let error = match index.map(|index| scan_index(&self.loader, &index, request, warning.clone())) {
                Ok(Err(error)) if cost_index::is_index_error(&error) => error,
                Ok(result) => return result,
                Err(error) => error,
            };
            if warning.is_some() || !cost_index::is_damage(&error) {
                return self
                    .scan_in_memory(request, Some(CostWarning::IndexUnavailable { path, error: error.to_string() }));
            }
            (index, warning) =
                (CostIndex::recreate_file(&path), Some(CostWarning::IndexRebuilt { path: path.clone() }));
        }
    }

    fn scan_in_memory(
        &mut self,
        request: &mut ScanRequest,
        warning: Option<CostWarning>,
    ) -> Result<Option<CostReport>> {
        let index = self.memory_index.take().map_or_else(CostIndex::open_in_memory, Ok)?;
        scan_index(&self.loader, self.memory_index.insert(index), request, warning)
    }
}

fn scan_index(
    loader: &SessionLoader,
    index: &CostIndex,
    request: &mut ScanRequest,
    warning: Option<CostWarning>,
) -> Result<Option<CostReport>> {
    let mut inventory = inventory::build_inventory(loader, index, request.scope)?;
    inventory.entries.retain(request.is_selected);
    let mut builder = ReportBuilder::new(request.query.clone());
    builder.warnings.extend(warning.into_iter().chain(inventory.warning.take().map(CostWarning::Database)));
    let (inventory, needs_breakdown) = (&inventory, request.query.needs_breakdown());
    let reader = &RecordReader::new(loader);
    let mut scan = Scan { reader, index, inventory, builder, needs_breakdown, has_damage: false, write_error: None };
    if scan.add_sessions(request.on_progress)?.is_break() {
        return Ok(None);
    }
    let Scan { mut builder, has_damage, write_error, .. } = scan;
    if let Some(path) = loader.get_locations().map(cost_index::get_index_path) {
        builder.warnings.extend(has_damage.then(|| CostWarning::IndexRebuilt { path: path.clone() }));
        builder
            .warnings
            .extend(write_error.map(|error| CostWarning::IndexUnavailable { path, error: error.to_string() }));
    }
    Ok(Some(builder.build_report()))
}
