//! The rows and totals of a search in all of a project's sessions.

use super::{BOLD, MUTED, PLAIN, RenderOptions, Row, Span, ViewContext, format, header, items, search};
use crate::analysis::SearchResults;
use crate::model::Warning;

#[derive(Debug, Default, serde::Serialize)]
pub struct SearchTotals {
    pub warnings: Vec<String>,
    /// The sessions that could be read.
    #[serde(rename = "searched")]
    pub searched_count: usize,
    #[serde(rename = "matched")]
    pub matched_count: usize,
    #[serde(rename = "uncaptured")]
    pub uncaptured_count: usize,
}

impl SearchTotals {
    pub fn add_unreadable_session(&mut self, id: &str, error: &anyhow::Error) {
        let warning = format!("session {id} was skipped, since it cannot be read: {error:#}");
        self.warnings.push(crate::model::redact_message(&warning).into_owned());
    }

    /// A warning about the database or a config file applies to every session, and is listed once.
    pub fn add_session_warning(&mut self, id: &str, warning: &Warning) {
        let text = match warning {
            Warning::UnknownSchema(_)
            | Warning::UnverifiedCapture { .. }
            | Warning::UnreadableConfig { .. }
            | Warning::InvalidConfig { .. } => warning.to_string(),
            _ => format!("session {id}: {warning}"),
        };
        if !self.warnings.contains(&text) {
            self.warnings.push(text);
        }
    }

    /// The number of sessions with a match, and what limits that result.
    pub fn format_summary(&self) -> String {
        let sessions = format::format_count(self.searched_count, "session");
        let summary = format!("the text is in {} of {sessions}", self.matched_count);
        match self.uncaptured_count {
            0 => summary,
            count => format!("{summary}; for {count} with no capture, only opencode's database was searched"),
        }
    }
}

/// A heading with the option that selects the session, its matches, and a blank row.
pub fn build_session_rows(context: ViewContext, results: &SearchResults, width: usize) -> Vec<Row> {
    let (options, conversation) = (context.options, &context.analysis.conversation);
    let session = &conversation.session;
    let title = session.title.as_ref().map(|_| Span::new(header::get_title(conversation), BOLD));
    let fields = [
        title,
        session.parent.as_ref().map(|_| Span::new("subagent", MUTED)),
        Some(Span::new(options.format_age(session.updated), MUTED)),
        Some(Span::from(format!("--session {}", session.id))),
    ];
    let build_list = |width| search::list_rows(results).map(|row| row.build_row(context, width)).collect();
    [
        options.join_fields(fields.into_iter().flatten().map(|field| vec![field]).collect(), width),
        items::append_ids(width, build_list),
        vec![Row::new_blank()],
    ]
    .concat()
}

pub fn build_footer(totals: &SearchTotals, options: &RenderOptions, width: usize) -> Vec<Row> {
    [
        options.wrap_paragraph(&format!("{}.", super::capitalize_text(&totals.format_summary())), PLAIN, width),
        options.wrap_paragraph("To print a match: context-view show ID --session SESSION", MUTED, width),
    ]
    .concat()
}
