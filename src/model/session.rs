//! The summary of a session, as shown in lists.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize};

use super::{Millis, Tokens, redact_message};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub id: String,
    #[serde(deserialize_with = "deserialize_title")]
    pub title: Option<String>,
    pub directory: PathBuf,
    /// The session that started this subagent.
    pub parent: Option<String>,
    /// A plugin opened it for its own work.
    pub background: bool,
    pub created: Millis,
    pub updated: Millis,
    /// The time of the last user prompt.
    pub prompted: Millis,
    pub model: Option<String>,
    pub window: Option<Tokens>,
    /// The total that opencode's context meter shows.
    pub used: Option<Tokens>,
    /// Excludes subagents, and requests that a fork copied.
    pub cost: Option<f64>,
}

/// A title may repeat a URL from the first prompt.
fn deserialize_title<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.map(|title| redact_message(&title).into_owned()))
}

impl Session {
    /// Whether it is interactive, so that an unpinned view may follow it.
    pub fn is_top_level(&self) -> bool {
        self.parent.is_none() && !self.background
    }
}
