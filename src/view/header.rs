//! The header of every view: model, usage meter, cost and diagnostics.

use super::{BOLD, MUTED, PLAIN, RenderOptions, Row, Span, ViewContext, cache, diagnostics, format, map};
use crate::analysis::{UsageStatus, Window};
use crate::model::{Conversation, Origin, Tokens};
use crate::opencode::ReserveRule;
use crate::opencode::built_ins::DEFAULT_AGENT;
use crate::settings::ThemeKey;

/// The meter takes the warning colour at this percentage of the compaction point.
const WARNING_THRESHOLD_PERCENT: Tokens = 85;

pub fn get_title(Conversation { session, origin, .. }: &Conversation) -> &str {
    match origin {
        Origin::Probe => "A first request, not sent",
        Origin::Estimate if session.title.is_none() => "Before the first request",
        _ => session.title.as_deref().unwrap_or(&session.id),
    }
}

/// The title row of a printed report. The TUI shows the title in its tab bar.
pub fn build_title_row(context: ViewContext, width: usize) -> Row {
    context.options.build_line([Span::new(get_title(&context.analysis.conversation), BOLD)], width).into()
}

/// The summary fields, the usage bar and the diagnostics.
pub fn build_rows(context: ViewContext, width: usize) -> Vec<Row> {
    let mut rows = context.options.join_fields(build_fields(context), width);
    rows.extend(map::build_bar(context.window, context.options, width));
    rows.extend(build_diagnostic_rows(context, width));
    rows
}

pub fn build_fields(context: ViewContext) -> Vec<Vec<Span<'static>>> {
    let ViewContext { analysis, window, options } = context;
    let (step, build_muted_field) = (&window.step, |text: String| vec![Span::new(text, MUTED)]);
    let mut fields = Vec::new();
    if window.is_past {
        let position = format!("Past: request {} of {}", step.number, analysis.steps.len());
        fields.push(vec![Span::new(position, options.get_theme_style(ThemeKey::Warning) | BOLD)]);
    }
    if analysis.conversation.session.parent.is_some() {
        fields.push(vec![Span::new("Subagent", options.get_theme_style(ThemeKey::Accent))]);
    }
    if !step.settings.model.id.is_empty() {
        fields.push(vec![Span::from(step.settings.model.id.clone())]);
    }
    if let Some(agent) = step.settings.agent.as_ref().filter(|&agent| !agent.is_empty() && agent != DEFAULT_AGENT) {
        fields.push(vec![Span::from(format!("agent {agent}"))]);
    }
    fields.push(build_meter(window, step.get_used_tokens(), step.is_estimated(), options));
    fields.extend(describe_estimate_reason(context).map(|reason| build_muted_field(reason.to_owned())));
    fields.push(build_muted_field(match (window.limits.window, window.limits.compacts_at) {
        (_, Some(compaction_point)) => format!("compacts at {}", format::format_limit(compaction_point)),
        _ if let ReserveRule::UnknownVariable(name) = &window.limits.reserve => {
            format!("compaction point unknown: set {name}")
        }
        (Some(_), None) => "auto-compact off".to_owned(),
        (None, None) => "window unknown".to_owned(),
    }));
    if window.is_past {
        return fields;
    }
    let remaining =
        analysis.estimate_requests_left().map(|remaining| format::format_count(remaining as usize, "request"));
    fields.extend(
        remaining.map(|remaining| build_muted_field(format!("{}{remaining} left", options.glyphs.approximately))),
    );
    let subagents = analysis.sum_subagent_cost().filter(|&cost| cost > 0.0);
    let subagents = subagents.map(|cost| format!(" + {} subagents", format::format_cost(cost))).unwrap_or_default();
    fields.extend(
        analysis
            .sum_cost()
            .filter(|&cost| cost > 0.0)
            .map(|cost| build_muted_field(format::format_cost(cost) + &subagents)),
    );
    fields.extend(cache::countdown::describe_countdown(context).map(build_muted_field));
    fields
}

/// `84.2k / 200k (42%)`.
pub fn build_meter(window: &Window, used: Tokens, is_estimated: bool, options: &RenderOptions) -> Vec<Span<'static>> {
    let size_text = options.format_size(used, is_estimated);
    let Some(size) = window.limits.window else { return vec![Span::new(size_text + " tokens", BOLD)] };
    let style = match window.limits.compacts_at.unwrap_or(size) {
        compaction_point if used >= compaction_point => options.get_theme_style(ThemeKey::Error),
        compaction_point if used * 100 >= compaction_point * WARNING_THRESHOLD_PERCENT => {
            options.get_theme_style(ThemeKey::Warning)
        }
        _ => PLAIN,
    };
    let suffix = format!(" / {} ({})", format::format_limit(size), format::format_whole_percent(used, size));
    vec![Span::new(size_text, style | BOLD), Span::new(suffix, style)]
}

fn describe_estimate_reason(context: ViewContext) -> Option<&'static str> {
    Some(match (context.window.step.usage_status, context.analysis.conversation.origin) {
        (UsageStatus::Valid | UsageStatus::Excess(_), _) => return None,
        (UsageStatus::Unchanged { .. }, _) => "unchanged: the request failed",
        (_, Origin::Probe | Origin::Estimate) => "estimated",
        _ if context.window.step.failed => "estimated: the request failed",
        (UsageStatus::Pending, _) => "estimated: no reply yet",
        (UsageStatus::Missing, _) => "estimated: no usage reported",
        (UsageStatus::Compacted, _) => "estimated: just compacted",
    })
}

pub fn build_diagnostic_rows(ViewContext { analysis, window, options }: ViewContext, width: usize) -> Vec<Row> {
    let style = options.get_theme_style(ThemeKey::Warning);
    let mut rows = Vec::new();
    if let Some(reason) = &analysis.conversation.degraded {
        let (label, remedy) = (format!("[Degraded: {reason}]"), diagnostics::get_remedy_command(reason));
        match remedy.map(|command| format!("Run: {command}")) {
            Some(remedy) if label.len() + 1 + remedy.len() <= width => {
                rows.push(options.build_line([Span::new(label, style), " ".into(), remedy.into()], width).into());
            }
            remedy => {
                rows.extend(options.wrap_paragraph(&label, style, width));
                rows.extend(remedy.iter().flat_map(|remedy| options.wrap_paragraph(remedy, PLAIN, width)));
            }
        }
    }
    rows.extend(build_warning_rows(&window.warnings, options, width));
    rows
}

pub fn build_warning_rows(warnings: &[impl ToString], options: &RenderOptions, width: usize) -> Vec<Row> {
    let style = options.get_theme_style(ThemeKey::Warning);
    warnings
        .iter()
        .flat_map(|warning| options.wrap_with_prefix(Span::new("! ", style), &warning.to_string(), style, width))
        .collect()
}

/// The status line. It contains no session text, so it cannot inject tmux format sequences.
pub fn format_status(context: ViewContext) -> String {
    let ViewContext { window, options, .. } = context;
    let step = &window.step;
    let mut line = options.format_size(step.get_used_tokens(), step.is_estimated());
    if let Some(size) = window.limits.window {
        line +=
            &format!("/{} {}", format::format_limit(size), format::format_whole_percent(step.get_used_tokens(), size));
    }
    if step.cache_break.is_some() {
        line += &format!("{}cache break", options.glyphs.separator);
    }
    line.extend(
        cache::countdown::describe_countdown(context).map(|text| format!("{}{text}", options.glyphs.separator)),
    );
    line
}
