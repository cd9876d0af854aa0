//! Session queries and session lists.

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::model::{NotFound, Session, Warning};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SessionQuery {
    /// An id or a unique prefix of one; `probe` is the directory's probe. With none, the project's default session.
    pub session: Option<String>,
    pub directory: PathBuf,
}

impl SessionQuery {
    pub fn from_session(session: &Session) -> SessionQuery {
        SessionQuery { session: Some(session.id.clone()), directory: session.directory.clone() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Project,
    All,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SessionList {
    /// Newest first, subagents included.
    pub sessions: Vec<Session>,
    pub warnings: Vec<Warning>,
}

impl SessionList {
    pub(super) fn new(mut sessions: Vec<Session>, warnings: Vec<Warning>) -> SessionList {
        sessions.sort_by(|left, right| (right.updated, &left.id).cmp(&(left.updated, &right.id)));
        SessionList { sessions, warnings }
    }
}

/// Selects the one id that `prefix` identifies. All `ids` start with `prefix`.
pub(super) fn resolve_id_prefix(prefix: &str, mut ids: Vec<String>) -> Result<String> {
    ids.sort();
    ids.dedup();
    match ids.as_slice() {
        [] => bail!(NotFound::Session { id_prefix: prefix.to_owned() }),
        [first, second, ..] if first != prefix => {
            bail!("{prefix:?} starts the ids of several sessions, such as {first} and {second}: give more of the id")
        }
        _ => Ok(ids.swap_remove(0)),
    }
}
