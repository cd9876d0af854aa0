//! Splits the system prompt, a notice or a reminder into line ranges with one owner each.

use std::ops::Range;

use super::authors::create_base_prompt_item;
use super::labels::validate_tool_name;
use super::markers::*;
use super::tools::{self, ToolOwner};
use crate::model::{
    Category, Item, ItemKind, ItemRole, MajorVersion, Region, RequestSettings, Source, SourceKind, Tool,
};

pub const CODE_MODE_GUIDE: &str = "Code Mode guide";
pub const NAMESPACE_HEADING_SUFFIX: &str = " (heading)";

/// Ranges that cover the text, in order, each with the item that it belongs to.
pub type Segments = Vec<(Range<usize>, Item)>;

/// Scans the first part of the system prompt.
pub fn scan_base_prompt(text: &str, regions: &[Region], settings: &RequestSettings) -> Segments {
    let base = create_base_prompt_item(settings);
    // On 2.x an agent's own prompt is a whole part, and may quote any marker.
    if settings.host.major_version == MajorVersion::V2 && base.source.kind == SourceKind::Agent {
        return vec![(0..text.len(), base)];
    }
    scan_prompt(text, 0, regions, settings, Some(base))
}

/// Scans `text` from `start`. Unmatched lines go to `fallback`, or if it is `None`, to the adjacent segment.
pub fn scan_prompt(
    text: &str,
    start: usize,
    regions: &[Region],
    settings: &RequestSettings,
    fallback: Option<Item>,
) -> Segments {
    let mut scanner =
        Scanner { text, regions, settings, fallback, current_section: None, in_catalogue: false, segments: Vec::new() };
    let mut position = start;
    // An agent's own prompt may quote any marker, so on 1.x nothing counts before the model line.
    if let (MajorVersion::V1, Some(base)) = (settings.host.major_version, &scanner.fallback) {
        let model_line = memchr::memmem::find(&text.as_bytes()[start..], format!("\n{MODEL_V1}").as_bytes());
        let first_region = regions.iter().map(|region| region.start).min().unwrap_or(text.len());
        if let Some(end) = model_line.map(|offset| start + offset + 1).filter(|&end| end <= first_region) {
            scanner.segments.push((start..end, base.clone()));
            position = end;
        }
    }
    let mut assigned_end = position;
    while position < text.len() {
        let (end, assignment) = scanner.scan_next(position);
        match (assignment, scanner.segments.last_mut()) {
            (Assignment::Item(item), _) => scanner.segments.push((assigned_end..end, *item)),
            (Assignment::Previous, Some((range, _))) if assigned_end == position => range.end = end,
            (Assignment::Previous | Assignment::Next, _) => {
                position = end;
                continue;
            }
        }
        (position, assigned_end) = (end, end);
    }
    if assigned_end < text.len() {
        match scanner.segments.last_mut() {
            Some((range, _)) if scanner.fallback.is_none() => range.end = text.len(),
            _ => scanner
                .segments
                .push((assigned_end..text.len(), scanner.fallback.unwrap_or_else(|| create_prompt_item("Notice")))),
        }
    }
    scanner.segments
}

/// The item that a range of lines is assigned to.
enum Assignment {
    Item(Box<Item>),
    Previous,
    Next,
}

impl From<Item> for Assignment {
    fn from(item: Item) -> Assignment {
        Assignment::Item(Box::new(item))
    }
}

struct Scanner<'a> {
    text: &'a str,
    regions: &'a [Region],
    settings: &'a RequestSettings,
    fallback: Option<Item>,
    /// The section of the latest heading, until it is closed.
    current_section: Option<Item>,
    in_catalogue: bool,
    segments: Segments,
}

