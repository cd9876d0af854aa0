//! Queries over immutable conversations: the demo, and an export file.

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::query::{SessionList, SessionQuery, resolve_id_prefix};
use super::subagents::select_descendants;
use crate::model::{Conversation, NotFound};

/// Also returns the ids of the sessions that end with a compaction.
pub fn list_sessions(conversations: &[Conversation]) -> (SessionList, FxHashSet<String>) {
    let compacted = conversations.iter().filter(|conversation| conversation.ends_with_compaction());
    let list = SessionList::new(conversations.iter().map(Conversation::summarize_session).collect(), Vec::new());
    (list, compacted.map(|conversation| conversation.session.id.clone()).collect())
}

pub fn load_conversation(conversations: &[Conversation], query: &SessionQuery) -> Result<Conversation> {
    let sessions = conversations.iter().map(|conversation| &conversation.session);
    let selected = match &query.session {
        Some(prefix) => {
            let ids = sessions.clone().map(|session| &session.id).filter(|id| id.starts_with(prefix));
            let id = resolve_id_prefix(prefix, ids.cloned().collect())?;
            conversations.iter().find(|conversation| conversation.session.id == id)
        }
        None => {
            conversations.iter().max_by_key(|Conversation { session, .. }| (session.is_top_level(), session.prompted))
        }
    };
    let mut conversation = selected.ok_or(NotFound::EmptyExport)?.clone();
    conversation.subagents = select_descendants(sessions.chain(&conversation.subagents), &conversation.session.id);
    Ok(conversation)
}
