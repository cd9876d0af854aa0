//! Installs and uninstalls the plugin.
//!
//! 2.x first loads the global `plugin/` and `plugins/` directories, sorted by name. 1.x ignores subdirectories there,
//! and loads the plugin through a config entry. 2.x reads that entry too, finds the same path, and loads it once.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::bundle::Bundle;
use super::plugin_list::{self, PACKAGE_NAME, PLUGIN_DIRECTORY_NAME};
use super::{backup, config_entry, manifest};
use crate::model::{MajorVersion, Millis};
use crate::opencode::Locations;
use crate::opencode::program::Opencode;
use crate::platform::file_writer::{self, Access};
use crate::platform::files::{list_entries, read_text};
use crate::settings::Settings;

pub const PLUGINS_DIRECTORY_NAME: &str = "plugin";
const MAX_LISTED_NAMES: usize = 5;

/// Lets 1.x load the plugin with no entry in its config, though not first. To 2.x it is a plugin that does nothing.
const LOADER_SOURCE: &str = "// Written by `context-view install`: loads the folder beside it on opencode 1.x.
import plugin from \"./0-context-view/index.js\"

export default { id: \"context-view-loader\", server: plugin.server, setup() {} }
";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PluginState {
    Missing,
    /// From another release, or written with other settings.
    Outdated,
    Current,
}

pub struct InstallOptions {
    pub dry_run: bool,
    pub edit_config: bool,
}

/// What a command did, or in a dry run would do.
pub struct InstallReport {
    pub dry_run: bool,
    pub changes: Vec<Change>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Change {
    pub action: Action,
    #[serde(rename = "what")]
    pub description: String,
    pub path: PathBuf,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Install,
    Renew,
    Save,
    Add,
    Remove,
}

impl Action {
    /// The verb inside a sentence, and its past tense at the start of one.
    pub fn get_verbs(self) -> (&'static str, &'static str) {
        match self {
            Action::Install => ("install", "Installed"),
            Action::Renew => ("renew", "Renewed"),
            Action::Save => ("save", "Saved"),
            Action::Add => ("add", "Added"),
            Action::Remove => ("remove", "Removed"),
        }
    }
}

impl InstallReport {
    /// Records a change, and calls `perform_change` unless this is a dry run.
    pub fn apply_change(
        &mut self,
        action: Action,
        description: &str,
        path: &Path,
        perform_change: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if !self.dry_run {
            perform_change()?;
        }
        self.changes.push(Change { action, description: description.to_owned(), path: path.to_owned() });
        Ok(())
    }

    fn remove_loader(&mut self, loader: &Path) -> Result<()> {
        if file_writer::is_generated(loader) {
            self.apply_change(Action::Remove, "the loader for opencode 1.x", loader, || {
                file_writer::remove_file(loader)
            })?;
        } else {
            self.warn_if_present(loader);
        }
        Ok(())
    }

    fn warn_if_present(&mut self, path: &Path) {
        if path.symlink_metadata().is_ok() {
            self.warnings.push(format!("left {}, which context-view does not recognise as its own.", path.display()));
        }
    }

