//! A capture on disk, read as it grows.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::snapshot::Snapshot;
use super::{Capture, PROBE_SESSION_ID};
use crate::model::{Conversation, Origin, Session};
use crate::platform::files::{self, MIB};

const MAX_SNAPSHOT_BYTES: u64 = MIB;
const MAX_LOG_BYTES: u64 = 1024 * MIB;
/// Large enough to include the random id of the last request or reply.
const OVERLAP_BYTES: usize = 1024;

pub struct CaptureFile {
    snapshot: PathBuf,
    capture: Capture,
    /// The number of log bytes parsed.
    offset: u64,
    /// The bytes just before `offset`. When they differ, the log was replaced.
    overlap: Vec<u8>,
}

impl CaptureFile {
    pub fn new(snapshot: &Path) -> CaptureFile {
        CaptureFile { snapshot: snapshot.to_owned(), capture: Capture::default(), offset: 0, overlap: Vec::new() }
    }

    pub fn get_snapshot_path(&self) -> &Path {
        &self.snapshot
    }

    pub fn get_log_path(&self) -> PathBuf {
        self.snapshot.with_extension("log")
    }

    pub fn read_conversation(&mut self) -> Result<Conversation> {
        self.read_snapshot_and_log().with_context(|| format!("cannot use the capture {}", self.snapshot.display()))
    }

    /// The plugin writes the log first, so reading the snapshot first guarantees that the log has its latest request.
    fn read_snapshot_and_log(&mut self) -> Result<Conversation> {
        let snapshot = read_snapshot(&self.snapshot);
        snapshot.iter().try_for_each(Snapshot::check_version)?;
        self.read_log().context("cannot read its log")?;
        let mut conversation = self.capture.build_conversation(snapshot)?;
        conversation.session.id = get_session_id(&self.snapshot);
        conversation.origin = if conversation.session.id == PROBE_SESSION_ID { Origin::Probe } else { Origin::Capture };
        Ok(conversation)
    }

    fn read_log(&mut self) -> io::Result<()> {
        let size = files::check_size(&self.get_log_path(), MAX_LOG_BYTES)?;
        let mut file = File::open(self.get_log_path())?;
        if self.read_overlap(&mut file)? != self.overlap {
            *self = CaptureFile::new(&self.snapshot);
            file.rewind()?;
        }
        let length = size.saturating_sub(self.offset);
        let mut bytes = Vec::with_capacity(length as usize);
        let read_count = (&file).take(length).read_to_end(&mut bytes)?;
        self.capture.append_bytes(bytes);
        self.offset += (read_count - self.capture.log.incomplete_length) as u64;
        self.overlap = self.read_overlap(&mut file)?;
        Ok(())
    }

    /// Leaves the file's position at `offset`.
    fn read_overlap(&self, file: &mut File) -> io::Result<Vec<u8>> {
        let start = file.seek(SeekFrom::Start(self.offset.saturating_sub(OVERLAP_BYTES as u64)))?;
        let mut overlap = Vec::with_capacity(OVERLAP_BYTES);
        file.take(self.offset - start).read_to_end(&mut overlap)?;
        Ok(overlap)
    }
}

/// Reads the log only if `snapshot` is corrupt.
pub fn read_summary(snapshot: &Path) -> Option<Session> {
    match read_snapshot(snapshot) {
        Some(Snapshot { session, .. }) => Some(Session { id: get_session_id(snapshot), ..session }),
        None if snapshot.exists() => {
            CaptureFile::new(snapshot).read_conversation().ok().map(|conversation| conversation.session)
        }
        None => None,
    }
}

fn read_snapshot(path: &Path) -> Option<Snapshot> {
    Snapshot::from_json(&files::read_bytes(path, MAX_SNAPSHOT_BYTES).ok()?)
}

fn get_session_id(snapshot: &Path) -> String {
    snapshot.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
