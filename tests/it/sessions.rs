//! Default session selection, session listing and change detection.

mod config;

use std::fs;
use std::path::Path;

use context_view::model::{Category, Conversation, DegradedReason, Origin, Session};
use context_view::session::{Inspector, NotFound, Scope, SessionQuery, SessionRepository};
use context_view::storage::CountCache;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::capture::{LogBuilder, build_query, load_conversation};
use crate::database::{create_database_home, execute_sql};
use crate::support::{Home, SESSION_ID, SUBAGENT_ID};

/// Stores a capture of one request, with `fields` in its snapshot.
fn write_capture(home: &Home, directory: &Path, id: &str, mut fields: Value) {
    let hash: String =
        Sha256::digest(directory.to_str().unwrap())[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    let snapshot = home.get_locations().get_store_directory().join(hash).join(id).with_extension("json");
    (fields["version"], fields["id"], fields["directory"]) = (1.into(), id.into(), json!(directory));
    fields["updated"] = fields["prompted"].as_i64().unwrap_or(0).into();
    home.write_file(snapshot.with_extension("log"), LogBuilder::from_directory(directory).0);
    home.write_file(snapshot, fields.to_string());
}

fn get_default_session_id(home: &Home, directory: &Path) -> String {
    SessionRepository::from_locations(home.get_locations())
        .load_conversation(&SessionQuery { session: None, directory: directory.to_owned() })
        .unwrap()
        .session
        .id
}

fn list_ids(sessions: &[Session]) -> Vec<&str> {
    sessions.iter().map(|session| session.id.as_str()).collect()
}

#[test]
fn default_is_the_last_prompted_interactive_session() {
    let home = Home::new_empty();
    write_capture(&home, &home.project, "ses_typed", json!({ "prompted": 20 }));
    write_capture(&home, &home.project, "ses_earlier", json!({ "prompted": 10 }));
    write_capture(&home, &home.project, "ses_child", json!({ "prompted": 30, "parent": "ses_typed" }));
    write_capture(&home, &home.project, "ses_grandchild", json!({ "prompted": 40, "parent": "ses_child" }));
    write_capture(&home, &home.project, "ses_background", json!({ "prompted": 50, "background": true }));
    write_capture(&home, &home.project, "probe", json!({ "prompted": 60 }));
    write_capture(&home, &home.path.join("widget-two"), "ses_elsewhere", json!({ "prompted": 70 }));
    let conversation = load_conversation(&home, None).unwrap();
    assert_eq!(conversation.session.id, "ses_typed");
    assert_eq!(list_ids(&conversation.subagents), ["ses_child", "ses_grandchild"]);

    for latest_id in ["ses_gone", "ses_background", "../../escape"] {
        home.write_file(
            home.get_capture_directory().join("latest.json"),
            json!({ "id": latest_id, "directory": home.project }).to_string(),
        );
        assert_eq!(get_default_session_id(&home, &home.project), "ses_typed");
    }
    let mut repository = SessionRepository::from_locations(home.get_locations());
    let listed = repository.list_sessions(&home.project, Scope::Project).unwrap().sessions;
    assert_eq!(list_ids(&listed), ["ses_background", "ses_grandchild", "ses_child", "ses_typed", "ses_earlier"]);
    assert_eq!(repository.list_sessions(&home.project, Scope::All).unwrap().sessions[0].id, "ses_elsewhere");
}

#[test]
fn project_is_the_nearest_worktree_after_resolving_symlinks() {
    let home = Home::new_empty();
    let (subdirectory, nested, link) = (home.project.join("src"), home.project.join("vendor"), home.path.join("link"));
    for directory in [&subdirectory, &home.project.join("docs"), &nested.join(".git")] {
        fs::create_dir_all(directory).unwrap();
    }
    std::os::unix::fs::symlink(&home.project, &link).unwrap();
    write_capture(&home, &home.project, "ses_root", json!({ "prompted": 10 }));
    write_capture(&home, &link.join("src"), "ses_sub", json!({ "prompted": 20 }));
    write_capture(&home, &nested, "ses_nested", json!({ "prompted": 30 }));
    for directory in [&home.project, &subdirectory, &link, &link.join("docs")] {
        assert_eq!(get_default_session_id(&home, directory), "ses_sub");
    }
    assert_eq!(get_default_session_id(&home, &nested), "ses_nested");
}

#[test]
fn outside_git_the_nearest_directory_is_selected_excluding_home() {
    let home = Home::new_empty();
    let notes = home.path.join("notes");
    write_capture(&home, &home.path, "ses_home", json!({ "prompted": 30 }));
    write_capture(&home, &notes, "ses_notes", json!({ "prompted": 20 }));
    write_capture(&home, &notes.join("2027"), "ses_year", json!({ "prompted": 10 }));
    assert_eq!(get_default_session_id(&home, &notes.join("2027/may")), "ses_year");
    assert_eq!(get_default_session_id(&home, &notes.join("2026")), "ses_notes");
    assert_eq!(get_default_session_id(&home, &home.path.join("other")), "estimate");
    assert_eq!(get_default_session_id(&home, &home.path), "ses_home");
}

#[test]
fn the_default_is_chosen_across_the_store_and_the_database() {
    for name in ["tour-v1", "tour-v2"] {
        let home = create_database_home(name);
        let prompted = load_conversation(&home, None).unwrap().session.prompted;
        write_capture(&home, &home.project, "ses_before", json!({ "prompted": prompted - 1 }));
        assert_eq!(get_default_session_id(&home, &home.project), SESSION_ID);
        write_capture(&home, &home.project, "ses_after", json!({ "prompted": prompted + 1 }));
        assert_eq!(get_default_session_id(&home, &home.project), "ses_after");
    }
}

#[test]
fn background_session_is_detected_in_the_database() {
    let home = create_database_home("tour-v1");
    let delay_sql =
        "UPDATE message SET time_created = time_created + 1e6; UPDATE session SET time_updated = time_updated + 1e6";
    execute_sql(&home, &delay_sql.replace(';', &format!(" WHERE session_id = '{SUBAGENT_ID}';")));
    assert_eq!(get_default_session_id(&home, &home.project), SESSION_ID);
    execute_sql(&home, "UPDATE session SET parent_id = NULL");
    assert_eq!(get_default_session_id(&home, &home.project), SUBAGENT_ID);
    execute_sql(&home, &format!("UPDATE session SET title = 'memory-extract' WHERE id = '{SUBAGENT_ID}'"));
    execute_sql(&home, "UPDATE message SET data = json_remove(data, '$.tools')");
    assert_eq!(get_default_session_id(&home, &home.project), SUBAGENT_ID, "a title alone is no evidence");
    execute_sql(&home, r#"UPDATE message SET data = json_set(data, '$.tools', json('{"bash":false}'))"#);
    assert_eq!(get_default_session_id(&home, &home.project), SESSION_ID);

    execute_sql(&home, "UPDATE session SET title = 'Any other'");
    write_capture(&home, &home.project, SUBAGENT_ID, json!({ "background": true }));
    assert_eq!(get_default_session_id(&home, &home.project), SESSION_ID);
}

#[test]
fn session_is_found_by_a_unique_id_prefix() {
    let home = create_database_home("tour-v2");
    write_capture(&home, &home.path.join("elsewhere"), "ses_captured", json!({}));
    assert_eq!(load_conversation(&home, Some(&SUBAGENT_ID[..12])).unwrap().session.id, SUBAGENT_ID);
    assert_eq!(load_conversation(&home, Some("ses_c")).unwrap().session.id, "ses_captured");
    assert!(load_conversation(&home, Some("ses_")).unwrap_err().to_string().contains("several sessions"));
    for unknown in ["ses_z", "ses_%", "../ses_captured", "probe"] {
        assert!(load_conversation(&home, Some(unknown)).unwrap_err().is::<NotFound>(), "{unknown}");
    }
}

#[test]
fn changes_are_detected_from_empty_to_estimate_probe_and_session() {
    let home = Home::new_empty();
    let mut repository = SessionRepository::from_locations(home.get_locations());
    assert!(repository.load_conversation(&build_query(&home, None)).unwrap_err().is::<NotFound>());
    let mut load_after = |apply_change: &dyn Fn()| {
        assert!(!repository.has_changed());
        apply_change();
        assert!(repository.has_changed());
        let conversation = repository.load_conversation(&build_query(&home, None)).unwrap();
        CountCache::new(&home.get_locations().get_store_directory()).insert_counts(&[(1, 1)]).unwrap();
        let watch_paths = repository.list_watch_paths();
        assert!(!watch_paths.is_empty() && watch_paths.iter().all(|path| path.is_dir()));
        conversation
    };
    let estimate = load_after(&|| home.write_file(".config/opencode/opencode.json", "{}"));
    assert_eq!(
        (estimate.origin, estimate.degraded.clone()),
        (Origin::Estimate, Some(DegradedReason::PluginNotInstalled))
    );
    let installed = load_after(&|| home.write_file(home.get_locations().get_plugin_directory().join("index.js"), ""));
    assert_eq!(installed.degraded.clone(), Some(DegradedReason::NothingSent));
    assert!(
        load_after(&|| home.write_file("widget/AGENTS.md", "Be brief."))
            .parts
            .iter()
            .any(|part| part.text.contains("Be brief."))
    );
    assert_eq!(load_after(&|| write_capture(&home, &home.project, "probe", json!({}))).origin, Origin::Probe);
    assert_eq!(
        load_after(&|| write_capture(&home, &home.project, "ses_one", json!({ "prompted": 1 }))).session.id,
        "ses_one"
    );
    assert_eq!(
        load_after(&|| write_capture(&home, &home.project, "ses_sub", json!({ "parent": "ses_one" }))).subagents.len(),
        1
    );
    assert_eq!(
        load_after(&|| write_capture(&home, &home.project, "ses_two", json!({ "prompted": 2 }))).session.id,
        "ses_two"
    );
    assert_eq!(
        load_after(&|| fs::remove_dir_all(home.get_locations().get_store_directory()).unwrap()).origin,
        Origin::Estimate
    );
}

#[test]
fn an_estimate_has_the_files_and_skills_that_opencode_would_send() {
    let home = create_database_home("tour-v1");
    execute_sql(&home, "UPDATE session SET directory = '/elsewhere'");
    home.write_file("widget/CLAUDE.md", "Hidden by AGENTS.md.");
    home.write_file("widget/docs/style.md", "Tabs.");
    home.write_file(
        "widget/opencode.json",
        r#"{ "instructions": ["docs/*.md", "AGENTS.md", "https://example.invalid/a.md"] }"#,
    );
    home.write_file(
        ".claude/skills/a/SKILL.md",
        "\u{feff}---\r\nname: folded\r\ndescription: >\r\n  Two\r\n  lines\r\n---\r\nBody",
    );
    home.write_file("widget/.agents/skills/b/SKILL.md", "---\nname: loose\ndescription: Use when: always\n---\n");
    home.write_file("widget/.agents/skills/c/SKILL.md", "No header.");

    let window = Inspector::new(SessionRepository::from_locations(home.get_locations()))
        .analyze_session(&build_query(&home, None))
        .unwrap()
        .build_window(None)
        .unwrap();
    let list_sources = |category| {
        let items = window.entries.iter().map(|entry| &entry.item).filter(move |item| item.category == category);
        items
            .filter_map(|item| Some(item.source.name.as_ref()?.replace(home.path.to_str().unwrap(), "~")))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        list_sources(Category::Instructions),
        ["~/.config/opencode/AGENTS.md", "~/widget/AGENTS.md", "~/widget/docs/style.md"]
    );
    assert_eq!(list_sources(Category::Skills), ["folded", "loose", "release"]);
    let count_matches = |text: &str| window.entries.iter().filter(|entry| entry.item.text.contains(text)).count();
    assert_eq!((count_matches("Two lines"), count_matches("when: always")), (1, 1));
    assert!(
        window.step.is_estimated() && (6000..8000).contains(&window.step.get_used_tokens()),
        "{}",
        window.step.get_used_tokens()
    );
    assert_eq!(window.step.settings.model.get_window(), Some(200_000));
}

#[test]
fn in_memory_repository_loads_its_latest_top_level_session() {
    let create_conversation = |id: &str, parent: Option<&str>, prompted| Conversation {
        session: Session { id: id.to_owned(), parent: parent.map(str::to_owned), prompted, ..Session::default() },
        ..Conversation::default()
    };
    let mut repository = SessionRepository::from_conversations(vec![
        create_conversation("old", None, 1),
        create_conversation("new", None, 2),
        create_conversation("sub", Some("new"), 3),
    ]);
    let loaded = repository.load_conversation(&SessionQuery::default()).unwrap();
    assert_eq!((loaded.session.id.as_str(), list_ids(&loaded.subagents)), ("new", vec!["sub"]));
    assert_eq!(
        repository
            .load_conversation(&SessionQuery { session: Some("s".into()), ..SessionQuery::default() })
            .unwrap()
            .session
            .id,
        "sub"
    );
    assert!(!repository.has_changed() && repository.get_locations().is_none());
}
