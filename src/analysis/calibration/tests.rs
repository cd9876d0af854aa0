use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::analysis::scripted_conversation::{ScriptedConversation, create_usage, find_entry, repeat_word};
use crate::analysis::{EstimationMethod, UsageStatus, Window};
use crate::model::Category::*;
use crate::model::Category::{self};
use crate::model::{ItemKind, ItemMetadata, Media, Part, PartKind, RequestKind, Source, Tokens, Usage};

#[track_caller]
fn assert_near(actual: Tokens, expected: Tokens, percent: f64) {
    assert!(actual.abs_diff(expected) as f64 <= expected as f64 * percent / 100.0, "{actual} is not near {expected}");
}

fn get_tokens(window: &Window, category: Category) -> Tokens {
    window.step.categories[category]
}

fn create_image() -> Part {
    let media = Media { mime: "image/png".into(), bytes: 900_000, width: Some(1000), height: Some(750), pages: None };
    Part { media: Some(media), ..Part::new(PartKind::Media, "") }
}

fn create_thinking_reply() -> Vec<Part> {
    vec![Part::new(PartKind::Thinking, repeat_word("maybe", 50)), Part::new(PartKind::Agent, repeat_word("yes", 10))]
}

fn create_reasoning_usage(input: u32, reasoning: u32) -> Option<Usage> {
    Some(Usage { input, output: 10, reasoning, ..Usage::default() })
}

#[test]
fn first_request_scales_up_or_down_to_reported_input() {
    for (input, factor) in [(5_852, 1.064), (7_535, 1.4)] {
        let mut script = ScriptedConversation::from_default_prompt();
        script.settings.model.provider = "anthropic".into();
        script.send_request(create_usage(input, 10));
        let window = script.build_window();
        assert_eq!(window.step.get_used_tokens(), Tokens::from(input) + 10);
        assert_near(get_tokens(&window, SystemPrompt), (2_000.0 * factor) as Tokens, 1.0);
        assert_near(get_tokens(&window, BuiltinTools), (3_000.0 * factor) as Tokens, 1.0);
    }
}

#[test]
fn unknown_provider_residual_is_overhead_if_small_and_base_rate_if_large() {
    for (input, prompt, percent) in [(5_312, 2_000, 1.0), (7_014, 2_800, 5.0)] {
        let mut script = ScriptedConversation::from_default_prompt();
        script.settings.model.id = "unknown".into();
        script.send_request(create_usage(input, 10));
        assert_near(get_tokens(&script.build_window(), SystemPrompt), prompt, percent);
    }
}

#[test]
fn digit_splitting_is_attributed_to_numeric_text() {
    let mut script = ScriptedConversation::from_default_prompt();
    script.send_request(create_usage(5_012, 10));
    script.add_text(PartKind::User, "look", 1_000);
    // 1,000 o200k tokens, and 2,000 with one for each digit.
    script.push_part(Part::new(PartKind::Result, "123 ".repeat(500)));
    script.send_request(create_usage(5_022 + 1_000 + 2_000 + 6, 10));
    assert_near(get_tokens(&script.build_window(), User), 1_000, 1.5);
    assert_near(get_tokens(&script.build_window(), ToolOutput), 2_000, 1.0);
}

#[test]
fn tool_overhead_is_counted_once_for_many_tools() {
    let mut script = ScriptedConversation::from_default_prompt();
    (script.settings.model.provider, script.settings.servers) = ("anthropic".into(), vec!["x".into()]);
    let sizes = [50, 2_000].into_iter().chain([250; 60]);
    for (number, size) in sizes.clone().enumerate() {
        let definition = Part::new(PartKind::Tool, repeat_word("key", size - 1));
        script.push_part(Part { name: Some(format!("x_{number}")), ..definition });
    }
    script.send_request(create_usage((5_010 + 17_050) * 11 / 10 + 63 * 19 + 502, 10));
    let entries = script.build_window().entries.into_iter().filter(|entry| entry.item.category == McpTools);
    assert_eq!(
        entries.map(|entry| entry.tokens as usize).collect::<Vec<_>>(),
        sizes.map(|size| size * 11 / 10 + 19).collect::<Vec<_>>()
    );
}

