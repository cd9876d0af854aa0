//! TUI workflows, driven by key events.

use std::fs;

use context_view::model::{Part, PartKind};
use context_view::session::{SessionQuery, SessionRepository};
use context_view::storage::demo;
use context_view::tui::Effect;
use context_view::view::RenderOptions;

use crate::pane::Pane;
use crate::support::{Home, SESSION_ID};

fn open_pane(home: &Home) -> Pane {
    let query = SessionQuery { session: None, directory: home.project.clone() };
    Pane::new(SessionRepository::from_locations(home.get_locations()), query, RenderOptions::default(), (100, 40))
}

#[test]
fn content_is_shown_only_after_enter() {
    for name in ["tour-v1", "tour-v2"] {
        let home = Home::from_fixture(name);
        let mut pane = open_pane(&home);
        for keys in ["1", "2 c c", "3", "d", "4", "s"] {
            pane.press_keys(keys).assert_lacks("MARK");
        }
        pane.press_keys("1").select_row("User").press_keys("Enter").assert_shows("USERMARK");
    }
}

#[test]
fn escape_restores_each_cursor_position() {
    let mut pane = Pane::from_demo(80, 24);
    let usage = pane.select_row("Tool output").get_screen_text();
    let blocks = pane.press_keys("Enter j j j j j").get_screen_text();
    assert_ne!(blocks, usage);
    assert_eq!(pane.press_keys("Enter PgDn G Esc").get_screen_text(), blocks);
    assert_eq!(pane.press_keys("Esc").get_screen_text(), usage);
}

#[test]
fn the_map_has_196_cells_at_either_zoom() {
    let mut pane = Pane::from_demo(100, 40);
    for scale in ["Window 200k", "Fit 120k"] {
        let map: String =
            pane.assert_shows(scale).get_screen_text().lines().flat_map(|line| line.chars().take(30)).collect();
        assert_eq!(map.matches(['■', '◧', '▦', '⛶', '⛝']).count(), 196);
        pane.press_keys("z");
    }
}

#[test]
fn first_click_selects_and_second_click_opens() {
    let mut pane = Pane::from_demo(100, 40);
    let row = pane.get_screen_text().lines().position(|line| line.contains("Instructions")).unwrap() as u16;
    assert!(pane.click_cell(40, row).get_selected_row().contains("Instructions"));
    pane.click_cell(40, row).assert_shows("3 blocks").click_cell(14, 0).assert_shows("TOTAL");
}

#[test]
fn cache_break_opens_its_changed_lines() {
    let mut pane = Pane::from_demo(120, 36);
    pane.press_keys("3 n").assert_shows("plugin git-context changed its text");
    pane.press_keys("d Enter")
        .assert_shows("-Current branch: main")
        .assert_shows("+Current branch: fix/login-redirect");
}

#[test]
fn content_dropped_by_compaction_is_readable() {
    let home = Home::from_fixture("compaction-v2");
    let mut pane = open_pane(&home);
    pane.press_keys("3")
        .select_row("≈")
        .press_keys("d")
        .assert_shows("reached")
        .select_row("Tool output")
        .press_keys("Enter")
        .assert_shows("PART0MARK");
}

#[test]
fn past_request_is_labelled_and_one_key_returns_to_the_latest() {
    let mut pane = Pane::from_demo(100, 30);
    pane.press_keys("3 g Enter").assert_shows("Past: request 1 of").assert_lacks("Tool output");
    pane.press_keys("] 2").assert_shows("Past: request 2 of").press_keys("L").assert_lacks("Past");
}

#[test]
fn initial_filter_hides_later_items_and_marking_shows_the_saving() {
    let mut pane = Pane::from_demo(100, 50);
    pane.press_keys("2")
        .assert_shows("src/auth/AGENTS.md")
        .press_keys("i")
        .assert_shows("Initial")
        .assert_lacks("src/auth/AGENTS.md")
        .press_keys("i");
    let row = pane.select_row("MCP github").get_selected_row();
    let size = row.split_whitespace().find(|word| word.starts_with('≈')).unwrap();
    pane.press_keys("Space")
        .assert_shows("Without 45 marked")
        .assert_shows(&format!("saves {size}"))
        .press_keys("x")
        .assert_lacks("Without");
}

#[test]
fn one_key_copies_a_fix() {
    let mut pane = Pane::from_demo(100, 40);
    pane.press_keys("4").select_row("github").press_keys("y");
    let [Effect::CopyText(text)] = &pane.effects[..] else { panic!("{:?}", pane.effects) };
    let copied: serde_json::Value = serde_json::from_str(text).unwrap();
    assert_eq!(copied, serde_json::json!({ "permission": { "github_*": "deny" } }));
}

#[test]
fn picker_filters_and_opens_a_subagent() {
    Pane::from_demo(100, 30)
        .press_keys("s")
        .search_text("trace")
        .press_keys("G Enter")
        .assert_shows("Subagent")
        .assert_lacks("MCP tools");
}

#[test]
fn a_search_opens_at_the_match_inside_a_huge_line() {
    let mut conversation = demo::load_conversations().remove(0);
    let last = conversation.parts.iter().rposition(|part| part.kind == PartKind::Result).unwrap();
    let text = format!("{} NEEDLE {}", "x".repeat(9_000_000), "y".repeat(1_000_000));
    conversation.parts[last] = Part { text: text.into(), ..(*conversation.parts[last]).clone() }.into();
    let mut pane = Pane::new(
        SessionRepository::from_conversations(vec![conversation]),
        SessionQuery::default(),
        RenderOptions::default(),
        (80, 24),
    );
    pane.search_text("needle")
        .assert_shows("in 1 item")
        .press_keys("Enter")
        .assert_shows("NEEDLE")
        .press_keys("G")
        .assert_shows("100%")
        .press_keys("N")
        .assert_shows("NEEDLE");
}

#[test]
fn a_live_update_keeps_the_selection() {
    let home = Home::from_fixture("tour-v2").without_database();
    let log = home.get_capture_directory().join(format!("{SESSION_ID}.log"));
    let full_log = fs::read(&log).unwrap();
    let last_request_offset = full_log.windows(9).rposition(|bytes| bytes == b" request ").unwrap() - 9;
    fs::write(&log, &full_log[..last_request_offset]).unwrap();
    let mut pane = open_pane(&home);
    pane.select_row("Tool output").assert_lacks("Media");
    fs::write(&log, full_log).unwrap();
    pane.reload_session();
    assert!(pane.assert_shows("Media").get_selected_row().contains("Tool output"));
}

#[test]
fn empty_state_names_the_cause_and_offers_the_demo() {
    let home = Home::new_empty();
    let mut pane = open_pane(&home);
    pane.assert_shows("has not been run here")
        .assert_shows("context-view install")
        .press_keys("d")
        .assert_shows("Fix login redirect");
    pane.press_keys("f p").assert_shows("Probing");
    assert_eq!(pane.effects, [Effect::StartProbe]);
}

#[test]
fn degraded_view_is_labelled_and_names_the_fix() {
    let home = Home::from_fixture("tour-v1").without_store();
    open_pane(&home)
        .assert_shows("[Degraded: the plugin is not installed] Run: context-view install")
        .assert_shows("Tool output");
}
