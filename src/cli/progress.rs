//! The progress of a scan, drawn on standard error if that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// The bar is erased when it is dropped.
pub fn create_progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("Reading sessions {pos}/{len} {wide_bar}");
    let style = style.expect("the template is a valid constant").progress_chars("=> ");
    ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
}
