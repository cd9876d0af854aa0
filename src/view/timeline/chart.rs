//! A bar chart of the requests, stacked by category, with the compaction line.

use std::collections::BTreeSet;
use std::ops::Range;

use super::events::Events;
use crate::analysis::Step;
use crate::model::{Category, Tokens};
use crate::settings::ThemeKey;
use crate::view::map::{self, Fill};
use crate::view::{Color, Line, MUTED, PLAIN, RenderOptions, Row, Span, Style, ViewContext, format};

const AXIS_WIDTH: usize = 7;
const MAX_BAR_PITCH: usize = 6;
/// Above this ratio the compaction line would flatten the bars, so a note replaces it.
const MAX_LINE_TO_PEAK_RATIO: Tokens = 3;

pub struct Chart {
    pub rows: Vec<Row>,
    categories: BTreeSet<Category>,
    request_count: usize,
    /// If requests outnumber columns, a bar covers several requests and shows the largest.
    bar_count: usize,
    /// The distance between bar starts, in columns.
    pitch: usize,
}

impl Chart {
    /// `height` is the bars' row count. The axis adds one row, and an off-scale compaction note another.
    pub fn new(context: ViewContext, events: &Events, width: usize, height: usize) -> Chart {
        let ViewContext { analysis, options, .. } = context;
        let (steps, available_width) = (&analysis.steps, width.saturating_sub(AXIS_WIDTH));
        let bar_count = steps.len().min(available_width);
        let pitch = (available_width / bar_count.max(1)).min(MAX_BAR_PITCH);
        let mut chart =
            Chart { rows: Vec::new(), categories: BTreeSet::new(), request_count: steps.len(), bar_count, pitch };
        if bar_count == 0 || height == 0 {
            return chart;
        }
        let (peak, compaction_point) =
            (steps.iter().map(Step::get_used_tokens).max().unwrap_or(0).max(1), context.window.limits.compacts_at);
        let (top, line_row) = compute_scale(peak, compaction_point, height);
        let dashes = options.get_theme_style(ThemeKey::Warning) | MUTED;
        if let Some(compaction_point) = compaction_point.filter(|_| line_row.is_none()) {
            let note =
                format!("{:AXIS_WIDTH$}compacts at {}, off this scale", "", format::format_limit(compaction_point));
            chart.rows.push(options.build_line([Span::new(note, dashes)], width).into());
        }
        let find_tallest = |bar| steps[chart.get_step_range(bar)].iter().max_by_key(|step| step.get_used_tokens());
        let tallest: Vec<&Step> = (0..bar_count).filter_map(find_tallest).collect();
        let columns: Vec<_> = tallest.into_iter().map(|step| chart.build_column(step, top, height, options)).collect();
        for row in (0..height).rev() {
            let is_line = line_row == Some(row);
            let label = if is_line { compaction_point } else { (row + 1 == height).then_some(top) };
            let label = label.map(format::format_limit).unwrap_or_default();
            let empty = if is_line { Span::new(options.glyphs.dashes, dashes) } else { Span::from(" ") };
            let mut spans = vec![Span::new(format!("{label:>5} {}", options.glyphs.tick), MUTED)];
            for cell in columns.iter().map(|column| column.get(row).unwrap_or(&empty)) {
                spans.push(Span::new(cell.content.repeat(chart.get_bar_width()), cell.style));
                spans.extend((pitch > chart.get_bar_width()).then(|| empty.clone()));
            }
            spans.extend(
                is_line.then(|| Span::new(options.glyphs.dashes.repeat(available_width - bar_count * pitch), dashes)),
            );
            chart.rows.push(options.build_line(spans, width).into());
        }
        chart.rows.push(chart.build_axis_row(context, events));
        chart
    }

