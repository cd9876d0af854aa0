//! Family priors, and rates learned from another session.

use crate::analysis::scripted_conversation::{ScriptedConversation, create_usage};
use crate::model::{Category, Part, PartKind, Tokens};

fn create_script(provider: &str, model_id: &str) -> ScriptedConversation {
    let mut script = ScriptedConversation::from_default_prompt();
    (script.settings.model.provider, script.settings.model.id) = (provider.into(), model_id.into());
    script
}

fn estimate_input(mut script: ScriptedConversation) -> Tokens {
    script.send_with_reply(Vec::new(), None);
    script.build_window().step.get_used_tokens()
}

#[test]
fn estimate_follows_the_model_family_for_any_provider_id() {
    for (model_id, ratio, overhead) in [
        ("claude-sonnet-4-6", 1.1, 520.0),
        ("claude-opus-4-7", 1.36, 700.0),
        ("claude-sonnet-5", 1.48, 380.0),
        ("glm-5.1", 1.0, 125.0),
        ("unknown", 1.0, 0.0),
    ] {
        for provider in ["anthropic", "github-copilot", "company-gateway"] {
            let estimate = estimate_input(create_script(provider, model_id)) as f64;
            assert!((estimate - (5_010.0 * ratio + overhead)).abs() < 10.0, "{provider}/{model_id}: {estimate}");
        }
    }
}

#[test]
fn first_report_selects_the_family_prior_or_the_generic_one() {
    for (input, expected) in [(5_012, 2_000), (6_032, 2_200)] {
        let mut script = create_script("company-gateway", "claude-sonnet-4-6");
        script.send_request(create_usage(input, 10));
        assert_eq!(script.build_window().step.categories[Category::SystemPrompt], expected, "input {input}");
    }
}

#[test]
fn learned_rates_estimate_a_larger_prompt_within_3_percent() {
    for model_id in ["claude-sonnet-4-6", "claude-sonnet-5", "gpt-5", "unknown"] {
        for (ratio, overhead) in [(1.0, 0.0), (1.3, 0.0), (1.3, 300.0), (1.7, 300.0)] {
            let count_input = |o200k_tokens: f64| ratio * o200k_tokens + overhead;
            let create_prompt = |tool_tokens| {
                let mut script = create_script("gateway", model_id);
                script.add_text(PartKind::System, "note", tool_tokens);
                script.push_part(Part {
                    name: Some("edit".into()),
                    ..Part::new(PartKind::Tool, " key".repeat(tool_tokens))
                });
                script
            };
            let mut session = create_prompt(2_500);
            session.send_request(create_usage(count_input(10_011.0) as u32, (10.0 * ratio) as u32));
            let learned = session.build_analysis().learn_rates(&session.settings.model).unwrap();
            assert!(learned.is_verified);
            for (tool_tokens, tolerance) in [(2_500, 0.002), (7_500, 0.03)] {
                let mut probe = create_prompt(tool_tokens);
                probe.settings.learned_rates = Some(learned.rates);
                let error = estimate_input(probe) as f64 / count_input(5_011.0 + 2.0 * tool_tokens as f64) - 1.0;
                assert!(error.abs() < tolerance, "{model_id}, ratio {ratio}, overhead {overhead}: error {error}");
            }
        }
    }
}

#[test]
fn no_rates_are_learned_without_a_report_from_the_same_provider() {
    let mut script = create_script("anthropic", "claude-sonnet-5");
    script.send_request(None);
    assert_eq!(script.build_analysis().learn_rates(&script.settings.model), None);
    script.send_request(create_usage(8_000, 15));
    let other_model = create_script("gateway", "claude-sonnet-5").settings.model;
    assert_eq!(script.build_analysis().learn_rates(&other_model), None);
}
