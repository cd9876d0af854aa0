//! The index's files on disk.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use xxhash_rust::xxh3::xxh3_64;

use crate::opencode::Locations;
use crate::platform::files;

const JOURNAL_SUFFIX: &str = "-journal";

pub fn get_index_directory(locations: &Locations) -> PathBuf {
    let state_home = locations.overrides.variables.get_value("XDG_STATE_HOME").filter(|path| !path.is_empty());
    state_home.map_or_else(|| locations.home.join(".local/state"), PathBuf::from).join("context-view")
}

/// Each pair of a database and a store has its own index, so that a session absent from both is known to be deleted.
pub fn get_index_path(locations: &Locations) -> PathBuf {
    let paths = [locations.get_database_path(), locations.get_store_directory()];
    let paths = paths.map(|path| path::absolute(&path).unwrap_or(path).into_os_string().into_encoded_bytes());
    get_index_directory(locations).join(format!("cost-{:016x}.db", xxh3_64(&paths.join(&0))))
}

/// The indexes in `directory`, and their journals.
pub fn list_index_files(directory: &Path) -> Vec<PathBuf> {
    let is_index_name = |name: &str| {
        let hash = name.strip_suffix(JOURNAL_SUFFIX).unwrap_or(name).strip_circumfix("cost-", ".db");
        hash.is_some_and(|hash| hash.len() == 16 && hash.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')))
    };
    files::list_entries(directory)
        .filter(|entry| entry.file_type().is_ok_and(|file_type| file_type.is_file()))
        .filter(|entry| entry.file_name().to_str().is_some_and(is_index_name))
        .map(|entry| entry.path())
        .collect()
}

/// Removes all that [`list_index_files`] lists, and `directory` if that leaves it empty.
pub fn erase_indexes(directory: &Path) -> Result<()> {
    for file in list_index_files(directory) {
        remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?;
    }
    fs::remove_dir(directory).ok();
    Ok(())
}

/// Creates an empty file that only the user can read, unless `path` exists. SQLite gives the journal the same mode.
pub(super) fn create_index_file(path: &Path) -> io::Result<()> {
    // Closing any descriptor of an open index would release this process's locks on it.
    match files::check_size(path, u64::MAX) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        result => return result.map(drop),
    }
    files::create_private_directories(path.parent().unwrap_or(path))?;
    match files::build_private_open_options().create_new(true).open(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        result => result.map(drop),
    }
}

pub(super) fn remove_index_file(path: &Path) -> io::Result<()> {
    let mut journal = path.as_os_str().to_owned();
    journal.push(JOURNAL_SUFFIX);
    remove_file(Path::new(&journal))?;
    remove_file(path)
}

fn remove_file(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
