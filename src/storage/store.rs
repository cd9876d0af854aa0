//! Finds captures in the plugin's store, reading as few snapshots as it can.

mod references;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use self::references::ReferenceCache;
use super::capture::{self, PROBE_SESSION_ID};
use super::store_cleanup;
use crate::model::{Millis, Session};
use crate::opencode::Project;
use crate::platform::files::{self, FileFingerprint, MIB};

/// The stem of the file that names a subdirectory's most recently prompted session.
const LATEST_STEM: &str = "latest";
/// A directory modified this recently can change again and keep its mtime.
const MTIME_RESOLUTION: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
struct LatestPointer {
    id: String,
    directory: PathBuf,
}

/// A subdirectory's snapshots, the most recently written first.
struct SnapshotIndex {
    fingerprint: FileFingerprint,
    is_stable: bool,
    snapshots: Vec<(Millis, PathBuf)>,
}

pub struct Store {
    root: PathBuf,
    /// The session directory of each store subdirectory, which never changes.
    session_directories: FxHashMap<PathBuf, PathBuf>,
    indexes: FxHashMap<PathBuf, SnapshotIndex>,
    /// Snapshots of deleted sessions that could not be removed, as in a read-only store.
    excluded_snapshots: FxHashSet<PathBuf>,
    references: ReferenceCache,
}

impl Store {
    pub fn new(root: PathBuf) -> Store {
        let (session_directories, indexes, excluded_snapshots, references) = Default::default();
        Store { root, session_directories, indexes, excluded_snapshots, references }
    }

    /// Removes the capture that has the snapshot `snapshot`. If that fails, no query returns it.
    pub fn discard_capture(&mut self, snapshot: PathBuf) {
        if store_cleanup::remove_capture(&snapshot).is_err() || snapshot.exists() {
            self.excluded_snapshots.insert(snapshot);
        }
        self.indexes.clear();
    }

    /// The snapshots of all sessions.
    pub fn list_snapshots(&self) -> Vec<PathBuf> {
        list_directories(&self.root).iter().flat_map(|directory| self.list_snapshots_in(directory)).collect()
    }

    fn list_snapshots_in(&self, directory: &Path) -> impl Iterator<Item = PathBuf> {
        list_snapshot_files(directory).filter(|snapshot| self.is_included(snapshot))
    }

    fn is_included(&self, snapshot: &Path) -> bool {
        !self.excluded_snapshots.contains(snapshot)
    }

    /// The subdirectory for the sessions of `directory`. It need not exist.
    pub fn get_directory(&self, directory: &Path) -> PathBuf {
        let digest = Sha256::digest(directory.as_os_str().as_encoded_bytes());
        self.root.join(digest[..8].iter().map(|byte| format!("{byte:02x}")).collect::<String>())
    }

    /// The subdirectories that hold a project's captures.
    pub fn list_project_directories(&mut self, project: &Project) -> Vec<PathBuf> {
        let current_subdirectory = self.get_directory(project.get_directory());
        let mut subdirectories = list_directories(&self.root);
        subdirectories.retain(|subdirectory| {
            *subdirectory == current_subdirectory
                || self
                    .find_session_directory(subdirectory)
                    .is_some_and(|directory| project.get_distance(directory).is_some())
        });
        subdirectories
    }

    fn find_session_directory(&mut self, subdirectory: &Path) -> Option<&PathBuf> {
        if !self.session_directories.contains_key(subdirectory) {
            let directory = read_latest_pointer(subdirectory).map(|latest| latest.directory).or_else(|| {
                let sessions = list_snapshot_files(subdirectory)
                    .chain(get_session_path(subdirectory, PROBE_SESSION_ID, "json"))
                    .filter_map(|path| capture::read_summary(&path));
                sessions.map(|session| session.directory).find(|directory| directory.is_absolute())
            })?;
            self.session_directories.insert(subdirectory.to_owned(), directory);
        }
        self.session_directories.get(subdirectory)
    }

    /// The most recently prompted top-level session of each of the project's directories.
    pub fn list_latest_sessions(&mut self, project: &Project) -> Vec<Session> {
        self.list_project_directories(project)
            .iter()
            .filter_map(|subdirectory| self.find_latest_session(subdirectory))
            .collect()
    }

    fn find_latest_session(&mut self, subdirectory: &Path) -> Option<Session> {
        let referenced =
            read_latest_pointer(subdirectory).and_then(|latest| get_session_path(subdirectory, &latest.id, "json"));
        let referenced = referenced.filter(|path| self.is_included(path)).and_then(|path| capture::read_summary(&path));
        if let Some(session) = referenced.filter(Session::is_top_level) {
            return Some(session);
        }
        let mut latest: Option<Session> = None;
        for (modified_time, snapshot) in self.get_index(subdirectory) {
            // A snapshot is written after its prompt, so none of the rest can be later.
            if latest.as_ref().is_some_and(|latest| {
                modified_time.saturating_add(MTIME_RESOLUTION.as_millis() as Millis) < latest.prompted
            }) {
                break;
            }
            let session = capture::read_summary(snapshot).filter(Session::is_top_level);
            latest = session.into_iter().chain(latest).max_by_key(|session| session.prompted);
        }
        latest
    }

