//! Formats one item: list row, heading, estimation method and content.

use super::map::Fill;
use super::{BOLD, Line, MUTED, Row, Span, Target, ViewContext, format, text};
use crate::analysis::{Entry, EstimationMethod};
use crate::model::{Item, ItemKind, SourceKind, Text};

const MAX_WIDTH: usize = 100;
/// The minimum width at which a row shows its category's title after the marker.
const MIN_CATEGORY_TITLE_WIDTH: usize = 60;
const ID_WIDTH: usize = 12;

/// `■ Tool output  read lib/widget.js ···· ≈9.6k`
pub fn build_row(context: ViewContext, entry: &Entry, width: usize) -> Row {
    Row::new(
        build_line(context, &entry.item, context.options.format_estimate(entry.tokens), width),
        Target::Item(entry.id),
    )
}

pub fn build_line(context: ViewContext, item: &Item, size_text: String, width: usize) -> Line {
    let (options, width) = (context.options, width.min(MAX_WIDTH));
    let category =
        if width >= MIN_CATEGORY_TITLE_WIDTH { format!(" {:<15}", item.category.get_title()) } else { " ".to_owned() };
    let available_width = width.saturating_sub(category.len() + text::measure_width(&size_text) + 2);
    let mut label = vec![
        Fill::Used(item.category).build_marker(options),
        Span::new(category, options.get_category_style(item.category)),
    ];
    label.extend(context.get_name_formatter().build_item_spans(item, available_width));
    options.build_leader_line(label, vec![size_text.into()], width)
}

/// Calls `build_rows` with a reduced width, then appends to each item row the id that `show` accepts.
pub fn append_ids(width: usize, build_rows: impl FnOnce(usize) -> Vec<Row>) -> Vec<Row> {
    if width < 3 * ID_WIDTH {
        return build_rows(width);
    }
    let mut rows = build_rows(width - ID_WIDTH);
    let column = rows.iter().filter(|row| row.target.is_some()).map(|row| row.line.measure_width()).max().unwrap_or(0);
    for Row { line, target } in &mut rows {
        if let Some(Target::Item(id) | Target::Change { after: id, .. }) = target {
            let id = format!("{} {id}", " ".repeat(column - line.measure_width()));
            line.spans.push(Span::new(
                text::truncate_text(&id, width.saturating_sub(line.measure_width())).to_owned(),
                MUTED,
            ));
        }
    }
    rows
}

/// The time, the name with a call's main argument, and the size. The argument is session content.
pub fn build_heading(context: ViewContext, entry: &Entry, width: usize) -> Line {
    let (options, item) = (context.options, &*entry.item);
    let step = context.analysis.steps.get(item.first_request.wrapping_sub(1)).filter(|_| !item.category.is_injection());
    let time = step.map(|step| format!("{} ", options.format_clock(step.time))).unwrap_or_default();
    // `detail` holds the full command, so the short label is omitted.
    let without_command = Item { command: item.command.clone().filter(|_| item.detail.is_none()), ..item.clone() };
    let mut name =
        context.get_name_formatter().build_item_spans(&without_command, width.saturating_sub(time.len() + 7));
    name[0].style = options.get_category_style(item.category) | BOLD;
    let argument = item.detail.as_ref().filter(|_| item.get_path().is_none());
    name.extend(argument.map(|argument| Span::new(format!(" {argument}"), MUTED)));
    name.insert(0, Span::new(time, MUTED));
    options.build_leader_line(name, vec![Span::new(options.format_estimate(entry.tokens), BOLD)], width)
}

/// The item's source and estimation method.
pub fn build_detail_rows(context: ViewContext, entry: &Entry, width: usize) -> Vec<Row> {
    let (options, item) = (context.options, &*entry.item);
    let mut fields = vec![item.category.get_title().to_owned()];
    if item.source.kind != SourceKind::Conversation && item.kind != ItemKind::Remainder {
        fields.push(format!("from {}", context.get_name_formatter().format_source(&item.source)));
    }
    if let ItemKind::SkillListing { location: Some(location) } = &item.kind {
        fields.push(context.get_name_formatter().format_path(location));
    }
    fields.extend([format!("since request {}", item.first_request), format!("id {}", entry.id)]);
    let mut rows = options.join_fields(fields.into_iter().map(|field| vec![Span::new(field, MUTED)]).collect(), width);
    rows.extend(options.wrap_paragraph(&describe_estimation(entry), MUTED, width));
    rows
}

fn describe_estimation(entry: &Entry) -> String {
    let method = match entry.method {
        EstimationMethod::Counted => "its o200k count at the model's typical rate, with no report to fit it to",
        EstimationMethod::Scaled => "its o200k count at the rate of this model's other requests",
        EstimationMethod::FirstRequest => "its share of the first reported input",
        EstimationMethod::Growth => "its share of the request's reported growth",
        EstimationMethod::Reply => "its share of the reply's reported output",
        EstimationMethod::MediaRule => "the provider's rule for media of this size",
        EstimationMethod::Typical => "a typical size, since it was not captured",
        EstimationMethod::Remainder => "what the report leaves after all other items",
        EstimationMethod::Stripped => "the provider no longer counts this reasoning",
        EstimationMethod::Removed => "scaled down, since the provider no longer counts some of the earlier text",
        EstimationMethod::Unreported => "not in the total, since its request failed without a report",
        EstimationMethod::ScaledDown => "cut to fit a report that is below the items' sum",
    };
    let has_distinct_count = entry.o200k_tokens > 0 && entry.method != EstimationMethod::Typical;
    let suffix = if has_distinct_count {
        format!(" (o200k: {})", format::format_integer(entry.o200k_tokens))
    } else {
        String::new()
    };
    format!("{}: {method}{suffix}.", format::format_count(entry.tokens as usize, "token"))
}

/// The item's text, or a placeholder that explains why it has none.
pub fn get_content(item: &Item) -> Text {
    let placeholder = match &item.kind {
        _ if !item.text.is_empty() => return item.text.clone(),
        ItemKind::Media(media) => {
            let pixels = media.width.zip(media.height).map(|(width, height)| format!(", {width} x {height}"));
            let pages = media.pages.map(|pages| format!(", {}", format::format_count(pages as usize, "page")));
            let size = pixels.or(pages).unwrap_or_default();
            &format!("{}{size}, {}. Media bytes are never stored.", media.mime, format::format_bytes(media.bytes))
        }
        ItemKind::Hidden => "The provider counted this reasoning and did not show it.",
        ItemKind::Unseen => "This part of the prompt was not captured. `context-view install` captures it.",
        ItemKind::Unknown => "The plugin does not know this part's shape. See `context-view doctor`.",
        ItemKind::Remainder => "The provider counted these tokens, and no item explains them.",
        _ if item.metadata.is_some() => "The export was made without content.",
        _ => "Empty.",
    };
    format!("[{placeholder}]").into()
}
