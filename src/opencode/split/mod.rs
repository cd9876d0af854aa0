//! Splits a part into items, and assigns each its category, source and name.

#[cfg(test)]
mod attribution_tests;
mod authors;
pub mod labels;
pub(super) mod markers;
mod messages;
mod prompt;
mod shell_command;
mod subagents;
#[cfg(test)]
mod tests;
mod tools;
mod uses;

pub(super) use authors::create_base_prompt_item;
pub use shell_command::get_command_label;

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::model::{
    Category, Item, ItemKind, ItemMetadata, ItemRole, ItemSpan, MajorVersion, Part, PartKind, RequestSettings, Source,
    SourceKind, Text, Tool, hash_value,
};
use labels::{CallSummary, redact_names, summarize_call, validate_path, validate_tool_name};
use markers::*;
use prompt::{CODE_MODE_GUIDE, Segments, create_prompt_item, create_unknown_item};
pub(super) use prompt::{NAMESPACE_HEADING_SUFFIX, create_file_item, create_section_item};
pub(super) use tools::{find_catalogue_owner, parse_tool_path};
pub use tools::{find_tool_owner, to_tool_prefix};
pub use uses::{find_uses, get_skill_directory, normalize_name};

const MIN_TRUNCATED_SKILL_BYTES: usize = 10_000;

/// Expects parts in order of appearance, since an output or an attachment depends on an earlier part.
#[derive(Clone, Debug, Default)]
pub struct Splitter {
    /// The summary of each call, for its output.
    calls: FxHashMap<u64, CallSummary>,
    /// The message and file of a 1.x attachment whose text is the next part.
    attachment: Option<(Option<String>, Option<String>)>,
}

impl Splitter {
    /// `is_base` marks the first part of the system prompt that no plugin added.
    pub fn split_part(&mut self, part: &Part, settings: &RequestSettings, is_base: bool) -> Vec<Item> {
        let mut items = self.split_unredacted(part, settings, is_base);
        items.iter_mut().for_each(|item| authors::assign_plugin(item, settings));
        // After the split, so that two URLs that differ only in their query stay two items.
        items.iter_mut().for_each(redact_names);
        items
    }

    fn split_unredacted(&mut self, part: &Part, settings: &RequestSettings, is_base: bool) -> Vec<Item> {
        if !part.item_metadata.is_empty() {
            return part.item_metadata.iter().map(|metadata| create_item_from_metadata(part, metadata)).collect();
        }
        let text = if part.edits.is_empty() {
            part.text.clone()
        } else {
            join_ranges(&part.text, &list_unedited_ranges(part))
        };
        let segments =
            convert_spans(&part.spans, &text).unwrap_or_else(|| self.find_segments(part, &text, settings, is_base));
        let mut items = merge_segments(&text, segments);
        let keeps_empty_items = matches!(part.kind, PartKind::Tool | PartKind::Call | PartKind::Result);
        items.retain(|item| !item.text.is_empty() || keeps_empty_items || !matches!(item.kind, ItemKind::Text));
        let edits = part.edits.iter().filter(|edit| edit.end > edit.start);
        let edits = merge_segments(
            &part.text,
            edits.map(|edit| (edit.start..edit.end, create_plugin_item(part, &edit.author))).collect(),
        );
        // The first item that differs explains a cache break, so a plugin's prefix stays first.
        let prefix_count = usize::from(part.edits.first().is_some_and(|edit| edit.start == 0 && edit.end > 0));
        let mut edits = edits.into_iter();
        items.splice(0..0, edits.by_ref().take(prefix_count));
        items.extend(edits);
        items
    }

