//! Servers, tools and skills that are sent with every request and never used.

use std::collections::BTreeMap;

use super::history::Capability;
use super::{Exposure, Finding, MIN_REQUEST_COUNT, Problem, RuleContext, UsageHistory, list_items, sum_tokens};
use crate::analysis::{Entry, Window};
use crate::model::{Category, Item, ItemKind, ItemRole, Source, SourceKind, Tokens};
use crate::opencode::built_ins::{is_built_in_permission, is_built_in_skill};

/// A smaller saving does not justify a config change.
const MIN_UNUSED_TOKENS: Tokens = 100;
/// For part of a server that is in use, whose other tools may be needed later.
const MIN_PARTIAL_SERVER_TOKENS: Tokens = 500;
/// The share of the Code Mode guide that explains `search`, which is dropped once the catalogue is complete.
const SEARCH_GUIDE_PERCENT: Tokens = 72;

pub(super) fn find_unused_sources(context: RuleContext) -> Vec<Finding> {
    let history = &context.project.history;
    let has_enough_requests =
        |capability: &Capability| history.get_exposure(capability).request_count >= MIN_REQUEST_COUNT;
    let build_finding = |Candidate { source, is_server, mut entries }: Candidate| {
        let get_capability = |entry: &Entry| {
            if is_server { Capability::from_server_item(&entry.item) } else { Capability::from_item(&entry.item) }
        };
        entries.retain(|entry| get_capability(entry).is_some_and(|capability| has_enough_requests(&capability)));
        entries.retain(|entry| !is_required_by_prompt(context, &entry.item));
        let exposures = entries
            .iter()
            .filter_map(|entry| get_capability(entry))
            .map(|capability| history.get_exposure(&capability));
        let exposure: Exposure = exposures.min_by_key(|exposure| exposure.request_count)?;
        let items = list_items(&entries);
        let (problem, snippet) = match source.kind {
            _ if is_server => {
                (Problem::UnusedServer(exposure), context.snippets.deny_server(source.name.as_ref()?, &items))
            }
            SourceKind::Skill => (Problem::UnusedSkill(exposure), context.snippets.deny_skills(&items)),
            _ => (Problem::UnusedTools(exposure), context.snippets.deny_tools(&items)),
        };
        let tokens = compute_saving(context.window, source, is_server, &entries);
        let cost = (exposure.cost_per_token.list_price > 0.0).then_some(exposure.cost_per_token * tokens as f64);
        let is_significant = source.kind == SourceKind::Skill || tokens >= MIN_UNUSED_TOKENS;
        is_significant.then(|| Finding { cost, snippet, ..Finding::new(problem, source, tokens, &entries) })
    };
    list_candidates(context.window, history).into_iter().filter_map(build_finding).collect()
}

struct Candidate<'a> {
    source: &'a Source,
    /// Whether the whole MCP server is unused, rather than some of its tools.
    is_server: bool,
    entries: Vec<&'a Entry>,
}

fn list_candidates<'a>(window: &'a Window, history: &UsageHistory) -> Vec<Candidate<'a>> {
    let mut sources: BTreeMap<&Source, Vec<&Entry>> = BTreeMap::new();
    for entry in window.iter_injections().filter(|entry| entry.item.source.kind != SourceKind::Opencode) {
        sources.entry(&entry.item.source).or_default().push(entry);
    }
    let build_candidate = |(source, mut entries): (&'a Source, Vec<&'a Entry>)| {
        let server = source.name.as_ref().filter(|_| source.kind == SourceKind::Mcp);
        let is_server = server.is_some_and(|server| !history.is_server_used(server));
        entries.retain(|entry| match is_server {
            true => entry.item.kind != ItemKind::Unseen,
            false => {
                history.usage_set.is_item_used(&entry.item) == Some(false)
                    && !is_built_in_skill(&entry.item, &window.step.settings)
                    && !replaces_built_in_tool(entry)
            }
        });
        Candidate { source, is_server, entries }
    };
    let mut candidates: Vec<Candidate> = sources.into_iter().map(build_candidate).collect();
    let is_skill = |candidate: &&Candidate| candidate.source.kind == SourceKind::Skill;
    let skill_tokens: Tokens = candidates.iter().filter(is_skill).map(|candidate| sum_tokens(&candidate.entries)).sum();
    candidates.retain(|Candidate { source, is_server, entries }| match source.kind {
        SourceKind::Skill => !entries.is_empty() && skill_tokens >= MIN_UNUSED_TOKENS,
        SourceKind::Mcp if !is_server => sum_tokens(entries) >= MIN_PARTIAL_SERVER_TOKENS,
        _ => sum_tokens(entries) >= MIN_UNUSED_TOKENS,
    });
    candidates
}

