//! The table of a report: a label, a bar and figures in each row.

use super::{
    CostContext, Label, compute_change, format_change, format_share, format_value, get_measure_title,
    has_distinct_list_price, is_new_row, labels, list_row_indices,
};
use crate::analysis::cost::{Amount, CostReport, CostRow, Grouping, Measure, RequestCost, RowKey};
use crate::settings::ThemeKey;
use crate::view::{Line, MUTED, PLAIN, Row, Span, Style, format, measure_spans};

/// An optional column is shown only if it leaves this width for the label.
const MIN_LABEL_WIDTH: usize = 20;
/// The label gets this width before the less important columns get any.
const PREFERRED_LABEL_WIDTH: usize = 28;
const MIN_BAR_WIDTH: usize = 8;
const MAX_BAR_WIDTH: usize = 30;

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Value(Measure),
    Share,
    Change,
}

/// The column layout and the scale of the bars.
pub struct Table {
    title: &'static str,
    measure: Measure,
    total: f64,
    /// The value of a full bar.
    peak: f64,
    label_width: usize,
    bar_width: usize,
    /// From left to right, with their widths.
    columns: Vec<(Column, usize)>,
    width: usize,
}

impl Table {
    pub fn from_report(report: &CostReport, width: usize) -> Table {
        let grouping = report.query.grouping;
        let amounts = report.rows.iter().filter(|row| row.key != RowKey::Other).map(|row| &row.amount);
        // A session or a day has no counterpart in the previous period.
        let has_change = report.previous.is_some() && !matches!(grouping, Grouping::Session | Grouping::Day);
        Table::new(grouping.get_id(), report, amounts, has_change, width)
    }

    pub fn from_requests(report: &CostReport, requests: &[RequestCost], width: usize) -> Table {
        Table::new("request", report, requests.iter().map(|request| &request.amount), false, width)
    }

