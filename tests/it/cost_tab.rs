//! The Cost tab, driven by key events, and the printed report of `cost`.

use std::fs;
use std::ops::ControlFlow;
use std::time::Duration;

use context_view::analysis::Analysis;
use context_view::analysis::cost::{CostQuery, Grouping, Period, Since};
use context_view::model::Conversation;
use context_view::session::{CostScanner, CostScope, SessionLoader, SessionQuery, SessionRepository};
use context_view::storage::demo;
use context_view::view::cost::{self, CostContext};
use context_view::view::{RenderOptions, text};
use regex::Regex;

use crate::pane::Pane;
use crate::screens::{create_hostile_conversation, is_sanitized};
use crate::support::{Home, SESSION_ID};

fn create_render_options() -> RenderOptions {
    // All recordings start at the same time.
    RenderOptions { now: demo::load_latest_session().updated, ..RenderOptions::default() }
}

fn open_local_pane(home: &Home) -> Pane {
    let query = SessionQuery { session: None, directory: home.project.clone() };
    Pane::new(SessionRepository::from_locations(home.get_locations()), query, create_render_options(), (100, 40))
}

fn open_pane(conversations: Vec<Conversation>) -> Pane {
    let repository = SessionRepository::from_conversations(conversations);
    Pane::new(repository, SessionQuery::default(), create_render_options(), (100, 40))
}

/// Removes the stored cost, as a subscription does.
fn clear_billed_cost(conversation: &mut Conversation) {
    conversation.requests.iter_mut().flat_map(|request| &mut request.reply).for_each(|reply| reply.cost = Some(0.0));
}

/// The amounts in dollars in `text`, without the signed ones.
fn list_dollar_amounts(text: &str) -> Vec<f64> {
    let pattern = Regex::new(r" \$(\d+\.\d+)").unwrap();
    pattern.captures_iter(text).map(|captures| captures[1].parse().unwrap()).collect()
}

#[test]
fn enter_descends_from_a_source_to_an_item_and_escape_restores_each_level() {
    let (mut pane, mut screens) = (Pane::from_demo(80, 30), Vec::new());
    pane.press_keys("5");
    for row in ["Tool output: read", "src/auth/session.ts", "Fix login redirect", "Request 5"] {
        screens.push(pane.select_row(row).assert_lacks("import").get_screen_text());
        pane.press_keys("Enter");
    }
    pane.assert_shows("read src/auth/session.ts").assert_shows("import");
    for expected in screens.into_iter().rev() {
        assert_eq!(pane.press_keys("Esc").get_screen_text(), expected);
    }
}

#[test]
fn a_level_totals_the_row_that_was_opened() {
    let mut pane = Pane::from_demo(100, 40);
    pane.press_keys("5");
    for _ in 0..3 {
        let expected = list_dollar_amounts(&pane.get_selected_row())[0];
        pane.press_keys("Enter").assert_shows(&format!("billed ${expected:.2}"));
        if pane.get_selected_row().contains("Request") {
            return;
        }
    }
    panic!("three levels did not reach the requests:\n{}", pane.get_screen_text());
}

#[test]
fn the_cache_breaker_grew_most_and_its_request_shows_the_change() {
    let mut pane = Pane::from_demo(100, 40);
    pane.press_keys("5").assert_shows("Grew most: Plugin git-context").assert_shows("first seen on Dec 21");
    pane.select_row("git-context").press_keys("Enter").select_row("Fix login redirect").press_keys("Enter");
    assert!(pane.get_selected_row().contains("Request 11"));
    pane.press_keys("Enter").assert_shows("Current branch: fix/login-redirect");
    pane.press_keys("Esc d").assert_shows("plugin git-context changed its text");
}

