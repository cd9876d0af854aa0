use super::*;
use crate::analysis::scripted_conversation::{ScriptedConversation, repeat_word};
use crate::model::{Charge, ChargeKind, Origin, Part, PartKind, RequestOptions, Usage};

fn create_cached_usage(sent: u32, cache_read: u32) -> Option<Usage> {
    Some(Usage { input: sent - cache_read, cache_read, output: 10, ..Usage::default() })
}

fn create_clock_part(word: &str) -> Part {
    Part { author: Some("clock".into()), ..Part::new(PartKind::System, repeat_word(word, 10)) }
}

/// Two requests, the second of 25,036 tokens, with a warm cache. Part 2 is a plugin's.
fn create_warm_cache_script() -> ScriptedConversation {
    let mut script = ScriptedConversation::from_default_prompt();
    script.settings.options = Some(RequestOptions::default());
    script.settings.agent = Some("build".into());
    let clock = script.register_part(create_clock_part("one"));
    script.parts.insert(2, clock);
    script.send_request(create_cached_usage(5_022, 0));
    script.add_text(PartKind::Result, "log", 20_000);
    script.send_request(create_cached_usage(25_036, 5_022));
    script
}

fn find_breaks(script: &ScriptedConversation) -> Vec<CacheBreak> {
    script.build_analysis().steps.into_iter().filter_map(|step| step.cache_break).collect()
}

#[track_caller]
fn get_single_break(script: &ScriptedConversation) -> CacheBreak {
    let mut breaks = find_breaks(script);
    assert_eq!(breaks.len(), 1, "{breaks:?}");
    breaks.remove(0)
}

#[test]
fn cause_is_the_first_differing_item() {
    type Mutation = fn(&mut ScriptedConversation);
    let cases: [(Mutation, ChangeKind); 3] = [
        (|script| script.parts[2] = script.register_part(create_clock_part("two")), ChangeKind::Edited),
        (|script| script.parts.retain(|&part| part != 3), ChangeKind::Removed),
        (|script| script.parts.swap(1, 2), ChangeKind::Moved),
    ];
    for (mutate, expected) in cases {
        let mut script = create_warm_cache_script();
        mutate(&mut script);
        script.send_request(create_cached_usage(25_048, 3_000));
        let cache_break = get_single_break(&script);
        assert_eq!((cache_break.lost_tokens, cache_break.previous_request), (22_036, 2));
        assert!((cache_break.extra_cost.unwrap().list_price - 22_036.0 * 2.7 / 1e6).abs() < 1e-9);
        let CacheBreakCause::Changed(change, entry) = cache_break.cause else { panic!("{cache_break:?}") };
        assert_eq!((change, &entry.item.source), (expected, &Source::from_plugin("clock")));
    }
}

#[test]
fn cause_is_the_inserted_tool_not_the_displaced_item() {
    let mut script = create_warm_cache_script();
    let tool =
        script.register_part(Part { name: Some("grep".into()), ..Part::new(PartKind::Tool, repeat_word("find", 99)) });
    script.parts.insert(1, tool);
    script.send_request(create_cached_usage(25_148, 0));
    assert!(
        matches!(get_single_break(&script).cause, CacheBreakCause::Changed(ChangeKind::Added, entry) if entry.item.name == "grep")
    );
}

#[test]
fn provider_expiry_model_and_compaction_causes_are_distinguished() {
    type Mutation = fn(&mut ScriptedConversation) -> u32;
    let cases: [(Mutation, &str); 5] = [
        (|_| 25_048, "provider"),
        (
            |script| {
                script.time += 3_600_000;
                25_048
            },
            "expired",
        ),
        (
            |script| {
                script.time += 3_600_000;
                script.parts[2] = script.register_part(create_clock_part("two"));
                25_048
            },
            "expired",
        ),
        (
            |script| {
                script.settings.model.id = "other".into();
                25_048
            },
            "model",
        ),
        (
            |script| {
                script.add_compaction(None);
                5_512
            },
            "compaction",
        ),
    ];
    for (mutate, cause) in cases {
        let mut script = create_warm_cache_script();
        let sent = mutate(&mut script);
        script.send_request(create_cached_usage(sent, 0));
        let cache_break = get_single_break(&script);
        assert_eq!(
            (cache_break.cause.get_id(), cache_break.lost_tokens, cache_break.resent_tokens),
            (cause, 25_036, Tokens::from(sent.min(25_036)))
        );
    }
}

