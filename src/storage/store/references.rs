//! Finds the captures and the probe that are nearest to an uncaptured session.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Store, to_millis};
use crate::model::{Millis, Session};
use crate::opencode::compaction_resolver::CompactionResolver;
use crate::opencode::reference::{Reference, ReferencePredicate};
use crate::opencode::{Locations, Project};
use crate::platform::files::FileFingerprint;
use crate::storage::capture::{self, CaptureFile};

/// The number of snapshots that are compared with a session.
const MAX_CANDIDATE_COUNT: usize = 24;
/// The number of logs that are read for a session, if none of them has a matching request.
const MAX_LOG_COUNT: usize = 6;
/// Bounds the memory of a scan. Consecutive sessions mostly have the same candidates.
const MAX_CACHED_COUNT: usize = 128;

struct Candidate {
    modified_time: Millis,
    summary: Option<Session>,
    /// `None` until the log is read.
    references: Option<Vec<Arc<Reference>>>,
}

/// Reads each snapshot and log once, for any number of sessions.
#[derive(Default)]
pub(super) struct ReferenceCache {
    candidates: FxHashMap<PathBuf, Candidate>,
}

impl Store {
    /// Returns a function that finds the reference nearest to `session` that matches a predicate.
    pub fn create_reference_finder<'a>(
        &'a mut self,
        locations: &'a Locations,
        session: &'a Session,
    ) -> impl FnMut(ReferencePredicate) -> Option<Arc<Reference>> + 'a {
        let mut candidates = None;
        move |is_match| {
            let candidates = candidates.get_or_insert_with(|| {
                let snapshots =
                    self.list_nearest_snapshots(&Project::new(&session.directory, &locations.home), session.updated);
                self.references.rank_candidates(snapshots, session)
            });
            self.references.find_reference(locations, candidates, is_match)
        }
    }

    /// The probe of `project`, and the snapshots that were written nearest to `time`, with their mtimes.
    fn list_nearest_snapshots(&mut self, project: &Project, time: Millis) -> Vec<(Millis, PathBuf)> {
        let mut snapshots = Vec::new();
        for subdirectory in self.list_project_directories(project) {
            let index = self.get_index(&subdirectory);
            let middle = index.partition_point(|(modified_time, _)| *modified_time > time);
            let neighbors = index.iter().take(middle + MAX_CANDIDATE_COUNT);
            snapshots.extend(neighbors.skip(middle.saturating_sub(MAX_CANDIDATE_COUNT)).cloned());
        }
        snapshots.sort_by_key(|(modified_time, _)| modified_time.abs_diff(time));
        snapshots.truncate(MAX_CANDIDATE_COUNT);
        snapshots.extend(
            self.find_probe(project)
                .and_then(|path| Some((to_millis(FileFingerprint::from_path(&path).get_modified_time()?), path))),
        );
        snapshots
    }
}

impl ReferenceCache {
    /// Those of `snapshots` that are searched for `session`, the best first.
    fn rank_candidates(&mut self, snapshots: Vec<(Millis, PathBuf)>, session: &Session) -> Vec<PathBuf> {
        if self.candidates.len() > MAX_CACHED_COUNT {
            self.candidates.retain(|path, _| snapshots.iter().any(|(_, snapshot)| snapshot == path));
        }
        let compute_rank = |(modified_time, path): (Millis, PathBuf)| {
            let summary = self.get_candidate(&path, modified_time).summary.as_ref()?;
            let differences = [
                summary.id != session.id,
                summary.parent.is_some() != session.parent.is_some(),
                summary.background != session.background,
                summary.model != session.model,
                summary.directory != session.directory,
            ];
            Some((differences, summary.created.abs_diff(session.created), path))
        };
        let mut ranks: Vec<_> = snapshots.into_iter().filter_map(compute_rank).collect();
        ranks.sort();
        ranks.into_iter().take(MAX_LOG_COUNT).map(|(.., path)| path).collect()
    }

    fn get_candidate(&mut self, snapshot: &Path, modified_time: Millis) -> &Candidate {
        if self.candidates.get(snapshot).is_none_or(|candidate| candidate.modified_time != modified_time) {
            let candidate = Candidate { modified_time, summary: capture::read_summary(snapshot), references: None };
            self.candidates.insert(snapshot.to_owned(), candidate);
        }
        &self.candidates[snapshot]
    }

    /// `snapshots` is a result of [`Self::rank_candidates`].
    fn find_reference(
        &mut self,
        locations: &Locations,
        snapshots: &[PathBuf],
        is_match: ReferencePredicate,
    ) -> Option<Arc<Reference>> {
        snapshots.iter().find_map(|snapshot| {
            let references = self.candidates.get_mut(snapshot)?.references.get_or_insert_with(|| {
                CaptureFile::new(snapshot).read_conversation().map_or_default(|mut conversation| {
                    CompactionResolver::default().resolve_settings(locations, &mut conversation);
                    Reference::extract_references(&conversation)
                })
            });
            references.iter().find(|reference| is_match(reference)).cloned()
        })
    }
}
