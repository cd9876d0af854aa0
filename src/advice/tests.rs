use serde_json::{Value, json};

use super::*;
use crate::analysis::scripted_conversation::{ScriptedConversation, create_usage, repeat_word};
use crate::model::{CompactionBuffer, Limit, MajorVersion, Part, PartKind, Region, SourceKind, Usage};
use crate::opencode::fixes::PermissionConfig;

fn list_findings_with(script: &ScriptedConversation, modify_project: impl FnOnce(&mut ProjectState)) -> Vec<Finding> {
    let analysis = script.build_analysis();
    let mut project = ProjectState { history: UsageHistory::from_analysis(&analysis), ..ProjectState::default() };
    modify_project(&mut project);
    build_advice(&analysis, &analysis.build_window(None).unwrap(), &project).findings
}

fn list_findings(script: &ScriptedConversation) -> Vec<Finding> {
    list_findings_with(script, |_| {})
}

fn list_kinds(findings: &[Finding]) -> Vec<&str> {
    findings.iter().map(|finding| finding.problem.get_id()).collect()
}

fn create_server_session(requests: usize) -> ScriptedConversation {
    let mut script = ScriptedConversation::from_default_prompt();
    script.settings.host.major_version = MajorVersion::V1;
    script.settings.servers = vec!["wiki".into()];
    script.push_part(Part { name: Some("wiki_find".into()), ..Part::new(PartKind::Tool, repeat_word("page", 998)) });
    (0..requests).for_each(|_| script.send_request(None));
    script
}

fn call_tool(script: &mut ScriptedConversation, tool: &str, input: &str, output: String) {
    let call = Some(format!("call {}", script.parts.len()));
    let create_part = |kind, text: &str| Part {
        name: Some(tool.into()),
        message: call.clone(),
        call: call.clone(),
        ..Part::new(kind, text)
    };
    script.push_part(create_part(PartKind::Call, input));
    script.push_part(create_part(PartKind::Result, &output));
    script.send_request(None);
}

fn add_file(script: &mut ScriptedConversation, path: &str, content: &str) {
    let text = format!("Instructions from: {path}\n{content}");
    let regions = vec![Region { end: text.len(), file: Some(path.into()), ..Region::default() }];
    script.push_part(Part { regions, ..Part::new(PartKind::System, text) });
}

#[test]
fn a_minimal_config_has_no_findings() {
    let mut script = ScriptedConversation::from_default_prompt();
    add_file(&mut script, "/p/AGENTS.md", "# Rules\nRun the tests before each commit.");
    (0..8).for_each(|_| script.send_request(None));
    assert_eq!(list_kinds(&list_findings(&script)), [""; 0]);
}

#[test]
fn nothing_is_unused_below_five_requests() {
    assert_eq!(list_kinds(&list_findings(&create_server_session(4))), [""; 0]);
    let findings = list_findings(&create_server_session(5));
    assert_eq!(
        (list_kinds(&findings), &findings[0].source),
        (vec!["unused_mcp"], &Source::from_name(SourceKind::Mcp, "wiki"))
    );
}

#[test]
fn other_sessions_add_exposure_and_usage() {
    let (script, mut other_session) = (create_server_session(3), create_server_session(3));
    let findings = list_findings_with(&script, |project| {
        project.history.merge_history(&UsageHistory::from_analysis(&other_session.build_analysis()))
    });
    assert_eq!(
        findings[0].problem.get_exposure().map(|exposure| (exposure.session_count, exposure.request_count)),
        Some((2, 6))
    );
    call_tool(&mut other_session, "wiki_find", "{}", "found".into());
    assert_eq!(
        list_kinds(&list_findings_with(&script, |project| project
            .history
            .merge_history(&UsageHistory::from_analysis(&other_session.build_analysis())))),
        [""; 0]
    );
}

#[test]
fn only_requests_that_sent_the_tool_count() {
    let mut script = create_server_session(0);
    let tool = script.parts.pop().unwrap();
    (0..6).for_each(|_| script.send_request(None));
    script.parts.insert(0, tool);
    script.send_request(None);
    assert_eq!(list_kinds(&list_findings(&script)), [""; 0]);
}