#[test]
fn keys_change_the_grouping_the_period_the_scope_and_the_filter() {
    let mut pane = Pane::from_demo(100, 40);
    pane.press_keys("5 b b b").assert_shows("pnpm test").press_keys("Enter").assert_shows("storefront ▸ pnpm");
    pane.press_keys("Esc b").search_text("AUTH/").assert_shows("src/auth/login.ts").assert_lacks("openapi.yaml");
    pane.press_keys("Esc").assert_shows("openapi.yaml").press_keys("B B B B B").assert_shows("Expire idle sessions");
    pane.press_keys("P").assert_shows("last 7 days").assert_lacks("Expire idle sessions");
    pane.press_keys("[ [").assert_shows("7 days to Dec 21").assert_shows("Expire idle sessions");
    pane.press_keys("] ] ]").assert_shows("last 7 days").press_keys("p p p").assert_shows("all time");
    pane.press_keys("a").assert_shows("All projects").press_keys("a").assert_shows("storefront");
}

#[test]
fn a_wide_terminal_shows_the_next_level_beside_the_list() {
    let mut pane = Pane::from_demo(200, 40);
    pane.press_keys("5").select_row("Tool output: bash").assert_shows("pnpm test");
    pane.select_row("Tool output: read").assert_shows("openapi.yaml").assert_lacks("pnpm test");
}

#[test]
fn a_list_price_is_never_shown_as_billed() {
    let mut conversations = demo::load_history();
    conversations.iter_mut().for_each(clear_billed_cost);
    let mut pane = open_pane(conversations);
    pane.press_keys("5").assert_shows("nothing billed").assert_shows("ranked by list price, which is not money paid");
    pane.assert_lacks("billed $").assert_lacks("billed per").assert_shows("at list price, first seen");
    pane.press_keys("m").assert_shows("Ranked by tokens").press_keys("m").assert_shows("list price per day");
}

#[test]
fn a_partly_billed_history_shows_both_prices_and_ranks_by_either() {
    let mut conversations = demo::load_history();
    conversations[2..].iter_mut().for_each(clear_billed_cost);
    let mut pane = open_pane(conversations);
    assert!(pane.press_keys("5 B").get_selected_row().contains("Fix login redirect"));
    assert_eq!(list_dollar_amounts(&pane.get_selected_row()), [2.70, 2.70]);
    assert!(pane.press_keys("m g").assert_shows("Ranked by list price").get_selected_row().contains("Audit routes"));
    assert_eq!(list_dollar_amounts(&pane.get_selected_row())[0], 0.0);
}

#[test]
fn a_first_scan_shows_progress_and_partial_rows_without_a_comparison() {
    let mut pane = Pane::from_demo(100, 40);
    (pane.deferred_cost_jobs, pane.cost_loader.progress_interval) = (Some(Vec::new()), Duration::ZERO);
    let job = pane.press_keys("5").assert_shows("Reading sessions").deferred_cost_jobs.take().unwrap().remove(0);
    let mut events = pane.run_cost_job(&job);
    let last_event = events.pop().unwrap();
    events.into_iter().for_each(|event| pane.send_event(event));
    pane.assert_shows("of 29 sessions").assert_lacks("Grew most").select_row("Tool output: read");
    pane.send_event(last_event);
    assert!(pane.assert_lacks("of 29 sessions").assert_shows("Grew most").get_selected_row().contains("output: read"));
}

#[test]
fn the_outcome_of_a_superseded_job_is_dropped() {
    let mut pane = Pane::from_demo(100, 40);
    pane.deferred_cost_jobs = Some(Vec::new());
    let jobs = pane.press_keys("5 B").deferred_cost_jobs.replace(Vec::new()).unwrap();
    let [source_job, session_job] = &jobs[..] else { panic!("{jobs:?}") };
    pane.run_cost_job(source_job).into_iter().for_each(|event| pane.send_event(event));
    pane.assert_shows("Reading sessions").assert_lacks("Tool output");
    pane.run_cost_job(session_job).into_iter().for_each(|event| pane.send_event(event));
    pane.assert_shows("Sign-in loops on Safari").press_keys("j k 1 5");
    assert_eq!(pane.deferred_cost_jobs, Some(Vec::new()));
}

