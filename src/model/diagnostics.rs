//! Why a session is missing, degraded or incomplete. `view::diagnostics` has the text of each variant.

use std::path::PathBuf;

use super::Tokens;

/// Why a conversation does not come from a current capture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DegradedReason {
    PluginNotInstalled,
    NotCaptured,
    CaptureOutdated,
    CaptureUnreadable,
    NothingSent,
    /// Text from an export file that matches no other variant.
    Imported(String),
}

/// A problem that leaves a result usable, but possibly incomplete.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Warning {
    CorruptRecords {
        count: usize,
    },
    /// Requests whose parent record is missing.
    OrphanedRequests {
        count: usize,
    },
    /// Parts and settings that a request references and the log lacks.
    MissingRecords {
        count: usize,
    },
    /// Parts whose edits or regions were out of bounds.
    InvalidRanges {
        count: usize,
    },
    CorruptSnapshot,
    MissingLatestRequest,
    /// The database could not be read, so the capture was not compared with it.
    UnverifiedCapture {
        error: String,
    },
    UnknownSchema(SchemaIdentity),
    UnreadableRows {
        count: usize,
        host_version: Option<String>,
    },
    UnreadableConfig {
        path: PathBuf,
        error: String,
    },
    /// `source` is a path or the name of an environment variable.
    InvalidConfig {
        source: String,
        line: usize,
    },
    /// A value for which 1.x refuses the whole config.
    InvalidConfigKey {
        source: String,
        key: String,
    },
    /// A `{file:PATH}` that cannot be read, for which 1.x refuses the whole config.
    MissingConfigInclude {
        source: String,
        path: PathBuf,
    },
    /// The preamble of an uncaptured session is that of a capture or a probe.
    PromptFromReference {
        is_probe: bool,
    },
    UnknownLoginLimits {
        provider: String,
    },
    UsageTooLarge {
        request: usize,
        reported: Tokens,
        excess: Tokens,
    },
    TextRemoved(Removal),
    UnknownParts {
        count: usize,
    },
    /// Replaces the warnings in an export without content, since they can contain paths.
    Redacted,
    /// The message of the error that made a capture or the database unreadable.
    ReadFailure(String),
    /// Export format 1 stores warnings as text.
    Imported(String),
}

/// Text that the source records as sent, and that the provider's reports do not count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Removal {
    /// The total that is missing from the window.
    pub tokens: Tokens,
    pub first_request: usize,
    /// The last request at which text was removed. `latest_tokens` and `cause` refer to it.
    pub latest_request: usize,
    pub latest_tokens: Tokens,
    pub cause: RemovalCause,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RemovalCause {
    /// The previous reply called a tool that removes messages.
    Tool { name: String, plugin: Option<String> },
    /// Two requests of different sizes were both reported as `limit` input tokens.
    Truncation { limit: Tokens },
    /// A capture shows that the text was still there after the plugins' hooks.
    Unknown { is_captured: bool },
}

/// What identifies a database schema that this release does not support.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaIdentity {
    pub session_table: Option<String>,
    pub user_version: Option<i64>,
    pub last_migration: Option<String>,
}

/// Why a query has no session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NotFound {
    Session { id_prefix: String },
    DeletedSession { id: String },
    Probe,
    DataDirectory(PathBuf),
    EmptyExport,
    EmptyProject,
}
