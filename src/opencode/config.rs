//! opencode's configuration, merged as each major version merges it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::compaction::is_valid_buffer;
use super::config_document::{Document, DocumentParser};
use super::skill_permissions::{self, SkillPermissions};
use super::{Locations, ModelMetadata, Project};
use crate::model::{CompactionBuffer, CompactionSettings, Host, MajorVersion, Warning};
use crate::platform::files::{self, FileFingerprint};

const CONFIG_FILE_NAMES: [&str; 2] = ["opencode.json", "opencode.jsonc"];
const MANAGED_DIRECTORY: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/opencode" } else { "/etc/opencode" };

/// It may hold API keys, so it exposes only individual settings and has no `Debug`.
pub struct Config {
    major_version: MajorVersion,
    /// In order of increasing precedence.
    documents: Vec<Document>,
    fingerprints: Vec<FileFingerprint>,
    pub warnings: Vec<Warning>,
}

impl Config {
    /// The configuration that opencode loads in `directory` with this process's environment.
    pub fn from_directory(locations: &Locations, directory: &Path, major_version: MajorVersion) -> Config {
        let added_files = Vec::from_iter(locations.overrides.config_file.clone());
        let paths = Config::list_files(locations, directory, major_version, &added_files);
        let mut config = Config::from_files(locations, &paths, major_version);
        if let Some(content) = &locations.overrides.config_content {
            config.add_document(locations, "OPENCODE_CONFIG_CONTENT", content, directory);
        }
        CONFIG_FILE_NAMES.iter().for_each(|name| config.add_file(locations, &Path::new(MANAGED_DIRECTORY).join(name)));
        config
    }

    /// The files that opencode looks for, lowest precedence first. `added_files` come from its environment variables.
    pub fn list_files(
        locations: &Locations,
        directory: &Path,
        major_version: MajorVersion,
        added_files: &[PathBuf],
    ) -> Vec<PathBuf> {
        let project = Project::new(directory, &locations.home);
        let override_directory = locations.overrides.config_directory.as_ref();
        let list_config_paths = |directory: &Path| CONFIG_FILE_NAMES.map(|name| directory.join(name));
        let (mut paths, mut directories): (Vec<PathBuf>, Vec<&Path>) = match major_version {
            MajorVersion::V1 => (vec![locations.config.join("config.json")], project.list_ancestors().collect()),
            MajorVersion::V2 => (Vec::new(), project.get_directory().ancestors().collect()),
        };
        if !locations.overrides.variables.loads_project_config(major_version) {
            directories.clear();
        }
        paths.extend(list_config_paths(locations.get_global_config_directory(major_version)));
        paths.extend_from_slice(added_files);
        paths.extend(directories.iter().rev().flat_map(|directory| list_config_paths(directory)));
        // Of the `.opencode` directories, 1.x lets the outermost win and 2.x the innermost.
        match major_version {
            MajorVersion::V1 => directories.push(&locations.home),
            MajorVersion::V2 => directories.reverse(),
        }
        paths.extend(directories.iter().flat_map(|directory| list_config_paths(&directory.join(".opencode"))));
        paths.extend(
            override_directory
                .filter(|_| major_version == MajorVersion::V1)
                .into_iter()
                .flat_map(|directory| list_config_paths(directory)),
        );
        paths
    }

    /// The project's nearest config file, or the path at which to create one.
    pub fn find_project_file(project: &Project) -> PathBuf {
        let directories = project
            .list_ancestors()
            .filter(|directory| directory.starts_with(project.get_root()))
            .flat_map(|directory| [directory.to_owned(), directory.join(".opencode")]);
        let mut files =
            directories.flat_map(|directory| CONFIG_FILE_NAMES.map(|name| directory.join(name)).into_iter().rev());
        files.find(|file| file.is_file()).unwrap_or_else(|| project.get_root().join(CONFIG_FILE_NAMES[0]))
    }

