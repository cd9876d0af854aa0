//! `search --all` reads every session of the project.

use std::fs;

use serde_json::json;

use crate::commands::get_array;
use crate::support::{Home, SESSION_ID, SUBAGENT_ID};

#[test]
fn search_all_equals_a_search_of_each_session() {
    for fixture in ["tour-v1", "tour-v2"] {
        for home in [Home::from_fixture(fixture), Home::from_fixture(fixture).without_store()] {
            let results = home.run_json(&["search", "--all", "projectrulesmark"]);
            assert_eq!((&results["searched"], &results["matched"]), (&json!(2), &json!(2)), "{results}");
            let report = home.run_text(&["search", "--all", "projectrulesmark"]);
            assert!(!report.contains("MARK") && !results.to_string().contains("PROJECTRULESMARK"));
            for session in get_array(&results, "sessions") {
                let session_id = session["session"]["id"].as_str().unwrap();
                let mut expected = home.run_json(&["search", "projectrulesmark", "--session", session_id]);
                expected.as_object_mut().unwrap().remove("schema");
                assert_eq!(*session, expected);
                let item_id = session["items"][0]["id"].as_str().unwrap();
                assert!(report.contains(&format!("--session {session_id}")) && report.contains(item_id), "{report}");
                assert!(home.run_text(&["show", item_id, "--session", session_id]).contains("PROJECTRULESMARK"));
            }
        }
    }
}

#[test]
fn search_all_finds_compacted_text() {
    let results = Home::from_fixture("compaction-v2").run_json(&["search", "--all", "PART0MARK"]);
    assert_eq!(results["sessions"][0]["earlier"][0]["first_request"], 2);
}

#[test]
fn search_all_tokenizes_only_sessions_with_a_match() {
    let home = Home::from_fixture("tour-v2");
    let count_cache = home.get_locations().get_store_directory().join("counts.bin");
    let (code, _, stderr) = home.run_command(&["search", "--all", "NEVERSENTMARK"]);
    assert_eq!((code, &*stderr), (1, "context-view: the text is in 0 of 2 sessions\n"));
    assert!(!count_cache.exists());
    let results = home.run_json(&["search", "--all", "SKILLBODYMARK"]);
    assert_eq!((&results["matched"], &results["sessions"][0]["session"]["id"]), (&json!(1), &json!(SESSION_ID)));
    assert!(count_cache.exists());
}

#[test]
fn search_all_names_and_skips_an_unreadable_session() {
    let home = Home::from_fixture("tour-v2").without_database();
    let id = SUBAGENT_ID;
    fs::remove_file(home.get_capture_directory().join(format!("{id}.log"))).unwrap();
    let (code, stdout, stderr) = home.run_command(&["search", "--all", "PROJECTRULESMARK"]);
    assert!(code == 0 && stdout.contains("1 of 1 session"), "{stdout}");
    assert!(stderr.contains(&format!("session {id} was skipped")), "{stderr}");
    assert!(home.run_json(&["search", "--all", "PROJECTRULESMARK"])["warnings"][0].as_str().unwrap().contains(id));
}

#[test]
fn search_all_rejects_options_that_select_one_session() {
    for option in ["--session", "--request"] {
        let (code, _, stderr) = Home::new_empty().run_command(&["search", "--all", "text", option, "1"]);
        assert!(code == 2 && stderr.contains(option), "{stderr}");
    }
}
