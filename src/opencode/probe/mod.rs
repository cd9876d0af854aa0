//! The silent probe: has opencode build a first request, records it, and terminates opencode before it is sent.
//!
//! The prompt names a command (1.x) or a model (2.x) that does not exist. Only the probe's plugin makes a request of
//! it, and that same plugin stops the request. So with no plugin there is no request at all.

mod credentials;
mod launch;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::Locations;
use super::program::Opencode;
use crate::model::MajorVersion;
use crate::platform::file_writer;
use crate::platform::files::read_text;
use crate::platform::process::ProcessTree;

pub const DEFAULT_TIMEOUT_SECONDS: u64 = 60;

#[derive(Clone, Debug)]
pub struct ProbeOptions {
    pub directory: PathBuf,
    pub agent: Option<String>,
    /// `PROVIDER/MODEL`
    pub model: Option<String>,
    pub timeout: Duration,
}

impl Default for ProbeOptions {
    fn default() -> ProbeOptions {
        ProbeOptions {
            directory: ".".into(),
            agent: None,
            model: None,
            timeout: Duration::from_secs(DEFAULT_TIMEOUT_SECONDS),
        }
    }
}

pub struct ProbeResult {
    /// The canonical form of [`ProbeOptions::directory`].
    pub directory: PathBuf,
    pub major_version: MajorVersion,
    /// The enabled MCP servers that did not connect.
    pub unavailable_servers: Vec<String>,
}

/// A line that the plugin appends to the events file.
#[derive(Deserialize)]
#[serde(tag = "kind", content = "data", rename_all = "lowercase")]
enum Event {
    Step(String),
    Unavailable { server: String, status: String },
    Error(String),
    Done(serde::de::IgnoredAny),
}

/// The plugin writes the request to the store. `report_progress` receives single lines, which may contain names from
/// the user's config.
pub fn capture_request(
    locations: &Locations,
    options: &ProbeOptions,
    report_progress: &dyn Fn(&str),
    is_cancelled: &AtomicBool,
) -> Result<ProbeResult> {
    let directory = fs::canonicalize(&options.directory).ok().filter(|directory| directory.is_dir());
    let directory = directory.with_context(|| format!("{} is not a directory", options.directory.display()))?;
    if let Some(model) = &options.model {
        ensure!(model.contains('/'), "{model:?} is not PROVIDER/MODEL: `opencode models` lists them");
    }
    let opencode = Opencode::find_active_program(locations).context("a probe needs opencode")?;
    report_progress(&format!("Starting opencode {}", opencode.version));

    let temporary_directory = file_writer::create_private_directory()?;
    let (events_path, output_path) =
        (temporary_directory.path().join("events"), temporary_directory.path().join("output"));
    let options = ProbeOptions { directory, ..options.clone() };
    let mut command = launch::build_command(&opencode, locations, &options, temporary_directory.path(), &events_path)?;
    let log = File::create(&output_path)?;
    let process_tree =
        ProcessTree::spawn_command(command.stdout(log.try_clone()?).stderr(log)).context("cannot start opencode")?;
    let Some(unavailable_servers) =
        wait_for_request(process_tree, &events_path, options.timeout, report_progress, is_cancelled)?
    else {
        bail!(
            "opencode ended before it built a request, and nothing was sent.{}\n\
             See whether `opencode` starts in this directory, and that nothing turns its plugins off.",
            read_error_line(&output_path)
        );
    };

    Ok(ProbeResult { directory: options.directory, major_version: opencode.major_version, unavailable_servers })
}

/// Returns the unavailable MCP servers once the request is intercepted, or `None` if opencode exits first.
fn wait_for_request(
    mut process_tree: ProcessTree,
    events_path: &Path,
    timeout: Duration,
    report_progress: &dyn Fn(&str),
    is_cancelled: &AtomicBool,
) -> Result<Option<Vec<String>>> {
    let start = Instant::now();
    let mut step = "Waiting for opencode and its plugins to start".to_owned();
    let mut handled_count = 0;
    let mut unavailable_servers = Vec::new();
    loop {
        let has_exited = process_tree.poll_exit()?;
        ensure!(!is_cancelled.load(Ordering::Relaxed), "the probe was cancelled");
        let content = fs::read(events_path).unwrap_or_default();
        // A partly written line does not parse, and is read again in the next iteration.
        let events = serde_json::Deserializer::from_slice(&content).into_iter().map_while(Result::ok);
        for event in events.skip(handled_count) {
            handled_count += 1;
            match event {
                Event::Step(text) => {
                    report_progress(&text);
                    step = text;
                }
                Event::Unavailable { server, status } => {
                    report_progress(&format!("MCP server {server} is left out: {status}"));
                    unavailable_servers.push(server);
                }
                Event::Error(text) => bail!(text),
                Event::Done(_) => return Ok(Some(unavailable_servers)),
            }
        }
        if has_exited {
            return Ok(None);
        }
        ensure!(
            start.elapsed() < timeout,
            "gave up after {} s, and nothing was sent. {step}. Turn off what hangs, or allow longer with --timeout",
            timeout.as_secs()
        );
    }
}

/// Only opencode's first error line: the rest of its output may quote a config with API keys.
fn read_error_line(output_path: &Path) -> String {
    let output = read_text(output_path).unwrap_or_default();
    let error = output.lines().find_map(|line| line.split_once("Error: ")).map(|(_, error)| error);
    error.map(|error| format!("\nIt said: {}", error.trim_start_matches("\x1b[0m"))).unwrap_or_default()
}
