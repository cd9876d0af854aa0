//! The chart of a report by day.

use super::labels::format_date;
use super::{format_value, get_measure_title};
use crate::analysis::cost::CostReport;
use crate::settings::ThemeKey;
use crate::view::{MUTED, RenderOptions, Row, Span};

const MAX_BAR_PITCH: usize = 8;
/// Below this width no space precedes the axis, so that 30 days fit in a pane of 40 columns.
const MIN_PADDED_WIDTH: usize = 48;
const MIN_PLOT_WIDTH: usize = 16;

/// `height` rows of bars and an axis. Empty if there is no room, no usage or only one day.
pub fn build_rows(report: &CostReport, options: &RenderOptions, width: usize, height: usize) -> Vec<Row> {
    let (measure, days, glyphs) = (report.measure, &report.days, options.glyphs);
    let total = measure.get_value(&report.total);
    let label_width = format_value(measure, total).len().max(5);
    let gap = if width < MIN_PADDED_WIDTH { "" } else { " " };
    let plot_width = width.saturating_sub(label_width + gap.len() + 1);
    if days.len() < 2 || total <= 0.0 || height == 0 || plot_width < MIN_PLOT_WIDTH {
        return Vec::new();
    }
    let days_per_bar = days.len().div_ceil(plot_width);
    // The last bar has a full set of days, because the latest figure is the one that gets compared.
    let chunks = days.rchunks(days_per_bar).rev();
    let values: Vec<f64> = chunks.map(|days| days.iter().map(|(_, amount)| measure.get_value(amount)).sum()).collect();
    let (peak, pitch) = (values.iter().copied().fold(0.0, f64::max), (plot_width / values.len()).min(MAX_BAR_PITCH));
    let bar_width = pitch - usize::from(pitch > 2);
    let build_row = |row: usize| {
        let build_cell = |value: &f64| {
            let eighths = ((value / peak * (8 * height) as f64).round() as usize).max(usize::from(*value > 0.0));
            let filled = eighths.saturating_sub(8 * row).min(8);
            format!("{:pitch$}", filled.checked_sub(1).map_or("", |index| glyphs.eighths[index]).repeat(bar_width))
        };
        let label = if row + 1 == height { format_value(measure, peak) } else { String::new() };
        let bars: String = values.iter().map(build_cell).collect();
        let spans = [
            Span::new(format!("{label:>label_width$}{gap}{}", glyphs.tick), MUTED),
            Span::new(bars.trim_end(), options.get_theme_style(ThemeKey::Accent)),
        ];
        Row::from(options.build_line(spans, width))
    };
    let mut rows: Vec<Row> = (0..height).rev().map(build_row).collect();

    let [first, last] = [days[0].0, days[days.len() - 1].0]
        .map(|date| if days.len() > 365 { date.strftime("%b %Y").to_string() } else { format_date(date) });
    let unit = if days_per_bar == 1 { "day".to_owned() } else { format!("{days_per_bar} days") };
    let captions = [format!(" {} per {unit} ", get_measure_title(measure)), format!(" per {unit} ")];
    let dates_width = first.len() + last.len() + 2;
    // A bar of several days would be misread without its caption.
    let min_rule_width = if days_per_bar == 1 { 1 } else { captions[1].len() + 2 };
    let rule_width = (values.len() * pitch).saturating_sub(dates_width).max(min_rule_width);
    let caption = captions.into_iter().find(|caption| caption.len() + 2 <= rule_width).unwrap_or_default();
    let rule = format!("{caption:\0^rule_width$}").replace('\0', glyphs.rule);
    let axis = format!("{:label_width$}{gap}{}{first} {rule} {last}", "", glyphs.corner);
    rows.push(options.build_line([Span::new(axis, MUTED)], width).into());
    rows
}
