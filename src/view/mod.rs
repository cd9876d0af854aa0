//! Builds all output, as rows of styled text and as JSON, without a terminal library.
//!
//! The functions are pure, and printed reports and the TUI share their rows. No row exceeds the `width` parameter.
//! Session text reaches a row only through [`text::sanitize_text`].

pub mod advice;
pub mod baseline;
pub mod cache;
pub mod check;
pub mod compaction_buffer;
mod context;
pub mod cost;
mod cost_warnings;
pub mod diagnostics;
pub mod diff;
pub mod format;
mod glyphs;
pub mod header;
pub mod history_search;
pub mod items;
pub mod json;
mod layout;
pub mod legend;
pub mod map;
mod names;
mod options;
mod row;
pub mod search;
pub mod sessions;
mod span;
mod style;
pub mod text;
pub mod timeline;
pub mod tree;
pub mod usage;

pub use context::ViewContext;
pub use glyphs::Glyphs;
pub use layout::measure_spans;
pub use names::{NameFormatter, capitalize_text};
pub use options::RenderOptions;
pub use row::{Group, Row, Target};
pub use span::{Line, Span};
pub use style::{BOLD, CROSSED_OUT, Color, MUTED, PLAIN, REVERSED, SELECTED, Style, UNDERLINED};
