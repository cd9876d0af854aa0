//! A stored message, in a representation common to 1.x and 2.x.

use std::sync::Arc;

use rusqlite::Row;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::connection::get_bytes;
use crate::model::{CompactionTrigger, Millis, Part, PartKind, Region, RequestKind, Tokens, Usage};
use crate::platform::json;

/// A provider id and a model id.
pub type ModelName = (String, String);

#[derive(Clone, Debug, Default)]
pub struct Message {
    pub id: String,
    pub time: Millis,
    /// The parts that later requests send, in order.
    pub parts: Vec<Arc<Part>>,
    /// For each pruned tool result, the time of pruning and the placeholder.
    pub pruned: Vec<(Millis, Arc<Part>)>,
    /// The model request that wrote it.
    pub step: Option<StoredStep>,
    /// On 1.x, the user message that precedes a summary.
    pub is_compaction_prompt: bool,
    /// Requests to any other model than this one send the reasoning as plain text.
    pub reasoning_model: Option<ModelName>,
}

#[derive(Clone, Debug, Default)]
pub struct StoredStep {
    pub kind: RequestKind,
    pub model: Option<ModelName>,
    pub agent: Option<String>,
    pub variant: Option<String>,
    /// `None` while it runs.
    pub ended: Option<Millis>,
    pub usage: Option<Usage>,
    pub cost: Option<f64>,
    pub failed: bool,
    /// A provider answered. opencode also writes steps itself, for a shell command or a subtask of the user's.
    pub was_answered: bool,
    pub trigger: Option<CompactionTrigger>,
    /// For a compaction, the first message that later requests send unchanged.
    pub keeps: Option<String>,
}

impl StoredStep {
    pub fn get_used_tokens(&self) -> Option<Tokens> {
        self.usage.map(|usage| usage.sum_total()).filter(|&total| total > 0)
    }
}

/// A message's fields other than its content. 1.x and 2.x use mostly the same names.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct MessageInfo {
    /// 1.x.
    pub role: Option<String>,
    /// 1.x.
    mode: Option<String>,
    #[serde(rename = "providerID")]
    provider: Option<String>,
    #[serde(rename = "modelID")]
    model_id: Option<String>,
    /// 2.x.
    model: Option<ModelRef>,
    agent: Option<String>,
    /// 1.x.
    variant: Option<String>,
    time: MessageTimes,
    tokens: Option<TokenCounts>,
    cost: Option<f64>,
    finish: Option<String>,
    pub error: Option<MessageError>,
}

#[derive(Deserialize)]
struct ModelRef {
    #[serde(rename = "providerID")]
    provider: Option<String>,
    id: Option<String>,
    variant: Option<String>,
}

#[derive(Default, Deserialize)]
struct MessageTimes {
    completed: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TokenCounts {
    input: f64,
    output: f64,
    reasoning: f64,
    cache: CacheCounts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CacheCounts {
    read: f64,
    write: f64,
}

#[derive(Deserialize)]
pub(super) struct MessageError {
    pub name: Option<String>,
}

impl MessageInfo {
    pub fn from_row(row: &Row, index: usize) -> Option<MessageInfo> {
        json::parse_json(get_bytes(row, index)?).ok()
    }

    /// `None` for a 1.x user message.
    pub fn into_step(self) -> Option<StoredStep> {
        if self.role.is_some_and(|role| role != "assistant") {
            return None;
        }
        let usage = self.tokens.map(|TokenCounts { input, output, reasoning, cache }| Usage {
            input: input as u32,
            output: output as u32,
            reasoning: reasoning as u32,
            cache_read: cache.read as u32,
            cache_write: cache.write as u32,
        });
        let usage = usage.filter(|usage| usage.sum_total() > 0);
        Some(StoredStep {
            kind: if self.mode.is_some_and(|mode| mode == "compaction") {
                RequestKind::Compaction
            } else {
                RequestKind::Primary
            },
            variant: self.variant.or_else(|| self.model.as_ref()?.variant.clone()),
            model: self.provider.zip(self.model_id).or(self.model.and_then(|model| model.provider.zip(model.id))),
            agent: self.agent,
            ended: self.time.completed.map(|time| time as Millis),
            usage,
            cost: self.cost,
            failed: self.error.is_some(),
            was_answered: usage.is_some() || self.finish.is_some_and(|finish| finish != "tool-calls"),
            trigger: None,
            keeps: None,
        })
    }
}

/// A value as one line of JSON, with its keys in their order.
#[derive(Default)]
pub(super) struct CompactJson(pub String);

impl<'de> Deserialize<'de> for CompactJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<CompactJson, D::Error> {
        let mut json = Vec::new();
        serde_transcode::transcode(deserializer, &mut serde_json::Serializer::new(&mut json))
            .map_err(D::Error::custom)?;
        String::from_utf8(json).map(CompactJson).map_err(D::Error::custom)
    }
}

/// Builds the parts of one message, or of one tool call in it.
#[derive(Clone, Copy)]
pub(super) struct PartBuilder<'a> {
    pub message: &'a str,
    /// The call's id and the tool's name.
    pub call: Option<(&'a str, &'a str)>,
}

impl PartBuilder<'_> {
    pub fn build_part(&self, kind: PartKind, text: impl Into<String>) -> Part {
        let (call, name) = self.call.map(|(call, name)| (call.to_owned(), name.to_owned())).unzip();
        Part { message: Some(self.message.to_owned()), call, name, ..Part::new(kind, text.into()) }
    }

    /// For an unsupported type of content.
    pub fn build_unknown_part(&self, name: &str) -> Part {
        Part { name: Some(name.to_owned()), ..self.build_part(PartKind::Unknown, "") }
    }
}

/// Whether the model generated `part`.
pub fn is_reply(part: &Part) -> bool {
    matches!(part.kind, PartKind::Agent | PartKind::Thinking | PartKind::Call | PartKind::Summary)
}

/// The ranges of the instruction files in `paths`. `text` ends with those files.
pub(super) fn find_file_regions(text: &str, paths: &Value) -> Vec<Region> {
    let (mut regions, mut search_start) = (Vec::<Region>::new(), 0);
    for path in paths.as_array().into_iter().flatten().filter_map(Value::as_str) {
        let heading = format!("Instructions from: {path}\n");
        let mut starts = text[search_start..].match_indices(&heading).map(|(offset, _)| search_start + offset);
        let Some(start) = starts.find(|&start| start == 0 || text[..start].ends_with('\n')) else { continue };
        regions.last_mut().into_iter().for_each(|previous| previous.end = start);
        regions.push(Region { start, end: text.len(), section: None, file: Some(path.to_owned()) });
        search_start = start + heading.len();
    }
    regions
}
