//! Selects a project's default session.

use std::cmp::Reverse;

use anyhow::Result;

use crate::model::{Millis, Session};
use crate::opencode::Project;
use crate::opencode::database::Database;
use crate::storage::capture;
use crate::storage::store::Store;

/// The session with the greatest rank is the default. A fork that has not been prompted has the same `prompted` as
/// its source, and ranks below it.
fn compute_rank(project: &Project, session: &Session) -> (Option<Reverse<usize>>, Millis, Reverse<Millis>) {
    (project.get_distance(&session.directory).map(Reverse), session.prompted, Reverse(session.created))
}

pub fn select_best_session(project: &Project, sessions: Vec<Session>) -> Option<Session> {
    sessions.into_iter().max_by_key(|session| compute_rank(project, session))
}

/// The project's most recently prompted top-level session, where `captured` is the highest-ranked one in the store.
pub fn find_default_session(
    project: &Project,
    captured: Option<Session>,
    database: &Database,
    store: &Store,
) -> Result<Option<Session>> {
    // A prompt updates its session, so one that has not been updated since the best prompt cannot have a later one.
    let get_cutoff_time = |best: &Option<Session>| {
        best.as_ref().filter(|best| project.get_distance(&best.directory) == Some(0)).map_or(0, |best| best.prompted)
    };
    let mut best = captured;
    for row in database.list_roots_since(get_cutoff_time(&best))? {
        if row.session.updated < get_cutoff_time(&best) {
            break;
        }
        if row.session.background || project.get_distance(&row.session.directory).is_none() {
            continue;
        }
        let Some(prompted) = database.read_prompt_time(&row)? else { continue };
        let session = Session { prompted, ..row.session };
        let is_background = || {
            store
                .get_snapshot_path(&session)
                .and_then(|path| capture::read_summary(&path))
                .is_some_and(|summary| summary.background)
        };
        if best.as_ref().is_none_or(|best| compute_rank(project, &session) > compute_rank(project, best))
            && !is_background()
        {
            best = Some(session);
        }
    }
    Ok(best)
}
