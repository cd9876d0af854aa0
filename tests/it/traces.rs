//! Real sessions. The expected values are those that the provider reported.

use serde_json::Value;

use crate::support::Home;

/// opencode's meter after `message`; 0 without a report.
fn sum_meter(message: &Value) -> u64 {
    let pointers = ["/input", "/output", "/reasoning", "/cache/read", "/cache/write"];
    pointers.iter().filter_map(|pointer| message["tokens"].pointer(pointer)?.as_u64()).sum()
}

#[test]
fn used_equals_the_meter_at_every_reported_request() {
    for name in ["glm-5-2-gpt-5-6", "ollama-minimax"] {
        let trace = Home::read_trace(name);
        let timeline = Home::from_trace(&trace).run_json(&["timeline"]);
        let rows = timeline["requests"].as_array().unwrap().iter();
        let reported_rows = rows.filter(|row| row["kind"] == "primary" && !row["input"].is_null());
        let steps = trace["messages"].as_array().unwrap().iter().filter(|message| message["isSummary"] != true);
        let expected: Vec<u64> = steps.map(sum_meter).filter(|&meter| meter > 0).collect();
        assert_eq!(reported_rows.map(|row| row["used"].as_u64().unwrap()).collect::<Vec<_>>(), expected, "{name}");
    }
}

#[test]
fn a_failed_request_keeps_the_meter() {
    let timeline = Home::from_trace(&Home::read_trace("glm-5-2-gpt-5-6")).run_json(&["timeline"]);
    let rows = timeline["requests"].as_array().unwrap();
    let used: Vec<_> = rows[83..88].iter().map(|row| row["used"].as_u64().unwrap()).collect();
    assert_eq!(used, [129_820, 195_540, 195_720, 195_720, 196_403]);
}

#[test]
fn an_imported_session_has_the_cost_of_its_steps_in_every_command() {
    let mut trace = Home::read_trace("glm-5-2-gpt-5-6");
    trace["messages"][1]["cost"] = 16.5.into();
    let home = Home::from_trace(&trace);
    assert_eq!(home.run_json(&["timeline"])["cost"], 16.5);
    assert_eq!(home.run_json(&["sessions"])["sessions"][0]["cost"], 16.5);
}

#[test]
fn a_session_that_ends_with_a_compaction_has_one_size_in_every_command() {
    let mut trace = Home::read_trace("ollama-minimax");
    let messages = trace["messages"].as_array_mut().unwrap();
    messages.truncate(messages.iter().position(|message| message["isSummary"] == true).unwrap() + 1);
    let home = Home::from_trace(&trace);
    let used = home.run_json(&["status"])["used"].as_u64().unwrap();
    assert!(used.abs_diff(14_924) < 3_000, "the next request had 14,924 tokens, and the estimate is {used}");
    assert_eq!(home.run_json(&["sessions"])["sessions"][0]["used"], used);
}

#[test]
fn a_removal_is_reported_only_while_the_text_is_missing() {
    let home = Home::from_trace(&Home::read_trace("ollama-minimax"));
    let rows = home.run_json(&["timeline"])["requests"].take();
    assert!(rows[181]["removal"].is_null() && rows[183]["removal"].is_null(), "{}", rows[183]);
    let removal = &rows[182]["removal"];
    assert_eq!((&removal["first_request"], &removal["cause"]), (&183.into(), &"unknown".into()));
}
