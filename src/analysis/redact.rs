//! A conversation reduced to numbers, categories and source names.
//!
//! Each value is built field by field, so a new field stays out until it is named here.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Analysis;
use super::item_table::ItemIndex;
use super::portable_name::to_portable_name;
use crate::model::{
    Charge, Conversation, ItemKind, ItemMetadata, Model, Part, PartId, Reply, Request, RequestSettings, Session,
    Source, ToolUse, Warning, hash_value,
};
use crate::opencode::split::labels::validate_tool_name;
use crate::opencode::split::{find_uses, get_skill_directory, normalize_name, to_tool_prefix};

/// Analysing the result gives the same token counts as `analysis`.
pub fn redact_conversation(analysis: &Analysis, home: &Path) -> Conversation {
    let original = &*analysis.conversation;
    let mut redactor =
        Redactor { analysis, home, injected_names: list_injected_names(analysis), ordinals: FxHashMap::default() };
    let parts = (0..original.parts.len()).map(|id| Arc::new(redactor.redact_part(id))).collect();
    let requests = original.requests.iter().map(|request| redactor.redact_request(request)).collect();
    Conversation {
        session: redactor.redact_session(&original.session),
        subagents: original.subagents.iter().map(|session| redactor.redact_session(session)).collect(),
        origin: original.origin,
        degraded: original.degraded.clone(),
        charges: original.charges.iter().map(|charge| redactor.redact_charge(charge)).collect(),
        uncaptured: original.uncaptured,
        warnings: Vec::from_iter((!original.warnings.is_empty()).then_some(Warning::Redacted)),
        parts,
        requests,
        before_undo: None,
    }
}

/// The normalised names of the injected items. Any other name in a use is content.
fn list_injected_names(analysis: &Analysis) -> Vec<String> {
    let injections = analysis.items.iter().filter(|item| item.category.is_injection());
    let injected_names =
        injections.flat_map(|item| [Some(item.name.clone()), item.source.name.as_deref().map(to_tool_prefix)]);
    let servers =
        analysis.steps.last().into_iter().flat_map(|step| &step.settings.servers).map(|name| to_tool_prefix(name));
    let directories = analysis.items.iter().filter_map(|item| get_skill_directory(item).map(str::to_owned));
    injected_names
        .flatten()
        .chain(servers)
        .chain(directories)
        .chain([String::new()])
        .map(|name| normalize_name(&name))
        .collect()
}

struct Redactor<'a> {
    analysis: &'a Analysis,
    home: &'a Path,
    injected_names: Vec<String>,
    /// Ids and hashes become ordinals, since a hash of a short text can be guessed.
    ordinals: FxHashMap<u64, u32>,
}

