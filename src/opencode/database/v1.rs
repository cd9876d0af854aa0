//! 1.x: a row of `message` for each message, and rows of `part` for its content.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::Value;

use super::connection::Database;
use super::media;
use super::message::{CompactJson, Message, MessageInfo, PartBuilder, StoredStep, find_file_regions, is_reply};
use super::rows::{RowCache, RowHeader};
use super::sessions::SessionRow;
use crate::model::{CompactionTrigger, Millis, Part, PartKind, RequestKind};
use crate::platform::json;

/// Part types that opencode stores and does not send.
const UNSENT_PART_TYPES: [&str; 6] = ["step-start", "step-finish", "snapshot", "patch", "agent", "retry"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredPart {
    r#type: String,
    text: String,
    synthetic: bool,
    ignored: bool,
    tool: String,
    #[serde(rename = "callID")]
    call: String,
    state: ToolState,
    mime: String,
    url: String,
    filename: Option<String>,
    auto: bool,
    overflow: bool,
    tail_start_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolState {
    status: String,
    input: Option<CompactJson>,
    output: String,
    error: String,
    time: ToolTimes,
    attachments: Vec<StoredPart>,
    metadata: ToolMetadata,
}

/// A plugin's tool may put anything here.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolMetadata {
    interrupted: Value,
    output: Value,
    /// The instruction files that `read` added to its output.
    loaded: Value,
}

#[derive(Default, Deserialize)]
struct ToolTimes {
    compacted: Option<Millis>,
}

/// What one row of `part` adds to its message.
#[derive(Default)]
struct DecodedPart {
    parts: Vec<Arc<Part>>,
    pruned: Option<(Millis, Arc<Part>)>,
    starts_step: bool,
    is_reasoning: bool,
    compaction: Option<(CompactionTrigger, Option<String>)>,
    is_unreadable: bool,
}

/// A message's step, if it is the assistant's, and whether it was aborted. `None` if it cannot be read.
type DecodedInfo = Option<(Option<StoredStep>, bool)>;

pub struct Reader {
    infos: RowCache<DecodedInfo>,
    contents: RowCache<DecodedPart>,
}

impl Reader {
    pub fn new() -> Reader {
        Reader { infos: RowCache::new("message"), contents: RowCache::new("part") }
    }

    /// The messages that are not reverted, and the number of rows that could not be read.
    pub fn read_messages(
        &mut self,
        database: &Database,
        row: &SessionRow,
        headers: &[RowHeader],
    ) -> Result<(Vec<Message>, usize)> {
        let mut parts_by_message: FxHashMap<String, Vec<RowHeader>> = FxHashMap::default();
        for mut part in database.read_headers("part", "message_id", "id", &row.session.id)? {
            parts_by_message.entry(std::mem::take(&mut part.extra_column)).or_default().push(part);
        }
        if let Some((revert, first_reverted_id)) =
            row.revert.as_ref().and_then(|revert| Some((revert, revert.part.as_ref()?)))
        {
            parts_by_message
                .entry(revert.message.clone())
                .and_modify(|parts| parts.retain(|part| part.id < *first_reverted_id));
        }
        let (mut messages, mut unreadable_count, mut compaction) = (Vec::new(), 0, None);
        for header in headers {
            let Some((step, was_aborted)) = self.infos.get_or_decode(database, header, decode_info)?.clone() else {
                unreadable_count += 1;
                continue;
            };
            let mut message = Message { id: header.id.clone(), time: header.created, step, ..Message::default() };
            let (mut has_started, mut has_output) = (false, false);
            for part in parts_by_message.get(&header.id).into_iter().flatten() {
                let content =
                    self.contents.get_or_decode(database, part, |json| decode_part(database, json, &message))?;
                message.parts.extend(content.parts.iter().cloned());
                message.pruned.extend(content.pruned.clone());
                message.is_compaction_prompt |= content.compaction.is_some();
                compaction = content.compaction.clone().or(compaction);
                has_started |= content.starts_step;
                has_output |= !content.starts_step && !content.is_reasoning;
                unreadable_count += usize::from(content.is_unreadable);
            }
            // A step without a provider response ran a command for the user.
            message.step.take_if(|step| step.ended.is_some() && !(has_started || step.was_answered || step.failed));
            if let Some(step) = message.step.as_mut().filter(|step| step.kind == RequestKind::Compaction) {
                (step.trigger, step.keeps) =
                    compaction.clone().map_or((None, None), |(trigger, keeps)| (Some(trigger), keeps));
            }
            if message.step.as_ref().is_some_and(|step| step.failed) && !(was_aborted && has_output) {
                message.parts.clear();
            }
            message.parts.sort_by_key(|part| !is_reply(part));
            message.reasoning_model = message.step.as_ref().and_then(|step| step.model.clone());
            messages.push(message);
        }
        Ok((messages, unreadable_count))
    }
}

fn decode_info(json: &[u8]) -> DecodedInfo {
    let info: MessageInfo = json::parse_json(json).ok()?;
    let was_aborted = info.error.as_ref().is_some_and(|error| error.name.as_deref() == Some("MessageAbortedError"));
    Some((info.into_step(), was_aborted))
}

fn decode_part(database: &Database, json: &[u8], message: &Message) -> DecodedPart {
    let builder = PartBuilder { message: &message.id, call: None };
    let Ok(stored) = json::parse_json::<StoredPart>(json) else {
        return DecodedPart {
            parts: vec![builder.build_unknown_part("part").into()],
            is_unreadable: true,
            ..DecodedPart::default()
        };
    };
    let mut content = DecodedPart {
        starts_step: stored.r#type == "step-start",
        is_reasoning: stored.r#type == "reasoning",
        ..DecodedPart::default()
    };
    let parts = match stored.r#type.as_str() {
        "text" if stored.ignored && message.step.is_none() || stored.text.is_empty() => vec![],
        "text" => {
            let kind = match &message.step {
                Some(step) if step.kind == RequestKind::Compaction => PartKind::Summary,
                Some(_) => PartKind::Agent,
                None if stored.synthetic => PartKind::Synthetic,
                None => PartKind::User,
            };
            vec![builder.build_part(kind, stored.text)]
        }
        "reasoning" => vec![builder.build_part(PartKind::Thinking, stored.text)],
        // Their content is in the text parts beside them.
        "file" if matches!(stored.mime.as_str(), "text/plain" | "application/x-directory") => vec![],
        "file" if message.step.is_some() => vec![],
        "file" => vec![convert_attachment(database, builder, stored)],
        "tool" => {
            let builder = PartBuilder { call: Some((&stored.call, &stored.tool)), ..builder };
            content.pruned = stored.state.time.compacted.map(|time| {
                (
                    time,
                    Arc::new(Part {
                        pruned: true,
                        ..builder.build_part(PartKind::Result, "[Old tool result content cleared]")
                    }),
                )
            });
            convert_tool_state(database, builder, stored.state)
        }
        "compaction" => {
            let trigger = match (stored.overflow, stored.auto) {
                (true, _) => CompactionTrigger::Overflow,
                (_, true) => CompactionTrigger::Auto,
                _ => CompactionTrigger::Manual,
            };
            content.compaction = Some((trigger, stored.tail_start_id));
            vec![builder.build_part(PartKind::Synthetic, "What did we do so far?")]
        }
        "subtask" => vec![builder.build_part(PartKind::Synthetic, "The following tool was executed by the user")],
        part_type if UNSENT_PART_TYPES.contains(&part_type) => vec![],
        part_type => vec![builder.build_unknown_part(part_type)],
    };
    DecodedPart { parts: parts.into_iter().map(Arc::new).collect(), ..content }
}

fn convert_tool_state(database: &Database, builder: PartBuilder, state: ToolState) -> Vec<Part> {
    let attachments = if state.status == "completed" { state.attachments } else { Vec::new() };
    let result = match state.status.as_str() {
        "completed" => state.output,
        "error" => match state.metadata.output {
            Value::String(partial_output) if state.metadata.interrupted == true => partial_output,
            _ => state.error,
        },
        _ => "[Tool execution was interrupted]".to_owned(),
    };
    let regions =
        find_file_regions(result.strip_suffix("\n</system-reminder>").unwrap_or(&result), &state.metadata.loaded);
    let texts = [
        builder.build_part(PartKind::Call, state.input.map_or_else(|| "{}".to_owned(), |input| input.0)),
        Part { regions, ..builder.build_part(PartKind::Result, result) },
    ];
    texts.into_iter().chain(attachments.into_iter().map(|file| convert_attachment(database, builder, file))).collect()
}

fn convert_attachment(database: &Database, builder: PartBuilder, file: StoredPart) -> Part {
    media::build_part(
        builder,
        file.filename,
        media::measure_content(&file.mime, &media::read_content(database, &file.url)),
    )
}
