//! Lists the sessions of the database and the store, without loading their content.

use std::path::Path;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Scope, SessionList, deleted_sessions};
use crate::model::{Session, Warning};
use crate::opencode::database::{Database, DatabaseFile, SessionRow};
use crate::opencode::environment::ProjectEnvironment;
use crate::opencode::login::ChatGptLogin;
use crate::opencode::{Locations, Project};
use crate::storage::store::Store;

/// Also returns the ids of the sessions that may end with a compaction.
pub fn list_sessions(
    locations: &Locations,
    directory: &Path,
    scope: Scope,
) -> Result<(SessionList, FxHashSet<String>)> {
    let mut database_file = DatabaseFile::default();
    let project = (scope == Scope::Project).then(|| resolve_project(locations, directory, &mut database_file));
    let mut store = Store::new(locations.get_store_directory());
    let mut captured_sessions = store.list_sessions(project.as_ref());
    // A session that moved to another directory has two snapshots, and the later one takes precedence.
    captured_sessions.sort_by_key(|session| session.updated);
    let mut captured_by_id: FxHashMap<String, Session> =
        captured_sessions.into_iter().map(|session| (session.id.clone(), session)).collect();

    let mut environment = ProjectEnvironment::new(locations.clone());
    let result = database_file.run_transaction(locations, |database| {
        let mut rows = database.list_sessions()?;
        rows.retain(|row| {
            project.as_ref().is_none_or(|project| project.get_distance(&row.session.directory).is_some())
        });
        let summaries = rows
            .iter()
            .map(|row| merge_summary(database, row, captured_by_id.get(&row.session.id).cloned(), &mut environment));
        Ok((summaries.collect::<Result<Vec<_>>>()?, database.warning.clone()))
    });
    let (summaries, warning) = match result {
        Ok(contents) => contents.unwrap_or_default(),
        Err(error) if captured_by_id.is_empty() => return Err(error),
        Err(error) => (Vec::new(), Some(Warning::ReadFailure(error.to_string()))),
    };

    let (mut sessions, mut unmetered_ids) = (Vec::new(), FxHashSet::default());
    for Summary { session, is_compacted } in summaries {
        captured_by_id.remove(&session.id);
        unmetered_ids.extend(is_compacted.then(|| session.id.clone()));
        sessions.push(session);
    }
    let snapshots = captured_by_id.values().filter_map(|session| store.get_snapshot_path(session)).collect();
    if deleted_sessions::has_deleted_session(locations, snapshots) {
        deleted_sessions::discard_deleted_sessions(locations, &mut store);
        let remaining_ids: FxHashSet<String> =
            store.list_sessions(project.as_ref()).into_iter().map(|session| session.id).collect();
        captured_by_id.retain(|id, _| remaining_ids.contains(id));
    }
    for session in captured_by_id.into_values() {
        unmetered_ids.extend(session.used.is_none().then(|| session.id.clone()));
        sessions.push(session);
    }
    Ok((SessionList::new(sessions, Vec::from_iter(warning)), unmetered_ids))
}

pub struct Summary {
    pub session: Session,
    is_compacted: bool,
}

/// The totals come from the database, which is never older than a capture. Only `captured` has the window that
/// opencode resolved, and whether a plugin opened the session.
pub fn merge_summary(
    database: &Database,
    row: &SessionRow,
    captured: Option<Session>,
    environment: &mut ProjectEnvironment,
) -> Result<Summary> {
    let (mut session, step) = database.read_summary(row)?;
    let is_compacted = database.may_end_with_compaction(row)?;
    // A 1.x release without an event log loses undone steps, which the capture keeps.
    let captured_cost = captured.as_ref().and_then(|captured| captured.cost);
    session.cost = session.cost.into_iter().chain(captured_cost).reduce(f64::max);
    session.background |= captured.as_ref().is_some_and(|captured| captured.background);
    match captured.filter(|captured| session.model.is_none() || captured.model == session.model) {
        Some(captured) => (session.model, session.window) = (captured.model, captured.window),
        None => {
            let limit = step.and_then(|step| {
                let login = ChatGptLogin::from_step(&step);
                environment.resolve_limit(&session.directory, &row.host, &step.model?, login, Some(database))
            });
            session.window = limit.map(|limit| limit.context.into()).filter(|&window| window > 0);
        }
    }
    Ok(Summary { session, is_compacted })
}

/// The project of `directory`, with the directories that it had before a rename.
pub(super) fn resolve_project(locations: &Locations, directory: &Path, database_file: &mut DatabaseFile) -> Project {
    let project = Project::new(directory, &locations.home);
    // The caller's next transaction reports an error.
    let result = database_file.run_transaction(locations, |database| Ok(database.list_former_directories(&project)));
    project.with_former_directories(result.ok().flatten().unwrap_or_default())
}
