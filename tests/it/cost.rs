//! `cost`: its totals, groupings and periods. tests/live/cost.test.mjs compares its rows with ablations.

mod index;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use context_view::analysis::Analysis;
use context_view::analysis::cost::{
    CostQuery, CostRecord, CostReport, CostSource, Filter, Grouping, Period, ReportBuilder, RowKey, Since,
};
use context_view::model::Model;
use context_view::session::{CostScanner, CostScope, Inspector, SessionLoader, SessionQuery, SessionRepository};
use jiff::civil::date;
use jiff::tz::TimeZone;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Home, SESSION_ID};

const TRACES: [&str; 2] = ["glm-5-2-gpt-5-6", "ollama-minimax"];
const DAY_MS: i64 = 86_400_000;

/// The whole history, whatever today's date.
fn run_cost(home: &Home, args: &[&str]) -> Value {
    home.run_json(&[&["cost", "--since", "all", "--until", "2099-01-01"], args].concat())
}

fn list_rows(report: &Value) -> &[Value] {
    report["rows"].as_array().unwrap()
}

fn find_row<'a>(report: &'a Value, key: &str) -> Option<&'a Value> {
    list_rows(report).iter().find(|row| row["key"] == key)
}

fn sum_field(values: &[Value], field: &str) -> f64 {
    values.iter().filter_map(|value| value[field].as_f64()).sum()
}

#[track_caller]
fn assert_near(actual: &Value, expected: f64) {
    assert!((actual.as_f64().unwrap() - expected).abs() < 1e-9, "{actual}, expected {expected}");
}

fn execute_sql(home: &Home, sql: &str) {
    Connection::open(home.get_database_path()).unwrap().execute_batch(sql).unwrap();
}

/// Copies the 1.x session `SESSION_ID` to `SESSION_ID` + `suffix`, `day_count` days earlier.
fn copy_session(home: &Home, suffix: &str, day_count: i64) {
    let offset = day_count * DAY_MS;
    let shift_times = format!("time_created = time_created - {offset}, time_updated = time_updated - {offset}");
    for (table, id_column, assignments) in [
        ("session", "id", String::new()),
        ("message", "session_id", format!(", session_id = session_id || '{suffix}'")),
        (
            "part",
            "session_id",
            format!(", session_id = session_id || '{suffix}', message_id = message_id || '{suffix}'"),
        ),
    ] {
        let sql = format!(
            "CREATE TEMP TABLE copy AS SELECT * FROM {table} WHERE {id_column} = '{SESSION_ID}';
             UPDATE copy SET id = id || '{suffix}', {shift_times} {assignments}; INSERT INTO {table} SELECT * FROM copy"
        );
        execute_sql(home, &sql);
    }
    let assignment = format!(
        "data = json_replace(data, '$.state.time.compacted', (data ->> '$.state.time.compacted') - {offset},
         '$.tail_start_id', (data ->> 'tail_start_id') || '{suffix}')"
    );
    execute_sql(home, &format!("UPDATE part SET {assignment} WHERE session_id = '{SESSION_ID}{suffix}'"));
}

fn build_query(grouping: Grouping, filters: Vec<Filter>) -> CostQuery {
    CostQuery { grouping, period: Period::new(Since::All, date(2099, 1, 1), TimeZone::UTC), filters }
}

fn scan_history(scanner: &mut CostScanner, query: &CostQuery) -> CostReport {
    scanner.scan_history(&CostScope::All, query, |_| ControlFlow::Continue(())).unwrap().unwrap()
}

#[test]
fn every_grouping_sums_to_the_cost_of_the_sessions() {
    let homes = ["tour-v1", "tour-v2", "compaction-v1", "compaction-v2", "cache-break-v1", "cache-break-v2"]
        .into_iter()
        .flat_map(|name| [Home::from_fixture(name), Home::from_fixture(name).without_store()]);
    for home in homes.filter(|home| home.get_database_path().exists()) {
        let sessions = home.run_json(&["sessions"]);
        let (sessions, mut token_counts) = (sessions["sessions"].as_array().unwrap(), Vec::new());
        // The groupings that read no parts come first, so that both levels of the index are compared.
        for grouping in Grouping::ALL.into_iter().rev() {
            let report = run_cost(&home, &["--by", grouping.get_id()]);
            assert_eq!((&report["warnings"], &report["sessions"]), (&json!([]), &json!(sessions.len())));
            assert_near(&report["billed"], sum_field(sessions, "cost"));
            assert_near(&report["list_price"], sum_field(sessions, "cost"));
            for field in ["tokens", "billed", "list_price", "cache_miss"] {
                assert_near(&report[field], sum_field(list_rows(&report), field));
            }
            token_counts.push(report["tokens"].as_u64().unwrap());
        }
        assert!(token_counts.iter().all(|&count| count > 0 && count == token_counts[0]), "{token_counts:?}");
    }
}

