//! The listings that have been loaded, and the choice of the next job.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::analysis::Analysis;
use crate::tui::{CostJob, CostListing, CostOutcome, CostRequest, CostTask};

const MAX_ENTRY_COUNT: usize = 32;

pub struct Entry {
    request: CostRequest,
    generation: u64,
    pub listing: Result<CostListing, String>,
    /// The completed and total session counts, if the scan has not ended.
    pub progress: Option<(usize, usize)>,
}

/// A listing is found by its request, so that one can never be shown under another's heading.
#[derive(Default)]
pub struct ListingCache {
    demo: bool,
    /// Oldest first.
    entries: VecDeque<Entry>,
    generation: u64,
    pending_job: Option<CostJob>,
}

impl ListingCache {
    pub fn new(demo: bool) -> ListingCache {
        ListingCache { demo, ..ListingCache::default() }
    }

    pub fn get_entry(&self, request: &CostRequest) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.request == *request)
    }

    /// Outdated entries stay displayed until they are refreshed.
    pub fn invalidate_entries(&mut self) {
        self.generation += 1;
    }

    /// The job for the first of `requests` without a complete entry, or else for the most outdated one.
    pub fn take_listing_job(&mut self, requests: &[CostRequest]) -> Option<CostJob> {
        let get_generation =
            |request| self.get_entry(request).filter(|entry| entry.progress.is_none()).map(|entry| entry.generation);
        let (generation, request) = requests
            .iter()
            .map(|request| (get_generation(request), request))
            .min_by_key(|(generation, _)| *generation)?;
        let is_refresh = generation.is_some();
        // A refresh cancels nothing, because continuous changes would then prevent any job from ending.
        if generation == Some(self.generation) || is_refresh && self.pending_job.is_some() {
            return None;
        }
        self.take_job(CostTask::BuildListing(request.clone()), is_refresh)
    }

    /// `None` if `task` is already pending.
    pub fn take_job(&mut self, task: CostTask, is_refresh: bool) -> Option<CostJob> {
        if self.pending_job.as_ref().is_some_and(|job| job.task == task) {
            return None;
        }
        self.pending_job = Some(CostJob { task, demo: self.demo, generation: self.generation, is_refresh });
        self.pending_job.clone()
    }

    /// Stores the outcome of a listing, and returns that of [`CostTask::LoadSession`]. Ignores a superseded `job`.
    pub fn apply_outcome(&mut self, job: CostJob, outcome: CostOutcome) -> Option<Result<Arc<Analysis>, String>> {
        if self.pending_job.as_ref() != Some(&job) {
            return None;
        }
        self.pending_job.take_if(|_| !matches!(outcome, CostOutcome::Progress { .. }));
        let (request, listing, progress) = match (job.task, outcome) {
            (_, CostOutcome::Session(analysis)) => return Some(Ok(analysis)),
            (CostTask::LoadSession(_), CostOutcome::Failure(error)) => return Some(Err(error)),
            (CostTask::BuildListing(request), CostOutcome::Failure(error)) => (request, Err(error), None),
            (CostTask::BuildListing(request), CostOutcome::Listing(listing)) => (request, Ok(*listing), None),
            (CostTask::BuildListing(request), CostOutcome::Progress { completed_count, total_count, mut report })
                if !job.is_refresh =>
            {
                // The newest sessions are read first, so the previous period is incomplete.
                report.previous = None;
                report.rows.iter_mut().for_each(|row| row.previous = None);
                (request, Ok(CostListing { report: *report, requests: None }), Some((completed_count, total_count)))
            }
            _ => return None,
        };
        self.entries.retain(|entry| entry.request != request);
        if self.entries.len() == MAX_ENTRY_COUNT {
            self.entries.pop_front();
        }
        self.entries.push_back(Entry { request, generation: job.generation, listing, progress });
        None
    }
}