    /// The cells of one bar, from the bottom up. A full cell has a colour for each half.
    fn build_column(&mut self, step: &Step, top: Tokens, height: usize, options: &RenderOptions) -> Vec<Span<'static>> {
        let fills: Vec<_> = step.categories.iter().map(|(category, tokens)| (Fill::Used(category), tokens)).collect();
        let eighths = (step.get_used_tokens() * 8 * height as u64).div_ceil(top) as usize;
        let mut get_style = |half: &map::Cell| {
            let Fill::Used(category) = half.get_largest_fill() else { return PLAIN };
            self.categories.insert(category);
            options.get_category_style(category)
        };
        let build_span = |(row, halves): (usize, &[map::Cell])| {
            let (filled, lower) = ((eighths - 8 * row).min(8), get_style(&halves[0]));
            let half = options.glyphs.lower_half.filter(|_| filled == 8);
            // The terminal's default foreground cannot be used as a background.
            match half
                .and_then(|half| Some((half, get_style(&halves[1]).foreground.filter(|&upper| upper != Color::Reset)?)))
            {
                Some((half, upper)) if lower.foreground != Some(upper) => {
                    Span::new(half, Style { background: Some(upper), ..lower })
                }
                _ => Span::new(options.glyphs.eighths[filled - 1], lower),
            }
        };
        map::compute_cells(&fills, top, 2 * height)
            .chunks(2)
            .take(eighths.div_ceil(8))
            .enumerate()
            .map(build_span)
            .collect()
    }

    pub fn build_legend(&self, options: &RenderOptions, width: usize) -> Vec<Row> {
        let build_field = |&category: &Category| {
            vec![
                Span::new(options.glyphs.cell, options.get_category_style(category)),
                Span::new(format!(" {}", category.get_title()), MUTED),
            ]
        };
        options.join_fields(self.categories.iter().filter(|_| options.color).map(build_field).collect(), width)
    }

    fn build_axis_row(&self, ViewContext { analysis, options, .. }: ViewContext, events: &Events) -> Row {
        let mut line = Line::from(Span::new(format!("{:>5} {}", 0, options.glyphs.corner), MUTED));
        for bar in 0..self.bar_count {
            let bar_events =
                analysis.steps[self.get_step_range(bar)].iter().flat_map(|step| events.list_at(analysis, step));
            let marker = bar_events.min_by_key(|event| event.get_rank()).map(|event| event.build_marker(options));
            let rule = options.glyphs.rule.repeat(self.pitch - usize::from(marker.is_some()));
            line.spans.extend(marker.into_iter().chain([Span::new(rule, MUTED)]));
        }
        line.into()
    }

    fn get_bar_width(&self) -> usize {
        self.pitch - usize::from(self.pitch > 2)
    }

    fn get_step_range(&self, bar: usize) -> Range<usize> {
        (bar * self.request_count).div_ceil(self.bar_count)..((bar + 1) * self.request_count).div_ceil(self.bar_count)
    }

    /// The column range of the bar that contains request `number`.
    pub fn get_columns(&self, number: usize) -> Range<usize> {
        let start = AXIS_WIDTH + (number - 1) * self.bar_count / self.request_count.max(1) * self.pitch;
        start..start + self.get_bar_width()
    }

    pub fn get_request_at(&self, column: usize) -> Option<usize> {
        let bar = column.checked_sub(AXIS_WIDTH)?.checked_div(self.pitch)?;
        (bar < self.bar_count).then(|| self.get_step_range(bar).start + 1)
    }
}

/// The token count at the top of the chart, and the index from the bottom of the row centred on `compaction_point`.
fn compute_scale(peak: Tokens, compaction_point: Option<Tokens>, height: usize) -> (Tokens, Option<usize>) {
    let drawn_point = compaction_point.filter(|&compaction_point| compaction_point <= peak * MAX_LINE_TO_PEAK_RATIO);
    let compute_top = |row: usize| drawn_point.unwrap_or(0) * 2 * height as u64 / (2 * row as u64 + 1);
    let row = (0..height).rev().find(|&row| compute_top(row) >= peak);
    (row.map_or(peak, compute_top), row)
}
