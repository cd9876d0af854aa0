//! The settings, model metadata and prompt of an uncaptured session, read from the files as they are now.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use rustc_hash::FxHashMap;

use super::database::{Database, ModelName};
use super::login::{self, ChatGptLogin};
use super::prompt::Prompt;
use super::reference::{FindReference, Reference};
use super::{Catalogue, Config, Locations, ModelMetadata, Project};
use crate::model::{Conversation, Host, Limit, MajorVersion, Millis, Model, RequestSettings, Session, Usage, Warning};
use crate::opencode;
use crate::platform::files::FileFingerprint;

/// The number of newest sessions that are searched for evidence of a login.
const MAX_LOGIN_SESSION_COUNT: usize = 50;

/// What one major version of opencode reads for one directory.
struct DirectoryState {
    config: Config,
    prompt: Option<Arc<Prompt>>,
    fingerprints: Vec<FileFingerprint>,
}

impl DirectoryState {
    fn is_stale(&self) -> bool {
        self.config.is_stale() || self.fingerprints.iter().any(FileFingerprint::is_stale)
    }
}

/// Reads each input lazily, and again only after it has changed.
pub struct ProjectEnvironment {
    locations: Locations,
    directories: FxHashMap<(PathBuf, bool), DirectoryState>,
    /// 1.x's and 2.x's. They are several megabytes and rarely change, so they are read once.
    catalogues: [OnceCell<Option<Catalogue>>; 2],
}

impl ProjectEnvironment {
    pub fn new(locations: Locations) -> ProjectEnvironment {
        ProjectEnvironment { locations, directories: FxHashMap::default(), catalogues: Default::default() }
    }

    pub fn is_stale(&self) -> bool {
        self.directories.values().any(DirectoryState::is_stale)
    }

    pub fn evict_stale(&mut self) {
        self.directories.retain(|_, state| !state.is_stale());
    }

    /// Runs `task` without caching the directories that it reads, so that they are not polled afterwards.
    pub fn run_uncached<T>(&mut self, task: impl FnOnce(&mut ProjectEnvironment) -> T) -> T {
        let cached_directories = std::mem::take(&mut self.directories);
        let result = task(self);
        self.directories = cached_directories;
        result
    }

    fn get_state(&mut self, directory: &Path, major_version: MajorVersion) -> &mut DirectoryState {
        self.directories.entry((directory.to_owned(), major_version == MajorVersion::V1)).or_insert_with(|| {
            DirectoryState {
                config: Config::from_directory(&self.locations, directory, major_version),
                prompt: None,
                fingerprints: Vec::new(),
            }
        })
    }

    pub fn get_config(&mut self, directory: &Path, major_version: MajorVersion) -> &Config {
        &self.get_state(directory, major_version).config
    }

    pub fn get_prompt(&mut self, directory: &Path, major_version: MajorVersion) -> Arc<Prompt> {
        let locations = self.locations.clone();
        let DirectoryState { config, prompt, fingerprints } = self.get_state(directory, major_version);
        Arc::clone(prompt.get_or_insert_with(|| {
            let project = Project::new(directory, &locations.home);
            let files = opencode::find_instruction_files(&locations, &project, config, major_version, fingerprints);
            Arc::new(Prompt::from_disk(
                files,
                opencode::find_skills(&locations, &project, config, major_version, fingerprints),
            ))
        }))
    }

    /// Whether a config file was modified after `time`, and before the last update of `session`.
    pub fn is_config_modified(&mut self, session: &Session, major_version: MajorVersion, time: Millis) -> bool {
        is_any_modified(self.get_config(&session.directory, major_version).get_fingerprints(), time, session.updated)
    }

    /// The same for the instruction files and skills that [`Self::get_prompt`] has read.
    pub fn is_prompt_modified(&mut self, session: &Session, major_version: MajorVersion, time: Millis) -> bool {
        is_any_modified(&self.get_state(&session.directory, major_version).fingerprints, time, session.updated)
    }

    /// Leaves `agent` unset, and ignores logins.
    pub fn resolve_settings(
        &mut self,
        directory: &Path,
        host: Host,
        model: Option<&ModelName>,
        database: Option<&Database>,
    ) -> RequestSettings {
        let model =
            model.map(|name| self.resolve_model(directory, host.major_version, name, database)).unwrap_or_default();
        let config = self.get_config(directory, host.major_version);
        let cache_ttl = config.get_cache_ttl(&model.provider, &model.id);
        let (mut compaction, servers) = (config.get_compaction(&host), config.list_servers());
        if host.major_version == MajorVersion::V1 {
            let variables = &self.locations.overrides.variables;
            compaction.output_cap = variables.get_output_cap();
            if variables.is_flag_set("OPENCODE_DISABLE_AUTOCOMPACT") {
                compaction.auto = Some(false);
            }
        }
        RequestSettings { host, model, compaction, servers, cache_ttl, ..RequestSettings::default() }
    }

    /// The limits of the model `name` under `login`. `None` if a login sets limits that are unknown.
    pub fn resolve_limit(
        &mut self,
        directory: &Path,
        host: &Host,
        name: &ModelName,
        login: ChatGptLogin,
        database: Option<&Database>,
    ) -> Option<Limit> {
        let model = self.resolve_model(directory, host.major_version, name, database);
        self.apply_login(directory, host, &model, login)
    }

