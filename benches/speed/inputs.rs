//! Benchmark inputs: home directories recorded from the real opencode, and enlarged copies of them.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use context_view::opencode::Locations;
use rusqlite::Connection;
use serde_json::{Value, json};

pub struct Input {
    pub name: String,
    pub home: PathBuf,
    pub project: PathBuf,
    pub is_captured: bool,
}

/// The first input is `large` on 2.x. Inputs that already exist in `directory` are reused.
pub fn prepare_inputs(directory: &Path) -> Vec<Input> {
    let mut inputs = Vec::new();
    for major_version in ["v2", "v1"] {
        let get_recorded_input = |scenario: &str| {
            let [home, project] =
                ["home", "project"].map(|name| directory.join(format!("{scenario}-{major_version}/{name}")));
            Input { name: format!("{scenario} {major_version}"), home, project, is_captured: true }
        };
        let [large, tour, tools] = ["large", "tour", "many-tools"].map(get_recorded_input);
        let derived = [
            large.derive_input("database only", false, |_| {}),
            large.derive_input("2 GB database", false, |input| {
                input.copy_sessions(2_000_000_000 / input.sum_session_bytes(), true)
            }),
            tour.derive_input("5,000 sessions", false, |input| input.copy_sessions(2_499, false)),
        ];
        let synthetic = (major_version == "v2").then(|| {
            [
                tour.derive_input("3,000 requests", true, |input| input.write_session(3_000, 1_000)),
                tour.derive_input("5 MB result", true, |input| input.write_session(3, 5_000_000)),
            ]
        });
        inputs.extend([large, tour, tools].into_iter().chain(derived).chain(synthetic.into_iter().flatten()));
    }
    inputs
}

impl Input {
    pub fn build_environment(&self) -> [(&str, OsString); 4] {
        let fixed = [("PATH", "/usr/bin:/bin"), ("TERM", "xterm-256color"), ("OPENCODE_DISABLE_MODELS_FETCH", "1")];
        let [path, term, offline] = fixed.map(|(name, value)| (name, value.into()));
        [("HOME", self.home.clone().into()), path, term, offline]
    }

    fn list_store_files(&self, extension: &str) -> Vec<PathBuf> {
        list_files_with_extension(&Locations::from_home(&self.home).get_store_directory(), extension)
    }

    pub fn clear_count_cache(&self) {
        let file = Locations::from_home(&self.home).get_store_directory().join("counts.bin");
        if file.exists() {
            fs::remove_file(file).unwrap();
        }
    }

    pub fn find_large_log(&self) -> Option<PathBuf> {
        <[_; 1]>::try_from(self.list_store_files("log"))
            .ok()
            .map(|[log]| log)
            .filter(|log| log.metadata().unwrap().len() > 1 << 20)
    }

    /// Copies the home directory, keeps either its store or its database, and applies `modify_input`.
    fn derive_input(&self, name: &str, is_captured: bool, modify_input: impl FnOnce(&Input)) -> Input {
        let home = self.home.with_file_name(name.replace([' ', ','], ""));
        let input = Input { name: format!("{}, {name}", self.name), home, project: self.project.clone(), is_captured };
        if !input.home.exists() {
            assert!(Command::new("cp").arg("-a").args([&self.home, &input.home]).status().unwrap().success());
            let locations = Locations::from_home(&input.home);
            fs::remove_dir_all(if is_captured { locations.data } else { locations.get_store_directory() }).unwrap();
            modify_input(&input);
        }
        input
    }

    fn open_database(&self) -> Connection {
        Connection::open(Locations::from_home(&self.home).get_database_path()).unwrap()
    }

    fn sum_session_bytes(&self) -> usize {
        let sum_table_bytes = |table| {
            self.open_database().query_row(&format!("SELECT sum(length(data)) FROM {table}"), [], |row| row.get(0))
        };
        ["part", "session_message"].map(|table| sum_table_bytes(table).unwrap_or(0u32) as usize).into_iter().sum()
    }

