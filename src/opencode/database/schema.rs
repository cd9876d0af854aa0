//! Detects the tables of sessions that a database has.

use rusqlite::Connection;

use crate::model::MajorVersion;

/// The migration to 2.x copies every row of `session` once and leaves it there, even when the copy is deleted.
/// A row that 1.x has written since the migration started is still in use.
const UNDELETED_V1_SESSIONS: &str = "(SELECT * FROM session WHERE id IN (SELECT id FROM session_v2)
    OR time_updated >= coalesce((SELECT time_created FROM kv WHERE key = 'migration.v1-v2'
        AND iif(json_valid(value), value ->> 'phase', NULL) = 'completed'), 0))";

pub(super) struct SessionTable {
    pub major_version: MajorVersion,
    /// A `SELECT` statement without a `WHERE` clause.
    pub query: String,
}

/// The table or subquery that holds the sessions of `major_version`.
pub(super) fn get_session_source(connection: &Connection, major_version: MajorVersion) -> &'static str {
    match major_version {
        MajorVersion::V2 => "session_v2",
        MajorVersion::V1 if is_valid_query(connection, &format!("SELECT id FROM {UNDELETED_V1_SESSIONS}")) => {
            UNDELETED_V1_SESSIONS
        }
        MajorVersion::V1 => "session",
    }
}

/// The session tables that have the required columns and message tables, 2.x's first.
pub(super) fn find_session_tables(connection: &Connection) -> Vec<SessionTable> {
    let message_queries = [
        (MajorVersion::V2, "SELECT id, session_id, type, seq, time_updated, data FROM session_message"),
        (MajorVersion::V1, "SELECT m.session_id, m.data, p.session_id, p.message_id, p.data FROM message m, part p"),
    ];
    let readable_versions = message_queries.into_iter().filter(|(_, query)| is_valid_query(connection, query));
    let tables = readable_versions.filter_map(|(major_version, _)| {
        let source = get_session_source(connection, major_version);
        // Early releases of 1.x have no `cost` column.
        let queries = ["cost", "NULL"].map(|cost| {
            format!("SELECT id, directory, parent_id, title, version, time_created, time_updated, {cost}, revert FROM {source}")
        });
        Some(SessionTable { major_version, query: queries.into_iter().find(|query| is_valid_query(connection, query))? })
    });
    tables.collect()
}

fn is_valid_query(connection: &Connection, query: &str) -> bool {
    connection.prepare_cached(query).is_ok()
}
