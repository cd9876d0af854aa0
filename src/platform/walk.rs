//! Directory traversal with the results of opencode's glob library. Every traversal terminates on symlink cycles.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use globset::GlobBuilder;
use ignore::{DirEntry, WalkBuilder};
use rustc_hash::FxHashSet;

/// Whether a wildcard matches names that start with a dot.
#[derive(Clone, Copy, PartialEq)]
pub enum Dotfiles {
    Include,
    Exclude,
}

/// opencode does not apply ignore files.
fn create_walker(root: &Path, dotfiles: Dotfiles) -> WalkBuilder {
    let mut builder = WalkBuilder::new(root);
    builder.standard_filters(false).hidden(dotfiles == Dotfiles::Exclude).sort_by_file_name(Ord::cmp);
    builder
}

/// Every file below `root`, following symlinks, except below the directories in `excluded_names`.
pub fn list_files(root: &Path, dotfiles: Dotfiles, excluded_names: &'static [&str]) -> Vec<PathBuf> {
    // Loop detection alone leaves a factorial number of paths through directories that link to each other. The name
    // is part of the key because 2.x identifies a skill by it.
    let visited = Mutex::new(FxHashSet::default());
    let should_visit = move |entry: &DirEntry| {
        let is_first_visit = || {
            let key = (entry.path().canonicalize().ok(), entry.file_name().to_owned());
            visited.lock().is_ok_and(|mut visited| visited.insert(key))
        };
        !excluded_names.iter().any(|name| entry.file_name() == *name) && (!is_directory(entry) || is_first_visit())
    };
    let entries = create_walker(root, dotfiles).follow_links(true).filter_entry(should_visit).build().flatten();
    entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file())).map(DirEntry::into_path).collect()
}

/// The files that `pattern` matches relative to `base`, sorted.
pub fn expand_glob(base: &Path, pattern: &str, dotfiles: Dotfiles) -> Vec<PathBuf> {
    let expand_alternative = |mut pattern: String| {
        if pattern.rsplit('/').next() == Some("**") {
            pattern.push_str("/*");
        }
        let mut segments: Vec<&str> = pattern.split('/').collect();
        segments.dedup_by(|next, previous| *next == "**" && *previous == "**");
        let start = if pattern.starts_with('/') { Path::new("/") } else { base };
        segments.iter().enumerate().fold(vec![start.to_owned()], |directories, (index, segment)| {
            expand_segment(directories, segment, index == 0, dotfiles)
        })
    };
    let mut paths: Vec<PathBuf> = expand_braces(pattern).into_iter().flat_map(expand_alternative).collect();
    paths.retain(|path| path.is_file());
    paths.sort_by(|left, right| left.as_os_str().cmp(right.as_os_str()));
    paths.dedup();
    paths
}

fn expand_segment(directories: Vec<PathBuf>, segment: &str, is_first: bool, dotfiles: Dotfiles) -> Vec<PathBuf> {
    let directories = directories.into_iter();
    match segment {
        "" | "." => directories.collect(),
        ".." => directories.map(|directory| directory.parent().unwrap_or(&directory).to_owned()).collect(),
        // `**` never descends through a symlink. Unless it starts the pattern, it may end at one.
        "**" => directories
            .flat_map(|directory| create_walker(&directory, dotfiles).build().flatten())
            .filter(|entry| entry.depth() == 0 || is_directory(entry) || (!is_first && entry.path_is_symlink()))
            .map(DirEntry::into_path)
            .collect(),
        _ => match GlobBuilder::new(segment).build() {
            Ok(glob) if segment.contains(['*', '?', '[', '\\']) => {
                let matcher = glob.compile_matcher();
                let dotfiles = if segment.starts_with('.') { Dotfiles::Include } else { dotfiles };
                directories
                    .flat_map(|directory| create_walker(&directory, dotfiles).max_depth(Some(1)).build().flatten())
                    .filter(|entry| entry.depth() == 1 && matcher.is_match(entry.file_name()))
                    .map(DirEntry::into_path)
                    .collect()
            }
            _ => directories.map(|directory| directory.join(segment)).collect(),
        },
    }
}

/// An alternative may contain `/`, so braces are expanded before `pattern` is split into segments.
fn expand_braces(pattern: &str) -> Vec<String> {
    let innermost_group = pattern.match_indices('}').find_map(|(end, _)| {
        let start = pattern[..end].rfind('{')?;
        let body = &pattern[start + 1..end];
        (body.contains(',') && !body.contains('}')).then(|| (&pattern[..start], body, &pattern[end + 1..]))
    });
    match innermost_group {
        Some((prefix, body, suffix)) => {
            body.split(',').flat_map(|alternative| expand_braces(&format!("{prefix}{alternative}{suffix}"))).collect()
        }
        None => vec![pattern.to_owned()],
    }
}

fn is_directory(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use tempfile::TempDir;

    use super::*;

    /// Each package has a RULES.md and a symlink to every package.
    fn create_linked_packages(package_count: usize) -> TempDir {
        let root = TempDir::new().unwrap();
        for index in 0..package_count {
            let package = root.path().join(format!("packages/p{index}"));
            fs::create_dir_all(package.join("links")).unwrap();
            fs::write(package.join("RULES.md"), "text").unwrap();
            for target in 0..package_count {
                symlink(format!("../../p{target}"), package.join(format!("links/p{target}"))).unwrap();
            }
        }
        root
    }

    #[test]
    fn traversal_terminates_when_all_directories_link_to_each_other() {
        let root = create_linked_packages(20);
        assert_eq!(list_files(root.path(), Dotfiles::Include, &[]).len(), 20);
        assert_eq!(expand_glob(root.path(), "**/RULES.md", Dotfiles::Include).len(), 20);
    }

    #[test]
    fn glob_patterns_match_the_expected_file_count() {
        let root = create_linked_packages(2);
        for (pattern, expected_count) in [
            ("packages/*/RULES.md", 2),
            ("packages/**/RULES.md", 6),
            ("packages/p0/links/*/*.md", 2),
            ("{packages/p0,packages/{p1,p2}}/RULES.md", 2),
            ("./packages/p0/../p1/RULES.m?", 1),
            ("packages/[", 0),
        ] {
            assert_eq!(expand_glob(root.path(), pattern, Dotfiles::Include).len(), expected_count, "{pattern}");
        }
    }
}
