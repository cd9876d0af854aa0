//! The rows of a cost report, for `context-view cost` and for the Cost tab.

pub mod chart;
pub mod detail;
mod labels;
pub mod summary;
mod table;

use std::path::Path;

pub use labels::Label;
pub use table::Table;

use super::{MUTED, NameFormatter, RenderOptions, Row, format, header};
use crate::analysis::cost::{Amount, CostReport, CostRow, Grouping, Measure, RowKey};
use crate::session::CostScope;

const MAX_PRINTED_WIDTH: usize = 110;
const MAX_PRINTED_ROW_COUNT: usize = 15;
const PRINTED_CHART_HEIGHT: usize = 4;
/// The relative difference below which the list price repeats the billed amount.
const MIN_LIST_PRICE_DIFFERENCE: f64 = 0.005;

/// What a report covers, with the render options.
#[derive(Clone, Copy)]
pub struct CostContext<'a> {
    pub scope: &'a CostScope,
    /// The project's root. Paths are shown relative to it.
    pub project: &'a Path,
    pub options: &'a RenderOptions,
}

impl<'a> CostContext<'a> {
    fn get_name_formatter(self) -> NameFormatter<'a> {
        // Across projects, a relative path is ambiguous.
        let project = if *self.scope == CostScope::All { Path::new("") } else { self.project };
        NameFormatter { options: self.options, project }
    }
}

/// The printed report.
pub fn build_report(context: CostContext, report: &CostReport, width: usize) -> Vec<Row> {
    let (options, width) = (context.options, width.min(MAX_PRINTED_WIDTH));
    let mut rows = summary::build_heading(context, &[], &report.query, Some(report), width);
    rows.extend(summary::build_totals(report, options, width));
    let warning_rows = header::build_warning_rows(&report.warnings, options, width);
    if report.rows.is_empty() {
        rows.extend(warning_rows);
        let hint = if *context.scope == CostScope::All { "--since all" } else { "--since all, or --all" };
        rows.extend(options.wrap_paragraph(&format!("No usage in this period. Try {hint}."), MUTED, width));
        return rows;
    }
    // A day's position carries meaning, so days are not summed into one row.
    let limit = if report.query.grouping == Grouping::Day { usize::MAX } else { MAX_PRINTED_ROW_COUNT };
    let sections = [
        chart::build_rows(report, options, width, PRINTED_CHART_HEIGHT),
        Table::from_report(report, width).build_top_rows(context, report, limit),
        [summary::build_conclusions(context, report, width), warning_rows].concat(),
    ];
    for section in sections.into_iter().filter(|section| !section.is_empty()) {
        rows.push(Row::new_blank());
        rows.extend(section);
    }
    rows
}

/// The indices of the rows of `report` in display order, in which [`RowKey::Other`] is last.
pub fn list_row_indices(report: &CostReport) -> Vec<usize> {
    let mut indices = Vec::from_iter(0..report.rows.len());
    indices.sort_by_key(|&index| report.rows[index].key == RowKey::Other);
    indices
}

fn get_measure_title(measure: Measure) -> &'static str {
    match measure {
        Measure::Billed => "billed",
        Measure::ListPrice => "list price",
        Measure::Tokens => "tokens",
    }
}

fn format_value(measure: Measure, value: f64) -> String {
    if measure == Measure::Tokens { format::format_tokens(value as u64) } else { format::format_cost(value) }
}

/// Like [`format_value`], for prose: a list price and a token count name their unit.
fn format_with_unit(measure: Measure, figure: &str) -> String {
    match measure {
        Measure::Billed => figure.to_owned(),
        Measure::ListPrice => format!("{figure} at list price"),
        Measure::Tokens => format!("{figure} tokens"),
    }
}

/// `+$1.20`, `-400k`. `None` for a change below one cent or one token.
fn format_change(measure: Measure, change: f64) -> Option<String> {
    let threshold = if measure == Measure::Tokens { 1.0 } else { 0.0095 };
    let sign = if change > 0.0 { '+' } else { '-' };
    (change.abs() >= threshold).then(|| format!("{sign}{}", format_value(measure, change.abs())))
}

/// `41%`. Only 0 gives `0%`, and only the whole of `total` gives `100%`.
fn format_share(part: f64, total: f64) -> String {
    match part * 100.0 / total.max(f64::MIN_POSITIVE) {
        percent if percent > 0.0 && percent < 0.5 => "<1%".to_owned(),
        99.5..99.999 => ">99%".to_owned(),
        percent => format!("{:.0}%", percent.clamp(0.0, 100.0)),
    }
}

fn has_distinct_list_price(&Amount { billed, list_price, .. }: &Amount) -> bool {
    list_price > 0.0 && (list_price - billed).abs() > billed * MIN_LIST_PRICE_DIFFERENCE
}

fn compute_change(measure: Measure, row: &CostRow) -> Option<f64> {
    Some(measure.get_value(&row.amount) - measure.get_value(&row.previous?))
}

/// Whether `row` first occurs in the period of `report`.
fn is_new_row(report: &CostReport, row: &CostRow) -> bool {
    row.previous.is_some() && report.query.period.contains_date(row.first_seen)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_does_not_round_to_nothing_or_to_everything() {
        let shares = [0.0, 0.1, 41.4, 99.7, 100.0].map(|part| format_share(part, 100.0));
        assert_eq!(shares, ["0%", "<1%", "41%", ">99%", "100%"]);
        assert_eq!(format_share(0.0, 0.0), "0%");
    }

    #[test]
    fn a_change_below_one_cent_is_omitted() {
        let changes = [-1.2, 0.004, 0.01].map(|change| format_change(Measure::Billed, change));
        assert_eq!(changes, [Some("-$1.20".to_owned()), None, Some("+$0.01".to_owned())]);
    }
}