    fn find_segments(&mut self, part: &Part, text: &str, settings: &RequestSettings, is_base: bool) -> Segments {
        let scan_from = |start, fallback| prompt::scan_prompt(text, start, &part.regions, settings, fallback);
        let is_v1 = settings.host.major_version == MajorVersion::V1;
        match part.kind {
            _ if part.author.is_some() => {}
            PartKind::Tool => return subagents::split_definition(text, create_definition(part, settings), settings),
            PartKind::System if is_base => return prompt::scan_base_prompt(text, &part.regions, settings),
            PartKind::System if is_v1 => return scan_from(0, Some(create_unknown_item("System prompt text"))),
            PartKind::System => return scan_from(0, Some(create_prompt_item("Prompt note"))),
            PartKind::Notice => return scan_from(0, Some(create_prompt_item("Notice"))),
            PartKind::Synthetic if text.starts_with(INSTRUCTION_FILE) => return scan_from(0, None),
            _ => {}
        }
        let item = self.classify_part(part, text, settings);
        if part.kind == PartKind::User && item.category == Category::User && part.name.is_none() {
            return messages::split_invocation(text, &part.regions, item, settings);
        }
        let is_read = item.category == Category::ToolOutput && item.role == Some(ItemRole::FileRead)
            || item.category == Category::User && part.kind == PartKind::Synthetic;
        // `read` numbers a file's lines, so a file cannot fake this.
        let nested_start =
            (is_read && text.trim_end().ends_with(REMINDER_CLOSE)).then(|| text.find(NESTED_INSTRUCTIONS)).flatten();
        let mut segments = vec![(0..nested_start.unwrap_or(text.len()), item)];
        segments.extend(nested_start.into_iter().flat_map(|start| scan_from(start, None)));
        segments
    }

    /// Classifies `part` as a single item.
    fn classify_part(&mut self, part: &Part, text: &str, settings: &RequestSettings) -> Item {
        let attachment = self.attachment.take().filter(|(message, _)| *message == part.message);
        let source = part.author.as_deref().map_or(Source::CONVERSATION, Source::from_plugin);
        let create_item = |category, name: &str, kind| Item::new(category, source.clone(), name, kind);
        let create_attachment =
            |file: Option<String>| Item { path: file, ..create_item(Category::User, "Attachment", ItemKind::Text) };
        let file = part.name.as_deref().and_then(validate_path);
        match (part.kind, &part.author) {
            (PartKind::Tool, _) => create_definition(part, settings),
            (PartKind::Summary, _) => create_item(Category::Compacted, "Compaction summary", ItemKind::Text),
            (PartKind::Media, _) => {
                let media = part.media.clone().unwrap_or_default();
                let name = if media.mime == "application/pdf" {
                    "PDF"
                } else if media.mime.starts_with("image/") {
                    "Image"
                } else {
                    "File"
                };
                Item { path: file, ..create_item(Category::Media, name, ItemKind::Media(media)) }
            }
            (PartKind::Unknown, _) => Item {
                detail: file,
                ..Item::new(Category::Unattributed, Source::UNKNOWN, "Unknown part", ItemKind::Unknown)
            },
            (_, Some(plugin)) => create_plugin_item(part, plugin),
            (PartKind::Unseen, None) => Item { kind: ItemKind::Unseen, ..create_prompt_item("Unseen") },
            (PartKind::System | PartKind::Notice, None) => create_prompt_item("Notice"),
            (PartKind::Agent, None) => create_item(Category::Agent, "Answer", ItemKind::Text),
            (PartKind::Thinking, None) => create_item(Category::Thinking, "Thinking", ItemKind::Text),
            (PartKind::Call | PartKind::Result, None) => self.classify_call_or_output(part, text),
            (PartKind::User | PartKind::Synthetic, None) => {
                let (start, is_typed) = (text.trim_start(), part.kind == PartKind::User);
                if let Some(skill) = parse_loaded_skill(text).filter(|_| attachment.is_none()) {
                    skill
                } else if let Some(rest) = ATTACHMENT_V2.iter().find_map(|marker| start.strip_prefix(marker)) {
                    // opencode starts a text attachment with a line break, and announces media by its absolute path
                    // alone. In any other form, the user typed this line.
                    let is_generated = text.starts_with('\n') || rest.starts_with('/') && !rest.contains('\n');
                    let marked_path = rest.lines().next().filter(|_| is_generated);
                    create_attachment(file.or_else(|| marked_path.and_then(validate_path)))
                } else if start.starts_with(USER_SHELL) {
                    create_item(Category::User, "Shell command", ItemKind::Text)
                } else if is_typed {
                    if part.name.is_some() {
                        create_attachment(file)
                    } else {
                        create_item(Category::User, "Message", ItemKind::Text)
                    }
                } else if let Some(output) = messages::parse_background_output(text).filter(|_| attachment.is_none()) {
                    output
                } else if let Some((_, name)) = GENERATED_MESSAGES.iter().find(|(marker, _)| start.starts_with(marker))
                {
                    let input = start.strip_prefix(ATTACHMENT_READ);
                    self.attachment =
                        input.map(|input| (part.message.clone(), summarize_call(Some("read"), input).path));
                    create_prompt_item(name)
                } else {
                    attachment
                        .map_or_else(|| create_unknown_item("Injected message"), |(_, file)| create_attachment(file))
                }
            }
        }
    }

