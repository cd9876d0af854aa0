//! The integration test binary. It needs only Rust: tests/live runs the real opencode.

mod advice_history;
mod architecture;
mod capture;
mod check;
mod commands;
mod count_cache;
mod database;
mod deletion;
mod doctor;
mod export;
mod formats;
mod fuzz;
mod install;
mod journeys;
mod labels;
mod loader;
pub mod pane;
mod pictures;
mod probe;
mod screens;
mod search;
mod sessions;
mod settings;
mod shared_rules;
pub mod support;
mod terminal;
mod traces;
