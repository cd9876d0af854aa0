//! The preamble of an uncaptured request: the items whose text is available, and typical sizes for the rest.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::split::{self, markers};
use super::{InstructionFile, Skill};
use crate::model::{
    Category, Item, ItemKind, ItemMetadata, ItemRole, ItemSpan, MajorVersion, Part, PartKind, RequestSettings, Source,
    SourceKind, Tokens, Tool,
};

/// The system prompt sections that are available without a capture, under 2.x's instruction keys.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Prompt {
    /// True if 2.x's database recorded it. False if it comes from the files as they are now.
    #[serde(skip)]
    is_stored: bool,
    #[serde(rename = "core/codemode")]
    tool_catalogue: Option<ToolCatalogue>,
    #[serde(rename = "core/mcp-guidance")]
    server_instructions: Vec<ServerInstructions>,
    #[serde(rename = "core/skill-guidance")]
    skills: Vec<Skill>,
    #[serde(rename = "core/instructions")]
    files: Vec<InstructionFile>,
    #[serde(rename = "core/date")]
    date: Option<String>,
    #[serde(rename = "core/environment")]
    environment: Option<String>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct ToolCatalogue {
    namespaces: Vec<Namespace>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Namespace {
    name: String,
    description: Option<String>,
    count: usize,
    entries: Vec<Signature>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Signature {
    line: String,
}

#[derive(Debug, PartialEq, Deserialize)]
struct ServerInstructions {
    server: String,
    instructions: String,
}

impl Prompt {
    pub fn from_disk(files: Vec<InstructionFile>, skills: Vec<Skill>) -> Prompt {
        Prompt { files, skills, ..Prompt::default() }
    }

    pub fn from_stored(instructions: Map<String, Value>) -> Option<Prompt> {
        Some(Prompt { is_stored: true, ..serde_json::from_value(instructions.into()).ok()? })
    }

    pub fn is_stored(&self) -> bool {
        self.is_stored
    }

    pub fn build_parts(&self, settings: &RequestSettings) -> Vec<Part> {
        // The built-in explore agent has a short prompt, few tools, and neither skills nor MCP tools.
        let is_explorer = settings.agent.as_deref() == Some("explore");
        // The o200k sizes that opencode sends to a Claude model, from the lab's `tour` on 1.19.5 and 2.2.5.
        let (prompt_tokens, tool_tokens, schema_percent) = match (settings.host.major_version, is_explorer) {
            (MajorVersion::V1, false) => (1880, 4400, 25),
            (MajorVersion::V1, true) => (280, 2300, 25),
            (MajorVersion::V2, false) if self.is_stored => (580, 2570, 53),
            // Includes the environment, the built-in skills and the built-in part of the Code Mode catalogue.
            (MajorVersion::V2, false) => (880, 3780, 36),
            (MajorVersion::V2, true) => (210, 1120, 64),
        };
        let tools = Item::new(Category::BuiltinTools, Source::OPENCODE, "Built-in tools", ItemKind::Text);
        let mut parts = vec![build_unseen_part(&tools, tool_tokens, schema_percent)];
        parts.push(build_unseen_part(&split::create_base_prompt_item(settings), prompt_tokens, 0));

        let skills = if is_explorer && !self.is_stored { &[] } else { self.skills.as_slice() };
        let mut builder = SystemPartBuilder { settings, text: String::new(), spans: Vec::new() };
        if settings.host.major_version == MajorVersion::V1 {
            builder.add_files(&self.files);
            builder.add_skills(skills);
        } else {
            self.tool_catalogue.iter().for_each(|catalogue| builder.add_tool_catalogue(catalogue));
            builder.add_server_instructions(&self.server_instructions);
            builder.add_skills(skills);
            builder.add_files(&self.files);
            self.date.iter().for_each(|date| builder.add_section("core/date", &format!("{}: {date}", markers::DATE)));
            self.environment.iter().for_each(|environment| builder.add_section("core/environment", environment));
        }
        let SystemPartBuilder { text, spans, .. } = builder;
        parts.extend((!text.is_empty()).then(|| Part { spans, ..Part::new(PartKind::System, text) }));
        parts
    }
}

fn build_unseen_part(item: &Item, tokens: Tokens, schema_percent: u8) -> Part {
    let name = format!("{} (not captured)", item.name);
    let metadata = ItemMetadata::from_typical_size(item.category, item.source.clone(), name, tokens);
    Part { item_metadata: vec![ItemMetadata { schema_percent, ..metadata }], ..Part::new(PartKind::Unseen, "") }
}

/// Collects items. Their text includes opencode's markup, because that is sent and counted too.
struct SystemPartBuilder<'a> {
    settings: &'a RequestSettings,
    text: String,
    spans: Vec<ItemSpan>,
}

impl SystemPartBuilder<'_> {
    fn add_item(&mut self, Item { category, source, name, kind, role, tool, .. }: Item, text: &str) {
        let (start, tool) = (self.text.len(), tool.map(|tool| tool.name));
        self.text.push_str(text);
        self.spans.push(ItemSpan { start, end: self.text.len(), category, source, name, kind, role, tool });
    }

    fn extend_last_item(&mut self, text: &str) {
        if let Some(span) = self.spans.last_mut() {
            self.text.push_str(text);
            span.end = self.text.len();
        }
    }

    fn end_section(&mut self) {
        self.extend_last_item(if self.settings.host.major_version == MajorVersion::V1 { "\n" } else { "\n\n" });
    }

    /// Adds `text` to the item of the instruction key `key`.
    fn add_section_text(&mut self, key: &str, text: &str) {
        split::create_section_item(key).into_iter().for_each(|item| self.add_item(item, text));
    }

    fn add_section(&mut self, key: &str, text: &str) {
        if !text.is_empty() {
            self.end_section();
            self.add_section_text(key, text);
        }
    }

    fn add_files(&mut self, files: &[InstructionFile]) {
        for InstructionFile { path, content } in files {
            self.end_section();
            self.add_item(split::create_file_item(path), &format!("Instructions from: {path}\n{content}"));
        }
    }

    fn add_tool_catalogue(&mut self, catalogue: &ToolCatalogue) {
        self.add_section("core/codemode", "# Code Mode\n");
        for Namespace { name, description, count, entries } in &catalogue.namespaces {
            let plural_suffix = if *count == 1 { "" } else { "s" };
            let listed_suffix = match entries.len() {
                listed_count if listed_count == *count => String::new(),
                0 => ", none shown".to_owned(),
                listed_count => format!(", {listed_count} shown"),
            };
            let comment = description.as_ref().map(|text| format!(" // {text}")).unwrap_or_default();
            let (category, source) = split::find_catalogue_owner(name, self.settings);
            self.extend_last_item("\n");
            let item =
                Item::new(category, source, format!("{name}{}", split::NAMESPACE_HEADING_SUFFIX), ItemKind::Text);
            let unlisted_tool_count =
                count.checked_sub(entries.len()).filter(|&count| count > 0).map(|count| count as u32);
            self.add_item(
                Item { role: Some(ItemRole::NamespaceHeading { unlisted_tool_count }), ..item },
                &format!("- {name} ({count} tool{plural_suffix}{listed_suffix}){comment}"),
            );
            entries.iter().for_each(|signature| self.add_signature(&signature.line));
        }
    }

    fn add_signature(&mut self, line: &str) {
        self.extend_last_item("\n");
        let Some(path) = line.strip_prefix(markers::SIGNATURE).and_then(split::parse_tool_path) else {
            return self.add_section_text("core/codemode", line);
        };
        let (category, source) = split::find_catalogue_owner(&path, self.settings);
        let item = Item::new(category, source, &path, ItemKind::Signature);
        self.add_item(Item { tool: Some(Tool { name: path, call: None }), ..item }, line);
    }

    fn add_server_instructions(&mut self, servers: &[ServerInstructions]) {
        if servers.is_empty() {
            return;
        }
        self.end_section();
        for (index, ServerInstructions { server, instructions }) in servers.iter().enumerate() {
            let opening_tag = if index == 0 { "<mcp_instructions>\n" } else { "" };
            let body = instructions.replace('\n', "\n    ");
            let source = Source::from_name(SourceKind::Mcp, server);
            self.add_item(
                Item::new(Category::McpTools, source, "Server instructions", ItemKind::Text),
                &format!("{opening_tag}  <server name=\"{server}\">\n    {body}\n  </server>\n"),
            );
        }
        self.extend_last_item("</mcp_instructions>");
    }

    fn add_skills(&mut self, skills: &[Skill]) {
        if skills.is_empty() {
            return;
        }
        self.add_section("core/skill-guidance", "<available_skills>\n");
        for Skill { id, name, description, location } in skills {
            let (fields, location) = match self.settings.host.major_version {
                MajorVersion::V1 => ([("name", name), ("description", description), ("location", location)], location),
                MajorVersion::V2 => ([("id", id), ("name", name), ("description", description)], id),
            };
            let elements: String = fields.iter().map(|(tag, value)| format!("    <{tag}>{value}</{tag}>\n")).collect();
            let kind = ItemKind::SkillListing { location: Some(location.clone()) };
            let item = Item::new(Category::Skills, Source::from_name(SourceKind::Skill, name), name, kind);
            self.add_item(item, &format!("  <skill>\n{elements}  </skill>\n"));
        }
        self.add_section_text("core/skill-guidance", "</available_skills>");
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::opencode::split::Splitter;

    #[test]
    fn built_items_equal_those_of_a_capture_with_the_same_text_and_survive_serialization() {
        let instructions = json!({
            "core/codemode": { "namespaces": [
                { "name": "tracker", "description": "Issues", "count": 3, "entries": [{ "line": "  - tools.tracker.find()" }] },
                { "name": "opencode", "count": 1, "entries": [{ "line": "  - tools.opencode.run({\n    a,\n})" }] },
                { "name": "hidden", "count": 2, "entries": [] },
            ] },
            "core/mcp-guidance": [{ "server": "tracker", "instructions": "a\nb" }, { "server": "hidden", "instructions": "c" }],
            "core/skill-guidance": [{ "id": "a", "name": "A", "location": "/a" }, { "id": "b", "name": "B", "location": "/b" }],
            "core/instructions": [{ "path": "/a.md", "content": "é\n" }, { "path": "/b.md", "content": "b" }],
            "core/date": "Monday",
            "core/environment": format!("{}\n<env>\n</env>", markers::ENVIRONMENT),
        });
        let mut prompt = Prompt::from_stored(serde_json::from_value(instructions).unwrap()).unwrap();
        for major_version in [MajorVersion::V2, MajorVersion::V1] {
            let mut settings = RequestSettings { servers: vec!["tracker".into()], ..RequestSettings::default() };
            settings.host.major_version = major_version;
            let part = prompt.build_parts(&settings).pop().unwrap();
            let split_items = |part: &Part| Splitter::default().split_part(part, &settings, true);
            assert_eq!(split_items(&part), split_items(&Part::new(PartKind::System, part.text.clone())));
            let restored: Part = serde_json::from_value(json!(part)).unwrap();
            assert_eq!(restored.spans, part.spans);
            // On 1.x a file ends only at the skill guide's first sentence, which is not available here.
            prompt.skills.clear();
        }
    }
}
