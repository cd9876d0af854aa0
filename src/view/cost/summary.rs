//! The text above and below a report's table.

use super::labels::format_date;
use super::{
    CostContext, Label, compute_change, format_change, format_share, format_with_unit, get_measure_title,
    has_distinct_list_price, is_new_row,
};
use crate::analysis::cost::{Amount, CostQuery, CostReport, CostWarning, Grouping, Measure, Period};
use crate::session::CostScope;
use crate::settings::ThemeKey;
use crate::view::{BOLD, MUTED, PLAIN, RenderOptions, Row, Span, UNDERLINED, format, measure_spans};

/// Below this share of named cost, the report gives the step that names more.
const MIN_NAMED_RATIO: f64 = 0.95;
const MAX_WARNING_COUNT: usize = 2;
const PROGRESS_BAR_WIDTH: usize = 20;

/// The scope, the rows in `path` that the user descended through, the period and, given `report`, its counts.
pub fn build_heading(
    context: CostContext,
    path: &[&Label],
    query: &CostQuery,
    report: Option<&CostReport>,
    width: usize,
) -> Vec<Row> {
    let scope = Label::from_name(match context.scope {
        CostScope::Project(_) => context.project.file_name().unwrap_or(context.project.as_os_str()).to_string_lossy(),
        CostScope::All => "All projects".into(),
        CostScope::Session(id) => format!("Session {id}").into(),
    });
    let labels: Vec<&Label> = std::iter::once(&scope).chain(path.iter().copied()).collect();
    let (last, separator) = (labels[path.len()], format!(" {} ", context.options.glyphs.closed));
    let build_path = |start: usize| {
        let omitted = (start > 0).then_some(context.options.glyphs.ellipsis);
        let names = omitted.into_iter().chain(labels[start..path.len()].iter().map(|label| label.name.as_str()));
        let mut spans: Vec<Span> = names.flat_map(|name| [name.into(), Span::new(&separator, MUTED)]).collect();
        spans.push(Span::new(&last.name, BOLD));
        spans
    };
    let path = (0..labels.len()).map(build_path).find(|spans| measure_spans(spans) <= width);
    let path = path.unwrap_or_else(|| vec![last.build_spans(context, width).remove(0).merge_style(BOLD)]);
    let mut fields = vec![path, vec![format_period(&query.period, context.options).into()]];
    if let Some(report) = report {
        fields.push(vec![Span::new(format::format_count(report.session_count, "session"), MUTED)]);
        // Under a filter on items, `request_count` is only an upper bound.
        if !query.filters.iter().any(|filter| filter.grouping.needs_breakdown()) {
            fields.push(vec![Span::new(format::format_count(report.request_count, "request"), MUTED)]);
        }
    }
    context.options.join_fields(fields, width)
}

fn format_period(period: &Period, options: &RenderOptions) -> String {
    let today = period.to_date(options.now);
    let until = match period.until.year() == today.year() {
        true => format_date(period.until),
        false => format!("{} {}", format_date(period.until), period.until.year()),
    };
    let format_days = |count: i32| format::format_count(count as usize, "day");
    match (period.count_days(), period.until == today) {
        (None, true) => "all time".to_owned(),
        (None, false) => format!("until {until}"),
        (Some(1), true) => "today".to_owned(),
        (Some(1), false) => until,
        (Some(count), true) => format!("last {}", format_days(count)),
        (Some(count), false) => format!("{} to {until}", format_days(count)),
    }
}

/// The billed amount, the list price and the tokens of `amount`. The one that `measure` selects is bold.
pub(super) fn build_amount_fields(amount: &Amount, measure: Measure) -> Vec<Vec<Span<'static>>> {
    let build_figure =
        |figure: String, own_measure| Span::new(figure, if own_measure == measure { BOLD } else { PLAIN });
    let billed = match amount.billed > 0.0 {
        true => vec!["billed ".into(), build_figure(format::format_cost(amount.billed), Measure::Billed)],
        false => vec!["nothing billed".into()],
    };
    let list_price = (measure == Measure::ListPrice || has_distinct_list_price(amount))
        .then(|| vec!["list price ".into(), build_figure(format::format_cost(amount.list_price), Measure::ListPrice)]);
    let tokens = (amount.tokens > 0)
        .then(|| vec![build_figure(format::format_tokens(amount.tokens), Measure::Tokens), " tokens".into()]);
    [Some(billed), list_price, tokens].into_iter().flatten().collect()
}

/// `+$4.20 on the 30 days before`.
pub(super) fn format_comparison(report: &CostReport, change: f64) -> Option<String> {
    let days = match report.query.period.count_days()? {
        1 => "day".to_owned(),
        count => format::format_count(count as usize, "day"),
    };
    Some(match format_change(report.measure, change) {
        Some(change) => format!("{} vs the {days} before", format_with_unit(report.measure, &change)),
        None => format!("same as the {days} before"),
    })
}

