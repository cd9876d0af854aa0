//! All side effects: the terminal, the threads and the event loop.

mod clipboard;
mod cost_worker;
mod input;
mod pager;
mod probe;
mod runtime;
mod terminal;
mod worker;

pub use runtime::run_tui;

use super::Event;

/// A message to the main thread.
enum Message {
    Input(Vec<crossterm::event::Event>, input::InputPauseGuard),
    Event(Event),
    /// SIGCONT. Another process may have changed the terminal modes during the stop.
    Continued,
    /// SIGINT or SIGQUIT, which this process also receives while a pager runs.
    Interrupted,
    Terminated,
    Panicked,
}