#[test]
fn known_overhead_is_not_attributed_to_tools() {
    let mut script = ScriptedConversation::from_default_prompt();
    script.settings.model.provider = "anthropic".into();
    script.send_request(create_usage(5_511 + 19 + 502, 10));
    assert_eq!(get_tokens(&script.build_window(), BuiltinTools), 3_319);
    assert_eq!(get_tokens(&script.build_window(), Unattributed), 502);
}

#[test]
fn openai_residual_is_attributed_to_tool_definitions() {
    let mut script = ScriptedConversation::from_default_prompt();
    (script.settings.model.provider, script.settings.model.id) = ("openai".into(), "gpt-5".into());
    script.send_request(create_usage(2_010 + 1_900 + 54, 10));
    assert_near(get_tokens(&script.build_window(), SystemPrompt), 2_000, 0.5);
    assert_near(get_tokens(&script.build_window(), BuiltinTools), 1_900, 1.0);
}

#[test]
fn growth_is_attributed_to_new_items_only() {
    let mut script = ScriptedConversation::from_default_prompt();
    script.send_request(create_usage(5_012, 10));
    let first = script.build_window();
    script.add_text(PartKind::Result, "log", 10_000);
    script.send_request(create_usage(5_022 + 14_000 + 4, 10));
    script.add_text(PartKind::Result, "code", 1_000);
    script.send_request(create_usage(19_036 + 1_100 + 4, 10));
    let last = script.build_window();
    assert_near(find_entry(&last.entries, "log").tokens, 14_000, 0.2);
    assert_near(find_entry(&last.entries, "code").tokens, 1_100, 2.0);
    assert_eq!(find_entry(&last.entries, "log").method, EstimationMethod::Growth);
    for earlier in first.entries.iter().filter(|entry| entry.item.kind != ItemKind::Remainder) {
        assert_eq!(last.entries.iter().find(|entry| entry.id == earlier.id).unwrap().tokens, earlier.tokens);
    }
    assert_eq!(script.build_analysis().sum_cost(), Some(0.75));
}

#[test]
fn image_estimate_error_does_not_change_text_counts() {
    for (billed, text) in [(972, 200), (400, 200), (2_500, 200), (400, 10_000)] {
        let mut script = ScriptedConversation::from_default_prompt();
        script.send_request(create_usage(5_012, 10));
        script.add_text(PartKind::User, "look", text);
        script.push_part(create_image());
        script.send_request(create_usage(5_022 + text as u32 + billed + 4, 10));
        let window = script.build_window();
        assert_near(find_entry(&window.entries, "look").tokens, text as Tokens, 1.5);
        assert_near(get_tokens(&window, Category::Media), billed.into(), 5.0);
    }
}

#[test]
fn retained_hidden_reasoning_is_a_separate_item() {
    let mut script = ScriptedConversation::from_default_prompt();
    script.send_with_reply(create_thinking_reply(), create_reasoning_usage(5_012, 2_000));
    script.add_text(PartKind::User, "more", 100);
    script.send_request(create_usage(5_012 + 2_010 + 104, 10));
    let window = script.build_window();
    assert_eq!(find_entry(&window.entries, "maybe").tokens, 50);
    assert_eq!(window.entries.iter().find(|entry| entry.item.kind == ItemKind::Hidden).unwrap().tokens, 1_950);
    assert_near(find_entry(&window.entries, "more").tokens, 100, 2.0);
}

