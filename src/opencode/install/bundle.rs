//! The plugin's files, as embedded in this program.

use std::borrow::Cow;
use std::path::Path;
use std::{env, fs};

use anyhow::{Result, ensure};
use include_dir::{Dir, DirEntry, include_dir};
use serde_json::json;

use super::manifest::{self, Manifest};
use crate::platform::file_writer::{self, Access, GENERATED_MARKER};
use crate::settings::Settings;

static PLUGIN_FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/plugin");
const SETTINGS_FILE: &str = "settings.js";
const BINARY_PATH_PREFIX: &str = "export const binary = ";

pub struct Bundle {
    files: Vec<(&'static Path, Cow<'static, [u8]>)>,
}

impl Bundle {
    pub fn new(settings: &Settings) -> Bundle {
        let mut bundle = Bundle { files: Vec::new() };
        bundle.add_directory(&PLUGIN_FILES, settings);
        // opencode 2.x loads a plugin as soon as its entry point exists, so entry points are written last.
        bundle.files.sort_by_key(|(path, _)| ["tui.js", "index.js"].iter().position(|entry| *path == Path::new(entry)));
        bundle
    }

    fn add_directory(&mut self, directory: &'static Dir, settings: &Settings) {
        for entry in directory.entries() {
            match entry {
                DirEntry::Dir(directory) => self.add_directory(directory, settings),
                DirEntry::File(file) if file.path() == Path::new(SETTINGS_FILE) => {
                    self.files.push((file.path(), generate_settings_module(settings).into_bytes().into()));
                }
                DirEntry::File(file) => self.files.push((file.path(), file.contents().into())),
            }
        }
    }

    /// Whether `directory` has every file, with identical content.
    pub fn is_identical_in(&self, directory: &Path) -> bool {
        self.list_outdated_files(directory).next().is_none()
    }

    /// Like [`Self::is_identical_in`], but ignores the path of the binary that wrote the files.
    pub fn is_current_in(&self, directory: &Path) -> bool {
        self.files.iter().all(|(path, content)| {
            fs::read(directory.join(path))
                .is_ok_and(|existing| strip_binary_path(&existing) == strip_binary_path(content))
        })
    }

    /// Fails if [`Self::write_files`] would replace a file that `install` did not write, or write through a symbolic link.
    pub fn check_conflicts(&self, directory: &Path) -> Result<()> {
        let installed_paths = manifest::read_manifest(directory);
        let manifest_file = directory.join(manifest::FILE_NAME);
        let check_file = |file: &Path, is_replaceable: bool| -> Result<()> {
            ensure!(is_replaceable, "{} was not written by context-view: move it, then try again", file.display());
            Ok(())
        };
        for (path, _) in self.list_outdated_files(directory) {
            let file = directory.join(path);
            ensure!(
                !manifest::has_symlink(directory, path),
                "cannot write {} through a symbolic link: remove the link, then try again",
                file.display()
            );
            check_file(&file, !file.exists() || installed_paths.contains(*path))?;
        }
        check_file(
            &manifest_file,
            manifest_file.symlink_metadata().is_err() || file_writer::is_generated(&manifest_file),
        )
    }

    pub fn write_files(&self, directory: &Path) -> Result<()> {
        self.check_conflicts(directory)?;
        let old_paths = manifest::read_manifest(directory);
        let new_paths: Manifest = self.files.iter().map(|(path, _)| path.to_path_buf()).collect();
        // If the process is killed, the manifest lists every file of both releases.
        manifest::write_manifest(directory, &(&old_paths | &new_paths))?;
        for (path, content) in self.list_outdated_files(directory) {
            file_writer::write_atomically(&directory.join(path), content, Access::Default)?;
        }
        manifest::remove_listed_files(directory, old_paths.difference(&new_paths))?;
        manifest::write_manifest(directory, &new_paths)
    }

    fn list_outdated_files(&self, directory: &Path) -> impl Iterator<Item = &(&'static Path, Cow<'static, [u8]>)> {
        self.files
            .iter()
            .filter(|(path, content)| !fs::read(directory.join(path)).is_ok_and(|existing| existing == **content))
    }
}

fn generate_settings_module(settings: &Settings) -> String {
    let binary = env::current_exe().ok();
    format!(
        "{GENERATED_MARKER}, from its config.toml.\n\
         export const retentionDays = {}\nexport const pane = {}\n{BINARY_PATH_PREFIX}{}\n",
        settings.retention_days,
        json!(settings.pane),
        json!(binary.as_deref().and_then(Path::to_str).unwrap_or("context-view")),
    )
}

fn strip_binary_path(content: &[u8]) -> &[u8] {
    &content[..memchr::memmem::rfind(content, BINARY_PATH_PREFIX.as_bytes()).unwrap_or(content.len())]
}
