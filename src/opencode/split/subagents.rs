//! Splits the subagent list off the description of the tool that starts subagents.

use super::authors::create_agent_source;
use super::markers::{SUBAGENT_LIST_HEADINGS, SUBAGENT_TOOLS};
use super::prompt::Segments;
use crate::model::{Item, ItemKind, RequestSettings, Source};
use crate::opencode::built_ins::BUILT_IN_AGENTS;

/// `text` is the tool's description, a newline and its schema. The entries of built-in agents stay with `definition`.
pub fn split_definition(text: &str, definition: Item, settings: &RequestSettings) -> Segments {
    let description = text.rsplit_once('\n').map_or("", |(description, _)| description);
    let list_start =
        SUBAGENT_LIST_HEADINGS.iter().find_map(|heading| Some(description.rfind(heading)? + heading.len()));
    let Some(list_start) = list_start.filter(|_| SUBAGENT_TOOLS.contains(&definition.name.as_str())) else {
        return vec![(0..text.len(), definition)];
    };
    let mut starts = vec![(0, definition.clone())];
    for (offset, marker) in description[list_start..].match_indices("\n- ") {
        let start = list_start + offset;
        let line = description[start + marker.len()..].lines().next().unwrap_or_default();
        starts.extend(parse_entry(line, &definition, settings).map(|item| (start, item)));
    }
    starts.push((description.len(), definition));
    let ends: Vec<usize> = starts.iter().skip(1).map(|&(start, _)| start).chain([text.len()]).collect();
    starts.into_iter().zip(ends).map(|((start, item), end)| (start..end, item)).collect()
}

/// `None` if `line` is a bullet inside the previous agent's description.
fn parse_entry(line: &str, definition: &Item, settings: &RequestSettings) -> Option<Item> {
    let create_entry =
        |agent: &str, plugin| Item::new(definition.category, create_agent_source(agent, plugin), agent, ItemKind::Text);
    let mut names = line.match_indices(": ").map(|(end, _)| &line[..end]);
    let first_name = names.clone().next()?;
    match &settings.definitions {
        Some(definitions)
            if let Some((agent, plugin)) = names.find_map(|name| definitions.subagents.get_key_value(name)) =>
        {
            Some(create_entry(agent, Some(plugin)))
        }
        _ if BUILT_IN_AGENTS.contains(&first_name) => Some(definition.clone()),
        Some(_) => None,
        // Without the agents' names, a bullet's text could become a label.
        None => Some(Item::new(definition.category, Source::UNKNOWN, "Subagent list", ItemKind::Text)),
    }
}
