//! Decides which recorded strings may be shown without an explicit act. Every item passes through here.

use std::borrow::Cow;

use serde_json::Value;

use super::get_command_label;
use crate::model::{Item, ItemKind, SourceKind, redact_name};

const FILE_TOOLS: [&str; 5] = ["read", "write", "edit", "multiedit", "list"];
/// The path parameter of the file tools, on 1.x and on 2.x.
const PATH_ARGUMENTS: [&str; 2] = ["filePath", "path"];
const SHELL_TOOLS: [&str; 2] = ["bash", "shell"];
/// In order of how well they describe a call.
const MAIN_ARGUMENTS: [&str; 11] =
    ["command", "pattern", "filePath", "path", "url", "query", "description", "name", "id", "code", "key"];
const MAX_DETAIL_CHARACTERS: usize = 160;
const MAX_PATH_LENGTH: usize = 1024;
const MAX_TOOL_NAME_LENGTH: usize = 128;
const UNKNOWN_TOOL_NAME: &str = "tool";

/// What a call and its output show of the call's input. The fields are those of [`Item`].
#[derive(Clone, Debug, Default)]
pub struct CallSummary {
    pub name: String,
    pub detail: Option<String>,
    pub path: Option<String>,
    pub command: Option<String>,
}

pub fn summarize_call(tool_name: Option<&str>, input: &str) -> CallSummary {
    let name = validate_tool_name(tool_name.unwrap_or_default()).to_owned();
    let Ok(Value::Object(arguments)) = serde_json::from_str(input) else {
        return CallSummary { name, ..CallSummary::default() };
    };
    let find_argument = |keys: &[&str]| keys.iter().find_map(|&key| arguments.get(key)?.as_str());
    let detail = find_argument(&MAIN_ARGUMENTS).or_else(|| arguments.values().find_map(Value::as_str));
    let path = find_argument(&PATH_ARGUMENTS).filter(|_| FILE_TOOLS.contains(&name.as_str()));
    let command = find_argument(&["command"]).filter(|_| SHELL_TOOLS.contains(&name.as_str()));
    CallSummary {
        detail: detail.map(truncate_detail),
        path: path.and_then(validate_path),
        command: command.and_then(get_command_label),
        name,
    }
}

fn truncate_detail(text: &str) -> String {
    text.trim_start().lines().next().unwrap_or_default().chars().take(MAX_DETAIL_CHARACTERS).collect()
}

/// The model writes a call's tool name, and a malformed call can have its arguments there.
pub fn validate_tool_name(name: &str) -> &str {
    let is_identifier = name.chars().all(|character| character.is_alphanumeric() || "_-.".contains(character));
    if is_identifier && (1..=MAX_TOOL_NAME_LENGTH).contains(&name.len()) { name } else { UNKNOWN_TOOL_NAME }
}

/// `None` for a value that is empty, too long or of several lines: that is content in a path's field.
pub fn validate_path(path: &str) -> Option<String> {
    let is_path = (1..=MAX_PATH_LENGTH).contains(&path.len()) && !path.contains(['\n', '\r']);
    is_path.then(|| redact_name(path).into_owned())
}

/// Removes URL credentials from every name of `item`. Its text is unchanged.
pub fn redact_names(item: &mut Item) {
    // A plugin specifier is recorded up to its first `@`, which leaves a URL's userinfo in the position of its host.
    if let (SourceKind::Plugin, Some(name)) = (item.source.kind, &mut item.source.name)
        && let Some((scheme, _)) = name.split_once("://").filter(|(_, remainder)| !remainder.contains('/'))
    {
        *name = format!("{scheme}:...");
    }
    let location = if let ItemKind::SkillListing { location } = &mut item.kind { location.as_mut() } else { None };
    let tool_name = item.tool.as_mut().map(|tool| &mut tool.name);
    for name in [Some(&mut item.name), item.source.name.as_mut(), location, tool_name].into_iter().flatten() {
        if let Cow::Owned(redacted) = redact_name(name) {
            *name = redacted;
        }
    }
}
