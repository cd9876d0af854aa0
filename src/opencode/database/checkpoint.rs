//! Reconstructs the message that 2.x sends instead of a compacted conversation, which it does not store.

use super::message::Message;
use crate::model::{Part, PartKind};
use crate::opencode::split::markers::USER_SHELL;

/// In characters.
const MAX_RESULT_LENGTH: usize = 1250;

pub fn format_checkpoint(summary: &str, recent: &str) -> String {
    let recent =
        if recent.is_empty() { String::new() } else { format!("\n<recent-context>\n{recent}\n</recent-context>\n") };
    format!("<conversation-checkpoint>\n<summary>\n{summary}\n</summary>\n{recent}</conversation-checkpoint>")
}

/// The plain-text form of the `messages` that a compaction keeps.
pub fn format_recent_messages(messages: &[Message]) -> String {
    let records = messages.iter().map(|message| {
        let format_results = |call: &Part| {
            let results = message.parts.iter().filter(|part| part.kind == PartKind::Result && part.call == call.call);
            let texts: Vec<&str> = results.map(|result| &*result.text).collect();
            (!texts.is_empty()).then(|| truncate_result(&texts.join("\n")))
        };
        let lines = message.parts.iter().filter_map(|part| format_part(part, format_results));
        lines.collect::<Vec<_>>().join("\n")
    });
    records.filter(|record| !record.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn format_part(part: &Part, format_results: impl Fn(&Part) -> Option<String>) -> Option<String> {
    let (text, name) = (&*part.text, part.name.as_deref().unwrap_or_default());
    Some(match part.kind {
        PartKind::User if part.name.is_some() => format!("[Attached text/plain: {name}]"),
        PartKind::User => match text.strip_prefix(USER_SHELL) {
            Some(record) => format!("[Shell]{}", truncate_result(record)),
            None => format!("[User]: {text}"),
        },
        PartKind::Media => format!("[Attached {}: {name}]", part.media.as_ref()?.mime),
        PartKind::Synthetic => format!("[Synthetic context]: {text}"),
        PartKind::Agent => format!("[Assistant]: {text}"),
        PartKind::Call => {
            let result = format_results(part).map(|result| format!("\n[Tool result]: {result}")).unwrap_or_default();
            format!("[Assistant tool call]: {name}({text}){result}")
        }
        _ => return None,
    })
}

fn truncate_result(result: &str) -> String {
    match result.char_indices().nth(MAX_RESULT_LENGTH) {
        Some((end, _)) => format!("{}\n[truncated]", &result[..end]),
        None => result.to_owned(),
    }
}
