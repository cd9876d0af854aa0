//! context-view's settings: one optional TOML file of overrides.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde::Serialize;
use toml::{Table, Value};

use crate::model::Category;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// `None` selects by locale.
    pub glyphs: Option<GlyphSet>,
    pub mouse: bool,
    pub retention_days: u32,
    pub pane: Pane,
    /// Overrides only.
    pub colors: BTreeMap<Category, ThemeKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GlyphSet {
    Unicode,
    Ascii,
}

/// Where `/context` opens its view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Pane {
    Right,
    Left,
    Below,
    Above,
}

/// A colour, by its key in opencode's themes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThemeKey {
    Primary,
    Secondary,
    Accent,
    Success,
    Warning,
    Error,
    Info,
    Text,
    TextMuted,
}

#[derive(Clone, Copy)]
enum Key {
    Glyphs,
    Mouse,
    RetentionDays,
    Pane,
    Colors,
}

const KEYS: [(&str, Key); 5] = [
    ("glyphs", Key::Glyphs),
    ("mouse", Key::Mouse),
    ("retention_days", Key::RetentionDays),
    ("pane", Key::Pane),
    ("colors", Key::Colors),
];
const GLYPH_SETS: [(&str, Option<GlyphSet>); 3] =
    [("auto", None), ("unicode", Some(GlyphSet::Unicode)), ("ascii", Some(GlyphSet::Ascii))];
const BOOLEANS: [(&str, bool); 2] = [("true", true), ("false", false)];
const PANES: [(&str, Pane); 4] =
    [("right", Pane::Right), ("left", Pane::Left), ("below", Pane::Below), ("above", Pane::Above)];
const THEME_KEYS: [(&str, ThemeKey); 9] = [
    ("primary", ThemeKey::Primary),
    ("secondary", ThemeKey::Secondary),
    ("accent", ThemeKey::Accent),
    ("success", ThemeKey::Success),
    ("warning", ThemeKey::Warning),
    ("error", ThemeKey::Error),
    ("info", ThemeKey::Info),
    ("text", ThemeKey::Text),
    ("textMuted", ThemeKey::TextMuted),
];

impl Default for Settings {
    fn default() -> Settings {
        Settings { glyphs: None, mouse: true, retention_days: 7, pane: Pane::Right, colors: BTreeMap::new() }
    }
}

impl Settings {
    /// Never fails: an invalid setting keeps its default and produces a warning.
    pub fn load_file(file: &Path) -> (Settings, Vec<String>) {
        let (settings, warnings) = match fs::read_to_string(file) {
            Ok(text) => Settings::parse_toml(&text),
            Err(error) if error.kind() == ErrorKind::NotFound => Default::default(),
            Err(error) => (Settings::default(), vec![format!("{error}; using the defaults")]),
        };
        (settings, warnings.iter().map(|warning| format!("{}: {warning}", file.display())).collect())
    }

    fn parse_toml(text: &str) -> (Settings, Vec<String>) {
        let mut settings = Settings::default();
        let mut warnings = Vec::new();
        match text.parse::<Table>() {
            Ok(table) => {
                for (name, value) in &table {
                    let result = parse_choice("key", name, &KEYS).and_then(|key| {
                        settings.set_value(key, value, &mut warnings).map_err(|warning| format!("{name}: {warning}"))
                    });
                    warnings.extend(result.err());
                }
            }
            Err(error) => {
                let error_offset = error.span().map_or(0, |span| span.start);
                let line = 1 + text.bytes().take(error_offset).filter(|&byte| byte == b'\n').count();
                warnings.push(format!("line {line}: {}; using the defaults", error.message()));
            }
        }
        (settings, warnings)
    }

    fn set_value(&mut self, key: Key, value: &Value, warnings: &mut Vec<String>) -> Result<(), String> {
        let input = format_value(value);
        match key {
            Key::Glyphs => self.glyphs = parse_choice("value", &input, &GLYPH_SETS)?,
            Key::Mouse => self.mouse = parse_choice("value", &input, &BOOLEANS)?,
            Key::Pane => self.pane = parse_choice("value", &input, &PANES)?,
            Key::RetentionDays => {
                let days = input.parse().ok().filter(|&days| days > 0);
                self.retention_days = days.ok_or(format!("{input:?} is not a whole number of days, 1 or more"))?;
            }
            Key::Colors => {
                let colors = value.as_table().ok_or("expected a table, such as [colors] and then user = \"accent\"")?;
                for (name, color) in colors {
                    warnings.extend(self.set_color(name, color).err());
                }
            }
        }
        Ok(())
    }

    fn set_color(&mut self, name: &str, color: &Value) -> Result<(), String> {
        // TOML puts every key that follows a table's header inside that table.
        if parse_choice("key", name, &KEYS).is_ok() {
            return Err(format!("{name} is not a color: move it above [colors]"));
        }
        let categories = Category::ALL.map(|category| (category.get_id(), category));
        let category = parse_choice("category", name, &categories).map_err(|warning| format!("colors: {warning}"))?;
        let key = parse_choice("theme key", &format_value(color), &THEME_KEYS);
        self.colors.insert(category, key.map_err(|warning| format!("colors.{name}: {warning}"))?);
        Ok(())
    }
}

/// `value` as written, without the quotes of a string.
fn format_value(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned())
}

/// The choice that `input` names, ignoring letter case and separators. `kind` names the choices in the error.
fn parse_choice<T: Copy>(kind: &str, input: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let normalize_name = |name: &str| name.replace(['_', '-', ' '], "").to_ascii_lowercase();
    let normalized = normalize_name(input);
    if let Some((_, choice)) = choices.iter().find(|(name, _)| normalize_name(name) == normalized) {
        return Ok(*choice);
    }
    let mut names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
    names.sort_by_cached_key(|name| strsim::damerau_levenshtein(&normalize_name(name), &normalized));
    Err(format!("unknown {kind} {input:?}; the nearest is \"{}\" (others: {})", names[0], names[1..].join(", ")))
}
