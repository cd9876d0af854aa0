//! The category and the source of an item.

use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    SystemPrompt,
    BuiltinTools,
    McpTools,
    CustomTools,
    Instructions,
    Skills,
    Extensions,
    User,
    Agent,
    Thinking,
    ToolCalls,
    ToolOutput,
    Media,
    Compacted,
    Unattributed,
}

impl Category {
    pub const ALL: [Category; 15] = [
        Category::SystemPrompt,
        Category::BuiltinTools,
        Category::McpTools,
        Category::CustomTools,
        Category::Instructions,
        Category::Skills,
        Category::Extensions,
        Category::User,
        Category::Agent,
        Category::Thinking,
        Category::ToolCalls,
        Category::ToolOutput,
        Category::Media,
        Category::Compacted,
        Category::Unattributed,
    ];

    /// The identifier used in JSON, flags and configuration.
    pub fn get_id(self) -> &'static str {
        self.get_id_and_title().0
    }

    /// The display name.
    pub fn get_title(self) -> &'static str {
        self.get_id_and_title().1
    }

    pub fn from_id(id: &str) -> Option<Category> {
        Category::ALL.into_iter().find(|category| category.get_id().eq_ignore_ascii_case(id))
    }

    /// Whether its content is added by opencode or a plugin, not written by the user or the model.
    pub fn is_injection(self) -> bool {
        self <= Category::Extensions
    }

    fn get_id_and_title(self) -> (&'static str, &'static str) {
        match self {
            Category::SystemPrompt => ("system_prompt", "System prompt"),
            Category::BuiltinTools => ("builtin_tools", "Built-in tools"),
            Category::McpTools => ("mcp_tools", "MCP tools"),
            Category::CustomTools => ("custom_tools", "Custom tools"),
            Category::Instructions => ("instructions", "Instructions"),
            Category::Skills => ("skills", "Skills"),
            Category::Extensions => ("extensions", "Plugin text"),
            Category::User => ("user", "User"),
            Category::Agent => ("agent", "Agent"),
            Category::Thinking => ("thinking", "Thinking"),
            Category::ToolCalls => ("tool_calls", "Tool calls"),
            Category::ToolOutput => ("tool_output", "Tool output"),
            Category::Media => ("media", "Media"),
            Category::Compacted => ("compacted", "Compacted"),
            Category::Unattributed => ("unattributed", "Unattributed"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SourceKind {
    Opencode,
    File,
    Mcp,
    Skill,
    Plugin,
    Conversation,
    Unknown,
    /// An agent that is not built in: its prompt, and its entry in the subagent list.
    Agent,
    /// The expanded template of a slash command.
    Command,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Source {
    pub kind: SourceKind,
    /// The file's path, or the name of the skill, server, plugin, agent or command.
    pub name: Option<String>,
    /// The plugin that defined this agent, command, server, skill or instruction file.
    #[serde(default)]
    pub via: Option<String>,
}

/// Omits `via`, so that an item has the same id whether or not the session source records it.
impl Hash for Source {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.kind, &self.name).hash(hasher);
    }
}

impl Source {
    pub const OPENCODE: Source = Source { kind: SourceKind::Opencode, name: None, via: None };
    pub const CONVERSATION: Source = Source { kind: SourceKind::Conversation, name: None, via: None };
    pub const UNKNOWN: Source = Source { kind: SourceKind::Unknown, name: None, via: None };

    pub fn from_name(kind: SourceKind, name: &str) -> Source {
        Source { kind, name: Some(name.to_owned()), via: None }
    }

    /// An empty `name` is how a capture records an unidentified plugin.
    pub fn from_plugin(name: &str) -> Source {
        if name.is_empty() { Source::UNKNOWN } else { Source::from_name(SourceKind::Plugin, name) }
    }

    /// The source whose removal removes this one: the plugin in `via`, or else this source itself.
    pub fn to_responsible_source(&self) -> Source {
        self.via.as_deref().map_or_else(|| self.clone(), Source::from_plugin)
    }
}