#[test]
fn the_cost_allows_for_the_cache() {
    let mut script = create_server_session(0);
    script.send_request(Some(Usage { cache_write: 6_010, output: 10, ..Usage::default() }));
    for n in 0..4 {
        script.send_request(Some(Usage { input: 10, cache_read: 6_010 + 10 * n, output: 10, ..Usage::default() }));
    }
    let finding = &list_findings(&script)[0];
    let expected = finding.tokens as f64 * (3.75 + 4.0 * 0.3) / 1e6;
    assert!((finding.cost.unwrap().list_price - expected).abs() < 1e-9, "{:?}", finding.cost);
}

#[test]
fn a_large_file_names_its_largest_sections() {
    let mut script = ScriptedConversation::from_default_prompt();
    let content = format!(
        "# Small\nshort\n## Routes\n{}\n```\n# comment\n```\n## Data\n{}\n",
        repeat_word("ab", 3000),
        repeat_word("ab", 900)
    );
    add_file(&mut script, "/p/AGENTS.md", &content);
    script.send_request(None);
    let Problem::LargeInstructions(sections) = &list_findings(&script)[0].problem else { panic!() };
    assert_eq!(
        Vec::from_iter(sections.iter().map(|section| (section.first_line, section.last_line))),
        [(3, 7), (8, 9)]
    );
}

#[test]
fn a_copied_file_is_named_with_its_original() {
    let mut script = ScriptedConversation::from_default_prompt();
    for path in ["/home/AGENTS.md", "/p/AGENTS.md"] {
        add_file(&mut script, path, "# Rules\nRun the tests before each commit.");
    }
    script.send_request(None);
    let findings = list_findings(&script);
    assert_eq!(findings[0].problem, Problem::DuplicateText(Source::from_name(SourceKind::File, "/home/AGENTS.md")));
    assert_eq!((findings.len(), findings[0].source.name.as_deref()), (1, Some("/p/AGENTS.md")));
}

#[test]
fn a_file_is_unsent_unless_it_is_a_copy_or_a_pointer() {
    let mut script = ScriptedConversation::from_default_prompt();
    add_file(&mut script, "/p/AGENTS.md", "Use tabs.\nTest first.");
    script.send_request(None);
    for (content, expected) in [("Use spaces.", 1), ("Use tabs.\r\nTest first.\r\n", 0), ("@AGENTS.md", 0)] {
        let file = InstructionFile { path: "/p/CLAUDE.md".into(), content: content.into() };
        assert_eq!(
            list_findings_with(&script, |project| project.instruction_files.push(file)).len(),
            expected,
            "{content}"
        );
    }
}

#[test]
fn the_same_range_read_again_is_a_repeat_and_another_range_is_not() {
    let mut script = ScriptedConversation::from_default_prompt();
    for input in [r#"{"path":"/p/a"}"#, r#"{"path":"/p/a","offset":900}"#, r#"{"path":"/p/a"}"#] {
        call_tool(&mut script, "read", input, repeat_word("line", 1_000));
    }
    call_tool(&mut script, "shell", "{}", repeat_word("log", 20_000));
    let findings = list_findings(&script);
    assert_eq!(list_kinds(&findings), ["large_output", "repeated_read"]);
    assert_eq!((findings[1].entries.len(), findings[1].tokens), (2, findings[1].entries[0].tokens));
}

#[test]
fn a_cache_breaker_needs_two_breaks() {
    let mut script = ScriptedConversation::from_default_prompt();
    let mut send_with_clock = |word| {
        let clock = script
            .register_part(Part { author: Some("clock".into()), ..Part::new(PartKind::System, repeat_word(word, 5)) });
        script.parts.splice(1..1 + usize::from(word != "one"), [clock]);
        let input = 5_015 + 10 * script.conversation.requests.len() as u32;
        script.send_request(Some(Usage { cache_write: input, ..create_usage(0, 10).unwrap() }));
        list_findings(&script)
    };
    assert_eq!([send_with_clock("one").len(), send_with_clock("two").len()], [0, 0]);
    let findings = send_with_clock("three");
    assert_eq!((list_kinds(&findings), &findings[0].source), (vec!["cache_breaker"], &Source::from_plugin("clock")));
}

