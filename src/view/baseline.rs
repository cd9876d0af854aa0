//! Rows for the comparison of a session's injections with those of a baseline.

use super::diff::{build_entry_section, build_section};
use super::{BOLD, MUTED, Row, Span, Target, ViewContext, format, header, items};
use crate::analysis::{BaselineDiff, ChangedEntry};

const PARTIAL_COMPARISON_WARNING: &str = "one side has no capture, so only instruction files and skills are \
    compared. opencode 1.x does not store those, so they are read as they are on disk now";

pub fn list_warnings(baseline_diff: &BaselineDiff) -> Vec<&'static str> {
    Vec::from_iter(baseline_diff.is_partial.then_some(PARTIAL_COMPARISON_WARNING))
}

/// Each side's request, size and diagnostics.
pub fn build_heading(
    baseline: ViewContext,
    current: ViewContext,
    baseline_diff: &BaselineDiff,
    width: usize,
) -> Vec<Row> {
    let options = current.options;
    let mut rows = Vec::new();
    for (label, context, tokens) in
        [("Baseline", baseline, baseline_diff.tokens_before), ("Current", current, baseline_diff.tokens_after)]
    {
        let step = &context.window.step;
        let fields = [
            Span::new(format!("{label}: {}", header::get_title(&context.analysis.conversation)), BOLD),
            Span::from(step.settings.model.id.clone()),
            Span::from(step.settings.agent.as_ref().map_or_default(|agent| format!("agent {agent}"))),
            Span::new(format!("request {}", step.number), MUTED),
            Span::from(format!("{} tokens", options.format_estimate(tokens))),
        ];
        let fields = fields.into_iter().filter(|field| !field.content.is_empty());
        rows.extend(options.join_fields(fields.map(|field| vec![field]).collect(), width));
        rows.extend(header::build_diagnostic_rows(context, width));
    }
    rows.extend(header::build_warning_rows(&list_warnings(baseline_diff), options, width));
    rows
}

pub fn build_rows(baseline: ViewContext, current: ViewContext, baseline_diff: &BaselineDiff, width: usize) -> Vec<Row> {
    let (options, diff) = (current.options, &baseline_diff.diff);
    let build_change_row = |change: &ChangedEntry| {
        let growth = format::format_growth(change.compute_content_growth());
        let size_text = format!("{growth} {:>6}", options.format_estimate(change.after.tokens));
        let line = items::build_line(current, &change.after.item, size_text, width);
        Row::new(line, Target::Change { before: change.before.id, after: change.after.id })
    };
    let changed_rows = diff.changed.iter().map(build_change_row).collect();
    let changed_growth = format::format_growth(diff.changed.iter().map(ChangedEntry::compute_content_growth).sum());
    [
        vec![Row::new_blank()],
        options.join_fields(build_summary_fields(baseline_diff), width),
        build_section(options, "Changed", changed_growth, changed_rows, width),
        build_entry_section(current, "Added", &diff.added, width),
        build_entry_section(baseline, "Removed", &diff.removed, width),
    ]
    .concat()
}

fn build_summary_fields(baseline_diff: &BaselineDiff) -> Vec<Vec<Span<'static>>> {
    let BaselineDiff { diff, tokens_before, tokens_after, .. } = baseline_diff;
    let growth = baseline_diff.sum_growth();
    let summary = match diff.added.len() + diff.removed.len() + diff.changed.len() {
        0 => "No difference".to_owned(),
        _ => format!("{} tokens", format::format_growth(growth)),
    };
    let kept = format!("{} unchanged", format::format_count(diff.kept.len(), "item"));
    let mut fields = vec![vec![Span::new(summary, BOLD)], vec![Span::new(kept, MUTED)]];
    let counting_difference = *tokens_after as i64 - *tokens_before as i64 - growth;
    // A difference under 1% is rounding.
    if counting_difference.unsigned_abs() * 100 > *tokens_after {
        let text = format!("{} from counting the same text differently", format::format_growth(counting_difference));
        fields.push(vec![Span::new(text, MUTED)]);
    }
    fields
}
