//! Writes rows to a stream.

use std::io::{self, BufWriter, Write};

use ratatui::backend::IntoCrossterm;
use ratatui::style::Style;

use crate::view::{PLAIN, RenderOptions, Row};

/// Writes `rows` with ANSI styles if `options.color` is set, otherwise as plain text.
pub fn print_rows(writer: impl Write, rows: &[Row], options: &RenderOptions) -> io::Result<()> {
    // `options.color` already accounts for NO_COLOR, which crossterm would otherwise read itself.
    crossterm::style::force_color_output(true);
    let mut writer = BufWriter::new(writer);
    for Row { line, .. } in rows {
        // Omit trailing whitespace-only spans, except the first span.
        let last_index = line.spans.iter().rposition(|span| !span.content.trim_end().is_empty()).unwrap_or(0);
        for span in line.spans.iter().take(last_index + 1) {
            match line.style | span.style {
                style if !options.color || style == PLAIN => write!(writer, "{}", span.content)?,
                style => write!(writer, "{}", Style::from(style).into_crossterm().apply(&span.content))?,
            }
        }
        writeln!(writer)?;
    }
    writer.flush()
}

pub fn get_terminal_width() -> Option<u16> {
    crossterm::terminal::size().ok().map(|(width, _)| width)
}
