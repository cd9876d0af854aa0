//! Only files that context-view created are removed, and a capture only when its session was deleted.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::install::{CONFIG_FILE, PLUGIN_DIRECTORY, read_files, run_with_stderr};
use crate::support::{Home, SESSION_ID, SUBAGENT_ID};

const STORE_DIRECTORY: &str = ".cache/opencode/context-view";
const BACKUP_FILE: &str = ".local/share/context-view/opencode.json.backup";
const FOREIGN_CONTENT: &str = r#"{"id":"foreign","time":1,"notes":[]}"#;

#[test]
fn uninstall_removes_the_store_and_keeps_foreign_files_in_it() {
    let home = Home::from_fixture("tour-v2");
    let store = home.get_locations().get_store_directory();
    home.run_text(&["usage"]);
    home.write_file(store.join("loaded.json.12.tmp"), r#"{"time":1,"plugin":"0.1.0"}"#);
    home.write_file(home.get_capture_directory().join(format!("{SUBAGENT_ID}.json")), "damaged");
    let store_files = read_files(&store);
    for name in ["src/main.rs", "error.json", "ses_a.json"] {
        home.write_file(store.join(name), FOREIGN_CONTENT);
    }
    for name in ["notes.txt", "ses_a.json", "ses_a.log", "ses_b.counts", "probe.log", "ses_c.log/ses_c.log"] {
        home.write_file(home.get_capture_directory().join(name), FOREIGN_CONTENT);
    }
    home.write_file("outside/ses_d.json", r#"{"version":1,"id":"ses_d","directory":"/widget"}"#);
    symlink(home.path.join("outside"), store.join("0123456789abcdef")).unwrap();
    symlink(home.path.join("outside/ses_d.json"), home.get_capture_directory().join("ses_d.json")).unwrap();
    let mut expected = read_files(&store);
    expected.retain(|path, _| !store_files.contains_key(path));

    assert!(run_with_stderr(&home, &["uninstall"]).contains("error.json, ses_a.json, src"));
    assert_eq!(read_files(&store), expected);
}

#[test]
fn uninstall_erases_a_store_that_is_a_symlink() {
    let home = Home::from_fixture("tour-v1");
    fs::rename(home.path.join(STORE_DIRECTORY), home.path.join("moved")).unwrap();
    symlink(home.path.join("moved"), home.path.join(STORE_DIRECTORY)).unwrap();
    run_with_stderr(&home, &["uninstall"]);
    assert_eq!(fs::read_dir(home.path.join(STORE_DIRECTORY)).unwrap().count(), 0);
}

#[test]
fn foreign_files_at_the_installations_paths_are_neither_replaced_nor_removed() {
    for path in [
        format!("{PLUGIN_DIRECTORY}/index.js"),
        format!("{PLUGIN_DIRECTORY}/.manifest"),
        format!("{PLUGIN_DIRECTORY}.js"),
        BACKUP_FILE.into(),
    ] {
        let home = Home::new_empty();
        home.write_file(CONFIG_FILE, "{}");
        home.write_file(&path, FOREIGN_CONTENT);
        let expected = read_files(&home.path);
        for args in [&["uninstall"][..], &["install", "--no-config-edit"], &["install"], &["uninstall"]] {
            let (code, _, stderr) = home.run_command(args);
            let is_refused = code == 2 && args[0] == "install" && stderr.contains(path.rsplit('/').next().unwrap());
            assert!(code == 0 || is_refused, "{path} {args:?}: {code} {stderr}");
            assert_eq!(fs::read_to_string(home.path.join(&path)).unwrap(), FOREIGN_CONTENT, "{path} {args:?}");
        }
        assert_eq!(read_files(&home.path), expected, "{path}");
    }
}

#[test]
fn renewal_and_uninstall_keep_foreign_files_in_the_plugin_directory() {
    for has_manifest in [true, false] {
        let home = Home::new_empty();
        home.write_file(CONFIG_FILE, "{}");
        for name in ["notes.md", "store/patch.js", ".git/HEAD"] {
            home.write_file(format!("{PLUGIN_DIRECTORY}/{name}"), FOREIGN_CONTENT);
        }
        let expected = read_files(&home.path);
        run_with_stderr(&home, &["install"]);
        if !has_manifest {
            // Release 0.1.0 wrote no manifest.
            let manifest = home.path.join(PLUGIN_DIRECTORY).join(".manifest");
            for path in fs::read_to_string(&manifest).unwrap().lines().skip(1).filter(|path| *path != "settings.js") {
                fs::remove_file(home.path.join(PLUGIN_DIRECTORY).join(path)).unwrap();
            }
            fs::remove_file(manifest).unwrap();
            fs::remove_file(home.path.join(format!("{BACKUP_FILE}.checksum"))).unwrap();
        }
        home.write_file(format!("{PLUGIN_DIRECTORY}/index.js"), "// an earlier release");
        assert!(run_with_stderr(&home, &["install"]).starts_with("Renewed the plugin"));
        assert!(run_with_stderr(&home, &["uninstall"]).contains(".git, notes.md, store"));
        assert_eq!(read_files(&home.path), expected);
    }
}

#[test]
fn symlinks_and_manifest_entries_do_not_lead_outside_the_plugin_directory() {
    let home = Home::new_empty();
    run_with_stderr(&home, &["install"]);
    let plugin_directory = home.path.join(PLUGIN_DIRECTORY);
    home.write_file("outside/log.js", FOREIGN_CONTENT);
    let manifest = fs::read_to_string(plugin_directory.join(".manifest")).unwrap();
    home.write_file(plugin_directory.join(".manifest"), manifest + "../../../../outside/log.js\n");
    fs::remove_dir_all(plugin_directory.join("store")).unwrap();
    symlink(home.path.join("outside"), plugin_directory.join("store")).unwrap();
    let expected = read_files(&home.path.join("outside"));

    let (code, _, stderr) = home.run_command(&["install"]);
    assert!(code == 2 && stderr.contains("through a symbolic link"), "{stderr}");
    run_with_stderr(&home, &["uninstall"]);
    assert_eq!(read_files(&home.path.join("outside")), expected);
}

/// A fixture whose snapshots identify its database as the plugin does, with `overrides` in that identity.
fn create_home(fixture: &str, overrides: &Value) -> Home {
    let home = Home::from_fixture(fixture);
    execute_sql(&home, "DELETE FROM migration; INSERT INTO migration VALUES ('first', 1000)");
    let inode = home.get_database_path().metadata().unwrap().ino().to_string();
    let mut identity = json!({ "path": home.get_database_path(), "inode": inode, "time": 2000 });
    identity.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    for id in [SESSION_ID, SUBAGENT_ID] {
        let file = home.get_capture_directory().join(format!("{id}.json"));
        let mut snapshot: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        snapshot["database"] = identity.clone();
        home.write_file(file, snapshot.to_string());
    }
    home
}

fn execute_sql(home: &Home, sql: &str) {
    Connection::open(home.get_database_path())
        .unwrap()
        .execute_batch(&format!("PRAGMA foreign_keys = OFF; {sql}"))
        .unwrap();
}

#[test]
fn deleted_session_is_absent_from_output_and_removed_from_the_store() {
    let commands: [&[&str]; 6] = [
        &["sessions", "--json"],
        &["usage", "--json"],
        &["usage", "--json", "--session", &SESSION_ID[..8]],
        &["export", "--project", "--with-content", "-"],
        &["sessions", "--json", "--data-dir", "elsewhere"],
        &["prune"],
    ];
    for (fixture, table) in [("tour-v1", "session"), ("tour-v2", "session_v2")] {
        for args in commands {
            let home = create_home(fixture, &json!({}));
            execute_sql(&home, &format!("DELETE FROM {table}"));
            let (code, stdout, stderr) = home.run_command(args);
            assert!(code < 2, "{args:?}: {stderr}");
            assert!(
                [SESSION_ID, SUBAGENT_ID].iter().all(|id| !stdout.contains(id) && !stderr.contains(id)),
                "{args:?}"
            );
            assert!(!home.get_capture_directory().exists(), "{fixture} {args:?}");
        }
    }
}

#[test]
fn deleting_a_subagent_keeps_its_parent() {
    let home = create_home("tour-v2", &json!({}));
    execute_sql(&home, &format!("DELETE FROM session_v2 WHERE id = '{SUBAGENT_ID}'"));
    assert!(!home.run_text(&["sessions", "--json"]).contains(SUBAGENT_ID));
    assert_eq!(
        [SESSION_ID, SUBAGENT_ID].map(|id| home.get_capture_directory().join(format!("{id}.log")).exists()),
        [true, false]
    );
}

#[track_caller]
fn assert_captures_kept(home: &Home) {
    let expected = read_files(&home.get_capture_directory());
    home.run_text(&["prune"]);
    assert!(home.run_text(&["sessions", "--json"]).contains(SESSION_ID));
    assert_eq!(home.run_json(&["usage"])["session"]["id"], SESSION_ID);
    assert!(read_files(&home.get_capture_directory()) == expected);
}

#[test]
fn different_database_does_not_imply_deletion() {
    // In order: another path, a replaced file, a new database with a reused inode, and no valid identity.
    for overrides in
        [json!({ "path": "/missing.db" }), json!({ "inode": "1" }), json!({ "time": 999 }), json!({ "path": null })]
    {
        let home = create_home("tour-v2", &overrides);
        execute_sql(&home, "DELETE FROM session_v2");
        assert_captures_kept(&home);
    }
}

#[test]
fn unreadable_database_does_not_imply_deletion() {
    for sql in
        ["CREATE TABLE session_v3 (id); DELETE FROM session_v2", "DROP TABLE session_v2", "DROP TABLE session_message"]
    {
        let home = create_home("tour-v2", &json!({}));
        execute_sql(&home, sql);
        assert_captures_kept(&home);
    }
    for content in ["", "not a database"] {
        let home = create_home("tour-v2", &json!({}));
        home.write_file(home.get_database_path(), content);
        assert_captures_kept(&home);
    }
    assert_captures_kept(&create_home("tour-v2", &json!({})).without_database());

    let home = create_home("tour-v2", &json!({}));
    let connection = Connection::open(home.get_database_path()).unwrap();
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; DELETE FROM session_v2").unwrap();
    assert_captures_kept(&home);
}
