//! What a session was billed outside the requests of its timeline.

use serde::{Deserialize, Serialize};

use super::{Millis, Model, Usage};

/// One request, or several of one kind that cannot be told apart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Charge {
    pub kind: ChargeKind,
    /// When the request was made, or else the nearest known time of the session.
    pub time: Millis,
    /// `None` if unknown, as are `usage` and `cost`.
    pub model: Option<Model>,
    pub usage: Option<Usage>,
    /// In dollars.
    pub cost: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChargeKind {
    /// The request that names the session.
    Title,
    /// A step that `/undo` removed.
    Undone,
    /// A request that refreshes the provider's cache.
    Warming,
    /// A step that is in opencode's database, and not in the capture.
    Uncaptured,
    /// The part of opencode's total for the session that nothing else accounts for.
    #[default]
    #[serde(other)]
    Unknown,
}
