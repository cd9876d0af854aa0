//! An output line and its selection target.

use super::Line;
use crate::model::{Category, ItemId, Source};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    pub line: Line,
    /// `None` for a row that cannot be selected.
    pub target: Option<Target>,
}

/// Identifies a row across reloads, so that the selection is preserved.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Target {
    Category(Category),
    /// One tool or server within a category.
    Subcategory(Category, String),
    Item(ItemId),
    /// A changed item in a diff.
    Change {
        before: ItemId,
        after: ItemId,
    },
    Group(Group),
    Buffer,
    /// The request number.
    Request(usize),
    /// The result of `Finding::get_key`.
    Finding(String),
}

/// A branch of the injections tree.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Group {
    Opencode,
    BuiltinTools,
    Files,
    Skills,
    /// An MCP server, a plugin or an unknown source. Without a name, all agents or all skills with this `via`.
    Source(Source),
}

impl Row {
    pub fn new(line: impl Into<Line>, target: Target) -> Row {
        Row { line: line.into(), target: Some(target) }
    }

    pub fn new_blank() -> Row {
        Row::default()
    }
}

impl From<Line> for Row {
    fn from(line: Line) -> Row {
        Row { line, target: None }
    }
}
