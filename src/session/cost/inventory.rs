//! Lists the sessions of a scope with their revisions, without reading their content.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::CostScope;
use crate::model::{Host, Session, Warning, hash_value};
use crate::opencode::database::DatabaseFile;
use crate::opencode::{Locations, Project};
use crate::session::listing::resolve_project;
use crate::session::query::resolve_id_prefix;
use crate::session::subagents::select_descendants;
use crate::session::{Scope, SessionLoader, deleted_sessions};
use crate::storage::capture;
use crate::storage::cost_index::{CostIndex, Revision};
use crate::storage::store::{self, Store};

/// Increment it when a release attributes the same session differently, so that indexed sessions are read again.
pub(super) const RULES_VERSION: u32 = 1;

pub(super) struct InventoryEntry {
    pub session: Session,
    /// The default if the session is not in the database.
    pub host: Host,
    pub project: PathBuf,
    pub revision: Revision,
}

impl InventoryEntry {
    /// False if only the index has the session.
    pub fn is_readable(&self) -> bool {
        self.revision.database.is_some() || self.revision.capture.is_some()
    }
}

#[derive(Default)]
pub(super) struct Inventory {
    /// The most recently updated first.
    pub entries: Vec<InventoryEntry>,
    /// The indexed sessions of any scope that were deleted in opencode.
    pub deleted_ids: Vec<String>,
    /// Whether the database was read and holds all sessions.
    pub has_database: bool,
    pub warning: Option<Warning>,
}

pub(super) fn build_inventory(loader: &SessionLoader, index: &CostIndex, scope: &CostScope) -> Result<Inventory> {
    let mut inventory = match loader.get_locations() {
        Some(locations) => build_local_inventory(locations, index, scope)?,
        None => {
            let revision = Revision { capture: Some(0), rules_version: RULES_VERSION, ..Revision::default() };
            let to_entry = |session: Session| InventoryEntry {
                project: session.directory.clone(),
                session,
                host: Host::default(),
                revision,
            };
            let (list, _) = loader.list_summaries(Path::new(""), Scope::All)?;
            Inventory { entries: list.sessions.into_iter().map(to_entry).collect(), ..Inventory::default() }
        }
    };
    if let CostScope::Session(prefix) = scope {
        let sessions = inventory.entries.iter().map(|entry| &entry.session);
        let ids = sessions.clone().map(|session| &session.id).filter(|id| id.starts_with(prefix));
        let id = resolve_id_prefix(prefix, ids.cloned().collect())?;
        let descendants = select_descendants(sessions, &id);
        let ids: FxHashSet<String> = descendants.into_iter().map(|session| session.id).chain([id]).collect();
        inventory.entries.retain(|entry| ids.contains(&entry.session.id));
    }
    Ok(inventory)
}

fn build_local_inventory(locations: &Locations, index: &CostIndex, scope: &CostScope) -> Result<Inventory> {
    let mut database_file = DatabaseFile::default();
    let project = match scope {
        CostScope::Project(directory) => Some(resolve_project(locations, directory, &mut database_file)),
        _ => None,
    };
    let is_in_scope =
        |session: &Session| project.as_ref().is_none_or(|project| project.get_distance(&session.directory).is_some());
    // Read first, so that a session which another process indexes meanwhile is not taken for a deleted one.
    let indexed_ids = index.list_ids()?;
    let mut store = Store::new(locations.get_store_directory());
    let (mut sessions, mut listed_ids) = (Vec::new(), FxHashSet::default());
    let result = database_file.run_transaction(locations, |database| {
        for row in database.list_sessions()? {
            listed_ids.insert(row.session.id.clone());
            if is_in_scope(&row.session) {
                let revision = database.read_revision(&row)?;
                sessions.push((row.session, row.host, Some(revision)));
            }
        }
        Ok(database.warning.clone())
    });
    let mut snapshots = list_snapshots(&store);
    let mut inventory = Inventory::default();
    match result {
        Ok(warning) => (inventory.has_database, inventory.warning) = (matches!(warning, Some(None)), warning.flatten()),
        Err(error) if snapshots.is_empty() && indexed_ids.is_empty() => return Err(error),
        Err(error) => {
            (sessions, listed_ids) = Default::default();
            inventory.warning = Some(Warning::ReadFailure(error.to_string()));
        }
    }

    let unlisted_snapshots = snapshots.iter().filter(|(id, _)| !listed_ids.contains(*id));
    if deleted_sessions::has_deleted_session(locations, unlisted_snapshots.map(|(_, path)| path.clone()).collect()) {
        deleted_sessions::discard_deleted_sessions(locations, &mut store);
        snapshots = list_snapshots(&store);
    }
    for (id, snapshot) in &snapshots {
        if listed_ids.insert(id.clone()) {
            // A damaged snapshot names no project, and reading the session reports it.
            let session =
                capture::read_summary(snapshot).unwrap_or_else(|| Session { id: id.clone(), ..Session::default() });
            sessions.extend(is_in_scope(&session).then(|| (session, Host::default(), None)));
        }
    }
    if inventory.has_database {
        inventory.deleted_ids = indexed_ids.into_iter().filter(|id| !listed_ids.contains(id)).collect();
    } else {
        let retained = index.list_sessions()?.into_iter().filter(|session| !listed_ids.contains(&session.id));
        sessions.extend(retained.filter(is_in_scope).map(|session| (session, Host::default(), None)));
    }

    let mut projects: FxHashMap<PathBuf, (PathBuf, bool)> = FxHashMap::default();
    for (session, host, database) in sessions {
        let (project, has_reference) = projects.entry(session.directory.clone()).or_insert_with_key(|directory| {
            let project = Project::new(directory, &locations.home);
            (project.get_root().to_owned(), !store.list_project_directories(&project).is_empty())
        });
        let capture = snapshots.get(&session.id).map(|snapshot| hash_capture(snapshot));
        let revision = Revision { database, capture, rules_version: RULES_VERSION, has_reference: *has_reference };
        inventory.entries.push(InventoryEntry { session, host, project: project.clone(), revision });
    }
    inventory.entries.sort_by(|left, right| {
        (right.session.updated, &left.session.id).cmp(&(left.session.updated, &right.session.id))
    });
    Ok(inventory)
}

/// By session id. A session that moved to another directory has two snapshots, and the later one counts.
fn list_snapshots(store: &Store) -> FxHashMap<String, PathBuf> {
    let mut snapshots = FxHashMap::default();
    for snapshot in store.list_snapshots() {
        let id = snapshot.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let snapshot =
            if snapshots.contains_key(&id) { store.find_snapshot(&id).unwrap_or(snapshot) } else { snapshot };
        snapshots.insert(id, snapshot);
    }
    snapshots
}

/// The log is only appended to, and every request changes it.
fn hash_capture(snapshot: &Path) -> u64 {
    let metadata = snapshot.with_extension("log").metadata().ok();
    hash_value(&metadata.map(|metadata| (metadata.len(), metadata.modified().ok().map(store::to_millis))))
}
