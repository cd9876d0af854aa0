//! The JSON of `cost`.

use serde::Serialize;
use serde_json::json;

use crate::analysis::cost::{Amount, CostReport, CostRow, CostSource, RowKey};
use crate::model::{Source, Tokens};

#[derive(Serialize)]
struct Totals {
    tokens: Tokens,
    billed: f64,
    list_price: f64,
}

impl From<Amount> for Totals {
    fn from(Amount { tokens, billed, list_price, .. }: Amount) -> Totals {
        Totals { tokens, billed, list_price }
    }
}

#[derive(Serialize)]
struct Figures {
    #[serde(flatten)]
    totals: Totals,
    cache_miss: f64,
    cache_miss_list_price: f64,
    cache_breaks: u32,
    previous: Option<Totals>,
}

impl Figures {
    fn new(amount: Amount, previous: Option<Amount>) -> Figures {
        Figures {
            totals: amount.into(),
            cache_miss: amount.cache_miss.billed,
            cache_miss_list_price: amount.cache_miss.list_price,
            cache_breaks: amount.cache_miss.break_count,
            previous: previous.map(Totals::from),
        }
    }
}

#[derive(Serialize)]
struct Report<'a> {
    warnings: Vec<String>,
    since: Option<String>,
    until: String,
    by: &'static str,
    sessions: usize,
    requests: usize,
    #[serde(flatten)]
    figures: Figures,
    named: Option<Totals>,
    captured: Totals,
    rows: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    key: String,
    source: Option<&'a Source>,
    #[serde(flatten)]
    figures: Figures,
    sessions: usize,
    first_seen: String,
}

pub fn serialize_cost(report: &CostReport) -> impl Serialize {
    Report {
        warnings: report.warnings.iter().map(ToString::to_string).collect(),
        since: report.query.period.since.map(|date| date.to_string()),
        until: report.query.period.until.to_string(),
        by: report.query.grouping.get_id(),
        sessions: report.session_count,
        requests: report.request_count,
        figures: Figures::new(report.total, report.previous),
        named: report.named.map(Totals::from),
        captured: report.captured.into(),
        rows: report.rows.iter().map(serialize_row).collect(),
    }
}

fn serialize_row(row: &CostRow) -> Row<'_> {
    Row {
        key: format_key(&row.key),
        source: if let RowKey::Source(CostSource::Named(source)) = &row.key { Some(source) } else { None },
        figures: Figures::new(row.amount, row.previous),
        sessions: row.session_count,
        first_seen: row.first_seen.to_string(),
    }
}

fn format_key(key: &RowKey) -> String {
    match key {
        RowKey::Source(CostSource::Named(Source { kind, name, .. })) => name.clone().unwrap_or_else(|| get_id(kind)),
        RowKey::Source(CostSource::Category(category)) => category.get_id().to_owned(),
        RowKey::Source(CostSource::ToolCalls(tool)) => format!("tool_calls:{tool}"),
        RowKey::Source(CostSource::ToolOutput(tool)) => format!("tool_output:{tool}"),
        RowKey::Source(CostSource::CacheBreak(cause)) => format!("cache_break:{cause}"),
        RowKey::Source(CostSource::Compaction) => "request:compaction".to_owned(),
        RowKey::Source(CostSource::Charge(kind)) => format!("request:{}", get_id(kind)),
        RowKey::Tool(name)
        | RowKey::Command(name)
        | RowKey::File(name)
        | RowKey::Model(name)
        | RowKey::Agent(name)
        | RowKey::Session(name) => name.clone(),
        RowKey::Day(date) => date.to_string(),
        RowKey::Project(path) => path.to_string_lossy().into_owned(),
        RowKey::Other => "other".to_owned(),
    }
}

/// The serialized name of a unit variant.
fn get_id(variant: &impl Serialize) -> String {
    json!(variant).as_str().unwrap_or_default().to_owned()
}
