//! The rules that both the plugin and the binary implement. tests/plugin/shared-rules.test.mjs runs the same tables.

use context_view::model::{Conversation, MajorVersion, Request};
use context_view::opencode::Config;
use context_view::settings::Settings;
use context_view::storage::store_cleanup::has_store_content;
use serde_json::{Value, from_value, json};

use crate::support::Home;

fn parse_table(text: &str) -> Vec<Value> {
    serde_json::from_str(text).unwrap()
}

#[test]
fn jsonc_parsing_matches_the_table() {
    let home = Home::new_empty();
    for case in parse_table(include_str!("../rules/jsonc.json")) {
        home.write_file("opencode.jsonc", case["text"].as_str().unwrap());
        let config = Config::from_files(&home.get_locations(), &[home.path.join("opencode.jsonc")], MajorVersion::V2);
        assert_eq!(json!(config.get_compaction(&Default::default()).auto), case["auto"], "{case}");
    }
}

#[test]
fn file_ownership_matches_the_table() {
    let home = Home::new_empty();
    for case in parse_table(include_str!("../rules/store-files.json")) {
        let latin1_bytes: Vec<u8> =
            case["content"].as_str().unwrap().chars().map(|character| character as u8).collect();
        let file = home.path.join(case["name"].as_str().unwrap());
        home.write_file(&file, latin1_bytes);
        assert_eq!(has_store_content(&file), case["owned"], "{case}");
    }
}

#[test]
fn session_totals_match_the_table() {
    for case in parse_table(include_str!("../rules/session-totals.json")) {
        let requests = case["requests"].as_array().unwrap().iter().map(|request| Request {
            kind: from_value(request["kind"].clone()).unwrap(),
            reply: from_value(request["reply"].clone()).unwrap(),
            ..Request::default()
        });
        let session = Conversation { requests: requests.collect(), ..Conversation::default() }.summarize_session();
        assert_eq!((session.used, session.cost), (case["used"].as_u64(), case["cost"].as_f64()), "{case}");
    }
}

#[test]
fn npm_package_has_the_default_retention() {
    let expected = format!("export const retentionDays = {}\n", Settings::default().retention_days);
    assert!(include_str!("../../assets/plugin/settings.js").contains(&expected));
}