#[test]
fn absent_or_block_aligned_caching_is_not_a_break() {
    for block in [u32::MAX, 64, 1_024, 4_096, 5_000] {
        let (mut script, mut sent) = (ScriptedConversation::from_default_prompt(), 5_012);
        script.send_request(create_cached_usage(sent, 0));
        for _ in 0..6 {
            script.add_text(PartKind::Result, "log", 2_700);
            script.send_request(create_cached_usage(sent + 2_714, sent / block * block));
            sent += 2_714;
        }
        assert_eq!(find_breaks(&script).len(), 0, "blocks of {block}");
    }
}

/// A session from the database, with one `[input, cache_read, cache_write]` for each request.
fn create_reported_script(model_id: &str, reports: &[[u32; 3]]) -> ScriptedConversation {
    let mut script = ScriptedConversation::from_default_prompt();
    (script.conversation.origin, script.settings.model.id) = (Origin::Database, model_id.into());
    for &[input, cache_read, cache_write] in reports {
        script.send_request(Some(Usage { input, cache_read, cache_write, output: 10, reasoning: 0 }));
    }
    script
}

fn list_lost_tokens(script: &ScriptedConversation) -> Vec<Tokens> {
    find_breaks(script).iter().map(|cache_break| cache_break.lost_tokens).collect()
}

#[test]
fn the_expected_read_depends_on_the_kind_of_cache() {
    let stalled_reads = [[9_000, 0, 0], [20_000, 8_192, 0], [25_000, 8_192, 0], [34_000, 0, 0]];
    assert_eq!(list_lost_tokens(&create_reported_script("gemini-3-pro", &stalled_reads)), [8_192]);
    assert_eq!(list_lost_tokens(&create_reported_script("gpt-5", &stalled_reads)), [20_000, 33_192]);
    // A loss of 3% is lag for an automatic cache, and a break for an explicit one.
    let small_loss = [[3, 0, 100_000], [3, 97_000, 4_000]];
    assert_eq!(list_lost_tokens(&create_reported_script("claude-opus-4-8", &small_loss)), [3_000]);
    assert_eq!(list_lost_tokens(&create_reported_script("gpt-5.6", &small_loss)), [0; 0]);
}

#[test]
fn writes_counted_twice_are_not_a_break() {
    let reports = [[6_843, 14_976, 0], [17_475, 18_397, 0], [5_133, 27_134, 0], [30_000, 0, 0]];
    assert_eq!(list_lost_tokens(&create_reported_script("claude-sonnet-4.6", &reports)), [32_267]);
}

#[test]
fn a_request_that_shrinks_without_a_recorded_change_is_a_break() {
    let script = create_reported_script("gpt-5.5", &[[2_084, 145_920, 0], [1_000, 512, 0]]);
    let cache_break = get_single_break(&script);
    assert_eq!((cache_break.cause.get_id(), cache_break.resent_tokens), ("unknown", 1_000));
}

#[test]
fn provider_is_the_cause_only_with_a_complete_capture() {
    for (origin, options, expected) in [
        (Origin::Capture, Some(RequestOptions::default()), "provider"),
        (Origin::Capture, None, "unknown"),
        (Origin::Database, None, "unknown"),
    ] {
        let mut script = create_warm_cache_script();
        (script.conversation.origin, script.settings.options) = (origin, options);
        script.send_request(create_cached_usage(25_048, 0));
        assert_eq!(get_single_break(&script).cause.get_id(), expected);
    }
}

#[test]
fn a_repeated_read_locates_an_item() {
    let script = create_reported_script("claude-opus-4-8", &[[3, 0, 5_010], [3, 3_500, 1_520], [3, 3_500, 1_530]]);
    let breaks = find_breaks(&script);
    let texts = breaks.iter().map(|cache_break| cache_break.cause.get_entry().map(|entry| &entry.item.text[..5]));
    assert_eq!(Vec::from_iter(texts), [None, Some(" rule")]);
}

#[test]
fn agent_and_settings_causes_are_distinguished() {
    type Mutation = fn(&mut ScriptedConversation);
    let cases: [(Mutation, &str); 5] = [
        (|script| script.settings.variant = Some("high".into()), "settings"),
        (|script| script.settings.variant = Some("default".into()), "provider"),
        (|script| script.settings.options.as_mut().unwrap().tool_choice = Some("none".into()), "settings"),
        (
            |script| {
                script.settings.agent = Some("plan".into());
                script.parts.remove(0);
            },
            "agent",
        ),
        (
            |script| {
                script.settings.agent = Some("plan".into());
                script.parts[2] = script.register_part(create_clock_part("two"));
            },
            "changed",
        ),
    ];
    for (mutate, expected) in cases {
        let mut script = create_warm_cache_script();
        mutate(&mut script);
        script.send_request(create_cached_usage(25_048, 0));
        assert_eq!(get_single_break(&script).cause.get_id(), expected);
    }
}

