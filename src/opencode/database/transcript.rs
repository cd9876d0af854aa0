//! One session's messages, read as they change.

use anyhow::Result;
use rustc_hash::FxHashSet;
use serde_json::{Map, Value};

use super::connection::Database;
use super::message::{Message, MessageInfo, StoredStep};
use super::rows::{RowCache, RowHeader};
use super::sessions::SessionRow;
use super::{v1, v2};
use crate::model::{MajorVersion, Millis, Warning, hash_value};
use crate::platform::json;

pub struct Transcript {
    session_id: String,
    reader: Reader,
    /// `None` for a row that cannot be read.
    steps: RowCache<Option<Option<StoredStep>>>,
    /// If true, messages have only their steps, which is several times faster.
    pub omits_content: bool,
}

enum Reader {
    V1(v1::Reader),
    V2(v2::Reader),
}

/// How a session's stored steps differ from a capture's.
#[derive(Default)]
pub struct CaptureDiff {
    /// The session's own steps that a provider answered and the capture does not name, with the times they began.
    pub missing: Vec<(Millis, StoredStep)>,
    /// The messages that the user has undone.
    pub reverted: FxHashSet<String>,
}

impl Transcript {
    /// Reuses `cached` if it belongs to the same session.
    pub fn get_or_create<'a>(row: &SessionRow, cached: &'a mut Option<Transcript>) -> &'a mut Transcript {
        let is_v1 = row.host.major_version == MajorVersion::V1;
        cached.take_if(|cached| cached.session_id != row.session.id || matches!(cached.reader, Reader::V1(_)) != is_v1);
        cached.get_or_insert_with(|| Transcript {
            session_id: row.session.id.clone(),
            reader: if is_v1 { Reader::V1(v1::Reader::new()) } else { Reader::V2(v2::Reader::new()) },
            steps: RowCache::new(if is_v1 { "message" } else { "session_message" }),
            omits_content: false,
        })
    }

    /// The messages that are not reverted, and a warning if some could not be read.
    pub fn read_messages(&mut self, database: &Database, row: &SessionRow) -> Result<(Vec<Message>, Option<Warning>)> {
        let (headers, _) = read_message_headers(database, row)?;
        let (messages, unreadable_count) = match &mut self.reader {
            _ if self.omits_content => self.read_steps(database, &headers)?,
            Reader::V1(reader) => reader.read_messages(database, row, &headers)?,
            Reader::V2(reader) => reader.read_messages(database, &self.session_id, &headers)?,
        };
        let warning = Warning::UnreadableRows { count: unreadable_count, host_version: row.host.version.clone() };
        Ok((messages, (unreadable_count > 0).then_some(warning)))
    }

    /// The system prompt's sections by key. Only 2.x stores them.
    pub fn read_instructions(&self, database: &Database) -> Option<Map<String, Value>> {
        matches!(self.reader, Reader::V2(_)).then(|| v2::read_instructions(database, &self.session_id))?
    }

    /// Does not decode the messages in `captured`.
    pub fn compare_capture(
        &mut self,
        database: &Database,
        row: &SessionRow,
        captured: &FxHashSet<&str>,
    ) -> Result<CaptureDiff> {
        let (headers, reverted) = read_message_headers(database, row)?;
        let mut missing = Vec::new();
        for header in
            headers.iter().filter(|header| !captured.contains(header.id.as_str()) && !row.is_inherited(header.created))
        {
            let step = self.read_step(database, header)?.flatten();
            missing.extend(
                step.filter(|step| step.was_answered && step.ended.is_some()).map(|step| (header.created, step)),
            );
        }
        Ok(CaptureDiff { missing, reverted: reverted.into_iter().map(|header| header.id).collect() })
    }

    /// Messages without parts, and the number of them that could not be read.
    fn read_steps(&mut self, database: &Database, headers: &[RowHeader]) -> Result<(Vec<Message>, usize)> {
        let mut messages = Vec::with_capacity(headers.len());
        for header in headers {
            let build_message =
                |step| Message { id: header.id.clone(), time: header.created, step, ..Message::default() };
            messages.extend(self.read_step(database, header)?.map(build_message));
        }
        let unreadable_count = headers.len() - messages.len();
        Ok((messages, unreadable_count))
    }

    /// The outer `None` is an unreadable row, and the inner one a message without a step.
    fn read_step(&mut self, database: &Database, header: &RowHeader) -> Result<Option<Option<StoredStep>>> {
        let step = match (&self.reader, header.extra_column.as_str()) {
            (Reader::V1(_), _) => self
                .steps
                .get_or_decode(database, header, |json| json::parse_json(json).ok().map(MessageInfo::into_step))?,
            (Reader::V2(_), "assistant" | "compaction") => {
                self.steps.get_or_decode(database, header, |json| v2::parse_step(header, json).map(Some))?
            }
            (Reader::V2(_), _) => &Some(None),
        };
        Ok(step.clone())
    }
}

impl Database {
    /// Changes whenever the session gains, finishes, reverts or loses a step.
    ///
    /// A step does not always update the session's row, so the last messages are included: a running step, and a prompt
    /// queued after it.
    pub fn read_revision(&self, SessionRow { session, host, revert, .. }: &SessionRow) -> Result<u64> {
        let query = match host.major_version {
            MajorVersion::V1 => {
                "SELECT time_created, time_updated, octet_length(data) FROM message WHERE session_id = ?
                 ORDER BY time_created DESC, id DESC LIMIT 2"
            }
            MajorVersion::V2 => {
                "SELECT time_created, time_updated, octet_length(data) FROM session_message WHERE session_id = ?
                 ORDER BY seq DESC LIMIT 2"
            }
        };
        let messages: Vec<[i64; 3]> = self
            .connection
            .prepare_cached(query)?
            .query_map([&session.id], |row| Ok([0, 1, 2].map(|index| row.get(index).unwrap_or(0))))?
            .collect::<Result<_, _>>()?;
        let revert = revert.as_ref().map(|revert| (&revert.message, &revert.part));
        Ok(hash_value(&(
            messages,
            session.updated,
            session.cost.map(f64::to_bits),
            revert,
            u8::from(host.major_version),
        )))
    }
}

/// A session's messages in order: the retained ones, and the reverted ones.
fn read_message_headers(database: &Database, row: &SessionRow) -> Result<(Vec<RowHeader>, Vec<RowHeader>)> {
    let mut headers = match row.host.major_version {
        MajorVersion::V1 => database.read_headers("message", "NULL", "time_created, id", &row.session.id)?,
        MajorVersion::V2 => database.read_headers("session_message", "type", "seq", &row.session.id)?,
    };
    let revert_index = row.revert.as_ref().and_then(|revert| {
        let index = headers.iter().position(|header| header.id == revert.message)?;
        Some(index + usize::from(revert.part.is_some()))
    });
    let reverted = headers.split_off(revert_index.unwrap_or(headers.len()));
    Ok((headers, reverted))
}
