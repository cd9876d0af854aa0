//! 2.x: a row of `session_message` for each message, with its content inside.

use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::connection::{Database, get_text};
use super::message::{CompactJson, Message, MessageInfo, PartBuilder, StoredStep, find_file_regions, is_reply};
use super::rows::{RowCache, RowHeader};
use super::{checkpoint, media};
use crate::model::{CompactionTrigger, Part, PartKind, RequestKind};
use crate::opencode::split::markers::USER_SHELL;
use crate::platform::json;

const UNSENT_MESSAGE_TYPES: [&str; 3] = ["idle", "agent-switched", "model-switched"];

/// The content of any type of message.
#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredMessage {
    text: String,
    files: Vec<StoredFile>,
    skills: Vec<ContentBlock>,
    content: Vec<ContentBlock>,
    command: String,
    output: ShellOutput,
    location: Location,
    status: String,
    reason: Option<CompactionTrigger>,
    summary: String,
    /// Set if the provider compacted the conversation.
    native: Option<IgnoredAny>,
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContentBlock {
    r#type: String,
    text: String,
    id: String,
    name: Option<String>,
    state: ToolState,
    mime: String,
    uri: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolState {
    status: String,
    input: CompactJson,
    content: Vec<ContentBlock>,
    error: Option<CompactJson>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredFile {
    mime: String,
    name: Option<String>,
    /// Base64; or else `uri` names a blob.
    data: Option<String>,
    uri: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ShellOutput {
    output: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Location {
    directory: String,
}

/// Plugins may put anything here.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    background: Value,
    #[serde(rename = "keepID")]
    keep: Value,
    recent: Value,
    instruction: Value,
}

pub struct Reader {
    /// `None` for a row that cannot be read.
    messages: RowCache<Option<Message>>,
}

impl Reader {
    pub fn new() -> Reader {
        Reader { messages: RowCache::new("session_message") }
    }

    /// The messages, and the number of them that could not be read.
    pub fn read_messages(
        &mut self,
        database: &Database,
        session_id: &str,
        headers: &[RowHeader],
    ) -> Result<(Vec<Message>, usize)> {
        // A step's content is in this table while the step runs. Older releases have no such table.
        let query = "SELECT DISTINCT message_id FROM session_part WHERE session_id = ?";
        let running_ids = database.query_column(query, [session_id]).unwrap_or_default();
        let (mut messages, mut unreadable_count) = (Vec::with_capacity(headers.len()), 0);
        for header in headers.iter().filter(|header| !UNSENT_MESSAGE_TYPES.contains(&header.extra_column.as_str())) {
            let is_running = running_ids.contains(&header.id);
            if is_running {
                self.messages.evict_row(&header.id);
            }
            let message = self.messages.get_or_decode(database, header, |json| {
                let mut stored: StoredMessage = json::parse_json(json).ok()?;
                if is_running {
                    stored.content = read_running_content(database, &header.id)?;
                }
                decode_message(database, header, json, stored, &messages)
            })?;
            unreadable_count += usize::from(message.is_none());
            messages.push(message.clone().unwrap_or_else(|| Message {
                parts: vec![
                    PartBuilder { message: &header.id, call: None }.build_unknown_part(&header.extra_column).into(),
                ],
                ..Message::default()
            }));
        }
        Ok((messages, unreadable_count))
    }
}

fn read_running_content(database: &Database, message: &str) -> Option<Vec<ContentBlock>> {
    let blocks =
        database.query_column("SELECT data FROM session_part WHERE message_id = ? ORDER BY ordinal", [message]).ok()?;
    blocks.iter().map(|block| json::parse_json(block.as_bytes()).ok()).collect()
}

/// The step of an assistant or compaction message.
pub fn parse_step(header: &RowHeader, json: &[u8]) -> Option<StoredStep> {
    #[derive(Deserialize)]
    struct Outcome {
        status: String,
        reason: Option<CompactionTrigger>,
    }
    let mut step = json::parse_json::<MessageInfo>(json).ok()?.into_step()?;
    if header.extra_column == "compaction" {
        let Outcome { status, reason } = json::parse_json(json).ok()?;
        (step.kind, step.trigger) = (RequestKind::Compaction, reason);
        step.ended = (status != "running").then_some(header.updated);
        step.failed = status != "running" && status != "completed";
    }
    Some(step)
}

fn decode_message(
    database: &Database,
    header: &RowHeader,
    json: &[u8],
    stored: StoredMessage,
    earlier_messages: &[Message],
) -> Option<Message> {
    let builder = PartBuilder { message: &header.id, call: None };
    let step = if matches!(header.extra_column.as_str(), "assistant" | "compaction") {
        Some(parse_step(header, json)?)
    } else {
        None
    };
    let mut parts = match header.extra_column.as_str() {
        "user" => {
            let skills = stored.skills.into_iter().map(|skill| builder.build_part(PartKind::User, skill.text));
            let files = stored.files.into_iter().filter_map(|file| convert_attachment(database, builder, file));
            skills.chain([builder.build_part(PartKind::User, stored.text)]).chain(files).collect()
        }
        "synthetic" | "skill" => {
            let regions = find_file_regions(&stored.text, &stored.metadata.instruction["paths"]);
            vec![Part { regions, ..builder.build_part(PartKind::Synthetic, stored.text) }]
        }
        "system" => vec![builder.build_part(PartKind::Notice, stored.text)],
        "location-switched" => {
            vec![builder.build_part(
                PartKind::Synthetic,
                format!("The working directory has been changed to {}.", stored.location.directory),
            )]
        }
        "shell" if stored.metadata.background == true => vec![],
        "shell" => {
            let record = format!("{}\n\n{}", stored.command, stored.output.output);
            vec![builder.build_part(PartKind::User, format!("{USER_SHELL}:\n\n{record}"))]
        }
        "assistant" => stored.content.into_iter().flat_map(|block| convert_block(database, builder, block)).collect(),
        "compaction" if stored.status == "completed" && stored.native.is_some() && stored.summary.is_empty() => {
            vec![builder.build_part(PartKind::Summary, "").into_opaque_summary()]
        }
        "compaction" if stored.status == "completed" => {
            let kept_index = earlier_messages.iter().rposition(|message| stored.metadata.keep == message.id.as_str());
            let recent = kept_index.map(|start| checkpoint::format_recent_messages(&earlier_messages[start..]));
            let recent = recent.as_deref().or(stored.metadata.recent.as_str()).unwrap_or_default();
            vec![builder.build_part(PartKind::Summary, checkpoint::format_checkpoint(&stored.summary, recent))]
        }
        "compaction" => vec![],
        unknown_type => vec![builder.build_unknown_part(unknown_type)],
    };
    let failed = step.as_ref().is_some_and(|step| step.failed);
    parts.retain(|part| match part.kind {
        PartKind::Thinking => !failed,
        PartKind::User | PartKind::Agent => !part.text.is_empty(),
        _ => true,
    });
    parts.sort_by_key(|part| !is_reply(part));
    let parts = parts.into_iter().map(Arc::new).collect();
    Some(Message { id: header.id.clone(), time: header.created, parts, step, ..Message::default() })
}

fn convert_attachment(database: &Database, builder: PartBuilder, file: StoredFile) -> Option<Part> {
    let content = file.data.as_deref().map_or_else(|| media::read_content(database, &file.uri), media::decode_base64);
    let noun = match file.mime.as_str() {
        "text/plain" => "file",
        "application/x-directory" => "directory",
        "image/png" | "image/jpeg" | "image/gif" | "image/webp" | "application/pdf" => {
            return Some(media::build_part(builder, file.name, media::measure_content(&file.mime, &content)));
        }
        _ => return None,
    };
    let name = file.name.as_deref().unwrap_or_default();
    let text = format!("\n\nAttached {noun}: {name}\n\n{}", String::from_utf8_lossy(&content));
    Some(Part { name: file.name, ..builder.build_part(PartKind::User, text) })
}

fn convert_block(database: &Database, builder: PartBuilder, block: ContentBlock) -> Vec<Part> {
    match block.r#type.as_str() {
        "text" => vec![builder.build_part(PartKind::Agent, block.text)],
        "reasoning" => vec![builder.build_part(PartKind::Thinking, block.text)],
        "tool" => {
            let builder = PartBuilder { call: Some((&block.id, block.name.as_deref().unwrap_or_default())), ..builder };
            convert_tool_state(database, builder, block.state)
        }
        unknown_type => vec![builder.build_unknown_part(unknown_type)],
    }
}

fn convert_tool_state(database: &Database, builder: PartBuilder, state: ToolState) -> Vec<Part> {
    let mut parts = vec![builder.build_part(PartKind::Call, state.input.0)];
    if matches!(state.status.as_str(), "completed" | "error") {
        parts.extend(state.error.map(|error| builder.build_part(PartKind::Result, error.0)));
        parts.extend(state.content.into_iter().map(|block| match block.r#type.as_str() {
            "text" => builder.build_part(PartKind::Result, block.text),
            "file" => media::build_part(
                builder,
                block.name,
                media::measure_content(&block.mime, &media::read_content(database, &block.uri)),
            ),
            unknown_type => builder.build_unknown_part(unknown_type),
        }));
    }
    parts
}

/// The instructions that the session's system prompt has had since its last compaction. Later changes are messages.
pub fn read_instructions(database: &Database, session_id: &str) -> Option<Map<String, Value>> {
    let query = "SELECT entry.key, blob.value FROM instruction_state state, json_each(state.initial_values) entry
                 JOIN instruction_blob blob ON blob.hash = entry.value WHERE state.session_id = ?";
    let mut statement = database.connection.prepare_cached(query).ok()?;
    let entries =
        statement.query_map([session_id], |row| Ok(get_text(row, 0).zip(get_text(row, 1)))).ok()?.flatten().flatten();
    let values: Map<String, Value> =
        entries.filter_map(|(key, value)| Some((key, json::parse_json(value.as_bytes()).ok()?))).collect();
    (!values.is_empty()).then_some(values)
}
