//! A range of a file that is in the window more than once.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Finding, Problem, RuleContext, cost, sum_tokens};
use crate::analysis::Entry;
use crate::model::{ItemKind, ItemRole, Source, SourceKind, Tokens};

const MIN_REPEATED_TOKENS: Tokens = 500;

pub(super) fn find_repeated_reads(context: RuleContext) -> Vec<Finding> {
    let mut input_hashes: FxHashMap<&str, u64> = FxHashMap::default();
    // Keyed by the hash of the call's input too, because two ranges of one file are not a repeat.
    let mut reads: BTreeMap<(&str, u64), Vec<&Entry>> = BTreeMap::new();
    for entry in context.window.entries.iter().filter(|entry| entry.item.role == Some(ItemRole::FileRead)) {
        let call = entry.item.tool.as_ref().and_then(|tool| tool.call.as_deref());
        let Some((call, path)) = call.zip(entry.item.get_path()) else { continue };
        match (&entry.item.kind, input_hashes.get(call)) {
            (ItemKind::Call, _) => drop(input_hashes.insert(call, entry.item.hash_content())),
            (ItemKind::Output, Some(&input_hash)) => reads.entry((path, input_hash)).or_default().push(entry),
            _ => {}
        }
    }
    let build_finding = |((path, _), entries): ((&str, u64), Vec<&Entry>)| {
        let older_copies = &entries[..entries.len() - 1];
        let cost = cost::compute_total_cost(context, older_copies);
        let finding = Finding::new(
            Problem::RepeatedRead,
            &Source::from_name(SourceKind::File, path),
            sum_tokens(older_copies),
            &entries,
        );
        (finding.tokens >= MIN_REPEATED_TOKENS).then_some(Finding { cost, ..finding })
    };
    reads.into_iter().filter_map(build_finding).collect()
}
