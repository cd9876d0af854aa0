//! What replaces a capture: the nearest capture or probe, and then opencode's files and environment.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Home, SESSION_ID, SUBAGENT_ID};

const GLOBAL_CONFIG: &str = ".config/opencode/opencode.json";

fn execute_sql(home: &Home, sql: &str) {
    Connection::open(home.get_database_path()).unwrap().execute_batch(sql).unwrap();
}

/// A fixture whose session has no capture. Its capture is stored under `reference_id` instead.
fn create_reference_home(fixture: &str, reference_id: &str) -> Home {
    let home = Home::from_fixture(fixture);
    let directory = home.get_capture_directory();
    for extension in ["json", "log"] {
        let get_path = |id: &str| directory.join(id).with_extension(extension);
        fs::rename(get_path(SESSION_ID), get_path(reference_id)).unwrap();
    }
    home
}

fn get_category_tokens(usage: &Value, id: &str) -> u64 {
    let mut categories = usage["categories"].as_array().unwrap().iter();
    categories.find(|category| category["id"] == id).unwrap()["tokens"].as_u64().unwrap()
}

fn has_warning(report: &Value, text: &str) -> bool {
    report["warnings"].to_string().contains(text)
}

fn set_modified_time(home: &Home, file: &str, time: SystemTime) {
    File::open(home.path.join(file)).unwrap().set_modified(time).unwrap();
}

fn add_input_tokens(home: &Home, tokens: i64) {
    let value = format!("json_set(data, '$.tokens.input', (data ->> '$.tokens.input') + {tokens})");
    execute_sql(home, &format!("UPDATE message SET data = {value} WHERE data ->> 'role' = 'assistant'"));
}

#[test]
fn nearest_capture_or_probe_gives_the_split_of_a_capture() {
    for (fixture, reference_id) in [("tour-v1", "ses_other"), ("tour-v1", "probe"), ("tour-v2", "ses_other")] {
        let arguments = ["usage", "--session", SESSION_ID];
        let expected = Home::from_fixture(fixture).run_json(&arguments);
        let usage = create_reference_home(fixture, reference_id).run_json(&arguments);
        assert_eq!((&usage["source"], &usage["used"]), (&json!("database"), &expected["used"]));
        assert!(has_warning(&usage, if reference_id == "probe" { "probe" } else { "nearest capture" }), "{usage}");
        for id in ["system_prompt", "builtin_tools", "mcp_tools", "custom_tools", "instructions", "skills"] {
            let [actual, expected] = [&usage, &expected].map(|usage| get_category_tokens(usage, id));
            assert!(actual.abs_diff(expected) <= expected / 10 + 40, "{fixture} {id}: {actual}, not {expected}");
        }
    }
}

#[test]
fn tokens_that_no_source_explains_are_unattributed() {
    for home in [Home::from_fixture("tour-v1").without_store(), create_reference_home("tour-v1", "ses_other")] {
        let read_usage = || home.run_json(&["usage", "--session", SESSION_ID]);
        let mcp_tokens = get_category_tokens(&read_usage(), "mcp_tools");
        add_input_tokens(&home, 24_000);
        let usage = read_usage();
        // The uncaptured prompt and tools may exceed their typical size for this model family by a quarter.
        assert!(get_category_tokens(&usage, "unattributed") > 21_000, "{usage}");
        // With no plausible report, the tools keep the estimate of the model family, which adds framing.
        assert!(get_category_tokens(&usage, "mcp_tools") <= mcp_tokens + 100, "{usage}");
    }
}

#[test]
fn capture_of_a_larger_prompt_or_of_another_agent_is_not_used() {
    let home = create_reference_home("tour-v1", "ses_other");
    fs::remove_file(home.get_capture_directory().join(SUBAGENT_ID).with_extension("json")).unwrap();
    assert!(!has_warning(&home.run_json(&["usage", "--session", SUBAGENT_ID]), "nearest capture"));
    execute_sql(&home, "UPDATE message SET data = json_set(data, '$.tokens.input', 3000, '$.tokens.cache.read', 0)");
    assert!(!has_warning(&home.run_json(&["usage", "--session", SESSION_ID]), "nearest capture"));
}