#[test]
fn expiry_follows_the_lifetime_in_force() {
    for (model_id, ttl, idle_minutes, expected) in [
        ("claude-sonnet-4-5", None, 6, "expired"),
        ("claude-sonnet-4-5", Some("1h"), 50, "provider"),
        ("claude-sonnet-4-5", Some("1h"), 61, "expired"),
        ("gpt-5", Some("24h"), 300, "provider"),
        ("gpt-5.5", None, 300, "provider"),
        ("gpt-5.6-sol", None, 20, "provider"),
        ("gpt-5.6-sol", None, 31, "expired"),
        ("glm-5", None, 20, "expired"),
    ] {
        let mut script = ScriptedConversation::from_default_prompt();
        (script.settings.model.id, script.settings.cache_ttl) = (model_id.into(), ttl.map(str::to_owned));
        script.settings.options = Some(RequestOptions::default());
        script.send_request(create_cached_usage(5_010, 128));
        script.time += idle_minutes * MINUTE;
        script.send_request(create_cached_usage(5_020, 0));
        assert_eq!(get_single_break(&script).cause.get_id(), expected, "{model_id} {ttl:?} {idle_minutes}");
    }
}

#[test]
fn a_late_hit_or_a_warming_request_rules_out_expiry() {
    let mut script = create_reported_script("claude-opus-4-8", &[[3, 0, 5_010]]);
    script.time += 40 * MINUTE;
    script.send_request(create_cached_usage(5_020, 5_010));
    script.time += 10 * MINUTE;
    script.send_request(create_cached_usage(5_030, 0));
    assert_eq!(get_single_break(&script).cause.get_id(), "unknown");

    let mut script = create_warm_cache_script();
    script.time += 7 * MINUTE;
    script.conversation.charges.push(Charge { kind: ChargeKind::Warming, time: 4 * MINUTE, ..Charge::default() });
    script.send_request(create_cached_usage(25_048, 0));
    assert_eq!(get_single_break(&script).cause.get_id(), "provider");
}

#[test]
fn a_removal_or_a_rewrite_names_the_plugin_and_the_removed_item() {
    for is_rewrite in [false, true] {
        let mut script = create_warm_cache_script();
        let index = script.parts.len() - 2;
        script.parts.remove(index);
        if is_rewrite {
            let placeholder =
                Part { author: Some("pruner".into()), ..Part::new(PartKind::Result, repeat_word("gone", 5)) };
            let placeholder = script.register_part(placeholder);
            script.parts.insert(index, placeholder);
        } else {
            script.settings.removals.insert("pruner".into(), 80_000);
        }
        script.send_request(create_cached_usage(5_050, 3_000));
        let CacheBreakCause::Trimmed(trim) = get_single_break(&script).cause else { panic!("{is_rewrite}") };
        assert_eq!((trim.plugin, &trim.first_entry.item.text[..4]), (Source::from_plugin("pruner"), " log"));
        assert!(trim.saved_tokens.abs_diff(20_000) < 50, "{}", trim.saved_tokens);
    }
}

#[test]
fn a_subscription_has_a_list_price_and_no_billed_cost() {
    let mut script = create_warm_cache_script();
    script.send_request(create_cached_usage(25_048, 0));
    script.conversation.requests[2].reply.as_mut().unwrap().cost = Some(0.0);
    let cost = get_single_break(&script).extra_cost.unwrap();
    assert!(cost.billed == 0.0 && cost.list_price > 0.06, "{cost:?}");
}

#[test]
fn the_forecast_has_the_expiry_time_and_both_prices() {
    let mut script = create_reported_script("claude-opus-4-8", &[[0, 0, 5_010]]);
    let forecast = script.build_analysis().forecast_cache().unwrap();
    let prices = [forecast.cached_cost, forecast.expired_cost].map(|cost| (cost.unwrap().list_price * 1e7).round());
    assert_eq!((forecast.expiry_time, prices), (script.time + 5 * MINUTE, [15_405.0, 188_250.0]));

    script.settings.cache_ttl = Some("1h".into());
    script.send_request(create_cached_usage(5_020, 5_010));
    assert_eq!(script.build_analysis().forecast_cache().unwrap().expiry_time, script.time + HOUR);
    script.add_compaction(None);
    assert_eq!(script.build_analysis().forecast_cache(), None);
}

#[test]
fn there_is_no_forecast_without_a_lifetime_or_a_cache() {
    for (model_id, report) in [("gemini-3-pro", [10, 5_000, 0]), ("claude-opus-4-8", [5_010, 0, 0])] {
        assert_eq!(create_reported_script(model_id, &[report]).build_analysis().forecast_cache(), None, "{model_id}");
    }
}
