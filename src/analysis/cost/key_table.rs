//! The cost key of each item of a session.

use std::path::{Component, Path, PathBuf};

use rustc_hash::FxHashMap;

use super::{CostKey, CostSource};
use crate::analysis::{Analysis, CacheBreak, CacheBreakCause, Entry};
use crate::model::{Category, Item, ItemKind, Source, SourceKind};
use crate::opencode::split::find_tool_owner;

/// An index into [`KeyTable::keys`].
pub(super) type KeyIndex = u32;

#[derive(Default)]
pub(super) struct KeyTable {
    pub keys: Vec<CostKey>,
    indices: FxHashMap<CostKey, KeyIndex>,
}

impl KeyTable {
    pub fn intern_key(&mut self, key: CostKey) -> KeyIndex {
        *self.indices.entry(key).or_insert_with_key(|key| {
            self.keys.push(key.clone());
            self.keys.len() as KeyIndex - 1
        })
    }
}

pub(super) fn build_item_key(analysis: &Analysis, item: &Item) -> CostKey {
    let is_tool_use = matches!(item.category, Category::ToolCalls | Category::ToolOutput);
    let tool = item.tool.as_ref().map(|tool| tool.name.clone());
    let source = match (&tool, analysis.steps.get(item.first_request - 1)) {
        (Some(tool), Some(step)) if is_tool_use => {
            let (_, mut owner) = find_tool_owner(tool, &step.settings);
            if owner.kind != SourceKind::Opencode {
                owner = find_definition_source(analysis, tool).unwrap_or(owner);
            }
            match to_named_source(&owner).filter(|_| owner.name.is_some()) {
                Some(source) => source,
                None if item.kind == ItemKind::Call => CostSource::ToolCalls(tool.clone()),
                None => CostSource::ToolOutput(tool.clone()),
            }
        }
        _ if item.category == Category::Unattributed => CostSource::Category(item.category),
        _ => to_named_source(&item.source).unwrap_or(CostSource::Category(item.category)),
    };
    let instruction_file = item.source.name.as_deref().filter(|_| item.source.kind == SourceKind::File);
    let file = item.get_path().or(instruction_file);
    CostKey {
        source,
        category: Some(item.category),
        tool,
        command: item.command.clone(),
        file: file.map(|path| resolve_path(&analysis.conversation.session.directory, path)),
    }
}

/// Only the definition's source has `via`, and a numbers-only export has no other record of a tool's owner.
fn find_definition_source(analysis: &Analysis, tool_name: &str) -> Option<Source> {
    let mut definitions =
        analysis.items.iter().filter(|item| matches!(item.category, Category::McpTools | Category::CustomTools));
    let definition = definitions.find(|item| item.tool.as_ref().is_some_and(|tool| tool.name == tool_name))?;
    Some(definition.source.clone())
}

/// The key of the injected item that broke the cache, or else that of the cause.
pub(super) fn build_break_key(analysis: &Analysis, cache_break: &CacheBreak) -> CostKey {
    if let CacheBreakCause::Trimmed(trim) = &cache_break.cause {
        return CostKey::from_source(CostSource::Named(trim.plugin.clone()));
    }
    match get_breaking_entry(cache_break).filter(|entry| entry.item.category.is_injection()) {
        Some(entry) => build_item_key(analysis, &entry.item),
        None => CostKey::from_source(CostSource::CacheBreak(cache_break.cause.get_id().to_owned())),
    }
}

pub(super) fn get_breaking_entry(cache_break: &CacheBreak) -> Option<&Entry> {
    if let CacheBreakCause::Changed(_, entry) = &cache_break.cause { Some(entry) } else { None }
}

fn to_named_source(source: &Source) -> Option<CostSource> {
    let source = source.to_responsible_source();
    (!matches!(source.kind, SourceKind::Opencode | SourceKind::Conversation)).then_some(CostSource::Named(source))
}

/// Gives a file one name, whether a call's path was absolute or relative. It does not read the file system.
fn resolve_path(directory: &Path, path: &str) -> String {
    if path.contains("://") || path.starts_with('~') || !directory.is_absolute() {
        return path.to_owned();
    }
    let mut resolved = PathBuf::new();
    for component in directory.join(path).components() {
        match component {
            Component::ParentDir => drop(resolved.pop()),
            component => resolved.push(component),
        }
    }
    resolved.to_string_lossy().into_owned()
}