    fn classify_call_or_output(&mut self, part: &Part, text: &str) -> Item {
        let key = hash_value(&(&part.message, &part.call));
        let (category, kind, CallSummary { name, detail, path, command }) = if part.kind == PartKind::Call {
            let call = summarize_call(part.name.as_deref(), text);
            self.calls.insert(key, call.clone());
            (Category::ToolCalls, ItemKind::Call, call)
        } else {
            let call = self.calls.get(&key).cloned().unwrap_or_else(|| summarize_call(part.name.as_deref(), ""));
            (Category::ToolOutput, if part.pruned { ItemKind::Pruned } else { ItemKind::Output }, call)
        };
        let skill = (kind == ItemKind::Output && name == "skill").then(|| parse_loaded_skill(text)).flatten();
        let item = skill.unwrap_or_else(|| Item {
            detail,
            path,
            command,
            ..Item::new(category, Source::CONVERSATION, &name, kind)
        });
        Item { role: get_tool_role(&name), tool: Some(Tool { name, call: part.call.clone() }), ..item }
    }
}

/// `None` unless `spans` cover `text` exactly. They may come from an edited export.
fn convert_spans(spans: &[ItemSpan], text: &str) -> Option<Segments> {
    let (mut segments, mut offset) = (Segments::new(), 0);
    for ItemSpan { start, end, category, source, name, kind, role, tool } in spans.iter().cloned() {
        text.get(start..end).filter(|_| start == offset)?;
        let tool = tool.map(|name| Tool { name, call: None });
        segments.push((start..end, Item { role, tool, ..Item::new(category, source, name, kind) }));
        offset = end;
    }
    (offset > 0 && offset == text.len()).then_some(segments)
}

fn create_item_from_metadata(part: &Part, metadata: &ItemMetadata) -> Item {
    let is_call = matches!(metadata.kind, ItemKind::Call | ItemKind::Output | ItemKind::Pruned);
    let validate_name = |name: &str| if is_call { validate_tool_name(name) } else { name }.to_owned();
    let tool = metadata.tool.as_deref().map(|name| Tool { name: validate_name(name), call: part.call.clone() });
    let item =
        Item::new(metadata.category, metadata.source.clone(), validate_name(&metadata.name), metadata.kind.clone());
    Item {
        tool,
        role: decode_role(metadata),
        command: metadata.command.clone(),
        metadata: Some(Box::new(metadata.clone())),
        ..item
    }
}

