//! Records the store queries and files that a load depends on, to detect when their results change.

use std::path::{Path, PathBuf};

use crate::platform::files::FileFingerprint;
use crate::storage::store::Store;

/// Returns true once its dependency has changed.
type ChangeCheck = Box<dyn Fn(&mut Store) -> bool + Send>;

#[derive(Default)]
pub struct StoreDependencies {
    checks: Vec<ChangeCheck>,
    /// The store's directories that contain a dependency.
    pub directories: Vec<PathBuf>,
}

impl StoreDependencies {
    /// Runs `query` now, and again in every call of [`Self::has_changed`].
    pub fn track_query<T>(&mut self, store: &mut Store, query: impl Fn(&mut Store) -> T + Send + 'static) -> T
    where
        T: Clone + PartialEq + Send + 'static,
    {
        let result = query(store);
        let recorded_result = result.clone();
        self.checks.push(Box::new(move |store| query(store) != recorded_result));
        result
    }

    /// Call it before reading `file`, so that a write between the two is detected.
    pub fn track_file(&mut self, file: &Path) {
        let fingerprint = FileFingerprint::from_path(file);
        self.checks.push(Box::new(move |_| fingerprint.is_stale()));
        self.directories.extend(file.parent().map(Path::to_owned));
    }

    pub fn has_changed(&self, store: &mut Store) -> bool {
        self.checks.iter().any(|check| check(store))
    }
}
