//! Builds the probe's command: the user's opencode and config, with no database or credentials, and the plugin first.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::ProbeOptions;
use super::credentials::mask_variables;
use crate::model::MajorVersion;
use crate::opencode::Locations;
use crate::opencode::database::read_cached_catalogue;
use crate::opencode::install::bundle::Bundle;
use crate::opencode::install::config_entry;
use crate::opencode::install::installer::PLUGINS_DIRECTORY_NAME;
use crate::opencode::install::plugin_list::{self, PLUGIN_DIRECTORY_NAME};
use crate::opencode::program::Opencode;
use crate::platform::file_writer::create_symlink;
use crate::platform::files::{list_entries, read_text};
use crate::settings::Settings;

/// The command on 1.x and the provider on 2.x, shared with assets/plugin/probe.
const PROBE_COMMAND_NAME: &str = "context-view-probe";

pub fn build_command(
    opencode: &Opencode,
    locations: &Locations,
    options: &ProbeOptions,
    temporary_directory: &Path,
    events_path: &Path,
) -> Result<Command> {
    let config = temporary_directory.join("config");
    let plugin = config.join(PLUGINS_DIRECTORY_NAME).join(PLUGIN_DIRECTORY_NAME);
    Bundle::new(&Settings::default()).write_files(&plugin.join("bundle"))?;
    let entry = plugin.join("index.js");
    fs::write(&entry, "export { default } from \"./bundle/probe/index.js\"\n")?;

    let masked_variables = mask_variables(temporary_directory);
    let plugin_options = json!({
        "maskedVariables": masked_variables,
        "entry": entry.to_str(),
        "events": events_path.to_str(),
        "configDirectory": locations.overrides.config_directory.as_deref().and_then(Path::to_str),
        "seconds": options.timeout.as_secs(),
        "agent": options.agent,
        "model": options.model,
        "recent": read_recent_model(locations),
    });
    let mut command = Command::new(&opencode.program);
    // With a title, opencode does not ask a model for one.
    command.args(["run", "--title", "Silent probe"]).current_dir(&options.directory).env("PWD", &options.directory);
    command.env("CONTEXT_VIEW_PROBE", plugin_options.to_string()).envs([
        ("OPENCODE_DB", ":memory:"),
        ("OPENCODE_AUTH_CONTENT", "{}"),
        ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
        ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
        ("OPENCODE_EXPERIMENTAL_WEBSOCKETS", "false"),
    ]);
    command.envs(masked_variables.iter().map(|variable| (variable.name, &variable.placeholder)));
    let cache = std::path::absolute(&locations.cache)?;
    if !cache.ends_with("opencode") {
        // opencode appends its own name to XDG_CACHE_HOME, and `--cache-dir` may have any name.
        fs::create_dir_all(&cache)?;
        create_symlink(&cache, &temporary_directory.join("opencode"))?;
        command.env("XDG_CACHE_HOME", temporary_directory);
    } else if let Some(parent) = cache.parent().filter(|parent| *parent != locations.home.join(".cache")) {
        command.env("XDG_CACHE_HOME", parent);
    }

    let mut content = parse_inline_config(locations)?;
    content.extend([("share".to_owned(), json!("disabled")), ("snapshot".to_owned(), json!(false))]);
    match opencode.major_version {
        MajorVersion::V1 => {
            command.args(["--command", PROBE_COMMAND_NAME]);
            if locations.overrides.config_file.is_none() {
                let file = temporary_directory.join("opencode.json");
                fs::write(&file, json!({ "plugin": build_plugin_list(locations, &entry) }).to_string())?;
                command.env("OPENCODE_CONFIG", file);
            } else if let Value::Array(list) = content.entry("plugin").or_insert(json!([])) {
                list.insert(0, json!(entry.to_str()));
            }
        }
        MajorVersion::V2 => {
            link_config_directory(locations.get_global_config_directory(MajorVersion::V2), &config)?;
            command.env("OPENCODE_CONFIG_DIR", config);
            // Models newer than this release are listed only in a cache in the user's database.
            if let Some(catalogue) =
                read_cached_catalogue(locations).filter(|_| locations.overrides.catalogue.is_none())
            {
                let file = temporary_directory.join("models.json");
                fs::write(&file, catalogue)?;
                command.env("OPENCODE_MODELS_PATH", file);
            }
            command.args(["--standalone", "--model", &format!("{PROBE_COMMAND_NAME}/none"), "."]);
        }
    }
    command.env("OPENCODE_CONFIG_CONTENT", Value::Object(content).to_string());
    Ok(command)
}

fn parse_inline_config(locations: &Locations) -> Result<Map<String, Value>> {
    let text = locations.overrides.config_content.as_deref().unwrap_or_default();
    let parsed: Option<Option<_>> = jsonc_parser::parse_to_serde_value(text, &Default::default()).ok();
    Ok(parsed.context("OPENCODE_CONFIG_CONTENT is not a JSON object: correct it or unset it")?.unwrap_or_default())
}

/// 1.x loads a plugin that is listed twice at its later index, so repeating the global plugins moves them after `entry`.
/// An entry with options may contain an API key, so it and the entries before it are not copied.
fn build_plugin_list(locations: &Locations, entry: &Path) -> Vec<PathBuf> {
    let text = read_text(&config_entry::find_effective_file(locations)).unwrap_or_default();
    let global = plugin_list::list_trailing_plain_entries(&text).unwrap_or_default().into_iter();
    let resolved = global.map(|name| if name.starts_with('.') { locations.config.join(name) } else { name.into() });
    [entry.to_owned()].into_iter().chain(resolved).collect()
}

/// On 2.x, only a plugin in the global directory runs before the others. So the probe uses `copy` as that directory,
/// with a symlink to each entry of `original`.
fn link_config_directory(original: &Path, copy: &Path) -> Result<()> {
    for subdirectory in ["", PLUGINS_DIRECTORY_NAME] {
        for entry in list_entries(&std::path::absolute(original)?.join(subdirectory)) {
            let link = copy.join(subdirectory).join(entry.file_name());
            if !link.exists() {
                create_symlink(&entry.path(), &link)?;
            }
        }
    }
    Ok(())
}

/// The model that the user last selected in opencode.
fn read_recent_model(locations: &Locations) -> Option<String> {
    let state = env::var_os("XDG_STATE_HOME").filter(|value| !value.is_empty());
    let state = state.map_or_else(|| locations.home.join(".local/state"), PathBuf::from);
    let selections: Value = serde_json::from_str(&read_text(&state.join("opencode/model.json")).ok()?).ok()?;
    let latest = &selections["recent"][0];
    Some(format!("{}/{}", latest["providerID"].as_str()?, latest["modelID"].as_str()?))
}
