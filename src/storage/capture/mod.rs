//! What the plugin recorded of one session. docs/store.md describes the format.

mod file;
mod link;
mod log;
mod record;
mod snapshot;

use anyhow::{Result, ensure};
pub(crate) use link::has_valid_ranges;

pub(crate) use self::file::{CaptureFile, read_summary};
use self::link::Linker;
use self::log::Log;
use self::snapshot::Snapshot;
use crate::model::{Conversation, Origin, Warning};

/// The session name under which a probe is stored.
pub const PROBE_SESSION_ID: &str = "probe";

/// Reads a snapshot and its log. Corruption produces warnings, or an error if no request is valid.
pub fn parse_capture(snapshot: &[u8], log: Vec<u8>) -> Result<Conversation> {
    let snapshot = Snapshot::from_json(snapshot);
    snapshot.iter().try_for_each(Snapshot::check_version)?;
    let mut capture = Capture::default();
    capture.append_bytes(log);
    capture.build_conversation(snapshot)
}

#[derive(Default)]
struct Capture {
    log: Log,
    linker: Linker,
}

impl Capture {
    fn append_bytes(&mut self, bytes: Vec<u8>) {
        self.log.append_bytes(bytes);
        self.linker.link_new_records(&self.log);
    }

    fn build_conversation(&self, snapshot: Option<Snapshot>) -> Result<Conversation> {
        ensure!(!self.linker.requests.is_empty(), "its log holds no valid request");
        let warnings = self.collect_warnings(snapshot.as_ref());
        let session = snapshot
            .map_or_else(|| snapshot::rebuild_session(&self.log, &self.linker.requests), |snapshot| snapshot.session);
        Ok(Conversation {
            origin: if session.id == PROBE_SESSION_ID { Origin::Probe } else { Origin::Capture },
            session,
            parts: self.linker.parts.clone(),
            requests: self.linker.requests.clone(),
            warnings,
            ..Conversation::default()
        })
    }

    fn collect_warnings(&self, snapshot: Option<&Snapshot>) -> Vec<Warning> {
        let Capture { log, linker } = self;
        let lacks_latest =
            snapshot.and_then(|snapshot| snapshot.latest).is_some_and(|latest| !log.requests.contains_key(&latest.0));
        let corrupt_count = log.corrupt_count + usize::from(log.incomplete_length > 0);
        let warnings = [
            (corrupt_count > 0).then_some(Warning::CorruptRecords { count: corrupt_count }),
            (linker.orphaned_request_count > 0)
                .then_some(Warning::OrphanedRequests { count: linker.orphaned_request_count }),
            (!linker.missing_ids.is_empty()).then_some(Warning::MissingRecords { count: linker.missing_ids.len() }),
            (linker.invalid_range_count > 0).then_some(Warning::InvalidRanges { count: linker.invalid_range_count }),
            snapshot.is_none().then_some(Warning::CorruptSnapshot),
            lacks_latest.then_some(Warning::MissingLatestRequest),
        ];
        warnings.into_iter().flatten().collect()
    }
}
