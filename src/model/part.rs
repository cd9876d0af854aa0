//! One piece of a request or reply, as recorded: not yet split or classified.

use serde::{Deserialize, Serialize};

use super::{Category, ItemKind, ItemRole, Source, Text, TextFeatures, Tokens};

/// An index into [`Conversation::parts`](super::Conversation::parts).
pub type PartId = usize;

/// docs/store.md describes the fields. `text` is stored separately, so serde skips it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Part {
    pub kind: PartKind,
    #[serde(skip)]
    pub text: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// The tool's name, or the attachment's file name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The plugin that added the whole part; empty for one that cannot be named.
    #[serde(rename = "by", skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<Edit>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub regions: Vec<Region>,
    /// The items of a part that was built from structured data. They cover `text`, which is then not parsed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spans: Vec<ItemSpan>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub media: Option<Media>,
    /// A tool result that opencode replaced with a placeholder.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pruned: bool,
    /// Describes the items when the session source has no `text`.
    #[serde(rename = "labels", skip_serializing_if = "Vec::is_empty")]
    pub item_metadata: Vec<ItemMetadata>,
}

impl Part {
    pub fn new(kind: PartKind, text: impl Into<Text>) -> Part {
        Part { kind, text: text.into(), ..Part::default() }
    }

    /// Makes this a summary that the provider wrote and encrypted. Its size is what the next report leaves unexplained.
    pub fn into_opaque_summary(self) -> Part {
        let name = "Compaction summary".to_owned();
        let metadata = ItemMetadata::from_typical_size(Category::Compacted, Source::CONVERSATION, name, 0);
        Part { item_metadata: vec![metadata], ..self }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    Tool,
    System,
    /// A section of the prompt that the session source does not record. Its metadata gives a typical size.
    Unseen,
    User,
    Synthetic,
    Notice,
    Agent,
    Thinking,
    Call,
    Result,
    Media,
    Summary,
    #[default]
    #[serde(other)]
    Unknown,
}

impl PartKind {
    /// Whether it precedes the messages, and so survives a compaction.
    pub fn is_preamble(self) -> bool {
        matches!(self, PartKind::Tool | PartKind::System | PartKind::Unseen)
    }
}

/// A byte range of a part's text that a plugin wrote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub start: usize,
    pub end: usize,
    #[serde(rename = "by")]
    pub author: String,
}

/// A byte range with a recorded origin. Offsets refer to the text with its edits removed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Region {
    pub start: usize,
    pub end: usize,
    /// A 2.x instruction key, such as `core/codemode`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section: Option<String>,
    /// The path of an instruction file. The range includes its `Instructions from:` line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

/// A byte range of a part's text, and the item that it belongs to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ItemSpan {
    pub start: usize,
    pub end: usize,
    pub category: Category,
    pub source: Source,
    pub name: String,
    #[serde(rename = "form")]
    pub kind: ItemKind,
    pub role: Option<ItemRole>,
    pub tool: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Media {
    pub mime: String,
    pub bytes: u64,
    pub width: Option<u32>,
    pub height: Option<u32>,
    pub pages: Option<u32>,
}

/// The classification and size of an item whose text is unavailable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ItemMetadata {
    pub category: Category,
    pub source: Source,
    pub name: String,
    #[serde(rename = "form")]
    pub kind: ItemKind,
    /// The tool that it defines, calls or answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// For a shell call and its output, the program and a known subcommand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Its size in o200k tokens.
    pub tokens: Tokens,
    /// Distinguishes otherwise equal metadata of different texts.
    #[serde(default)]
    pub variant: u32,
    /// For a tool definition, the percentage of it that is schema.
    #[serde(default)]
    pub schema_percent: u8,
    #[serde(rename = "texture", default)]
    pub features: TextFeatures,
    /// For a heading in the Code Mode catalogue, the number of its tools that are omitted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unlisted_tools: Option<u32>,
    /// The uses that were found in the text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uses: Vec<ToolUse>,
}

impl ItemMetadata {
    /// For an [`ItemKind::Unseen`] item, whose `tokens` is an estimate.
    pub fn from_typical_size(category: Category, source: Source, name: String, tokens: Tokens) -> ItemMetadata {
        let (tool, command, variant, schema_percent, features, unlisted_tools, uses) = Default::default();
        ItemMetadata {
            category,
            source,
            name,
            kind: ItemKind::Unseen,
            tool,
            command,
            tokens,
            variant,
            schema_percent,
            features,
            unlisted_tools,
            uses,
        }
    }
}

/// A use of a tool, resource or skill by the model or the user. Names are in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolUse {
    /// A tool that was called by its own name.
    Tool(String),
    /// A Code Mode tool or namespace that code referenced. The empty path matches all of them.
    Path(String),
    /// The server whose resources were requested; empty if the server is unknown.
    Resource(String),
    Skill(String),
}
