//! The smallest unit of a request that has one category and one source.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Category, ItemKind, ItemMetadata, Source, Text, TextFeatures};

#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub category: Category,
    pub source: Source,
    /// A tool's, file's or section's name. It is not content: it holds no message text and no tool argument.
    pub name: String,
    /// A call's main argument, cut to one short line. This is content.
    pub detail: Option<String>,
    /// The file that it reads, writes or attaches. Unlike other arguments, it is not content.
    pub path: Option<String>,
    /// For a shell call and its output, the program and a known subcommand, such as `git diff`. It is not content.
    pub command: Option<String>,
    pub kind: ItemKind,
    pub role: Option<ItemRole>,
    pub text: Text,
    /// The tool that it defines, calls or answers.
    pub tool: Option<Tool>,
    /// Shared by all versions of an item, such as a file before and after an edit.
    pub identity: u64,
    /// The number of the first request that sent it, or whose reply contains it.
    pub first_request: usize,
    /// Replaces `text` when the session source has no content.
    pub metadata: Option<Box<ItemMetadata>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tool {
    /// The name that the model calls. For a Code Mode tool it is the dotted path, such as `tracker.lookup`.
    pub name: String,
    /// The call's id, which its output shares.
    pub call: Option<String>,
}

/// The function of an item, where its kind does not determine it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemRole {
    /// The introduction to the Code Mode catalogue.
    CodeModeGuide,
    /// A namespace's heading in the catalogue. The count is `None` if the catalogue lists all of its tools.
    NamespaceHeading { unlisted_tool_count: Option<u32> },
    /// A call of the tool that reads files, or its output.
    FileRead,
}

impl Item {
    pub(crate) fn new(category: Category, source: Source, name: impl Into<String>, kind: ItemKind) -> Item {
        let (detail, path, command, role, text, tool, identity, first_request, metadata) = Default::default();
        let name = name.into();
        Item {
            category,
            source,
            name,
            detail,
            path,
            command,
            kind,
            role,
            text,
            tool,
            identity,
            first_request,
            metadata,
        }
    }

    pub fn get_path(&self) -> Option<&str> {
        self.path.as_deref()
    }

    pub fn is_namespace_heading(&self) -> bool {
        matches!(self.role, Some(ItemRole::NamespaceHeading { .. }))
    }

    /// For a namespace heading, the number of its tools that the catalogue omits.
    pub fn count_unlisted_tools(&self) -> Option<usize> {
        let Some(ItemRole::NamespaceHeading { unlisted_tool_count }) = self.role else { return None };
        unlisted_tool_count.map(|count| count as usize)
    }

    /// Equal for two items that send the same content.
    pub fn hash_content(&self) -> u64 {
        match (&self.metadata, &self.kind) {
            (Some(metadata), _) => hash_value(&(metadata.tokens, metadata.variant)),
            (None, ItemKind::Media(media)) => hash_value(media),
            (None, _) => self.text.get_hash(),
        }
    }

    pub fn get_features(&self) -> TextFeatures {
        self.metadata.as_ref().map_or_else(|| TextFeatures::from_text(&self.text), |metadata| metadata.features)
    }

    /// For a tool definition, the percentage of it that is schema.
    pub fn get_schema_percent(&self) -> u8 {
        match (&self.metadata, &self.kind) {
            (Some(metadata), _) => metadata.schema_percent.min(100),
            (None, ItemKind::Definition) => {
                let schema = self.text.rsplit('\n').next().unwrap_or_default();
                (schema.len() * 100 / self.text.len().max(1)) as u8
            }
            (None, _) => 0,
        }
    }
}

pub fn hash_value(value: &impl std::hash::Hash) -> u64 {
    use std::hash::Hasher;
    let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The argument of `show`. It is stable across requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ItemId {
    pub(crate) short_hash: u32,
    /// Distinguishes identical items within one request, starting at 1.
    pub(crate) occurrence: u32,
}

impl fmt::Display for ItemId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.occurrence {
            1 => write!(formatter, "{:08x}", self.short_hash),
            occurrence => write!(formatter, "{:08x}-{occurrence}", self.short_hash),
        }
    }
}

impl FromStr for ItemId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<ItemId, Self::Err> {
        let (short_hash, occurrence) = text.split_once('-').unwrap_or((text, "1"));
        match (u32::from_str_radix(short_hash, 16), occurrence.parse()) {
            (Ok(number), Ok(occurrence)) if short_hash.len() == 8 => Ok(ItemId { short_hash: number, occurrence }),
            _ => Err("an item's id is 8 hex digits, as `search` prints it"),
        }
    }
}
