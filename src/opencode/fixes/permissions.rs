//! Snippets that remove servers, tools and skills.
//!
//! Each adds `deny` rules under `permission`, which 1.x and 2.x both load, and overwrites no existing rule. 1.x
//! deep-merges its config files, so a key that another file also has would replace or reorder that file's rule.

use std::collections::BTreeMap;

use super::{ConfigEdit, EditOperation, Snippet, SnippetBuilder};
use crate::model::{Item, ItemKind, MajorVersion};
use crate::opencode::built_ins::{BUILT_IN_NAMESPACES, is_built_in_permission, iter_built_in_permissions};
use crate::opencode::split::to_tool_prefix;

/// A trailing ` *` is optional in opencode's wildcards, so `NAME *` matches `NAME` and is a different key.
const ALIAS_SUFFIX: &str = " *";
/// Not `skill`: on 1.x a map there replaces a global `"skill": "ask"`, on every machine that loads the file.
const SKILL_KEY: &str = "skill *";

/// The existing `permission` settings that a snippet must preserve.
#[derive(Clone, Debug, Default)]
pub struct PermissionConfig {
    /// The value of `permission` in the project's config file, if it is a string such as `"ask"`.
    pub default_action: Option<String>,
    /// The keys of `permission` in all config files, and whether every value of the key is a map.
    pub keys: BTreeMap<String, bool>,
}

impl SnippetBuilder<'_> {
    /// Denies the server's tools. Its prompts and resources stay available, and its config entry is never copied.
    pub fn deny_server(&self, server: &str, items: &[&Item]) -> Option<Snippet> {
        let prefix = to_tool_prefix(server) + "_";
        let plugin_tools = self.settings.tool_owners.keys().map(|name| to_tool_prefix(name));
        let other_servers = self.settings.servers.iter().map(String::as_str).filter(|name| *name != server);
        let mut other_names = self
            .list_other_tools(items)
            .chain(plugin_tools)
            .chain(other_servers.chain(BUILT_IN_NAMESPACES).map(|name| to_tool_prefix(name) + "_"))
            .chain(iter_built_in_permissions().map(str::to_owned));
        if !other_names.any(|name| name.starts_with(&prefix)) {
            return self.deny_keys(vec![prefix + "*"]);
        }
        // `git_*` would deny the server `git_hub` too, so each tool is named, provided that all are listed.
        let tools: Vec<&Item> = items.iter().copied().filter(|item| item.tool.is_some()).collect();
        items.iter().all(|item| item.count_unlisted_tools().is_none()).then(|| self.deny_tools(&tools))?
    }

    /// `None` if a rule would also match a tool that is not in `tools`.
    pub fn deny_tools(&self, tools: &[&Item]) -> Option<Snippet> {
        let keys: Vec<String> = tools.iter().map(|tool| to_tool_prefix(&tool.name)).collect();
        let is_shared = keys.iter().any(|key| is_built_in_permission(key))
            || self.list_other_tools(tools).any(|name| keys.contains(&name));
        if is_shared { None } else { self.deny_keys(keys) }
    }

    pub fn deny_skills(&self, skills: &[&Item]) -> Option<Snippet> {
        if self.config.permissions.keys.get(SKILL_KEY) == Some(&false) {
            return None;
        }
        let build_edit = |skill: &&Item| {
            let pattern = match &skill.kind {
                ItemKind::SkillListing { location: Some(id) } if self.matches_skills_by_id() => id,
                _ => &skill.name,
            };
            let is_literal = !pattern.contains(['*', '?', '{']);
            is_literal.then(|| build_deny_edit(&["permission", SKILL_KEY, pattern]))
        };
        self.build_snippet(skills.iter().map(build_edit).collect::<Option<_>>()?)
    }

    /// Denies `copies`, and keeps another skill with the same name.
    pub fn deny_skill_copies(&self, copies: &[&Item]) -> Option<Snippet> {
        self.matches_skills_by_id().then(|| self.deny_skills(copies))?
    }

    /// A rule matches a skill's name on 1.x, and its id on 2.x.
    fn matches_skills_by_id(&self) -> bool {
        self.settings.host.major_version == MajorVersion::V2
    }

    /// The permission names of the request's tools and Code Mode namespaces, except `excluded_items`.
    fn list_other_tools(&self, excluded_items: &[&Item]) -> impl Iterator<Item = String> {
        self.injections
            .iter()
            .filter(|item| item.tool.is_some() || item.is_namespace_heading())
            .filter(|item| !excluded_items.iter().any(|excluded| std::ptr::eq(*excluded, **item)))
            .map(|item| to_tool_prefix(&item.name))
    }

    fn deny_keys(&self, keys: Vec<String>) -> Option<Snippet> {
        let build_edit = |key: String| {
            let alias = key.clone() + ALIAS_SUFFIX;
            let new_key = [key, alias].into_iter().find(|key| !self.config.permissions.keys.contains_key(key))?;
            Some(build_deny_edit(&["permission", &new_key]))
        };
        self.build_snippet(keys.into_iter().map(build_edit).collect::<Option<_>>()?)
    }

    fn build_snippet(&self, mut edits: Vec<ConfigEdit>) -> Option<Snippet> {
        if edits.is_empty() {
            return None;
        }
        // The map replaces the file's string form, so it starts with the equivalent rule.
        if let Some(action) = &self.config.permissions.default_action {
            edits.insert(0, ConfigEdit::new(&["permission", "*"], EditOperation::Set(action.as_str().into())));
        }
        Some(Snippet { file: self.config.file.clone(), edits })
    }
}

fn build_deny_edit(key_path: &[&str]) -> ConfigEdit {
    ConfigEdit::new(key_path, EditOperation::Set("deny".into()))
}
