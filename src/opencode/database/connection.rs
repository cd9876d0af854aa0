//! Opens the database without writing any file, and detects commits.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, Row};
use serde::Deserialize;

use super::schema::{self, SessionTable};
use crate::model::{SchemaIdentity, Warning};
use crate::opencode::Locations;
use crate::platform::files::{self, FileFingerprint};
use crate::platform::json;

const BUSY_TIMEOUT: Duration = Duration::from_millis(250);

pub struct Database {
    pub(super) connection: Connection,
    /// 2.x's table is first.
    pub(super) tables: Vec<SessionTable>,
    /// Set if the schema is newer than this reader supports.
    pub warning: Option<Warning>,
}

impl Database {
    pub(super) fn open_file(path: &Path, is_in_use: bool) -> Result<Database> {
        files::check_size(path, u64::MAX)?;
        // Without a WAL or journal no process has it open, and `mode=ro` would leave a WAL and its index behind.
        let mode = if is_in_use { "mode=ro" } else { "immutable=1" };
        let bytes = std::path::absolute(path)?.into_os_string().into_encoded_bytes();
        let encoded_path: String =
            bytes.iter().map(|&byte| if byte == b'/' { "/".into() } else { format!("%{byte:02x}") }).collect();
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(format!("file://{encoded_path}?{mode}"), flags)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(32);
        let mut database = Database { connection, tables: Vec::new(), warning: None };
        database.read_schema()?;
        Ok(database)
    }

    fn read_schema(&mut self) -> Result<()> {
        // A cached statement is not checked against the schema until it runs.
        self.connection.flush_prepared_statement_cache();
        let table_names = self.query_column("SELECT name FROM sqlite_schema WHERE type = 'table'", [])?;
        self.tables = schema::find_session_tables(&self.connection);
        let newer_table = table_names
            .iter()
            .find(|name| name.strip_prefix("session_v").and_then(|digits| digits.parse().ok()) > Some(2u32));
        let user_version: i64 = self.connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        let is_unknown = self.tables.is_empty() && !table_names.is_empty();
        if is_unknown || newer_table.is_some() || user_version != 0 {
            let migration = self.query_column("SELECT max(id) FROM migration", []).ok().and_then(|mut ids| ids.pop());
            let identity = SchemaIdentity {
                session_table: newer_table.cloned(),
                user_version: (user_version != 0).then_some(user_version),
                last_migration: migration,
            };
            if is_unknown {
                bail!("it has {identity}");
            }
            self.warning = Some(Warning::UnknownSchema(identity));
        }
        Ok(())
    }

    /// The first column of a query's rows, without NULLs.
    pub(super) fn query_column(&self, query: &str, parameters: impl rusqlite::Params) -> rusqlite::Result<Vec<String>> {
        self.connection
            .prepare_cached(query)?
            .query_map(parameters, |row| Ok(get_text(row, 0)))?
            .filter_map(Result::transpose)
            .collect()
    }

    /// The model catalogue that 2.x caches here, as JSON.
    pub fn read_catalogue(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct CachedCatalogue {
            body: String,
        }
        // The second key is 2.1's. A database that was upgraded can have both.
        let keys = ["models-dev:v2:catalog", "models-dev:catalog"];
        let value =
            keys.iter().find_map(|key| self.query_column("SELECT value FROM kv WHERE key = ?", [key]).ok()?.pop())?;
        json::parse_json(value.as_bytes()).ok().map(|CachedCatalogue { body }| body)
    }

    fn get_data_version(&self) -> Option<i64> {
        self.connection.pragma_query_value(None, "data_version", |row| row.get(0)).ok()
    }
}

/// A cell's bytes; `None` for a NULL or a number.
pub(super) fn get_bytes<'a>(row: &'a Row, index: usize) -> Option<&'a [u8]> {
    match row.get_ref(index) {
        Ok(ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => Some(bytes),
        _ => None,
    }
}

pub(super) fn get_text(row: &Row, index: usize) -> Option<String> {
    get_bytes(row, index).map(|bytes| String::from_utf8_lossy(bytes).into_owned())
}

/// An open connection is valid while this is unchanged.
#[derive(PartialEq)]
struct DatabaseFingerprint {
    path: PathBuf,
    inode: Option<u64>,
    /// `None` while it is in use: SQLite then keeps a connection current.
    idle_file: Option<FileFingerprint>,
}

