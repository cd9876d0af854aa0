//! Sessions read from opencode's database, with and without a capture.

use std::fs;
use std::sync::Arc;

use context_view::analysis::Window;
use context_view::model::{
    Category, ChargeKind, CompactionTrigger, Conversation, DegradedReason, Limit, Origin, PartKind, RequestKind,
};
use context_view::session::{Inspector, Scope, SessionRepository};
use rusqlite::Connection;
use serde_json::json;

use crate::capture::{build_query, list_sent_texts, load_conversation};
use crate::support::{Home, SESSION_ID, SUBAGENT_ID, read_billed_usage};

const TOUR_FIXTURES: [&str; 2] = ["tour-v1", "tour-v2"];

/// A fixture as if the plugin had never been installed.
pub fn create_database_home(name: &str) -> Home {
    Home::from_fixture(name).without_store()
}

pub fn execute_sql(home: &Home, sql: &str) {
    Connection::open(home.get_database_path()).unwrap().execute_batch(sql).unwrap();
}

fn get_table_names(name: &str) -> (&'static str, &'static str) {
    if name.ends_with("v1") { ("session", "message") } else { ("session_v2", "session_message") }
}

fn build_window(home: &Home) -> Window {
    Inspector::new(SessionRepository::from_locations(home.get_locations()))
        .analyze_session(&build_query(home, None))
        .unwrap()
        .build_window(None)
        .unwrap()
}

fn has_sent_text(conversation: &Conversation, request: usize, text: &str) -> bool {
    list_sent_texts(conversation)[request].iter().any(|part| part.contains(text))
}

fn get_reply_message_id(conversation: &Conversation, request: usize) -> String {
    conversation.requests[request].reply.as_ref().unwrap().message.clone().unwrap()
}

#[test]
fn total_matches_the_provider_and_each_marker_has_its_category() {
    let markers = [
        ("USERMARK", Category::User),
        ("AGENTMARK", Category::Agent),
        ("LASTREPLYMARK", Category::Agent),
        ("THINKMARK", Category::Thinking),
        ("CALLMARK", Category::ToolCalls),
        ("// OUTPUTMARK", Category::ToolOutput),
        ("MCPOUTPUTMARK", Category::ToolOutput),
        ("SKILLBODYMARK", Category::Skills),
        ("SKILLLISTMARK", Category::Skills),
        ("NESTEDRULESMARK", Category::Instructions),
        ("PROJECTRULESMARK", Category::Instructions),
        ("GLOBALRULESMARK", Category::Instructions),
    ];
    for name in TOUR_FIXTURES {
        let window = build_window(&create_database_home(name));
        let last = read_billed_usage(name).pop().unwrap();
        assert_eq!((window.step.get_used_tokens(), window.step.is_estimated()), (last.input + last.output, false));
        assert_eq!(window.warnings, []);
        let find_categories = |marker: &str| -> Vec<Category> {
            let entries = window.entries.iter().filter(|entry| entry.item.text.to_uppercase().contains(marker));
            entries.map(|entry| entry.item.category).collect()
        };
        for (marker, category) in markers {
            assert_eq!(find_categories(marker), [category], "{name} {marker}");
        }
        assert!(find_categories("CHILDMARK").is_empty() && find_categories("CANARY").is_empty());
    }
}

