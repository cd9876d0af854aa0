//! Loads and analyses a session, with cached token counts.

mod advice;
mod search;

use std::sync::Arc;

use anyhow::Result;

use super::{SessionQuery, SessionRepository};
use crate::analysis::Analysis;
use crate::model::{Conversation, Text};
use crate::storage::CountCache;
use crate::tokenizer::{self, TokenCounts};

pub struct Inspector {
    pub repository: SessionRepository,
    counts: TokenCounts,
    /// The session that `counts` belongs to.
    session_id: String,
    count_cache: Option<CountCache>,
    histories: advice::HistoryCache,
}

impl Inspector {
    pub fn new(repository: SessionRepository) -> Inspector {
        let (counts, session_id, histories) = Default::default();
        let count_cache = repository.get_locations().map(|locations| CountCache::new(&locations.get_store_directory()));
        Inspector { repository, counts, session_id, count_cache, histories }
    }

    /// Loads `query` and tokenizes all of its text.
    pub fn analyze_session(&mut self, query: &SessionQuery) -> Result<Analysis> {
        let analysis = self.analyze_uncounted(query)?;
        Ok(self.count_pending(analysis))
    }

    /// Analyses a `conversation` that is already loaded, and tokenizes all of its text.
    pub fn analyze_conversation(&mut self, conversation: Conversation) -> Analysis {
        let mut analysis = Analysis::default();
        self.update_with_conversation(Arc::new(conversation), &mut analysis);
        self.count_pending(analysis)
    }

    /// Tokenizes only the injections of `conversation`, which sessions share, so that they are nearly always cached.
    pub(super) fn analyze_injections(&mut self, conversation: Conversation) -> Analysis {
        let mut analysis = Analysis::default();
        analysis.update_conversation(Arc::new(conversation), &self.counts);
        let injections = analysis.items.iter().filter(|item| item.category.is_injection() && !item.text.is_empty());
        let mut texts: Vec<Text> = injections.map(|item| item.text.clone()).collect();
        if let Some(cache) = &self.count_cache {
            self.counts.extend(cache.get_counts(texts.iter().map(Text::get_hash)));
        }
        texts.retain(|text| !self.counts.contains_key(&text.get_hash()));
        self.count_texts(&texts);
        analysis.update_conversation(Arc::clone(&analysis.conversation), &self.counts);
        analysis
    }

    /// Tokenizes nothing: [`Analysis::uncounted_texts`] are estimated from their lengths.
    pub fn analyze_uncounted(&mut self, query: &SessionQuery) -> Result<Analysis> {
        let mut analysis = Analysis::default();
        self.update_analysis(query, &mut analysis)?;
        Ok(analysis)
    }

    /// Loads `query` into `analysis` without tokenizing, and reuses the fits that are still valid.
    pub fn update_analysis(&mut self, query: &SessionQuery, analysis: &mut Analysis) -> Result<()> {
        let conversation = self.repository.load_conversation(query)?;
        self.update_with_conversation(Arc::new(conversation), analysis);
        Ok(())
    }

    fn update_with_conversation(&mut self, conversation: Arc<Conversation>, analysis: &mut Analysis) {
        if conversation.session.id != self.session_id {
            self.session_id.clone_from(&conversation.session.id);
            self.counts = TokenCounts::default();
        }
        analysis.update_with_counter(conversation, |mut hashes| {
            if let Some(cache) = &self.count_cache {
                hashes.retain(|hash| !self.counts.contains_key(hash));
                self.counts.extend(cache.get_counts(hashes));
            }
            &self.counts
        });
    }

    /// Tokenizes [`Analysis::uncounted_texts`], and updates `analysis` with the counts.
    pub fn count_pending(&mut self, mut analysis: Analysis) -> Analysis {
        if analysis.uncounted_texts.is_empty() {
            return analysis;
        }
        self.count_texts(&analysis.uncounted_texts);
        analysis.update_conversation(Arc::clone(&analysis.conversation), &self.counts);
        analysis
    }

    fn count_texts(&mut self, texts: &[Text]) {
        let new_counts = tokenizer::count_texts(texts);
        if let Some(cache) = self.count_cache.as_ref().filter(|_| !texts.is_empty()) {
            // The cache only saves time, and the store may be mounted read-only.
            let _ = cache.insert_counts(&new_counts);
        }
        self.counts.extend(new_counts);
    }
}