    /// The copies are older than their originals.
    fn copy_sessions(&self, copy_count: usize, is_other_project: bool) {
        let database = self.open_database();
        database.execute_batch("PRAGMA foreign_keys=OFF; PRAGMA synchronous=OFF").unwrap();
        for table in ["session", "message", "part", "session_v2", "session_message", "instruction_state"] {
            let mut names = database.prepare("SELECT name FROM pragma_table_info(?)").unwrap();
            let build_column_expression = |name: String| match &*name {
                "id" | "session_id" | "message_id" | "parent_id" => format!("{name} || 'c' || n"),
                "time_created" | "time_updated" => format!("{name} - n * 60000"),
                "directory" if is_other_project => "'/elsewhere'".to_owned(),
                _ => format!("\"{name}\""),
            };
            let columns: Vec<String> =
                names.query_map([table], |row| row.get(0)).unwrap().flatten().map(build_column_expression).collect();
            let series =
                format!("WITH RECURSIVE copy(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy WHERE n < {copy_count})");
            if !columns.is_empty() {
                let insert =
                    format!("{series} INSERT INTO {table} SELECT {} FROM copy CROSS JOIN {table}", columns.join(", "));
                database.execute_batch(&insert).unwrap();
            }
        }
    }

    /// Replaces the captures with one session whose every request reads a slice of this project's source.
    fn write_session(&self, request_count: u64, bytes: usize) {
        let directory = self.list_store_files("log")[0].parent().unwrap().to_owned();
        fs::remove_dir_all(&directory).unwrap();
        let files = list_files_with_extension(concat!(env!("CARGO_MANIFEST_DIR"), "/src").as_ref(), "rs").into_iter();
        let source: String = files
            .map(|file| fs::read_to_string(file).unwrap().replace(|character: char| !character.is_ascii(), ""))
            .collect();
        let (source, mut log) = (source.repeat(bytes / source.len() + 2), LogBuilder::default());
        let model = json!({ "id": "claude-sonnet-4-5", "limit": { "context": 10_000_000 } });
        let settings_id = log.add_record("setup", None, json!({ "host": { "line": 2 }, "model": model }));
        let mut new_parts = vec![log.add_part(json!({ "kind": "system" }), &source[..8_000])];
        let (mut parent, mut part_count, mut cached_tokens) = (None, 0, 0);
        for index in 0..request_count {
            let request = json!({ "time": index * 1_000, "setup": settings_id, "parent": parent, "splices": [[part_count, 0, new_parts]] });
            parent = Some(log.add_record("request", None, request));
            part_count += new_parts.len();
            let build_part =
                |kind| json!({ "kind": kind, "name": "read", "message": index.to_string(), "call": index.to_string() });
            let call =
                log.add_part(build_part("call"), &json!({ "path": format!("src/widget{index}.rs") }).to_string());
            let input = if index == 0 { 2_000 } else { bytes / 4 + 15 };
            let usage = json!({ "input": input, "cacheRead": cached_tokens, "output": 15 });
            log.add_record("reply", parent.clone(), json!({ "parts": [call], "usage": usage, "cost": 0.01 }));
            cached_tokens += input;
            let start = index as usize * 997 % (source.len() - bytes);
            new_parts = vec![call, log.add_part(build_part("result"), &source[start..start + bytes])];
        }
        let snapshot = json!({ "version": 1, "id": "long", "title": "Lab conversation", "directory": self.project, "latest": parent });
        fs::create_dir(&directory).unwrap();
        fs::write(directory.join("long.log"), log.bytes).unwrap();
        fs::write(directory.join("long.json"), snapshot.to_string()).unwrap();
    }
}

/// Builds a log in the format of docs/store.md.
#[derive(Default)]
struct LogBuilder {
    bytes: Vec<u8>,
}

impl LogBuilder {
    fn add_record(&mut self, kind: &str, id: Option<String>, payload: impl ToString) -> String {
        let (id, payload) = (id.unwrap_or_else(|| format!("{:016x}", self.bytes.len())), payload.to_string());
        let body = format!("{kind} {id} {}\n{payload}", payload.len());
        self.bytes.push(0xFF);
        self.bytes.extend(format!("{:08x} {body}\n", crc32fast::hash(body.as_bytes())).bytes());
        id
    }

    fn add_part(&mut self, mut part: Value, text: &str) -> String {
        part["text"] = self.add_record("text", None, text).into();
        self.add_record("part", None, part)
    }
}

fn list_files_with_extension(root: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = ignore::WalkBuilder::new(root).standard_filters(false).sort_by_file_name(Ord::cmp).build().flatten();
    entries.map(ignore::DirEntry::into_path).filter(|path| path.extension() == Some(extension.as_ref())).collect()
}
