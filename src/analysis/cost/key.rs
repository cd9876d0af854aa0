//! What a cost is attributed to, and the row that this gives in each grouping.

use std::path::PathBuf;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::model::{Category, ChargeKind, Source};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Grouping {
    #[default]
    Source,
    Category,
    Tool,
    Command,
    File,
    Day,
    Project,
    Model,
    Agent,
    Session,
}

impl Grouping {
    pub const ALL: [Grouping; 10] = {
        use Grouping::*;
        [Source, Category, Tool, Command, File, Day, Project, Model, Agent, Session]
    };

    /// The identifier used in `--by` and in JSON.
    pub fn get_id(self) -> &'static str {
        ["source", "category", "tool", "command", "file", "day", "project", "model", "agent", "session"][self as usize]
    }

    /// Whether it divides a request among its items, which requires reading the request's parts.
    pub fn needs_breakdown(self) -> bool {
        matches!(self, Grouping::Source | Grouping::Category | Grouping::Tool | Grouping::Command | Grouping::File)
    }
}

/// A row of [`Grouping::Source`]. The serialized names are part of the index format.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CostSource {
    /// A file, server, skill or plugin, with its tools' calls and output and the cache breaks that it caused.
    Named(Source),
    /// The items of a category that have no named source, such as the system prompt or the user's messages.
    Category(Category),
    /// The calls of a tool that has no named source.
    ToolCalls(String),
    /// The output of such a tool.
    ToolOutput(String),
    /// The cache breaks that no source caused, by the id of their cause.
    CacheBreak(String),
    /// The requests that wrote summaries.
    Compaction,
    Charge(ChargeKind),
}

/// The finest unit of attribution. It holds names only. The serialized names are part of the index format.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CostKey {
    pub source: CostSource,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub category: Option<Category>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum RowKey {
    /// Also used by [`Grouping::Category`], where an item without a category keeps the row of its source.
    Source(CostSource),
    Tool(String),
    Command(String),
    File(String),
    Day(Date),
    /// The root of a git worktree, or a directory outside git.
    Project(PathBuf),
    /// `PROVIDER/ID`.
    Model(String),
    Agent(String),
    Session(String),
    /// All that has no key in the grouping.
    Other,
}

/// Restricts a report to what the row `key` of `grouping` holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    pub grouping: Grouping,
    pub key: RowKey,
}

impl CostKey {
    pub(super) fn from_source(source: CostSource) -> CostKey {
        CostKey { source, category: None, tool: None, command: None, file: None }
    }

    /// `None` for a grouping that does not depend on the item.
    pub(super) fn to_row_key(&self, grouping: Grouping) -> Option<RowKey> {
        let key = match grouping {
            Grouping::Source => Some(RowKey::Source(self.source.clone())),
            Grouping::Category => {
                Some(RowKey::Source(self.category.map_or_else(|| self.source.clone(), CostSource::Category)))
            }
            Grouping::Tool => self.tool.clone().map(RowKey::Tool),
            Grouping::Command => self.command.clone().map(RowKey::Command),
            Grouping::File => self.file.clone().map(RowKey::File),
            _ => return None,
        };
        Some(key.unwrap_or(RowKey::Other))
    }

    /// Ignores the `filters` that do not depend on the item.
    pub(super) fn matches_filters(&self, filters: &[Filter]) -> bool {
        filters.iter().all(|filter| self.to_row_key(filter.grouping).is_none_or(|key| key == filter.key))
    }

    /// Whether neither the item nor the cause is known.
    pub(super) fn is_unnamed(&self) -> bool {
        match &self.source {
            CostSource::Named(source) => source.name.is_none(),
            CostSource::Category(category) => *category == Category::Unattributed,
            CostSource::Charge(kind) => matches!(kind, ChargeKind::Uncaptured | ChargeKind::Unknown),
            CostSource::CacheBreak(cause) => cause == "unknown",
            CostSource::ToolCalls(_) | CostSource::ToolOutput(_) | CostSource::Compaction => false,
        }
    }
}
