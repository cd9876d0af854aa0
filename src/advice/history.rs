//! Which servers, tools and skills a project's sessions sent, and which they used.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::cache::CacheSummary;
use super::cost;
use crate::analysis::{Analysis, UsageSet};
use crate::model::{Item, ItemKind, Money, RequestKind, SourceKind, Warning};
use crate::opencode::split::to_tool_prefix;

/// Something whose definition is sent so that the model can use it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Capability {
    Server(String),
    Tool(String),
    Skill(String),
}

impl Capability {
    /// The tool or skill that `item` defines.
    pub fn from_item(item: &Item) -> Option<Capability> {
        match item.kind {
            ItemKind::Definition | ItemKind::Signature if item.source.kind != SourceKind::Opencode => {
                Some(Capability::Tool(item.name.clone()))
            }
            ItemKind::SkillListing { .. } => Some(Capability::Skill(item.name.clone())),
            _ => None,
        }
    }

    pub fn from_server_item(item: &Item) -> Option<Capability> {
        let is_seen = item.source.kind == SourceKind::Mcp && item.kind != ItemKind::Unseen;
        is_seen.then(|| item.source.name.clone().map(Capability::Server))?
    }
}

/// How often a capability was sent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Exposure {
    pub session_count: usize,
    pub request_count: usize,
    /// What one token cost over all those requests.
    pub cost_per_token: Money,
    /// The project has more sessions, which were not read.
    pub is_partial: bool,
}

#[derive(Clone, Debug, Default)]
pub struct UsageHistory {
    pub usage_set: UsageSet,
    pub request_count: usize,
    pub is_partial: bool,
    pub(super) cache: CacheSummary,
    exposures: BTreeMap<Capability, Exposure>,
    /// The MCP servers with a prompt that the user ran, as [`to_tool_prefix`] formats them.
    prompt_servers: BTreeSet<String>,
}

impl UsageHistory {
    pub fn from_analysis(analysis: &Analysis) -> UsageHistory {
        let mut history = UsageHistory { usage_set: UsageSet::from_analysis(analysis), ..UsageHistory::default() };
        // Tools that come from another session's capture are no evidence that this session had them.
        let warnings = &analysis.conversation.warnings;
        let has_reference = warnings.iter().any(|warning| matches!(warning, Warning::PromptFromReference { .. }));
        let is_evidence = |item: &&Arc<Item>| {
            !has_reference
                || matches!(
                    (&item.kind, item.source.kind),
                    (ItemKind::SkillListing { .. }, _) | (ItemKind::Signature, SourceKind::Mcp)
                )
        };
        let list_capabilities = |parts: &[usize]| -> Vec<Capability> {
            let items = analysis.items.iter_part_items(parts).map(|index| &analysis.items[index]).filter(is_evidence);
            items.flat_map(|item| [Capability::from_item(item), Capability::from_server_item(item)]).flatten().collect()
        };
        // For each capability in the request: its item count, and the totals before it was added.
        let mut active: BTreeMap<Capability, (usize, Exposure)> = BTreeMap::new();
        let (mut parts, mut total) = (Vec::new(), Exposure::default());
        for (request, step) in analysis.conversation.requests.iter().zip(&analysis.steps) {
            // opencode names an MCP prompt's slash command `SERVER:PROMPT`.
            let servers = request.settings.commands.iter().filter_map(|command| command.rsplit_once(':'));
            history.prompt_servers.extend(servers.map(|(server, _)| to_tool_prefix(server)));
            for splice in &request.splices {
                list_capabilities(&splice.insert)
                    .into_iter()
                    .for_each(|capability| active.entry(capability).or_insert((0, total)).0 += 1);
                for capability in list_capabilities(&splice.apply_to(&mut parts)) {
                    active.entry(capability.clone()).and_modify(|(count, _)| *count -= 1);
                    if let Some(&(0, start)) = active.get(&capability) {
                        active.remove(&capability);
                        history.add_interval(capability, start, total);
                    }
                }
            }
            let was_answered = request.reply.as_ref().is_some_and(|reply| !reply.failed);
            if request.kind == RequestKind::Primary && was_answered && !request.inherited {
                total.request_count += 1;
                total.cost_per_token +=
                    cost::get_token_price(request, step.categories.sum_injections() / 2).unwrap_or_default();
            }
        }
        active.into_iter().for_each(|(capability, (_, start))| history.add_interval(capability, start, total));
        UsageHistory { request_count: total.request_count, cache: CacheSummary::from_analysis(analysis), ..history }
    }

    fn add_interval(&mut self, capability: Capability, start: Exposure, end: Exposure) {
        let exposure = self.exposures.entry(capability).or_default();
        exposure.request_count += end.request_count - start.request_count;
        exposure.cost_per_token += end.cost_per_token - start.cost_per_token;
        exposure.session_count = usize::from(exposure.request_count > 0);
    }

    pub fn merge_history(&mut self, other: &UsageHistory) {
        self.usage_set.merge_set(other.usage_set.clone());
        self.request_count += other.request_count;
        self.cache.merge_summary(&other.cache);
        self.prompt_servers.extend(other.prompt_servers.iter().cloned());
        for (capability, addition) in &other.exposures {
            let exposure = self.exposures.entry(capability.clone()).or_default();
            exposure.session_count += addition.session_count;
            exposure.request_count += addition.request_count;
            exposure.cost_per_token += addition.cost_per_token;
        }
    }

    /// Whether a tool, resource or prompt of `server` may have been used.
    pub(super) fn is_server_used(&self, server: &str) -> bool {
        self.usage_set.may_have_used_server(server) || self.prompt_servers.contains(&to_tool_prefix(server))
    }

    pub(super) fn get_exposure(&self, capability: &Capability) -> Exposure {
        Exposure { is_partial: self.is_partial, ..self.exposures.get(capability).copied().unwrap_or_default() }
    }
}
