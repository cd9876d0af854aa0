//! A temporary home directory, optionally populated from tests/fixtures.

mod trace;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use context_view::opencode::Locations;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

/// The id of every fixture's first session.
pub const SESSION_ID: &str = "ses_d1cfc8761ffeZMW6vHaLUQWS6I";
/// The id of the subagent in the `tour` fixtures.
pub const SUBAGENT_ID: &str = "ses_d1cfc69a3ffeLknQzzJskvCdZY";

/// A home directory with a project in `widget`. A fixture's sessions are assigned to that project, but their logs and
/// messages keep the path /home/dev/widget, so token counts are the same in every run.
pub struct Home {
    pub path: PathBuf,
    pub project: PathBuf,
    _temp_directory: TempDir,
}

impl Home {
    pub fn new_empty() -> Home {
        let temp_directory = TempDir::new().unwrap();
        let path = temp_directory.path().canonicalize().unwrap();
        let project = path.join("widget");
        fs::create_dir_all(project.join(".git")).unwrap();
        Home { path, project, _temp_directory: temp_directory }
    }

    /// Restores the fixture's store, its database if it has one, and the user's config, instruction files and skills.
    pub fn from_fixture(name: &str) -> Home {
        let home = Home::new_empty();
        let fixture = get_fixture_path(name);
        let files: BTreeMap<String, String> = read_json(&fixture.join("files.json"));
        for (file, content) in files {
            home.write_file(file, content);
        }
        home.restore_store(&fixture.join("store"));
        if fixture.join("opencode.sql").exists() {
            home.restore_database(&fixture.join("opencode.sql"));
        }
        home
    }

    /// Removes the store, as if the plugin had never been installed.
    pub fn without_store(self) -> Home {
        fs::remove_dir_all(self.get_locations().get_store_directory()).unwrap();
        self
    }

    pub fn without_database(self) -> Home {
        fs::remove_file(self.get_database_path()).unwrap();
        self
    }

    pub fn get_locations(&self) -> Locations {
        Locations::from_home(&self.path)
    }

    /// The store's subdirectory for the project's sessions.
    pub fn get_capture_directory(&self) -> PathBuf {
        let hash = Sha256::digest(self.project.to_str().unwrap());
        self.get_locations()
            .get_store_directory()
            .join(hash[..8].iter().map(|byte| format!("{byte:02x}")).collect::<String>())
    }

    pub fn get_database_path(&self) -> PathBuf {
        self.get_locations().data.join("opencode.db")
    }

    /// Writes `file`, relative to the home directory, and creates its parent directories.
    pub fn write_file(&self, file: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let file = self.path.join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, content).unwrap();
    }

    /// A command for the real binary, in the project directory, with a clean environment.
    pub fn build_command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_context-view"));
        command.current_dir(&self.project).env_clear();
        command.env("HOME", &self.path).env("LANG", "C.UTF-8").env("TZ", "UTC").env("PATH", "/usr/bin:/bin");
        command
    }

    /// Returns the exit code, stdout and stderr.
    pub fn run_command(&self, args: &[&str]) -> (i32, String, String) {
        let output = self.build_command().args(args).output().unwrap();
        let decode_text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), decode_text(output.stdout), decode_text(output.stderr))
    }

    /// Asserts exit code 0 and returns stdout.
    pub fn run_text(&self, args: &[&str]) -> String {
        let (code, stdout, stderr) = self.run_command(args);
        assert_eq!(code, 0, "{args:?}: {stderr}");
        stdout
    }

    /// Appends `--json` and parses stdout. Exit code 1 (nothing found) is accepted.
    pub fn run_json(&self, args: &[&str]) -> Value {
        let output = self.build_command().args(args).arg("--json").output().unwrap();
        assert!(matches!(output.status.code(), Some(0 | 1)), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    fn restore_store(&self, source_directory: &Path) {
        for entry in fs::read_dir(source_directory).unwrap() {
            let file = entry.unwrap().path();
            let target = self.get_capture_directory().join(file.file_name().unwrap());
            if file.extension().unwrap() == "json" {
                let mut snapshot: Value = read_json(&file);
                snapshot["directory"] = self.project.to_str().into();
                self.write_file(target, snapshot.to_string());
            } else {
                self.write_file(target, fs::read(file).unwrap());
            }
        }
    }

    fn restore_database(&self, dump: &Path) {
        // The quotes restrict the replacement to cells whose whole value is the directory.
        let project = format!("'{}'", self.project.to_str().unwrap().replace('\'', "''"));
        let sql = fs::read_to_string(dump).unwrap().replace("'/home/dev/widget'", &project);
        fs::create_dir_all(self.get_locations().data).unwrap();
        let database = rusqlite::Connection::open(self.get_database_path()).unwrap();
        database.execute_batch(&format!("PRAGMA synchronous=OFF; PRAGMA journal_mode=WAL; {sql}")).unwrap();
    }
}

/// What the provider billed for one request. `input` includes `cached`, and `output` includes `reasoning`.
#[derive(Debug, Deserialize)]
pub struct BilledUsage {
    /// `primary` or `compaction`.
    pub kind: String,
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    pub reasoning: u64,
}

/// A fixture's requests in send order, including a subagent's and excluding title requests.
pub fn read_billed_usage(name: &str) -> Vec<BilledUsage> {
    read_json(&get_fixture_path(name).join("usage.json"))
}

/// The names of the `tour` fixtures: both major versions over all four protocols.
pub fn list_tour_fixtures() -> impl Iterator<Item = String> {
    ["v1", "v2"].into_iter().flat_map(|major_version| {
        ["", "-chat", "-responses", "-gemini"].map(|protocol| format!("tour-{major_version}{protocol}"))
    })
}

/// The subcommands that `--help` lists, except `help`.
pub fn list_commands() -> Vec<String> {
    let help = Home::new_empty().run_text(&["--help"]);
    let lines = help.split_once("Commands:\n").unwrap().1.split("\n\n").next().unwrap().lines();
    let names = lines.filter_map(|line| line[2..].split(' ').next()).filter(|name| !["", "help"].contains(name));
    let commands: Vec<String> = names.map(str::to_owned).collect();
    assert!(commands.len() >= 18, "cannot parse the command list:\n{help}");
    commands
}

fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn read_json<T: serde::de::DeserializeOwned>(file: &Path) -> T {
    serde_json::from_slice(&fs::read(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()))).unwrap()
}
