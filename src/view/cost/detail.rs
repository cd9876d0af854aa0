//! The figures of one row, which a wide terminal shows beside the table.

use super::labels::format_date;
use super::{CostContext, Label, compute_change, format_share, format_with_unit, summary};
use crate::analysis::cost::{Amount, CostReport, CostRow, CostSource, Measure, RequestCost, RowKey};
use crate::model::{Category, ChargeKind};
use crate::view::{BOLD, MUTED, PLAIN, Row, Span, format};

pub fn build_row_detail(context: CostContext, report: &CostReport, row: &CostRow, width: usize) -> Vec<Row> {
    let mut facts = match &row.key {
        RowKey::Session(id) => vec![id.clone()],
        RowKey::Day(_) => vec![format::format_count(row.session_count, "session")],
        _ => {
            let comparison =
                compute_change(report.measure, row).and_then(|change| summary::format_comparison(report, change));
            let first_seen = format!("first seen on {}", format_date(row.first_seen));
            [format::format_count(row.session_count, "session"), first_seen].into_iter().chain(comparison).collect()
        }
    };
    facts.extend(row.session.as_ref().and_then(|session| session.model.clone()));
    let label = Label::from_row(context, report.query.grouping, row);
    let mut rows = build_rows(context, report, &label, &row.amount, facts, width);
    rows.extend(describe_key(&row.key).into_iter().flat_map(|text| context.options.wrap_paragraph(text, MUTED, width)));
    rows
}

pub fn build_request_detail(
    context: CostContext,
    report: &CostReport,
    request: &RequestCost,
    width: usize,
) -> Vec<Row> {
    let facts = std::iter::once(context.options.format_time(request.time)).chain(request.model.clone()).collect();
    build_rows(context, report, &Label::from_request(context, request), &request.amount, facts, width)
}

fn build_rows(
    context: CostContext,
    report: &CostReport,
    label: &Label,
    amount: &Amount,
    facts: Vec<String>,
    width: usize,
) -> Vec<Row> {
    let (options, measure) = (context.options, report.measure);
    let mut rows = options.wrap_paragraph(&label.name, BOLD, width);
    let mut fields = summary::build_amount_fields(amount, measure);
    let share = format_share(measure.get_value(amount), measure.get_value(&report.total));
    fields.push(vec![Span::new(format!("{share} of the total"), MUTED)]);
    rows.extend(options.join_fields(fields, width));
    rows.extend(options.join_fields(facts.into_iter().map(|fact| vec![Span::new(fact, MUTED)]).collect(), width));
    rows.extend(
        describe_cache_miss(amount, measure).iter().flat_map(|text| options.wrap_paragraph(text, PLAIN, width)),
    );
    rows
}

fn describe_cache_miss(Amount { cache_miss, .. }: &Amount, measure: Measure) -> Option<String> {
    let count =
        (cache_miss.break_count > 0).then(|| format::format_count(cache_miss.break_count as usize, "cache break"))?;
    let extra_cost = match measure {
        Measure::Billed => Some(cache_miss.billed),
        Measure::ListPrice => Some(cache_miss.list_price),
        Measure::Tokens => None,
    };
    let suffix = extra_cost.map_or_default(|cost| {
        format!(": {}", format_with_unit(measure, &format!("{} extra", format::format_cost(cost))))
    });
    Some(format!("{count} re-sent {} tokens{suffix}.", format::format_tokens(cache_miss.resent_tokens)))
}

/// Explains a row whose name is not self-explanatory.
fn describe_key(key: &RowKey) -> Option<&'static str> {
    let RowKey::Source(source) = key else { return None };
    Some(match source {
        CostSource::Category(Category::Unattributed) => "The provider counted these tokens, and no item explains them.",
        CostSource::CacheBreak(_) => "Only the extra price is here. The re-sent tokens count for their own rows.",
        CostSource::Compaction => "The requests that wrote summaries.",
        CostSource::Charge(ChargeKind::Undone) => "Requests that were paid for, and then removed by /undo.",
        CostSource::Charge(ChargeKind::Uncaptured) => "Requests of a captured session that the plugin did not record.",
        CostSource::Charge(ChargeKind::Unknown) => "The part of opencode's total that no stored request accounts for.",
        _ => return None,
    })
}
