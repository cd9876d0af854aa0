//! A captured request that supplies what the database lacks for another session: the preamble and resolved settings.

use std::sync::Arc;

use super::login::{self, ChatGptLogin};
use super::split::Splitter;
use crate::model::{
    Category, Conversation, Item, ItemMetadata, ItemSpan, Millis, Model, Origin, Part, PartKind, RequestKind,
    RequestSettings, Source, SourceKind, Tokens, Usage,
};

/// The range of tokens per byte over all known tokenizers, for prompts and tool schemas.
const TOKENS_PER_BYTE_RANGE: (f64, f64) = (1.0 / 6.5, 1.0 / 2.4);
/// The relative deviation that is accepted from a ratio that was measured with the same model.
const MEASURED_RATIO_TOLERANCE: f64 = 0.15;

pub type ReferencePredicate<'a> = &'a dyn Fn(&Reference) -> bool;
/// Returns the nearest reference for which the predicate is true.
pub type FindReference<'a> = &'a mut dyn FnMut(ReferencePredicate) -> Option<Arc<Reference>>;

pub struct Reference {
    pub origin: Origin,
    pub time: Millis,
    pub settings: Arc<RequestSettings>,
    pub is_subagent: bool,
    preamble: Vec<Arc<Part>>,
    /// `None` if the request has no report, or has media.
    tokens_per_byte: Option<f64>,
}

/// A request's reported input, and the size of its messages.
#[derive(Clone, Copy)]
pub struct ReportedSize {
    pub input_tokens: Tokens,
    pub message_bytes: usize,
    pub has_media: bool,
}

/// How a reported size compares with the size that a reference predicts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SizeComparison {
    Smaller,
    Consistent,
    Larger,
}

impl Reference {
    /// The first request of each combination of agent and model in a capture or probe.
    pub fn extract_references(conversation: &Conversation) -> Vec<Arc<Reference>> {
        let (mut references, mut part_ids) = (Vec::<Arc<Reference>>::new(), Vec::new());
        for request in conversation.requests.iter().filter(|request| request.kind == RequestKind::Primary) {
            request.splices.iter().for_each(|splice| drop(splice.apply_to(&mut part_ids)));
            let settings = &request.settings;
            let is_duplicate = |other: &Arc<Reference>| {
                other.settings.agent == settings.agent && other.settings.model.is_same(&settings.model)
            };
            if references.iter().any(is_duplicate) {
                continue;
            }
            let parts = part_ids.iter().map(|&id| &*conversation.parts[id]);
            let usage = request.reply.as_ref().and_then(|reply| reply.usage).filter(|usage| usage.sum_input() > 0);
            let byte_count: usize = parts.clone().map(|part| part.text.len()).sum();
            let has_media = parts.clone().any(|part| part.kind == PartKind::Media);
            // The text is copied, because the original keeps the whole log in memory.
            let copy_part = |part: &Part| Arc::new(Part { text: (*part.text).into(), ..part.clone() });
            references.push(Arc::new(Reference {
                origin: conversation.origin,
                time: request.time,
                settings: Arc::clone(settings),
                is_subagent: conversation.session.parent.is_some(),
                preamble: parts.filter(|part| part.kind.is_preamble()).map(copy_part).collect(),
                tokens_per_byte: usage.filter(|_| !has_media).map(|usage| usage.sum_input() as f64 / byte_count as f64),
            }));
        }
        references
    }

    /// On 1.x, a provider that does not use `fetch` leaves a capture without tools.
    pub fn has_tools(&self) -> bool {
        self.preamble.iter().any(|part| part.kind == PartKind::Tool)
    }

