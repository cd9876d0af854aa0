//! Lines that an instruction file or a plugin repeats from another source.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Finding, Problem, RuleContext, cost, get_body};
use crate::analysis::Entry;
use crate::model::{Category, Source, SourceKind, Tokens};

/// Shorter lines, such as headings and fences, occur in unrelated files.
const MIN_LINE_LENGTH: usize = 24;
const MIN_DUPLICATE_TOKENS: Tokens = 100;

pub(super) fn find_duplicate_texts(context: RuleContext) -> Vec<Finding> {
    let mut first_sources: FxHashMap<&str, &Source> = FxHashMap::default();
    let mut findings = Vec::new();
    let is_prose = |entry: &&Entry| matches!(entry.item.category, Category::Instructions | Category::Extensions);
    for entry in context.window.iter_injections().filter(is_prose) {
        let (source, mut shared_lengths, mut total_length) = (&entry.item.source, BTreeMap::<&Source, usize>::new(), 0);
        for line in get_body(entry).lines().map(str::trim).filter(|line| line.len() >= MIN_LINE_LENGTH) {
            let first_source = *first_sources.entry(line).or_insert(source);
            *shared_lengths.entry(first_source).or_default() += line.len();
            total_length += line.len();
        }
        shared_lengths.remove(source);
        let Some((&original, &length)) = shared_lengths.iter().max_by_key(|(_, length)| **length) else { continue };
        let tokens = entry.tokens * length as Tokens / total_length as Tokens;
        if tokens >= MIN_DUPLICATE_TOKENS || length == total_length && source.kind == SourceKind::File {
            let finding = Finding::new(Problem::DuplicateText(original.clone()), source, tokens, &[entry]);
            findings.push(Finding { cost: cost::compute_entry_cost(context, entry, tokens), ..finding });
        }
    }
    findings
}