#[test]
fn a_large_reserve_is_named_and_a_providers_input_limit_is_not() {
    let find_problem = |major_version, limit: (u32, u32, u32), buffer: Option<u32>| {
        let mut script = ScriptedConversation::from_default_prompt();
        script.settings.host.major_version = major_version;
        script.settings.model.limit = Limit { context: limit.0, input: limit.1, output: limit.2 };
        script.settings.compaction.buffer = buffer.map(CompactionBuffer::Tokens);
        script.send_request(None);
        list_findings(&script).pop().map(|finding| finding.problem)
    };
    assert_eq!(
        find_problem(MajorVersion::V2, (200_000, 0, 0), Some(120_000)),
        Some(Problem::EarlyCompaction { recommended_threshold: Some(180_000) })
    );
    // Default reserves: lowering them would truncate replies, or apply to every other model.
    assert_eq!(find_problem(MajorVersion::V1, (60_000, 0, 32_000), None), None);
    assert_eq!(find_problem(MajorVersion::V2, (32_000, 0, 0), None), None);
    assert_eq!(
        find_problem(MajorVersion::V1, (1_000_000, 200_000, 0), None),
        Some(Problem::EarlyCompaction { recommended_threshold: None })
    );
    assert_eq!(find_problem(MajorVersion::V1, (400_000, 272_000, 128_000), None), None);
}

fn parse_snippet(finding: &Finding) -> Option<Value> {
    finding.snippet.as_ref().map(|snippet| serde_json::from_str(&snippet.format_json()).unwrap())
}

fn add_plugin_tool(script: &mut ScriptedConversation, name: &str) {
    script.settings.tool_owners.insert(name.into(), "helper".into());
    script.push_part(Part { name: Some(name.into()), ..Part::new(PartKind::Tool, repeat_word("page", 300)) });
}

fn send_requests(script: &mut ScriptedConversation, request_count: usize) {
    (0..request_count).for_each(|_| script.send_request(None));
}

#[test]
fn high_confidence_needs_3_sessions_and_50_requests() {
    use Confidence::{High, Low};
    for (request_counts, expected) in [(&[9][..], Low), (&[40, 40], Low), (&[20, 20, 9], Low), (&[20, 20, 10], High)] {
        let findings = list_findings_with(&create_server_session(request_counts[0]), |project| {
            for &request_count in &request_counts[1..] {
                project.history.merge_history(&UsageHistory::from_analysis(
                    &create_server_session(request_count).build_analysis(),
                ));
            }
        });
        assert_eq!(findings[0].get_confidence(), expected, "{request_counts:?}");
    }
}

#[test]
fn a_server_snippet_is_the_same_on_both_major_versions() {
    for major_version in [MajorVersion::V1, MajorVersion::V2] {
        let mut script = create_server_session(0);
        script.settings.host.major_version = major_version;
        send_requests(&mut script, 5);
        assert_eq!(parse_snippet(&list_findings(&script)[0]), Some(json!({ "permission": { "wiki_*": "deny" } })));
    }
}

#[test]
fn a_wildcard_matches_no_other_server_and_no_built_in_permission() {
    for servers in [&["git", "git_hub"][..], &["external"], &["apply"], &["browser"]] {
        let (mut script, tool) = (ScriptedConversation::from_default_prompt(), format!("{}_find", servers[0]));
        script.settings.servers = servers.iter().map(|&server| server.into()).collect();
        script.push_part(Part { name: Some(tool.clone()), ..Part::new(PartKind::Tool, repeat_word("page", 300)) });
        send_requests(&mut script, 5);
        assert_eq!(parse_snippet(&list_findings(&script)[0]), Some(json!({ "permission": { tool: "deny" } })));
    }
}

