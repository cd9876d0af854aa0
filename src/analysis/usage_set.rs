//! Which tools, MCP servers and skills a conversation has used. An ambiguous reference counts as a use.

use std::collections::BTreeSet;

use super::Analysis;
use crate::model::{Item, ItemKind, Source, SourceKind, ToolUse};
use crate::opencode::split::{find_uses, get_skill_directory, normalize_name, to_tool_prefix};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct UsageSet {
    uses: BTreeSet<ToolUse>,
    /// The MCP servers and plugins with a tool that was called by its own name.
    owners: BTreeSet<Source>,
}

impl UsageSet {
    /// Covers all requests, so a call that compaction dropped still counts. Subagents have their own.
    pub fn from_analysis(analysis: &Analysis) -> UsageSet {
        UsageSet::from_items(analysis.items.iter().map(|item| &**item))
    }

    pub fn from_items<'a>(items: impl Iterator<Item = &'a Item> + Clone) -> UsageSet {
        let mut usage_set = UsageSet { uses: items.clone().flat_map(find_uses).collect(), owners: BTreeSet::new() };
        let called_items = items.filter(|item| usage_set.is_item_used(item) == Some(true) && item.tool.is_some());
        usage_set.owners = called_items.map(|item| Source { via: None, ..item.source.clone() }).collect();
        usage_set
    }

    pub fn merge_set(&mut self, other: UsageSet) {
        self.uses.extend(other.uses);
        self.owners.extend(other.owners);
    }

    /// Whether a tool's definition or a skill's entry in the list was used. `None` for any other item.
    pub fn is_item_used(&self, item: &Item) -> Option<bool> {
        match (&item.kind, &item.tool) {
            (ItemKind::Definition, Some(tool)) => Some(self.uses.contains(&ToolUse::Tool(normalize_name(&tool.name)))),
            (ItemKind::Signature, Some(tool)) => Some(self.is_path_used(&tool.name)),
            (ItemKind::SkillListing { .. }, _) => Some(
                self.is_skill_used(&item.name)
                    || get_skill_directory(item).is_some_and(|directory| self.is_skill_used(directory)),
            ),
            _ => None,
        }
    }

    /// Whether any of the server's tools or resources was used, one that the catalogue does not show included.
    pub fn is_server_used(&self, server: &str) -> bool {
        let prefix = normalize_name(&to_tool_prefix(server));
        self.owners.contains(&Source::from_name(SourceKind::Mcp, server))
            || self.is_path_used(&prefix)
            || [prefix, String::new()].into_iter().any(|name| self.uses.contains(&ToolUse::Resource(name)))
    }

    /// Whether a tool was called whose name starts as the server's do. It needs no definition to have been seen.
    pub fn may_have_used_server(&self, server: &str) -> bool {
        let prefix = normalize_name(&to_tool_prefix(server)) + "_";
        self.is_server_used(server)
            || self.uses.iter().any(|tool_use| matches!(tool_use, ToolUse::Tool(name) if name.starts_with(&prefix)))
    }

    pub fn is_skill_used(&self, name: &str) -> bool {
        self.uses.contains(&ToolUse::Skill(normalize_name(name)))
    }

    /// Whether code referenced the Code Mode `path`, an ancestor or a descendant.
    fn is_path_used(&self, path: &str) -> bool {
        let path = normalize_name(path);
        let is_overlapping = |used_path: &str| is_path_prefix(used_path, &path) || is_path_prefix(&path, used_path);
        self.uses.iter().any(|tool_use| matches!(tool_use, ToolUse::Path(used_path) if is_overlapping(used_path)))
    }
}

fn is_path_prefix(prefix: &str, path: &str) -> bool {
    prefix.is_empty() || path.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{Category, ItemRole, Tool};

    fn create_item(kind: ItemKind, tool: &str, text: &str) -> Item {
        let tool = Some(Tool { name: tool.into(), call: None });
        Item { tool, text: text.into(), ..Item::new(Category::ToolCalls, Source::CONVERSATION, "", kind) }
    }

    fn list_used_servers(code: &str) -> String {
        let usage_set =
            UsageSet::from_items([create_item(ItemKind::Call, "execute", &json!({ "code": code }).to_string())].iter());
        ["git", "git_hub", "my wiki"]
            .into_iter()
            .filter(|name| usage_set.is_server_used(name))
            .collect::<Vec<_>>()
            .join(",")
    }

    #[test]
    fn code_uses_the_servers_that_it_names() {
        for (code, expected) in [
            ("return await tools.git.log({})", "git"),
            ("await tools['git_hub'][\"list-issues\"]({})", "git_hub"),
            ("const wiki = tools.my_wiki; wiki.find({})", "my wiki"),
            ("tools.git[name]({})", "git"),
            ("const { git, my_wiki: wiki } = tools; git.log({})", "git,my wiki"),
            ("tools.opencode.read_mcp_resource({ server: 'my wiki', uri })", "my wiki"),
            ("return search({ query: 'git tools' })", ""),
            ("// list the tools\nreturn [Object.keys(tools), result.tools, mytools.git]", ""),
        ] {
            assert_eq!(list_used_servers(code), expected, "{code}");
        }
    }

    #[test]
    fn dynamic_access_may_have_used_any_server() {
        for code in [
            "const all = tools; all.git.log({})",
            "tools[name].log({})",
            "tools[`${name}`].log({})",
            "tools?.git?.log({})",
            "await tools\n  .git.log({})",
            "const { git, ...rest } = tools",
            "const { git: { log }, [name]: other } = tools",
            "const { a: { b } } = tools",
            "run({ ...tools })",
            "globalThis['tools'].git.log({})",
            "tools.opencode.read_mcp_resource({ server, uri })",
        ] {
            assert_eq!(list_used_servers(code), "git,git_hub,my wiki", "{code}");
        }
    }

    #[test]
    fn a_direct_call_counts_for_the_server_that_defines_the_tool() {
        let create_definition = |server, tool| Item {
            source: Source::from_name(SourceKind::Mcp, server),
            ..create_item(ItemKind::Definition, tool, "")
        };
        let items = [
            create_definition("git", "git_log"),
            create_definition("git_hub", "git_hub_log"),
            create_item(ItemKind::Call, "git_hub_log", "{}"),
        ];
        let usage_set = UsageSet::from_items(items.iter());
        assert_eq!((usage_set.is_server_used("git"), usage_set.is_server_used("git_hub")), (false, true));
        assert_eq!(items.each_ref().map(|item| usage_set.is_item_used(item)), [Some(false), Some(true), None]);
    }

    #[test]
    fn a_skill_counts_when_the_user_invokes_it_or_its_file_is_read() {
        let pasted = Item::new(
            Category::Skills,
            Source::from_name(SourceKind::Skill, "release"),
            "release (loaded)",
            ItemKind::LoadedSkill,
        );
        let read = Item {
            role: Some(ItemRole::FileRead),
            path: Some("/skills/review/SKILL.md".into()),
            ..create_item(ItemKind::Call, "read", "{}")
        };
        let usage_set = UsageSet::from_items([pasted, read].iter());
        assert_eq!(["release", "review", "deploy"].map(|name| usage_set.is_skill_used(name)), [true, true, false]);
    }
}