impl<'a> Scanner<'a> {
    /// Returns the end offset and assignment of at least one line, or of its part before a region boundary.
    fn scan_next(&mut self, start: usize) -> (usize, Assignment) {
        let is_at_start = |region: &&Region| region.start == start && region.end > start;
        if let Some((end, path)) =
            self.regions.iter().filter(is_at_start).find_map(|region| Some((region.end, region.file.as_ref()?)))
        {
            self.open_section(None);
            return (end, create_file_item(path).into());
        }
        let limit = self
            .regions
            .iter()
            .flat_map(|region| [region.start, region.end])
            .filter(|&boundary| boundary > start)
            .min();
        let rest = &self.text[start..limit.unwrap_or(self.text.len())];
        let contains_start = |region: &&Region| (region.start..region.end).contains(&start);
        let section = self.regions.iter().filter(contains_start).find_map(|region| region.section.as_deref());
        if let Some(key) = self.regions.iter().filter(is_at_start).find_map(|region| region.section.as_deref()) {
            self.open_section(create_section_item(key));
            self.in_catalogue = key == "core/codemode";
        }
        let (length, assignment) = match section {
            // These hold no markers, and some hold any text at all.
            Some(key)
                if !matches!(
                    key.strip_prefix("core/"),
                    Some("codemode" | "mcp-guidance" | "skill-guidance" | "instructions")
                ) =>
            {
                (rest.len(), self.current_section.take().map_or(Assignment::Previous, Assignment::from))
            }
            _ => self.scan_block(rest, section == Some("core/instructions")).unwrap_or_else(|| self.scan_line(rest)),
        };
        (start + length, assignment)
    }

    /// Matches an instruction file, a server block, a skill entry or a catalogue entry at the start of `rest`.
    fn scan_block(&mut self, rest: &str, only_files: bool) -> Option<(usize, Assignment)> {
        let line = rest.lines().next()?;
        let measure_through = |close: &str| measure_lines_until(rest, |_, previous| previous.trim_end() == close);
        if let Some(path) = parse_file_path(line).or_else(|| parse_changed_file_path(line)) {
            self.open_section(None);
            let length = measure_lines_until(rest, |next, _| {
                parse_file_path(next).is_some() || !only_files && is_section_start(next)
            });
            return Some((length, create_file_item(path).into()));
        }
        if let Some((server, _)) = line.strip_prefix(SERVER_OPEN).and_then(|name| name.rsplit_once("\">")) {
            return Some((
                measure_through(SERVER_CLOSE),
                create_owned_item(tools::to_mcp_owner(server), "Server instructions", ItemKind::Text).into(),
            ));
        }
        if let Some(key) = parse_entry_key(line).filter(|_| self.settings.host.major_version == MajorVersion::V2) {
            self.open_section(None);
            let is_block = line.starts_with(ENTRY_OPEN);
            let length = measure_lines_until(rest, |_, previous| !is_block || previous.trim_end() == ENTRY_CLOSE);
            return Some((length, create_unknown_item(&format!("{ENTRY_SECTION}{key}")).into()));
        }
        if line == SKILL_OPEN {
            let length = measure_through(SKILL_CLOSE);
            return Some((length, parse_skill_listing(&rest[..length]).into()));
        }
        if !self.in_catalogue {
            return None;
        }
        if let Some(path) = line.strip_prefix(SIGNATURE).and_then(tools::parse_tool_path) {
            let mut item =
                create_owned_item(tools::find_catalogue_owner(&path, self.settings), &path, ItemKind::Signature);
            item.tool = Some(Tool { name: path, call: None });
            return Some((
                measure_lines_until(rest, |next, _| next.starts_with("  - ") || !next.starts_with([' ', '}'])),
                item.into(),
            ));
        }
        let (namespace, counts) = line.strip_prefix("- ")?.split_once(" (")?;
        let name = format!("{namespace}{NAMESPACE_HEADING_SUFFIX}");
        let mut heading =
            create_owned_item(tools::find_catalogue_owner(namespace, self.settings), &name, ItemKind::Text);
        heading.role = Some(ItemRole::NamespaceHeading { unlisted_tool_count: count_unlisted_tools(counts) });
        counts
            .starts_with(|digit: char| digit.is_ascii_digit())
            .then(|| (measure_lines_until(rest, |_, _| true), heading.into()))
    }