#[test]
fn reasoning_dropped_at_a_new_turn_is_removed_from_the_window() {
    let mut script = ScriptedConversation::from_default_prompt();
    script.send_with_reply(create_thinking_reply(), create_reasoning_usage(5_012, 2_000));
    script.add_text(PartKind::Result, "log", 3_000);
    script.send_with_reply(create_thinking_reply(), create_reasoning_usage(7_022 + 3_004, 800));
    assert_eq!(get_tokens(&script.build_window(), Thinking), 2_800);
    script.add_text(PartKind::User, "more", 100);
    script.send_request(create_usage(5_022 + 3_004 + 10 + 104, 10));
    let window = script.build_window();
    assert_eq!(get_tokens(&window, Thinking), 0);
    assert_eq!(find_entry(&window.entries, "maybe").method, EstimationMethod::Stripped);
    assert_near(find_entry(&window.entries, "log").tokens, 3_000, 0.5);
    assert_near(find_entry(&window.entries, "more").tokens, 100, 2.0);
    assert_eq!(get_tokens(&script.build_analysis().build_window(Some(2)).unwrap(), Thinking), 2_800);
}

#[test]
fn dropped_reasoning_error_is_not_attributed_to_the_new_prompt() {
    let mut script = ScriptedConversation::from_default_prompt();
    script.send_with_reply(create_thinking_reply(), create_reasoning_usage(5_012, 4_000));
    script.add_text(PartKind::User, "more", 100);
    script.send_request(create_usage(5_022 + 104 + 40, 10));
    assert_near(get_tokens(&script.build_window(), User), 100, 7.0);
}

#[test]
fn unsent_reasoning_is_not_subtracted_from_the_next_tool_output() {
    let mut script = ScriptedConversation::from_default_prompt();
    script.send_with_reply(create_thinking_reply(), create_reasoning_usage(5_012, 2_000));
    script.add_text(PartKind::Result, "log", 5_000);
    script.send_request(create_usage(5_022 + 5_004, 10));
    assert_near(get_tokens(&script.build_window(), ToolOutput), 5_000, 1.5);
}

#[test]
fn thinking_billed_as_output_is_detected() {
    let mut script = ScriptedConversation::from_default_prompt();
    script.send_with_reply(create_thinking_reply(), create_usage(5_012, 1_500));
    assert_eq!((get_tokens(&script.build_window(), Thinking), get_tokens(&script.build_window(), Agent)), (1_490, 10));
}

#[test]
fn missing_usage_is_estimated_until_the_next_report() {
    for empty_usage in [None, create_usage(0, 0)] {
        let mut script = ScriptedConversation::from_default_prompt();
        script.settings.model.provider = "anthropic".into();
        script.send_request(empty_usage);
        let window = script.build_window();
        assert_eq!((window.step.usage_status, window.step.get_used_tokens()), (UsageStatus::Missing, 5_522 + 19 + 502));
        script.send_request(create_usage(5_522 + 19 + 507, 11));
        assert_near(get_tokens(&script.build_window(), SystemPrompt), 2_200, 1.0);
    }
}

#[test]
fn an_outlier_report_is_used_and_does_not_affect_the_next_request() {
    for outlier_input in [900_000, 7] {
        let mut script = ScriptedConversation::from_default_prompt();
        script.send_request(create_usage(5_012, 10));
        script.add_text(PartKind::Result, "log", 1_000);
        script.send_request(create_usage(outlier_input, 10));
        let window = script.build_window();
        assert_eq!((window.step.get_used_tokens(), window.warnings.len()), (Tokens::from(outlier_input) + 10, 1));

        script.add_text(PartKind::Result, "code", 1_000);
        script.send_request(create_usage(6_036 + 1_004, 10));
        let window = script.build_window();
        assert_eq!((window.step.usage_status, &window.warnings[..]), (UsageStatus::Valid, &[][..]));
        assert_eq!((get_tokens(&window, ToolOutput), get_tokens(&window, SystemPrompt)), (2_000, 2_000));
    }
}

