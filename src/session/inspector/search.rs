//! Searches many sessions for a text.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::analysis::{Analysis, SearchResults, TextQuery, Window};
use crate::model::{Session, Warning};
use crate::session::scan::scan_sessions;
use crate::session::{Inspector, LoadCache, Scope, SessionList, SessionLoader, SessionQuery, SessionRepository};

/// The result for one readable session.
pub struct SearchedSession<T> {
    /// `None` if it has no match.
    pub matches: Option<T>,
    /// Whether it has no current capture.
    pub is_degraded: bool,
    pub warnings: Vec<Warning>,
}

impl SessionLoader {
    /// Unlike [`Self::list_sessions`], it tokenizes nothing, so a session that ends with a compaction has no size.
    pub fn list_project_sessions(&self, directory: &Path) -> Result<SessionList> {
        Ok(self.list_summaries(directory, Scope::Project)?.0)
    }

    /// Searches `sessions` in parallel, and passes the results to `consume` in the same order.
    ///
    /// Only a session with a match is tokenized. `convert_matches` reduces it, so that its content can be freed.
    pub fn search_sessions<T: Send, R>(
        &self,
        sessions: &[Session],
        text: &str,
        convert_matches: impl Fn(&Analysis, &Window, &SearchResults) -> T + Sync,
        consume: impl FnOnce(&mut dyn ExactSizeIterator<Item = Result<SearchedSession<T>>>) -> R,
    ) -> R {
        let query = TextQuery::new(text);
        let search_session = |session: &Session, cache: &mut LoadCache| {
            let conversation = Arc::new(self.load_with_cache(&SessionQuery::from_session(session), cache)?);
            let (is_degraded, warnings) = (conversation.degraded.is_some(), conversation.warnings.clone());
            let mut matches = None;
            if query.matches_conversation(&conversation) {
                let (mut inspector, mut analysis) =
                    (Inspector::new(SessionRepository::new(self.clone())), Analysis::default());
                inspector.update_with_conversation(conversation, &mut analysis);
                let analysis = inspector.count_pending(analysis);
                let window = analysis.build_window(None)?;
                let results = analysis.search_text(text, &window, analysis.analyze_before_undo().as_ref());
                matches = (!results.is_empty()).then(|| convert_matches(&analysis, &window, &results));
            }
            Ok(SearchedSession { matches, is_degraded, warnings })
        };
        scan_sessions(sessions, search_session, consume)
    }
}