    /// Assigns one line: a section's heading, body or end.
    fn scan_line(&mut self, rest: &str) -> (usize, Assignment) {
        let length = measure_lines_until(rest, |_, _| true);
        let line = rest[..length].trim_end();
        let has_prefix = |markers: &[&str]| markers.iter().any(|marker| line.starts_with(marker));
        if line.is_empty() || line == SERVERS_CLOSE {
            return (length, Assignment::Previous);
        }
        if has_prefix(&SERVER_LIST_HEADINGS) || has_prefix(&FILE_LIST_HEADINGS) {
            self.open_section(None);
            return (length, Assignment::Next);
        }
        if let Some(item) = parse_heading(line) {
            self.open_section(Some(item));
            self.in_catalogue = has_prefix(&CATALOGUE);
        }
        let assignment = self
            .current_section
            .clone()
            .or_else(|| self.fallback.clone())
            .map_or(Assignment::Previous, Assignment::from);
        if [ENVIRONMENT_CLOSE, REFERENCES_CLOSE, SKILLS_CLOSE].contains(&line) {
            self.open_section(None);
            // 1.x marks all that it writes after the environment.
            if self.settings.host.major_version == MajorVersion::V1 && self.fallback.is_some() {
                self.fallback = Some(create_unknown_item("System prompt text"));
            }
        }
        (length, assignment)
    }

    fn open_section(&mut self, item: Option<Item>) {
        (self.current_section, self.in_catalogue) = (item, false);
    }
}

/// The byte length of the lines of `text`, at least one, until `is_end(remaining_text, previous_line)` is true.
fn measure_lines_until(text: &str, is_end: impl Fn(&str, &str) -> bool) -> usize {
    let mut length = 0;
    for line in text.split_inclusive('\n') {
        length += line.len();
        if is_end(&text[length..], line) {
            break;
        }
    }
    length
}

fn parse_heading(line: &str) -> Option<Item> {
    let has_prefix = |markers: &[&str]| markers.iter().any(|marker| line.starts_with(marker));
    if has_prefix(&[MODEL_V1, MODEL_V2]) {
        Some(create_prompt_item("Model"))
    } else if has_prefix(&[ENVIRONMENT]) {
        create_section_item("core/environment")
    } else if has_prefix(&[DATE]) {
        create_section_item("core/date")
    } else if has_prefix(&[REFERENCES]) {
        create_section_item("core/reference-guidance")
    } else if has_prefix(&[WORKTREE_NOTE]) {
        Some(create_prompt_item("Worktree note"))
    } else if has_prefix(&[SKILLS, SKILLS_OPEN]) || has_prefix(&SKILL_NOTICES) {
        create_section_item("core/skill-guidance")
    } else if has_prefix(&CATALOGUE) {
        create_section_item("core/codemode")
    } else {
        None
    }
}

/// Parses the end of a namespace heading, such as `12 tools, 3 shown)` or `12 tools, none shown)`.
fn count_unlisted_tools(counts: &str) -> Option<u32> {
    let (total, shown) = counts.split_once(')')?.0.split_once(", ")?;
    let parse_count = |phrase: &str| phrase.split(' ').next()?.parse::<u32>().ok();
    parse_count(total)?.checked_sub(parse_count(shown).unwrap_or(0))
}

pub fn create_section_item(key: &str) -> Option<Item> {
    Some(match key {
        "core/codemode" => Item {
            role: Some(ItemRole::CodeModeGuide),
            ..create_owned_item((Category::BuiltinTools, Source::OPENCODE), CODE_MODE_GUIDE, ItemKind::Text)
        },
        "core/skill-guidance" => create_owned_item((Category::Skills, Source::OPENCODE), "Skill guide", ItemKind::Text),
        "core/environment" => create_prompt_item("Environment"),
        "core/date" => create_prompt_item("Date"),
        "core/reference-guidance" => create_prompt_item("Project references"),
        "core/instructions" | "core/mcp-guidance" => return None,
        other if other.starts_with("core/") => create_prompt_item(other),
        other => create_unknown_item(other),
    })
}