fn replaces_built_in_tool(entry: &Entry) -> bool {
    entry.item.tool.is_some() && is_built_in_permission(&entry.item.name)
}

/// Whether `tool` is a custom tool that the session's prompt text, or a used tool of its plugin, refers to.
/// Without the tool, the model would be told to call something that does not exist.
fn is_required_by_prompt(context: RuleContext, tool: &Item) -> bool {
    if tool.category != Category::CustomTools || tool.tool.is_none() {
        return false;
    }
    let name = tool.name.rsplit('.').next().unwrap_or(&tool.name);
    context.analysis.items.iter().any(|item| match item.category {
        // A numbers-only export has no text, so any text of the same plugin may refer to the tool.
        Category::SystemPrompt | Category::Extensions if item.metadata.is_some() => {
            item.source.to_responsible_source() == tool.source
        }
        Category::SystemPrompt | Category::Instructions | Category::Extensions => contains_identifier(&item.text, name),
        Category::CustomTools => {
            let is_retained = is_built_in_permission(&item.name)
                || context.project.history.usage_set.is_item_used(item) == Some(true);
            item.source == tool.source && is_retained && contains_identifier(&item.text, name)
        }
        _ => false,
    })
}

fn contains_identifier(text: &str, identifier: &str) -> bool {
    let is_identifier_character = |character: char| character.is_alphanumeric() || character == '_';
    text.match_indices(identifier).any(|(start, _)| {
        !text[..start].ends_with(is_identifier_character)
            && !text[start + identifier.len()..].starts_with(is_identifier_character)
    })
}

/// The Code Mode catalogue has a token budget, so unlisted tools take the space that removing `entries` frees.
fn compute_saving(window: &Window, source: &Source, is_server: bool, entries: &[&Entry]) -> Tokens {
    let is_signature = |entry: &&Entry| entry.item.kind == ItemKind::Signature;
    let retained_entries = window.iter_injections().filter(|entry| !is_server || entry.item.source != *source);
    let unlisted_tokens = retained_entries.filter_map(|heading| {
        let unlisted_count = heading.item.count_unlisted_tools()? as Tokens;
        let signatures = window.iter_injections().filter(is_signature);
        // The shortest are listed first, so an unlisted signature is at least as long as any listed one.
        let max_namespace_tokens =
            signatures.clone().filter(|entry| entry.item.source == heading.item.source).map(|entry| entry.tokens).max();
        Some(unlisted_count * max_namespace_tokens.or(signatures.map(|entry| entry.tokens).max())?)
    });
    let catalogue_entries = entries.iter().filter(|entry| is_signature(entry) || entry.item.is_namespace_heading());
    let (unlisted_tokens, freed_tokens): (Tokens, Tokens) =
        (unlisted_tokens.sum(), catalogue_entries.map(|entry| entry.tokens).sum());
    let is_catalogue_completed = unlisted_tokens <= freed_tokens
        && window.iter_injections().any(|entry| entry.item.count_unlisted_tools().is_some());
    let guide = window
        .iter_injections()
        .find(|entry| is_catalogue_completed && entry.item.role == Some(ItemRole::CodeModeGuide));
    sum_tokens(entries) - unlisted_tokens.min(freed_tokens)
        + guide.map_or(0, |guide| guide.tokens * SEARCH_GUIDE_PERCENT / 100)
}
