//! The files from which opencode builds a first request, and whether they have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::skills::find_skill_files;
use super::{Config, Locations, Project, find_instruction_files};
use crate::model::MajorVersion;
use crate::platform::files::{self, MIB};
use crate::platform::walk::{Dotfiles, list_files};

/// The subdirectories of a config directory that define agents, plugins and tools.
const EXTENSION_DIRECTORIES: [&str; 8] = ["agent", "agents", "mode", "modes", "plugin", "plugins", "tool", "tools"];
/// Dependencies, version control data, and our own plugin, which does not change a request.
const EXCLUDED_NAMES: [&str; 4] = ["node_modules", ".git", "0-context-view", "0-context-view.js"];
const MAX_FILE_SIZE: u64 = 64 * MIB;

/// Content hashes by path. Unlike modification times, they are stable across `git checkout`.
#[derive(Debug, Serialize, Deserialize)]
pub struct InputManifest(BTreeMap<String, String>);

impl InputManifest {
    pub fn from_directory(locations: &Locations, directory: &Path, major_version: MajorVersion) -> InputManifest {
        let paths = find_input_files(locations, directory, major_version).into_iter();
        InputManifest(paths.filter_map(|path| Some((path.to_str()?.to_owned(), hash_file(&path)?))).collect())
    }

    /// Describes each file that was edited or removed since, and each that only `current` has.
    pub fn describe_changes(&self, current: &InputManifest) -> BTreeSet<String> {
        let changed = self.0.iter().filter_map(|(path, recorded_hash)| match hash_file(Path::new(path)) {
            Some(hash) => (hash != *recorded_hash).then(|| format!("{path} was edited")),
            None => Some(format!("{path} was removed")),
        });
        let added = current.0.keys().filter(|path| !self.0.contains_key(*path));
        changed.chain(added.map(|path| format!("{path} was added"))).collect()
    }
}

fn hash_file(path: &Path) -> Option<String> {
    files::read_bytes(path, MAX_FILE_SIZE).ok().map(|content| format!("{:016x}", xxh3_64(&content)))
}

/// The result may include paths that do not exist.
fn find_input_files(locations: &Locations, directory: &Path, major_version: MajorVersion) -> Vec<PathBuf> {
    let (project, config) =
        (Project::new(directory, &locations.home), Config::from_directory(locations, directory, major_version));
    let added_config_files = Vec::from_iter(locations.overrides.config_file.clone());
    let config_files = Config::list_files(locations, directory, major_version, &added_config_files);

    let mut paths = find_skill_files(locations, &project, &config, major_version, &mut Vec::new());
    let instructions = find_instruction_files(locations, &project, &config, major_version, &mut Vec::new());
    paths.extend(instructions.into_iter().map(|file| PathBuf::from(file.path)));

    let project_directories = config_files.iter().filter_map(|file| file.parent());
    let config_directories: BTreeSet<&Path> = project_directories
        .filter(|directory| directory.ends_with(".opencode"))
        .chain([locations.get_global_config_directory(major_version)])
        .chain(locations.overrides.config_directory.as_deref())
        .collect();
    let extensions = config_directories.iter().flat_map(|base| EXTENSION_DIRECTORIES.map(|name| base.join(name)));
    let references = config_files.iter().flat_map(|file| find_references(file, &locations.home));
    let roots = extensions.chain(references).filter(|root| !EXCLUDED_NAMES.iter().any(|name| root.ends_with(name)));
    paths.extend(roots.flat_map(|root| list_files(&root, Dotfiles::Exclude, &EXCLUDED_NAMES)));
    paths.extend(config_files);
    paths.into_iter().filter_map(|path| std::path::absolute(path).ok()).collect()
}

/// The local plugins that `config_file` lists, and the files that it includes with `{file:PATH}`.
fn find_references(config_file: &Path, home: &Path) -> Vec<PathBuf> {
    let text = files::read_text(config_file).unwrap_or_default();
    let document: Value = jsonc_parser::parse_to_serde_value(&text, &Default::default()).unwrap_or_default();
    let plugins = ["plugin", "plugins"].into_iter().filter_map(|key| document[key].as_array()).flatten();
    let local_plugins = plugins
        .filter_map(|entry| entry.as_str().or(entry[0].as_str()).or(entry["package"].as_str()))
        .map(|specifier| specifier.trim_start_matches("file://"))
        .filter(|specifier| specifier.starts_with(['.', '/']));
    let includes = text.split("{file:").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    let resolve_path = |path: &str| match path.strip_prefix("~/") {
        Some(path) => home.join(path),
        None => config_file.parent().unwrap_or(config_file).join(path),
    };
    local_plugins.chain(includes).filter(|path| !path.is_empty()).map(resolve_path).collect()
}
