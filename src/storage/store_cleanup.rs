//! Removes the store's own files, and nothing else.
//!
//! A file is recognised by its name and its content, as in the plugin's `store/ownership.js`. Symbolic links inside
//! the store are never followed, and a directory is removed only when it is empty.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::bytes::Regex;
use serde_json::{Map, Value};

use super::{count_cache, store};
use crate::platform::files;

pub const COUNT_CACHE_NAME: &str = "counts.bin";
pub const COUNT_CACHE_HEADER: &[u8] = b"context-view token counts 1\n";
const AUTHORS_DIRECTORY: &str = "authors";
const AUTHORS_HEADER: &[u8] = b"context-view authors 1\n";
const LATEST_NAME: &str = "latest.json";
/// Larger than any JSON file of the store.
const PREFIX_BYTES: u64 = 64 * 1024;

static ROOT_FILE_NAME: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern(r"^((loaded|error)\.json(\.\d+\.tmp)?|counts\.bin)$"));
static PROJECT_FILE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    compile_pattern(r"^((ses_[\w-]+|probe)\.(log|counts)|(ses_[\w-]+|probe|latest)\.json(\.\d+\.tmp)?)$")
});
static AUTHORS_FILE_NAME: LazyLock<Regex> = LazyLock::new(|| compile_pattern(r"^ses_[\w-]+$"));
static RECORD_HEADER: LazyLock<Regex> = LazyLock::new(|| compile_pattern(r"\xff[0-9a-f]{8} [a-z]+ [0-9a-f]{16} \d+\n"));

fn compile_pattern(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the pattern is valid")
}

/// The files under `root` that context-view wrote.
pub fn list_owned_files(root: &Path) -> Vec<PathBuf> {
    let project_files =
        store::list_directories(root).into_iter().flat_map(|path| list_matching_files(&path, &PROJECT_FILE_NAME));
    let root_files = list_matching_files(root, &ROOT_FILE_NAME).filter(|file| has_store_content(file));
    project_files.filter(|file| is_owned(file)).chain(root_files).chain(list_authors_files(root)).collect()
}

fn list_authors_files(root: &Path) -> Vec<PathBuf> {
    let directory = root.join(AUTHORS_DIRECTORY);
    let has_header = |file: &PathBuf| read_prefix(file).is_some_and(|prefix| prefix.starts_with(AUTHORS_HEADER));
    match directory.is_symlink() {
        true => Vec::new(),
        false => list_matching_files(&directory, &AUTHORS_FILE_NAME).filter(has_header).collect(),
    }
}

/// Removes all that [`list_owned_files`] lists, and the directories that this leaves empty.
pub fn erase_store(root: &Path) -> Result<()> {
    remove_files(list_owned_files(root))?;
    for directory in store::list_directories(root) {
        fs::remove_dir(directory).ok();
    }
    fs::remove_dir(root).ok();
    Ok(())
}

/// Removes the files of the session that has the snapshot `snapshot`.
pub fn remove_capture(snapshot: &Path) -> Result<()> {
    let Some(directory) = snapshot.parent() else { return Ok(()) };
    let (mut session_files, other_files): (Vec<_>, Vec<_>) = list_matching_files(directory, &PROJECT_FILE_NAME)
        .partition(|path| path.file_prefix() == snapshot.file_prefix());
    if other_files.iter().all(|file| file.ends_with(LATEST_NAME)) {
        session_files.extend(other_files);
    }
    session_files.retain(|file| is_owned(file));
    let authors_files = directory.parent().into_iter().flat_map(list_authors_files);
    session_files.extend(authors_files.filter(|file| file.file_name() == snapshot.file_prefix()));
    remove_files(session_files)
}

/// Removes the per-session `.counts` files of release 0.1.0, which no plugin may be installed to prune.
pub fn remove_session_counts(root: &Path) {
    let mut count_files = list_owned_files(root);
    count_files.retain(|file| file.extension().is_some_and(|extension| extension == "counts"));
    remove_files(count_files).ok();
}

fn remove_files(mut paths: Vec<PathBuf>) -> Result<()> {
    // Snapshots go first, so that no reader lists a session whose log is gone.
    paths.sort_by_key(|path| path.extension().is_none_or(|extension| extension != "json"));
    for path in paths {
        match fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            result => result.with_context(|| format!("cannot remove {}", path.display()))?,
        }
        let is_owned_directory = |path: &&Path| store::is_store_directory(path) || path.ends_with(AUTHORS_DIRECTORY);
        if let Some(directory) = path.parent().filter(is_owned_directory) {
            fs::remove_dir(directory).ok();
        }
    }
    Ok(())
}

fn list_matching_files<'a>(directory: &Path, name_pattern: &'a Regex) -> impl Iterator<Item = PathBuf> + use<'a> {
    files::list_entries(directory)
        .filter(|entry| entry.file_type().is_ok_and(|file_type| file_type.is_file()))
        .filter(|entry| name_pattern.is_match(entry.file_name().as_encoded_bytes()))
        .map(|entry| entry.path())
}

/// A valid snapshot or log identifies the whole session, so that a damaged file is removed with it.
fn is_owned(file: &Path) -> bool {
    let stem = file.with_file_name(file.file_prefix().unwrap_or_default());
    let is_valid = |file: PathBuf| file.metadata().is_ok_and(|metadata| metadata.len() > 0) && has_store_content(&file);
    has_store_content(file)
        || !stem.ends_with("latest") && ["json", "log"].iter().any(|extension| is_valid(stem.with_extension(extension)))
}

/// Whether `file` is a regular file that is empty or has the content that its name stands for.
pub fn has_store_content(file: &Path) -> bool {
    let Some(prefix) = read_prefix(file) else { return false };
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let (stem, extension) = name.split_once('.').unwrap_or_default();
    match extension {
        _ if prefix.is_empty() => true,
        "bin" => prefix.starts_with(COUNT_CACHE_HEADER),
        "log" => RECORD_HEADER.is_match(&prefix),
        "counts" => prefix.first_chunk().and_then(count_cache::decode_record).is_some(),
        _ => serde_json::from_slice(&prefix).is_ok_and(|object| has_expected_fields(stem, &object)),
    }
}

fn has_expected_fields(stem: &str, object: &Map<String, Value>) -> bool {
    // The first field is always present.
    let fields: &[&str] = match stem {
        "latest" => &["directory", "id"],
        "loaded" => &["time", "plugin", "host"],
        "error" => &["time", "message"],
        _ => {
            return object.get("id").is_some_and(|id| id == stem)
                && object.get("version").is_some_and(Value::is_number)
                && object.get("directory").is_some_and(Value::is_string);
        }
    };
    object.contains_key(fields[0]) && object.keys().all(|field| fields.contains(&field.as_str()))
}

fn read_prefix(file: &Path) -> Option<Vec<u8>> {
    file.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
    let mut prefix = Vec::new();
    File::open(file).ok()?.take(PREFIX_BYTES).read_to_end(&mut prefix).ok()?;
    Some(prefix)
}
