//! A skill that is listed from two directories, or loaded twice.

use std::collections::BTreeMap;

use super::{Finding, Problem, RuleContext, cost, list_items, sum_tokens};
use crate::analysis::Entry;
use crate::model::{ItemKind, Source, SourceKind};
use crate::opencode::split::get_skill_directory;

pub(super) fn find_duplicate_skills(context: RuleContext) -> Vec<Finding> {
    let mut copies: BTreeMap<(&Source, bool), Vec<&Entry>> = BTreeMap::new();
    for entry in context.window.iter_injections().filter(|entry| entry.item.source.kind == SourceKind::Skill) {
        copies.entry((&entry.item.source, entry.item.kind == ItemKind::LoadedSkill)).or_default().push(entry);
    }
    let build_finding = |((source, is_loaded), mut entries): ((&Source, bool), Vec<&Entry>)| {
        // A permission rule may match the id or the name, so the copy whose id is the name has to stay.
        entries.sort_by_key(|entry| get_skill_directory(&entry.item) != Some(&entry.item.name));
        let duplicates = entries.get(1..).filter(|duplicates| !duplicates.is_empty())?;
        let cost = cost::compute_total_cost(context, duplicates);
        let is_removable = |entry: &&Entry| {
            let is_in_use = |id| context.project.history.usage_set.is_skill_used(id);
            entry.item.kind != entries[0].item.kind && get_skill_directory(&entry.item).is_some_and(|id| !is_in_use(id))
        };
        let is_separable = !is_loaded && duplicates.iter().all(is_removable);
        let snippet = is_separable.then(|| context.snippets.deny_skill_copies(&list_items(duplicates))).flatten();
        Some(Finding {
            cost,
            snippet,
            ..Finding::new(Problem::DuplicateSkill, source, sum_tokens(duplicates), &entries)
        })
    };
    copies.into_iter().filter_map(build_finding).collect()
}