/// Export format 1 has no field for the role, and encodes it in the name.
fn decode_role(metadata: &ItemMetadata) -> Option<ItemRole> {
    match metadata.kind {
        ItemKind::Call | ItemKind::Output | ItemKind::Pruned => get_tool_role(&metadata.name),
        ItemKind::Text if metadata.name == CODE_MODE_GUIDE => Some(ItemRole::CodeModeGuide),
        ItemKind::Text if metadata.name.ends_with(NAMESPACE_HEADING_SUFFIX) => {
            Some(ItemRole::NamespaceHeading { unlisted_tool_count: metadata.unlisted_tools })
        }
        _ => None,
    }
}

fn get_tool_role(tool_name: &str) -> Option<ItemRole> {
    (tool_name == "read").then_some(ItemRole::FileRead)
}

fn create_definition(part: &Part, settings: &RequestSettings) -> Item {
    let name = part.name.clone().unwrap_or_default();
    let (category, source) = match &part.author {
        Some(plugin) => (Category::CustomTools, Source::from_plugin(plugin)),
        None => tools::find_tool_owner(&name, settings),
    };
    Item {
        tool: Some(Tool { name: name.clone(), call: None }),
        ..Item::new(category, source, name, ItemKind::Definition)
    }
}

fn parse_loaded_skill(text: &str) -> Option<Item> {
    let (name, _) = text.strip_prefix(LOADED_SKILL_OPEN)?.lines().next()?.rsplit_once("\">")?;
    // A long skill is truncated like any output, and then lacks its closing tag.
    (text.contains(LOADED_SKILL_CLOSE) || text.len() > MIN_TRUNCATED_SKILL_BYTES).then(|| create_loaded_skill(name))
}

fn create_loaded_skill(name: &str) -> Item {
    let source = Source::from_name(SourceKind::Skill, name);
    Item::new(Category::Skills, source, format!("{name} (loaded)"), ItemKind::LoadedSkill)
}

fn create_plugin_item(part: &Part, plugin: &str) -> Item {
    let tool = part.name.as_deref().map_or("a tool", validate_tool_name);
    let name = match part.kind {
        PartKind::System => "System prompt text".into(),
        PartKind::Tool => format!("Text in the definition of {tool}"),
        PartKind::Call => format!("Text in a call of {tool}"),
        PartKind::Result => format!("Text in the output of {tool}"),
        PartKind::Summary => "Text in the summary".into(),
        _ if part.author.as_deref() == Some(plugin) => "Injected message".into(),
        _ => "Text in a message".into(),
    };
    Item::new(Category::Extensions, Source::from_plugin(plugin), name, ItemKind::Text)
}

fn list_unedited_ranges(part: &Part) -> Vec<Range<usize>> {
    let starts = std::iter::once(0).chain(part.edits.iter().map(|edit| edit.end));
    let ends = part.edits.iter().map(|edit| edit.start).chain([part.text.len()]);
    starts.zip(ends).map(|(start, end)| start..end).filter(|range| !range.is_empty()).collect()
}

/// Merges the segments with the same category, source, name and kind into one item.
fn merge_segments(text: &Text, segments: Segments) -> Vec<Item> {
    let mut merged: Vec<(Item, Vec<Range<usize>>)> = Vec::new();
    let mut indices: FxHashMap<u64, usize> = FxHashMap::default();
    for (range, item) in segments {
        let key = hash_value(&(item.category, &item.source, &item.name, &item.kind));
        let index = *indices.entry(key).or_insert(merged.len());
        match merged.get_mut(index) {
            Some((_, ranges)) => match ranges.last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => ranges.push(range),
            },
            None => merged.push((item, vec![range])),
        }
    }
    merged.into_iter().map(|(item, ranges)| Item { text: join_ranges(text, &ranges), ..item }).collect()
}

fn join_ranges(text: &Text, ranges: &[Range<usize>]) -> Text {
    match ranges {
        [range] => text.get_slice(range.clone()),
        _ => ranges.iter().map(|range| &text[range.clone()]).collect::<String>().into(),
    }
}