    pub fn from_files(locations: &Locations, paths: &[PathBuf], major_version: MajorVersion) -> Config {
        let mut config =
            Config { major_version, documents: Vec::new(), fingerprints: Vec::new(), warnings: Vec::new() };
        paths.iter().for_each(|path| config.add_file(locations, path));
        config
    }

    fn add_file(&mut self, locations: &Locations, path: &Path) {
        self.fingerprints.push(FileFingerprint::from_path(path));
        match files::read_text(path) {
            Ok(text) => self.add_document(locations, &path.to_string_lossy(), &text, path.parent().unwrap_or(path)),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            Err(error) => {
                self.warnings.push(Warning::UnreadableConfig { path: path.to_owned(), error: error.to_string() })
            }
        }
    }

    fn add_document(&mut self, locations: &Locations, source: &str, text: &str, directory: &Path) {
        let mut parser =
            DocumentParser { locations, major_version: self.major_version, fingerprints: &mut self.fingerprints };
        match parser.parse_document(source, text, directory) {
            Ok(document) => self.documents.push(document),
            Err(warning) => self.warnings.push(warning),
        }
    }

    fn iter_values(&self) -> impl DoubleEndedIterator<Item = &Value> {
        self.documents.iter().map(|document| &document.value)
    }

    /// The config files, whether or not they exist, and the files that they include.
    pub fn get_fingerprints(&self) -> &[FileFingerprint] {
        &self.fingerprints
    }

    /// Whether a config file was edited, created or removed since loading.
    pub fn is_stale(&self) -> bool {
        self.fingerprints.iter().any(FileFingerprint::is_stale)
    }

    /// The well-formed value of highest precedence at any of `paths`; within a document, the first path wins.
    fn get_setting<'a, T: Deserialize<'a>>(&'a self, paths: &[&[&str]]) -> Option<T> {
        self.iter_values()
            .rev()
            .find_map(|document| paths.iter().find_map(|path| T::deserialize(get_value_at(document, path)).ok()))
    }

    /// The settings in the documents. The 1.x environment variables are not applied.
    pub fn get_compaction(&self, host: &Host) -> CompactionSettings {
        let auto = self.get_setting(&[&["compaction", "auto"]]);
        let unset_variable = self.documents.iter().rev().find_map(|document| document.unset_variable.clone());
        let settings = CompactionSettings { auto, unset_variable, ..CompactionSettings::default() };
        match self.major_version {
            MajorVersion::V1 => {
                CompactionSettings { reserved: self.get_setting(&[&["compaction", "reserved"]]), ..settings }
            }
            MajorVersion::V2 => {
                let documents = self.iter_values().rev();
                let values =
                    documents.flat_map(|document| ["buffer", "reserved"].map(|key| &document["compaction"][key]));
                let mut buffers = values.filter_map(|value| CompactionBuffer::deserialize(value).ok());
                CompactionSettings { buffer: buffers.find(|buffer| is_valid_buffer(buffer, host)), ..settings }
            }
        }
    }

    /// The provider and the id of the model that a new session starts with.
    pub fn get_default_model(&self) -> Option<(String, String)> {
        let qualified_name =
            self.get_setting::<&str>(&[&["model"]]).and_then(|name| name.split('#').next()?.split_once('/'));
        let (provider, id) = qualified_name
            .or_else(|| self.get_setting(&[&["model", "providerID"]]).zip(self.get_setting(&[&["model", "model"]])))?;
        Some((provider.to_owned(), id.to_owned()))
    }

    /// `None` if the config has no entry for `model`.
    pub fn get_model_metadata(&self, provider: &str, model: &str) -> Option<ModelMetadata> {
        let entries = self.iter_values().flat_map(|document| {
            ["provider", "providers"].map(|key| get_value_at(document, &[key, provider, "models", model]))
        });
        let metadata = entries
            .filter(|entry| entry.is_object())
            .map(|entry| ModelMetadata::from_json(&entry["limit"], &entry["cost"]));
        metadata.reduce(|defaults, overrides| overrides.merge_defaults(defaults))
    }