#[test]
fn a_trace_has_the_reported_tokens_and_the_stored_cost() {
    for trace in TRACES.map(Home::read_trace) {
        let messages = trace["messages"].as_array().unwrap();
        let pointers = ["/input", "/output", "/reasoning", "/cache/read", "/cache/write"];
        let counts = messages.iter().flat_map(|message| pointers.map(|pointer| message["tokens"].pointer(pointer)));
        let expected: u64 = counts.flatten().filter_map(Value::as_u64).sum();
        let home = Home::from_trace(&trace);
        for grouping in ["model", "source"] {
            let report = run_cost(&home, &["--by", grouping]);
            assert_eq!(report["tokens"], expected);
            assert_near(&report["billed"], sum_field(messages, "cost"));
        }
    }
}

#[test]
fn category_shares_are_close_to_those_of_full_tokenization() {
    // At the first trace's model switch, the error of the estimates becomes unattributed tokens.
    for (name, max_difference) in TRACES.into_iter().zip([0.04, 0.01]) {
        let home = Home::from_trace(&Home::read_trace(name));
        let mut inspector = Inspector::new(SessionRepository::from_locations(home.get_locations()));
        let counted =
            inspector.analyze_session(&SessionQuery { session: None, directory: home.project.clone() }).unwrap();
        let uncounted = Analysis::new(Arc::clone(&counted.conversation), &Default::default());
        let mut differences: BTreeMap<RowKey, f64> = BTreeMap::new();
        for (analysis, sign) in [(&counted, 1.0), (&uncounted, -1.0)] {
            let mut builder = ReportBuilder::new(build_query(Grouping::Category, Vec::new()));
            let record = CostRecord::from_analysis(analysis, true, &mut Model::get_rates);
            builder.add_session(&analysis.conversation.session, &home.project, &record);
            let report = builder.build_report();
            for row in report.rows {
                *differences.entry(row.key).or_default() +=
                    sign * row.amount.tokens as f64 / report.total.tokens as f64;
            }
        }
        assert!(
            differences.len() > 5 && differences.values().all(|share| share.abs() < max_difference),
            "{name}: {differences:?}"
        );
    }
}

#[test]
fn a_breaker_gets_the_extra_cost_that_the_timeline_shows() {
    for name in ["cache-break-v1", "cache-break-v2"] {
        let home = Home::from_fixture(name);
        let timeline = home.run_json(&["timeline"]);
        let breaks: Vec<Value> =
            timeline["requests"].as_array().unwrap().iter().map(|row| row["cache_break"].clone()).collect();
        let (report, expected) = (run_cost(&home, &[]), sum_field(&breaks, "extra_cost"));
        assert!(expected > 0.001);
        assert_near(&find_row(&report, "clock").unwrap()["cache_miss"], expected);
        assert_near(&report["cache_miss"], expected);
    }
}

#[test]
fn a_subscription_has_a_list_price_and_nothing_billed() {
    let home = Home::from_fixture("compaction-v1").without_store();
    let expected = run_cost(&home, &[])["billed"].as_f64().unwrap();
    execute_sql(&home, "UPDATE session SET cost = 0; UPDATE message SET data = json_replace(data, '$.cost', 0)");
    let report = run_cost(&home, &[]);
    assert_near(&report["list_price"], expected);
    assert!(list_rows(&report).iter().all(|row| row["billed"] == 0.0));
    assert!(list_rows(&report).is_sorted_by_key(|row| -row["list_price"].as_f64().unwrap()));
}

#[test]
fn a_model_without_a_price_is_named_until_the_catalogue_has_one() {
    let home = Home::from_fixture("compaction-v1").without_store();
    execute_sql(
        &home,
        "UPDATE message SET data = json_replace(data, '$.cost', 0, '$.providerID', 'p', '$.modelID', 'm')",
    );
    let report = run_cost(&home, &[]);
    assert_eq!(report["warnings"], json!(["the list price omits models with no known price: p/m"]));
    let catalogue = json!({ "p": { "models": { "m": { "cost": { "input": 1, "output": 1, "cache_read": 1 } } } } });
    home.write_file(".cache/opencode/models.json", catalogue.to_string());
    let report = run_cost(&home, &[]);
    assert_eq!(report["warnings"], json!([]));
    assert_near(&report["list_price"], report["tokens"].as_f64().unwrap() / 1e6);
}

#[test]
fn a_fork_does_not_count_its_copies() {
    let home = Home::from_fixture("compaction-v1").without_store();
    let expected = run_cost(&home, &[]);
    copy_session(&home, "fork", 0);
    execute_sql(&home, &format!("UPDATE session SET time_created = time_created + {DAY_MS} WHERE id LIKE '%fork'"));
    assert_eq!(run_cost(&home, &[]), expected);
}

