//! The inputs and outputs of the pure state machine.

use std::sync::Arc;

use crossterm::event::{KeyEvent, MouseEvent};
use ratatui::layout::Size;

use super::{CostJob, CostOutcome};
use crate::advice::Advice;
use crate::analysis::Analysis;
use crate::model::{Millis, Text};
use crate::session::{Scope, SessionList};

pub enum Event {
    Key(KeyEvent),
    Mouse(MouseEvent),
    Resize(Size),
    Time(Millis),
    /// Carries the requested selection, so that stale results are discarded.
    Loaded(SessionSelection, Result<Arc<Analysis>, EmptyReason>),
    SessionsListed(Scope, Result<SessionList, String>),
    /// The session id and its advice.
    AdviceBuilt(String, Result<Advice, String>),
    CostLoaded(CostJob, CostOutcome),
    ProbeStep(String),
    ProbeFinished(Result<(), String>),
    /// The success or error message of an effect.
    EffectFinished(Result<String, String>),
}

/// Which session to show.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SessionSelection {
    /// `None` follows the session that the user last typed in.
    pub session: Option<String>,
    /// Whether to read the embedded demo instead of the launch repository.
    pub demo: bool,
}

/// Why there is no session to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EmptyReason {
    pub reason: String,
    /// True for a failure, false if no session exists yet.
    pub is_error: bool,
    /// The plugin is not installed.
    pub needs_install: bool,
    /// Whether the repository is local, so a session may still appear.
    pub is_live: bool,
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    RunJob(Job),
    RunCostJob(CostJob),
    CopyText(Text),
    OpenPager(Text),
    StartProbe,
    CancelProbe,
    Redraw,
    Suspend,
    Quit,
}

/// File reading or token counting, which runs off the UI thread.
#[derive(Clone, Debug, PartialEq)]
pub enum Job {
    LoadSession(SessionSelection),
    ListSessions(Scope),
    /// The request number.
    BuildAdvice(usize),
}
