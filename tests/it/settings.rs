//! Parsing config.toml.

mod options;

use std::collections::BTreeMap;
use std::fs;

use context_view::model::Category;
use context_view::opencode::install::{PluginState, get_plugin_state};
use context_view::settings::{GlyphSet, Pane, Settings, ThemeKey};

use crate::install::{PLUGIN_DIRECTORY, run_with_stderr};
use crate::support::Home;

const SETTINGS_FILE: &str = ".config/context-view/config.toml";
const FULL_SETTINGS: &str =
    "glyphs = \"ascii\"\nmouse = false\nretention_days = 30\npane = \"below\"\n\n[colors]\nmcp_tools = \"textMuted\"\n";

fn load_settings(content: impl AsRef<[u8]>) -> (Settings, Vec<String>) {
    let home = Home::new_empty();
    home.write_file(SETTINGS_FILE, content);
    Settings::load_file(&home.get_locations().get_settings_path())
}

#[test]
fn missing_file_gives_the_defaults() {
    assert_eq!(
        Settings::load_file(&Home::new_empty().get_locations().get_settings_path()),
        (Settings::default(), vec![])
    );
}

#[test]
fn bom_crlf_comments_and_case_do_not_change_the_settings() {
    let expected = Settings {
        glyphs: Some(GlyphSet::Ascii),
        mouse: false,
        retention_days: 30,
        pane: Pane::Below,
        colors: BTreeMap::from([(Category::McpTools, ThemeKey::TextMuted)]),
    };
    let variants = [
        FULL_SETTINGS.to_owned(),
        format!("\u{feff}{}", FULL_SETTINGS.replace('\n', " # note\r\n")),
        FULL_SETTINGS.to_uppercase().replace("FALSE", "\"False\""),
        FULL_SETTINGS.replace('_', "-").replace("30", "\"30\""),
        FULL_SETTINGS.replace("[colors]\n", "colors = {\n").replace("Muted\"", "Muted\",\n}"),
    ];
    for text in variants {
        assert_eq!(load_settings(&text), (expected.clone(), vec![]), "{text}");
    }
}

#[test]
fn each_invalid_entry_warns_once_and_valid_entries_apply() {
    let cases = [
        ("glyps = \"ascii\"", "unknown key \"glyps\"; the nearest is \"glyphs\""),
        ("glyphs = \"asci\"", "glyphs: unknown value \"asci\"; the nearest is \"ascii\""),
        ("retention_days = 0", "\"0\" is not a whole number of days, 1 or more"),
        ("retention_days = -1.5", "\"-1.5\" is not a whole number of days"),
        ("colors = \"red\"", "colors: expected a table"),
        ("[colors]\nskill = \"info\"", "unknown category \"skill\"; the nearest is \"skills\""),
        ("[colors]\nuser = \"acent\"", "colors.user: unknown theme key \"acent\"; the nearest is \"accent\""),
        ("[colors]\nuser = \"#ff0000\"", "unknown theme key \"#ff0000\""),
        ("[colors]\npane = \"left\"", "move it above [colors]"),
        ("\"\\u001b[2J\" = 1", "unknown key \"\\u{1b}[2J\""),
    ];
    for (line, warning) in cases {
        let (settings, warnings) = load_settings(format!("mouse = false\n{line}"));
        assert_eq!(settings, Settings { mouse: false, ..Settings::default() });
        assert!(
            matches!(&warnings[..], [message] if message.contains(warning) && message.contains(SETTINGS_FILE)),
            "{warnings:?}"
        );
    }
}

#[test]
fn invalid_toml_gives_the_defaults_and_the_line_number() {
    let (settings, warnings) = load_settings("mouse = false\nglyphs = ascii\n");
    assert_eq!(settings, Settings::default());
    assert!(matches!(&warnings[..], [message] if message.contains("line 2")), "{warnings:?}");
}

#[test]
fn install_passes_retention_and_pane_to_the_plugin() {
    let home = Home::new_empty();
    run_with_stderr(&home, &["install"]);
    home.write_file(SETTINGS_FILE, FULL_SETTINGS);
    assert_eq!(get_plugin_state(&home.get_locations()), PluginState::Outdated);
    run_with_stderr(&home, &["install"]);
    let module = fs::read_to_string(home.path.join(PLUGIN_DIRECTORY).join("settings.js")).unwrap();
    assert!(module.contains("export const retentionDays = 30\nexport const pane = \"below\"\n"), "{module}");
}
