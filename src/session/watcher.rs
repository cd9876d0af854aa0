//! Detects changes to the inputs of the last load.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::cache::{LoadCache, LocalCache};
use crate::opencode::Locations;
use crate::storage::store;

#[derive(Default)]
pub struct SessionWatcher {
    /// Also records the inputs of the last load.
    pub cache: LoadCache,
}

impl SessionWatcher {
    /// True before the first load.
    pub fn has_changed(&mut self) -> bool {
        let Some(LocalCache { database_file, readers }) = self.cache.0.as_deref_mut() else { return true };
        readers.reply_deadline.is_some_and(|deadline| deadline <= store::to_millis(SystemTime::now()))
            || readers.dependencies.has_changed(&mut readers.store)
            || database_file.has_changed(&readers.locations)
            || readers.compaction_resolver.is_stale()
            || readers.environment.is_stale()
    }

    pub fn list_watch_paths(&self, locations: &Locations) -> Vec<PathBuf> {
        let mut paths = self.cache.0.as_ref().map_or_default(|cache| cache.readers.dependencies.directories.clone());
        let store_directory = locations.get_store_directory();
        paths.push(if store_directory.is_dir() { store_directory } else { locations.cache.clone() });
        paths.extend(locations.get_database_path().parent().map(Path::to_owned));
        paths.sort();
        paths.dedup();
        paths.retain(|path| path.is_dir());
        paths
    }
}
