//! Terminal capabilities and user preferences that affect rendering.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::{Color, Glyphs, PLAIN, Style, format};
use crate::model::{Category, Millis, Tokens};
use crate::settings::ThemeKey;

#[derive(Clone, Debug)]
pub struct RenderOptions {
    pub glyphs: &'static Glyphs,
    /// If false, rows have no colours. Bold, dim and reverse still apply.
    pub color: bool,
    /// The user's overrides.
    pub colors: BTreeMap<Category, ThemeKey>,
    /// Shown as `~`.
    pub home: Option<PathBuf>,
    pub now: Millis,
    pub zone: TimeZone,
}

impl Default for RenderOptions {
    fn default() -> RenderOptions {
        RenderOptions {
            glyphs: &Glyphs::UNICODE,
            color: true,
            colors: BTreeMap::new(),
            home: None,
            now: 0,
            zone: TimeZone::UTC,
        }
    }
}

impl RenderOptions {
    pub fn get_category_style(&self, category: Category) -> Style {
        self.to_style(self.colors.get(&category).map_or(get_default_color(category), |&key| get_palette_color(key)))
    }

    pub fn get_theme_style(&self, key: ThemeKey) -> Style {
        self.to_style(get_palette_color(key))
    }

    fn to_style(&self, color: Color) -> Style {
        if self.color { Style { foreground: Some(color), ..PLAIN } } else { PLAIN }
    }

    /// `≈12.0k`.
    pub fn format_estimate(&self, tokens: Tokens) -> String {
        self.format_size(tokens, true)
    }

    pub fn format_size(&self, tokens: Tokens, is_estimated: bool) -> String {
        format!("{}{}", if is_estimated { self.glyphs.approximately } else { "" }, format::format_tokens(tokens))
    }

    /// The home directory of a session in `project`. One from another machine or a container has a different home.
    pub fn infer_home<'a>(&'a self, project: &'a Path) -> Option<&'a Path> {
        let is_home = |directory: &&Path| matches!(directory.parent().and_then(Path::to_str), Some("/home" | "/Users"));
        let local_home = self.home.as_deref().filter(|home| project.starts_with(home));
        local_home.or(project.ancestors().find(is_home)).or(self.home.as_deref())
    }

    /// `path` relative to `project` if inside it, otherwise to the home directory. The result is not sanitized.
    pub fn shorten_path(&self, path: &str, project: &Path) -> String {
        let strip_directory =
            |directory: &Path| directory.parent().and(Path::new(path).strip_prefix(directory).ok()?.to_str());
        let project_relative_path = strip_directory(project)
            .filter(|relative_path| !relative_path.is_empty() && self.home.as_deref() != Some(project));
        match (project_relative_path, self.infer_home(project).and_then(strip_directory)) {
            (Some(relative_path), _) => relative_path.to_owned(),
            (None, Some("")) => "~".to_owned(),
            (None, Some(relative_path)) => format!("~/{relative_path}"),
            (None, None) => path.to_owned(),
        }
    }

    /// `14:05`.
    pub fn format_clock(&self, time: Millis) -> String {
        self.format_timestamp(time, "%H:%M")
    }

    /// `14:05` today, and otherwise `Jan 4 14:05`.
    pub fn format_time(&self, time: Millis) -> String {
        let is_today = self.format_timestamp(time, "%F") == self.format_timestamp(self.now, "%F");
        if is_today { self.format_clock(time) } else { self.format_timestamp(time, "%b %-d %H:%M") }
    }

    fn format_timestamp(&self, time: Millis, pattern: &str) -> String {
        ZonedDateTime::new(Timestamp::from_millisecond(time).unwrap_or_default(), self.zone.clone())
            .strftime(pattern)
            .to_string()
    }

    /// The time elapsed since `time`: `12m`.
    pub fn format_age(&self, time: Millis) -> String {
        format::format_duration(self.now.saturating_sub(time))
    }
}

fn get_palette_color(key: ThemeKey) -> Color {
    match key {
        ThemeKey::Primary => Color::Blue,
        ThemeKey::Secondary => Color::Magenta,
        ThemeKey::Accent => Color::Cyan,
        ThemeKey::Success => Color::Green,
        ThemeKey::Warning => Color::Yellow,
        ThemeKey::Error => Color::Red,
        ThemeKey::Info => Color::LightBlue,
        ThemeKey::Text => Color::Reset,
        ThemeKey::TextMuted => Color::DarkGray,
    }
}

/// Many palettes barely distinguish a bright colour from its normal variant, so adjacent categories never use such a
/// pair. Large categories get the normal variants, which are more legible on a light background.
fn get_default_color(category: Category) -> Color {
    match category {
        Category::SystemPrompt => Color::Reset,
        Category::BuiltinTools => Color::Cyan,
        Category::McpTools => Color::Magenta,
        Category::CustomTools => Color::LightBlue,
        Category::Instructions | Category::Compacted => Color::Yellow,
        Category::Skills => Color::Green,
        Category::Extensions => Color::Red,
        Category::User => Color::LightCyan,
        Category::Agent => Color::LightGreen,
        Category::Thinking => Color::LightMagenta,
        Category::ToolCalls => Color::LightYellow,
        Category::ToolOutput => Color::Blue,
        Category::Media => Color::LightRed,
        Category::Unattributed => Color::DarkGray,
    }
}
