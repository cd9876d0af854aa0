//! The text of degraded reasons, warnings and not-found reasons, for the screen, JSON output and export files.

use std::fmt::{self, Display, Formatter};

use serde::{Serialize, Serializer};

use super::format::format_tokens;
use crate::model::{DegradedReason, NotFound, Removal, RemovalCause, SchemaIdentity, Warning};

/// The command that resolves or diagnoses `reason`.
pub fn get_remedy_command(reason: &DegradedReason) -> Option<&'static str> {
    match reason {
        DegradedReason::PluginNotInstalled => Some("context-view install"),
        DegradedReason::NothingSent => Some("context-view probe"),
        DegradedReason::NotCaptured | DegradedReason::CaptureOutdated | DegradedReason::CaptureUnreadable => {
            Some("context-view doctor")
        }
        DegradedReason::Imported(_) => None,
    }
}

impl Display for DegradedReason {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::PluginNotInstalled => "the plugin is not installed",
            Self::NotCaptured => "this session was not captured",
            Self::CaptureOutdated => "the latest requests were not captured",
            Self::CaptureUnreadable => "this session's capture cannot be read",
            Self::NothingSent => "nothing has been sent yet",
            Self::Imported(text) => text,
        })
    }
}

impl Display for Warning {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.write_str(&match self {
            Self::CorruptRecords { count } => format!("damaged records in the capture were skipped ({count})"),
            Self::OrphanedRequests { count } => format!("requests that build on a lost record are left out ({count})"),
            Self::MissingRecords { count } => {
                format!("pieces of content or settings are missing from the capture ({count})")
            }
            Self::InvalidRanges { count } => format!("parts have lost the marks that say who wrote them ({count})"),
            Self::CorruptSnapshot => {
                "the capture's snapshot is damaged, so the session's summary comes from its log".into()
            }
            Self::MissingLatestRequest => "the capture has lost its latest request, so an earlier one is shown".into(),
            Self::UnverifiedCapture { error } => format!("the capture may not be current: {error}"),
            Self::UnknownSchema(schema) => format!("sessions may be missing, since opencode's database has {schema}"),
            Self::UnreadableRows { count, host_version } => {
                let version = host_version.as_deref().unwrap_or("of an unknown version");
                format!("rows that opencode {version} wrote could not be read, so their content is missing ({count})")
            }
            Self::UnreadableConfig { path, error } => {
                format!("cannot read {}, so its settings are left out: {error}", path.display())
            }
            Self::InvalidConfig { source, line } => {
                format!("{source} is not valid JSON at line {line}, so opencode refuses it and its settings are left out")
            }
            Self::InvalidConfigKey { source, key } => {
                format!("{source} has an invalid `{key}`, so opencode 1.x refuses it and its settings are left out")
            }
            Self::MissingConfigInclude { source, path } => format!(
                "{source} includes the unreadable file {}, so opencode 1.x refuses it and its settings are left out",
                path.display()
            ),
            Self::PromptFromReference { is_probe } => format!(
                "the system prompt and tools come from this project's {}, and may differ from those sent",
                if *is_probe { "probe" } else { "nearest capture" }
            ),
            Self::UnknownLoginLimits { provider } => format!(
                "the window is unknown, because a login to {provider} can change it: send one request with the plugin installed"
            ),
            Self::UsageTooLarge { request, reported, excess } => format!(
                "request {request}: {} of the {} reported input tokens match no recorded text, and are unattributed",
                format_tokens(*excess),
                format_tokens(*reported)
            ),
            Self::TextRemoved(Removal { tokens, first_request, latest_request, cause, .. }) => {
                let latest = if latest_request == first_request {
                    String::new()
                } else {
                    format!(" at request {latest_request}")
                };
                format!(
                    "since request {first_request} the provider counts about {} fewer tokens than the items have, so \
                     earlier items are scaled down. Cause{latest}: {cause}",
                    format_tokens(*tokens)
                )
            }
            Self::UnknownParts { count } => {
                format!("{count} of the parts have a shape that is not known, so they are unattributed")
            }
            Self::Redacted => "reading this session gave warnings, which only an export with content holds".into(),
            Self::ReadFailure(text) | Self::Imported(text) => text.clone(),
        })
    }
}

impl Display for RemovalCause {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.write_str(&match self {
            Self::Tool { name, plugin: Some(plugin) } => format!("a call of the tool {name} of plugin {plugin}"),
            Self::Tool { name, plugin: None } => format!("a call of the tool {name}"),
            Self::Truncation { limit } => {
                format!("the server truncates the prompt to {limit} tokens. Raise its context length")
            }
            Self::Unknown { is_captured: true } => {
                "unknown. opencode's request had the text: check the log of the server or proxy".into()
            }
            Self::Unknown { is_captured: false } => {
                "unknown. A capture shows whether a plugin removes text: see `context-view doctor`".into()
            }
        })
    }
}

impl Display for SchemaIdentity {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        let details = [
            self.session_table.as_ref().map(|name| format!(", table {name}")),
            self.user_version.map(|version| format!(", schema version {version}")),
            self.last_migration.as_ref().map(|id| format!(", migration {id}")),
        ];
        let details: String = details.into_iter().flatten().collect();
        write!(formatter, "a format that this context-view does not know{details}: upgrade context-view")
    }
}

impl Display for NotFound {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.write_str(&match self {
            Self::Session { id_prefix } => {
                format!("there is no session {id_prefix:?}: `context-view sessions` lists them")
            }
            Self::DeletedSession { id } => format!("the session {id} has just been deleted"),
            Self::Probe => "this directory has no probe yet: run `context-view probe`".into(),
            Self::DataDirectory(path) => format!("opencode has not been run here yet: there is no {}", path.display()),
            Self::EmptyExport => "the file holds no session".into(),
            Self::EmptyProject => "this project has no sessions".into(),
        })
    }
}

impl std::error::Error for NotFound {}

impl Serialize for Warning {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
