//! Standard output, configured by the options, the settings and the environment.

use std::cell::RefCell;
use std::env;
use std::io::{self, IsTerminal};

use anyhow::Result;
use clap::ColorChoice;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::Options;
use crate::model::redact_message;
use crate::settings::{GlyphSet, Settings};
use crate::view::{self, Glyphs, Line, RenderOptions, Row, Span, Style, text};

const DEFAULT_WIDTH: u16 = 100;

pub struct Output {
    pub render_options: RenderOptions,
    pub width: usize,
    pub settings: Settings,
    /// Configuration warnings, drained by the first print.
    pub warnings: RefCell<Vec<String>>,
    /// Whether a view opens the TUI instead of printing.
    pub is_interactive: bool,
}

impl Output {
    pub fn new(options: &Options) -> Result<Output> {
        let locations = options.resolve_locations()?;
        let (settings, warnings) = Settings::load_file(&locations.get_settings_path());
        let is_terminal = io::stdout().is_terminal() && read_variable("TERM").is_none_or(|term| term != "dumb");
        let color = match options.color {
            ColorChoice::Auto => is_terminal && read_variable("NO_COLOR").is_none(),
            choice => choice == ColorChoice::Always,
        };
        let is_ascii = options.ascii || settings.glyphs.map_or_else(|| !is_utf8_locale(), |set| set == GlyphSet::Ascii);
        let render_options = RenderOptions {
            glyphs: if is_ascii { &Glyphs::ASCII } else { &Glyphs::UNICODE },
            color,
            colors: settings.colors.clone(),
            home: Some(locations.home),
            now: Timestamp::now().as_millisecond(),
            zone: TimeZone::system(),
        };
        let get_terminal_width = || is_terminal.then(crate::render::get_terminal_width).flatten();
        let width = options.width.or_else(get_terminal_width).or_else(|| read_variable("COLUMNS")?.parse().ok());
        let width = width.filter(|&width| width > 0).unwrap_or(DEFAULT_WIDTH).into();
        let is_interactive = is_terminal && !options.plain && !options.json;
        Ok(Output { render_options, width, settings, warnings: warnings.into(), is_interactive })
    }

    /// Prints `content` untruncated. Controls are escaped even in a pipe, which may end at a terminal.
    pub fn print_content(&self, content: &str, get_style: impl Fn(&str) -> Style) -> Result<()> {
        let build_row = |line| Row::from(Line::from(Span::new(text::sanitize_keeping_tabs(line), get_style(line))));
        Ok(crate::render::print_rows(
            io::stdout().lock(),
            &content.lines().map(build_row).collect::<Vec<_>>(),
            &self.render_options,
        )?)
    }

    pub fn print_rows(&self, rows: &[Row]) -> Result<()> {
        self.warnings.take().iter().for_each(|warning| print_warning(warning));
        Ok(crate::render::print_rows(io::stdout().lock(), rows, &self.render_options)?)
    }

    pub fn print_json(&self, body: &impl Serialize) -> Result<()> {
        self.warnings.take().iter().for_each(|warning| print_warning(warning));
        Ok(view::json::write_json(io::stdout().lock(), body)?)
    }
}

/// Redacts and sanitizes `message`, which may quote a path, a title or an id.
pub fn print_warning(message: &str) {
    let message = redact_message(message);
    let lines: Vec<_> = message.lines().map(text::sanitize_text).collect();
    eprintln!("context-view: {}", lines.join("\n"));
}

fn read_variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// An unset locale, as in most containers, is treated as UTF-8.
fn is_utf8_locale() -> bool {
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(read_variable);
    locale.is_none_or(|locale| locale.to_ascii_lowercase().replace('-', "").contains("utf8"))
}
