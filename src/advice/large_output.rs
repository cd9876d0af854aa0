//! Large tool results that are still in the window.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::{Finding, Problem, RuleContext, cost, sum_tokens};
use crate::analysis::Entry;
use crate::model::{ItemKind, Source, Tokens};

const MIN_OUTPUT_TOKENS: Tokens = 10_000;

/// Excludes the outputs in `repeated_reads`, so that no saving is counted twice.
pub(super) fn find_large_outputs(context: RuleContext, repeated_reads: &[Finding]) -> Option<Finding> {
    let excluded_ids: FxHashSet<_> =
        repeated_reads.iter().flat_map(|finding| &finding.entries).map(|entry| entry.id).collect();
    let is_large = |entry: &&Entry| entry.item.kind == ItemKind::Output && entry.tokens >= MIN_OUTPUT_TOKENS;
    let mut outputs: Vec<&Entry> =
        context.window.entries.iter().filter(is_large).filter(|entry| !excluded_ids.contains(&entry.id)).collect();
    outputs.sort_by_key(|entry| Reverse(entry.tokens));
    let finding = Finding::new(Problem::LargeOutput, &Source::CONVERSATION, sum_tokens(&outputs), &outputs);
    (!outputs.is_empty()).then(|| Finding { cost: cost::compute_total_cost(context, &outputs), ..finding })
}
