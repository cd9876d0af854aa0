//! Collects the inputs of advice that are outside the session: the project's other sessions, and its files.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::advice::{self, Advice, ProjectState, UsageHistory};
use crate::analysis::{Analysis, Window};
use crate::model::{Conversation, Origin, Session};
use crate::opencode::fixes::ProjectConfig;
use crate::opencode::{Project, find_expected_instruction_files};
use crate::session::scan::scan_sessions;
use crate::session::{Inspector, LoadCache, Scope, SessionList, SessionLoader, SessionQuery};

/// Other sessions' histories by id, each with the listed summary at the time it was read.
pub(super) type HistoryCache = FxHashMap<String, (Session, UsageHistory)>;

impl Inspector {
    pub fn build_advice(&mut self, analysis: &Analysis, window: &Window) -> Result<Advice> {
        let history = self.collect_history(analysis)?;
        let mut state = ProjectState { history, ..Default::default() };
        if let Some(locations) = self.repository.get_locations() {
            let Conversation { session, origin, .. } = &*analysis.conversation;
            let (project, step) = (Project::new(&session.directory, &locations.home), &window.step);
            state.config = ProjectConfig::from_project(locations, &project, &step.settings);
            // Only a complete request shows that a file is missing from it.
            if matches!(origin, Origin::Capture | Origin::Probe) && session.is_top_level() {
                state.instruction_files =
                    find_expected_instruction_files(locations, &project, step.settings.host.major_version, step.time);
            }
        }
        Ok(advice::build_advice(analysis, window, &state))
    }

    /// Merges the histories of all of the project's sessions. Only the new and changed ones are read.
    fn collect_history(&mut self, analysis: &Analysis) -> Result<UsageHistory> {
        let (loader, mut history) = (self.repository.get_loader(), UsageHistory::from_analysis(analysis));
        let SessionList { sessions, warnings } = list_other_sessions(loader, &analysis.conversation.session)?;
        let is_outdated =
            |session: &&Session| self.histories.get(&session.id).is_none_or(|(summary, _)| summary != *session);
        let outdated_sessions: Vec<&Session> = sessions.iter().filter(is_outdated).collect();
        scan_sessions(
            &outdated_sessions,
            |session, cache| load_history(session, loader, cache),
            |results| {
                for (&session, result) in outdated_sessions.iter().zip(results) {
                    match result {
                        Ok(loaded) => self.histories.insert(session.id.clone(), (session.clone(), loaded)),
                        Err(_) => self.histories.remove(&session.id),
                    };
                }
            },
        );
        history.is_partial |= !warnings.is_empty();
        for session in &sessions {
            match self.histories.get(&session.id) {
                Some((_, session_history)) => history.merge_history(session_history),
                None => history.is_partial = true,
            }
        }
        Ok(history)
    }
}

/// The sessions of the project of `current_session`, except that one.
fn list_other_sessions(loader: &SessionLoader, current_session: &Session) -> Result<SessionList> {
    let mut directories = vec![current_session.directory.clone()];
    // The project's config file is committed, so a change to it reaches every worktree.
    if let Some(locations) = loader.get_locations() {
        directories.extend(Project::new(&current_session.directory, &locations.home).list_sibling_worktrees());
    }
    // A session that moved between worktrees is listed in both.
    let mut seen_ids = FxHashSet::from_iter([current_session.id.clone()]);
    let (mut sessions, mut warnings) = (Vec::new(), Vec::new());
    for directory in directories {
        let (list, _) = loader.list_summaries(&directory, Scope::Project)?;
        sessions.extend(list.sessions.into_iter().filter(|session| seen_ids.insert(session.id.clone())));
        warnings.extend(list.warnings);
    }
    Ok(SessionList::new(sessions, warnings))
}

/// A usage history has no token counts, so nothing is tokenized.
fn load_history(session: &Session, loader: &SessionLoader, cache: &mut LoadCache) -> Result<UsageHistory> {
    let conversation = loader.load_with_cache(&SessionQuery::from_session(session), cache)?;
    Ok(UsageHistory::from_analysis(&Analysis::new(Arc::new(conversation), &Default::default())))
}
