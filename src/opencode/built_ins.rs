//! What opencode has built in: the names of its tools, permissions, agents and skills, and its cache settings.

mod cache_controls;

pub use cache_controls::CacheControls;

use crate::model::{Item, ItemKind, RequestSettings};

pub(super) const BUILT_IN_TOOLS: &str = "_noop apply_patch bash batch codesearch edit execute glob grep invalid list \
    list_mcp_resources list_mcp_resource_templates lsp multiedit patch plan_enter plan_exit question read \
    read_mcp_resource shell skill StructuredOutput subagent task todoread todowrite webfetch websearch write";
/// Code Mode namespaces on 2.x.
pub(super) const BUILT_IN_NAMESPACES: [&str; 2] = ["opencode", "browser"];
/// The agent of a session for which none is chosen or configured.
pub const DEFAULT_AGENT: &str = "build";
const NON_TOOL_PERMISSIONS: [&str; 2] = ["doom_loop", "external_directory"];
pub(super) const BUILT_IN_AGENTS: [&str; 7] = ["build", "plan", "general", "explore", "compaction", "title", "summary"];
/// The id and the name of each built-in skill of 2.x.
const BUILT_IN_SKILLS: [(&str, &str); 3] = [("opencode", "OpenCode"), ("report", "Report"), ("browser", "Browser")];

pub(super) fn iter_built_in_permissions() -> impl Iterator<Item = &'static str> {
    BUILT_IN_TOOLS.split(' ').chain(NON_TOOL_PERMISSIONS)
}

/// Whether a permission rule for `tool_name` would also apply to a built-in tool or permission.
pub fn is_built_in_permission(tool_name: &str) -> bool {
    iter_built_in_permissions().any(|name| name == tool_name)
}

/// Whether `item` lists one of opencode's own skills. A user's skill can have the same name.
pub fn is_built_in_skill(item: &Item, settings: &RequestSettings) -> bool {
    let ItemKind::SkillListing { location: Some(location) } = &item.kind else { return false };
    if location == "<built-in>" || location.starts_with("/builtin/") {
        return true;
    }
    match settings.definitions.as_ref().and_then(|definitions| definitions.built_in_skills.as_ref()) {
        Some(names) => names.contains(&item.name),
        None => BUILT_IN_SKILLS.contains(&(location, &item.name)),
    }
}
