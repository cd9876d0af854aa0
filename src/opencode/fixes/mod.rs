//! Builds the config changes that advice proposes.

mod permissions;
mod snippet;

use std::path::{Path, PathBuf};

pub use permissions::PermissionConfig;
pub use snippet::{ConfigEdit, EditOperation, Snippet};

use super::{Config, Limits, Locations, Project};
use crate::model::{CompactionBuffer, Item, MajorVersion, RequestSettings};

/// A reserve setting applies to every model. This is the largest default of 1.x under an input limit, and is above
/// the 16,000 minimum of 2.x.
const RECOMMENDED_RESERVE: u32 = 20_000;

/// The files that snippets change, and the settings that they must preserve.
pub struct ProjectConfig {
    pub root_directory: PathBuf,
    /// The project's config file, which need not exist.
    pub file: PathBuf,
    pub permissions: PermissionConfig,
    /// The config file with the highest precedence that sets the compaction reserve.
    pub reserve_file: Option<PathBuf>,
}

impl Default for ProjectConfig {
    fn default() -> ProjectConfig {
        let (root_directory, permissions) = Default::default();
        ProjectConfig { root_directory, file: "opencode.json".into(), permissions, reserve_file: None }
    }
}

impl ProjectConfig {
    pub fn from_project(locations: &Locations, project: &Project, settings: &RequestSettings) -> ProjectConfig {
        let (directory, major_version) = (project.get_directory(), settings.host.major_version);
        let read_file =
            |file: &PathBuf, major_version| Config::from_files(locations, std::slice::from_ref(file), major_version);
        let file = Config::find_project_file(project);
        // Only 1.x merges files by key, so its files are the ones compared.
        let permissions = PermissionConfig {
            default_action: read_file(&file, MajorVersion::V1).get_default_permission(),
            keys: Config::from_directory(locations, directory, MajorVersion::V1).get_permission_keys(),
        };
        let files = Config::list_files(locations, directory, major_version, &settings.config_files);
        let reserve_file = files.into_iter().rfind(|file| {
            let compaction = read_file(file, major_version).get_compaction(&settings.host);
            compaction.reserved.is_some() || compaction.buffer.is_some()
        });
        ProjectConfig { root_directory: project.get_root().to_owned(), file, permissions, reserve_file }
    }
}

/// Builds snippets for one request. A method returns `None` if no snippet is safe.
pub struct SnippetBuilder<'a> {
    pub config: &'a ProjectConfig,
    pub settings: &'a RequestSettings,
    /// Items passed to a method are compared with these by address.
    pub injections: Vec<&'a Item>,
}

impl SnippetBuilder<'_> {
    /// `None` for a `file` outside the project: its path is valid on this machine only.
    pub fn add_instruction_file(&self, file: &str) -> Option<Snippet> {
        let relative_path = Path::new(file).strip_prefix(&self.config.root_directory).ok()?;
        let components: Option<Vec<&str>> = relative_path.iter().map(|component| component.to_str()).collect();
        let pattern = components?.join("/");
        // opencode reads the entry as a glob, and expands `{env:NAME}` and `{file:PATH}`.
        if relative_path.is_absolute() || pattern.contains(['*', '?', '[', '{', '\\']) {
            return None;
        }
        let edits = vec![ConfigEdit::new(&["instructions"], EditOperation::Append(pattern.into()))];
        Some(Snippet { file: self.config.file.clone(), edits })
    }

    /// Changes the file that sets the reserve, so a personal setting stays out of the project's file.
    pub fn lower_reserve(&self) -> Option<Snippet> {
        let key = if self.settings.host.major_version == MajorVersion::V1 { "reserved" } else { "buffer" };
        let edits = vec![ConfigEdit::new(&["compaction", key], EditOperation::Set(RECOMMENDED_RESERVE.into()))];
        Some(Snippet { file: self.config.reserve_file.clone()?, edits })
    }
}

/// The limits after [`SnippetBuilder::lower_reserve`] is applied to `settings`.
pub fn compute_recommended_limits(settings: &RequestSettings) -> Limits {
    let mut settings = settings.clone();
    settings.compaction.reserved = Some(RECOMMENDED_RESERVE);
    settings.compaction.buffer = Some(CompactionBuffer::Tokens(RECOMMENDED_RESERVE));
    Limits::from_settings(&settings)
}
