//! Reading the plugin's store, both valid and corrupt.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use context_view::model::{CompactionBuffer, Conversation, PartKind, Warning};
use context_view::session::{SessionQuery, SessionRepository};
use context_view::storage::capture;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::Home;

/// Builds a log in the format of docs/store.md.
#[derive(Clone, Default)]
pub struct LogBuilder(pub Vec<u8>);

fn hash_name(name: &str) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(name.as_bytes()))
}

impl LogBuilder {
    fn add_record(mut self, kind: &str, name: &str, payload: &str) -> LogBuilder {
        let body = format!("{kind} {} {}\n{payload}", hash_name(name), payload.len());
        self.0.push(0xFF);
        self.0.extend(format!("{:08x} {body}\n", crc32fast::hash(body.as_bytes())).bytes());
        self
    }

    /// The id of the part is the hash of `text`.
    fn add_part(self, text: &str, mut fields: Value) -> LogBuilder {
        let text_name = format!("text {text}");
        fields["text"] = hash_name(&text_name).into();
        self.add_record("text", &text_name, text).add_record("part", text, &fields.to_string())
    }

    fn add_settings(self, fields: Value) -> LogBuilder {
        self.add_record("setup", "setup", &fields.to_string())
    }

    /// Adds a request that inserts `texts` as user messages at `index` in the parts of `parent`.
    fn add_user_request(self, name: &str, parent: Option<&str>, index: usize, texts: &[&str]) -> LogBuilder {
        let log = texts.iter().fold(self, |log, text| log.add_part(text, json!({ "kind": "user" })));
        log.add_request(name, parent, index, texts)
    }

    fn add_request(self, name: &str, parent: Option<&str>, index: usize, parts: &[&str]) -> LogBuilder {
        let splices = json!([[index, 0, parts.iter().map(|part| hash_name(part)).collect::<Vec<_>>()]]);
        let fields = json!({ "kind": "primary", "time": 5, "setup": hash_name("setup"), "parent": parent.map(hash_name), "splices": splices });
        self.add_record("request", name, &fields.to_string())
    }

    fn add_reply(self, request: &str, input: u32) -> LogBuilder {
        self.add_record("reply", request, &json!({ "time": 6, "usage": { "input": input }, "cost": 0.5 }).to_string())
    }

    /// A log with one request and its reply, in the project at `directory`.
    pub fn from_directory(directory: &Path) -> LogBuilder {
        let model = json!({ "id": "m", "limit": { "context": 1000 } });
        let settings = json!({ "host": { "line": 2 }, "directory": directory, "model": model });
        LogBuilder::default().add_settings(settings).add_user_request("first", None, 0, &["one"]).add_reply("first", 10)
    }

    fn corrupt_text(mut self, text: &str) -> LogBuilder {
        let start = memchr::memmem::find(&self.0, text.as_bytes()).unwrap();
        self.0[start] ^= 1;
        self
    }

