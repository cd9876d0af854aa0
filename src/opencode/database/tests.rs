//! tests/plugin/shared-cases.test.mjs runs the cases in tests/cases against the plugin.

use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::replay::{self, PartTable};
use super::{Database, Transcript, media};

const V1_SCHEMA: &str = "
    CREATE TABLE session (id, directory, parent_id, title, version, time_created, time_updated, cost, revert);
    CREATE TABLE message (id, session_id, time_created, time_updated, data);
    CREATE TABLE part (id, message_id, session_id, time_created, time_updated, data);
    INSERT INTO session (id, time_created, time_updated) VALUES ('old', 1, 2);";

fn create_database() -> (NamedTempFile, Connection, Database) {
    let file = NamedTempFile::new().unwrap();
    let writer = Connection::open(file.path()).unwrap();
    writer.execute_batch(&format!("PRAGMA synchronous = OFF; {V1_SCHEMA}")).unwrap();
    let database = Database::open_file(file.path(), true).unwrap();
    (file, writer, database)
}

fn parse_cases(json: &str) -> Vec<Value> {
    serde_json::from_str(json).unwrap()
}

#[test]
fn pdf_page_counts_match_the_shared_cases() {
    for case in parse_cases(include_str!("../../../tests/rules/pdf-pages.json")) {
        let content = media::decode_base64(case["base64"].as_str().unwrap());
        assert_eq!(json!(media::measure_content("application/pdf", &content).pages), case["pages"], "{}", case["name"]);
    }
}

#[test]
fn v1_message_conversion_matches_the_shared_cases() {
    for case in parse_cases(include_str!("../../../tests/rules/v1-messages.json")) {
        let (_file, writer, database) = create_database();
        let next_step = json!({ "role": "assistant", "providerID": "lab", "modelID": "a" });
        let statement = "INSERT INTO message VALUES ('m1', 'old', 1, 1, ?), ('m2', 'old', 2, 2, ?)";
        writer.execute(statement, [case["message"]["info"].to_string(), next_step.to_string()]).unwrap();
        // SQLite keeps the order of an object's keys, unlike `Value`.
        let statement = "INSERT INTO part SELECT 'p' || part.key, 'm1', 'old', 1, 1, part.value
            FROM json_each(?) entry, json_each(entry.value, '$.message.parts') part WHERE entry.value ->> 'name' = ?";
        let parameters = [include_str!("../../../tests/rules/v1-messages.json"), case["name"].as_str().unwrap()];
        writer.execute(statement, parameters).unwrap();

        let row = database.find_session("old").unwrap().unwrap();
        let (messages, _) = Transcript::get_or_create(&row, &mut None).read_messages(&database, &row).unwrap();
        let (mut table, mut sent_ids) = (PartTable::default(), Vec::new());
        for request in replay::build_requests(&messages, &mut table, |_| Default::default()) {
            request.splices.iter().for_each(|splice| drop(splice.apply_to(&mut sent_ids)));
        }
        let actual: Vec<_> = sent_ids.iter().map(|&id| (table.parts[id].kind, &*table.parts[id].text)).collect();
        assert_eq!(json!(actual), case["expected"], "{}", case["name"]);
    }
}

#[test]
fn a_migrated_session_that_was_deleted_on_v2_is_absent() {
    let (file, writer, _) = create_database();
    let migration = r#"
        CREATE TABLE session_v2 AS SELECT * FROM session WHERE 0;
        CREATE TABLE session_message (id, session_id, type, seq, time_updated, data);
        CREATE TABLE kv (key, value, time_created, time_updated);
        INSERT INTO kv VALUES ('migration.v1-v2', '{"phase":"sessions"}', 10, 20);
        INSERT INTO session (id, time_created, time_updated) VALUES ('copied', 1, 3), ('continued', 1, 15), ('new', 30, 30);
        INSERT INTO session_v2 SELECT * FROM session WHERE id = 'copied';"#;
    writer.execute_batch(migration).unwrap();
    let database = Database::open_file(file.path(), true).unwrap();
    let list_ids = || database.list_sessions().unwrap().into_iter().map(|row| row.session.id).collect::<Vec<_>>();
    assert_eq!(list_ids(), ["new", "continued", "copied", "old"]);
    assert!(!database.lacks_session("old").unwrap());

    writer.execute(r#"UPDATE kv SET value = '{"phase":"completed"}'"#, []).unwrap();
    assert_eq!(list_ids(), ["new", "continued", "copied"]);
    assert!(database.find_session("old").unwrap().is_none() && database.lacks_session("old").unwrap());
    assert!(list_ids().iter().all(|id| !database.lacks_session(id).unwrap()));
}
