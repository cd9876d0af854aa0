//! Locates the opencode executable and reads its version.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::Locations;
use super::database::{Database, DatabaseFile};
use crate::model::MajorVersion;
use crate::platform::file_writer;
use crate::platform::process::ProcessTree;

/// Earlier releases do not pass the live tests.
pub const MIN_VERSION: [u32; 2] = [1, 18];
const PROGRAM_NAMES: [&str; 2] = ["opencode", "opencode2"];
const VERSION_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Opencode {
    pub program: PathBuf,
    pub version: String,
    pub major_version: MajorVersion,
}

impl Opencode {
    /// The program `opencode`, or else `opencode2`.
    pub fn find_program(locations: &Locations) -> Result<Opencode> {
        let program = PROGRAM_NAMES.iter().find_map(|name| find_executable(locations, name));
        Opencode::from_program(program.context("opencode is not on PATH")?)
    }

    /// Where 1.x is `opencode` and 2.x is `opencode2`, the one that wrote the latest session.
    pub fn find_active_program(locations: &Locations) -> Result<Opencode> {
        let opencode = Opencode::find_program(locations)?;
        let is_v2_active = || {
            let newest = DatabaseFile::default().run_transaction(locations, Database::find_newest_session);
            newest.ok().flatten().flatten().is_some_and(|row| row.host.major_version == MajorVersion::V2)
        };
        match find_executable(locations, PROGRAM_NAMES[1]) {
            Some(program) if opencode.major_version == MajorVersion::V1 && is_v2_active() => {
                Opencode::from_program(program)
            }
            _ => Ok(opencode),
        }
    }

    fn from_program(program: PathBuf) -> Result<Opencode> {
        let output =
            read_version_output(&program).with_context(|| format!("`{} --version` failed", program.display()))?;
        let mut fields = output.split_whitespace().map(|field| field.trim_start_matches('v'));
        let (major, version) = fields
            .find_map(|field| Some((field.split_once('.')?.0.parse::<u8>().ok()?, field.to_owned())))
            .with_context(|| format!("`{} --version` printed no version", program.display()))?;
        Ok(Opencode { program, version, major_version: MajorVersion::from(major) })
    }

    pub fn is_supported(&self) -> bool {
        let release: Vec<u32> = self.version.split('.').map_while(|number| number.parse().ok()).collect();
        release[..] >= MIN_VERSION[..]
    }
}

/// Searches `PATH`, then the directory that opencode's install script uses.
fn find_executable(locations: &Locations, name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let directories = env::split_paths(&path).chain([locations.home.join(".opencode/bin")]);
    directories
        .filter(|directory| directory.is_absolute())
        .map(|directory| directory.join(name))
        .find(|path| path.is_file())
}

fn read_version_output(program: &Path) -> Result<String> {
    // opencode creates its XDG directories even for `--version`.
    let temporary_directory = file_writer::create_private_directory()?;
    let output_path = temporary_directory.path().join("output");
    let mut command = Command::new(program);
    command.arg("--version").stdout(File::create(&output_path)?).stderr(Stdio::null());
    command.envs(
        ["CONFIG", "DATA", "CACHE", "STATE"].map(|kind| (format!("XDG_{kind}_HOME"), temporary_directory.path())),
    );
    let mut tree = ProcessTree::spawn_command(&mut command)?;
    let start = Instant::now();
    while !tree.poll_exit()? {
        ensure!(start.elapsed() < VERSION_TIMEOUT, "timed out after {} s", VERSION_TIMEOUT.as_secs());
    }
    Ok(fs::read_to_string(output_path)?)
}
