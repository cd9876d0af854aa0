//! Caches decoded rows until they change.

use anyhow::Result;
use rusqlite::Row;
use rustc_hash::FxHashMap;

use super::connection::{Database, get_bytes, get_text};
use crate::model::Millis;

/// The columns that [`RowHeader::from_row`] reads. None of them makes SQLite read the row's data.
const HEADER_COLUMNS: &str = "rowid, id, time_created, time_updated, octet_length(data)";

/// A row without its data.
pub struct RowHeader {
    rowid: i64,
    pub id: String,
    pub created: Millis,
    pub updated: Millis,
    length: i64,
    /// The value of the query's `extra_column`.
    pub extra_column: String,
}

impl RowHeader {
    fn from_row(row: &Row) -> RowHeader {
        let get_integer = |index| row.get(index).unwrap_or(0);
        let (id, extra_column) = (get_text(row, 1).unwrap_or_default(), get_text(row, 5).unwrap_or_default());
        RowHeader {
            rowid: get_integer(0),
            id,
            created: get_integer(2),
            updated: get_integer(3),
            length: get_integer(4),
            extra_column,
        }
    }
}

impl Database {
    /// The rows of `session_id` in `table`. `order` is an `ORDER BY` expression.
    pub(super) fn read_headers(
        &self,
        table: &str,
        extra_column: &str,
        order: &str,
        session_id: &str,
    ) -> Result<Vec<RowHeader>> {
        let query =
            format!("SELECT {HEADER_COLUMNS}, {extra_column} FROM {table} WHERE session_id = ? ORDER BY {order}");
        Ok(self
            .connection
            .prepare_cached(&query)?
            .query_map([session_id], |row| Ok(RowHeader::from_row(row)))?
            .collect::<Result<_, _>>()?)
    }
}

pub struct RowCache<T> {
    query: String,
    /// By id, with the row's update time and length.
    rows: FxHashMap<String, ((Millis, i64), T)>,
}

impl<T> RowCache<T> {
    pub fn new(table: &str) -> RowCache<T> {
        RowCache { query: format!("SELECT data FROM {table} WHERE rowid = ?"), rows: FxHashMap::default() }
    }

    pub fn get_or_decode(
        &mut self,
        database: &Database,
        header: &RowHeader,
        decode: impl FnOnce(&[u8]) -> T,
    ) -> Result<&T> {
        let fingerprint = (header.updated, header.length);
        if self.rows.get(&header.id).is_none_or(|(cached_fingerprint, _)| *cached_fingerprint != fingerprint) {
            let mut statement = database.connection.prepare_cached(&self.query)?;
            let value = statement.query_row([header.rowid], |row| Ok(decode(get_bytes(row, 0).unwrap_or_default())))?;
            self.rows.insert(header.id.clone(), (fingerprint, value));
        }
        Ok(&self.rows[&header.id].1)
    }

    pub fn evict_row(&mut self, id: &str) {
        self.rows.remove(id);
    }
}
