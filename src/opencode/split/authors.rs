//! Applies a request's recorded definitions to its items: the agent behind a prompt, and the plugin behind a source.

use std::collections::BTreeMap;
use std::path::Path;

use globset::GlobBuilder;

use super::markers::{ENTRY_SECTION, SKILL_DIRECTORY};
use super::prompt::create_prompt_item;
use crate::model::{Category, Item, ItemKind, RequestSettings, Source, SourceKind};
use crate::opencode::built_ins::BUILT_IN_AGENTS;

/// The item for the start of the system prompt, where an agent's own prompt replaces opencode's.
pub fn create_base_prompt_item(settings: &RequestSettings) -> Item {
    let base_prompt = create_prompt_item("Base prompt");
    let Some(agent) = settings.agent.as_deref().filter(|agent| !agent.is_empty()) else { return base_prompt };
    match &settings.definitions {
        Some(definitions) if let Some(plugin) = definitions.prompts.get(agent) => {
            let source = create_agent_source(agent, Some(plugin));
            Item::new(Category::SystemPrompt, source, format!("{agent} (prompt)"), ItemKind::Text)
        }
        // The session source does not record whether this agent has a prompt.
        None if !BUILT_IN_AGENTS.contains(&agent) => {
            Item::new(Category::SystemPrompt, Source::UNKNOWN, "Base or agent prompt", ItemKind::Text)
        }
        _ => base_prompt,
    }
}

pub fn create_agent_source(agent: &str, plugin: Option<&String>) -> Source {
    Source { via: plugin.filter(|plugin| !plugin.is_empty()).cloned(), ..Source::from_name(SourceKind::Agent, agent) }
}

/// Sets `via`, or for an instruction entry the source, if a plugin defined the source of `item`.
pub fn assign_plugin(item: &mut Item, settings: &RequestSettings) {
    let Some(definitions) = settings.definitions.as_ref().filter(|_| item.metadata.is_none()) else { return };
    let name = item.source.name.as_deref().unwrap_or_default();
    let plugin = match item.source.kind {
        SourceKind::Mcp => definitions.servers.get(name),
        SourceKind::Command => definitions.commands.get(name),
        SourceKind::File => find_path_author(&definitions.paths, name),
        SourceKind::Skill => {
            definitions.skills.get(name).or_else(|| find_path_author(&definitions.paths, get_skill_path(item)?))
        }
        SourceKind::Unknown if item.category == Category::Extensions => {
            if let Some(plugin) = item.name.strip_prefix(ENTRY_SECTION).and_then(|key| definitions.entries.get(key)) {
                item.source = Source::from_plugin(plugin);
            }
            return;
        }
        _ => return,
    };
    item.source.via = plugin.filter(|plugin| !plugin.is_empty()).cloned();
}

fn get_skill_path(item: &Item) -> Option<&str> {
    match &item.kind {
        ItemKind::SkillListing { location } => location.as_deref(),
        _ => item.text.rsplit_once(SKILL_DIRECTORY)?.1.lines().next(),
    }
}

fn find_path_author<'a>(paths: &'a BTreeMap<String, String>, path: &str) -> Option<&'a String> {
    let is_match = |pattern: &str| {
        let glob = || GlobBuilder::new(pattern).literal_separator(true).build();
        Path::new(path).starts_with(pattern) || glob().is_ok_and(|glob| glob.compile_matcher().is_match(path))
    };
    // In reverse order, a directory is tested before its ancestors.
    paths.iter().rev().find(|(pattern, _)| is_match(pattern)).map(|(_, plugin)| plugin)
}
