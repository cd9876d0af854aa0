use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::markers::*;
use super::*;
use crate::model::{Edit, Region};

const ENVIRONMENT_V1: &str = "Be helpful.\nYou are powered by the model named x.\n\
    Here is some useful information about the environment:\n<env>\n  Today's date: now\n</env>\n";
const SKILLS_V1: &str = "Skills provide specialized instructions.\n<available_skills>\n  <skill>\n    <name>ship</name>\n    \
    <location>/a/SKILL.md</location>\n  </skill>\n  <skill>\n    <name>ship</name>\n    \
    <location>/b/SKILL.md</location>\n  </skill>\n</available_skills>";

fn create_settings(major_version: MajorVersion) -> RequestSettings {
    let mut settings = RequestSettings {
        servers: vec!["git".into(), "git_hub".into(), "my docs".into()],
        ..RequestSettings::default()
    };
    settings.host.major_version = major_version;
    settings.tool_owners = [("git_blame", "blame"), ("notes.recall", "memo"), ("mine", "")]
        .map(|(tool, plugin)| (tool.into(), plugin.into()))
        .into();
    settings
}

/// Each item as `category source: name`.
fn split_parts(major_version: MajorVersion, parts: &[Part]) -> Vec<String> {
    let mut splitter = Splitter::default();
    let items = parts
        .iter()
        .enumerate()
        .flat_map(|(index, part)| splitter.split_part(part, &create_settings(major_version), index == 0));
    let format_source = |item: &Item| item.source.name.clone().unwrap_or(format!("{:?}", item.source.kind));
    items.map(|item| format!("{} {}: {}", item.category.get_id(), format_source(&item), item.name)).collect()
}

fn create_named_part(kind: PartKind, name: &str, text: &str) -> Part {
    Part { name: Some(name.into()), call: Some(name.into()), ..Part::new(kind, text) }
}

#[test]
fn v1_system_prompt_is_split_by_source() {
    let servers = "<mcp_instructions>\n  <server name=\"git\">\n    Be kind.\n  </server>\n</mcp_instructions>\n";
    let text =
        format!("{ENVIRONMENT_V1}Instructions from: /p/AGENTS.md\nRules.\n\n{servers}{SKILLS_V1}\nAn unknown line.");
    assert_eq!(
        split_parts(MajorVersion::V1, &[Part::new(PartKind::System, text)]),
        [
            "system_prompt Opencode: Base prompt",
            "system_prompt Opencode: Model",
            "system_prompt Opencode: Environment",
            "instructions /p/AGENTS.md: /p/AGENTS.md",
            "mcp_tools git: Server instructions",
            "skills Opencode: Skill guide",
            "skills ship: ship",
            "skills ship: ship",
            "extensions Unknown: System prompt text",
        ]
    );
}

#[test]
fn a_file_that_quotes_markers_stays_one_item() {
    let quoting =
        "Instructions from: /p/AGENTS.md\nInstructions from: the team\n<available_skills>\n  <skill>\n# Code Mode\n";
    let unverified =
        split_parts(MajorVersion::V1, &[Part::new(PartKind::System, format!("{ENVIRONMENT_V1}{quoting}"))]);
    assert_eq!(unverified[3..], ["instructions /p/AGENTS.md: /p/AGENTS.md"]);

    let text = format!("{ENVIRONMENT_V1}{quoting}Instructions from: /etc/other.md\n{ENVIRONMENT_V1}{SKILLS_V1}");
    let file =
        Region { start: ENVIRONMENT_V1.len(), end: text.len(), file: Some("/p/AGENTS.md".into()), section: None };
    assert_eq!(
        split_parts(MajorVersion::V1, &[Part { regions: vec![file], ..Part::new(PartKind::System, text) }]),
        unverified
    );
}

