//! The store's health, and the plugin's status files.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::model::Millis;
use crate::opencode::Locations;
use crate::platform::files::read_text;

#[derive(Deserialize)]
pub struct LoadRecord {
    pub time: Millis,
}

#[derive(Deserialize)]
pub struct LastError {
    pub time: Millis,
    pub message: String,
}

pub fn read_load_record(locations: &Locations) -> Option<LoadRecord> {
    read_status_file(&locations.get_store_directory().join("loaded.json"))
}

pub fn read_last_error(locations: &Locations) -> Option<LastError> {
    read_status_file(&locations.get_store_directory().join("error.json"))
}

/// Leaves no file behind. If the store does not exist, checks its nearest existing ancestor.
pub fn check_writable(locations: &Locations) -> Result<()> {
    let store = std::path::absolute(locations.get_store_directory())?;
    let existing_ancestor = store.ancestors().find(|path| path.symlink_metadata().is_ok()).unwrap_or(&store);
    let write_result = tempfile::tempfile_in(existing_ancestor).and_then(|mut file| file.write_all(b"\n"));
    write_result.with_context(|| format!("cannot write in {}", existing_ancestor.display()))
}

fn read_status_file<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_str(&read_text(file).ok()?).ok()
}
