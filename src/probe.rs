//! Runs a probe, and records in its snapshot what `check` needs in order to trust it.

use std::path::Path;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::model::MajorVersion;
use crate::opencode::probe::{self, ProbeOptions, ProbeResult};
use crate::opencode::{InputManifest, Locations};
use crate::platform::file_writer::{self, Access};
use crate::platform::files::read_text;
use crate::storage::store::get_probe_snapshot_path;
use crate::storage::{capture, health};

const MAX_LISTED_CHANGES: usize = 5;

/// The fields that [`run_probe`] adds to the plugin's snapshot.
#[derive(Deserialize)]
pub struct ProbeRecord {
    inputs: InputManifest,
    pub unavailable_servers: Vec<String>,
}

/// Stores a first request as the session `probe` of `options.directory`.
pub fn run_probe(
    locations: &Locations,
    options: &ProbeOptions,
    report_progress: &dyn Fn(&str),
    is_cancelled: &AtomicBool,
) -> Result<()> {
    health::check_writable(locations)?;
    let start_time = jiff::Timestamp::now().as_millisecond();
    let result = probe::capture_request(locations, options, report_progress, is_cancelled)?;
    let snapshot_path = get_probe_snapshot_path(locations.get_store_directory(), &result.directory);
    ensure!(
        capture::read_summary(&snapshot_path).is_some_and(|session| session.updated >= start_time),
        "the request was stopped, but it is not in {}: `context-view doctor` may say why",
        locations.get_store_directory().display()
    );
    write_record(locations, &snapshot_path, &result).context("cannot record the probe's input files")
}

/// Called after opencode has exited, because opencode adds `$schema` to config files as it starts.
fn write_record(locations: &Locations, snapshot_path: &Path, result: &ProbeResult) -> Result<()> {
    let inputs = InputManifest::from_directory(locations, &result.directory, result.major_version);
    let mut snapshot: Map<String, Value> = serde_json::from_str(&read_text(snapshot_path)?)?;
    snapshot.insert("inputs".to_owned(), serde_json::to_value(inputs)?);
    snapshot.insert("unavailable_servers".to_owned(), json!(result.unavailable_servers));
    file_writer::write_atomically(snapshot_path, &serde_json::to_vec(&snapshot)?, Access::Private)
}

/// Fails unless the probe of `probe_directory` covers the current input files of it and of `checked_directory`.
pub fn read_fresh_record(
    locations: &Locations,
    probe_directory: &Path,
    checked_directory: &Path,
    major_version: MajorVersion,
) -> Result<ProbeRecord> {
    let text =
        read_text(&get_probe_snapshot_path(locations.get_store_directory(), probe_directory)).unwrap_or_default();
    let record: Option<ProbeRecord> = serde_json::from_str(&text).ok();
    let record = record.context("the probe has no record of its input files: run `context-view probe` again")?;
    let mut directories = vec![probe_directory, checked_directory];
    directories.dedup();
    for directory in directories {
        let current_inputs = InputManifest::from_directory(locations, directory, major_version);
        let changes = Vec::from_iter(record.inputs.describe_changes(&current_inputs));
        ensure!(
            changes.is_empty(),
            "the probe is out of date: run `context-view probe` again. Since it ran:\n  {}{}",
            changes[..changes.len().min(MAX_LISTED_CHANGES)].join("\n  "),
            if changes.len() > MAX_LISTED_CHANGES { "\n  ..." } else { "" }
        );
    }
    Ok(record)
}
