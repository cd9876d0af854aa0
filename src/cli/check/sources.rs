//! Resolves the name in a source budget to a source. A name that identifies nothing is an error.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail};

use crate::analysis::budget::SourceSizes;

pub struct SourceResolver<'a> {
    /// The absolute paths of the request's instruction files, each with its name in `sizes`.
    pub files: Vec<(PathBuf, String)>,
    pub sizes: &'a SourceSizes,
    pub baseline: Option<&'a SourceSizes>,
    /// The budget names that may be absent from the request.
    pub optional_names: &'a [String],
    pub home: &'a Path,
}

impl SourceResolver<'_> {
    /// The source's name in `sizes`, or `None` if it is known to be absent. A relative path is resolved against the
    /// first of `base_directories` that has the file.
    pub fn resolve_name(&self, name: &str, base_directories: &[&Path]) -> Result<Option<String>> {
        let path_text = name.replace('\\', "/");
        let candidates: Vec<PathBuf> = match path_text.strip_prefix("~/") {
            Some(relative_path) => vec![self.home.join(relative_path)],
            None => base_directories.iter().map(|base| base.join(&path_text)).collect(),
        };
        if self.sizes.has_non_file_source(name) {
            return Ok(Some(name.to_owned()));
        }
        let short_name = path_text.trim_start_matches("./");
        for candidate in &candidates {
            if let Some((_, source_name)) = self.files.iter().find(|(path, _)| is_same_path(path, candidate)) {
                return Ok(Some(source_name.clone()));
            }
            // An export names files by relative paths, which the local file system cannot resolve.
            if candidate.is_file() && self.files.iter().all(|(path, _)| path.is_absolute()) {
                return Ok(None);
            }
        }
        if self.sizes.has_source(short_name) {
            return Ok(Some(short_name.to_owned()));
        }
        let is_optional = self.optional_names.iter().any(|optional| optional.eq_ignore_ascii_case(name));
        if is_optional || self.baseline.is_some_and(|baseline| baseline.has_source(short_name)) {
            return Ok(None);
        }
        let mut source_names = Vec::from_iter(self.sizes.list_source_names().collect::<BTreeSet<_>>());
        source_names.sort_by_cached_key(|source_name| {
            strsim::damerau_levenshtein(&source_name.to_lowercase(), &name.to_lowercase())
        });
        bail!(
            "the budget {name:?} matches no source of the request, which has: {}\n\
             Correct the name. If the source may be absent, such as an MCP server that did not connect, list it in \
             `optional` or pass --optional.",
            source_names.join(", ")
        )
    }
}

/// Ignores letter case, `.` and `..`, and resolves symlinks.
fn is_same_path(left: &Path, right: &Path) -> bool {
    let (left, right) = (normalize_path(left), normalize_path(right));
    left.to_string_lossy().to_lowercase() == right.to_string_lossy().to_lowercase()
}

fn normalize_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| {
        path.components().fold(PathBuf::new(), |mut normalized, component| {
            match component {
                Component::ParentDir => drop(normalized.pop()),
                _ => normalized.push(component),
            }
            normalized
        })
    })
}
