//! The timeline of a session's requests: chart, list and events.

pub mod chart;
pub mod events;
pub mod list;

use super::{MUTED, Row, ViewContext, format, header};
use crate::model::{ChargeKind, RequestKind};
use crate::view::Span;

const PRINTED_CHART_HEIGHT: usize = 8;

pub fn build_heading(context: ViewContext, width: usize) -> Vec<Row> {
    let steps = &context.analysis.steps;
    let break_count = steps.iter().filter(|step| step.cache_break.is_some()).count();
    let compaction_count = steps.iter().filter(|step| step.kind == RequestKind::Compaction).count();
    let conversation = &context.analysis.conversation;
    let uncaptured = conversation.uncaptured.request_count;
    let counts = [(steps.len(), "request"), (break_count, "cache break"), (compaction_count, "compaction")];
    let counts = counts.into_iter().chain([(uncaptured, "uncaptured request")]).filter(|&(count, _)| count > 0);
    let mut fields = header::build_fields(context);
    fields.extend(counts.map(|(count, noun)| vec![Span::new(format::format_count(count, noun), MUTED)]));
    for (kind, cost) in conversation.sum_charges_by_kind().into_iter().filter(|&(_, cost)| cost > 0.0) {
        fields.push(vec![Span::new(format!("{} {}", format::format_cost(cost), describe_charge(kind)), MUTED)]);
    }
    [context.options.join_fields(fields, width), header::build_diagnostic_rows(context, width)].concat()
}

fn describe_charge(kind: ChargeKind) -> &'static str {
    match kind {
        ChargeKind::Title => "for the title",
        ChargeKind::Undone => "undone",
        ChargeKind::Warming => "for cache warming",
        ChargeKind::Uncaptured => "uncaptured",
        ChargeKind::Unknown => "outside these requests",
    }
}

/// The complete printed report.
pub fn build_rows(context: ViewContext, width: usize) -> Vec<Row> {
    let events = events::Events::new(context.analysis);
    let mut rows = build_heading(context, width);
    rows.push(Row::new_blank());
    let chart = chart::Chart::new(context, &events, width, PRINTED_CHART_HEIGHT);
    rows.extend([chart.rows.clone(), chart.build_legend(context.options, width)].concat());
    rows.extend([Row::new_blank(), list::build_header_row(context.options, width)]);
    rows.extend(context.analysis.steps.iter().flat_map(|step| list::build_rows(context, &events, step, width)));
    rows
}
