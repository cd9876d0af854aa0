//! The interactive inspector.
//!
//! [`App::handle_event`] applies an [`Event`] and returns [`Effect`]s, and [`App::draw_frame`] renders the state.
//! Neither does I/O. A [`Loader`] runs the [`Job`]s and a [`CostLoader`] the [`CostJob`]s. `io` owns the terminal, the
//! threads and the event loop.

mod app;
mod cost_job;
mod cost_loader;
mod cost_options;
mod draw;
mod event;
mod io;
mod keymap;
mod loader;
mod screen;
mod update;
mod widget;

pub use app::App;
pub use cost_job::{CostJob, CostListing, CostOutcome, CostRequest, CostTask};
pub use cost_loader::CostLoader;
pub use cost_options::CostOptions;
pub use event::{Effect, EmptyReason, Event, Job, SessionSelection};
pub use io::run_tui;
pub use loader::Loader;

use crate::session::{Inspector, Scope, SessionQuery};
use crate::view::RenderOptions;

pub struct LaunchOptions {
    pub inspector: Inspector,
    pub query: SessionQuery,
    pub tab: Tab,
    pub cost_options: CostOptions,
    /// Opens the session picker above the tab.
    pub picker: Option<Scope>,
    /// Whether `inspector` reads the demo.
    pub is_demo: bool,
    /// `None` follows the latest request.
    pub request: Option<usize>,
    pub render_options: RenderOptions,
    pub mouse: bool,
    /// Shown until the first key.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tab {
    Usage,
    Injections,
    Timeline,
    Advice,
    Cost,
}

impl Tab {
    const ALL: [Tab; 5] = [Tab::Usage, Tab::Injections, Tab::Timeline, Tab::Advice, Tab::Cost];

    fn get_title(self) -> &'static str {
        ["Usage", "Injections", "Timeline", "Advice", "Cost"][self as usize]
    }
}
