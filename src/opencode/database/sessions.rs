//! Queries on the sessions of 1.x and 2.x.

use std::cmp::Reverse;

use anyhow::Result;
use rusqlite::{OptionalExtension, Params, Row};
use rustc_hash::FxHashSet;
use serde::Deserialize;

use super::connection::{Database, get_bytes, get_text};
use super::message::{MessageInfo, StoredStep};
use super::schema::SessionTable;
use crate::model::{Host, MajorVersion, Millis, RequestKind, Session, redact_message};
use crate::platform::json;

/// The titles that @qltk/mnemo gives the sessions it opens for its own work. A user can choose the same.
const BACKGROUND_TITLES: [&str; 2] = ["memory-extract", "memory-dream"];
/// Whether the first prompt of a 1.x session overrides the tools, as mnemo's do. opencode's own clients never do.
const HAS_TOOL_OVERRIDES_QUERY: &str = "SELECT iif(json_valid(data), data -> 'tools', NULL) IS NOT NULL FROM message
    WHERE session_id = ? ORDER BY time_created, id LIMIT 1";
/// The number of latest messages that are searched for a step with usage.
const MAX_SCANNED_MESSAGES: usize = 8;

#[derive(Clone, Debug)]
pub struct SessionRow {
    /// `prompted`, `model` and `used` are unset. `cost` is opencode's running sum.
    pub session: Session,
    pub host: Host,
    pub(super) revert: Option<Revert>,
}

/// The target of a pending `/undo`. opencode deletes the later messages at the next prompt.
#[derive(Clone, Debug, Deserialize)]
pub(super) struct Revert {
    #[serde(rename = "messageID")]
    pub message: String,
    /// If set, the message is kept up to this part.
    #[serde(rename = "partID")]
    pub part: Option<String>,
}

impl SessionRow {
    /// The row as it was before a pending `/undo`; `None` if there is none.
    pub fn without_revert(&self) -> Option<SessionRow> {
        self.revert.as_ref().map(|_| SessionRow {
            session: self.session.clone(),
            host: self.host.clone(),
            revert: None,
        })
    }

    fn from_row(row: &Row, major_version: MajorVersion) -> SessionRow {
        let title = get_text(row, 3).map(|title| redact_message(&title).into_owned());
        let session = Session {
            id: get_text(row, 0).unwrap_or_default(),
            directory: get_text(row, 1).unwrap_or_default().into(),
            parent: get_text(row, 2),
            title,
            created: row.get(5).unwrap_or(0),
            updated: row.get(6).unwrap_or(0),
            cost: row.get(7).ok(),
            ..Session::default()
        };
        let revert = get_bytes(row, 8).and_then(|revert| json::parse_json(revert).ok());
        SessionRow { session, host: Host { major_version, version: get_text(row, 4) }, revert }
    }

    /// A fork copies its messages with their original times.
    pub fn is_inherited(&self, time: Millis) -> bool {
        time < self.session.created
    }
}

impl Database {
    /// The most recently updated first. An upgrade copies sessions into the newer table, and the later copy counts.
    fn select_sessions(&self, filter: &str, parameters: impl Params + Copy) -> Result<Vec<SessionRow>> {
        let mut rows = Vec::new();
        for SessionTable { major_version, query } in &self.tables {
            let mut statement = self.connection.prepare_cached(&format!("{query} {filter}"))?;
            for row in statement.query_map(parameters, |row| Ok(SessionRow::from_row(row, *major_version)))? {
                rows.push(row?);
            }
        }
        for SessionRow { session, host, .. } in &mut rows {
            let has_background_title = session.title.as_deref().is_some_and(|title| BACKGROUND_TITLES.contains(&title));
            if has_background_title && host.major_version == MajorVersion::V1 {
                let mut statement = self.connection.prepare_cached(HAS_TOOL_OVERRIDES_QUERY)?;
                session.background = statement.query_row([&session.id], |row| row.get(0)).optional()?.unwrap_or(false);
            }
        }
        rows.sort_by_key(|row| Reverse(row.session.updated));
        let mut seen_ids = FxHashSet::default();
        rows.retain(|row| self.tables.len() == 1 || seen_ids.insert(row.session.id.clone()));
        Ok(rows)
    }

    pub fn list_sessions(&self) -> Result<Vec<SessionRow>> {
        self.select_sessions("", ())
    }

    pub fn find_session(&self, id: &str) -> Result<Option<SessionRow>> {
        Ok(self.select_sessions("WHERE id = ?", [id])?.pop())
    }

    pub fn list_children(&self, id: &str) -> Result<Vec<SessionRow>> {
        self.select_sessions("WHERE parent_id = ?", [id])
    }

