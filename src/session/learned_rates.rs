//! Finds the token rates for a probe in the user's sessions with the same model.
//!
//! Nothing is stored: the rates depend only on those sessions, and not on the commands that were run.

use super::{Inspector, Scope, SessionLoader, SessionQuery, SessionRepository};
use crate::model::{Conversation, TokenRates};

/// These bound the time that loading a probe takes.
const MAX_SESSION_COUNT: usize = 5;
const MAX_REQUEST_COUNT: usize = 10;

/// An unreadable session is skipped, since the family's prior is a valid fallback.
pub(super) fn find_learned_rates(loader: &SessionLoader, probe: &Conversation) -> Option<TokenRates> {
    let model = &probe.requests.last()?.settings.model;
    let directory = &probe.session.directory;
    let mut sessions = loader.list_summaries(directory, Scope::All).ok()?.0.sessions;
    sessions.retain(|session| session.id != probe.session.id && session.model.as_ref() == Some(&model.id));
    // The most similar prompt comes first. The sort is stable, so ties stay newest first.
    sessions.sort_by_key(|session| (!session.is_top_level(), session.directory != *directory));

    let mut inspector = Inspector::new(SessionRepository::new(loader.clone()));
    let candidates = sessions.iter().take(MAX_SESSION_COUNT).filter_map(|session| {
        let mut conversation = loader.load_conversation(&SessionQuery::from_session(session)).ok()?;
        let first_index = conversation.requests.iter().position(|request| request.settings.model.is_same(model))?;
        conversation.requests.truncate(first_index + MAX_REQUEST_COUNT);
        inspector.analyze_conversation(conversation).learn_rates(model)
    });
    let mut fallback = None;
    for candidate in candidates {
        if candidate.is_verified {
            return Some(candidate.rates);
        }
        fallback = fallback.or(Some(candidate.rates));
    }
    fallback
}
