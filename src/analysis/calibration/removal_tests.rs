use crate::analysis::scripted_conversation::{ScriptedConversation, create_usage, find_entry, repeat_word};
use crate::analysis::{EstimationMethod, UsageStatus};
use crate::model::{Category, Origin, Part, PartKind, RemovalCause, Tokens, Usage};

/// Two requests. The window has a prompt of 5,000 tokens and an output of 100,000.
fn create_long_conversation(reply: Part) -> ScriptedConversation {
    let mut script = ScriptedConversation::from_default_prompt();
    script.send_request(create_usage(5_012, 10));
    script.add_text(PartKind::Result, "log", 100_000);
    script.send_with_reply(vec![reply], create_usage(105_026, 10));
    script
}

fn create_call(tool: &str) -> Part {
    Part { name: Some(tool.into()), call: Some("1".into()), ..Part::new(PartKind::Call, repeat_word("yes", 9)) }
}

#[track_caller]
fn assert_tokens(script: &ScriptedConversation, word: &str, expected: Tokens) {
    let actual = find_entry(&script.build_window().entries, word).tokens;
    assert!(actual.abs_diff(expected) <= expected / 50, "{word} has {actual} tokens, expected {expected}");
}

#[test]
fn a_removal_scales_earlier_items_only_and_names_the_tool() {
    let mut script = create_long_conversation(create_call("compress"));
    script.add_text(PartKind::Result, "code", 3_000);
    script.send_request(create_usage(18_040, 10));
    script.add_text(PartKind::Result, "file", 20_000);
    script.send_request(create_usage(38_054, 10));
    for (word, expected) in [("rule", 2_000), ("log", 10_000), ("code", 3_000), ("file", 20_000)] {
        assert_tokens(&script, word, expected);
    }
    let window = script.build_window();
    assert_eq!(find_entry(&window.entries, "log").method, EstimationMethod::Removed);
    assert_eq!((window.step.get_used_tokens(), window.step.usage_status), (38_064, UsageStatus::Valid));
    let removal = window.step.removal.unwrap();
    assert_eq!((removal.tokens.div_ceil(100) / 10, removal.first_request), (90, 3));
    assert_eq!(removal.cause, RemovalCause::Tool { name: "compress".into(), plugin: None });
    assert_eq!(script.build_analysis().build_window(Some(2)).unwrap().step.categories[Category::ToolOutput], 100_000);
}

#[test]
fn a_removal_without_evidence_has_an_unknown_cause() {
    for origin in [Origin::Capture, Origin::Database] {
        let mut script = create_long_conversation(create_call("bash"));
        script.conversation.origin = origin;
        script.send_request(create_usage(30_000, 10));
        let cause = script.build_window().step.removal.unwrap().cause;
        assert_eq!(cause, RemovalCause::Unknown { is_captured: origin == Origin::Capture });
    }
}

#[test]
fn a_repeated_input_size_is_a_truncation() {
    let mut script = ScriptedConversation::from_default_prompt();
    script.send_request(create_usage(5_012, 10));
    for word in ["log", "code", "file"] {
        script.add_text(PartKind::Result, word, 9_000);
        script.send_request(create_usage(if word == "log" { 14_026 } else { 16_384 }, 10));
    }
    let removal = script.build_window().step.removal.unwrap();
    assert_eq!((removal.first_request, removal.cause), (3, RemovalCause::Truncation { limit: 16_384 }));
    assert_tokens(&script, "file", 9_000);
    assert_tokens(&script, "rule", 2_000);
}

#[test]
fn removed_text_stays_removed_after_a_model_switch_and_leaves_with_a_compaction() {
    let mut script = create_long_conversation(create_call("compress"));
    script.send_request(create_usage(15_040, 10));
    script.settings.model.id = "claude-opus-4-5".into();
    script.send_request(create_usage(15_054, 10));
    assert_eq!(script.build_window().step.removal.unwrap().latest_request, 3);
    assert_tokens(&script, "log", 10_000);
    script.add_compaction(create_usage(15_100, 500));
    script.send_request(create_usage(5_504, 10));
    assert_eq!(script.build_window().step.removal, None);
}

#[test]
fn removed_text_that_is_counted_again_is_restored() {
    let mut script = create_long_conversation(create_call("compress"));
    script.send_request(create_usage(15_040, 10));
    script.add_text(PartKind::Result, "code", 3_000);
    script.send_request(create_usage(58_054, 10));
    assert_tokens(&script, "log", 50_000);
    assert_tokens(&script, "code", 3_000);
}

#[test]
fn a_failed_request_keeps_the_meter_and_the_earlier_items() {
    let mut script = create_long_conversation(create_call("bash"));
    script.add_text(PartKind::Result, "code", 50_000);
    for _ in 0..2 {
        script.send_with_reply(Vec::new(), None);
        let window = script.build_window();
        assert_eq!((window.step.get_used_tokens(), window.step.is_estimated()), (105_036, false));
        assert_eq!(find_entry(&window.entries, "code").method, EstimationMethod::Unreported);
        assert_tokens(&script, "log", 100_000);
    }
    script.send_request(create_usage(155_040, 10));
    assert_tokens(&script, "code", 50_000);
}

#[test]
fn cache_writes_that_are_counted_twice_are_unattributed() {
    let mut script = ScriptedConversation::from_default_prompt();
    script.send_request(create_usage(5_012, 10));
    let mut cache_read = 5_009;
    for (word, tokens) in [("log", 3_000), ("code", 12_000), ("file", 1_000)] {
        script.add_text(PartKind::Result, word, tokens as usize);
        script.send_request(Some(Usage { input: 2 * (tokens + 14) + 3, output: 10, cache_read, ..Usage::default() }));
        cache_read += tokens + 14;
    }
    assert_tokens(&script, "code", 12_000);
    assert!(script.build_analysis().steps.iter().all(|step| step.removal.is_none()));
}

#[test]
fn a_session_that_has_barely_grown_has_no_forecast() {
    let mut script = ScriptedConversation::from_default_prompt();
    script.send_request(create_usage(5_012, 10));
    script.send_request(create_usage(5_024, 10));
    assert_eq!(script.build_analysis().estimate_requests_left(), None);
    script.add_text(PartKind::Result, "log", 20_000);
    script.send_request(create_usage(25_038, 10));
    assert_eq!(script.build_analysis().estimate_requests_left(), Some(14));
}

#[test]
fn an_opaque_summary_takes_the_rest_of_the_next_report() {
    let mut script = create_long_conversation(create_call("bash"));
    script.parts.truncate(2);
    script.push_part(Part::new(PartKind::Summary, "").into_opaque_summary());
    script.send_request(create_usage(11_000, 10));
    assert!(script.build_window().step.categories[Category::Compacted].abs_diff(6_000) < 400);
}
