//! Maps tool names to their owners.

use crate::model::{Category, RequestSettings, Source, SourceKind};
use crate::opencode::built_ins::{BUILT_IN_NAMESPACES, BUILT_IN_TOOLS};

pub type ToolOwner = (Category, Source);

const OPENCODE_OWNER: ToolOwner = (Category::BuiltinTools, Source::OPENCODE);
const UNKNOWN_OWNER: ToolOwner = (Category::CustomTools, Source::UNKNOWN);

/// The owner of a tool that has its own definition.
pub fn find_tool_owner(tool: &str, settings: &RequestSettings) -> ToolOwner {
    if let Some(plugin) = settings.tool_owners.get(tool) {
        return (Category::CustomTools, Source::from_plugin(plugin));
    }
    if BUILT_IN_TOOLS.split(' ').any(|name| name == tool) {
        return OPENCODE_OWNER;
    }
    // The longest match distinguishes the server `git_hub` from the server `git`.
    let has_prefix =
        |server: &&String| tool.strip_prefix(&to_tool_prefix(server)).is_some_and(|rest| rest.starts_with('_'));
    settings
        .servers
        .iter()
        .filter(has_prefix)
        .max_by_key(|server| server.len())
        .map_or(UNKNOWN_OWNER, |server| to_mcp_owner(server))
}

/// The owner of a Code Mode tool or namespace, by its dotted path.
pub fn find_catalogue_owner(path: &str, settings: &RequestSettings) -> ToolOwner {
    if let Some(plugin) = settings.tool_owners.get(path) {
        return (Category::CustomTools, Source::from_plugin(plugin));
    }
    let namespace = path.split('.').next().unwrap_or(path);
    if let Some(server) = settings.servers.iter().find(|server| to_tool_prefix(server) == namespace) {
        return to_mcp_owner(server);
    }
    if BUILT_IN_NAMESPACES.contains(&namespace) {
        return OPENCODE_OWNER;
    }
    let is_inside = |tool: &str| tool.strip_prefix(path).is_some_and(|rest| rest.starts_with('.'));
    let mut plugins = settings.tool_owners.iter().filter(|(tool, _)| is_inside(tool)).map(|(_, plugin)| plugin);
    match plugins.next() {
        Some(first) if plugins.all(|plugin| plugin == first) => (Category::CustomTools, Source::from_plugin(first)),
        _ => UNKNOWN_OWNER,
    }
}

pub fn to_mcp_owner(server: &str) -> ToolOwner {
    (Category::McpTools, Source::from_name(SourceKind::Mcp, server))
}

/// A server's name as opencode spells it in the names of its tools.
pub fn to_tool_prefix(server: &str) -> String {
    let is_kept = |unit: &u16| u8::try_from(*unit).is_ok_and(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    server.encode_utf16().map(|unit| if is_kept(&unit) { unit as u8 as char } else { '_' }).collect()
}

/// The dotted path at the start of JavaScript such as `.tracker["look-up"](`, which follows the word `tools`.
pub fn parse_tool_path(mut code: &str) -> Option<String> {
    let mut names = Vec::new();
    loop {
        let (name, rest) = if let Some(rest) = code.strip_prefix('.') {
            rest.split_at(rest.find(|next: char| !next.is_alphanumeric() && !"_$".contains(next)).unwrap_or(rest.len()))
        } else if let Some(rest) = code.strip_prefix('[').and_then(|rest| rest.strip_prefix(['"', '\'', '`'])) {
            let (name, rest) = rest.split_once(['"', '\'', '`'])?;
            (name, rest.strip_prefix(']')?)
        } else {
            return (!names.is_empty()).then(|| names.join("."));
        };
        if name.is_empty() {
            return None;
        }
        names.push(name);
        code = rest;
    }
}
