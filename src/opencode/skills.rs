//! The skills that opencode would list in its system prompt.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use yaml_rust2::YamlLoader;

use super::{Config, Locations, Project};
use crate::model::MajorVersion;
use crate::platform::files::{self, FileFingerprint};
use crate::platform::walk::{Dotfiles, list_files};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Skill {
    /// The 2.x identifier: the name of its directory.
    pub id: String,
    pub name: String,
    pub description: String,
    pub location: String,
}

/// Sorted by name; the last duplicate wins. Appends every checked path to `fingerprints`.
pub fn find_skills(
    locations: &Locations,
    project: &Project,
    config: &Config,
    major_version: MajorVersion,
    fingerprints: &mut Vec<FileFingerprint>,
) -> Vec<Skill> {
    let mut skills = BTreeMap::new();
    for path in find_skill_files(locations, project, config, major_version, fingerprints) {
        if let Some(skill) = read_skill(&path, major_version) {
            skills.insert(if major_version == MajorVersion::V1 { skill.name.clone() } else { skill.id.clone() }, skill);
        }
    }
    let permissions = config.get_skill_permissions(locations);
    skills.into_iter().filter(|(key, _)| !permissions.is_denied(key)).map(|(_, skill)| skill).collect()
}

/// Every file that opencode parses as a skill, whether or not it lists the skill.
pub(super) fn find_skill_files(
    locations: &Locations,
    project: &Project,
    config: &Config,
    major_version: MajorVersion,
    fingerprints: &mut Vec<FileFingerprint>,
) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    let shared_names = locations.overrides.variables.list_shared_skill_directories(major_version);
    for directory in list_skill_directories(locations, project, config, major_version) {
        fingerprints.push(FileFingerprint::from_path(&directory));
        let is_shared = shared_names.iter().any(|name| directory.ends_with(name));
        let dotfiles =
            if major_version == MajorVersion::V2 || is_shared { Dotfiles::Include } else { Dotfiles::Exclude };
        let is_skill_file = |path: &PathBuf| {
            let is_top_level_markdown = path.parent() == Some(&directory) && path.extension() == Some("md".as_ref());
            path.ends_with("SKILL.md") || (major_version == MajorVersion::V2 && is_top_level_markdown)
        };
        paths.extend(list_files(&directory, dotfiles, &[".git"]).into_iter().filter(is_skill_file));
    }
    fingerprints.extend(paths.iter().map(|path| FileFingerprint::from_path(path)));
    paths
}

fn list_skill_directories(
    locations: &Locations,
    project: &Project,
    config: &Config,
    major_version: MajorVersion,
) -> Vec<PathBuf> {
    let variables = &locations.overrides.variables;
    let (home, loads_project) = ([locations.home.as_path()], variables.loads_project_config(major_version));
    let ancestors: Vec<&Path> = match major_version {
        MajorVersion::V1 => project.list_ancestors().collect(),
        MajorVersion::V2 if loads_project => {
            Vec::from_iter(project.get_directory().ancestors()).into_iter().rev().collect()
        }
        MajorVersion::V2 => Vec::new(),
    };
    let shared_bases = [&home[..], &ancestors].concat();
    // 1.x always reads `~/.opencode`. 2.x reads it only as an ancestor of the project.
    let opencode_bases = match major_version {
        MajorVersion::V1 if loads_project => &shared_bases[..],
        MajorVersion::V1 => &home[..],
        MajorVersion::V2 => &ancestors[..],
    };
    let shared_names = variables.list_shared_skill_directories(major_version);
    let shared_directories = shared_bases.iter().flat_map(|base| shared_names.iter().map(|name| base.join(name)));
    let opencode_directories = [locations.get_global_config_directory(major_version).to_owned()]
        .into_iter()
        .chain(opencode_bases.iter().map(|base| base.join(".opencode")))
        .chain(locations.overrides.config_directory.clone().filter(|_| major_version == MajorVersion::V1));
    let configured_directories =
        config.list_skill_directories().map(|path| locations.resolve_path(path, project.get_directory()));
    shared_directories
        .chain(opencode_directories.flat_map(|base| ["skill", "skills"].map(|name| base.join(name))))
        .chain(configured_directories)
        .collect()
}

/// `None` for a skill that is not listed: one with no description, or that only the user may invoke.
fn read_skill(path: &Path, major_version: MajorVersion) -> Option<Skill> {
    let text = files::read_text(path).ok()?;
    let front_matter = text.strip_prefix("---")?.split_once("\n---")?.0;
    let yaml = YamlLoader::load_from_str(front_matter).ok().and_then(|documents| documents.into_iter().next());
    let get_field = |key: &str| match &yaml {
        Some(yaml) => yaml[key].as_str().map(str::to_owned).or(yaml[key].as_bool().map(|flag| flag.to_string())),
        // opencode also accepts front matter that is not valid YAML, such as with a colon in its description.
        None => {
            front_matter.lines().find_map(|entry| Some(entry.strip_prefix(key)?.strip_prefix(':')?.trim().to_owned()))
        }
    };
    let id = if path.ends_with("SKILL.md") { path.parent()?.file_name() } else { path.file_stem() };
    let id = id?.to_string_lossy().into_owned();
    let name = match major_version {
        MajorVersion::V1 => get_field("name")?,
        MajorVersion::V2 if get_field("disable-model-invocation").is_some_and(|flag| flag == "true") => return None,
        MajorVersion::V2 => get_field("name").unwrap_or_else(|| id.clone()),
    };
    Some(Skill { id, name, description: get_field("description")?, location: path.to_string_lossy().into_owned() })
}
