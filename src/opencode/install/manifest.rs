//! The list of the files that `install` wrote in the plugin directory. No other file there is replaced or removed.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use crate::platform::file_writer::{self, Access, GENERATED_MARKER};
use crate::platform::files::read_text;

pub const FILE_NAME: &str = ".manifest";
/// Release 0.1.0 wrote these files, and no manifest.
const FIRST_RELEASE_PATHS: &str = include_str!("manifest-0.1.0.txt");

/// Paths relative to the plugin directory.
pub type Manifest = BTreeSet<PathBuf>;

/// Empty if `install` wrote nothing in `directory`.
pub fn read_manifest(directory: &Path) -> Manifest {
    let file = directory.join(FILE_NAME);
    let text = if file_writer::is_generated(&file) {
        read_text(&file).unwrap_or_default()
    } else if file_writer::is_generated(&directory.join("settings.js")) {
        FIRST_RELEASE_PATHS.to_owned()
    } else {
        String::new()
    };
    let paths = text.lines().filter(|line| !line.is_empty()).map(PathBuf::from);
    // The marker line is an absolute path, so this skips it too.
    paths.filter(|path| path.components().all(|component| matches!(component, Component::Normal(_)))).collect()
}

pub fn write_manifest(directory: &Path, manifest: &Manifest) -> Result<()> {
    let lines: String = manifest.iter().map(|path| format!("{}\n", path.display())).collect();
    let text = format!("{GENERATED_MARKER}: the files that it renews and removes.\n{lines}");
    file_writer::write_atomically(&directory.join(FILE_NAME), text.as_bytes(), Access::Default)
}

/// Whether `path`, or one of its parents below `directory`, is a symbolic link.
pub fn has_symlink(directory: &Path, path: &Path) -> bool {
    path.ancestors().any(|ancestor| !ancestor.as_os_str().is_empty() && directory.join(ancestor).is_symlink())
}

/// Removes the regular files among `paths`, and the subdirectories of `directory` that this leaves empty.
pub fn remove_listed_files<'a>(directory: &Path, paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    for path in paths {
        if has_symlink(directory, path) || directory.join(path).is_dir() {
            continue;
        }
        file_writer::remove_file(&directory.join(path))?;
        for parent in path.ancestors().skip(1).filter(|parent| !parent.as_os_str().is_empty()) {
            fs::remove_dir(directory.join(parent)).ok();
        }
    }
    Ok(())
}

/// Removes the files of `manifest`, the manifest itself, and `directory` if it is then empty.
pub fn remove_installation(directory: &Path, manifest: &Manifest) -> Result<()> {
    let file = directory.join(FILE_NAME);
    remove_listed_files(directory, manifest)?;
    if file_writer::is_generated(&file) {
        file_writer::remove_file(&file)?;
    }
    fs::remove_dir(directory).ok();
    Ok(())
}
