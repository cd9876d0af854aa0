//! The plugin's entry in opencode's global config. On 1.x, only the first entry there runs before other plugins.

use std::fs::{self, OpenOptions};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{backup, plugin_list};
use crate::opencode::Locations;
use crate::platform::file_writer::{self, Access};

/// 1.x merges these in this order, and a later file's list replaces an earlier one's.
const FILE_NAMES: [&str; 3] = ["config.json", "opencode.json", "opencode.jsonc"];
const NEW_FILE_TEXT: &str = "{\n  \"$schema\": \"https://opencode.ai/config.json\"\n}\n";

/// A verified change to one file, not yet applied.
pub struct Edit {
    pub file: PathBuf,
    /// `None` means that the file does not exist.
    before: Option<String>,
    after: Option<String>,
}

impl Edit {
    pub fn creates_file(&self) -> bool {
        self.before.is_none()
    }

    pub fn removes_file(&self) -> bool {
        self.after.is_none()
    }

    pub fn apply_change(&self) -> Result<()> {
        ensure!(
            read_config(&self.file)? == self.before,
            "{} was modified concurrently: try again",
            self.file.display()
        );
        match &self.after {
            Some(text) => file_writer::write_atomically(&self.file, text.as_bytes(), Access::Default),
            None => file_writer::remove_file(&self.file),
        }
    }

    /// Saves the file's current text, without the plugin's entry.
    pub fn create_backup(&self, locations: &Locations) -> Result<()> {
        let backup = get_backup_path(locations, &self.file);
        match &self.before {
            Some(text) => {
                let keep_list = backup_has_list(read_config(&backup)?.as_deref());
                backup::write_backup(&backup, plugin_list::remove_entry(text, keep_list)?.as_bytes())
            }
            None if backup::is_owned(&backup) => backup::remove_backup(&backup),
            None => Ok(()),
        }
    }
}

pub fn list_config_files(locations: &Locations) -> [PathBuf; 3] {
    FILE_NAMES.map(|name| locations.config.join(name))
}

/// The file whose list 1.x uses. If no file has a list, the file in which a new list cannot override a later one.
pub fn find_effective_file(locations: &Locations) -> PathBuf {
    let [legacy, json, jsonc] = list_config_files(locations);
    // A file that cannot be parsed may have the list.
    let may_have_list = |file: &&PathBuf| {
        read_config(file).and_then(|text| plugin_list::has_list(&text.unwrap_or_default())).unwrap_or(true)
    };
    let file_with_list = [&jsonc, &json, &legacy].into_iter().find(may_have_list);
    file_with_list.or([&json, &jsonc].into_iter().find(|file| file.exists())).unwrap_or(&json).clone()
}

/// The index of the plugin's entry in the list of `file`.
pub fn find_entry_index(file: &Path) -> Option<usize> {
    plugin_list::find_entry_index(&read_config(file).ok()??).ok()?
}

/// `None` if `entry` is already first.
pub fn plan_insertion(file: &Path, entry: &str) -> Result<Option<Edit>> {
    let before = read_config(file)?;
    let after = plugin_list::insert_entry(before.as_deref().unwrap_or(NEW_FILE_TEXT), entry)?;
    create_edit(file, before, Some(after))
}

/// `None` if `file` does not list the plugin.
pub fn plan_removal(locations: &Locations, file: &Path, entry: &str) -> Result<Option<Edit>> {
    let Some(text) = read_config(file)?.filter(|text| text.contains(plugin_list::PLUGIN_DIRECTORY_NAME)) else {
        return Ok(None);
    };
    let backup = read_config(&get_backup_path(locations, file))?;
    let original = backup.as_deref().unwrap_or(NEW_FILE_TEXT);
    let is_unmodified = plugin_list::insert_entry(original, entry).is_ok_and(|installed| installed == text);
    let after = if is_unmodified && (backup.is_some() || !file.is_symlink()) {
        backup
    } else {
        Some(plugin_list::remove_entry(&text, backup_has_list(backup.as_deref()))?)
    };
    create_edit(file, Some(text), after)
}

/// Outside the config directory, which is often a public repository: a config may contain API keys.
pub fn get_backup_path(locations: &Locations, file: &Path) -> PathBuf {
    let name = file.file_name().unwrap_or_default();
    locations.data.with_file_name("context-view").join(name).with_added_extension("backup")
}

/// Whether `uninstall` may remove the backup of `file`. One from release 0.1.0 has no checksum file, and is recognised
/// by being `file` without `entry`.
pub fn has_owned_backup(locations: &Locations, file: &Path, entry: &str) -> bool {
    let path = get_backup_path(locations, file);
    let is_copy =
        || Some(plugin_list::insert_entry(&read_config(&path).ok()??, entry).ok()? == read_config(file).ok()??);
    backup::is_owned(&path) || !path.is_symlink() && is_copy() == Some(true)
}

fn backup_has_list(backup: Option<&str>) -> bool {
    backup.is_some_and(|text| plugin_list::has_list(text).unwrap_or(false))
}

fn create_edit(file: &Path, before: Option<String>, after: Option<String>) -> Result<Option<Edit>> {
    if before == after {
        return Ok(None);
    }
    // A rename would replace even a file that its owner has protected.
    if before.is_some() {
        let is_writable = OpenOptions::new().write(true).open(file).is_ok();
        ensure!(is_writable && !fs::metadata(file)?.permissions().readonly(), "it is read-only");
    }
    Ok(Some(Edit { file: file.to_owned(), before, after }))
}

fn read_config(file: &Path) -> Result<Option<String>> {
    let text = file_writer::ignore_not_found(fs::read_to_string(file)).context("it cannot be read")?;
    ensure!(text.is_some() || !file.is_symlink(), "it is a link to a file that does not exist");
    Ok(text)
}
