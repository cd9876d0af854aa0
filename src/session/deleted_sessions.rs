//! Finds the captures of sessions that were deleted in opencode.
//!
//! The only evidence of deletion is that the database which held a session no longer does. The plugin records that
//! database in the snapshot. Any other database, and one that cannot be read, is no evidence.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::model::Millis;
use crate::opencode::Locations;
use crate::opencode::database::DatabaseFile;
use crate::platform::files::{self, MIB};
use crate::storage::store::Store;
use crate::storage::store_cleanup;

#[derive(Deserialize)]
struct SnapshotFields {
    id: String,
    database: DatabaseIdentity,
}

#[derive(Deserialize)]
struct DatabaseIdentity {
    path: PathBuf,
    /// Decimal. A JavaScript number cannot hold every inode number.
    inode: String,
    /// When opencode had the file open.
    time: Millis,
}

/// Removes the capture of every deleted session.
pub fn prune_deleted_sessions(locations: &Locations) -> Result<()> {
    let snapshots = Store::new(locations.get_store_directory()).list_snapshots();
    select_deleted_snapshots(locations, snapshots)
        .iter()
        .try_for_each(|snapshot| store_cleanup::remove_capture(snapshot))
}

pub(super) fn has_deleted_session(locations: &Locations, snapshots: Vec<PathBuf>) -> bool {
    !select_deleted_snapshots(locations, snapshots).is_empty()
}

/// Checks all of `store`. Returns whether it held a deleted session.
pub(super) fn discard_deleted_sessions(locations: &Locations, store: &mut Store) -> bool {
    let snapshots = select_deleted_snapshots(locations, store.list_snapshots());
    snapshots.iter().for_each(|snapshot| store.discard_capture(snapshot.clone()));
    !snapshots.is_empty()
}

/// Those of `snapshots` whose sessions were deleted.
fn select_deleted_snapshots(locations: &Locations, snapshots: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    // Snapshots are read before any database, so a session that has just been created is in the transaction's view.
    let mut by_database: FxHashMap<PathBuf, Vec<(PathBuf, SnapshotFields)>> = FxHashMap::default();
    for snapshot in snapshots {
        if let Some(fields) = read_fields(&snapshot) {
            by_database.entry(fields.database.path.clone()).or_default().push((snapshot, fields));
        }
    }
    let mut deleted_snapshots = Vec::new();
    for (path, mut captures) in by_database {
        // A database at rest is read without locks, and opencode may start meanwhile. A second read confirms the first.
        for _ in 0..2 {
            captures = select_absent_captures(locations, &path, captures);
        }
        deleted_snapshots.extend(captures.into_iter().map(|(snapshot, _)| snapshot));
    }
    deleted_snapshots
}

fn read_fields(snapshot: &Path) -> Option<SnapshotFields> {
    let fields: SnapshotFields = serde_json::from_slice(&files::read_bytes(snapshot, MIB).ok()?).ok()?;
    (snapshot.file_stem()? == fields.id.as_str() && fields.database.path.is_absolute()).then_some(fields)
}

/// The `captures` that the database at `path` once held and no longer holds.
fn select_absent_captures(
    locations: &Locations,
    path: &Path,
    mut captures: Vec<(PathBuf, SnapshotFields)>,
) -> Vec<(PathBuf, SnapshotFields)> {
    let inode = files::get_inode(path).map(|inode| inode.to_string());
    captures.retain(|(_, fields)| inode.as_ref() == Some(&fields.database.inode));
    if captures.is_empty() {
        return captures;
    }
    let mut locations = locations.clone();
    locations.overrides.database = Some(path.to_owned());
    let result = DatabaseFile::default().run_transaction(&locations, |database| {
        let creation_time = database.get_creation_time()?;
        let mut absent_captures = Vec::new();
        for (snapshot, fields) in captures {
            // A file system can give a new database the inode number of the one that it replaces.
            if creation_time <= fields.database.time && database.lacks_session(&fields.id)? {
                absent_captures.push((snapshot, fields));
            }
        }
        Ok(absent_captures)
    });
    result.ok().flatten().unwrap_or_default()
}