#[test]
fn skills_and_instructions_are_parsed_only_from_skill_and_read_output() {
    let skill = "<skill_content name=\"ship\">\nTag it.\n</skill_content>";
    let nested = "<content>\n1: x\n</content>\n\n<system-reminder>\nInstructions from: /p/lib/AGENTS.md\nNo.\n</system-reminder>";
    let results = [("skill", skill), ("read", skill), ("read", nested), ("bash", nested)];
    assert_eq!(
        split_parts(MajorVersion::V1, &results.map(|(tool, text)| create_named_part(PartKind::Result, tool, text))),
        [
            "skills ship: ship (loaded)",
            "tool_output Conversation: read",
            "tool_output Conversation: read",
            "instructions /p/lib/AGENTS.md: /p/lib/AGENTS.md",
            "tool_output Conversation: bash",
        ]
    );
}

#[test]
fn tool_is_attributed_to_its_owner() {
    let tools = ["read", "git_log", "git_hub_pr", "my_docs_find", "git_blame", "mine", "stray"];
    assert_eq!(
        split_parts(MajorVersion::V1, &tools.map(|tool| create_named_part(PartKind::Tool, tool, "Does.\n{}"))),
        [
            "builtin_tools Opencode: read",
            "mcp_tools git: git_log",
            "mcp_tools git_hub: git_hub_pr",
            "mcp_tools my docs: my_docs_find",
            "custom_tools blame: git_blame",
            "custom_tools Unknown: mine",
            "custom_tools Unknown: stray",
        ]
    );
}

#[test]
fn catalogue_in_a_notice_is_split_by_tool() {
    let text = "The Code Mode tool catalog has changed.\n\n- git (200 tools, 1 shown) // Git.\n  - tools.git[\"log-all\"]({\n  \
        /** How many. */\n  count: number,\n}): Promise<unknown> // Logs.\n- notes (1 tool)\n  - tools.notes.recall(): Promise<unknown>\n\n\
        New instructions apply from:\nInstructions from: /p/AGENTS.md\n- git (2 tools)\n\nThe instructions from /q/AGENTS.md no longer apply.";
    assert_eq!(
        split_parts(MajorVersion::V2, &[Part::new(PartKind::Notice, text)]),
        [
            "builtin_tools Opencode: Code Mode guide",
            "mcp_tools git: git (heading)",
            "mcp_tools git: git.log-all",
            "custom_tools memo: notes (heading)",
            "custom_tools memo: notes.recall",
            "instructions /p/AGENTS.md: /p/AGENTS.md",
            "instructions /q/AGENTS.md: /q/AGENTS.md",
        ]
    );
}

#[test]
fn roles_are_assigned_from_text_and_restored_from_metadata() {
    let settings = create_settings(MajorVersion::V2);
    let split_part = |part: Part| Splitter::default().split_part(&part, &settings, false);
    let catalogue = "# Code Mode\n- git (200 tools, 1 shown)\n- notes (3 tools, none shown)\n- wiki (1 tool)\n";
    let mut items = split_part(Part::new(PartKind::Notice, catalogue));
    items.extend(split_part(create_named_part(PartKind::Result, "read", "text")));
    items.extend(split_part(create_named_part(PartKind::Tool, "read", "Reads.\n{}")));
    let headings = [Some(199), Some(3), None].map(|count| ItemRole::NamespaceHeading { unlisted_tool_count: count });
    let roles = [ItemRole::CodeModeGuide].into_iter().chain(headings).chain([ItemRole::FileRead]);
    let expected: Vec<_> = roles.map(Some).chain([None]).collect();
    assert_eq!(Vec::from_iter(items.iter().map(|item| item.role)), expected);

    let to_metadata = |item: &Item| ItemMetadata {
        kind: item.kind.clone(),
        unlisted_tools: item.count_unlisted_tools().map(|count| count as u32),
        ..ItemMetadata::from_typical_size(item.category, item.source.clone(), item.name.clone(), 1)
    };
    let restored = split_part(Part { item_metadata: items.iter().map(to_metadata).collect(), ..Part::default() });
    assert_eq!(Vec::from_iter(restored.iter().map(|item| item.role)), expected);
}

