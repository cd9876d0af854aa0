//! Rows that explain how the compaction point is computed and which setting changes it.

use super::{BOLD, MUTED, PLAIN, Row, Span, Style, ViewContext, format};
use crate::model::{CompactionBuffer, Tokens};
use crate::opencode::{ComparedSize, Limits, ReserveRule};

const MAX_WIDTH: usize = 56;

pub fn build_rows(ViewContext { window, options, .. }: ViewContext, width: usize) -> Vec<Row> {
    let limits = &window.limits;
    let build_row = |label: &str, tokens: Tokens, style: Style| -> Row {
        let size_text = Span::new(format::format_integer(tokens), style);
        options.build_leader_line(vec![Span::new(label, style)], vec![size_text], width.min(MAX_WIDTH)).into()
    };
    let mut rows = vec![options.build_line([Span::new("Auto-compact buffer", BOLD)], width).into(), Row::new_blank()];
    if let Some(compaction_point) = limits.compacts_at {
        let base = if limits.base_is_input_limit { "  Input limit" } else { "  Window" };
        rows.push(build_row(base, limits.base, PLAIN));
        rows.extend([
            build_row("- Reserve", limits.reserved, PLAIN),
            build_row("= Compacts at", compaction_point, BOLD),
            Row::new_blank(),
        ]);
        if let Some(size) = limits.window.filter(|_| limits.base_is_input_limit) {
            rows.extend([build_row("  Window", size, PLAIN), build_row("- Compacts at", compaction_point, PLAIN)]);
            rows.extend([build_row("= Buffer", limits.get_buffer(), BOLD), Row::new_blank()]);
        }
    }
    let comparison = match limits.compared_size {
        ComparedSize::LastReportedTotal => "opencode 1.x compares this with the last reported total.",
        ComparedSize::NextRequestEstimate => "opencode 2.x compares this with its estimate of the next request.",
    };
    for (paragraph, style) in
        [(describe_rule(limits).as_str(), PLAIN), (describe_setting(limits), PLAIN), (comparison, MUTED)]
    {
        rows.extend(options.wrap_paragraph(paragraph, style, width));
        rows.push(Row::new_blank());
    }
    rows
}

pub fn describe_rule(limits: &Limits) -> String {
    match &limits.reserve {
        ReserveRule::TurnedOff => "compaction.auto is false, so opencode does not compact by itself.".into(),
        ReserveRule::NoLimit => "The model has no limit, so opencode does not compact by itself.".into(),
        ReserveRule::UnknownVariable(name) => {
            format!("A compaction setting references the variable {name}, which is not set here.")
        }
        ReserveRule::Output { cap } => {
            format!("The reserve is the model's output limit, up to {}.", format::format_integer((*cap).into()))
        }
        ReserveRule::OutputUnderInputLimit => "The reserve is the model's output limit, up to 20,000.".into(),
        ReserveRule::ReservedSetting => "The reserve is your setting compaction.reserved.".into(),
        ReserveRule::Share => "The reserve is 15% of the limit.".into(),
        ReserveRule::Floor => "The reserve is 16,000, since 15% of the limit would be less.".into(),
        ReserveRule::BufferSetting(CompactionBuffer::Tokens(_)) => {
            "The reserve is your setting compaction.buffer.".into()
        }
        ReserveRule::BufferSetting(CompactionBuffer::Text(text)) => {
            format!("The reserve is your setting compaction.buffer, {text}.")
        }
    }
}

fn describe_setting(limits: &Limits) -> &'static str {
    match limits.reserve {
        ReserveRule::TurnedOff => "To turn it on, remove compaction.auto from opencode.json.",
        ReserveRule::NoLimit => "To turn it on, set the model's limit.context in opencode.json.",
        ReserveRule::UnknownVariable(_) => "To see the compaction point, set it as it is set for opencode.",
        ReserveRule::Output { .. } => {
            "To move it, set the model's limit.output in opencode.json. compaction.reserved counts only for a model \
             that has limit.input."
        }
        ReserveRule::OutputUnderInputLimit | ReserveRule::ReservedSetting => {
            "To move it, set compaction.reserved in opencode.json, in tokens."
        }
        ReserveRule::Share | ReserveRule::Floor | ReserveRule::BufferSetting(_) => {
            "To move it, set compaction.buffer in opencode.json, in tokens."
        }
    }
}