    fn new<'a>(
        title: &'static str,
        report: &CostReport,
        amounts: impl Iterator<Item = &'a Amount>,
        has_change: bool,
        width: usize,
    ) -> Table {
        let (measure, total) = (report.measure, &report.total);
        let measure_figure = |measure: Measure, amount: &Amount| format_value(measure, measure.get_value(amount)).len();
        let measure_column = |column| match column {
            Column::Value(measure) => 2 + measure_figure(measure, total).max(get_measure_title(measure).len()).max(7),
            Column::Share => 6,
            Column::Change => {
                3 + measure_figure(measure, total)
                    .max(measure_figure(measure, &report.previous.unwrap_or_default()))
                    .max(5)
            }
        };
        let has_both_prices = total.billed > 0.0 && has_distinct_list_price(total);
        let other_price = if measure == Measure::Billed { Measure::ListPrice } else { Measure::Billed };

        let mut label_width = width.saturating_sub(measure_column(Column::Value(measure)));
        let mut reserve_width = |is_applicable: bool, column_width: usize, min_label_width: usize| {
            let is_shown = is_applicable && label_width >= column_width + min_label_width;
            label_width -= if is_shown { column_width } else { 0 };
            is_shown
        };
        let mut reserve_column = |column, is_applicable, min_label_width| {
            reserve_width(is_applicable, measure_column(column), min_label_width).then_some(column)
        };
        let share = reserve_column(Column::Share, true, MIN_LABEL_WIDTH);
        let change = reserve_column(Column::Change, has_change, PREFERRED_LABEL_WIDTH);
        let width_with_bar = PREFERRED_LABEL_WIDTH + MIN_BAR_WIDTH;
        let price = reserve_column(Column::Value(other_price), has_both_prices, width_with_bar);
        let tokens = reserve_column(Column::Value(Measure::Tokens), measure != Measure::Tokens, width_with_bar + 10);
        let bar_width = match label_width.checked_sub(width_with_bar) {
            Some(spare_width) => (MIN_BAR_WIDTH + spare_width.saturating_sub(7) * 3 / 4).min(MAX_BAR_WIDTH),
            None => 0,
        };
        let columns = [tokens, price, Some(Column::Value(measure)), share, change].into_iter().flatten();
        Table {
            title,
            measure,
            total: measure.get_value(total),
            peak: amounts.map(|amount| measure.get_value(amount)).fold(0.0, f64::max),
            label_width: label_width - bar_width,
            bar_width,
            columns: columns.map(|column| (column, measure_column(column))).collect(),
            width,
        }
    }

    pub fn build_header(&self, context: CostContext) -> Row {
        let mut spans = vec![Span::new(format!("{:1$}", self.title, self.label_width + self.bar_width), MUTED)];
        spans.extend(self.columns.iter().map(|&(column, width)| {
            let title = match column {
                Column::Value(measure) => get_measure_title(measure),
                Column::Share => "share",
                Column::Change => "change",
            };
            Span::new(format!("{title:>width$}"), MUTED)
        }));
        context.options.build_line(spans, self.width).into()
    }

    /// The header and at most `limit` rows, of which one sums those that do not fit.
    pub fn build_top_rows(&self, context: CostContext, report: &CostReport, limit: usize) -> Vec<Row> {
        let rows = list_row_indices(report).into_iter().map(|index| &report.rows[index]);
        let (mut shown, other): (Vec<_>, Vec<_>) = rows.partition(|row| row.key != RowKey::Other);
        let limit = limit.saturating_sub(other.len()).max(1);
        let omitted = if shown.len() > limit { shown.split_off(limit - 1) } else { Vec::new() };
        let remainder = (!omitted.is_empty()).then(|| {
            let label = Label::from_name(format!("{} more", format::format_integer(omitted.len() as u64)));
            let change = omitted.iter().map(|row| compute_change(self.measure, row)).sum();
            let amount = omitted.iter().map(|row| row.amount).sum();
            self.build_line(context, &label, &amount, None, self.build_change_span(context, change))
        });
        let build_line = |row| self.build_row_line(context, report, row);
        let lines = shown.into_iter().map(build_line).chain(remainder).chain(other.into_iter().map(build_line));
        std::iter::once(self.build_header(context)).chain(lines.map(Row::from)).collect()
    }

    pub fn build_row_line(&self, context: CostContext, report: &CostReport, row: &CostRow) -> Line {
        let change = match is_new_row(report, row) {
            true => Span::new("new", context.options.get_theme_style(ThemeKey::Warning)),
            false => self.build_change_span(context, compute_change(self.measure, row)),
        };
        // `Other` is often most of the total, and would flatten every other bar.
        let bar_style = (row.key != RowKey::Other).then(|| labels::get_bar_style(context, &row.key));
        self.build_line(context, &Label::from_row(context, report.query.grouping, row), &row.amount, bar_style, change)
    }

    pub fn build_request_line(&self, context: CostContext, request: &RequestCost) -> Line {
        let bar_style = Some(context.options.get_theme_style(ThemeKey::Accent));
        self.build_line(context, &Label::from_request(context, request), &request.amount, bar_style, Span::default())
    }

    /// A change below 1% of the total is muted.
    fn build_change_span(&self, context: CostContext, change: Option<f64>) -> Span<'static> {
        let Some(change) = change else { return Span::default() };
        let style = match change {
            _ if change.abs() < self.total / 100.0 => MUTED,
            0.0.. => context.options.get_theme_style(ThemeKey::Warning),
            _ => context.options.get_theme_style(ThemeKey::Success),
        };
        format_change(self.measure, change).map_or(Span::new("=", MUTED), |text| Span::new(text, style))
    }

    fn build_line(
        &self,
        context: CostContext,
        label: &Label,
        amount: &Amount,
        bar_style: Option<Style>,
        change: Span,
    ) -> Line {
        let (glyphs, value) = (context.options.glyphs, self.measure.get_value(amount));
        let mut spans = label.build_spans(context, self.label_width.saturating_sub(usize::from(self.bar_width > 0)));
        spans.push(" ".repeat(self.label_width.saturating_sub(measure_spans(&spans))).into());
        if let Some(style) = bar_style.filter(|_| self.bar_width > 0 && value > 0.0) {
            let length = (value / self.peak * self.bar_width as f64).round() as usize;
            // Seven eighths leave a gap between the bars of adjacent rows.
            let bar = if length == 0 { glyphs.leader.to_owned() } else { glyphs.eighths[6].repeat(length) };
            spans.push(Span::new(bar, style));
        }
        spans.push(" ".repeat((self.label_width + self.bar_width).saturating_sub(measure_spans(&spans))).into());
        spans.extend(self.columns.iter().map(|&(column, width)| {
            let (text, style) = match column {
                // The tokens that a cache break re-sent count for their own rows.
                Column::Value(Measure::Tokens) if amount.tokens == 0 => (String::new(), PLAIN),
                Column::Value(measure) => {
                    let style = if measure == self.measure { PLAIN } else { MUTED };
                    (format_value(measure, measure.get_value(amount)), style)
                }
                Column::Share => (format_share(value, self.total), MUTED),
                Column::Change => (change.content.to_string(), change.style),
            };
            Span::new(format!("{text:>width$}"), style)
        }));
        context.options.build_line(spans, self.width)
    }
}
