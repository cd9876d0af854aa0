//! Tests for text that opencode sends on behalf of an agent, a command, a skill, an entry or a background job.

use super::markers::*;
use super::*;
use crate::model::Region;
use crate::opencode::built_ins::is_built_in_skill;

fn create_settings(
    major_version: MajorVersion,
    agent: &str,
    definitions: Option<serde_json::Value>,
) -> RequestSettings {
    let definitions = definitions.map(|value| serde_json::from_value(value).unwrap());
    let mut settings = RequestSettings { agent: Some(agent.into()), definitions, ..RequestSettings::default() };
    settings.host.major_version = major_version;
    settings
}

/// Each item as `SourceKind name via: text`.
fn describe_items(part: &Part, settings: &RequestSettings) -> Vec<String> {
    let describe_item = |Item { source, text, .. }: Item| {
        let names = source.name.into_iter().chain(source.via).map(|name| format!(" {name}"));
        format!("{:?}{}: {}", source.kind, String::from_iter(names), &*text)
    };
    Splitter::default().split_part(part, settings, true).into_iter().map(describe_item).collect()
}

#[test]
fn base_prompt_is_attributed_only_on_evidence() {
    let part = Part::new(PartKind::System, "Lead.");
    let prompts = || Some(serde_json::json!({ "prompts": { "lead": "kit", "build": "" } }));
    for (agent, definitions, expected) in [
        ("lead", prompts(), "Agent lead kit: Lead."),
        ("build", prompts(), "Agent build: Lead."),
        ("without-prompt", prompts(), "Opencode: Lead."),
        ("build", None, "Opencode: Lead."),
        ("lead", None, "Unknown: Lead."),
    ] {
        for major_version in [MajorVersion::V1, MajorVersion::V2] {
            assert_eq!(describe_items(&part, &create_settings(major_version, agent, definitions.clone())), [expected]);
        }
    }
}

#[test]
fn subagent_list_is_split_by_agent() {
    let heading = SUBAGENT_LIST_HEADINGS[1];
    let text = format!("Start.{heading}\n- a: b: One.\n- note: Bullet.\n- explore: Mine.\n- general: Theirs.\n{{}}");
    let part = Part { name: Some("subagent".into()), ..Part::new(PartKind::Tool, text) };
    let definitions = serde_json::json!({ "subagents": { "a: b": "kit", "explore": "" } });
    assert_eq!(
        describe_items(&part, &create_settings(MajorVersion::V2, "build", Some(definitions))),
        [
            &format!("Opencode: Start.{heading}\n- general: Theirs.\n{{}}"),
            "Agent a: b kit: \n- a: b: One.\n- note: Bullet.",
            "Agent explore: \n- explore: Mine."
        ]
    );
    let items = describe_items(&part, &create_settings(MajorVersion::V2, "build", None));
    assert_eq!(items[1..], ["Unknown: \n- a: b: One.\n- note: Bullet."]);
}

#[test]
fn command_and_skill_are_split_from_their_arguments() {
    let settings =
        create_settings(MajorVersion::V1, "build", Some(serde_json::json!({ "commands": { "ship": "kit" } })));
    let create_region = |start, end| Region { start, end, section: Some("command/ship".into()), file: None };
    let regions = vec![create_region(0, 5), create_region(7, 12)];
    let command = Part { regions, ..Part::new(PartKind::User, "Ship v2 now.") };
    assert_eq!(describe_items(&command, &settings), ["Command ship kit: Ship  now.", "Conversation: v2"]);

    let skill_text = format!("Tag.\n\n{SKILL_DIRECTORY}/skills/release{INVOKED_SKILL_END}");
    let skill = Part::new(PartKind::User, format!("{skill_text}\n\nv2"));
    assert_eq!(describe_items(&skill, &settings), [&format!("Skill release: {skill_text}"), "Conversation: \n\nv2"]);
}

#[test]
fn changed_entry_is_attributed_to_its_plugin() {
    let text = "The context under \"notes\" changed:\n<context key=\"notes\">\n# Code Mode\n</context>";
    let settings =
        create_settings(MajorVersion::V2, "build", Some(serde_json::json!({ "entries": { "notes": "memo" } })));
    assert_eq!(describe_items(&Part::new(PartKind::Notice, text), &settings), [format!("Plugin memo: {text}")]);
}

#[test]
fn background_output_is_tool_output_unless_the_user_typed_it() {
    for (marker, _) in BACKGROUND_OUTPUTS {
        for (kind, expected) in [(PartKind::Synthetic, Category::ToolOutput), (PartKind::User, Category::User)] {
            let part = Part::new(kind, format!("{marker}1\" state=\"completed\">\nDone."));
            assert_eq!(Splitter::default().split_part(&part, &RequestSettings::default(), false)[0].category, expected);
        }
    }
}

#[test]
fn skill_with_a_built_in_name_is_not_built_in() {
    let recorded = |names: &[&str]| Some(serde_json::json!({ "builtInSkills": names }));
    for (name, location, definitions, expected) in [
        ("report", "/project/.opencode/skills/report/SKILL.md", None, false),
        ("customize-opencode", "<built-in>", None, true),
        ("report", "report", None, false),
        ("Report", "report", None, true),
        ("Report", "report", recorded(&["OpenCode"]), false),
        ("Report", "report", recorded(&["Report"]), true),
    ] {
        let kind = ItemKind::SkillListing { location: Some(location.into()) };
        let item = Item::new(Category::Skills, Source::from_name(SourceKind::Skill, name), name, kind);
        let settings = create_settings(MajorVersion::V2, "build", definitions);
        assert_eq!(is_built_in_skill(&item, &settings), expected, "{name} at {location}");
    }
}
