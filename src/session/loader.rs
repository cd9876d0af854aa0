//! Loads and lists sessions, with no mutable state.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::{
    Inspector, LoadCache, Scope, SessionList, SessionQuery, SessionRepository, in_memory, learned_rates, listing, load,
};
use crate::model::{Conversation, Origin};
use crate::opencode::Locations;

/// `Send + Sync`, and cheap to clone.
#[derive(Clone)]
pub struct SessionLoader(SessionSource);

#[derive(Clone)]
enum SessionSource {
    Local(Arc<Locations>),
    InMemory(Arc<[Conversation]>),
}

impl SessionLoader {
    /// For this machine's captures and opencode's database.
    pub fn from_locations(locations: Locations) -> SessionLoader {
        SessionLoader(SessionSource::Local(Arc::new(locations)))
    }

    /// For the demo or an export file. The default session is the latest top-level one, in any directory.
    pub fn from_conversations(conversations: Vec<Conversation>) -> SessionLoader {
        SessionLoader(SessionSource::InMemory(conversations.into()))
    }

    /// `None` for the demo and for an export file.
    pub fn get_locations(&self) -> Option<&Locations> {
        match &self.0 {
            SessionSource::Local(locations) => Some(locations),
            SessionSource::InMemory(_) => None,
        }
    }

    /// Fails with [`NotFound`](super::NotFound) if `query` matches no session.
    pub fn load_conversation(&self, query: &SessionQuery) -> Result<Conversation> {
        self.load_with_cache(query, &mut LoadCache::default())
    }

    /// Returns the same as [`Self::load_conversation`], but reads only what `cache` lacks. A scan keeps one cache per
    /// thread.
    ///
    /// Between consecutive loads of one session, parts keep their ids and their `Arc`s, unless the origin changes or a
    /// corrupt capture is replaced or repaired.
    pub fn load_with_cache(&self, query: &SessionQuery, cache: &mut LoadCache) -> Result<Conversation> {
        let mut conversation = match &self.0 {
            SessionSource::Local(locations) => load::load_conversation(query, cache.get_or_create(locations)),
            SessionSource::InMemory(conversations) => in_memory::load_conversation(conversations, query),
        }?;
        if conversation.origin == Origin::Probe && self.get_locations().is_some() {
            let rates = learned_rates::find_learned_rates(self, &conversation);
            conversation.set_learned_rates(rates);
        }
        conversation.session = conversation.summarize_session();
        Ok(conversation)
    }

    /// A session that ends with a compaction has no reported size, so it is analysed, as `status` does.
    pub fn list_sessions(&self, directory: &Path, scope: Scope) -> Result<SessionList> {
        let (mut list, unmetered_ids) = self.list_summaries(directory, scope)?;
        let mut inspector = Inspector::new(SessionRepository::new(self.clone()));
        for session in list.sessions.iter_mut().filter(|session| unmetered_ids.contains(&session.id)) {
            // An unreadable session stays in the list, with no size.
            let Ok(analysis) = inspector.analyze_uncounted(&SessionQuery::from_session(session)) else { continue };
            if analysis.conversation.ends_with_compaction() {
                session.used = inspector.count_pending(analysis).get_step(None).ok().map(|step| step.get_used_tokens());
            }
        }
        Ok(list)
    }

    /// Loads no content. Also returns the ids of the sessions that may end with a compaction.
    pub(super) fn list_summaries(&self, directory: &Path, scope: Scope) -> Result<(SessionList, FxHashSet<String>)> {
        match &self.0 {
            SessionSource::Local(locations) => listing::list_sessions(locations, directory, scope),
            SessionSource::InMemory(conversations) => Ok(in_memory::list_sessions(conversations)),
        }
    }
}
