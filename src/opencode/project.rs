//! The directories that belong to a project.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::model::MajorVersion;
use crate::platform::files;

/// A git worktree, or a directory outside git.
#[derive(Clone, Debug)]
pub struct Project {
    directory: PathBuf,
    worktree: Option<PathBuf>,
    home: PathBuf,
    /// The directories that it had before it was renamed.
    former_directories: Vec<PathBuf>,
    /// Caches `get_distance`, which makes several system calls: thousands of sessions share a few directories.
    distances: RefCell<FxHashMap<PathBuf, Option<usize>>>,
}

impl Project {
    pub fn new(directory: &Path, home: &Path) -> Project {
        let directory = resolve_symlinks(directory);
        let worktree = find_worktree(&directory).map(Path::to_owned);
        let (former_directories, distances) = Default::default();
        Project { directory, worktree, home: resolve_symlinks(home), former_directories, distances }
    }

    pub fn with_former_directories(self, former_directories: Vec<PathBuf>) -> Project {
        Project { former_directories, distances: RefCell::default(), ..self }
    }

    pub fn get_worktree(&self) -> Option<&Path> {
        self.worktree.as_deref()
    }

    /// The project id that 1.x writes into the repository.
    pub fn read_cached_id(&self) -> Option<String> {
        let text = files::read_text(&find_common_directory(self.worktree.as_ref()?).join("opencode")).ok()?;
        Some(text.trim().to_owned())
    }

    /// With symbolic links resolved.
    pub fn get_directory(&self) -> &Path {
        &self.directory
    }

    /// The root of the worktree, or else the directory.
    pub fn get_root(&self) -> &Path {
        self.worktree.as_ref().unwrap_or(&self.directory)
    }

    /// The roots of the repository's other git worktrees, the main one included.
    pub fn list_sibling_worktrees(&self) -> Vec<PathBuf> {
        let Some(root) = &self.worktree else { return Vec::new() };
        let common_directory = find_common_directory(root);
        let linked_worktrees = files::list_entries(&common_directory.join("worktrees"));
        let git_paths = linked_worktrees.filter_map(|entry| read_git_link(&entry.path().join("gitdir")));
        git_paths
            .chain([common_directory.clone()])
            .filter(|path| path.ends_with(".git"))
            .filter_map(|path| path.parent().map(resolve_symlinks))
            .filter(|sibling| sibling != root)
            .collect()
    }

    /// The directory and its ancestors, nearest first, up to the worktree's root if there is one.
    pub fn list_ancestors(&self) -> impl Iterator<Item = &Path> {
        self.directory
            .ancestors()
            .take_while(|ancestor| self.worktree.as_ref().is_none_or(|root| ancestor.starts_with(root)))
    }

    /// The directories searched for instruction files. 2.x continues above the worktree, up to the home directory.
    pub fn list_instruction_directories(&self, major_version: MajorVersion) -> Vec<&Path> {
        match major_version {
            MajorVersion::V2 if self.directory.starts_with(&self.home) => {
                self.directory.ancestors().take_while(|ancestor| ancestor.starts_with(&self.home)).collect()
            }
            _ => self.list_ancestors().collect(),
        }
    }

    /// The distance from this project to a session's `directory`; `None` if it belongs to another project.
    ///
    /// It is 0 throughout a worktree, and 1 for a former directory. Outside git a project has no boundary, so ancestors
    /// and then descendants match too, unless the outer of the two directories is or contains the home directory.
    pub fn get_distance(&self, directory: &Path) -> Option<usize> {
        if let Some(&distance) = self.distances.borrow().get(directory) {
            return distance;
        }
        let distance = self.compute_distance(&resolve_symlinks(directory));
        self.distances.borrow_mut().insert(directory.to_owned(), distance);
        distance
    }

    fn compute_distance(&self, session_directory: &Path) -> Option<usize> {
        if let Some(root) = &self.worktree {
            return (session_directory.starts_with(root) && find_worktree(session_directory) == Some(root))
                .then_some(0)
                .or_else(|| self.former_directories.iter().any(|former| former == session_directory).then_some(1));
        }
        match self.directory.ancestors().position(|ancestor| ancestor == session_directory) {
            Some(levels) => (levels == 0 || !self.home.starts_with(session_directory)).then_some(levels),
            None => {
                let is_descendant =
                    session_directory.starts_with(&self.directory) && !self.home.starts_with(&self.directory);
                (is_descendant && find_worktree(session_directory).is_none()).then_some(usize::MAX)
            }
        }
    }
}

/// A path that does not exist here, such as one inside a container, is returned unchanged.
fn resolve_symlinks(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// The path that a `.git`, `commondir` or `gitdir` file holds. It may be relative to the file's directory.
fn read_git_link(file: &Path) -> Option<PathBuf> {
    let text = files::read_text(file).ok()?;
    Some(resolve_symlinks(&file.parent()?.join(text.trim().trim_start_matches("gitdir: "))))
}

/// The git directory that all worktrees of a repository share.
fn find_common_directory(worktree: &Path) -> PathBuf {
    let git_directory = read_git_link(&worktree.join(".git")).unwrap_or_else(|| worktree.join(".git"));
    read_git_link(&git_directory.join("commondir")).unwrap_or(git_directory)
}

fn find_worktree(directory: &Path) -> Option<&Path> {
    directory.ancestors().find(|ancestor| ancestor.is_absolute() && ancestor.join(".git").exists())
}
