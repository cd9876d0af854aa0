//! `search` finds text that is no longer in the context window.

use context_view::session::{SessionQuery, SessionRepository};
use context_view::view::RenderOptions;
use serde_json::{Value, json};

use crate::commands::get_array;
use crate::pane::Pane;
use crate::support::Home;

/// Checks the JSON, the plain report, `show` and the TUI. Returns the first earlier match.
fn assert_found_earlier(home: &Home, text: &str) -> Value {
    let results = home.run_json(&["search", text]);
    assert_eq!(results["items"], json!([]));
    let earlier_match = get_array(&results, "earlier")[0].clone();
    let id = earlier_match["item"]["id"].as_str().unwrap();
    let report = home.run_text(&["search", text]);
    assert!(report.contains("Sent earlier") && report.contains(id) && !report.contains(text), "{report}");
    assert!(home.run_text(&["show", id]).contains(text));

    let query = SessionQuery { session: None, directory: home.project.clone() };
    let mut pane =
        Pane::new(SessionRepository::from_locations(home.get_locations()), query, RenderOptions::default(), (100, 40));
    pane.search_text(text).assert_shows("Sent earlier").press_keys("Enter").assert_shows(id).assert_shows(text);
    earlier_match
}

#[test]
fn search_finds_text_that_compaction_dropped() {
    for name in ["compaction-v1", "compaction-v2"] {
        for home in [Home::from_fixture(name), Home::from_fixture(name).without_store()] {
            let earlier_match = assert_found_earlier(&home, "PART0MARK");
            assert_eq!(earlier_match["first_request"], 2, "{name}");
            let last_request = earlier_match["last_request"].as_u64().unwrap();
            for (request, expected_count) in [(last_request, 1), (last_request + 1, 0)] {
                let results = home.run_json(&["search", "PART0MARK", "--request", &request.to_string()]);
                assert_eq!(get_array(&results, "items").len(), expected_count, "{name} request {request}");
            }
            assert_eq!(home.run_command(&["search", "PART0MARK", "--request", "1"]).0, 1);
            assert_eq!(home.run_command(&["search", "NEVERSENTMARK"]).0, 1);
        }
    }
}

#[test]
fn search_finds_text_of_undone_requests() {
    for (name, table) in [("tour-v1", "session"), ("tour-v2", "session_v2")] {
        for home in [Home::from_fixture(name), Home::from_fixture(name).without_store()] {
            let query = SessionQuery { session: None, directory: home.project.clone() };
            let conversation =
                SessionRepository::from_locations(home.get_locations()).load_conversation(&query).unwrap();
            let prompt = conversation.parts.iter().find(|part| part.text.contains("this picture")).unwrap();
            let revert = json!({ "messageID": prompt.message }).to_string();
            let database = rusqlite::Connection::open(home.get_database_path()).unwrap();
            database.execute(&format!("UPDATE {table} SET revert = ?"), [revert]).unwrap();

            assert_eq!(home.run_json(&["usage"])["requests"], 5);
            let earlier_match = assert_found_earlier(&home, "this picture");
            assert_eq!(
                (&earlier_match["first_request"], &earlier_match["last_request"]),
                (&json!(6), &json!(6)),
                "{name}"
            );
        }
    }
}
