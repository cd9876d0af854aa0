//! Runs jobs synchronously, so that tests and benchmarks can call it without a thread.

use std::path::PathBuf;
use std::sync::Arc;

use super::{EmptyReason, Event, Job, LaunchOptions, SessionSelection};
use crate::analysis::Analysis;
use crate::opencode::install::{PluginState, get_plugin_state};
use crate::session::{Inspector, NotFound, SessionQuery, SessionRepository};
use crate::storage::demo;

/// New text up to this size is counted before display, so that live values do not flicker.
const MAX_BLOCKING_COUNT_BYTES: usize = 256 * 1024;

pub struct Loader {
    inspector: Inspector,
    demo: Option<Inspector>,
    directory: PathBuf,
    selection: SessionSelection,
    latest: Option<Arc<Analysis>>,
    /// A double buffer: the UI shares `latest`, so a reload updates this older analysis in place.
    previous: Option<Arc<Analysis>>,
}

impl Loader {
    pub fn new(LaunchOptions { inspector, query, is_demo, .. }: LaunchOptions) -> Loader {
        let selection = SessionSelection { session: query.session, demo: is_demo };
        Loader { inspector, demo: None, directory: query.directory, selection, latest: None, previous: None }
    }

    pub fn run_job(&mut self, job: Job, send_event: &mut impl FnMut(Event)) {
        match job {
            Job::LoadSession(selection) => {
                (self.selection, self.latest, self.previous) = (selection, None, None);
                self.demo = self.selection.demo.then(|| self.demo.take().unwrap_or_else(create_demo_inspector));
                self.reload_session(send_event);
            }
            Job::ListSessions(scope) => {
                let directory = self.directory.clone();
                let session_list = self.get_inspector_mut().repository.list_sessions(&directory, scope);
                send_event(Event::SessionsListed(scope, session_list.map_err(|error| format!("{error:#}"))));
            }
            Job::BuildAdvice(request) => {
                let Some(analysis) = self.latest.clone() else { return };
                let advice = analysis
                    .build_window(Some(request))
                    .and_then(|window| self.get_inspector_mut().build_advice(&analysis, &window));
                send_event(Event::AdviceBuilt(
                    analysis.conversation.session.id.clone(),
                    advice.map_err(|error| format!("{error:#}")),
                ));
            }
        }
    }

    /// Sends the selected session's analysis, preceded by an estimated one if counting would be slow.
    pub fn reload_session(&mut self, send_event: &mut impl FnMut(Event)) {
        let query = SessionQuery { session: self.selection.session.clone(), directory: self.directory.clone() };
        let mut analysis = self.previous.take().map(Arc::unwrap_or_clone).unwrap_or_default();
        if let Err(error) = self.get_inspector_mut().update_analysis(&query, &mut analysis) {
            self.previous = Some(Arc::new(analysis));
            return send_event(Event::Loaded(self.selection.clone(), Err(self.build_empty_reason(&error))));
        }
        let uncounted: usize = analysis.uncounted_texts.iter().map(|text| text.len()).sum();
        if uncounted > if self.latest.is_some() { MAX_BLOCKING_COUNT_BYTES } else { 0 } {
            send_event(Event::Loaded(self.selection.clone(), Ok(Arc::new(analysis.clone()))));
        }
        let analysis = Arc::new(self.get_inspector_mut().count_pending(analysis));
        send_event(Event::Loaded(self.selection.clone(), Ok(Arc::clone(&analysis))));
        let previous = self.latest.replace(Arc::clone(&analysis));
        self.previous = previous.or_else(|| Some(Arc::new(Analysis::clone(&analysis))));
    }

    pub fn has_changed(&mut self) -> bool {
        self.get_inspector_mut().repository.has_changed()
    }

    pub fn list_watch_paths(&mut self) -> Vec<PathBuf> {
        self.get_inspector_mut().repository.list_watch_paths()
    }

    fn get_inspector_mut(&mut self) -> &mut Inspector {
        self.demo.as_mut().unwrap_or(&mut self.inspector)
    }

    fn build_empty_reason(&self, error: &anyhow::Error) -> EmptyReason {
        let plugin = self.inspector.repository.get_locations().map(get_plugin_state);
        let (needs_install, is_live) = (plugin == Some(PluginState::Missing), plugin.is_some());
        EmptyReason { reason: format!("{error:#}"), is_error: !error.is::<NotFound>(), needs_install, is_live }
    }
}

fn create_demo_inspector() -> Inspector {
    Inspector::new(SessionRepository::from_conversations(demo::load_history()))
}
