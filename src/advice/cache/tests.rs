use super::*;
use crate::advice::{ProjectState, UsageHistory, build_advice};
use crate::analysis::cache::MINUTE;
use crate::analysis::scripted_conversation::ScriptedConversation;
use crate::model::{MajorVersion, Millis, Origin, PartKind, Usage};

const PROMPT_TOKENS: u32 = 5_010;

/// The cache findings of the last of `sessions`.
fn list_problems(sessions: &[&ScriptedConversation]) -> Vec<CacheProblem> {
    let analyses: Vec<_> = sessions.iter().map(|script| script.build_analysis()).collect();
    let mut project = ProjectState::default();
    analyses.iter().for_each(|analysis| project.history.merge_history(&UsageHistory::from_analysis(analysis)));
    let analysis = analyses.last().unwrap();
    let findings = build_advice(analysis, &analysis.build_window(None).unwrap(), &project).findings.into_iter();
    findings
        .filter_map(|finding| if let Problem::Cache(problem) = finding.problem { Some(*problem) } else { None })
        .collect()
}

fn send_with_read(script: &mut ScriptedConversation, sent: u32, cache_read: u32) {
    script.send_request(Some(Usage { cache_read, cache_write: sent - cache_read, output: 10, ..Usage::default() }));
}

/// A Claude session with one request after each pause. The cache expires after 5 minutes.
fn create_paused_session(major_version: MajorVersion, pause_minutes: &[Millis]) -> ScriptedConversation {
    let (mut script, mut sent) = (ScriptedConversation::from_default_prompt(), PROMPT_TOKENS);
    script.settings.host.major_version = major_version;
    send_with_read(&mut script, sent, 0);
    for &minutes in pause_minutes {
        script.time += minutes * MINUTE;
        send_with_read(&mut script, sent + 10, if minutes < 5 { sent } else { 0 });
        sent += 10;
    }
    script
}

#[test]
fn breaks_are_summed_over_sessions() {
    let session = create_paused_session(MajorVersion::V1, &[10]);
    assert_eq!(list_problems(&[&session]), []);
    let [problem] = &list_problems(&[&session, &session])[..] else { panic!() };
    let totals = &problem.totals;
    assert_eq!((problem.pattern.get_id(), totals.occurrence_count, totals.session_count), ("cache_expired", 2, 2));
    assert!((totals.cost.list_price - 2.0 * 5_010.0 * (3.75 - 0.3) / 1e6).abs() < 1e-9);
}

#[test]
fn a_forks_copies_are_not_counted() {
    let mut session = create_paused_session(MajorVersion::V1, &[10, 10]);
    session.conversation.requests.iter_mut().for_each(|request| request.inherited = true);
    assert_eq!(list_problems(&[&session]), []);
}

#[test]
fn the_replay_prices_each_remedy_with_the_sessions_pauses() {
    let replay_pauses = |major_version, pause_minutes: &[Millis]| {
        let (remedy, saving) =
            list_problems(&[&create_paused_session(major_version, pause_minutes)])[0].replay.unwrap();
        (remedy, saving.list_price * 1e6)
    };
    // Two rewrites become reads, and the 5,030 tokens that are written once cost 6 instead of 3.75.
    let (remedy, saving) = replay_pauses(MajorVersion::V1, &[40, 40]);
    assert_eq!((remedy, saving.round()), (ExpiryRemedy::HourLifetime, (10_030.0_f64 * 3.45 - 5_030.0 * 2.25).round()));
    assert!(replay_pauses(MajorVersion::V1, &[90, 90]).1 < 0.0);
    assert!(replay_pauses(MajorVersion::V2, &[90, 90]).1 < 0.0);

    // Warming also works where the provider takes no lifetime.
    let mut session = create_paused_session(MajorVersion::V2, &[6, 6, 6]);
    for usage in session.conversation.requests.iter_mut().filter_map(|request| request.reply.as_mut()?.usage.as_mut()) {
        *usage = Usage { input: usage.cache_write - 128, cache_read: 128, cache_write: 0, ..*usage };
    }
    let (remedy, saving) = list_problems(&[&session])[0].replay.unwrap();
    assert!(remedy == ExpiryRemedy::Warming && saving.list_price > 0.0, "{remedy:?} {saving:?}");
}

#[test]
fn an_unused_cache_is_reported_until_a_later_session_uses_it() {
    let mut session = ScriptedConversation::from_default_prompt();
    for index in 0..10 {
        session.send_request(Some(Usage { input: PROMPT_TOKENS + 10 * index, output: 10, ..Usage::default() }));
    }
    let [problem] = &list_problems(&[&session])[..] else { panic!() };
    assert_eq!((problem.pattern.get_id(), problem.totals.occurrence_count), ("cache_unused", 9));
    assert!((problem.totals.cost.list_price - 9.0 * 5_050.0 * 2.7 / 1e6).abs() < 1e-9);

    let mut later_session = ScriptedConversation::from_default_prompt();
    later_session.time = session.time;
    send_with_read(&mut later_session, PROMPT_TOKENS, 0);
    assert_eq!(list_problems(&[&session, &later_session]), []);
}

#[test]
fn agent_switches_and_unknown_breaks_blame_no_source() {
    let mut session = create_paused_session(MajorVersion::V1, &[]);
    session.conversation.origin = Origin::Database;
    for (index, agent) in (1..).zip(["build", "build", "plan", "build"]) {
        session.settings.agent = Some(agent.into());
        send_with_read(&mut session, PROMPT_TOKENS + 10 * index, 3_000);
    }
    let problems = list_problems(&[&session]);
    assert_eq!(
        Vec::from_iter(problems.iter().map(|problem| (&problem.pattern, problem.totals.frequent_read))),
        [(&CachePattern::AgentSwitches, None), (&CachePattern::UnknownCause, Some((2, 3_000)))]
    );
}

#[test]
fn a_pruning_plugin_is_reported_until_its_saving_exceeds_its_cost() {
    let mut session = ScriptedConversation::from_default_prompt();
    let logs = ["one", "two"].map(|word| session.add_text(PartKind::Result, word, 2_000));
    session.add_text(PartKind::Result, "log", 10_000);
    let mut sent = PROMPT_TOKENS + 14_000;
    send_with_read(&mut session, sent, 0);
    for log in logs {
        session.parts.retain(|&part| part != log);
        *session.settings.removals.entry("pruner".into()).or_default() += 8_000;
        sent -= 1_990;
        send_with_read(&mut session, sent, PROMPT_TOKENS);
    }
    assert_eq!(list_problems(&[&session])[0].pattern, CachePattern::PluginTrims(Source::from_plugin("pruner")));
    for index in 0..90 {
        send_with_read(&mut session, sent + 10 * (index + 1), sent + 10 * index);
    }
    assert_eq!(list_problems(&[&session]), []);
}