    fn parse_capture(self) -> Conversation {
        capture::parse_capture(br#"{ "version": 1, "id": "ses_a" }"#, self.0).unwrap()
    }
}

fn create_log() -> LogBuilder {
    LogBuilder::from_directory(Path::new("/widget"))
}

/// The texts of each request's parts.
pub fn list_sent_texts(conversation: &Conversation) -> Vec<Vec<String>> {
    let mut parts = Vec::new();
    let requests = conversation.requests.iter().map(|request| {
        request.splices.iter().for_each(|splice| drop(splice.apply_to(&mut parts)));
        parts.iter().map(|&part| conversation.parts[part].text.to_string()).collect()
    });
    requests.collect()
}

pub fn build_query(home: &Home, session: Option<&str>) -> SessionQuery {
    SessionQuery { session: session.map(str::to_owned), directory: home.project.clone() }
}

pub fn load_conversation(home: &Home, session: Option<&str>) -> anyhow::Result<Conversation> {
    SessionRepository::from_locations(home.get_locations()).load_conversation(&build_query(home, session))
}

/// Returns the home directory and the path of the log.
fn create_home_with_capture() -> (Home, PathBuf) {
    let home = Home::new_empty();
    let log = home.get_capture_directory().join("ses_a.log");
    home.write_file(&log, LogBuilder::from_directory(&home.project).0);
    let snapshot = json!({ "version": 1, "id": "ses_a", "directory": home.project, "latest": hash_name("first") });
    home.write_file(log.with_extension("json"), snapshot.to_string());
    (home, log)
}

fn append_bytes(file: &Path, bytes: &[u8]) {
    fs::OpenOptions::new().append(true).open(file).unwrap().write_all(bytes).unwrap();
}

#[test]
fn concurrent_processes_keep_separate_part_lists() {
    let log = create_log()
        .add_user_request("a1", Some("first"), 1, &["from a"])
        .add_user_request("b1", Some("first"), 1, &["from b"])
        .add_user_request("a2", Some("a1"), 2, &["a again"]);
    let conversation = log.parse_capture();
    assert_eq!(
        list_sent_texts(&conversation),
        [vec!["one"], vec!["one", "from a"], vec!["one", "from b"], vec!["one", "from a", "a again"]]
    );
    assert!(conversation.warnings.is_empty());
}

#[test]
fn request_after_compaction_splices_the_previous_part_list() {
    let compaction =
        json!({ "kind": "compaction", "time": 5, "setup": hash_name("setup"), "parent": hash_name("first") });
    let log = create_log().add_record("request", "compaction", &compaction.to_string()).add_user_request(
        "next",
        Some("compaction"),
        1,
        &["two"],
    );
    assert_eq!(list_sent_texts(&log.parse_capture())[2], ["one", "two"]);
}

#[test]
fn requests_with_a_missing_ancestor_are_skipped() {
    let log = create_log().add_user_request("orphan", Some("lost"), 1, &["two"]).add_user_request(
        "its child",
        Some("orphan"),
        2,
        &["three"],
    );
    let conversation = log.add_user_request("fresh", None, 0, &["one", "four"]).parse_capture();
    assert_eq!(list_sent_texts(&conversation), [vec!["one"], vec!["one", "four"]]);
    assert_eq!(conversation.warnings, [Warning::OrphanedRequests { count: 2 }]);
}

#[test]
fn out_of_range_splice_drops_its_request() {
    for index in [2, usize::MAX] {
        let conversation = create_log().add_user_request("second", Some("first"), index, &["two"]).parse_capture();
        assert_eq!((conversation.requests.len(), conversation.warnings.len()), (1, 1));
    }
}

#[test]
fn invalid_text_ranges_are_dropped() {
    let build_edit = |start: u32, end: u32| json!({ "start": start, "end": end, "by": "memo" });
    let build_region = |start: u32, end: u32| json!({ "start": start, "end": end, "file": "/a" });
    let cases = [
        (
            json!([build_edit(0, 2)]),
            json!([{ "start": 0, "end": 4, "section": "core/instructions" }, build_region(1, 4)]),
            true,
        ),
        (json!([build_edit(0, 1)]), json!([]), false),
        (json!([build_edit(2, 7)]), json!([]), false),
        (json!([build_edit(4, 3)]), json!([]), false),
        (json!([build_edit(3, 5), build_edit(2, 3)]), json!([]), false),
        (json!([build_edit(0, 2)]), json!([build_region(0, 5)]), false),
        (json!([]), json!([build_region(2, 4), build_region(3, 5)]), false),
    ];
    for (edits, regions, is_valid) in cases {
        let log = create_log().add_part("éabcd", json!({ "kind": "system", "edits": edits, "regions": regions }));
        let conversation = log.add_request("second", Some("first"), 0, &["éabcd"]).parse_capture();
        let part = &conversation.parts[1];
        assert_eq!(&*part.text, "éabcd");
        assert_eq!(part.edits.len() + part.regions.len() > 0, is_valid, "{edits} {regions}");
        assert_eq!(conversation.warnings.is_empty(), is_valid);
    }
}

#[test]
fn corrupt_text_is_unknown_until_rewritten() {
    let (home, file) = create_home_with_capture();
    append_bytes(
        &file,
        &LogBuilder::default().add_user_request("second", Some("first"), 1, &["original"]).corrupt_text("original").0,
    );
    let mut repository = SessionRepository::from_locations(home.get_locations());
    let corrupted = repository.load_conversation(&build_query(&home, None)).unwrap();
    assert_eq!((corrupted.parts[1].kind, corrupted.warnings.len()), (PartKind::Unknown, 2));

    append_bytes(&file, &LogBuilder::default().add_part("original", json!({ "kind": "user" })).0);
    let repaired = repository.load_conversation(&build_query(&home, None)).unwrap();
    assert_eq!(list_sent_texts(&repaired)[1], ["one", "original"]);
    assert_eq!(repaired.warnings, [Warning::CorruptRecords { count: 1 }]);
}

#[test]
fn incremental_read_equals_a_full_read() {
    let (home, file) = create_home_with_capture();
    let mut repository = SessionRepository::from_locations(home.get_locations());
    let first = repository.load_conversation(&build_query(&home, None)).unwrap();
    assert!(!repository.has_changed());
    let mut last = first.clone();
    for chunk in
        LogBuilder::default().add_user_request("second", Some("first"), 1, &["twö"]).add_reply("second", 20).0.chunks(7)
    {
        append_bytes(&file, chunk);
        assert!(repository.has_changed());
        last = repository.load_conversation(&build_query(&home, None)).unwrap();
    }
    assert_eq!(last, load_conversation(&home, None).unwrap());
    assert_eq!((last.requests.len(), last.warnings.len()), (2, 0));
    assert!(Arc::ptr_eq(&first.parts[0], &last.parts[0]));
}

#[test]
fn replaced_log_is_read_from_the_start() {
    let (home, file) = create_home_with_capture();
    let mut repository = SessionRepository::from_locations(home.get_locations());
    repository.load_conversation(&build_query(&home, None)).unwrap();
    fs::write(
        file,
        LogBuilder::default()
            .add_settings(json!({}))
            .add_user_request("first", None, 0, &["other", "and longer than the log before"])
            .0,
    )
    .unwrap();
    assert_eq!(
        list_sent_texts(&repository.load_conversation(&build_query(&home, None)).unwrap()),
        [["other", "and longer than the log before"]]
    );
}

#[test]
fn missing_latest_request_produces_a_warning() {
    let snapshot = json!({ "version": 1, "latest": hash_name("second") }).to_string();
    let conversation = capture::parse_capture(snapshot.as_bytes(), create_log().0).unwrap();
    assert!(conversation.warnings[0].to_string().contains("lost its latest request"));
}

#[test]
fn corrupt_snapshot_falls_back_to_the_log() {
    let (home, log) = create_home_with_capture();
    fs::write(log.with_extension("json"), r#"{ "version": 1, "i"#).unwrap();
    let Conversation { session, warnings, .. } = load_conversation(&home, None).unwrap();
    assert_eq!((session.id.as_str(), &session.directory), ("ses_a", &home.project));
    assert_eq!((session.used, session.window, session.cost), (Some(10), Some(1000), Some(0.5)));
    assert!(warnings[0].to_string().contains("snapshot is damaged"));
}

#[test]
fn newer_format_error_names_the_version() {
    let (home, log) = create_home_with_capture();
    for snapshot in [json!({ "version": 7, "directory": home.project }), json!({ "version": 7, "id": ["changed"] })] {
        fs::write(log.with_extension("json"), snapshot.to_string()).unwrap();
        assert!(format!("{:#}", load_conversation(&home, None).unwrap_err()).contains("format version 7"));
    }
}

#[test]
fn log_over_the_size_limit_is_rejected() {
    let (home, log) = create_home_with_capture();
    fs::File::options().write(true).open(log).unwrap().set_len(2 << 30).unwrap();
    assert!(format!("{:#}", load_conversation(&home, None).unwrap_err()).contains("limit of 1024 MiB"));
}

#[test]
fn capture_on_v2_reads_compaction_settings_from_config_files() {
    let (home, _) = create_home_with_capture();
    let mut repository = SessionRepository::from_locations(home.get_locations());
    let get_compaction_settings = |repository: &mut SessionRepository| {
        repository.load_conversation(&build_query(&home, None)).unwrap().requests[0].settings.compaction.clone()
    };
    assert_eq!(get_compaction_settings(&mut repository), Default::default());

    let global = "\u{feff}{\r\n // mine\r\n \"compaction\": { \"auto\": false, \"reserved\": 9000, },\r\n}";
    home.write_file(".config/opencode/opencode.jsonc", global);
    assert!(repository.has_changed());
    let global = get_compaction_settings(&mut repository);
    assert_eq!((global.auto, global.buffer), (Some(false), Some(CompactionBuffer::Tokens(9000))));

    home.write_file("widget/.opencode/opencode.json", r#"{ "compaction": { "buffer": "10%" } }"#);
    let project = get_compaction_settings(&mut repository);
    assert_eq!((project.auto, project.buffer), (Some(false), Some(CompactionBuffer::Text("10%".into()))));

    home.write_file("widget/opencode.json", "{\n\"apiKey\": \"SECRET");
    let warnings = repository.load_conversation(&build_query(&home, None)).unwrap().warnings;
    assert!(
        warnings[0].to_string().contains("widget/opencode.json is not valid JSON at line 2")
            && !warnings[0].to_string().contains("SECRET")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn corruption_is_reported_and_never_parsed_as_content(offset: prop::sample::Index, replacement in prop::collection::vec(any::<u8>(), 1..40)) {
        let valid_log = create_log().add_user_request("second", Some("first"), 1, &["twö"]).add_reply("second", 20).add_user_request("third", None, 0, &["three"]);
        let mut log = valid_log.clone();
        let start = offset.index(log.0.len());
        log.0.iter_mut().skip(start).zip(replacement).for_each(|(byte, replacement)| *byte = replacement);
        let conversation = log.parse_capture();
        prop_assert!(!conversation.warnings.is_empty() || conversation == valid_log.parse_capture());
        prop_assert!(list_sent_texts(&conversation).concat().iter().all(|text| ["", "one", "twö", "three"].contains(&text.as_str())));
    }
}
