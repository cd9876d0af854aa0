//! The private copy of a config. A checksum file beside it shows that `install` wrote it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xxhash_rust::xxh3::xxh3_128;

use crate::platform::file_writer::{self, Access, GENERATED_MARKER};
use crate::platform::files::{self, MIB};

/// Whether `backup` is a regular file with the content that [`write_backup`] gave it.
pub fn is_owned(backup: &Path) -> bool {
    let Ok(content) = files::read_bytes(backup, 16 * MIB) else { return false };
    let checksum = files::read_text(&get_checksum_path(backup));
    !backup.is_symlink() && checksum.is_ok_and(|checksum| checksum == format_checksum(&content))
}

pub fn write_backup(backup: &Path, content: &[u8]) -> Result<()> {
    let checksum_file = get_checksum_path(backup);
    let is_identical =
        !backup.is_symlink() && files::read_bytes(backup, 16 * MIB).is_ok_and(|existing| existing == content);
    for (file, is_replaceable) in
        [(backup, is_identical || is_owned(backup)), (&checksum_file, file_writer::is_generated(&checksum_file))]
    {
        ensure!(is_replaceable || file.symlink_metadata().is_err(), "the backup would replace {}", file.display());
    }
    file_writer::write_atomically(backup, content, Access::Private)?;
    file_writer::write_atomically(&checksum_file, format_checksum(content).as_bytes(), Access::Private)
}

/// Removes `backup`, its checksum file, and their directory if it is then empty.
pub fn remove_backup(backup: &Path) -> Result<()> {
    file_writer::remove_file(backup)?;
    let checksum_file = get_checksum_path(backup);
    if file_writer::is_generated(&checksum_file) {
        file_writer::remove_file(&checksum_file)?;
    }
    if let Some(directory) = backup.parent() {
        fs::remove_dir(directory).ok();
    }
    Ok(())
}

fn get_checksum_path(backup: &Path) -> PathBuf {
    backup.with_added_extension("checksum")
}

fn format_checksum(content: &[u8]) -> String {
    format!("{GENERATED_MARKER}: the XXH3-128 of the backup.\n{:032x}\n", xxh3_128(content))
}
