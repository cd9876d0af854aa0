//! Names that are the same in every checkout and on every machine.

use std::path::Path;

use crate::model::redact_name;

/// Makes a path relative to `project` or `home`. Any other path, or a URL, keeps only its last segment.
pub(super) fn to_portable_name(name: &str, project: &Path, home: &Path) -> String {
    let name = &*redact_name(name);
    to_relative_path(name, project, home).unwrap_or_else(|| {
        if Path::new(name).is_absolute() || name.contains("://") || name.contains(":\\") {
            format!(".../{}", name.rsplit(['/', '\\', '@']).next().unwrap_or_default())
        } else {
            name.to_owned()
        }
    })
}

/// `path` relative to `project`, or else as `~/...`. `None` if it is in neither `project` nor `home`.
pub(super) fn to_relative_path(path: &str, project: &Path, home: &Path) -> Option<String> {
    // Under a directory such as /home, a path starts with the user's name.
    let strip_directory =
        |directory: &Path| Path::new(path).strip_prefix(directory).ok().filter(|_| directory.components().count() > 1);
    match strip_directory(project).filter(|_| !home.starts_with(project)) {
        Some(relative_path) => Some(relative_path.display().to_string()),
        None => strip_directory(home).map(|relative_path| format!("~/{}", relative_path.display())),
    }
}
