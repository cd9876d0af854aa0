//! Atomic writes and removal of files.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::files::read_text;

/// The start of each file that `install` generates.
pub const GENERATED_MARKER: &str = "// Written by `context-view install`";

pub enum Access {
    /// Readable by the owner only.
    Private,
    /// The permissions of the replaced file, or the default for a new file.
    Default,
}

/// If `path` is a symlink, its target is replaced.
pub fn write_atomically(path: &Path, content: &[u8], access: Access) -> Result<()> {
    let replace_file = || -> io::Result<()> {
        let target = if path.is_symlink() { fs::canonicalize(path)? } else { path.to_owned() };
        let is_replacement = target.exists();
        let directory = target.parent().unwrap_or(&target);
        fs::create_dir_all(directory)?;
        let mut file = match access {
            Access::Private => tempfile::NamedTempFile::new_in(directory)?,
            Access::Default => match ignore_not_found(fs::metadata(&target))? {
                Some(metadata) => {
                    let file = tempfile::NamedTempFile::new_in(directory)?;
                    file.as_file().set_permissions(metadata.permissions())?;
                    file
                }
                None => tempfile::Builder::new().make_in(directory, |path| fs::File::create_new(path))?,
            },
        };
        file.write_all(content)?;
        if is_replacement {
            file.as_file().sync_data()?;
        }
        file.persist(&target)?;
        Ok(())
    };
    replace_file().with_context(|| format!("cannot write {}", path.display()))
}

/// Succeeds if `path` does not exist. Never removes a directory.
pub fn remove_file(path: &Path) -> Result<()> {
    ignore_not_found(fs::remove_file(path)).map(drop).with_context(|| format!("cannot remove {}", path.display()))
}

/// Whether `path` is a regular file that starts with [`GENERATED_MARKER`].
pub fn is_generated(path: &Path) -> bool {
    !path.is_symlink() && read_text(path).is_ok_and(|text| text.starts_with(GENERATED_MARKER))
}

/// A temporary directory that only its owner can access.
pub fn create_private_directory() -> Result<TempDir> {
    let directory =
        tempfile::Builder::new().prefix("context-view-").permissions(Permissions::from_mode(0o700)).tempdir();
    directory.context("cannot create a temporary directory: check TMPDIR")
}

pub fn create_symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

pub fn ignore_not_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