impl DatabaseFingerprint {
    fn from_path(path: PathBuf) -> DatabaseFingerprint {
        let canonical_path = path.canonicalize().unwrap_or_else(|_| path.clone());
        let is_in_use = ["-wal", "-journal"].iter().any(|suffix| {
            let mut name = canonical_path.clone().into_os_string();
            name.push(suffix);
            Path::new(&name).exists()
        });
        let inode = files::get_inode(&path);
        DatabaseFingerprint { inode, idle_file: (!is_in_use).then(|| FileFingerprint::from_path(&path)), path }
    }
}

/// A connection that survives the file being created, deleted, replaced or locked.
#[derive(Default)]
pub struct DatabaseFile {
    fingerprint: Option<DatabaseFingerprint>,
    database: Option<Database>,
    data_version: Option<i64>,
    was_locked: bool,
}

impl DatabaseFile {
    /// Runs `task` in one read transaction. Returns `None` if the database does not exist.
    pub fn run_transaction<T>(
        &mut self,
        locations: &Locations,
        task: impl FnOnce(&Database) -> Result<T>,
    ) -> Result<Option<T>> {
        let fingerprint = DatabaseFingerprint::from_path(locations.get_database_path());
        let path = fingerprint.path.clone();
        let result = self.refresh_connection(fingerprint).and_then(|()| {
            let Some(database) = &self.database else { return Ok(None) };
            let _transaction = database.connection.unchecked_transaction()?;
            task(database).map(Some)
        });
        self.was_locked = result.as_ref().is_err_and(is_lock_error);
        result.map_err(|error| describe_error(&error, &path))
    }

    fn refresh_connection(&mut self, fingerprint: DatabaseFingerprint) -> Result<()> {
        if self.fingerprint.as_ref() != Some(&fingerprint) {
            self.database = None;
        }
        let fingerprint = self.fingerprint.insert(fingerprint);
        if self.database.is_none() && fingerprint.inode.is_some() {
            self.data_version = self
                .database
                .insert(Database::open_file(&fingerprint.path, fingerprint.idle_file.is_none())?)
                .get_data_version();
        }
        let data_version = self.database.as_ref().and_then(Database::get_data_version);
        if std::mem::replace(&mut self.data_version, data_version) != data_version {
            // A commit may have been a migration.
            if let Some(mut database) = self.database.take() {
                database.read_schema()?;
                self.database = Some(database);
            }
        }
        Ok(())
    }

    /// Whether a read could return a different result from the previous one.
    pub fn has_changed(&self, locations: &Locations) -> bool {
        let current = DatabaseFingerprint::from_path(locations.get_database_path());
        self.fingerprint.as_ref() != Some(&current)
            // A lock can be released without any change to the files.
            || if self.was_locked {
                !Database::open_file(&current.path, true).is_err_and(|error| is_lock_error(&error))
            } else {
                self.database.as_ref().is_some_and(|database| database.get_data_version() != self.data_version)
            }
    }
}

fn get_error_code(error: &anyhow::Error) -> Option<ErrorCode> {
    error.downcast_ref::<rusqlite::Error>()?.sqlite_error_code()
}

fn is_lock_error(error: &anyhow::Error) -> bool {
    matches!(get_error_code(error), Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked))
}

fn describe_error(error: &anyhow::Error, path: &Path) -> anyhow::Error {
    let cause = match get_error_code(error) {
        _ if is_lock_error(error) => "it is locked by another program: try again when that has finished".to_owned(),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            "it is corrupt: restore it from a backup, or try `.recover` in sqlite3".to_owned()
        }
        Some(ErrorCode::CannotOpen | ErrorCode::PermissionDenied | ErrorCode::ReadOnly) => {
            format!("{error}: check its permissions, and those of its directory")
        }
        _ => error.to_string(),
    };
    anyhow!("cannot read opencode's database {}: {cause}", path.display())
}

/// The number of sessions in opencode's database; `None` if there is no database.
pub fn check_database(locations: &Locations) -> Result<Option<usize>> {
    DatabaseFile::default().run_transaction(locations, |database| Ok(database.list_sessions()?.len()))
}

/// The model catalogue that 2.x has cached in its database, as JSON.
pub fn read_cached_catalogue(locations: &Locations) -> Option<String> {
    DatabaseFile::default().run_transaction(locations, |database| Ok(database.read_catalogue())).ok()??
}
