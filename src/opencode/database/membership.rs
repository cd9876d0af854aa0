//! The queries that decide whether a session was deleted.

use anyhow::Result;

use super::connection::Database;
use super::schema::get_session_source;
use crate::model::{MajorVersion, Millis};

impl Database {
    /// When opencode applied its first migration to this database.
    pub fn get_creation_time(&self) -> Result<Millis> {
        Ok(self.connection.query_row("SELECT min(time_completed) FROM migration", [], |row| row.get(0))?)
    }

    /// True only if the schema is known and no table of sessions has `id`, even one whose messages cannot be read.
    pub fn lacks_session(&self, id: &str) -> Result<bool> {
        let tables = self.query_column("SELECT name FROM sqlite_schema WHERE name IN ('session', 'session_v2')", [])?;
        for table in &tables {
            let major_version = if table == "session" { MajorVersion::V1 } else { MajorVersion::V2 };
            let source = get_session_source(&self.connection, major_version);
            if !self.query_column(&format!("SELECT id FROM {source} WHERE id = ?"), [id])?.is_empty() {
                return Ok(false);
            }
        }
        Ok(self.warning.is_none() && !tables.is_empty())
    }
}
