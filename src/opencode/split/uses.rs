//! Finds the tools, MCP resources and skills that an item uses. Code that cannot be analysed may use any tool.

use serde_json::Value;

use super::markers::RESOURCE_READ;
use super::tools::{parse_tool_path, to_tool_prefix};
use crate::model::{Item, ItemKind, ItemRole, ToolUse};

const RESOURCE_TOOLS: [&str; 3] = ["read_mcp_resource", "list_mcp_resources", "list_mcp_resource_templates"];
/// With these, code can reach a tool without naming `tools`.
const INDIRECT_ACCESS_PATTERNS: [&str; 3] = ["globalThis", "eval(", "Function("];
const EXPRESSION_KEYWORDS: [&str; 7] = ["return", "await", "yield", "in", "of", "else", "void"];

/// opencode matches names case-insensitively.
pub fn normalize_name(name: &str) -> String {
    name.to_lowercase()
}

pub fn find_uses(item: &Item) -> Vec<ToolUse> {
    if let Some(metadata) = &item.metadata {
        return metadata.uses.clone();
    }
    let to_skill_use = |name: &str| ToolUse::Skill(normalize_name(name));
    match (&item.kind, &item.tool) {
        (ItemKind::LoadedSkill, _) => item.source.name.iter().map(|name| to_skill_use(name)).collect(),
        (ItemKind::Call, Some(tool)) => {
            let mut uses = vec![ToolUse::Tool(normalize_name(&tool.name))];
            let get_argument =
                |name: &str| Some(serde_json::from_str::<Value>(&item.text).ok()?[name].as_str()?.to_owned());
            match tool.name.as_str() {
                "execute" => uses.extend(get_argument("code").iter().flat_map(|code| find_uses_in_code(code))),
                "skill" => uses.extend(item.detail.as_deref().map(to_skill_use)),
                _ if item.role == Some(ItemRole::FileRead) => {
                    uses.extend(item.path.as_deref().and_then(parse_skill_path).map(to_skill_use))
                }
                name if RESOURCE_TOOLS.contains(&name) => uses.push(to_resource_use(get_argument("server").as_deref())),
                _ => {}
            }
            uses
        }
        (ItemKind::Text, _) if item.text.starts_with(RESOURCE_READ) => vec![to_resource_use(None)],
        _ => Vec::new(),
    }
}

fn to_resource_use(server: Option<&str>) -> ToolUse {
    ToolUse::Resource(server.map(|server| normalize_name(&to_tool_prefix(server))).unwrap_or_default())
}

/// The name of a listed skill's directory, by which it can also be used.
pub fn get_skill_directory(item: &Item) -> Option<&str> {
    let ItemKind::SkillListing { location: Some(location) } = &item.kind else { return None };
    Some(parse_skill_path(location).unwrap_or(location))
}

fn parse_skill_path(path: &str) -> Option<&str> {
    path.strip_suffix("SKILL.md").map(get_file_name)
}

fn get_file_name(path: &str) -> &str {
    path.trim_end_matches(['/', '\\']).rsplit(['/', '\\']).next().unwrap_or_default()
}

fn find_uses_in_code(code: &str) -> Vec<ToolUse> {
    let mut paths: Vec<String> = code
        .match_indices("tools")
        .flat_map(|(start, word)| parse_accessed_paths(&code[..start], &code[start + word.len()..]))
        .collect();
    paths.extend(INDIRECT_ACCESS_PATTERNS.iter().any(|word| code.contains(word)).then(String::new));
    let mut uses: Vec<ToolUse> = paths.iter().map(|path| ToolUse::Path(normalize_name(path))).collect();
    if RESOURCE_TOOLS.iter().any(|tool| code.contains(tool)) {
        let servers: Vec<_> = code.split("server").skip(1).map(parse_string_value).collect();
        uses.extend(if servers.is_empty() { vec![None] } else { servers }.into_iter().map(to_resource_use));
    }
    uses
}

/// The plain string in `: "tracker",`, which follows an object's key.
fn parse_string_value(after_key: &str) -> Option<&str> {
    const QUOTES: [char; 2] = ['"', '\''];
    let value = after_key.trim_start_matches(QUOTES).trim_start().strip_prefix(':')?.trim_start();
    let (value, rest) = value.strip_prefix(QUOTES)?.split_once(QUOTES)?;
    rest.trim_start().starts_with([',', '}']).then_some(value)
}

/// The paths that one occurrence of the word `tools` gives access to. The empty path is all of them.
fn parse_accessed_paths(before: &str, after: &str) -> Vec<String> {
    let is_member = before.ends_with('.') && !before.ends_with("...");
    if is_member || before.ends_with(is_identifier_character) || after.starts_with(is_identifier_character) {
        return Vec::new();
    }
    let before = before.trim_end();
    let path = parse_tool_path(after).map(|path| {
        let is_literal = |name: &&str| !name.contains("${") && !name.contains('\\');
        path.split('.').take_while(is_literal).collect::<Vec<_>>().join(".")
    });
    let previous_word = &before[before.trim_end_matches(is_identifier_character).len()..];
    let is_prose = !previous_word.is_empty() && !EXPRESSION_KEYWORDS.contains(&previous_word);
    let is_accessed = after.trim_start().starts_with(['.', '[', '?']);
    match path {
        _ if before.ends_with("Object.keys(") && !is_accessed => Vec::new(),
        Some(path) => vec![path],
        None if is_accessed => vec![String::new()],
        None if is_prose || before.ends_with(['"', '\'']) => Vec::new(),
        None => parse_destructured_keys(before).unwrap_or_else(|| vec![String::new()]),
    }
}

/// The keys of a plain pattern, such as `{ tracker, wiki: pages } =`, at the end of the code.
fn parse_destructured_keys(before: &str) -> Option<Vec<String>> {
    let (declaration, pattern) = before.strip_suffix('=')?.trim_end().strip_suffix('}')?.rsplit_once('{')?;
    let is_top_level = ["const", "let", "var"].iter().any(|keyword| declaration.trim_end().ends_with(keyword));
    let keys = pattern.split(',').map(|entry| entry.split(':').next().unwrap_or_default().trim());
    let keys: Vec<String> = keys.filter(|key| !key.is_empty()).map(str::to_owned).collect();
    (is_top_level && keys.iter().all(|key| key.chars().all(is_identifier_character))).then_some(keys)
}

fn is_identifier_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '$'
}
