//! One file per screen, with its state, action handling and layout. Screens do no I/O.

mod advice;
mod blocks;
mod cost;
mod diff;
mod empty;
mod help;
mod injections;
mod preview;
mod probe;
mod search;
mod sessions;
mod text;
mod timeline;
mod usage;

use std::rc::Rc;
use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

pub use advice::AdviceScreen;
pub use cost::CostScreen;
pub use diff::DiffScreen;
pub use empty::EmptyScreen;
pub use help::HelpScreen;
pub use injections::InjectionsScreen;
pub use probe::ProbeScreen;
pub use search::SearchScreen;
pub use sessions::SessionsScreen;
pub use timeline::TimelineScreen;
pub use usage::UsageScreen;

use super::keymap::{Action, KeyCondition, Motion};
use super::{Effect, Job};
use crate::analysis::{Analysis, Window};
use crate::model::Origin;
use crate::session::{Scope, SessionList};
use crate::view::{RenderOptions, ViewContext};

/// The rows scrolled per wheel step.
const WHEEL_ROW_COUNT: usize = 3;

pub trait Screen {
    /// The keymap conditions that this screen makes true.
    fn list_conditions(&self) -> Vec<KeyCondition>;

    /// Called on the active screen after every change except a selection move.
    fn compute_layout(&mut self, options: &RenderOptions, area: Rect);

    fn draw_into(&self, options: &RenderOptions, buffer: &mut Buffer);

    fn move_selection(&mut self, motion: Motion);

    fn handle_wheel(&mut self, motion: Motion) {
        self.move_selection(motion);
    }

    /// Selects the row at the position. Returns an action if it was already selected.
    fn handle_click(&mut self, _at: Position) -> Option<Action> {
        None
    }

    fn handle_action(&mut self, _action: Action) -> Option<Intent> {
        None
    }

    /// Receives the prompt's text after each key, or `None` on cancel. Returning false closes the screen.
    fn set_query(&mut self, _typed: Option<&str>) -> bool {
        true
    }

    fn handle_event(&mut self, _news: &ScreenEvent) {}

    /// Returns the pending job. Called only on the active screen.
    fn take_job(&mut self) -> Option<Job> {
        None
    }

    /// Whether it stays open when another session is shown.
    fn is_session_independent(&self) -> bool {
        false
    }
}

/// A session at one request.
pub struct SessionSnapshot {
    pub analysis: Arc<Analysis>,
    pub window: Window,
}

impl SessionSnapshot {
    pub fn to_view_context<'a>(&'a self, options: &'a RenderOptions) -> ViewContext<'a> {
        ViewContext { analysis: &self.analysis, window: &self.window, options }
    }

    /// No request has been made or probed.
    pub fn is_estimate(&self) -> bool {
        self.analysis.conversation.origin == Origin::Estimate
    }
}

/// An event broadcast to every open screen.
pub enum ScreenEvent<'a> {
    /// The same session was reloaded, or another request was selected.
    SnapshotChanged(&'a Rc<SessionSnapshot>),
    SessionsListed(Scope, &'a Result<SessionList, String>),
    /// The session id and its advice.
    AdviceBuilt(&'a str, &'a Result<crate::advice::Advice, String>),
    ProbeStep(&'a str),
    ProbeFailed(&'a str),
}

impl ScreenEvent<'_> {
    fn update_snapshot(&self, snapshot: &mut Rc<SessionSnapshot>) -> bool {
        let ScreenEvent::SnapshotChanged(new) = self else { return false };
        *snapshot = Rc::clone(new);
        true
    }
}

/// A screen's request to the app.
pub enum Intent {
    Open(Box<dyn Screen>),
    Effect(Effect),
    /// Displays a notice.
    Notify(String),
    /// Show this request in Usage and Injections.
    Request(usize),
    Session(String),
}

impl Intent {
    fn from_screen(overlay: impl Screen + 'static) -> Intent {
        Intent::Open(Box::new(overlay))
    }
}

fn filter_conditions<const N: usize>(conditions: [(KeyCondition, bool); N]) -> Vec<KeyCondition> {
    conditions.into_iter().filter_map(|(condition, is_true)| is_true.then_some(condition)).collect()
}