#[test]
fn small_deficit_scales_down_only_the_conversation_in_one_window() {
    let mut script = ScriptedConversation::from_default_prompt();
    script.add_text(PartKind::Result, "log", 10_000);
    script.send_request(create_usage(15_014, 10));
    script.send_request(create_usage(14_000, 10));
    let window = script.build_window();
    assert_eq!((window.step.get_used_tokens(), get_tokens(&window, SystemPrompt)), (14_010, 2_000));
    assert_eq!(find_entry(&window.entries, "log").method, EstimationMethod::ScaledDown);
    script.send_request(create_usage(15_038, 10));
    assert_eq!(get_tokens(&script.build_window(), ToolOutput), 10_000);
}

#[test]
fn compaction_is_estimated_and_preserves_the_prompt_size() {
    let mut script = ScriptedConversation::from_default_prompt();
    script.send_request(create_usage(5_012, 10));
    script.add_text(PartKind::Result, "log", 50_000);
    script.send_request(create_usage(55_026, 10));
    script.add_text(PartKind::Result, "code", 9_000);
    script.add_compaction(create_usage(55_400, 500));
    let window = script.build_window();
    assert!(window.step.is_estimated());
    assert_near(window.step.get_used_tokens(), 5_500, 0.2);

    script.add_text(PartKind::User, "more", 10);
    script.send_request(create_usage(5_514, 10));
    let (analysis, window) = (script.build_analysis(), script.build_window());
    assert_eq!(
        (get_tokens(&window, ToolOutput), get_tokens(&window, SystemPrompt), get_tokens(&window, Compacted)),
        (0, 2_000, 500)
    );
    let compaction = analysis.get_compaction(3).unwrap();
    assert_eq!((compaction.tokens_before, compaction.tokens_after), (55_036, 5_514));
    assert_eq!(find_entry(&compaction.dropped, "log").tokens, 50_000);
    assert_eq!((compaction.incoming_tokens, find_entry(&compaction.dropped, "code").tokens), (9_000, 9_000));
    assert_eq!(compaction.summary.len(), 1);
    assert_eq!(find_entry(&analysis.diff_requests(None, None).unwrap().removed, "log").tokens, 50_000);
}

#[test]
fn pruned_output_is_a_changed_item_and_new_items_keep_their_size() {
    let mut script = ScriptedConversation::from_default_prompt();
    script.send_request(create_usage(5_012, 10));
    let output = script.add_text(PartKind::Result, "log", 20_000);
    script.send_request(create_usage(25_026, 10));
    let cleared =
        Part { text: repeat_word("gone", 7).into(), pruned: true, ..Part::clone(&script.conversation.parts[output]) };
    script.parts[4] = script.register_part(cleared);
    script.add_text(PartKind::Result, "code", 3_000);
    script.send_request(create_usage(5_036 + 7 + 3_004, 10));
    let analysis = script.build_analysis();
    assert_eq!(analysis.steps[2].pruned_tokens, 20_000);
    assert_eq!(get_tokens(&script.build_window(), ToolOutput), 3_007);
    assert_eq!(analysis.diff_requests(None, None).unwrap().changed[0].before.tokens, 20_000);
}

#[test]
fn model_switch_refits_items_and_switching_back_restores_them() {
    let mut script = ScriptedConversation::from_default_prompt();
    script.send_request(create_usage(5_012, 10));
    script.settings.model.id = "other".into();
    script.send_request(create_usage(6_530, 13));
    assert!(script.build_window().step.switched_model);
    assert_near(get_tokens(&script.build_window(), SystemPrompt), 2_600, 5.0);
    script.settings.model.id = "claude-sonnet-4-5".into();
    script.send_request(create_usage(5_036, 10));
    assert_eq!(get_tokens(&script.build_window(), SystemPrompt), 2_000);
}