#[test]
fn each_step_is_a_request_and_a_subagent_has_its_own_window() {
    for name in TOUR_FIXTURES {
        let home = create_database_home(name);
        let (parent, mut billed_usages) = (load_conversation(&home, None).unwrap(), read_billed_usage(name));
        let child_usage = billed_usages.remove(4);
        let usages = parent.requests.iter().map(|request| request.reply.as_ref().unwrap().usage.unwrap());
        let reported: Vec<_> = usages.map(|usage| (usage.sum_input(), u64::from(usage.cache_read))).collect();
        assert_eq!(reported, billed_usages.iter().map(|billed| (billed.input, billed.cached)).collect::<Vec<_>>());
        assert_eq!(
            (parent.origin, parent.degraded.clone()),
            (Origin::Database, Some(DegradedReason::PluginNotInstalled))
        );

        let compute_cost = |billed: &crate::support::BilledUsage| {
            (3.0 * (billed.input - billed.cached) as f64 + 0.3 * billed.cached as f64 + 15.0 * billed.output as f64)
                / 1e6
        };
        let (kinds, costs): (Vec<_>, Vec<_>) =
            parent.charges.iter().map(|charge| (charge.kind, charge.cost.unwrap())).unzip();
        assert_eq!(kinds, Vec::from_iter(name.contains("v2").then_some(ChargeKind::Title)), "{name}");
        let step_cost = parent.session.cost.unwrap() - costs.iter().sum::<f64>();
        assert!((step_cost - billed_usages.iter().map(compute_cost).sum::<f64>()).abs() < 1e-9);
        let [child] = &parent.subagents[..] else { panic!("{name} has one subagent") };
        assert_eq!(
            (child.id.as_str(), child.used, child.window),
            (SUBAGENT_ID, Some(child_usage.input + child_usage.output), Some(200_000))
        );

        let image = parent.parts.iter().find_map(|part| part.media.as_ref()).unwrap();
        assert_eq!((image.width, image.height), (Some(640), Some(480)));
    }
}

#[test]
fn compaction_drops_the_same_reads_as_opencode() {
    for (name, keeps_last_read) in [("compaction-v1", true), ("compaction-v2", false)] {
        let conversation = load_conversation(&create_database_home(name), None).unwrap();
        let kinds: Vec<_> =
            conversation.requests.iter().map(|request| request.kind == RequestKind::Compaction).collect();
        assert_eq!(kinds, read_billed_usage(name).iter().map(|billed| billed.kind == "compaction").collect::<Vec<_>>());
        let last = kinds.len() - 1;
        let reply = conversation.requests[last - 1].reply.as_ref().unwrap();
        assert_eq!(
            (reply.trigger, reply.first_kept_message.is_some()),
            (Some(CompactionTrigger::Auto), keeps_last_read)
        );
        assert_eq!(conversation.parts[reply.parts[0]].kind, PartKind::Summary);
        assert!(
            has_sent_text(&conversation, last - 2, "PART0MARK") && !has_sent_text(&conversation, last, "PART3MARK")
        );
        assert!(
            has_sent_text(&conversation, last, "SUMMARYMARK") && has_sent_text(&conversation, last, "PROJECTRULESMARK")
        );
        assert_eq!(has_sent_text(&conversation, last, "PART4MARK"), keeps_last_read);
    }
}

#[test]
fn pruned_output_is_absent_from_later_requests() {
    let home = create_database_home("tour-v1");
    let cleared_time = load_conversation(&home, None).unwrap().requests[5].time - 1;
    execute_sql(
        &home,
        &format!(
            "UPDATE part SET data = json_set(data, '$.state.time.compacted', {cleared_time}) WHERE data ->> 'tool' = 'read'"
        ),
    );
    let conversation = load_conversation(&home, None).unwrap();
    assert!(has_sent_text(&conversation, 4, "// OUTPUTMARK") && !has_sent_text(&conversation, 5, "// OUTPUTMARK"));
    assert!(has_sent_text(&conversation, 5, "[Old tool result content cleared]"));
    assert_eq!(conversation.parts.iter().filter(|part| part.pruned).count(), 1);
}

#[test]
fn revert_removes_its_turn() {
    for name in TOUR_FIXTURES {
        let captured = Home::from_fixture(name);
        for home in [captured, create_database_home(name)] {
            let original = load_conversation(&home, None).unwrap();
            let prompt = original.parts.iter().find(|part| part.text.contains("this picture")).unwrap();
            execute_sql(
                &home,
                &format!(
                    "UPDATE {} SET revert = '{}'",
                    get_table_names(name).0,
                    json!({ "messageID": prompt.message })
                ),
            );
            let reverted = load_conversation(&home, None).unwrap();
            assert_eq!((reverted.origin, &reverted.requests[..]), (original.origin, &original.requests[..5]));
            let listed = SessionRepository::from_locations(home.get_locations())
                .list_sessions(&home.project, Scope::Project)
                .unwrap()
                .sessions;
            assert_eq!(listed[0].used, Some(build_window(&home).step.get_used_tokens()));
        }
    }
}

