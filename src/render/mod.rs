//! Converts rows to terminal output.

mod ansi;
mod widget;

pub use ansi::{get_terminal_width, print_rows};