impl Redactor<'_> {
    fn redact_part(&mut self, id: PartId) -> Part {
        let (part, items) = (&self.analysis.conversation.parts[id], self.analysis.items.get_part_items(id));
        let item_metadata = items.iter().map(|&item| self.build_metadata(item)).collect();
        Part {
            kind: part.kind,
            message: self.redact_id(&part.message),
            call: self.redact_id(&part.call),
            item_metadata,
            ..Part::default()
        }
    }

    fn build_metadata(&mut self, index: ItemIndex) -> ItemMetadata {
        let item = &self.analysis.items[index];
        let kind = match &item.kind {
            ItemKind::SkillListing { location } => {
                ItemKind::SkillListing { location: location.as_ref().map(|location| self.shorten_name(location)) }
            }
            kind => kind.clone(),
        };
        ItemMetadata {
            category: item.category,
            source: Source {
                kind: item.source.kind,
                name: item.source.name.as_ref().map(|name| self.shorten_name(name)),
                via: item.source.via.as_ref().map(|plugin| self.shorten_name(plugin)),
            },
            name: self.shorten_name(&item.name),
            kind,
            tool: item.tool.as_ref().map(|tool| self.shorten_name(&tool.name)),
            command: item.command.clone(),
            tokens: self.analysis.fits.get_size(index),
            variant: self.get_ordinal(item.hash_content()),
            schema_percent: item.get_schema_percent(),
            features: item.get_features(),
            unlisted_tools: item.count_unlisted_tools().map(|count| count as u32),
            uses: find_uses(item).into_iter().filter_map(|tool_use| self.redact_use(tool_use)).collect(),
        }
    }

    fn redact_use(&self, tool_use: ToolUse) -> Option<ToolUse> {
        let is_injected = |name: &str| self.injected_names.iter().any(|injected| injected == name);
        match tool_use {
            // The call's item name already has this value.
            ToolUse::Tool(name) => Some(ToolUse::Tool(validate_tool_name(&name).to_owned())),
            ToolUse::Path(path) if is_injected(&path) => Some(ToolUse::Path(path)),
            ToolUse::Path(path) => {
                path.split('.').next().filter(|root| is_injected(root)).map(|root| ToolUse::Path(root.to_owned()))
            }
            ToolUse::Resource(ref name) | ToolUse::Skill(ref name) => is_injected(name).then_some(tool_use),
        }
    }

    fn redact_model(&self, model: &Model) -> Model {
        let Model { provider, id, limit, price } = model;
        Model { provider: provider.clone(), id: self.shorten_name(id), limit: *limit, price: price.clone() }
    }

    fn redact_charge(&self, charge: &Charge) -> Charge {
        Charge { model: charge.model.as_ref().map(|model| self.redact_model(model)), ..*charge }
    }

    fn redact_request(&mut self, request: &Request) -> Request {
        let Request { kind, time, inherited, .. } = *request;
        let (splices, incoming) = (request.splices.clone(), request.incoming.clone());
        let (settings, reply) = (
            self.redact_settings(&request.settings).into(),
            request.reply.as_ref().map(|reply| self.redact_reply(reply)),
        );
        Request { kind, time, settings, splices, incoming, reply, inherited }
    }

    fn redact_reply(&mut self, reply: &Reply) -> Reply {
        let Reply { time, usage, cost, failed, trigger, .. } = *reply;
        let (parts, message, first_kept_message) =
            (reply.parts.clone(), self.redact_id(&reply.message), self.redact_id(&reply.first_kept_message));
        Reply { time, message, parts, usage, cost, failed, trigger, first_kept_message }
    }

    fn redact_settings(&self, settings: &RequestSettings) -> RequestSettings {
        RequestSettings {
            host: settings.host.clone(),
            agent: settings.agent.clone(),
            learned_rates: settings.learned_rates,
            model: self.redact_model(&settings.model),
            compaction: settings.compaction.clone(),
            // Each item's metadata has its source, so the other definitions are not needed.
            definitions: settings.definitions.as_ref().map(|definitions| definitions.without_authors()),
            variant: settings.variant.clone(),
            cache_ttl: settings.cache_ttl.clone(),
            options: settings.options.clone(),
            removals: settings.removals.iter().map(|(name, &length)| (self.shorten_name(name), length)).collect(),
            ..RequestSettings::default()
        }
    }

    fn redact_session(&self, session: &Session) -> Session {
        let Session { background, created, updated, prompted, window, used, cost, .. } = *session;
        let (id, parent, model) =
            (session.id.clone(), session.parent.clone(), session.model.as_ref().map(|model| self.shorten_name(model)));
        Session { id, parent, model, background, created, updated, prompted, window, used, cost, ..Session::default() }
    }

    fn shorten_name(&self, name: &str) -> String {
        to_portable_name(name, &self.analysis.conversation.session.directory, self.home)
    }

    fn redact_id(&mut self, id: &Option<String>) -> Option<String> {
        id.as_ref().map(|id| self.get_ordinal(hash_value(id)).to_string())
    }

    fn get_ordinal(&mut self, hash: u64) -> u32 {
        let next = self.ordinals.len() as u32;
        *self.ordinals.entry(hash).or_insert(next)
    }
}
