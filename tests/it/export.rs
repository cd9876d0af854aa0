//! `export` and `--from`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::commands::get_array;
use crate::support::{Home, SUBAGENT_ID};

const FIXTURES: [&str; 6] =
    ["tour-v1", "tour-v2", "tour-v2-responses", "compaction-v1", "compaction-v2", "cache-break-v2"];

/// Removes the names that an export redacts from a command's JSON.
fn strip_names(mut value: Value) -> Value {
    match &mut value {
        Value::Object(fields) => {
            let is_item = fields.contains_key("since");
            fields.retain(|name, _| !(["session", "path", "text"].contains(&&**name) || is_item && name == "id"));
            fields.values_mut().for_each(|field| *field = strip_names(field.take()));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| *item = strip_names(item.take())),
        Value::String(text) if text.ends_with(".md") => text.clear(),
        _ => {}
    }
    value
}

#[test]
fn default_export_has_the_same_numbers_and_no_content() {
    for name in FIXTURES {
        let (home, other_home) = (Home::from_fixture(name), Home::new_empty());
        let file = other_home.project.join("out.json");
        home.run_text(&["export", file.to_str().unwrap()]);
        let content = fs::read_to_string(&file).unwrap();
        let title = home.run_json(&["usage"])["session"]["title"].as_str().unwrap().to_owned();
        for secret in ["MARK", "mark", "/home", "dev/", home.path.to_str().unwrap(), "widget.js", "screen.png", &title]
        {
            assert!(!content.contains(secret), "{name} contains {secret}");
        }
        for view in ["usage", "injections", "timeline", "diff"] {
            assert_eq!(
                strip_names(other_home.run_json(&[view, "--from", "out.json"])),
                strip_names(home.run_json(&[view])),
                "{name} {view}"
            );
        }
    }
}

#[test]
fn export_with_content_has_mode_600_and_round_trips() {
    for home in [Home::from_fixture("tour-v1"), Home::from_fixture("tour-v2").without_store()] {
        home.run_text(&["export", "--project", "--with-content", "out.json"]);
        assert_eq!(fs::metadata(home.project.join("out.json")).unwrap().permissions().mode() & 0o777, 0o600);
        for args in [&["timeline"][..], &["search", "OUTPUTMARK"], &["usage", "--session", SUBAGENT_ID]] {
            assert_eq!(home.run_json(&[args, &["--from", "out.json"]].concat()), home.run_json(args));
        }
    }
}

#[test]
fn unused_findings_are_preserved_in_an_export() {
    let home = Home::new_empty();
    home.run_text(&["demo", "export", "out.json"]);
    let list_unused = |advice: Value| -> Vec<Value> {
        let findings = get_array(&advice, "findings")
            .iter()
            .filter(|finding| finding["kind"].as_str().unwrap().starts_with("unused"));
        findings
            .map(|finding| serde_json::json!([finding["source"], finding["tokens"], finding["fix"]["snippet"]]))
            .collect()
    };
    let expected = list_unused(home.run_json(&["demo", "advice"]));
    assert!(expected.len() > 1);
    assert_eq!(list_unused(home.run_json(&["advice", "--from", "out.json"])), expected);
}

#[test]
fn export_overwrites_only_another_export() {
    let home = Home::from_fixture("tour-v2");
    home.run_text(&["export"]);
    home.run_text(&["export"]);
    let (code, _, stderr) = home.run_command(&["export", "AGENTS.md"]);
    assert!(code == 2 && stderr.contains("not an export"), "{stderr}");
    assert!(fs::read_to_string(home.project.join("AGENTS.md")).unwrap().contains("PROJECTRULESMARK"));
}

#[test]
fn newer_or_corrupt_export_is_rejected_with_the_cause() {
    let home = Home::from_fixture("tour-v2");
    let valid_export = home.run_text(&["export", "-"]);
    for (content, expected_message) in [
        (valid_export.replace("\"version\":1,", "\"version\":7,"), "format version 7"),
        (valid_export[..valid_export.len() / 2].to_owned(), "cut short"),
        (valid_export.replacen("\"at\":0", "\"at\":9999", 1), "a request"),
        ("{}".to_owned(), "not written by"),
    ] {
        home.write_file("widget/bad.json", content);
        let (code, _, stderr) = home.run_command(&["--from", "bad.json"]);
        assert!(code == 2 && stderr.contains(expected_message), "{expected_message}: {stderr}");
    }
}