#[test]
fn fork_cost_excludes_inherited_requests() {
    let home = create_database_home("tour-v1");
    let source = load_conversation(&home, None).unwrap();
    execute_sql(
        &home,
        &format!("UPDATE session SET time_created = {} WHERE id = '{SESSION_ID}'", source.requests[5].time - 1),
    );
    let fork = load_conversation(&home, None).unwrap();
    assert_eq!(
        fork.requests.iter().map(|request| request.inherited).collect::<Vec<_>>(),
        [true, true, true, true, true, false]
    );
    assert_eq!(fork.session.cost, source.requests[5].reply.as_ref().unwrap().cost);
    let listed = SessionRepository::from_locations(home.get_locations())
        .list_sessions(&home.project, Scope::Project)
        .unwrap()
        .sessions;
    assert!((listed[0].cost.unwrap() - fork.session.cost.unwrap()).abs() < 1e-9);
}

fn insert_cached_catalog(home: &Home, key: &str, body: &str) {
    let value = json!({ "body": body });
    execute_sql(
        home,
        &format!("INSERT INTO kv (key, value, time_created, time_updated) VALUES ('{key}', '{value}', 0, 0)"),
    );
}

#[test]
fn limits_come_from_the_config_with_the_cached_catalog_as_fallback() {
    let limit = json!({ "context": 400_000, "input": 272_000, "output": 128_000 });
    let build_catalog =
        |cost| json!({ "lab": { "models": { "claude-sonnet-4-5": { "limit": limit, "cost": cost } } } }).to_string();
    for name in TOUR_FIXTURES {
        let home = create_database_home(name);
        let load_model = || load_conversation(&home, None).unwrap().requests[0].settings.model.clone();
        home.write_file(".config/opencode/opencode.json", "{}");
        assert_eq!((load_model().get_window(), load_model().price), (None, None));

        if name.ends_with("v1") {
            home.write_file(".cache/opencode/models.json", build_catalog(json!({ "input": 2, "cache_read": 0.5 })));
        } else {
            let cost = json!({ "text": { "input": { "price": 2, "cache": { "read": 0.5 } } } });
            insert_cached_catalog(&home, "models-dev:v2:catalog", &build_catalog(cost));
        }
        assert_eq!(load_model().limit, Limit { context: 400_000, input: 272_000, output: 128_000 });
        assert_eq!(load_model().price.map(|price| (price.base.input, price.base.cache_read)), Some((2.0, 0.5)));

        let models = json!({ "lab": { "models": { "claude-sonnet-4-5": { "limit": { "context": 128_000 } } } } });
        let key = if name.ends_with("v1") { "provider" } else { "providers" };
        home.write_file("widget/opencode.jsonc", json!({ key: models, "compaction": { "auto": false } }).to_string());
        assert_eq!(load_model().limit, Limit { context: 128_000, input: 272_000, output: 128_000 });
        assert_eq!(load_conversation(&home, None).unwrap().requests[0].settings.compaction.auto, Some(false));
    }
}

#[test]
fn newer_catalog_key_takes_precedence() {
    let home = create_database_home(TOUR_FIXTURES[1]);
    home.write_file(".config/opencode/opencode.json", "{}");
    for (key, context) in [("models-dev:catalog", 300_000), ("models-dev:v2:catalog", 400_000)] {
        let body = json!({ "lab": { "models": { "claude-sonnet-4-5": { "limit": { "context": context } } } } });
        insert_cached_catalog(&home, key, &body.to_string());
        assert_eq!(load_conversation(&home, None).unwrap().requests[0].settings.model.limit.context, context);
    }
}