/// The key in a line that opens an instruction entry, or announces its change or removal.
fn parse_entry_key(line: &str) -> Option<&str> {
    let (key, _) = line.strip_prefix(ENTRY_OPEN).or_else(|| line.strip_prefix(ENTRY_NOTICE))?.split_once('"')?;
    (validate_tool_name(key) == key).then_some(key)
}

/// The path in a line that introduces an instruction file. A relative one is prose that quotes the marker.
fn parse_file_path(text: &str) -> Option<&str> {
    text.strip_prefix(INSTRUCTION_FILE)?.lines().next().filter(|path| is_absolute_or_url(path))
}

fn is_absolute_or_url(path: &str) -> bool {
    let is_url = path.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(' '));
    is_url || path.starts_with('/') || path.get(1..3) == Some(":\\")
}

fn parse_changed_file_path(text: &str) -> Option<&str> {
    let rest = text.strip_prefix(FILE_NOTICE)?.lines().next()?;
    FILE_NOTICE_SUFFIXES.iter().find_map(|suffix| rest.strip_suffix(suffix)).filter(|path| is_absolute_or_url(path))
}

/// Whether opencode's next section starts here. A file may quote a marker, so the line after it must match as well.
fn is_section_start(text: &str) -> bool {
    let mut lines = text.lines();
    let (first, mut next) = (lines.next().unwrap_or_default(), lines.take(4));
    let mut is_followed_by = |marker: &str| next.any(|line| line.starts_with(marker));
    parse_changed_file_path(text).is_some()
        || FILE_LIST_HEADINGS.contains(&first) && is_followed_by(INSTRUCTION_FILE)
        || SERVER_LIST_HEADINGS.iter().any(|marker| first.starts_with(marker)) && is_followed_by(SERVER_OPEN)
        || first.starts_with(SKILLS) && (is_followed_by(SKILLS_OPEN) || text.contains(SKILL_NOTICES[3]))
        || first.starts_with(SKILL_NOTICES[0]) && is_followed_by(SKILL_OPEN)
        || (first.starts_with(DATE) || first.starts_with(ENVIRONMENT)) && is_followed_by(ENVIRONMENT_OPEN)
}

fn parse_skill_listing(entry: &str) -> Item {
    let get_field = |tag: &str| {
        let (open, close) = (format!("\n    <{tag}>"), format!("</{tag}>"));
        // A description comes before the location, and may hold anything.
        let value = if tag == "location" { entry.rsplit_once(&open) } else { entry.split_once(&open) }?.1;
        Some(unescape_xml(value.split_once(&close)?.0))
    };
    let name = get_field("name");
    let source = name.as_deref().map_or(Source::UNKNOWN, |name| Source::from_name(SourceKind::Skill, name));
    let location = get_field("location").or_else(|| get_field("id"));
    Item::new(Category::Skills, source, name.unwrap_or_else(|| "Skill".into()), ItemKind::SkillListing { location })
}

fn unescape_xml(xml: &str) -> String {
    xml.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&#39;", "'").replace("&amp;", "&")
}

pub fn create_file_item(path: &str) -> Item {
    Item::new(Category::Instructions, Source::from_name(SourceKind::File, path), path, ItemKind::Text)
}

fn create_owned_item((category, source): ToolOwner, name: &str, kind: ItemKind) -> Item {
    Item::new(category, source, name, kind)
}

/// A section of opencode's system prompt.
pub fn create_prompt_item(name: &str) -> Item {
    Item::new(Category::SystemPrompt, Source::OPENCODE, name, ItemKind::Text)
}

/// Text that opencode is not known to write, and that no plugin was seen to add.
pub fn create_unknown_item(name: &str) -> Item {
    Item::new(Category::Extensions, Source::UNKNOWN, name, ItemKind::Text)
}
