//! Rows for budget results, with the largest contributors to each exceeded budget.

use super::{BOLD, MUTED, Row, Span, ViewContext, format, header};
use crate::analysis::budget::{BudgetResult, BudgetScope, Contributor};
use crate::settings::ThemeKey;

const MAX_WIDTH: usize = 80;
const MAX_CONTRIBUTOR_COUNT: usize = 5;

pub fn get_name(scope: &BudgetScope) -> &str {
    match scope {
        BudgetScope::Injections => "injections",
        BudgetScope::Category(category) => category.get_id(),
        BudgetScope::Source(name) => name,
    }
}

pub fn build_rows(context: ViewContext, results: &[BudgetResult], width: usize) -> Vec<Row> {
    let (options, width) = (context.options, width.min(MAX_WIDTH));
    let mut rows = header::build_diagnostic_rows(context, width);
    for result in results {
        let (status, theme_key) =
            if result.is_exceeded() { ("FAIL ", ThemeKey::Error) } else { ("ok   ", ThemeKey::Success) };
        let suffix = match result.tokens.saturating_sub(result.budget) {
            0 if result.contributors.is_empty() => " (not in the request)".to_owned(),
            0 => String::new(),
            excess => format!(" ({} over)", format::format_integer(excess)),
        };
        let label = vec![
            Span::new(status, options.get_theme_style(theme_key) | BOLD),
            get_name(&result.scope).into(),
            suffix.into(),
        ];
        let sizes = format!("{} of {}", options.format_estimate(result.tokens), format::format_limit(result.budget));
        rows.push(options.build_leader_line(label, vec![sizes.into()], width).into());
        let build_row = |&Contributor { ref source, tokens, growth }: &Contributor| {
            let growth = growth
                .filter(|&growth| growth > 0)
                .map(|growth| format!(" grew by {}", format::format_tokens(growth as u64)));
            let label =
                format!("       {}{}", context.get_name_formatter().format_source(source), growth.unwrap_or_default());
            Row::from(options.build_leader_line(
                vec![label.into()],
                vec![Span::new(options.format_estimate(tokens), MUTED)],
                width,
            ))
        };
        rows.extend(
            result.contributors.iter().filter(|_| result.is_exceeded()).take(MAX_CONTRIBUTOR_COUNT).map(build_row),
        );
    }
    rows
}