#[test]
fn a_snippet_overwrites_no_permission() {
    let findings = list_findings_with(&create_server_session(5), |project| {
        let keys = [("wiki_*".to_owned(), false)].into();
        project.config.permissions = PermissionConfig { default_action: Some("ask".into()), keys };
    });
    assert_eq!(parse_snippet(&findings[0]), Some(json!({ "permission": { "*": "ask", "wiki_* *": "deny" } })));
    assert_eq!(findings[0].snippet.as_ref().unwrap().edits[0].key_path, ["permission", "*"]);
}

#[test]
fn a_server_is_in_use_through_its_prompt() {
    for (command, expected) in [("wiki:triage", false), ("wiki", true), ("tracker:triage", true)] {
        let mut other_session = ScriptedConversation::from_default_prompt();
        other_session.settings.commands = vec![command.into()];
        other_session.send_request(None);
        let findings = list_findings_with(&create_server_session(5), |project| {
            project.history.merge_history(&UsageHistory::from_analysis(&other_session.build_analysis()))
        });
        assert_eq!(list_kinds(&findings).contains(&"unused_mcp"), expected, "{command}");
    }
}

#[test]
fn a_plugin_tool_is_kept_if_it_replaces_a_built_in_or_a_prompt_names_it() {
    let mut script = ScriptedConversation::from_default_prompt();
    for name in ["glob", "task", "write", "compress", "recall"] {
        add_plugin_tool(&mut script, name);
    }
    let prompt = "Call `compress` when the context grows. Nothing is recalled.";
    script.push_part(Part { author: Some("helper".into()), ..Part::new(PartKind::System, prompt) });
    send_requests(&mut script, 9);
    let snippets: Vec<_> = list_findings(&script).iter().map(parse_snippet).collect();
    assert_eq!(snippets, [Some(json!({ "permission": { "recall": "deny" } }))]);
}

#[test]
fn a_permission_that_covers_a_used_tool_gets_no_snippet() {
    let mut script = ScriptedConversation::from_default_prompt();
    add_plugin_tool(&mut script, "notes.find");
    add_plugin_tool(&mut script, "notes_find");
    send_requests(&mut script, 5);
    call_tool(&mut script, "notes_find", "{}", "found".into());
    assert_eq!(Vec::from_iter(list_findings(&script).iter().map(parse_snippet)), [None]);
}

#[test]
fn an_unsent_file_gets_a_snippet_only_if_it_is_new_text_inside_the_project() {
    const RULE: &str = "Run the tests before each commit, and fix every warning that the linter reports.";
    const NEW_RULE: &str = "Prefer small commits with an imperative subject.";
    let mut script = ScriptedConversation::from_default_prompt();
    add_file(&mut script, "/p/AGENTS.md", &format!("# AGENTS.md\n{RULE}"));
    script.send_request(None);
    let get_snippets = |files: &[(&str, &str)]| -> Vec<Option<Value>> {
        let findings = list_findings_with(&script, |project| {
            project.config.root_directory = "/p".into();
            let files =
                files.iter().map(|&(path, content)| InstructionFile { path: path.into(), content: content.into() });
            project.instruction_files = files.collect();
        });
        findings.iter().map(parse_snippet).collect()
    };
    let reformatted = format!("# CLAUDE.md\r\n- {}", RULE.replace(", ", ",\r\n  ").to_uppercase());
    assert_eq!(get_snippets(&[("/p/CLAUDE.md", &reformatted)]), []);
    assert_eq!(get_snippets(&[("/p/CLAUDE.md", &format!("{RULE}\n{NEW_RULE}"))]), [None]);
    assert_eq!(get_snippets(&[("/home/.claude/CLAUDE.md", NEW_RULE)]), [None]);
    assert_eq!(
        get_snippets(&[("/p/AGENT.md", NEW_RULE), ("/p/CLAUDE.md", NEW_RULE)]),
        [Some(json!({ "instructions": ["AGENT.md"] }))]
    );
}
