//! Size-limited reads, positional I/O and change detection.

use std::io::{IsTerminal, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

pub const MIB: u64 = 1 << 20;

/// The size of a regular file. Fails above `limit` bytes, and for a pipe, which would block the reader.
pub fn check_size(path: &Path, limit: u64) -> io::Result<u64> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > limit {
        return Err(create_size_error(limit));
    }
    Ok(metadata.len())
}

pub fn read_bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    check_size(path, limit)?;
    fs::read(path)
}

/// Reads a path that the user passed, which may be a pipe, or `-` for standard input.
pub fn read_input(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    if path.is_file() && path != Path::new("-") {
        return read_bytes(path, limit);
    }
    let file =
        if path == Path::new("-") { io::stdin().as_fd().try_clone_to_owned()?.into() } else { fs::File::open(path)? };
    if file.is_terminal() {
        return Err(io::Error::other("it is a terminal: pipe or redirect the input"));
    }
    let mut content = Vec::new();
    file.take(limit + 1).read_to_end(&mut content)?;
    if content.len() as u64 > limit {
        return Err(create_size_error(limit));
    }
    Ok(content)
}

fn create_size_error(limit: u64) -> io::Error {
    io::Error::other(format!("it is larger than the limit of {} MiB", limit / MIB))
}

/// Decodes UTF-8 lossily and strips a byte order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&read_bytes(path, 16 * MIB)?).trim_start_matches('\u{feff}').to_owned())
}

/// Unordered. Empty if `directory` cannot be read.
pub fn list_entries(directory: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}

/// Creates `path` and its missing ancestors, accessible to the owner only.
pub fn create_private_directories(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Opens a file for reading and writing. A missing file is created, accessible to the owner only.
pub fn build_private_open_options() -> fs::OpenOptions {
    let mut options = fs::OpenOptions::new();
    options.read(true).write(true).create(true).mode(0o600);
    options
}

/// Returns the number of bytes read, which is less than the length of `buffer` at the end of `file`.
pub fn read_at(file: &fs::File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

pub fn write_all_at(file: &fs::File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

/// Identifies the file at `path`, so that its replacement can be detected.
pub fn get_inode(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|metadata| metadata.ino())
}

/// A path's modification time and size, to detect that it was later written, created or removed.
#[derive(Clone, Debug, PartialEq)]
pub struct FileFingerprint {
    path: PathBuf,
    state: Option<(SystemTime, u64)>,
}

impl FileFingerprint {
    pub fn from_path(path: &Path) -> FileFingerprint {
        let state = fs::metadata(path).and_then(|metadata| Ok((metadata.modified()?, metadata.len()))).ok();
        FileFingerprint { path: path.to_owned(), state }
    }

    pub fn get_modified_time(&self) -> Option<SystemTime> {
        self.state.map(|(modified, _)| modified)
    }

    pub fn is_stale(&self) -> bool {
        *self != FileFingerprint::from_path(&self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unbounded_input_stops_at_the_limit() {
        assert!(read_input(Path::new("/dev/zero"), MIB).unwrap_err().to_string().contains("limit of 1 MiB"));
    }
}
