//! Whether opencode loads the plugin first. Text that an earlier plugin adds cannot be attributed to it.

use std::path::PathBuf;

use super::{config_entry, installer};
use crate::model::MajorVersion;
use crate::opencode::Locations;
use crate::platform::files::list_entries;

pub enum LoadOrder {
    FirstInDirectory,
    /// The name of this plugin sorts earlier.
    AfterPlugin(PathBuf),
    /// This and the following variants have the path of the config file.
    FirstInConfig(PathBuf),
    LaterInConfig(PathBuf),
    /// Neither a config entry nor the loader exists, so the plugin is not loaded.
    MissingFromConfig(PathBuf),
}

pub fn get_load_order(locations: &Locations, major_version: MajorVersion) -> LoadOrder {
    match major_version {
        MajorVersion::V1 => {
            let file = config_entry::find_effective_file(locations);
            match config_entry::find_entry_index(&file) {
                Some(0) => LoadOrder::FirstInConfig(file),
                None if !installer::get_loader_path(locations).exists() => LoadOrder::MissingFromConfig(file),
                _ => LoadOrder::LaterInConfig(file),
            }
        }
        MajorVersion::V2 => {
            let directory = installer::get_plugin_directory(locations);
            let siblings = list_entries(directory.parent().unwrap_or(&directory)).map(|entry| entry.path());
            let is_plugin = |path: &PathBuf| {
                path.is_dir() || path.extension().is_some_and(|suffix| suffix == "js" || suffix == "ts")
            };
            let earlier_plugin = siblings.filter(is_plugin).find(|path| *path < directory);
            earlier_plugin.map_or(LoadOrder::FirstInDirectory, LoadOrder::AfterPlugin)
        }
    }
}
