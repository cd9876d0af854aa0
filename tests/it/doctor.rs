//! `doctor`, on a fixture with one fault at a time.

use std::fs;

use serde_json::{Value, json};

use crate::install::{CONFIG_FILE, PLUGIN_DIRECTORY, install_opencode_stub, run_with_stderr};
use crate::support::{Home, SESSION_ID};

const STORE_DIRECTORY: &str = ".cache/opencode/context-view";
/// Unix milliseconds later than any installation or recording.
const FUTURE_TIME: u64 = 4_000_000_000_000;

fn create_healthy_home() -> Home {
    let home = Home::from_fixture("tour-v1");
    install_opencode_stub(&home, "echo 1.19.5");
    run_with_stderr(&home, &["install"]);
    home.write_file(format!("{STORE_DIRECTORY}/loaded.json"), json!({ "time": FUTURE_TIME }).to_string());
    home
}

/// Asserts that check `name` has `status` and `detail`, and a fix unless `status` is `ok`.
fn assert_check(home: &Home, name: &str, status: &str, detail: &str) {
    let output = home.build_command().args(["doctor", "--json"]).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let check = report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap();
    assert_eq!(check["status"], status, "{report:#}");
    assert!(check["detail"].as_str().unwrap().contains(detail), "{check}");
    assert_eq!(check["fix"].is_string(), status != "ok");
    assert_eq!(output.status.code(), Some(i32::from(status == "failure")), "{report:#}");
}

#[test]
fn healthy_installation_passes_every_check() {
    let output = run_with_stderr(&create_healthy_home(), &["doctor"]);
    assert!(output.lines().count() == 11 && output.lines().all(|line| line.starts_with("ok ")), "{output}");
}

#[test]
fn empty_home_reports_missing_opencode_and_plugin() {
    let home = Home::new_empty();
    assert_check(&home, "opencode", "failure", "not on PATH");
    assert_check(&home, "plugin", "failure", "not installed");
    assert!(!home.path.join(".cache").exists());
}

#[test]
fn unsupported_opencode_version_fails() {
    for (version, status) in [("1.2.27", "failure"), ("1.17.0", "failure"), ("1.18.3", "ok"), ("2.1.2", "ok")] {
        let home = create_healthy_home();
        install_opencode_stub(&home, &format!("echo {version}"));
        assert_check(&home, "opencode", status, version);
    }
}

#[test]
fn each_fault_is_reported_by_its_check() {
    let error = json!({ "time": FUTURE_TIME, "message": "ENOSPC" }).to_string();
    let old_error = json!({ "time": 1, "message": "ENOSPC" }).to_string();
    let cases = [
        (format!("{PLUGIN_DIRECTORY}/index.js"), "// older", "plugin", "failure", "outdated"),
        (CONFIG_FILE.into(), "{}", "order", "failure", "does not list"),
        (CONFIG_FILE.into(), r#"{"plugin": ["a", "./plugin/0-context-view"]}"#, "order", "warning", "not first"),
        ("widget/opencode.json".into(), "{\n{", "config", "failure", "line 2"),
        (".config/context-view/config.toml".into(), "mous = true", "settings", "warning", "mouse"),
        (format!("{STORE_DIRECTORY}/error.json"), &error, "errors", "failure", "ENOSPC"),
        (format!("{STORE_DIRECTORY}/error.json"), &old_error, "errors", "ok", "ENOSPC"),
        (".local/share/opencode/opencode.db".into(), &"garbage ".repeat(99), "database", "failure", "opencode.db"),
    ];
    for (file, content, name, status, detail) in cases {
        let home = create_healthy_home();
        home.write_file(file, content);
        assert_check(&home, name, status, detail);
    }
}

#[test]
fn unwritable_store_fails() {
    let home = create_healthy_home().without_store();
    home.write_file(STORE_DIRECTORY, "not a directory");
    assert_check(&home, "store", "failure", "cannot write");
}

#[test]
fn unloaded_plugin_warns_until_opencode_has_run_then_fails() {
    let home = create_healthy_home().without_store();
    let entry_file = fs::File::open(home.path.join(PLUGIN_DIRECTORY).join("index.js")).unwrap();
    entry_file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_millis(FUTURE_TIME)).unwrap();
    assert_check(&home, "loading", "warning", "not loaded");
    entry_file.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_check(&home, "loading", "failure", "without loading");
    assert_check(&home, "capture", "failure", "not recorded");
}

#[test]
fn unknown_part_is_reported_with_a_sanitized_name() {
    let home = create_healthy_home();
    let encode_record = |kind: &str, id: &str, payload: Value| {
        let body = format!("{kind} {id} {}\n{payload}", payload.to_string().len());
        [&[0xff][..], format!("{:08x} {body}\n", crc32fast::hash(body.as_bytes())).as_bytes()].concat()
    };
    let snapshot = fs::read(home.get_capture_directory().join(format!("{SESSION_ID}.json"))).unwrap();
    let latest = serde_json::from_slice::<Value>(&snapshot).unwrap()["latest"].as_str().unwrap().to_owned();
    let (part, log) = ("00000000000000aa", home.get_capture_directory().join(format!("{SESSION_ID}.log")));
    let unknown = encode_record("part", part, json!({ "kind": "unknown", "name": "hologram\u{1b}[2J" }));
    let reply = encode_record("reply", &latest, json!({ "time": FUTURE_TIME, "parts": [part] }));
    home.write_file(&log, [fs::read(&log).unwrap(), unknown, reply].concat());
    assert_check(&home, "shapes", "warning", "hologram");
    assert!(!run_with_stderr(&home, &["doctor"]).contains('\u{1b}'));
}