#[test]
fn unseen_items_absorb_the_residual() {
    let unseen = |category, tokens| {
        let metadata = ItemMetadata::from_typical_size(category, Source::OPENCODE, "Unseen".into(), tokens);
        Part { item_metadata: vec![metadata], ..Part::new(PartKind::Unseen, "") }
    };
    for (has_servers, input, tools, mcp, unattributed) in
        [(false, 4_602, 3_600, 0, 2), (false, 20_000, 5_000, 0, 14_000), (true, 20_002, 4_000, 15_000, 2)]
    {
        let mut script = ScriptedConversation::default();
        script.push_part(unseen(BuiltinTools, 4_000));
        if has_servers {
            script.push_part(unseen(McpTools, 0));
        }
        script.add_text(PartKind::User, "why", 1_000);
        script.send_request(create_usage(input, 10));
        let window = script.build_window();
        assert_eq!(
            [User, BuiltinTools, McpTools, Unattributed].map(|category| get_tokens(&window, category)),
            [1_000, tools, mcp, unattributed]
        );
    }
}

#[test]
fn unrecorded_tools_and_unknown_parts_are_unattributed() {
    let mut script = ScriptedConversation::default();
    script.add_text(PartKind::System, "rule", 2_000);
    script.send_request(create_usage(3_500, 10));
    assert_eq!(
        (get_tokens(&script.build_window(), SystemPrompt), get_tokens(&script.build_window(), Unattributed)),
        (2_000, 1_500)
    );
    script.push_part(Part::new(PartKind::Unknown, ""));
    script.add_text(PartKind::User, "why", 1_000);
    script.send_request(create_usage(5_000, 10));
    assert_eq!(get_tokens(&script.build_window(), User), 1_000);
    assert_eq!(script.build_window().warnings.len(), 1);
}

const KINDS: [PartKind; 8] = [
    PartKind::System,
    PartKind::User,
    PartKind::Result,
    PartKind::Thinking,
    PartKind::Call,
    PartKind::Media,
    PartKind::Unknown,
    PartKind::Agent,
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), cases: 300, ..ProptestConfig::default() })]

    #[test]
    fn items_sum_to_categories_and_categories_to_used_for_any_usage(
        actions in vec((0..9usize, 0..8usize, 0..400usize, prop_oneof![0..9_000u32, any::<u32>()], 0..900u32), 1..30),
    ) {
        let mut script = ScriptedConversation::from_default_prompt();
        for (action, kind, size, input, output) in actions {
            let part = Part::new(KINDS[kind], " a".repeat(size));
            let reported = Some(Usage { input, output, reasoning: output % 3 * 100, ..Usage::default() });
            match action {
                0 | 1 => drop(script.push_part(part)),
                2 if !script.parts.is_empty() => drop(script.parts.remove(size % script.parts.len())),
                3 if !script.parts.is_empty() => script.parts.push(script.parts[size % script.parts.len()]),
                4 => script.add_compaction(reported),
                5 => script.settings.model.id = format!("model {}", kind % 2),
                6 => script.send_with_reply(Vec::from_iter((size % 2 == 0).then_some(part)), None),
                _ => script.send_with_reply(create_thinking_reply().into_iter().chain([part]).collect(), reported),
            }
        }
        let analysis = script.build_analysis();
        for step in &analysis.steps {
            let window = analysis.build_window(Some(step.number)).unwrap();
            for (category, tokens) in step.categories.iter() {
                let entries = window.entries.iter().filter(|entry| entry.item.category == category);
                prop_assert_eq!(entries.map(|entry| entry.tokens).sum::<Tokens>(), tokens, "{:?} of {}", category, step.number);
            }
            if let Some(usage) = step.usage.filter(|usage| usage.sum_input() > 0 && step.kind == RequestKind::Primary) {
                prop_assert_eq!((step.get_used_tokens(), step.is_estimated()), (usage.sum_total(), false));
            }
            let ids: std::collections::HashSet<_> = window.entries.iter().map(|entry| entry.id).collect();
            prop_assert_eq!(ids.len(), window.entries.len());
            prop_assert!(analysis.diff_requests(Some(step.number), None).is_ok());
        }
    }
}
