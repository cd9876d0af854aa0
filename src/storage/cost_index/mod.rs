//! The cost index: one record of numbers and names for each session, in SQLite. docs/cost.md describes the format.
//!
//! Every write is a transaction of whole records, so another process or a kill never leaves a partial one.

mod files;

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
pub use files::{erase_indexes, get_index_directory, get_index_path, list_index_files};
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Row, Transaction, TransactionBehavior};

use crate::model::Session;

const FORMAT_VERSION: i64 = 1;
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// In KiB. A query reads each page once, so a larger cache only costs page faults.
const CACHE_SIZE: i64 = 256;
/// `breakdown` is last, so that SQLite does not read its pages for the other columns.
const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS session (
    id TEXT PRIMARY KEY, directory TEXT NOT NULL, parent TEXT,
    database_revision INTEGER, capture_revision INTEGER, rules_version INTEGER NOT NULL, has_reference INTEGER NOT NULL,
    slices BLOB NOT NULL, breakdown BLOB)";

/// The inputs that a record was computed from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Revision {
    /// `None` if the session is not in opencode's database.
    pub database: Option<u64>,
    /// `None` if the session has no capture.
    pub capture: Option<u64>,
    pub rules_version: u32,
    /// Whether the project had a capture or a probe to supply an uncaptured session's prompt.
    pub has_reference: bool,
}

pub enum Lookup<T> {
    Found(Revision, T),
    Missing,
    Damaged,
}

/// A record that is ready to be written.
pub struct EncodedRecord {
    pub session: Session,
    pub revision: Revision,
    pub slices: Vec<u8>,
    pub breakdown: Option<Vec<u8>>,
}

impl EncodedRecord {
    pub fn count_bytes(&self) -> usize {
        self.slices.len() + self.breakdown.as_ref().map_or(0, Vec::len)
    }
}

pub struct CostIndex {
    connection: Connection,
}

impl CostIndex {
    pub fn open_file(path: &Path) -> Result<CostIndex> {
        files::create_index_file(path)?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        CostIndex::from_connection(Connection::open_with_flags(path, flags)?)
    }

    /// Replaces a damaged index with an empty one.
    pub fn recreate_file(path: &Path) -> Result<CostIndex> {
        files::remove_index_file(path)?;
        CostIndex::open_file(path)
    }

    pub fn open_in_memory() -> Result<CostIndex> {
        CostIndex::from_connection(Connection::open_in_memory()?)
    }

    fn from_connection(connection: Connection) -> Result<CostIndex> {
        connection.busy_timeout(BUSY_TIMEOUT)?;
        let version: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(version <= FORMAT_VERSION, "it has format version {version}: upgrade context-view");
        // `secure_delete` overwrites the names of a deleted session.
        connection.execute_batch(&format!(
            "PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -{CACHE_SIZE}"
        ))?;
        if version < FORMAT_VERSION {
            connection.execute_batch(&format!(
                "PRAGMA page_size = 16384; BEGIN IMMEDIATE; {SCHEMA}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
            ))?;
        }
        Ok(CostIndex { connection })
    }

    /// Until it is dropped, reads share one lock.
    pub fn begin_read(&self) -> Result<Transaction<'_>> {
        Ok(self.connection.unchecked_transaction()?)
    }

    /// Only `id`, `directory` and `parent` are set.
    pub fn list_sessions(&self) -> Result<Vec<Session>> {
        let to_session = |row: &Row| {
            let directory = row.get::<_, String>(1)?.into();
            Ok(Session { id: row.get(0)?, directory, parent: row.get(2)?, ..Session::default() })
        };
        let mut statement = self.connection.prepare("SELECT id, directory, parent FROM session")?;
        Ok(statement.query_map([], to_session)?.collect::<Result<_, _>>()?)
    }

    pub fn list_ids(&self) -> Result<Vec<String>> {
        let mut statement = self.connection.prepare("SELECT id FROM session")?;
        Ok(statement.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// `decode` receives the slices, and the breakdown if `reads_breakdown` is true and one is stored.
    pub fn read_record<T>(
        &self,
        id: &str,
        reads_breakdown: bool,
        decode: fn(&[u8], Option<&[u8]>) -> Option<T>,
    ) -> Result<Lookup<T>> {
        let query = "SELECT database_revision, capture_revision, rules_version, has_reference, slices,
                     iif(?2, breakdown, NULL) FROM session WHERE id = ?1";
        let decode_row = |row: &Row| {
            let get_hash = |index| Some(row.get::<_, Option<i64>>(index).ok()?.map(i64::cast_unsigned));
            let (rules_version, has_reference) = (row.get(2).ok()?, row.get(3).ok()?);
            let revision = Revision { database: get_hash(0)?, capture: get_hash(1)?, rules_version, has_reference };
            let record = decode(row.get_ref(4).ok()?.as_blob().ok()?, row.get_ref(5).ok()?.as_blob_or_null().ok()?)?;
            Some(Lookup::Found(revision, record))
        };
        let mut statement = self.connection.prepare_cached(query)?;
        let lookup = statement.query_row((id, reads_breakdown), |row| Ok(decode_row(row).unwrap_or(Lookup::Damaged)));
        Ok(lookup.optional()?.unwrap_or(Lookup::Missing))
    }

    pub fn write_changes(&self, records: &[EncodedRecord], removed_ids: &[String]) -> Result<()> {
        if records.is_empty() && removed_ids.is_empty() {
            return Ok(());
        }
        let transaction = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        for EncodedRecord { session, revision, slices, breakdown } in records {
            transaction.prepare_cached("REPLACE INTO session VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?.execute((
                &session.id,
                session.directory.to_string_lossy(),
                &session.parent,
                revision.database.map(u64::cast_signed),
                revision.capture.map(u64::cast_signed),
                revision.rules_version,
                revision.has_reference,
                slices,
                breakdown,
            ))?;
        }
        for id in removed_ids {
            transaction.prepare_cached("DELETE FROM session WHERE id = ?")?.execute([id])?;
        }
        Ok(transaction.commit()?)
    }
}

/// Whether `error` comes from an index. The readers of opencode's database report theirs as text.
pub fn is_index_error(error: &anyhow::Error) -> bool {
    error.is::<rusqlite::Error>()
}

/// Whether `error` is caused by the index's content, and not by a lock, a permission or the disk.
pub fn is_damage(error: &anyhow::Error) -> bool {
    // `Unknown` is SQLite's code for a missing table or column. A value of the wrong type has no code.
    error.downcast_ref::<rusqlite::Error>().is_some_and(|error| {
        let code = error.sqlite_error_code();
        matches!(code, None | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown))
    })
}
