//! Display names of items and sources. They are not sanitized, and contain no session content.

use std::path::Path;

use super::{MUTED, RenderOptions, Span, text};
use crate::model::{Item, ItemKind, Source, SourceKind};

/// The minimum width at which a name gets the suffix `(call)` or `(definition)`.
const MIN_KIND_SUFFIX_WIDTH: usize = 20;

/// Formats names, with paths relative to `project`.
#[derive(Clone, Copy)]
pub struct NameFormatter<'a> {
    pub options: &'a RenderOptions,
    pub project: &'a Path,
}

impl NameFormatter<'_> {
    pub fn format_path(self, path: &str) -> String {
        self.options.shorten_path(path, self.project)
    }

    /// `plugin clock`, `MCP server github`, `lib/AGENTS.md`, `agent lead via plugin kit`.
    pub fn format_source(self, source: &Source) -> String {
        let suffix = source.via.as_ref().map(|plugin| format!(" via plugin {plugin}"));
        self.format_direct_source(source) + &suffix.unwrap_or_default()
    }

    fn format_direct_source(self, source: &Source) -> String {
        match (source.kind, source.name.as_deref()) {
            (SourceKind::File, Some(path)) => self.format_path(path),
            (SourceKind::Mcp, Some(name)) => format!("MCP server {name}"),
            (SourceKind::Mcp, None) => "MCP servers".to_owned(),
            (SourceKind::Skill, Some(name)) => format!("skill {name}"),
            (SourceKind::Plugin, Some(name)) => format!("plugin {name}"),
            (SourceKind::Agent, Some(name)) => format!("agent {name}"),
            (SourceKind::Command, Some(name)) => format!("command /{name}"),
            (SourceKind::Opencode, _) => "opencode".to_owned(),
            (SourceKind::Conversation, _) => "the conversation".to_owned(),
            _ => "an unknown author".to_owned(),
        }
    }

    /// The item's name without its source.
    pub fn format_short_name(self, item: &Item) -> String {
        match item.get_path() {
            _ if item.source.kind == SourceKind::File => self.format_path(&item.name),
            Some(path) => format!("{} {}", item.name, self.format_path(path)),
            None => {
                item.command.as_ref().map_or_else(|| item.name.clone(), |command| format!("{} {command}", item.name))
            }
        }
    }

    /// The item's name with its source. A path is truncated at its start to fit `width`.
    pub fn build_item_spans(self, item: &Item, width: usize) -> Vec<Span<'static>> {
        // A tool's definition, call and output share a name, and must be distinguishable without colour.
        let kind_suffix = match item.kind {
            ItemKind::Call if width >= MIN_KIND_SUFFIX_WIDTH => " (call)",
            ItemKind::Definition if width >= MIN_KIND_SUFFIX_WIDTH && item.source.kind == SourceKind::Opencode => {
                " (definition)"
            }
            _ => "",
        };
        let mut spans = self.build_name_spans(item, width - kind_suffix.len());
        spans.push(Span::new(kind_suffix, MUTED));
        spans
    }

    fn build_name_spans(self, item: &Item, width: usize) -> Vec<Span<'static>> {
        let fit_path = |path: &str, available_width: usize| {
            text::fit_end(&self.format_path(path), available_width, self.options.glyphs.ellipsis)
        };
        let available_width = width.saturating_sub(text::measure_width(&self.options.fit_text(&item.name, width)) + 1);
        let build_detail_span = |text: String| Span::new(format!(" {text}"), MUTED);
        match (item.source.kind, item.get_path()) {
            (SourceKind::File, _) => vec![fit_path(&item.name, width).into()],
            (_, Some(path)) => vec![item.name.clone().into(), build_detail_span(fit_path(path, available_width))],
            _ if let Some(command) = &item.command => {
                vec![item.name.clone().into(), build_detail_span(command.clone())]
            }
            (SourceKind::Conversation | SourceKind::Opencode, _) => vec![item.name.clone().into()],
            (SourceKind::Skill, _) => vec![format!("Skill {}", item.name).into()],
            (SourceKind::Agent, _) => vec![format!("Agent {}", item.name).into()],
            (SourceKind::Command, _) => vec![capitalize_text(&self.format_source(&item.source)).into()],
            _ if !item.category.is_injection() && item.source.name.is_none() => vec![item.name.clone().into()],
            // The source comes first, because a narrow pane truncates the end.
            _ => vec![capitalize_text(&self.format_source(&item.source)).into(), build_detail_span(item.name.clone())],
        }
    }
}

pub fn capitalize_text(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}
