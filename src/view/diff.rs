//! Rows for the diff between two requests, and for a compaction.

use std::time::Duration;

use similar::TextDiff;

use super::cache;
use super::{
    BOLD, MUTED, PLAIN, RenderOptions, Row, Span, Style, Target, ViewContext, compaction_buffer, format, items,
};
use crate::analysis::{ChangedEntry, Compaction, Diff, Entry};
use crate::model::{CompactionTrigger, ItemKind, Tokens};
use crate::settings::ThemeKey;

/// After this timeout the line diff returns a correct but non-minimal result.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

/// Rows for `compaction` if it is at `diff.to`, otherwise for `diff`.
pub fn build_rows(context: ViewContext, diff: &Diff, compaction: Option<&Compaction>, width: usize) -> Vec<Row> {
    let compaction = compaction.filter(|compaction| compaction.number == diff.to);
    compaction.map_or_else(
        || build_diff_rows(context, diff, width),
        |compaction| build_compaction_rows(context, compaction, width),
    )
}

fn build_diff_rows(context: ViewContext, diff: &Diff, width: usize) -> Vec<Row> {
    let options = context.options;
    let title = format!("Request {} {} {}", diff.from, options.glyphs.arrow, diff.to);
    let growth = format!("{} tokens", format::format_growth(diff.sum_growth()));
    let kept = format!("{} unchanged", format::format_count(diff.kept.len(), "item"));
    let fields = [Span::new(title, BOLD), Span::from(growth), Span::new(kept, MUTED)];
    let mut rows = options.join_fields(fields.map(|field| vec![field]).into(), width);
    if let Some(cache_break) = &context.analysis.steps[diff.to - 1].cache_break {
        let style = options.get_theme_style(ThemeKey::Error);
        let marker = Span::new(format!("{} ", options.glyphs.cache_break), style | BOLD);
        rows.extend(options.wrap_with_prefix(
            marker,
            &cache::describe_break(context, &context.analysis.steps[diff.to - 1], cache_break),
            style,
            width,
        ));
    }
    let (pruned, changed): (Vec<_>, Vec<_>) =
        diff.changed.iter().partition(|change| change.after.item.kind == ItemKind::Pruned);
    let sum_growth = |changes: &[&ChangedEntry]| changes.iter().map(|change| change.get_growth()).sum::<i64>();
    let build_change_row = |change: &&ChangedEntry| {
        let [before, after] = [&change.before, &change.after].map(|entry| options.format_estimate(entry.tokens));
        let line =
            items::build_line(context, &change.after.item, format!("{before} {} {after}", options.glyphs.arrow), width);
        Row::new(line, Target::Change { before: change.before.id, after: change.after.id })
    };
    let changed_rows = changed.iter().map(build_change_row).collect();
    rows.extend(build_section(options, "Changed", format::format_growth(sum_growth(&changed)), changed_rows, width));
    let pruned_rows = pruned.iter().map(|change| items::build_row(context, &change.before, width)).collect();
    rows.extend(build_section(options, "Pruned", format::format_growth(sum_growth(&pruned)), pruned_rows, width));
    rows.extend(build_entry_section(context, "Added", &diff.added, width));
    rows.extend(build_entry_section(context, "Removed", &diff.removed, width));
    rows
}

fn build_compaction_rows(context: ViewContext, compaction: &Compaction, width: usize) -> Vec<Row> {
    let options = context.options;
    let after = options.format_size(compaction.tokens_after, compaction.after_is_estimated);
    let sizes = format!("{} {} {after}", format::format_tokens(compaction.tokens_before), options.glyphs.arrow);
    let title = Span::new(format!("Compaction at request {}", compaction.number), BOLD);
    let mut rows = options.join_fields(vec![vec![title], vec![sizes.into()]], width);
    rows.extend(options.wrap_paragraph(&describe_trigger(compaction, options), PLAIN, width));
    rows.extend(build_entry_section(context, "Summary", &compaction.summary, width));
    rows.extend(build_entry_section(context, "Dropped", &compaction.dropped, width));
    rows.extend(build_entry_section(context, "Kept", &compaction.kept, width));
    rows
}

pub fn describe_trigger(compaction: &Compaction, options: &RenderOptions) -> String {
    let Compaction { tokens_before: before, incoming_tokens: incoming, .. } = *compaction;
    let describe_threshold = |compaction_point: Tokens, size: String| {
        format!(
            "{size} reached the compaction point of {}. {}",
            format::format_limit(compaction_point),
            compaction_buffer::describe_rule(&compaction.limits)
        )
    };
    match (compaction.trigger, compaction.limits.compacts_at) {
        (Some(CompactionTrigger::Manual), _) => "It was asked for.".to_owned(),
        (Some(CompactionTrigger::Overflow), _) => "The provider refused a request as too large.".to_owned(),
        (_, Some(compaction_point)) if before >= compaction_point => {
            describe_threshold(compaction_point, format!("The window's {}", format::format_tokens(before)))
        }
        (_, Some(compaction_point)) if before + incoming >= compaction_point => describe_threshold(
            compaction_point,
            format!("{} and {} of new input", format::format_tokens(before), options.format_estimate(incoming)),
        ),
        (Some(CompactionTrigger::Auto), Some(compaction_point)) => {
            format!(
                "By opencode's own estimate, the next request would have reached {}.",
                format::format_limit(compaction_point)
            )
        }
        (Some(CompactionTrigger::Auto), None) => "opencode started it by itself.".to_owned(),
        _ => "What set it off is not known.".to_owned(),
    }
}

pub(super) fn build_entry_section(context: ViewContext, title: &str, entries: &[Entry], width: usize) -> Vec<Row> {
    let total = context.options.format_estimate(entries.iter().map(|entry| entry.tokens).sum());
    build_section(
        context.options,
        title,
        total,
        entries.iter().map(|entry| items::build_row(context, entry, width)).collect(),
        width,
    )
}

pub(super) fn build_section(
    options: &RenderOptions,
    title: &str,
    total: String,
    rows: Vec<Row>,
    width: usize,
) -> Vec<Row> {
    if rows.is_empty() {
        return rows;
    }
    let fields = format!(" {}{}{total}", format::format_count(rows.len(), "item"), options.glyphs.separator);
    let heading = options.build_line([Span::new(title, BOLD), Span::new(fields, MUTED)], width);
    [Row::new_blank(), heading.into()].into_iter().chain(rows).collect()
}

/// The changed lines as a unified diff. The result contains session content.
pub fn format_unified_diff(change: &ChangedEntry) -> String {
    let (before, after) = (items::get_content(&change.before.item), items::get_content(&change.after.item));
    // Only one side has content, so a diff would show all of its lines as changed.
    if change.before.item.metadata.is_some() {
        return before.to_string();
    }
    if before == after || change.after.item.metadata.is_some() {
        return after.to_string();
    }
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(&*before, &*after);
    diff.unified_diff().missing_newline_hint(false).to_string()
}

/// The style of one line of [`format_unified_diff`].
pub fn get_line_style(line: &str, options: &RenderOptions) -> Style {
    match line.as_bytes().first() {
        Some(b'+') => options.get_theme_style(ThemeKey::Success),
        Some(b'-') => options.get_theme_style(ThemeKey::Error),
        Some(b'@') => MUTED,
        _ => PLAIN,
    }
}