    /// The config takes precedence over a login.
    fn apply_login(&mut self, directory: &Path, host: &Host, model: &Model, login: ChatGptLogin) -> Option<Limit> {
        let config = self.get_config(directory, host.major_version);
        let configured = config.get_model_metadata(&model.provider, &model.id).unwrap_or_default().to_limit();
        // A cost of 0 is no evidence of a login if the model has no price.
        let login = if model.get_rates(Usage::default()).is_some() { login } else { ChatGptLogin::Inactive };
        let id = config.get_catalogue_id(&model.provider, &model.id);
        let limit = login::resolve_limit(&model.provider, id, model.limit, host, login)
            .or((configured.context > 0).then_some(model.limit))?;
        let select_value = |configured, default| if configured > 0 { configured } else { default };
        Some(Limit {
            context: select_value(configured.context, limit.context),
            input: select_value(configured.input, limit.input),
            output: select_value(configured.output, limit.output),
        })
    }

    /// From the newest sessions. Only the existence of opencode's credential store is checked, never its content.
    pub fn infer_login(&self, major_version: MajorVersion, database: Option<&Database>) -> ChatGptLogin {
        let has_credential_store = self.locations.data.join("auth.json").exists()
            || self.locations.overrides.variables.get_value("OPENCODE_AUTH_CONTENT").is_some()
            || major_version == MajorVersion::V2 && database.is_some();
        if !has_credential_store {
            return ChatGptLogin::Inactive;
        }
        let rows = database.and_then(|database| database.list_sessions().ok()).unwrap_or_default();
        let rows = rows.iter().filter(|row| row.host.major_version == major_version).take(MAX_LOGIN_SESSION_COUNT);
        let steps = rows.filter_map(|row| database?.read_summary(row).ok()?.1);
        ChatGptLogin::find_known(steps.map(|step| ChatGptLogin::from_step(&step)))
    }

    /// A probe runs without the user's logins, so it records the catalogue's limits. This replaces them.
    pub fn resolve_probe_limits(
        &mut self,
        probe: &mut Conversation,
        database: Option<&Database>,
        find_reference: FindReference,
    ) {
        for request in
            probe.requests.iter_mut().filter(|request| login::has_login_limits(&request.settings.model.provider))
        {
            let RequestSettings { host, model, .. } = Arc::make_mut(&mut request.settings);
            let login = self.infer_login(host.major_version, database);
            let has_model = |reference: &Reference| {
                reference.settings.host.major_version == host.major_version && reference.has_model(model, login)
            };
            let limit = self
                .apply_login(&probe.session.directory, host, model, login)
                .or_else(|| Some(find_reference(&has_model)?.settings.model.limit));
            probe
                .warnings
                .extend(limit.is_none().then(|| Warning::UnknownLoginLimits { provider: model.provider.clone() }));
            model.limit = limit.unwrap_or_default();
            probe.session.window = model.get_window();
        }
    }

    /// The model as the config and the catalogue describe it, without a login's limits.
    pub fn resolve_model(
        &mut self,
        directory: &Path,
        major_version: MajorVersion,
        name: &ModelName,
        database: Option<&Database>,
    ) -> Model {
        let (provider, id) = name.clone();
        let config = self.get_config(directory, major_version);
        let (configured, is_custom) = (config.get_model_metadata(&provider, &id), config.defines_provider(&provider));
        let catalogue_id = config.get_catalogue_id(&provider, &id).to_owned();
        let catalogue = self.get_catalogue(major_version, database);
        let listed = catalogue.and_then(|catalogue| catalogue.get_metadata(&provider, &catalogue_id));
        // With no cached catalogue, opencode uses one built into it, which may list any model except a custom provider's.
        let is_assumed =
            major_version == MajorVersion::V2 && configured.is_some() && (is_custom || catalogue.is_some());
        let has_tiers = major_version == MajorVersion::V2 || configured.is_none();
        let mut metadata = configured
            .unwrap_or_default()
            .merge_defaults(listed.or(is_assumed.then_some(ModelMetadata::V2_DEFAULT)).unwrap_or_default());
        if !has_tiers {
            metadata.drop_tiers();
        }
        Model { provider, id, limit: metadata.to_limit(), price: metadata.to_price() }
    }

    /// The catalogue of `major_version`, or else that of the other version.
    fn get_catalogue(&self, major_version: MajorVersion, database: Option<&Database>) -> Option<&Catalogue> {
        let [v1, v2] = &self.catalogues;
        let load_v1 = || v1.get_or_init(|| Catalogue::from_file(&self.locations)).as_ref();
        let load_v2 = || {
            database.and_then(|database| {
                v2.get_or_init(|| Catalogue::from_json(database.read_catalogue()?.as_bytes())).as_ref()
            })
        };
        if major_version == MajorVersion::V1 || self.locations.overrides.catalogue.is_some() {
            load_v1().or_else(load_v2)
        } else {
            load_v2().or_else(load_v1)
        }
    }
}

fn is_any_modified(fingerprints: &[FileFingerprint], start_time: Millis, end_time: Millis) -> bool {
    let durations = fingerprints.iter().filter_map(|file| file.get_modified_time()?.duration_since(UNIX_EPOCH).ok());
    durations.map(|duration| duration.as_millis() as Millis).any(|time| start_time < time && time <= end_time)
}
