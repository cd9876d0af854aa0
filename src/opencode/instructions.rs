//! The instruction files that opencode would put in its system prompt.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use rustc_hash::FxHashSet;
use serde::Deserialize;

use super::{Config, Locations, Project};
use crate::model::{MajorVersion, Millis};
use crate::platform::files::{self, FileFingerprint};
use crate::platform::walk::{Dotfiles, expand_glob};

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct InstructionFile {
    pub path: String,
    pub content: String,
}

/// In the order in which they are sent. Appends every checked path to `fingerprints`.
pub fn find_instruction_files(
    locations: &Locations,
    project: &Project,
    config: &Config,
    major_version: MajorVersion,
    fingerprints: &mut Vec<FileFingerprint>,
) -> Vec<InstructionFile> {
    let mut check_file = |path: &PathBuf| {
        fingerprints.push(FileFingerprint::from_path(path));
        path.is_file()
    };
    let mut global_paths = list_global_paths(locations, project, major_version)
        .take(if major_version == MajorVersion::V1 { 2 } else { 1 });
    let variables = &locations.overrides.variables;
    let names: &[&str] = match major_version {
        _ if !variables.loads_project_config(major_version) => &[],
        MajorVersion::V1 if variables.loads_claude_instructions() => &["AGENTS.md", "CLAUDE.md", "CONTEXT.md"],
        MajorVersion::V1 => &["AGENTS.md", "CONTEXT.md"],
        MajorVersion::V2 => &["AGENTS.md"],
    };
    let directories = project.list_instruction_directories(major_version);
    let mut paths = Vec::from_iter(global_paths.find(&mut check_file));
    // Only the first name with a match in any directory is used.
    let mut matches_by_name = names.iter().map(|name| {
        directories.iter().map(|directory| directory.join(name)).filter(&mut check_file).collect::<Vec<_>>()
    });
    paths.extend(matches_by_name.find(|matches| !matches.is_empty()).unwrap_or_default());
    let patterns = config.list_instructions();
    let configured_paths = patterns.flat_map(|(pattern, _)| expand_pattern(locations, project, pattern, major_version));
    paths.extend(configured_paths.filter(&mut check_file));
    read_distinct_files(paths)
}

/// The files last modified by `time` that a user may expect to be instructions, whether or not opencode loads them.
pub fn find_expected_instruction_files(
    locations: &Locations,
    project: &Project,
    major_version: MajorVersion,
    time: Millis,
) -> Vec<InstructionFile> {
    let project_directories = project.list_ancestors().filter(|directory| directory.starts_with(project.get_root()));
    let entries = project_directories
        .flat_map(|directory| files::list_entries(directory).chain(files::list_entries(&directory.join(".opencode"))));
    let is_expected = |name: OsString| {
        ["AGENTS.md", "AGENT.md", "CLAUDE.md"].iter().any(|expected| name.eq_ignore_ascii_case(expected))
    };
    let mut paths: Vec<PathBuf> =
        entries.filter(|entry| is_expected(entry.file_name())).map(|entry| entry.path()).collect();
    paths.sort();
    paths.extend(list_global_paths(locations, project, major_version).find(|path| path.is_file()));
    let config = Config::from_directory(locations, project.get_directory(), major_version);
    for (pattern, config_directory) in config.list_instructions() {
        let matches = expand_pattern(locations, project, pattern, major_version);
        // opencode does not resolve a pattern against the config file that has it, as users expect.
        if !matches.iter().any(|path| path.is_file()) && !pattern.starts_with(['/', '~']) {
            paths.extend(expand_glob(config_directory, pattern, Dotfiles::Include));
        }
        paths.extend(matches);
    }
    let request_time = UNIX_EPOCH + Duration::from_millis(time.max(0) as u64);
    paths.retain(|path| {
        FileFingerprint::from_path(path).get_modified_time().is_some_and(|modified| modified <= request_time)
    });
    read_distinct_files(paths)
}

/// On 1.x, `OPENCODE_CONFIG_DIR` moves the global instructions though not the config. An empty value is a relative path.
fn get_global_directory(locations: &Locations, project: &Project, major_version: MajorVersion) -> PathBuf {
    match locations.overrides.variables.get_value("OPENCODE_CONFIG_DIR") {
        Some(directory) if major_version == MajorVersion::V1 => project.get_directory().join(directory),
        _ => locations.get_global_config_directory(major_version).to_owned(),
    }
}

/// The global `AGENTS.md`, and then its fallback unless the user has disabled that.
fn list_global_paths(
    locations: &Locations,
    project: &Project,
    major_version: MajorVersion,
) -> impl Iterator<Item = PathBuf> {
    let fallback =
        locations.overrides.variables.loads_claude_instructions().then(|| locations.home.join(".claude/CLAUDE.md"));
    [get_global_directory(locations, project, major_version).join("AGENTS.md")].into_iter().chain(fallback)
}

/// The paths that an entry of the config's `instructions` matches.
fn expand_pattern(
    locations: &Locations,
    project: &Project,
    pattern: &str,
    major_version: MajorVersion,
) -> Vec<PathBuf> {
    let path = locations.resolve_path(pattern, Path::new(""));
    let file_name = path.file_name().and_then(|name| name.to_str());
    let paths = match (path.parent().filter(|_| path.is_absolute()), file_name, major_version) {
        // In an absolute pattern, 1.x expands only the file name.
        (Some(directory), Some(name), MajorVersion::V1) => expand_glob(directory, name, Dotfiles::Exclude),
        (Some(directory), Some(name), MajorVersion::V2) if directory.is_dir() => {
            expand_glob(directory, name, Dotfiles::Include)
        }
        (Some(_), ..) => expand_glob(Path::new("/"), &path.to_string_lossy(), Dotfiles::Include),
        (None, ..) if !locations.overrides.variables.loads_project_config(major_version) => {
            expand_glob(&get_global_directory(locations, project, major_version), pattern, Dotfiles::Include)
        }
        (None, ..) => {
            let directories = project.list_instruction_directories(major_version).into_iter();
            directories.flat_map(|directory| expand_glob(directory, pattern, Dotfiles::Include)).collect()
        }
    };
    // 2.x sends a file once, under its real path, however many symlinks lead to it.
    paths
        .into_iter()
        .map(|path| if major_version == MajorVersion::V2 { path.canonicalize().unwrap_or(path) } else { path })
        .collect()
}

fn read_distinct_files(mut paths: Vec<PathBuf>) -> Vec<InstructionFile> {
    let mut seen_paths = FxHashSet::default();
    paths.retain(|path| seen_paths.insert(path.clone()));
    paths.iter().filter_map(|path| read_instruction_file(path)).collect()
}

fn read_instruction_file(path: &Path) -> Option<InstructionFile> {
    let content = files::read_text(path).ok().filter(|content| !content.is_empty())?;
    Some(InstructionFile { path: path.to_string_lossy().into_owned(), content })
}