#[test]
fn a_period_is_compared_with_the_one_before_in_the_local_time_zone() {
    let home = Home::from_fixture("compaction-v1").without_store();
    let single = run_cost(&home, &["--by", "day"]);
    let (billed, day) = (single["billed"].as_f64().unwrap(), list_rows(&single)[0]["key"].as_str().unwrap());
    let run_week = || home.run_json(&["cost", "--since", "7d", "--until", day]);
    assert_eq!(run_week()["previous"], Value::Null);
    for (suffix, day_count) in [("a", 6), ("b", 7), ("c", 14)] {
        copy_session(&home, suffix, day_count);
    }
    let report = run_week();
    assert_eq!((&report["sessions"], &report["until"]), (&json!(2), &json!(day)));
    assert_near(&report["billed"], 2.0 * billed);
    assert_near(&report["previous"]["billed"], billed);
    let first_day = day.parse::<jiff::civil::Date>().unwrap() - jiff::Span::new().days(14);
    for row in list_rows(&report) {
        assert_near(&row["billed"], 2.0 * row["previous"]["billed"].as_f64().unwrap());
        assert_eq!(row["first_seen"], first_day.to_string());
    }

    // These zones are 24 hours apart, and share the index.
    let [west, east] = ["<-10>10", "<+14>-14"].map(|zone| {
        let args = ["cost", "--by", "day", "--json", "--until", "2099-01-01", "--session", SESSION_ID];
        let report: Value =
            serde_json::from_slice(&home.build_command().env("TZ", zone).args(args).output().unwrap().stdout).unwrap();
        report["rows"][0]["key"].as_str().unwrap().parse::<jiff::civil::Date>().unwrap()
    });
    assert_eq!(west.tomorrow().unwrap(), east);
}

#[test]
fn the_scope_is_the_project_unless_an_option_changes_it() {
    let home = Home::from_fixture("compaction-v1").without_store();
    ["child", "other"].iter().for_each(|suffix| copy_session(&home, suffix, 0));
    execute_sql(&home, &format!("UPDATE session SET parent_id = '{SESSION_ID}' WHERE id LIKE '%child'"));
    execute_sql(&home, "UPDATE session SET directory = '/elsewhere' WHERE id LIKE '%other'");
    let scopes = [&[][..], &["--all"], &["--dir", "/elsewhere"], &["--session", SESSION_ID]];
    assert_eq!(scopes.map(|args| run_cost(&home, args)["sessions"].as_u64().unwrap()), [2, 3, 1, 2]);
    assert!(find_row(&run_cost(&home, &["--all", "--by", "project"]), "/elsewhere").is_some());
}

#[test]
fn descending_from_a_source_to_its_requests_keeps_the_amount() {
    let home = Home::from_fixture("compaction-v2");
    let mut scanner = CostScanner::new(SessionLoader::from_locations(home.get_locations()));
    let source = RowKey::Source(CostSource::ToolOutput("read".into()));
    let mut filters = vec![Filter { grouping: Grouping::Source, key: source.clone() }];
    let sources = scan_history(&mut scanner, &build_query(Grouping::Source, Vec::new()));
    let mut expected = sources.rows.iter().find(|row| row.key == source).unwrap().amount;
    for grouping in [Grouping::File, Grouping::Session] {
        let report = scan_history(&mut scanner, &build_query(grouping, filters.clone()));
        assert_eq!(report.total.tokens, expected.tokens);
        filters.push(Filter { grouping, key: report.rows[0].key.clone() });
        expected = report.rows[0].amount;
    }
    let requests = scanner.list_requests(SESSION_ID, &build_query(Grouping::Session, filters.clone())).unwrap();
    assert_eq!(requests.iter().map(|request| request.amount.tokens).sum::<u64>(), expected.tokens);
    let shown = home.run_json(&["show", &requests[0].item.unwrap().to_string()]);
    let RowKey::File(path) = &filters[1].key else { panic!("{filters:?}") };
    assert!(path.ends_with(shown["item"]["path"].as_str().unwrap()), "{path}: {shown}");
}

#[test]
fn an_export_and_the_demo_need_no_index_file() {
    let (home, other_home) = (Home::from_fixture("cache-break-v2"), Home::new_empty());
    let file = home.path.join("export.json");
    home.run_text(&["export", "--with-content", file.to_str().unwrap()]);
    let report = run_cost(&other_home, &["--from", file.to_str().unwrap()]);
    assert_eq!(find_row(&report, "clock").unwrap(), find_row(&run_cost(&home, &[]), "clock").unwrap());
    assert!(other_home.run_json(&["demo", "cost"])["billed"].as_f64().unwrap() > 0.0);
    assert!(!other_home.path.join(".local").exists());
}

#[test]
fn invalid_options_name_their_cause() {
    for (args, expected) in [
        (&["--since", "12h"][..], "a span such as 7d"),
        (&["--since", "2027-02-01", "--until", "2027-01-01"], "is after the last day"),
        (&["--by", "week"], "possible values: source"),
        (&["--all", "--session", "a"], "cannot be combined"),
        (&["--request", "1"], "does not apply"),
    ] {
        let (code, _, stderr) = Home::new_empty().run_command(&[&["cost"], args].concat());
        assert!(code == 2 && stderr.contains(expected), "{args:?}: {stderr}");
    }
}