    /// Names the entries that keep `directory` from being removed.
    pub fn warn_of_remaining_entries(&mut self, directory: &Path) {
        let mut names: Vec<_> = list_entries(directory).map(|entry| entry.file_name().display().to_string()).collect();
        if self.dry_run || names.is_empty() {
            return;
        }
        names.sort();
        if names.len() > MAX_LISTED_NAMES {
            let omitted_count = names.split_off(MAX_LISTED_NAMES).len();
            names.push(format!("and {omitted_count} more"));
        }
        let (directory, names) = (directory.display(), names.join(", "));
        self.warnings.push(format!("left in {directory} what context-view does not recognise as its own: {names}"));
    }
}

pub fn get_plugin_state(locations: &Locations) -> PluginState {
    let directory = get_plugin_directory(locations);
    if !directory.join("index.js").exists() && manifest::read_manifest(&directory).is_empty() {
        if is_package_listed(locations) { PluginState::Current } else { PluginState::Missing }
    } else if Bundle::new(&Settings::load_file(&locations.get_settings_path()).0).is_current_in(&directory) {
        PluginState::Current
    } else {
        PluginState::Outdated
    }
}

/// Whether `opencode plugin add` installed the npm package, which opencode updates itself.
fn is_package_listed(locations: &Locations) -> bool {
    let texts = config_entry::list_config_files(locations).map(|file| read_text(&file).unwrap_or_default());
    texts.iter().any(|text| plugin_list::has_package(text))
}

pub fn install_plugin(locations: &Locations, options: &InstallOptions) -> Result<InstallReport> {
    let (settings, warnings) = Settings::load_file(&locations.get_settings_path());
    let mut report = InstallReport { dry_run: options.dry_run, changes: Vec::new(), warnings };
    let (bundle, directory) = (Bundle::new(&settings), get_plugin_directory(locations));
    if !bundle.is_identical_in(&directory) {
        bundle.check_conflicts(&directory)?;
        let action = if manifest::read_manifest(&directory).is_empty() { Action::Install } else { Action::Renew };
        report.apply_change(action, "the plugin", &directory, || bundle.write_files(&directory))?;
    }

    if is_package_listed(locations) {
        report
            .warnings
            .push(format!("opencode's config also lists {PACKAGE_NAME}, which is now not needed: remove it there."));
    }

    let may_be_v1 = !Opencode::find_program(locations).is_ok_and(|opencode| opencode.major_version == MajorVersion::V2);
    let file = config_entry::find_effective_file(locations);
    let mut is_listed = config_entry::find_entry_index(&file).is_some();
    if may_be_v1 && options.edit_config {
        match add_config_entry(locations, &file, &mut report) {
            Ok(()) => is_listed = true,
            Err(error) => report.warnings.push(format!(
                "left {} alone: {error:#}. Capture works without it, but on opencode 1.x the text that other plugins \
                 add is named only if ours is first in the list. Add by hand:\n  {}",
                file.display(),
                plugin_list::format_list_property(&format_entry(locations)),
            )),
        }
    }

    let loader = get_loader_path(locations);
    if is_listed || !may_be_v1 {
        report.remove_loader(&loader)?;
    } else if !fs::read(&loader).is_ok_and(|existing| existing == LOADER_SOURCE.as_bytes()) {
        ensure!(
            loader.symlink_metadata().is_err() || file_writer::is_generated(&loader),
            "{} was not written by context-view: move it, then try again",
            loader.display()
        );
        let write_loader = || file_writer::write_atomically(&loader, LOADER_SOURCE.as_bytes(), Access::Default);
        report.apply_change(Action::Install, "the loader for opencode 1.x", &loader, write_loader)?;
    }
    Ok(report)
}

fn add_config_entry(locations: &Locations, file: &Path, report: &mut InstallReport) -> Result<()> {
    let entry = format_entry(locations);
    let Some(edit) = config_entry::plan_insertion(file, &entry)? else { return Ok(()) };
    let description = format!("\"{entry}\" as the first plugin");
    if edit.creates_file() {
        return report.apply_change(Action::Add, &description, file, || {
            edit.create_backup(locations).and_then(|()| edit.apply_change())
        });
    }
    let backup = config_entry::get_backup_path(locations, file);
    report.apply_change(Action::Save, "a private backup of the config", &backup, || edit.create_backup(locations))?;
    report.apply_change(Action::Add, &description, file, || edit.apply_change())
}

pub fn uninstall_plugin(locations: &Locations, dry_run: bool) -> Result<InstallReport> {
    let mut report = InstallReport { dry_run, changes: Vec::new(), warnings: Vec::new() };
    for file in config_entry::list_config_files(locations) {
        if let Err(error) = remove_config_entry(locations, &file, &mut report) {
            let entry = format_entry(locations);
            report
                .warnings
                .push(format!("left {} alone: {error:#}. If it lists \"{entry}\", remove that.", file.display()));
        }
    }
    report.remove_loader(&get_loader_path(locations))?;
    let directory = get_plugin_directory(locations);
    let installed_paths = manifest::read_manifest(&directory);
    if !installed_paths.is_empty() {
        report.apply_change(Action::Remove, "the plugin", &directory, || {
            manifest::remove_installation(&directory, &installed_paths)?;
            if let Some(parent) = directory.parent() {
                // Fails, as intended, if the directory has another plugin.
                fs::remove_dir(parent).ok();
            }
            Ok(())
        })?;
    }
    report.warn_of_remaining_entries(&directory);
    if is_package_listed(locations) {
        report
            .warnings
            .push(format!("opencode's config lists {PACKAGE_NAME}, which continues to record: remove it there."));
    }
    Ok(report)
}

fn remove_config_entry(locations: &Locations, file: &Path, report: &mut InstallReport) -> Result<()> {
    let has_owned_backup = config_entry::has_owned_backup(locations, file, &format_entry(locations));
    if let Some(edit) = config_entry::plan_removal(locations, file, &format_entry(locations))? {
        let description = if edit.removes_file() { "the config that install made" } else { "the plugin's entry" };
        report.apply_change(Action::Remove, description, &edit.file, || edit.apply_change())?;
    }
    let path = config_entry::get_backup_path(locations, file);
    if has_owned_backup {
        return report.apply_change(Action::Remove, "the backup of the config", &path, || backup::remove_backup(&path));
    }
    report.warn_if_present(&path);
    Ok(())
}

pub fn get_plugin_directory(locations: &Locations) -> PathBuf {
    locations.get_global_config_directory(MajorVersion::V2).join(PLUGINS_DIRECTORY_NAME).join(PLUGIN_DIRECTORY_NAME)
}

/// When `install` last wrote the plugin's entry point. `None` for the npm package.
pub fn get_install_time(locations: &Locations) -> Option<Millis> {
    let modified = get_plugin_directory(locations).join("index.js").metadata().ok()?.modified().ok()?;
    Some(jiff::Timestamp::try_from(modified).ok()?.as_millisecond())
}

pub fn get_loader_path(locations: &Locations) -> PathBuf {
    get_plugin_directory(locations).with_extension("js")
}

/// Relative if possible, so that the config stays valid on other machines.
fn format_entry(locations: &Locations) -> String {
    let directory = get_plugin_directory(locations);
    match directory.strip_prefix(&locations.config) {
        Ok(relative) => format!("./{}", relative.display()),
        Err(_) => directory.display().to_string(),
    }
}
