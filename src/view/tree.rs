//! The injections as a tree by source.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::names::capitalize_text;
use super::{BOLD, CROSSED_OUT, Group, MUTED, PLAIN, Row, Span, Style, Target, ViewContext, format, header, text};
use crate::analysis::{Entry, UsageSet};
use crate::model::{Category, Item, ItemId, ItemKind, Origin, Source, SourceKind, Tokens};
use crate::settings::ThemeKey;

const MAX_WIDTH: usize = 84;
/// The minimum width at which notes are not abbreviated.
const MIN_FULL_NOTE_WIDTH: usize = 64;

/// The expansion and marking state of the tree.
#[derive(Default)]
pub struct TreeState {
    /// Groups explicitly opened (true) or closed (false).
    pub opened: BTreeMap<Group, bool>,
    /// Whether groups absent from `opened` are open. `None` uses each group's default.
    pub all_open: Option<bool>,
    pub marked: BTreeSet<ItemId>,
}

impl TreeState {
    pub fn is_open(&self, group: &Group) -> bool {
        let is_open_by_default = match group {
            Group::Source(source) => matches!(source.kind, SourceKind::Plugin | SourceKind::Unknown),
            other => matches!(other, Group::Opencode | Group::Files),
        };
        self.opened.get(group).copied().or(self.all_open).unwrap_or(is_open_by_default)
    }
}

/// The groups that contain `item`, outermost first.
pub fn list_groups(item: &Item) -> impl DoubleEndedIterator<Item = Group> + use<> {
    let source = &item.source;
    let plugin_group = source.via.as_deref().map(|plugin| Group::Source(Source::from_plugin(plugin)));
    let source_group = match (source.kind, &plugin_group) {
        (SourceKind::Opencode, _) => Some(Group::Opencode),
        (SourceKind::File, None) => Some(Group::Files),
        (SourceKind::File, Some(_)) => None,
        (SourceKind::Skill, None) => Some(Group::Skills),
        (SourceKind::Skill | SourceKind::Agent, _) => Some(Group::Source(Source { name: None, ..source.clone() })),
        _ => Some(Group::Source(source.clone())),
    };
    let is_tool =
        source.kind == SourceKind::Opencode && item.category == Category::BuiltinTools && item.kind != ItemKind::Unseen;
    [plugin_group, source_group, is_tool.then_some(Group::BuiltinTools)].into_iter().flatten()
}

pub fn build_rows(context: ViewContext, calls: &UsageSet, state: &TreeState, width: usize) -> Vec<Row> {
    let mut groups: BTreeMap<Group, Vec<&Entry>> = BTreeMap::new();
    for entry in context.window.iter_injections() {
        groups.entry(list_groups(&entry.item).next().unwrap_or(Group::Opencode)).or_default().push(entry);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_cached_key(|(group, entries)| (get_rank(group), Reverse(sum_tokens(entries))));
    let width = width.min(MAX_WIDTH);
    let mut tree = TreeBuilder { context, calls, state, width, note_width: 0, rows: Vec::new() };
    let has_notes = |(group, entries): &(Group, Vec<&Entry>)| {
        tree.get_group_note(group, entries).is_some() || entries.iter().any(|entry| tree.get_item_note(entry).is_some())
    };
    if groups.iter().any(has_notes) {
        tree.note_width = if width >= MIN_FULL_NOTE_WIDTH { 20 } else { 8.min(width / 4) };
    }
    for (group, entries) in groups {
        tree.add_group(group, entries, ("", ""));
    }
    let total = context.window.iter_injections().map(|entry| entry.tokens).sum();
    tree.add_row(vec![Span::new("TOTAL", BOLD)], total, BOLD, None, None);
    tree.rows
}

/// The size of the window without the marked items.
pub fn build_savings_rows(
    ViewContext { window, options, .. }: ViewContext,
    state: &TreeState,
    width: usize,
) -> Vec<Row> {
    let marked: Vec<&Entry> = window.iter_injections().filter(|entry| state.marked.contains(&entry.id)).collect();
    if marked.is_empty() {
        return Vec::new();
    }
    let (saved, style) = (sum_tokens(&marked), options.get_theme_style(ThemeKey::Success));
    let mut meter = vec![Span::new(format!("Without {} marked: ", marked.len()), style)];
    meter.extend(header::build_meter(window, window.step.get_used_tokens() - saved, true, options));
    options.join_fields(
        vec![meter, vec![Span::new(format!("saves {} a request", options.format_estimate(saved)), style)]],
        width,
    )
}

fn get_rank(group: &Group) -> u8 {
    match group {
        Group::Opencode | Group::BuiltinTools => 0,
        Group::Files => 1,
        Group::Source(Source { kind: SourceKind::Mcp, .. }) => 2,
        Group::Skills | Group::Source(Source { kind: SourceKind::Agent, .. }) => 3,
        Group::Source(Source { kind: SourceKind::Plugin, .. }) => 4,
        Group::Source(_) => 5,
    }
}

fn sum_tokens(entries: &[&Entry]) -> Tokens {
    entries.iter().map(|entry| entry.tokens).sum()
}

#[derive(Clone, Copy, PartialEq)]
enum Note {
    Since(usize),
    Changed(usize),
    NeverCalled,
    /// A subagent or an uncaptured request may have called the server.
    NotCalledHere,
}

struct TreeBuilder<'a> {
    context: ViewContext<'a>,
    calls: &'a UsageSet,
    state: &'a TreeState,
    width: usize,
    note_width: usize,
    rows: Vec<Row>,
}