#[test]
fn commit_in_the_wal_is_detected_and_read() {
    for name in TOUR_FIXTURES {
        let home = create_database_home(name);
        let mut repository = SessionRepository::from_locations(home.get_locations());
        let before = repository.load_conversation(&build_query(&home, None)).unwrap();
        assert!(!repository.has_changed());
        assert_eq!(fs::read_dir(home.get_locations().data).unwrap().count(), 1, "a read must create no file");

        let (connection, messages) = (Connection::open(home.get_database_path()).unwrap(), get_table_names(name).1);
        for output in [11, 12] {
            let assignments =
                format!("data = json_set(data, '$.tokens.output', {output}), time_updated = time_updated + 1");
            connection
                .execute(
                    &format!("UPDATE {messages} SET {assignments} WHERE id = ?"),
                    [get_reply_message_id(&before, 5)],
                )
                .unwrap();
            repository.list_sessions(&home.project, Scope::All).unwrap();
            assert!(repository.has_changed());
            let after = repository.load_conversation(&build_query(&home, None)).unwrap();
            assert!(!repository.has_changed());
            assert_eq!(after.requests[5].reply.as_ref().unwrap().usage.unwrap().output, output);
            assert!(
                after.parts.len() == before.parts.len()
                    && before
                        .parts
                        .iter()
                        .zip(&after.parts)
                        .all(|(old_part, new_part)| Arc::ptr_eq(old_part, new_part))
            );
        }
    }
}

#[test]
fn incomplete_step_is_a_request_without_a_reply() {
    for name in TOUR_FIXTURES {
        let home = create_database_home(name);
        let last = get_reply_message_id(&load_conversation(&home, None).unwrap(), 5);
        let assignments = "data = json_remove(data, '$.time.completed', '$.tokens', '$.finish')";
        execute_sql(&home, &format!("UPDATE {} SET {assignments} WHERE id = '{last}'", get_table_names(name).1));
        let conversation = load_conversation(&home, None).unwrap();
        assert!(conversation.requests[5].reply.is_none() && has_sent_text(&conversation, 5, "this picture"));
        assert_eq!(
            conversation.session.used,
            conversation.requests[4].reply.as_ref().unwrap().usage.map(|usage| usage.sum_total())
        );
    }
}

#[test]
fn malformed_rows_become_unknown_parts() {
    let home = create_database_home("tour-v2");
    execute_sql(
        &home,
        r"UPDATE session_message SET data = replace(data, 'USERMARK', 'USERMARK\ud83d') WHERE type = 'user'",
    );
    execute_sql(&home, "UPDATE session_message SET type = 'hologram' WHERE type = 'synthetic'");
    execute_sql(&home, "UPDATE session_message SET data = '{ torn' WHERE data LIKE '%All read.%'");
    let conversation = load_conversation(&home, None).unwrap();
    assert!(has_sent_text(&conversation, 0, "USERMARK\u{fffd}"));
    let unknown = conversation.parts.iter().filter(|part| part.kind == PartKind::Unknown);
    assert_eq!(unknown.map(|part| part.name.as_deref().unwrap()).collect::<Vec<_>>(), ["hologram", "assistant"]);
    assert!(conversation.warnings[0].to_string().starts_with("rows that opencode 2."), "{:?}", conversation.warnings);
}

#[test]
fn unreadable_database_reports_the_cause_and_the_capture_still_loads() {
    type InjectFault = fn(&Home) -> Option<Connection>;
    let cases: [(&str, InjectFault); 3] = [
        ("is locked", |home| {
            let connection = Connection::open(home.get_database_path()).unwrap();
            connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE; UPDATE session_v2 SET title = 'Mine'").unwrap();
            Some(connection)
        }),
        ("is corrupt", |home| fs::write(home.get_database_path(), [7; 4096]).map(|()| None).unwrap()),
        ("does not know, table session_v3, migration 2", |home| {
            execute_sql(home, "ALTER TABLE session_v2 RENAME TO session_v3");
            None
        }),
    ];
    for (cause, inject_fault) in cases {
        let home = Home::from_fixture("tour-v2");
        let lock = inject_fault(&home);
        let captured = load_conversation(&home, None).unwrap();
        assert!(
            captured.origin == Origin::Capture && captured.warnings[0].to_string().contains(cause),
            "{:?}",
            captured.warnings
        );

        let home = home.without_store();
        let mut repository = SessionRepository::from_locations(home.get_locations());
        assert!(repository.load_conversation(&build_query(&home, None)).unwrap_err().to_string().contains(cause));
        assert!(repository.list_sessions(&home.project, Scope::All).unwrap_err().to_string().contains(cause));
        assert!(!repository.has_changed());
        if let Some(lock) = lock {
            drop(lock);
            assert!(repository.has_changed());
            assert_eq!(
                repository.load_conversation(&build_query(&home, None)).unwrap().session.title.as_deref(),
                Some("Mine")
            );
        }
    }
}

