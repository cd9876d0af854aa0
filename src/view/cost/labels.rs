//! The display name of each row. Names are not sanitized here.

use jiff::civil::Date;

use super::CostContext;
use crate::analysis::cost::{Amount, CostRow, CostSource, Grouping, RequestCost, RowKey};
use crate::model::{Category, ChargeKind, SourceKind};
use crate::settings::ThemeKey;
use crate::view::{MUTED, Span, Style, capitalize_text, format, measure_spans, text};

#[derive(Clone, Debug, Default)]
pub struct Label {
    pub name: String,
    /// Omitted if the width is insufficient.
    pub note: Option<String>,
    /// A path is truncated at its start.
    is_path: bool,
}

impl Label {
    pub fn from_name(name: impl Into<String>) -> Label {
        Label { name: name.into(), ..Label::default() }
    }

    pub fn from_row(context: CostContext, grouping: Grouping, row: &CostRow) -> Label {
        let names = context.get_name_formatter();
        let from_path = |name| Label { name, note: None, is_path: true };
        let with_note = |name: &str, note: &str| Label { note: Some(note.to_owned()), ..Label::from_name(name) };
        match &row.key {
            RowKey::Source(CostSource::Named(source)) if source.kind == SourceKind::File => {
                Label { note: format_break_count(&row.amount), ..from_path(names.format_source(source)) }
            }
            RowKey::Source(source @ CostSource::CacheBreak(_)) => {
                let count = format::format_count(row.amount.cache_miss.break_count as usize, "time");
                with_note(&format_source(context, source), &count)
            }
            RowKey::Source(source) => {
                Label { note: format_break_count(&row.amount), ..Label::from_name(format_source(context, source)) }
            }
            RowKey::Tool(name) | RowKey::Command(name) | RowKey::Agent(name) => Label::from_name(name),
            RowKey::File(path) => from_path(names.format_path(path)),
            RowKey::Day(date) => Label::from_name(date.strftime("%a %b %e %Y").to_string()),
            RowKey::Project(path) => from_path(context.options.shorten_path(&path.to_string_lossy(), "".as_ref())),
            RowKey::Model(model) => match model.split_once('/') {
                Some((provider, id)) => with_note(id, provider),
                None => Label::from_name(model),
            },
            RowKey::Session(id) => {
                let title = row.session.as_ref().and_then(|session| session.title.as_deref());
                with_note(title.unwrap_or(id), &format_date(row.first_seen))
            }
            RowKey::Other => with_note("Other", &format!("no {}", grouping.get_id())),
        }
    }

    pub fn from_request(context: CostContext, request: &RequestCost) -> Label {
        let name = request.number.map_or("Outside the timeline".to_owned(), |number| format!("Request {number}"));
        let mut note = context.options.format_time(request.time);
        if request.amount.cache_miss.break_count > 0 {
            note += ", cache break";
        }
        Label { name, note: Some(note), is_path: false }
    }

    pub fn measure_width(&self) -> usize {
        measure_spans(&[self.name.as_str().into()])
            + self.note.as_deref().map_or(0, |note| 2 + measure_spans(&[note.into()]))
    }

    pub fn build_spans(&self, context: CostContext, width: usize) -> Vec<Span<'static>> {
        let fit = if self.is_path { text::fit_end } else { text::fit_start };
        let mut spans = vec![Span::from(fit(&self.name, width, context.options.glyphs.ellipsis))];
        let note = self.note.as_ref().filter(|_| self.measure_width() <= width);
        spans.extend(note.map(|note| Span::new(format!("  {note}"), MUTED)));
        spans
    }
}

/// `Dec 21`.
pub(super) fn format_date(date: Date) -> String {
    date.strftime("%b %-d").to_string()
}

fn format_break_count(amount: &Amount) -> Option<String> {
    let count = amount.cache_miss.break_count as usize;
    (count > 0).then(|| format::format_count(count, "cache break"))
}

fn format_source(context: CostContext, source: &CostSource) -> String {
    let name = match source {
        CostSource::Named(source) => &capitalize_text(&context.get_name_formatter().format_source(source)),
        CostSource::Category(Category::User) => "User messages",
        CostSource::Category(Category::Agent) => "Agent messages",
        CostSource::Category(Category::Compacted) => "Compaction summaries",
        CostSource::Category(category) => category.get_title(),
        CostSource::ToolCalls(tool) => &format!("Tool calls: {tool}"),
        CostSource::ToolOutput(tool) => &format!("Tool output: {tool}"),
        CostSource::CacheBreak(cause) => match cause.as_str() {
            "expired" => "Cache expired",
            "changed" => "Cache break: history changed",
            "model" => "Cache break: model switch",
            "agent" => "Cache break: agent switch",
            "settings" => "Cache break: settings changed",
            "unknown" => "Cache break: cause unknown",
            cause => &format!("Cache break: {cause}"),
        },
        CostSource::Compaction => "Compaction requests",
        CostSource::Charge(ChargeKind::Title) => "Session titles",
        CostSource::Charge(ChargeKind::Undone) => "Undone requests",
        CostSource::Charge(ChargeKind::Warming) => "Cache warming",
        CostSource::Charge(ChargeKind::Uncaptured) => "Uncaptured requests",
        CostSource::Charge(ChargeKind::Unknown) => "Unknown requests",
    };
    name.to_owned()
}

/// The colour of a row's bar: that of its category in the other views, if it has one.
pub(super) fn get_bar_style(context: CostContext, key: &RowKey) -> Style {
    let category = match key {
        RowKey::Source(CostSource::Named(source)) => match source.kind {
            SourceKind::File => Category::Instructions,
            SourceKind::Mcp => Category::McpTools,
            SourceKind::Skill => Category::Skills,
            SourceKind::Plugin => Category::Extensions,
            SourceKind::Agent => Category::SystemPrompt,
            SourceKind::Command => Category::User,
            SourceKind::Opencode | SourceKind::Conversation | SourceKind::Unknown => Category::Unattributed,
        },
        RowKey::Source(CostSource::Category(category)) => *category,
        RowKey::Source(CostSource::ToolCalls(_)) => Category::ToolCalls,
        RowKey::Source(CostSource::ToolOutput(_)) => Category::ToolOutput,
        RowKey::Source(CostSource::CacheBreak(_)) => return context.options.get_theme_style(ThemeKey::Error),
        RowKey::Source(CostSource::Compaction) => Category::Compacted,
        RowKey::Source(CostSource::Charge(_)) | RowKey::Other => Category::Unattributed,
        _ => return context.options.get_theme_style(ThemeKey::Accent),
    };
    context.options.get_category_style(category)
}