#[test]
fn user_role_message_is_attributed_to_its_author() {
    let create_synthetic_part = |text: &str| Part::new(PartKind::Synthetic, text);
    let parts = [
        Part::new(PartKind::User, "Continue if you have next steps, I said."),
        create_synthetic_part("Continue if you have next steps."),
        create_synthetic_part("Called the Read tool with the following input: {\"filePath\":\"notes.txt\"}"),
        create_synthetic_part("The notes."),
        Part { author: Some("memo".into()), ..create_synthetic_part("Remember this.") },
        create_synthetic_part("Who wrote this?"),
    ];
    assert_eq!(
        split_parts(MajorVersion::V1, &parts),
        [
            "user Conversation: Message",
            "system_prompt Opencode: Continue prompt",
            "system_prompt Opencode: Attachment notice",
            "user Conversation: Attachment",
            "extensions memo: Injected message",
            "extensions Unknown: Injected message",
        ]
    );
}

#[test]
fn plugin_edit_becomes_a_separate_item() {
    let edits = vec![Edit { start: 3, end: 8, author: "memo".into() }];
    let part = Part { edits, ..Part::new(PartKind::System, "Be very helpful.") };
    let items = Splitter::default().split_part(&part, &create_settings(MajorVersion::V2), true);
    assert_eq!(items.iter().map(|item| &*item.text).collect::<Vec<_>>(), ["Be helpful.", "very "]);
    assert_eq!(items[1].source, Source::from_plugin("memo"));
}

fn generate_line() -> impl Strategy<Value = String> {
    let markers = vec![
        MODEL_V1,
        ENVIRONMENT,
        ENVIRONMENT_OPEN,
        ENVIRONMENT_CLOSE,
        INSTRUCTION_FILE,
        NESTED_INSTRUCTIONS,
        REMINDER_CLOSE,
        SERVER_LIST_HEADINGS[0],
        SERVERS_CLOSE,
        SERVER_OPEN,
        SERVER_CLOSE,
        SKILLS,
        SKILL_OPEN,
        SKILL_CLOSE,
        SKILLS_CLOSE,
        CATALOGUE[0],
        SIGNATURE,
        LOADED_SKILL_OPEN,
        FILE_LIST_HEADINGS[0],
        "- git (1",
        "",
        "",
    ];
    let ends = vec!["\n", "\n", "/é\n", ".a.b(\n", "x\">\n", "\r\n", "", "[\""];
    (prop::sample::select(markers), prop::sample::select(ends)).prop_map(|(marker, end)| format!("{marker}{end}"))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), cases: 1000, ..ProptestConfig::default() })]

    #[test]
    fn every_byte_is_in_exactly_one_item(
        lines in vec(generate_line(), 0..14),
        kind in prop::sample::select(vec![PartKind::System, PartKind::Notice, PartKind::Synthetic, PartKind::Result]),
        (from, to, annotation) in (0..400usize, 0..400usize, 0..4),
        is_v1: bool,
    ) {
        let text = lines.concat();
        let [start, end] = [from.min(to), from.max(to)].map(|offset| text.floor_char_boundary(offset));
        let mut part = create_named_part(kind, "read", &text);
        match annotation {
            0 => part.edits.push(Edit { start, end, author: "memo".into() }),
            1 => part.regions.push(Region { start, end, file: Some("/f".into()), section: None }),
            2 => part.regions.push(Region { start, end, file: None, section: Some("core/date".into()) }),
            _ => {}
        }
        let items = Splitter::default().split_part(&part, &create_settings(if is_v1 { MajorVersion::V1 } else { MajorVersion::V2 }), true);
        let mut actual: Vec<u8> = items.iter().flat_map(|item| item.text.bytes()).collect();
        let mut expected = text.into_bytes();
        actual.sort_unstable();
        expected.sort_unstable();
        prop_assert_eq!(actual, expected);
    }
}
