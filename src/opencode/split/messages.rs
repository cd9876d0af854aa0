//! Recognises messages in the user's role that a slash command, a skill or a background job wrote.

use super::labels::validate_tool_name;
use super::markers::{BACKGROUND_OUTPUTS, COMMAND_SECTION, INVOKED_SKILL_END, SKILL_DIRECTORY};
use super::prompt::Segments;
use super::{create_loaded_skill, get_command_label};
use crate::model::{Category, Item, ItemKind, Region, RequestSettings, Source, SourceKind};

/// Splits an expanded command or skill from the arguments that the user typed, which stay with `message`.
pub fn split_invocation(text: &str, regions: &[Region], message: Item, settings: &RequestSettings) -> Segments {
    let get_command = |region: &'_ Region| Some(region.section.as_deref()?.strip_prefix(COMMAND_SECTION)?.to_owned());
    let command = regions.iter().find_map(get_command);
    let (template, ranges) = match (parse_invoked_skill(text), command) {
        // 1.x offers each skill as a command of the same name.
        (Some(_), Some(name)) => (create_loaded_skill(&name), Vec::new()),
        (Some((directory_name, end)), None) => (create_loaded_skill(directory_name), vec![(0, end)]),
        (None, Some(name)) => (create_command_item(&name, settings), Vec::new()),
        (None, None) => return vec![(0..text.len(), message)],
    };
    let command_regions = regions.iter().filter(|region| get_command(region).is_some());
    let (mut segments, mut offset) = (Segments::new(), 0);
    for (start, end) in command_regions.map(|region| (region.start, region.end)).chain(ranges) {
        segments.extend([(offset..start, message.clone()), (start..end, template.clone())]);
        offset = end;
    }
    segments.push((offset..text.len(), message));
    segments.retain(|(range, _)| !range.is_empty());
    segments
}

fn create_command_item(name: &str, settings: &RequestSettings) -> Item {
    // An MCP prompt is the command `SERVER:PROMPT`.
    let prefix = name.split_once(':').map(|(prefix, _)| prefix);
    let server = settings.servers.iter().find(|server| Some(super::to_tool_prefix(server).as_str()) == prefix);
    let source = server.map_or_else(
        || Source::from_name(SourceKind::Command, name),
        |server| Source::from_name(SourceKind::Mcp, server),
    );
    Item::new(Category::User, source, format!("/{name}"), ItemKind::Text)
}

/// For a skill that 1.x pasted into a prompt, the name of its directory and the end of its text.
fn parse_invoked_skill(text: &str) -> Option<(&str, usize)> {
    let end_marker_start = text.rfind(INVOKED_SKILL_END)?;
    let directory = text[..end_marker_start].rsplit_once('\n')?.1.strip_prefix(SKILL_DIRECTORY)?;
    let name = directory.rsplit(['/', '\\']).next()?;
    (validate_tool_name(name) == name).then_some((name, end_marker_start + INVOKED_SKILL_END.len()))
}

/// The output of a background command or subagent, which opencode delivers as a synthetic message.
pub fn parse_background_output(text: &str) -> Option<Item> {
    let (_, tool) = BACKGROUND_OUTPUTS.iter().find(|(marker, _)| text.starts_with(marker))?;
    let command = text.lines().next()?.split_once("\" command=\"").filter(|_| *tool == "shell");
    Some(Item {
        command: command.and_then(|(_, command)| get_command_label(command.strip_suffix("\">").unwrap_or(command))),
        ..Item::new(Category::ToolOutput, Source::CONVERSATION, *tool, ItemKind::Output)
    })
}