    /// The cache lifetime that requests to `model` ask for, such as `1h`.
    pub fn get_cache_ttl(&self, provider: &str, model: &str) -> Option<String> {
        let paths: &[&[&str]] = match self.major_version {
            MajorVersion::V1 => &[
                &["provider", provider, "models", model, "options", "cacheControl", "ttl"],
                &["provider", provider, "models", model, "options", "promptCacheRetention"],
            ],
            MajorVersion::V2 => &[
                &["providers", provider, "models", model, "settings", "cache", "ttl"],
                &["providers", provider, "settings", "cache", "ttl"],
                &["provider", provider, "options", "cache", "ttl"],
            ],
        };
        self.get_setting(paths)
    }

    /// The catalogue id of `model`, which may be an alias in the config.
    pub fn get_catalogue_id<'a>(&'a self, provider: &str, model: &'a str) -> &'a str {
        self.get_setting(&[
            &["providers", provider, "models", model, "modelID"],
            &["provider", provider, "models", model, "id"],
        ])
        .unwrap_or(model)
    }

    /// Whether the config defines `provider` by naming its SDK package.
    pub fn defines_provider(&self, provider: &str) -> bool {
        self.get_setting::<&str>(&[&["providers", provider, "package"], &["provider", provider, "npm"]]).is_some()
    }

    /// The names of the MCP servers that are enabled.
    pub fn list_servers(&self) -> Vec<String> {
        let tables = self.iter_values().flat_map(|document| [&document["mcp"], &document["mcp"]["servers"]]);
        let entries = tables.filter_map(Value::as_object).flatten();
        let names: BTreeSet<&str> =
            entries.filter(|(_, server)| server["type"].is_string()).map(|(name, _)| name.as_str()).collect();
        let get_flag = |name: &str, flag| self.get_setting(&[&["mcp", "servers", name, flag], &["mcp", name, flag]]);
        let is_enabled =
            |name: &&str| get_flag(name, "enabled") != Some(false) && get_flag(name, "disabled") != Some(true);
        names.into_iter().filter(is_enabled).map(str::to_owned).collect()
    }

    /// The value of `permission`, if it is a string such as `"ask"`.
    pub fn get_default_permission(&self) -> Option<String> {
        self.get_setting(&[&["permission"]])
    }

    /// The keys of `permission` in all documents, and whether every value of the key is a map.
    pub fn get_permission_keys(&self) -> BTreeMap<String, bool> {
        let mut keys = BTreeMap::new();
        for (key, value) in self.iter_values().filter_map(|document| document["permission"].as_object()).flatten() {
            *keys.entry(key.clone()).or_insert(true) &= value.is_object();
        }
        keys
    }

    pub(super) fn get_skill_permissions(&self, locations: &Locations) -> SkillPermissions {
        let variable = locations.overrides.variables.get_value("OPENCODE_PERMISSION");
        let variable_entries = variable
            .filter(|_| self.major_version == MajorVersion::V1)
            .map_or_default(skill_permissions::parse_variable_entries);
        let entries = self.documents.iter().flat_map(|document| document.permissions.iter().cloned());
        SkillPermissions::from_entries(entries.chain(variable_entries), self.major_version)
    }

    /// The paths and patterns of additional instruction files, each with the directory of its document.
    pub fn list_instructions(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.documents.iter().flat_map(|document| {
            list_local_paths(&document.value["instructions"]).map(|pattern| (pattern, document.directory.as_path()))
        })
    }

    /// Additional skill directories.
    pub fn list_skill_directories(&self) -> impl Iterator<Item = &str> {
        self.iter_values()
            .flat_map(|document| [&document["skills"], &document["skills"]["paths"]])
            .flat_map(list_local_paths)
    }
}

fn get_value_at<'a>(document: &'a Value, path: &[&str]) -> &'a Value {
    path.iter().fold(document, |value, key| &value[key])
}

/// The strings in `list`, without URLs, which are never fetched.
fn list_local_paths(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).filter(|path| !path.contains("://"))
}