impl TreeBuilder<'_> {
    /// `prefix` precedes the group's row, and `child_prefix` its children's rows.
    fn add_group(&mut self, group: Group, mut entries: Vec<&Entry>, (prefix, child_prefix): (&str, &str)) {
        let (options, is_open) = (self.context.options, self.state.is_open(&group));
        let largest = entries.iter().max_by_key(|entry| entry.tokens).map(|entry| entry.item.category);
        let color =
            options.get_category_style(largest.filter(|_| group != Group::Opencode).unwrap_or(Category::SystemPrompt));
        let (title, count) = self.format_title(&group, &entries);
        let emphasis = self.get_marked_style(&entries) | if prefix.is_empty() { BOLD } else { PLAIN };
        let label = vec![
            Span::new(prefix, MUTED),
            Span::new(format!("{} ", if is_open { options.glyphs.open } else { options.glyphs.closed }), color),
            self.build_marker(&entries),
            Span::new(title, color | emphasis),
            Span::new(count, MUTED),
        ];
        self.add_row(
            label,
            sum_tokens(&entries),
            emphasis,
            self.get_group_note(&group, &entries),
            Some(Target::Group(group.clone())),
        );
        if !is_open {
            return;
        }
        let mut inner: BTreeMap<Group, Vec<&Entry>> = BTreeMap::new();
        entries.retain(|&entry| {
            let inner_group = list_groups(&entry.item).skip_while(|ancestor| *ancestor != group).nth(1);
            inner_group.map(|inner_group| inner.entry(inner_group).or_default().push(entry)).is_none()
        });
        let mut inner = Vec::from_iter(inner);
        inner.sort_by_cached_key(|(_, entries)| Reverse(sum_tokens(entries)));
        entries.sort_by_key(|entry| Reverse(entry.tokens));
        for (index, entry) in entries.iter().enumerate() {
            let is_last = index + 1 == entries.len() && inner.is_empty();
            self.add_item(
                entry,
                format!("{child_prefix}{}", if is_last { options.glyphs.last_branch } else { options.glyphs.branch }),
            );
        }
        let inner_count = inner.len();
        for (index, (inner_group, entries)) in inner.into_iter().enumerate() {
            let branch = if index + 1 == inner_count { options.glyphs.last_branch } else { options.glyphs.branch };
            self.add_group(inner_group, entries, (branch, "   "));
        }
    }

    fn add_item(&mut self, entry: &Entry, child_prefix: String) {
        let (style, mut name) =
            (self.get_marked_style(&[entry]), self.context.get_name_formatter().format_short_name(&entry.item));
        if entry.item.source.kind == SourceKind::File {
            let available_width = self.width.saturating_sub(self.note_width + text::measure_width(&child_prefix) + 7);
            name = text::fit_end(&name, available_width, self.context.options.glyphs.ellipsis);
        }
        let label = vec![Span::new(child_prefix, MUTED), self.build_marker(&[entry]), Span::new(name, style)];
        self.add_row(label, entry.tokens, style, self.get_item_note(entry), Some(Target::Item(entry.id)));
    }

    fn add_row(&mut self, label: Vec<Span>, tokens: Tokens, style: Style, note: Option<Note>, target: Option<Target>) {
        let options = self.context.options;
        let size_text = Span::new(options.format_estimate(tokens), style);
        let mut line = options.build_leader_line(label, vec![size_text], self.width - self.note_width);
        let note_text = note.map(|note| match (note, self.width >= MIN_FULL_NOTE_WIDTH) {
            (Note::Since(number), true) => format!("  since request {number}"),
            (Note::Changed(number), true) => format!("  changed in {number}"),
            (Note::NeverCalled, true) => "  never called".to_owned(),
            (Note::Since(_), false) => " new".to_owned(),
            (Note::Changed(_), false) => " edited".to_owned(),
            (Note::NotCalledHere, true) => "  not called here".to_owned(),
            (Note::NeverCalled | Note::NotCalledHere, false) => " 0 calls".to_owned(),
        });
        let theme_key =
            if let Some(Note::Since(_) | Note::Changed(_)) = note { ThemeKey::Accent } else { ThemeKey::Warning };
        line.spans.extend(note_text.map(|note_text| {
            Span::new(options.fit_text(&note_text, self.note_width), options.get_theme_style(theme_key))
        }));
        self.rows.push(Row { line, target });
    }

    fn format_title(&self, group: &Group, entries: &[&Entry]) -> (String, String) {
        let count_items =
            |is_counted: fn(&ItemKind) -> bool| entries.iter().filter(|entry| is_counted(&entry.item.kind)).count();
        let tool_count = count_items(|kind| matches!(kind, ItemKind::Definition | ItemKind::Signature));
        let parenthesize = |count: usize, text: String| if count == 0 { String::new() } else { format!(" ({text})") };
        match group {
            Group::Opencode => ("opencode".into(), String::new()),
            Group::BuiltinTools => ("Built-in tools".into(), parenthesize(tool_count, tool_count.to_string())),
            Group::Files => ("Instruction files".into(), String::new()),
            Group::Source(Source { kind: SourceKind::Agent, .. }) => {
                let agents: BTreeSet<&Source> = entries.iter().map(|entry| &entry.item.source).collect();
                ("Agents".into(), parenthesize(agents.len(), agents.len().to_string()))
            }
            Group::Skills | Group::Source(Source { kind: SourceKind::Skill, .. }) => {
                let skill_count = count_items(|kind| matches!(kind, ItemKind::SkillListing { .. }));
                ("Skills".into(), parenthesize(skill_count, skill_count.to_string()))
            }
            Group::Source(source) => {
                let title = match (source.kind, &source.name) {
                    (SourceKind::Mcp, Some(name)) => format!("MCP {name}"),
                    (SourceKind::Unknown, _) => "Unknown author".into(),
                    _ => capitalize_text(&self.context.get_name_formatter().format_source(source)),
                };
                let total_count: usize =
                    entries.iter().filter_map(|entry| entry.item.count_unlisted_tools()).sum::<usize>() + tool_count;
                let part = if total_count > tool_count { format!("{tool_count} of ") } else { String::new() };
                (title, parenthesize(total_count, part + &format::format_count(total_count, "tool")))
            }
        }
    }

    fn get_item_note(&self, entry: &Entry) -> Option<Note> {
        let since = entry.item.first_request;
        (since > 1).then_some(if entry.is_changed { Note::Changed(since) } else { Note::Since(since) })
    }

    fn get_group_note(&self, group: &Group, entries: &[&Entry]) -> Option<Note> {
        let conversation = &self.context.analysis.conversation;
        let has_all_calls = conversation.uncaptured.request_count == 0 && conversation.subagents.is_empty();
        if let Group::Source(Source { kind: SourceKind::Mcp, name: Some(server), .. }) = group
            && matches!(conversation.origin, Origin::Capture | Origin::Database)
            && !self.calls.may_have_used_server(server)
        {
            return Some(if has_all_calls { Note::NeverCalled } else { Note::NotCalledHere });
        }
        let first = self.get_item_note(entries.first()?)?;
        let is_shared = entries.iter().all(|entry| self.get_item_note(entry) == Some(first));
        (is_shared && !self.state.is_open(group)).then_some(first)
    }

    fn is_marked(&self, entries: &[&Entry]) -> bool {
        entries.iter().all(|entry| self.state.marked.contains(&entry.id))
    }

    fn build_marker(&self, entries: &[&Entry]) -> Span<'static> {
        let options = self.context.options;
        let marker = if self.is_marked(entries) { format!("{} ", options.glyphs.marked) } else { String::new() };
        Span::new(marker, options.get_theme_style(ThemeKey::Error))
    }

    fn get_marked_style(&self, entries: &[&Entry]) -> Style {
        if self.is_marked(entries) { CROSSED_OUT } else { PLAIN }
    }
}