    /// At most two ids per table, which is enough to detect an ambiguous `prefix`.
    pub fn find_ids_by_prefix(&self, prefix: &str) -> Result<Vec<String>> {
        let rows = self.select_sessions("WHERE id >= ?1 AND id < ?1 || char(1114111) ORDER BY id LIMIT 2", [prefix])?;
        Ok(rows.into_iter().map(|row| row.session.id).collect())
    }

    /// The most recently updated session of all.
    pub fn find_newest_session(&self) -> Result<Option<SessionRow>> {
        Ok(self.select_sessions("ORDER BY time_updated DESC LIMIT 1", ())?.into_iter().next())
    }

    /// The newest major version that has tables here.
    pub fn get_major_version(&self) -> Option<MajorVersion> {
        self.tables.first().map(|table| table.major_version)
    }

    /// The sessions with no parent that were updated at or after `time`.
    pub fn list_roots_since(&self, time: Millis) -> Result<Vec<SessionRow>> {
        // The unary plus stops SQLite from using the `parent_id` index, where nearly every row matches.
        self.select_sessions("WHERE time_updated >= ? AND +parent_id IS NULL", [time])
    }

    /// `None` for a session with no prompt yet.
    pub fn read_prompt_time(&self, row: &SessionRow) -> Result<Option<Millis>> {
        let query = match row.host.major_version {
            // An assistant message names the prompt that it answers, which saves a walk back through the turn.
            MajorVersion::V1 => {
                "SELECT coalesce(prompt.time_created, last.time_created) FROM
                 (SELECT time_created, data FROM message WHERE session_id = ? ORDER BY time_created DESC, id DESC LIMIT 1) last
                 LEFT JOIN message prompt ON prompt.id = iif(json_valid(last.data), last.data ->> 'parentID', NULL)"
            }
            MajorVersion::V2 => {
                "SELECT time_created FROM session_message WHERE session_id = ? AND type = 'user' ORDER BY seq DESC LIMIT 1"
            }
        };
        Ok(self.connection.prepare_cached(query)?.query_row([&row.session.id], |row| row.get(0)).optional()?)
    }

    /// The session as listed, without `window`, and its latest step, which names the model.
    pub fn read_summary(&self, row: &SessionRow) -> Result<(Session, Option<StoredStep>)> {
        let step = self.find_latest_step(row)?;
        let session = Session {
            prompted: self.read_prompt_time(row)?.unwrap_or(row.session.created),
            model: step.as_ref().and_then(|step| Some(step.model.clone()?.1)),
            used: step.as_ref().and_then(StoredStep::get_used_tokens),
            cost: Some(self.read_bill(row)?.cost),
            ..row.session.clone()
        };
        Ok((session, step))
    }

    /// The latest primary step with usage, or else the latest.
    fn find_latest_step(&self, row: &SessionRow) -> Result<Option<StoredStep>> {
        let query = match row.host.major_version {
            MajorVersion::V1 => {
                "SELECT data FROM message WHERE session_id = ?1 AND time_created < coalesce(
                 (SELECT time_created FROM message WHERE id = ?2), 1e18) ORDER BY time_created DESC, id DESC"
            }
            MajorVersion::V2 => {
                "SELECT data FROM session_message WHERE session_id = ?1 AND type = 'assistant' AND seq < coalesce(
                 (SELECT seq FROM session_message WHERE id = ?2), 1e18) ORDER BY seq DESC"
            }
        };
        let mut statement = self.connection.prepare_cached(query)?;
        let parameters = (&row.session.id, row.revert.as_ref().map(|revert| &revert.message));
        let mut latest = None;
        for step in statement
            .query_map(parameters, |row| Ok(MessageInfo::from_row(row, 0).and_then(MessageInfo::into_step)))?
            .take(MAX_SCANNED_MESSAGES)
        {
            match step?.filter(|step| step.kind == RequestKind::Primary) {
                Some(step) if step.get_used_tokens().is_some() => return Ok(Some(step)),
                step => latest = latest.or(step),
            }
        }
        Ok(latest)
    }

    /// Reads only the latest messages, so the caller has to confirm it by loading the session.
    pub fn may_end_with_compaction(&self, row: &SessionRow) -> Result<bool> {
        let query = match row.host.major_version {
            MajorVersion::V1 => {
                "SELECT 'compaction' IN (SELECT iif(json_valid(data), coalesce(data ->> 'mode', ''), '') FROM message
                 WHERE session_id = ? ORDER BY time_created DESC, id DESC LIMIT ?)"
            }
            MajorVersion::V2 => {
                "SELECT 'compaction' IN (SELECT type FROM session_message WHERE session_id = ? ORDER BY seq DESC LIMIT ?)"
            }
        };
        let parameters = (&row.session.id, MAX_SCANNED_MESSAGES as u32);
        let has_recent_compaction = self.connection.prepare_cached(query)?.query_row(parameters, |row| row.get(0))?;
        Ok(has_recent_compaction || row.revert.is_some())
    }
}