#[test]
fn a_preview_does_not_open_after_the_user_has_moved_on() {
    let mut pane = Pane::from_demo(100, 40);
    pane.press_keys("5").select_row("git-context").press_keys("Enter Enter").deferred_cost_jobs = Some(Vec::new());
    let job = pane.press_keys("Enter 1").deferred_cost_jobs.take().unwrap().remove(0);
    let expected = pane.get_screen_text();
    pane.run_cost_job(&job).into_iter().for_each(|event| pane.send_event(event));
    assert_eq!(pane.get_screen_text(), expected);
}

#[test]
fn a_new_request_updates_the_tab_and_keeps_the_selection() {
    let home = Home::from_fixture("tour-v2").without_database();
    let log = home.get_capture_directory().join(format!("{SESSION_ID}.log"));
    let full_log = fs::read(&log).unwrap();
    let last_request_offset = full_log.windows(9).rposition(|bytes| bytes == b" request ").unwrap() - 9;
    fs::write(&log, &full_log[..last_request_offset]).unwrap();
    let mut pane = open_local_pane(&home);
    pane.press_keys("5 b").select_row("Tool output").assert_lacks("Media").assert_lacks("MARK");
    fs::write(&log, full_log).unwrap();
    pane.reload_session();
    assert!(pane.assert_shows("Media").get_selected_row().contains("Tool output"));
}

#[test]
fn the_tab_opens_without_a_session_and_offers_the_demo() {
    let home = Home::new_empty();
    let mut pane = open_local_pane(&home);
    pane.press_keys("5").assert_shows("No usage in this period").press_keys("d").assert_shows("git-context");
    pane.press_keys("f").assert_shows("widget").assert_lacks("git-context");
}

#[test]
fn the_printed_report_is_short_and_its_rows_sum_to_the_total() {
    let home = Home::new_empty();
    let report = home.run_text(&["demo", "cost", "--width", "80"]);
    insta::assert_snapshot!("printed_report", report);
    let table = report.split("\n\n").find(|section| section.starts_with("source")).unwrap();
    let (sum, expected) = (list_dollar_amounts(table).iter().sum::<f64>(), home.run_json(&["demo", "cost"]));
    assert!((sum - expected["billed"].as_f64().unwrap()).abs() < 0.005 * table.lines().count() as f64);
}

#[test]
fn every_printed_row_is_sanitized_and_fits_any_width() {
    let conversations = vec![create_hostile_conversation(), demo::load_history().remove(22)];
    let (mut scanner, options) =
        (CostScanner::new(SessionLoader::from_conversations(conversations)), create_render_options());
    let context = CostContext { scope: &CostScope::All, project: "/".as_ref(), options: &options };
    for (grouping, since) in Grouping::ALL.into_iter().zip([Since::DEFAULT, Since::All].into_iter().cycle()) {
        let query = CostQuery {
            grouping,
            period: Period::from_now(since, options.now, options.zone.clone()),
            filters: Vec::new(),
        };
        let report = scanner.scan_history(context.scope, &query, |_| ControlFlow::Continue(())).unwrap().unwrap();
        for width in 0..120 {
            for row in cost::build_report(context, &report, width) {
                let line: String = row.line.spans.iter().map(|span| &*span.content).collect();
                assert!(is_sanitized(&line) && text::measure_width(&line) <= width, "{grouping:?}, {width}: {line:?}");
            }
        }
    }
}

#[test]
fn each_derived_demo_session_has_a_unique_id_and_consistent_usage() {
    let conversations = demo::load_history();
    let ids = std::collections::BTreeSet::from_iter(conversations.iter().map(|conversation| &conversation.session.id));
    assert_eq!(ids.len(), conversations.len());
    for conversation in &conversations {
        let analysis = Analysis::new(conversation.clone().into(), &Default::default());
        let causes = analysis.steps.iter().filter_map(|step| Some(step.cache_break.as_ref()?.cause.get_id()));
        let unexplained = Vec::from_iter(causes.filter(|cause| !["changed", "expired", "compaction"].contains(cause)));
        assert!(unexplained.is_empty(), "{:?}: {unexplained:?}", conversation.session.title);
        assert_eq!(analysis.build_window(None).unwrap().warnings, []);
    }
}
