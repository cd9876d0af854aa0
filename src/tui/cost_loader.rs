//! Runs the Cost tab's jobs synchronously, so that tests can call it without a thread.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{CostJob, CostListing, CostOutcome, CostRequest, CostTask, Event, LaunchOptions};
use crate::analysis::cost::{CostQuery, CostReport, Filter, Grouping, Measure};
use crate::session::{CostScanner, Inspector, ScanProgress, SessionLoader, SessionQuery, SessionRepository};
use crate::storage::demo;

/// A scan that ends within this time reports no progress, so that the screen does not flicker.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

pub struct CostLoader {
    source: HistorySource,
    /// Set once the demo is opened from another source.
    demo: Option<HistorySource>,
    is_demo: bool,
    pub progress_interval: Duration,
}

struct HistorySource {
    loader: SessionLoader,
    scanner: CostScanner,
}

impl HistorySource {
    fn new(loader: SessionLoader) -> HistorySource {
        HistorySource { scanner: CostScanner::new(loader.clone()), loader }
    }
}

impl CostLoader {
    pub fn new(launch: &LaunchOptions) -> CostLoader {
        let source = HistorySource::new(launch.inspector.repository.get_loader().clone());
        CostLoader { source, demo: None, is_demo: launch.is_demo, progress_interval: PROGRESS_INTERVAL }
    }

    /// Sends any number of [`CostOutcome::Progress`] and then a final outcome, unless `is_cancelled` returns true.
    pub fn run_job(
        &mut self,
        job: &CostJob,
        send_event: &mut impl FnMut(Event),
        mut is_cancelled: impl FnMut() -> bool,
    ) {
        let create_demo = || HistorySource::new(SessionLoader::from_conversations(demo::load_history()));
        let source =
            if job.demo && !self.is_demo { self.demo.get_or_insert_with(create_demo) } else { &mut self.source };
        let mut send_outcome = |outcome| send_event(Event::CostLoaded(job.clone(), outcome));
        let outcome = match &job.task {
            CostTask::LoadSession(id) => {
                let query = SessionQuery { session: Some(id.clone()), ..SessionQuery::default() };
                let analysis = Inspector::new(SessionRepository::new(source.loader.clone())).analyze_session(&query);
                analysis.map(|analysis| Some(CostOutcome::Session(Arc::new(analysis))))
            }
            CostTask::BuildListing(request) => {
                let (interval, mut last_report) = (self.progress_interval, Instant::now());
                let listing = build_listing(&mut source.scanner, request, |progress| {
                    if last_report.elapsed() >= interval {
                        let report = Box::new(rank_rows(progress.build_partial_report(), request.measure));
                        let (completed_count, total_count) = (progress.completed_count, progress.total_count);
                        send_outcome(CostOutcome::Progress { completed_count, total_count, report });
                        last_report = Instant::now();
                    }
                    if is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
                });
                listing.map(|listing| listing.map(|listing| CostOutcome::Listing(Box::new(listing))))
            }
        };
        if let Some(outcome) = outcome.unwrap_or_else(|error| Some(CostOutcome::Failure(format!("{error:#}")))) {
            send_outcome(outcome);
        }
    }
}

/// Without a grouping in `request`, skips those that would give one row, and ends with the sessions or, within a
/// session, its requests. Returns `None` if `on_progress` cancelled a scan.
fn build_listing(
    scanner: &mut CostScanner,
    request: &CostRequest,
    mut on_progress: impl FnMut(ScanProgress) -> ControlFlow<()>,
) -> Result<Option<CostListing>> {
    let CostRequest { scope, period, filters, grouping, measure } = request;
    let build_query = |grouping| CostQuery { grouping, period: period.clone(), filters: filters.clone() };
    for candidate in grouping.map_or_else(|| list_finer_groupings(filters), |grouping| vec![grouping]) {
        let report = scanner.scan_history(scope, &build_query(candidate), &mut on_progress)?;
        let Some(report) = report else { return Ok(None) };
        if report.rows.len() > 1 || grouping.is_some() {
            return Ok(Some(CostListing { report: rank_rows(report, *measure), requests: None }));
        }
    }
    let query = build_query(Grouping::Session);
    let Some(report) = scanner.scan_history(scope, &query, on_progress)? else { return Ok(None) };
    let report = rank_rows(report, *measure);
    let mut requests = request.find_session_id().map(|id| scanner.list_requests(id, &query)).transpose()?;
    if let Some(requests) = &mut requests {
        let get_value = |amount: &_| report.measure.get_value(amount);
        requests.sort_by(|left, right| get_value(&right.amount).total_cmp(&get_value(&left.amount)));
    }
    Ok(Some(CostListing { report, requests }))
}

/// The groupings that can divide what `filters` select, coarsest first.
fn list_finer_groupings(filters: &[Filter]) -> Vec<Grouping> {
    const ORDER: [Grouping; 5] =
        [Grouping::Category, Grouping::Source, Grouping::Tool, Grouping::Command, Grouping::File];
    let finest = ORDER.iter().rposition(|&grouping| filters.iter().any(|filter| filter.grouping == grouping));
    ORDER[finest.unwrap_or(0) + 1..].to_vec()
}

/// Replaces the default measure of `report` with `measure`, unless its total is 0.
fn rank_rows(mut report: CostReport, measure: Option<Measure>) -> CostReport {
    let Some(measure) = measure.filter(|measure| measure.get_value(&report.total) > 0.0) else { return report };
    report.measure = measure;
    if report.query.grouping != Grouping::Day {
        report.rows.sort_by(|left, right| measure.get_value(&right.amount).total_cmp(&measure.get_value(&left.amount)));
    }
    report
}
