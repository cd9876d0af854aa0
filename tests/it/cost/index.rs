//! The cost index: what it keeps, drops and survives.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;

use context_view::storage::cost_index;

use super::*;

fn get_index_path(home: &Home) -> PathBuf {
    cost_index::get_index_path(&home.get_locations())
}

fn has_bytes(content: &[u8], text: &str) -> bool {
    memchr::memmem::find(content, text.as_bytes()).is_some()
}

/// The number of sessions that a scan reads, if it is cancelled after `max_count`.
fn count_read_sessions(home: &Home, grouping: Grouping, max_count: usize) -> usize {
    let (mut scanner, mut count) = (CostScanner::new(SessionLoader::from_locations(home.get_locations())), 0);
    let report = scanner.scan_history(&CostScope::All, &build_query(grouping, Vec::new()), |progress| {
        count = progress.completed_count;
        assert!(progress.build_partial_report().session_count >= count);
        if count < max_count { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    assert_eq!(report.unwrap().is_none(), count == max_count);
    count
}

fn create_history(session_count: i64) -> Home {
    let home = Home::from_fixture("compaction-v1").without_store();
    (1..session_count).for_each(|index| copy_session(&home, &format!("c{index}"), index));
    home
}

#[test]
fn only_changed_sessions_are_read_and_a_cancelled_scan_resumes() {
    let home = create_history(4);
    assert_eq!(count_read_sessions(&home, Grouping::Day, 1), 1);
    assert_eq!(count_read_sessions(&home, Grouping::Day, 9), 3);
    assert_eq!(count_read_sessions(&home, Grouping::Model, 9), 0);
    assert_eq!(count_read_sessions(&home, Grouping::Source, 9), 4);
    assert_eq!(count_read_sessions(&home, Grouping::File, 9), 0);

    // On a subscription, a finished step may leave the session's row unchanged.
    let tokens = run_cost(&home, &[])["tokens"].as_u64().unwrap();
    let sql = "UPDATE message SET time_updated = time_updated + 1,
               data = json_set(data, '$.tokens.output', (data ->> '$.tokens.output') + 5)
               WHERE time_created = (SELECT max(time_created) FROM message)";
    execute_sql(&home, sql);
    assert_eq!(count_read_sessions(&home, Grouping::Source, 9), 1);
    assert_eq!(run_cost(&home, &[])["tokens"], tokens + 5);
}

#[test]
fn prune_keeps_the_attribution_of_a_capture_even_if_the_session_continues() {
    for (name, table) in [("cache-break-v1", "session"), ("cache-break-v2", "session_v2")] {
        let home = Home::from_fixture(name);
        let expected = run_cost(&home, &[]);
        fs::remove_file(get_index_path(&home)).unwrap();
        home.run_text(&["prune"]);
        let home = home.without_store();
        assert_eq!(run_cost(&home, &[]), expected);

        execute_sql(&home, &format!("UPDATE {table} SET time_updated = time_updated + 1"));
        run_cost(&home, &["--by", "day"]);
        let report = run_cost(&home, &[]);
        assert_eq!(find_row(&report, "clock").unwrap(), find_row(&expected, "clock").unwrap());
        assert_near(&report["billed"], expected["billed"].as_f64().unwrap());
    }
}

#[test]
fn the_index_has_no_content_and_forgets_a_deleted_session() {
    let home = Home::from_fixture("cache-break-v1");
    let title = home.run_json(&["sessions"])["sessions"][0]["title"].as_str().unwrap().to_owned();
    run_cost(&home, &[]);
    let content = fs::read(get_index_path(&home)).unwrap();
    assert!(has_bytes(&content, "clock") && !has_bytes(&content, "MARK") && !has_bytes(&content, &title));
    assert_eq!(get_index_path(&home).metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let home = home.without_store();
    execute_sql(&home, "DELETE FROM session");
    home.run_text(&["prune"]);
    assert!(!has_bytes(&fs::read(get_index_path(&home)).unwrap(), "clock"));
    assert_eq!(run_cost(&home, &[])["rows"], json!([]));
}

#[test]
fn an_unreadable_database_deletes_nothing() {
    let home = Home::from_fixture("cache-break-v2");
    let expected = run_cost(&home, &[]);
    let home = home.without_store();
    fs::write(home.get_database_path(), [7; 4096]).unwrap();
    let report = run_cost(&home, &[]);
    assert_eq!(report["rows"], expected["rows"]);
    assert!(report["warnings"][0].as_str().unwrap().contains("cannot read opencode's database"));
}

#[test]
fn a_damaged_index_is_rebuilt_with_a_notice() {
    let home = create_history(3);
    let expected = run_cost(&home, &[]);
    let damages: [fn(&mut Vec<u8>); 4] = [
        |content| content[..100].fill(7),
        |content| content.truncate(20_000),
        |content| content[16_384..].fill(7),
        |content| {
            let offset = memchr::memmem::find(content, b"tool_output").unwrap();
            content[offset] = b'T';
        },
    ];
    for (index, damage_content) in damages.into_iter().enumerate() {
        let mut content = fs::read(get_index_path(&home)).unwrap();
        damage_content(&mut content);
        fs::write(get_index_path(&home), content).unwrap();
        let report = run_cost(&home, &[]);
        assert!(report["warnings"].to_string().contains("has been rebuilt"), "{index}: {}", report["warnings"]);
        assert_near(&report["billed"], expected["billed"].as_f64().unwrap());
        assert_eq!(run_cost(&home, &[]), expected);
    }
}

#[test]
fn an_index_of_a_later_format_is_left_alone() {
    let home = create_history(1);
    let expected = run_cost(&home, &[]);
    Connection::open(get_index_path(&home)).unwrap().pragma_update(None, "user_version", 2).unwrap();
    let content = fs::read(get_index_path(&home)).unwrap();
    let report = run_cost(&home, &[]);
    assert_eq!(report["rows"], expected["rows"]);
    assert!(report["warnings"][0].as_str().unwrap().ends_with("it has format version 2: upgrade context-view"));
    assert_eq!(fs::read(get_index_path(&home)).unwrap(), content);
}

#[test]
fn concurrent_processes_agree() {
    let home = create_history(6);
    let children = ["source", "day", "file", "session"].map(|grouping| {
        let args = ["cost", "--json", "--since", "all", "--until", "2099-01-01", "--by", grouping];
        home.build_command().args(args).stdout(Stdio::piped()).spawn().unwrap()
    });
    let reports =
        children.map(|child| serde_json::from_slice::<Value>(&child.wait_with_output().unwrap().stdout).unwrap());
    let expected = run_cost(&home, &[]);
    for report in reports {
        assert_eq!((&report["warnings"], &report["tokens"]), (&json!([]), &expected["tokens"]));
    }
}

#[test]
fn a_write_that_a_kill_interrupted_is_rolled_back() {
    let home = Home::from_fixture("cache-break-v1");
    let expected = run_cost(&home, &[]);
    let home = home.without_store();
    let paths = [get_index_path(&home), get_index_path(&home).with_extension("db-journal")];
    // The files as they are in the middle of a transaction that has already modified the index.
    let connection = Connection::open(&paths[0]).unwrap();
    connection.execute_batch("BEGIN; DELETE FROM session").unwrap();
    connection.cache_flush().unwrap();
    let contents = paths.clone().map(|path| fs::read(path).unwrap());
    drop(connection);
    paths.iter().zip(contents).for_each(|(path, content)| fs::write(path, content).unwrap());
    assert_eq!(run_cost(&home, &[]), expected);
}

#[test]
fn an_unreadable_session_is_named_and_skipped() {
    let home = Home::from_fixture("cache-break-v1");
    let expected = run_cost(&home, &[]);
    let snapshot = json!({ "version": 99, "id": "ses_later", "directory": home.project });
    home.write_file(home.get_capture_directory().join("ses_later.json"), snapshot.to_string());
    let report = run_cost(&home, &["--all"]);
    assert_eq!(report["rows"], expected["rows"]);
    assert!(report["warnings"][0].as_str().unwrap().starts_with("session ses_later was skipped"), "{report}");
}

#[test]
fn uninstall_erases_the_index_and_no_other_file() {
    let home = create_history(1);
    run_cost(&home, &[]);
    let other_file = get_index_path(&home).with_file_name("cost-notes.db");
    home.write_file(&other_file, "notes");
    home.run_text(&["uninstall", "--keep-store"]);
    assert!(get_index_path(&home).exists());
    home.run_text(&["uninstall"]);
    assert!(!get_index_path(&home).exists() && other_file.exists());
}

/// Never regenerate the sample.
#[test]
fn index_version_1_is_readable() {
    let home = Home::new_empty();
    let sample = fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/cost-index-1.db")).unwrap();
    home.write_file(get_index_path(&home), sample);
    let report = run_cost(&home, &["--all"]);
    assert_eq!((&report["warnings"], &report["requests"], &report["tokens"]), (&json!([]), &json!(4), &json!(67610)));
    assert_eq!(find_row(&report, "clock").unwrap()["cache_breaks"], 1);
}