#[test]
fn the_database_and_the_capture_of_one_run_agree() {
    for name in ["tour-v1", "tour-v2", "compaction-v1", "compaction-v2", "cache-break-v1", "cache-break-v2"] {
        let [captured, stored] =
            [Home::from_fixture(name), create_database_home(name)].map(|home| load_conversation(&home, None).unwrap());
        assert_eq!(
            (captured.origin, captured.uncaptured.request_count, &captured.warnings[..]),
            (Origin::Capture, 0, &[][..])
        );
        let summarize_requests = |conversation: &Conversation| {
            let mut parts = Vec::new();
            let requests = conversation.requests.iter().map(|request| {
                request.splices.iter().for_each(|splice| drop(splice.apply_to(&mut parts)));
                let reply = request.reply.as_ref().unwrap();
                let messages = parts
                    .iter()
                    .chain(&reply.parts)
                    .map(|&id| &conversation.parts[id])
                    .filter(|part| !part.kind.is_preamble());
                // The database reader omits the introductory sentence of a 2.x summary.
                let messages = messages.map(|part| {
                    (part.kind, part.call.clone(), (part.kind != PartKind::Summary).then(|| part.text.to_string()))
                });
                let model = &request.settings.model;
                (
                    request.kind,
                    reply.usage,
                    reply.message.clone(),
                    reply.first_kept_message.clone(),
                    model.clone(),
                    messages.collect::<Vec<_>>(),
                )
            });
            requests.collect::<Vec<_>>()
        };
        assert_eq!(summarize_requests(&captured), summarize_requests(&stored), "{name}");
    }
}

/// Truncates a fixture's log before its last record of `kind`.
fn truncate_log(home: &Home, kind: &str) {
    let file = home.get_capture_directory().join(SESSION_ID).with_extension("log");
    let log = fs::read(&file).unwrap();
    let mut starts = memchr::memrchr_iter(0xFF, &log);
    let start = starts.find(|start| log[start + 10..].starts_with(kind.as_bytes())).unwrap();
    fs::write(file, &log[..start]).unwrap();
}

#[test]
fn stale_capture_falls_back_to_the_database() {
    for (name, record_kind) in TOUR_FIXTURES.into_iter().flat_map(|name| [(name, "request"), (name, "reply")]) {
        let home = Home::from_fixture(name);
        home.write_file(home.get_locations().get_plugin_directory().join("index.js"), "");
        let original = load_conversation(&home, None).unwrap();
        let last = get_reply_message_id(&original, 5);
        truncate_log(&home, record_kind);
        if record_kind == "reply" {
            let future_time = jiff::Timestamp::now().as_millisecond().max(original.requests[5].time) + 60_000;
            let build_completion_sql = |time| {
                format!(
                    "UPDATE {} SET data = json_set(data, '$.time.completed', {time}) WHERE id = '{last}'",
                    get_table_names(name).1
                )
            };
            execute_sql(&home, &build_completion_sql(future_time));
            let live = load_conversation(&home, None).unwrap();
            assert_eq!((live.origin, live.uncaptured.request_count), (Origin::Capture, 0), "the reply may be pending");
            execute_sql(&home, &build_completion_sql(original.requests[5].time));
        }
        let loaded = load_conversation(&home, None).unwrap();
        assert_eq!(
            (loaded.origin, loaded.degraded.clone()),
            (Origin::Database, Some(DegradedReason::CaptureOutdated)),
            "{name} {record_kind}"
        );
        assert_eq!(loaded.session.used, original.session.used);
    }
}
