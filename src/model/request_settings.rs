//! The model and settings that applied to a request.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Price, Rates, RequestOptions, TokenRates, Tokens, Usage};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RequestSettings {
    pub host: Host,
    pub agent: Option<String>,
    pub model: Model,
    /// For a probe, the rates learned from the user's sessions with `model`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learned_rates: Option<TokenRates>,
    pub compaction: CompactionSettings,
    /// The config files that opencode's environment adds.
    pub config_files: Vec<PathBuf>,
    /// On 2.x, the variables in opencode's environment that affect the compaction settings.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, String>,
    /// The names of the MCP servers.
    pub servers: Vec<String>,
    /// Maps each custom tool to its plugin, or to an empty name if that is unknown.
    pub tool_owners: BTreeMap<String, String>,
    /// The names of the slash commands that the user has run in the session.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
    /// `None` if the session source does not record them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub definitions: Option<Definitions>,
    /// The model's variant, such as `high`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    /// The cache lifetime that the request asks for, such as `1h`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_ttl: Option<String>,
    /// `None` if they were not recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub options: Option<RequestOptions>,
    /// The length of the text that each plugin removed from the request. The name is empty if it is unknown.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub removals: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Host {
    #[serde(rename = "line")]
    pub major_version: MajorVersion,
    pub version: Option<String>,
}

/// opencode 1.x or 2.x.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "u8", into = "u8")]
pub enum MajorVersion {
    V1,
    #[default]
    V2,
}

impl From<u8> for MajorVersion {
    fn from(major: u8) -> MajorVersion {
        if major < 2 { MajorVersion::V1 } else { MajorVersion::V2 }
    }
}

impl From<MajorVersion> for u8 {
    fn from(major_version: MajorVersion) -> u8 {
        match major_version {
            MajorVersion::V1 => 1,
            MajorVersion::V2 => 2,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Model {
    pub provider: String,
    pub id: String,
    pub limit: Limit,
    pub price: Option<Price>,
}

impl Model {
    pub fn is_same(&self, other: &Model) -> bool {
        self.id == other.id && self.provider == other.provider
    }

    /// The rates in force for a request with `usage`. `None` if the price is unknown or 0.
    pub fn get_rates(&self, usage: Usage) -> Option<Rates> {
        self.price.as_ref().map(|price| price.get_rates(usage)).filter(|rates| rates.input > 0.0)
    }

    pub fn get_window(&self) -> Option<Tokens> {
        (self.limit.context > 0).then_some(self.limit.context.into())
    }
}

/// As in opencode, 0 means not set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limit {
    pub context: u32,
    pub input: u32,
    pub output: u32,
}

/// The `compaction` object of opencode's config.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CompactionSettings {
    pub auto: Option<bool>,
    /// 1.x.
    pub reserved: Option<u32>,
    /// 2.x.
    pub buffer: Option<CompactionBuffer>,
    /// 1.x: `OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_cap: Option<u32>,
    /// A variable that one of these settings references, and whose value in opencode's process is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unset_variable: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum CompactionBuffer {
    Tokens(u32),
    /// Such as `"10%"`.
    Text(String),
}

/// Plugin names by key. An empty name stands for the user's own configuration or an unidentified plugin.
type Authors = BTreeMap<String, String>;

/// Who defined the agents, commands, servers and skills of a request. docs/store.md describes the fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Definitions {
    /// The agents whose prompt is not opencode's.
    pub prompts: Authors,
    /// The agents whose entry in the subagent list is not opencode's.
    pub subagents: Authors,
    pub commands: Authors,
    pub servers: Authors,
    pub skills: Authors,
    /// Skill directories, and paths or globs of instruction files. All are absolute.
    pub paths: Authors,
    /// The keys of 2.x instruction entries.
    pub entries: Authors,
    /// 2.x, whose skill list has no locations.
    pub built_in_skills: Option<Vec<String>>,
}

impl Definitions {
    /// Omits the authors, and with them all paths.
    pub fn without_authors(&self) -> Definitions {
        Definitions { built_in_skills: self.built_in_skills.clone(), ..Definitions::default() }
    }
}
