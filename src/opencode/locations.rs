//! The directories that opencode uses. They are XDG paths on every OS, macOS included.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fmt};

use anyhow::{Context, Result};

use super::variables::Variables;
use crate::model::MajorVersion;
use crate::platform::files::{self, FileFingerprint};

#[derive(Clone, Debug)]
pub struct Locations {
    pub home: PathBuf,
    /// `~/.config/opencode`
    pub config: PathBuf,
    /// `~/.local/share/opencode`
    pub data: PathBuf,
    /// `~/.cache/opencode`
    pub cache: PathBuf,
    pub overrides: Overrides,
}

/// The `OPENCODE_*` variables that move or add files, and the rest of the environment.
#[derive(Clone, Default)]
pub struct Overrides {
    pub database: Option<PathBuf>,
    pub config_file: Option<PathBuf>,
    pub config_directory: Option<PathBuf>,
    pub config_content: Option<String>,
    pub catalogue: Option<PathBuf>,
    pub variables: Variables,
}

/// Omits the fields, since `config_content` may hold an API key.
impl fmt::Debug for Overrides {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Overrides").finish_non_exhaustive()
    }
}

impl Locations {
    pub fn from_env() -> Result<Locations> {
        let directories = directories::BaseDirs::new().context("cannot find your home directory: set HOME")?;
        let mut locations = Locations::from_variables(directories.home_dir(), |name| {
            env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
        });
        locations.overrides.variables = env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        Ok(locations)
    }

    /// The defaults for a home directory, ignoring environment variables.
    pub fn from_home(home: &Path) -> Locations {
        Locations::from_variables(home, |_| None)
    }

    fn from_variables(home: &Path, get_variable: impl Fn(&str) -> Option<PathBuf>) -> Locations {
        let resolve_directory =
            |name, default| get_variable(name).unwrap_or_else(|| home.join(default)).join("opencode");
        Locations {
            home: home.to_owned(),
            config: resolve_directory("XDG_CONFIG_HOME", ".config"),
            data: resolve_directory("XDG_DATA_HOME", ".local/share"),
            cache: resolve_directory("XDG_CACHE_HOME", ".cache"),
            overrides: Overrides {
                database: get_variable("OPENCODE_DB"),
                config_file: get_variable("OPENCODE_CONFIG"),
                config_directory: get_variable("OPENCODE_CONFIG_DIR"),
                config_content: get_variable("OPENCODE_CONFIG_CONTENT").map(|text| text.to_string_lossy().into_owned()),
                catalogue: get_variable("OPENCODE_MODELS_PATH"),
                variables: Variables::default(),
            },
        }
    }

    /// The locations in the opencode process whose plugin recorded `variables`.
    pub fn with_recorded_variables(&self, variables: &BTreeMap<String, String>) -> Locations {
        let mut locations = self.clone();
        locations.overrides.variables.merge_recorded(variables);
        locations.overrides.config_directory = variables.get("OPENCODE_CONFIG_DIR").map(PathBuf::from);
        locations
    }

    /// Resolves a `path` from a config, which may start with `~/` or be relative to `base_directory`.
    pub fn resolve_path(&self, path: &str, base_directory: &Path) -> PathBuf {
        path.strip_prefix("~/").map_or_else(|| base_directory.join(path), |rest| self.home.join(rest))
    }

    /// The directory of the user's global config, instructions and skills. Only on 2.x does `OPENCODE_CONFIG_DIR` replace it.
    pub fn get_global_config_directory(&self, major_version: MajorVersion) -> &Path {
        self.overrides.config_directory.as_ref().filter(|_| major_version == MajorVersion::V2).unwrap_or(&self.config)
    }

    /// opencode's database, which need not exist. Each release channel has its own, and the last one written is in use.
    pub fn get_database_path(&self) -> PathBuf {
        if let Some(file) = &self.overrides.database {
            return self.data.join(file);
        }
        let release_path = self.data.join("opencode.db");
        if self.overrides.variables.is_flag_set("OPENCODE_DISABLE_CHANNEL_DB") {
            return release_path;
        }
        let channel_paths = files::list_entries(&self.data)
            .filter(|entry| {
                entry.file_name().to_str().is_some_and(|name| name.starts_with("opencode-") && name.ends_with(".db"))
            })
            .map(|entry| entry.path());
        // A commit changes only the WAL. A reader can create an empty one.
        let get_write_time = |path: &PathBuf| {
            let wal = path.with_extension("db-wal").metadata().ok().filter(|metadata| metadata.len() > 0);
            FileFingerprint::from_path(path).get_modified_time().map(|time| {
                wal.and_then(|metadata| metadata.modified().ok()).map_or(time, |wal_time| wal_time.max(time))
            })
        };
        channel_paths.chain([release_path.clone()]).max_by_key(get_write_time).unwrap_or(release_path)
    }

    /// Where `install` puts the plugin.
    pub fn get_plugin_directory(&self) -> PathBuf {
        self.get_global_config_directory(MajorVersion::V2).join("plugin").join("0-context-view")
    }

    /// Where the plugin writes.
    pub fn get_store_directory(&self) -> PathBuf {
        self.cache.join("context-view")
    }

    /// context-view's own settings.
    pub fn get_settings_path(&self) -> PathBuf {
        self.config.with_file_name("context-view").join("config.toml")
    }
}