    /// The probe of the project's current directory, or else the project's latest.
    pub fn find_probe(&mut self, project: &Project) -> Option<PathBuf> {
        let current_subdirectory = self.get_directory(project.get_directory());
        let probes = self.list_project_directories(project).into_iter().filter_map(|subdirectory| {
            let snapshot = get_session_path(&subdirectory, PROBE_SESSION_ID, "json")?;
            Some((
                subdirectory == current_subdirectory,
                FileFingerprint::from_path(&snapshot).get_modified_time()?,
                snapshot,
            ))
        });
        probes.max().map(|(_, _, snapshot)| snapshot)
    }

    /// A session's snapshot. A session that moved to another directory has two, and the later one counts.
    pub fn find_snapshot(&self, id: &str) -> Option<PathBuf> {
        let snapshots = list_directories(&self.root)
            .into_iter()
            .filter_map(|subdirectory| get_session_path(&subdirectory, id, "json"))
            .filter(|path| self.is_included(path));
        snapshots
            .filter_map(|path| Some((FileFingerprint::from_path(&path).get_modified_time()?, path)))
            .max()
            .map(|(_, snapshot)| snapshot)
    }

    /// Where a session's snapshot is, or would be.
    pub fn get_snapshot_path(&self, session: &Session) -> Option<PathBuf> {
        get_session_path(&self.get_directory(&session.directory), &session.id, "json")
    }

    /// A complete id matches only itself.
    pub fn find_ids_by_prefix(&self, prefix: &str) -> Vec<String> {
        if self.find_snapshot(prefix).is_some() {
            return vec![prefix.to_owned()];
        }
        self.list_snapshots()
            .into_iter()
            .filter_map(|path| Some(path.file_stem()?.to_str().filter(|id| id.starts_with(prefix))?.to_owned()))
            .collect()
    }

    /// The captured sessions of one project, or of all.
    pub fn list_sessions(&mut self, project: Option<&Project>) -> Vec<Session> {
        let subdirectories = match project {
            Some(project) => self.list_project_directories(project),
            None => list_directories(&self.root),
        };
        subdirectories
            .iter()
            .flat_map(|subdirectory| self.list_snapshots_in(subdirectory))
            .filter_map(|snapshot| capture::read_summary(&snapshot))
            .collect()
    }

    /// The snapshots in `subdirectory` that were written at or after `time`, with their mtimes.
    pub fn list_written_since(&mut self, subdirectory: &Path, time: Millis) -> Vec<(Millis, PathBuf)> {
        let time = time.saturating_sub(MTIME_RESOLUTION.as_millis() as Millis);
        self.get_index(subdirectory).iter().take_while(|(modified_time, _)| *modified_time >= time).cloned().collect()
    }

    fn get_index(&mut self, subdirectory: &Path) -> &[(Millis, PathBuf)] {
        if self.indexes.get(subdirectory).is_none_or(|index| !index.is_stable || index.fingerprint.is_stale()) {
            let fingerprint = FileFingerprint::from_path(subdirectory);
            let is_stable = fingerprint
                .get_modified_time()
                .is_none_or(|time| time.elapsed().map_or(true, |age| age > MTIME_RESOLUTION));
            let timestamped_snapshots = self
                .list_snapshots_in(subdirectory)
                .filter_map(|path| Some((to_millis(FileFingerprint::from_path(&path).get_modified_time()?), path)));
            let mut snapshots: Vec<_> = timestamped_snapshots.collect();
            snapshots.sort_by_key(|(modified_time, _)| Reverse(*modified_time));
            self.indexes.insert(subdirectory.to_owned(), SnapshotIndex { fingerprint, is_stable, snapshots });
        }
        &self.indexes[subdirectory].snapshots
    }
}

/// The snapshot of the probe of `directory`, which need not exist.
pub fn get_probe_snapshot_path(store_root: PathBuf, directory: &Path) -> PathBuf {
    Store::new(store_root).get_directory(directory).join(PROBE_SESSION_ID).with_extension("json")
}

pub fn to_millis(time: SystemTime) -> Millis {
    time.duration_since(UNIX_EPOCH).map_or(0, |duration| duration.as_millis() as Millis)
}

/// One of a session's files; `None` for an id that could name a file elsewhere.
pub fn get_session_path(subdirectory: &Path, id: &str, extension: &str) -> Option<PathBuf> {
    let is_safe_name = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    (is_safe_name && !id.is_empty() && id != LATEST_STEM).then(|| subdirectory.join(format!("{id}.{extension}")))
}

/// Whether a path has the name of one of the store's subdirectories.
pub fn is_store_directory(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.len() == 16 && name.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// The store's subdirectories, excluding symbolic links.
pub fn list_directories(root: &Path) -> Vec<PathBuf> {
    let entries = files::list_entries(root).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let mut subdirectories: Vec<_> =
        entries.map(|entry| entry.path()).filter(|path| is_store_directory(path)).collect();
    subdirectories.sort();
    subdirectories
}

/// Excludes the probe's snapshot.
fn list_snapshot_files(subdirectory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let subdirectory = subdirectory.to_owned();
    files::list_entries(&subdirectory).filter_map(move |entry| {
        get_session_path(
            &subdirectory,
            entry.file_name().to_str()?.strip_suffix(".json").filter(|id| *id != PROBE_SESSION_ID)?,
            "json",
        )
    })
}

fn read_latest_pointer(subdirectory: &Path) -> Option<LatestPointer> {
    serde_json::from_slice(&files::read_bytes(&subdirectory.join(LATEST_STEM).with_extension("json"), MIB).ok()?).ok()
}