#[test]
fn files_take_precedence_only_if_modified_between_the_capture_and_the_session() {
    let home = create_reference_home("tour-v1", "ses_other");
    home.write_file("widget/AGENTS.md", "EDITEDMARK");
    home.write_file("widget/opencode.json", r#"{"compaction": {"auto": false}}"#);
    // In seconds. It is after the fixture's first request, and before the modification time of its restored files.
    let session_time = 1_799_060_000;
    execute_sql(&home, &format!("UPDATE session SET time_updated = {session_time}000"));
    for (modified_time, uses_files) in [(session_time - 1, true), (session_time + 1, false)] {
        for file in ["widget/AGENTS.md", "widget/opencode.json"] {
            set_modified_time(&home, file, UNIX_EPOCH + Duration::from_secs(modified_time));
        }
        let usage = home.run_json(&["usage", "--session", SESSION_ID]);
        assert_eq!(usage["compacts_at"].is_null(), uses_files);
        let (code, ..) = home.run_command(&["search", "EDITEDMARK", "--session", SESSION_ID]);
        assert_eq!(code == 0, uses_files);
    }
}

/// A 1.x or 2.x session whose steps have `provider`, `model` and `cost`, with a catalogue that lists gpt-5.5.
fn create_login_home(fixture: &str, provider: &str, model: &str, cost: f64) -> Home {
    let home = Home::from_fixture(fixture).without_store();
    let (table, provider_key, model_key) = match fixture {
        "tour-v1" => ("message", "providerID", "modelID"),
        _ => ("session_message", "model.providerID", "model.id"),
    };
    let value =
        format!("json_set(data, '$.{provider_key}', '{provider}', '$.{model_key}', '{model}', '$.cost', {cost})");
    execute_sql(&home, &format!("UPDATE {table} SET data = {value} WHERE data ->> 'tokens' IS NOT NULL"));
    let entry = json!({ "models": { "gpt-5.5": {
        "limit": { "context": 1_050_000, "input": 922_000, "output": 128_000 },
        "cost": { "input": 5, "output": 30 },
        "experimental": { "modes": { "fast": { "cost": { "input": 10, "output": 60 } } } },
    } } });
    home.write_file(".cache/opencode/models.json", json!({ "openai": entry, "github-copilot": entry }).to_string());
    home
}

#[test]
fn login_limits_replace_the_catalogue_limits_or_are_unknown() {
    for (fixture, provider, model, cost, window, compaction_point) in [
        ("tour-v1", "openai", "gpt-5.5", 0.0, Some(400_000), Some(252_000)),
        ("tour-v1", "openai", "gpt-5.5-fast", 0.0, Some(400_000), Some(252_000)),
        ("tour-v1", "openai", "gpt-5.5-fast", 0.1, Some(1_050_000), Some(902_000)),
        ("tour-v2", "openai", "gpt-5.5", 0.0, Some(400_000), Some(231_200)),
        ("tour-v2", "openai", "gpt-5.5", 0.1, Some(1_050_000), Some(783_700)),
        ("tour-v1", "github-copilot", "gpt-5.5", 0.1, None, None),
    ] {
        let home = create_login_home(fixture, provider, model, cost);
        let usage = home.run_json(&["usage"]);
        assert_eq!((usage["window"].as_u64(), usage["compacts_at"].as_u64()), (window, compaction_point), "{usage}");
        assert_eq!(has_warning(&usage, "a login to"), window.is_none());
        assert_eq!(home.run_json(&["sessions"])["sessions"][0]["window"], usage["window"]);
    }
}

#[test]
fn refused_config_has_no_effect_and_gives_a_warning() {
    for (fixture, text, warning, compaction_point) in [
        ("tour-v2", r#"{"model": "a/b" "compaction": {"auto": false}}"#, "not valid JSON", 170_000),
        ("tour-v1", r#"{"compaction": {"auto": false, "reserved": "1"}}"#, "`compaction.reserved`", 168_000),
        ("tour-v1", r#"{"compaction": {"auto": false}, "permissions": []}"#, "`permissions`", 168_000),
        ("tour-v1", r#"{"compaction": {"auto": false}, "model": "{file:absent}"}"#, "widget/absent", 168_000),
    ] {
        let home = Home::from_fixture(fixture).without_store();
        home.write_file("widget/opencode.json", text);
        let usage = home.run_json(&["usage"]);
        assert!(has_warning(&usage, warning), "{usage}");
        assert_eq!(usage["compacts_at"], compaction_point, "{text}");
    }
}

#[test]
fn unset_variable_makes_the_compaction_point_unknown_only_in_a_compaction_setting() {
    let home = Home::from_fixture("tour-v2").without_store();
    for value in [r#""{env:BUFFER}""#, "{env:BUFFER}"] {
        home.write_file("widget/opencode.json", format!(r#"{{"compaction": {{"buffer": {value}}}}}"#));
        assert!(home.run_json(&["usage"])["compacts_at"].is_null());
    }
    home.write_file("widget/opencode.json", r#"{"snapshot": {env:SNAPSHOT}, "compaction": {"buffer": 1000}}"#);
    assert_eq!(home.run_json(&["usage"])["compacts_at"], 199_000);
}

#[test]
fn percentage_buffer_is_skipped_before_2_2() {
    let home = Home::from_fixture("tour-v2").without_store();
    home.write_file("widget/opencode.json", r#"{"compaction": {"buffer": "10%", "reserved": 50000}}"#);
    assert_eq!(home.run_json(&["usage"])["compacts_at"], 180_000);
    execute_sql(&home, "UPDATE session_v2 SET version = '2.1.2'");
    assert_eq!(home.run_json(&["usage"])["compacts_at"], 150_000);
}

#[test]
fn instructions_relative_to_their_config_file_are_reported_as_unsent() {
    let home = Home::from_fixture("tour-v1");
    home.write_file(GLOBAL_CONFIG, r#"{"instructions": ["style.md"]}"#);
    home.write_file(".config/opencode/style.md", "Sort the imports by name.");
    set_modified_time(&home, ".config/opencode/style.md", UNIX_EPOCH);
    assert!(home.run_json(&["advice"])["findings"].to_string().contains("opencode/style.md"));
}

#[test]
fn most_recently_written_channel_database_is_read() {
    let home = Home::from_fixture("tour-v1").without_store();
    fs::copy(home.get_database_path(), home.get_locations().data.join("opencode-stable.db")).unwrap();
    execute_sql(&home, "UPDATE session SET title = 'Release'");
    let is_release_read = || home.run_json(&["usage"])["session"]["title"] == "Release";
    set_modified_time(&home, ".local/share/opencode/opencode-stable.db", UNIX_EPOCH + Duration::from_secs(1));
    assert!(is_release_read());
    set_modified_time(&home, ".local/share/opencode/opencode.db", UNIX_EPOCH);
    assert!(!is_release_read());
}

#[test]
fn renamed_project_keeps_its_sessions_and_uses_its_new_config_path() {
    for (fixture, table) in [("tour-v1", "session"), ("tour-v2", "session_v2")] {
        let mut home = Home::from_fixture(fixture);
        let sql =
            format!("PRAGMA foreign_keys = OFF; UPDATE {table} SET project_id = 'a'; UPDATE project SET id = 'a'");
        execute_sql(&home, &sql);
        let old_path = std::mem::replace(&mut home.project, home.path.join("renamed"));
        fs::rename(old_path, &home.project).unwrap();
        assert_eq!(home.run_json(&["usage"])["source"], "estimate");
        if fixture == "tour-v1" {
            home.write_file("renamed/.git/opencode", "a");
        } else {
            execute_sql(&home, &format!("UPDATE project SET worktree = '{}'", home.project.display()));
            home.write_file("renamed/opencode.json", r#"{"compaction": {"buffer": 32000}}"#);
        }
        let usage = home.run_json(&["usage"]);
        assert_eq!((&usage["source"], &usage["compacts_at"]), (&json!("capture"), &json!(168_000)), "{fixture}");
        assert!(home.run_json(&["sessions"])["sessions"].to_string().contains(SESSION_ID));
        let report = home.run_json(&["cost", "--by", "session", "--since", "all", "--until", "2100-01-01"]);
        assert!(report["rows"].to_string().contains(SESSION_ID), "{report}");
    }
}

#[test]
fn opencode2_is_used_if_it_is_alone_or_wrote_the_latest_session() {
    for (fixture, names, expected) in [
        ("tour-v1", &["opencode2"][..], "2.2.5"),
        ("tour-v1", &["opencode", "opencode2"], "1.19.5"),
        ("tour-v2", &["opencode", "opencode2"], "2.2.5"),
    ] {
        let home = Home::from_fixture(fixture);
        for name in names {
            let (file, version) =
                (format!(".opencode/bin/{name}"), if *name == "opencode" { "1.19.5" } else { "2.2.5" });
            home.write_file(&file, format!("#!/bin/sh\necho {version}\n"));
            fs::set_permissions(home.path.join(file), fs::Permissions::from_mode(0o755)).unwrap();
        }
        let (_, output, _) = home.run_command(&["doctor"]);
        assert!(output.contains(&format!("{expected} at ")), "{output}");
    }
}