    /// Whether it has the limits that opencode resolves for `model` under `login`. A probe runs without any login.
    pub fn has_model(&self, model: &Model, login: ChatGptLogin) -> bool {
        let own_model = &self.settings.model;
        let is_free = own_model.get_rates(Usage::default()).is_none();
        own_model.is_same(model)
            && own_model.get_window().is_some()
            && !(self.origin == Origin::Probe && login::has_login_limits(&model.provider))
            && (login == ChatGptLogin::Unknown
                || !login::is_chatgpt_provider(&model.provider)
                || is_free == (login == ChatGptLogin::Active))
    }

    /// Compares by bytes, so that nothing is tokenized.
    pub fn compare_size(&self, settings: &RequestSettings, size: ReportedSize) -> SizeComparison {
        let (min_ratio, max_ratio) = match self.tokens_per_byte {
            Some(ratio) if self.settings.model.is_same(&settings.model) => {
                (ratio * (1.0 - MEASURED_RATIO_TOLERANCE), ratio * (1.0 + MEASURED_RATIO_TOLERANCE))
            }
            _ => TOKENS_PER_BYTE_RANGE,
        };
        let preamble_bytes = self.preamble.iter().map(|part| part.text.len()).sum::<usize>() as f64;
        let (input_tokens, message_bytes) = (size.input_tokens as f64, size.message_bytes as f64);
        if input_tokens < preamble_bytes * min_ratio + message_bytes * TOKENS_PER_BYTE_RANGE.0 {
            SizeComparison::Smaller
        } else if input_tokens > preamble_bytes * max_ratio + message_bytes * TOKENS_PER_BYTE_RANGE.1 && !size.has_media
        {
            SizeComparison::Larger
        } else {
            SizeComparison::Consistent
        }
    }

    /// The preamble, in which the system prompt's items from sources of `replaced_kinds` are those of `own_part`.
    pub fn build_preamble(&self, own_part: Option<&Part>, replaced_kinds: &[SourceKind]) -> Vec<Arc<Part>> {
        if replaced_kinds.is_empty() {
            return self.preamble.clone();
        }
        let (system_parts, mut parts): (Vec<_>, Vec<_>) =
            self.preamble.iter().cloned().partition(|part| part.kind == PartKind::System);
        let base_index = system_parts.iter().position(|part| part.author.is_none());
        let split_part = |part: &Part, is_base| Splitter::default().split_part(part, &self.settings, is_base);
        let is_replaced = |item: &Item| replaced_kinds.contains(&item.source.kind);
        let (replaced_items, mut items): (Vec<Item>, Vec<Item>) = system_parts
            .iter()
            .enumerate()
            .flat_map(|(index, part)| split_part(part, Some(index) == base_index))
            .partition(is_replaced);
        for mut item in own_part.into_iter().flat_map(|part| split_part(part, false)).filter(is_replaced) {
            // Only a capture records the plugin that defined a source.
            let mut sources = replaced_items.iter().map(|replaced| &replaced.source);
            let captured = sources.find(|source| source.kind == item.source.kind && source.name == item.source.name);
            item.source.via = captured.and_then(|source| source.via.clone());
            items.push(item);
        }
        parts.extend((!items.is_empty()).then(|| Arc::new(join_items(items))));
        parts
    }
}

fn join_items(items: Vec<Item>) -> Part {
    let (mut joined_text, mut spans) = (String::new(), Vec::new());
    for Item { category, source, name, kind, role, tool, text, .. } in items {
        let (start, tool) = (joined_text.len(), tool.map(|tool| tool.name));
        joined_text.push_str(&text);
        spans.push(ItemSpan { start, end: joined_text.len(), category, source, name, kind, role, tool });
    }
    Part { spans, ..Part::new(PartKind::System, joined_text) }
}

/// A part of unknown size. It receives the tokens that a report has beyond the reference's preamble.
pub fn create_remainder_part() -> Part {
    let name = "Other tools and prompt text (not captured)".to_owned();
    let metadata = ItemMetadata::from_typical_size(Category::Unattributed, Source::UNKNOWN, name, 0);
    Part { item_metadata: vec![metadata], ..Part::new(PartKind::Unseen, "") }
}