pub fn build_totals(report: &CostReport, options: &RenderOptions, width: usize) -> Vec<Row> {
    if report.rows.is_empty() {
        return Vec::new();
    }
    let (measure, mut fields) = (report.measure, build_amount_fields(&report.total, report.measure));
    let change = report.previous.map(|previous| measure.get_value(&report.total) - measure.get_value(&previous));
    fields.extend(change.and_then(|change| format_comparison(report, change)).map(|text| vec![Span::new(text, MUTED)]));
    options.join_fields(fields, width)
}

/// What grew most, what ranks the rows if it is not the billed amount, and how much of the total is named.
pub fn build_conclusions(context: CostContext, report: &CostReport, width: usize) -> Vec<Row> {
    let (options, measure, mut rows) = (context.options, report.measure, Vec::new());
    if let Some(row) = report.find_largest_growth().filter(|_| report.rows.len() > 1)
        && let Some(change) = compute_change(measure, row).and_then(|change| format_change(measure, change))
    {
        let name = Label::from_row(context, report.query.grouping, row).name;
        let mut text = format!("Grew most: {name}, {}", format_with_unit(measure, &change));
        if is_new_row(report, row) {
            text += &format!(", first seen on {}", format_date(row.first_seen));
        }
        rows.extend(options.wrap_paragraph(&text, options.get_theme_style(ThemeKey::Warning), width));
    }
    let notes = Vec::from_iter([describe_ranking(report), describe_coverage(report)].into_iter().flatten());
    if !notes.is_empty() && !report.rows.is_empty() {
        rows.extend(options.wrap_paragraph(&notes.join(" "), MUTED, width));
    }
    rows
}

fn describe_ranking(report: &CostReport) -> Option<String> {
    let Amount { billed, list_price, .. } = report.total;
    let text = match report.measure {
        Measure::Billed => return None,
        Measure::ListPrice if billed > 0.0 => "Ranked by list price, which is not money paid.",
        Measure::ListPrice => "Nothing was billed: ranked by list price, which is not money paid.",
        Measure::Tokens if billed > 0.0 || list_price > 0.0 => "Ranked by tokens.",
        Measure::Tokens => "Nothing was billed and no price is known: ranked by tokens.",
    };
    Some(text.to_owned())
}

fn describe_coverage(report: &CostReport) -> Option<String> {
    let named =
        report.named.filter(|_| report.query.filters.iter().all(|filter| !filter.grouping.needs_breakdown()))?;
    let [named, captured, total] =
        [named, report.captured, report.total].map(|amount| report.measure.get_value(&amount));
    let subject = if report.measure == Measure::Billed { "bill" } else { get_measure_title(report.measure) };
    let mut text = format!("Named: {} of the {subject}.", format_share(named, total));
    if named < total * MIN_NAMED_RATIO && captured < total * MIN_NAMED_RATIO {
        text += &format!(" Captured: {}. `context-view install` captures new sessions.", format_share(captured, total));
    }
    Some(text)
}

/// The first warnings in short form, so that they leave room for the list.
pub fn list_short_warnings(report: &CostReport) -> Vec<String> {
    let format_warning = |warning: &CostWarning| match warning {
        CostWarning::UnpricedModels(models) if models.len() > 1 => format!("no list price for {} models", models.len()),
        warning => warning.to_string(),
    };
    let mut warnings = Vec::from_iter(report.warnings.iter().take(MAX_WARNING_COUNT).map(format_warning));
    let omitted_count = report.warnings.len() - warnings.len();
    if omitted_count > 0 {
        warnings
            .push(format!("{}: see `context-view cost --plain`", format::format_count(omitted_count, "more warning")));
    }
    warnings
}

/// `groupings` with `current` highlighted, or `None` if they exceed `width`.
pub fn build_grouping_row(
    groupings: &[Grouping],
    current: Grouping,
    options: &RenderOptions,
    width: usize,
) -> Option<Row> {
    let highlight = options.get_theme_style(ThemeKey::Accent) | BOLD | UNDERLINED;
    let mut spans = vec![Span::new("by", MUTED)];
    for &grouping in groupings {
        let gap = if spans.len() == 1 { " " } else { "  " };
        spans.extend([gap.into(), Span::new(grouping.get_id(), if grouping == current { highlight } else { MUTED })]);
    }
    (measure_spans(&spans) <= width).then(|| options.build_line(spans, width).into())
}

pub fn build_progress_row(completed_count: usize, total_count: usize, options: &RenderOptions, width: usize) -> Row {
    let [completed, total] = [completed_count, total_count].map(|count| format::format_integer(count as u64));
    let text = format!("Read {completed} of {total} sessions ");
    let bar_width = width.saturating_sub(text.len()).min(PROGRESS_BAR_WIDTH);
    let filled_width = (bar_width * completed_count / total_count.max(1)).min(bar_width);
    let style = options.get_theme_style(ThemeKey::Warning);
    let spans = [
        Span::new(text, style),
        Span::new(options.glyphs.bar_used.repeat(filled_width), style),
        Span::new(options.glyphs.bar_free.repeat(bar_width - filled_width), MUTED),
    ];
    options.build_line(spans, width).into()
}
