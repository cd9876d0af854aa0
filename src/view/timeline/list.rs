//! The request list: size, growth, largest new item, cache hit ratio and cost.

use super::events::Events;
use crate::analysis::Step;
use crate::model::RequestKind;
use crate::view::map::Fill;
use crate::view::{BOLD, MUTED, PLAIN, RenderOptions, Row, Span, Target, ViewContext, format};

const MIN_TIME_WIDTH: usize = 72;
const MIN_COST_WIDTH: usize = 50;
const MIN_CAUSE_WIDTH: usize = 34;

fn format_cells([number, time, size, growth, cache, cost]: [&str; 6], width: usize) -> [String; 4] {
    let time = if width >= MIN_TIME_WIDTH { format!("  {time:>5}") } else { String::new() };
    let cost = if width >= MIN_COST_WIDTH { format!(" {cost:>7}") } else { String::new() };
    [format!("{number:>4}{time}"), format!(" {size:>6} {growth:>6}"), format!(" {cache:>5}"), cost]
}

pub fn build_header_row(options: &RenderOptions, width: usize) -> Row {
    let cause = if width >= MIN_CAUSE_WIDTH { "  largest" } else { "" };
    let titles = format_cells(["#", "time", "size", "growth", "cache", "cost"], width).concat() + cause;
    options.build_line([Span::new(titles, MUTED)], width).into()
}

/// The request's row, followed by its event rows.
pub fn build_rows(context: ViewContext, events: &Events, step: &Step, width: usize) -> Vec<Row> {
    let mut rows = vec![build_request_row(context, step, width)];
    rows.extend(build_event_rows(context, events, step, width));
    rows.iter_mut().for_each(|row| row.target = Some(Target::Request(step.number)));
    rows
}

pub fn build_event_rows(context: ViewContext, events: &Events, step: &Step, width: usize) -> Vec<Row> {
    let rows = events.list_at(context.analysis, step).flat_map(|event| {
        let marker = event.build_marker(context.options);
        let indented = Span::new(format!("   {} ", marker.content), marker.style | BOLD);
        context.options.wrap_with_prefix(indented, &event.format_description(context, step), marker.style, width)
    });
    rows.collect()
}

fn build_request_row(context: ViewContext, step: &Step, width: usize) -> Row {
    let options = context.options;
    let [position, size, cache, cost] = format_cells(
        [
            &step.number.to_string(),
            &options.format_clock(step.time),
            &options.format_size(step.get_used_tokens(), step.is_estimated()),
            &if step.number > 1 { format::format_growth(step.sum_growth()) } else { String::new() },
            &step.get_cache_hit_ratio().map(|ratio| format!("{:.0}%", ratio * 100.0)).unwrap_or_default(),
            &step.cost.map(format::format_cost).unwrap_or_default(),
        ],
        width,
    );
    let available_width =
        width.saturating_sub([&position, &size, &cache, &cost].map(|cell| cell.chars().count()).iter().sum());
    let cache_style = if step.cache_break.is_some() { PLAIN } else { MUTED };
    let mut spans =
        vec![Span::new(position, MUTED), size.into(), Span::new(cache, cache_style), Span::new(cost, MUTED)];
    let largest = step.largest_entry.as_ref().filter(|_| width >= MIN_CAUSE_WIDTH && step.kind == RequestKind::Primary);
    if let Some(entry) = largest {
        spans.extend(["  ".into(), Fill::Used(entry.item.category).build_marker(options), " ".into()]);
        spans.extend(context.get_name_formatter().build_item_spans(&entry.item, available_width.saturating_sub(4)));
    }
    options.build_line(spans, width).into()
}
