//! Reconstructs each request of a session from its stored messages.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::message::{Message, ModelName, StoredStep, is_reply};
use crate::model::{Millis, Part, PartId, PartKind, Reply, Request, RequestKind, RequestSettings, Splice};

/// Interned parts. The table outlives a replay, so that ids are stable.
#[derive(Default)]
pub struct PartTable {
    pub parts: Vec<Arc<Part>>,
    ids: FxHashMap<PartKey, PartId>,
}

#[derive(PartialEq)]
struct PartKey(Arc<Part>);

impl Eq for PartKey {}

impl Hash for PartKey {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.0.text.get_hash(), &self.0.message, &self.0.call).hash(hasher);
    }
}

impl PartTable {
    pub fn intern_part(&mut self, part: &Arc<Part>) -> PartId {
        *self.ids.entry(PartKey(Arc::clone(part))).or_insert_with(|| {
            self.parts.push(Arc::clone(part));
            self.parts.len() - 1
        })
    }

    /// Appends to `ids` the parts of `message` as sent to `model` at `time`. A pruned result has no attachments.
    fn append_message(&mut self, message: &Message, time: Millis, model: Option<&ModelName>, ids: &mut Vec<PartId>) {
        let is_other_model = message.reasoning_model.as_ref().zip(model).is_some_and(|(author, model)| author != model);
        for part in &message.parts {
            let pruning = message
                .pruned
                .iter()
                .find(|(pruned_at, placeholder)| *pruned_at <= time && placeholder.call == part.call);
            match (pruning, part.kind) {
                (Some((_, placeholder)), PartKind::Result) => ids.push(self.intern_part(placeholder)),
                (Some(_), PartKind::Media) => {}
                (_, PartKind::Thinking) if is_other_model => {
                    let text_part = Arc::new(Part { kind: PartKind::Agent, ..Part::clone(part) });
                    ids.extend((!part.text.trim().is_empty()).then(|| self.intern_part(&text_part)));
                }
                _ => ids.push(self.intern_part(part)),
            }
        }
    }
}

/// A step's settings, and the parts that precede the messages.
pub type RequestPrefix = (Arc<RequestSettings>, Vec<Arc<Part>>);

/// A request for each step. Without steps, one unsent request.
pub fn build_requests(
    messages: &[Message],
    parts: &mut PartTable,
    mut get_prefix: impl FnMut(&StoredStep) -> RequestPrefix,
) -> Vec<Request> {
    let mut pruning_times: Vec<Millis> =
        messages.iter().flat_map(|message| &message.pruned).map(|(time, _)| *time).collect();
    pruning_times.sort_unstable();
    let mut replay = Replay { parts, pruning_times, context: Vec::new(), last_request: SentRequest::default() };
    let last_step_index = messages.iter().rposition(|message| message.step.is_some());
    let mut requests = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let Some(step) = &message.step else {
            replay.context.push(message);
            continue;
        };
        let (settings, preamble) = get_prefix(step);
        let (splices, incoming) = match step.kind {
            RequestKind::Primary => (replay.build_splices(&preamble, message.time, step.model.as_ref()), Vec::new()),
            RequestKind::Compaction => (Vec::new(), replay.collect_incoming(&messages[..index])),
        };
        // Only the last step can still be running. An earlier one without an end was interrupted.
        let reply =
            (step.ended.is_some() || Some(index) != last_step_index).then(|| build_reply(replay.parts, message, step));
        if step.kind == RequestKind::Compaction && reply.as_ref().is_some_and(|reply| !reply.failed) {
            replay.apply_compaction(&messages[..=index], step.keeps.as_deref());
        } else {
            replay.context.push(message);
        }
        requests.push(Request {
            kind: step.kind,
            time: message.time,
            settings,
            splices,
            incoming,
            reply,
            inherited: false,
        });
    }
    if requests.is_empty() {
        let (settings, preamble) = get_prefix(&StoredStep::default());
        let time = messages.last().map_or(0, |message| message.time);
        requests.push(Request {
            time,
            settings,
            splices: replay.build_splices(&preamble, time, None),
            ..Request::default()
        });
    }
    requests
}

fn build_reply(parts: &mut PartTable, message: &Message, step: &StoredStep) -> Reply {
    Reply {
        time: step.ended.unwrap_or(message.time),
        message: Some(message.id.clone()),
        parts: message.parts.iter().filter(|part| is_reply(part)).map(|part| parts.intern_part(part)).collect(),
        usage: step.usage,
        cost: step.cost,
        failed: step.failed || step.ended.is_none(),
        trigger: step.trigger,
        first_kept_message: step.keeps.clone(),
    }
}

struct Replay<'a> {
    parts: &'a mut PartTable,
    /// When each tool result was pruned, ascending.
    pruning_times: Vec<Millis>,
    /// The messages that the next request carries.
    context: Vec<&'a Message>,
    last_request: SentRequest,
}

/// The latest primary request.
#[derive(Default)]
struct SentRequest {
    parts: Vec<PartId>,
    preamble: Vec<PartId>,
    pruning_count: usize,
    model: Option<ModelName>,
    /// How many of the context's messages it carried; `None` once a compaction has rearranged them.
    message_count: Option<usize>,
}

impl<'a> Replay<'a> {
    /// For a request that only appends messages, the run time is proportional to those messages.
    fn build_splices(&mut self, preamble: &[Arc<Part>], time: Millis, model: Option<&ModelName>) -> Vec<Splice> {
        let preamble: Vec<PartId> = preamble.iter().map(|part| self.parts.intern_part(part)).collect();
        let pruning_count = self.pruning_times.partition_point(|&pruned_at| pruned_at <= time);
        let sent_count = self.last_request.message_count.filter(|_| {
            self.last_request.preamble == preamble
                && self.last_request.pruning_count == pruning_count
                && self.last_request.model.as_ref() == model
        });
        let mut insert = if sent_count.is_some() { Vec::new() } else { preamble.clone() };
        for message in &self.context[sent_count.unwrap_or(0)..] {
            self.parts.append_message(message, time, model, &mut insert);
        }
        let mut parts = std::mem::take(&mut self.last_request.parts);
        let splices = match sent_count {
            Some(_) if insert.is_empty() => Vec::new(),
            Some(_) => vec![Splice { at: parts.len(), remove: 0, insert }],
            None => Splice::diff_lists(&parts, &insert),
        };
        splices.iter().for_each(|splice| drop(splice.apply_to(&mut parts)));
        self.last_request = SentRequest {
            parts,
            preamble,
            pruning_count,
            model: model.cloned(),
            message_count: Some(self.context.len()),
        };
        splices
    }

    /// The parts after the last reply, such as tool results.
    fn collect_incoming(&mut self, earlier_messages: &[Message]) -> Vec<PartId> {
        let start = earlier_messages.iter().rposition(|message| message.step.is_some()).unwrap_or(0);
        let parts = earlier_messages[start..]
            .iter()
            .filter(|message| !message.is_compaction_prompt)
            .flat_map(|message| &message.parts);
        parts.filter(|part| !is_reply(part)).map(|part| self.parts.intern_part(part)).collect()
    }

    /// The last of `messages` is the summary. On 1.x it follows its prompt, and both precede the kept messages.
    fn apply_compaction(&mut self, messages: &'a [Message], keeps: Option<&str>) {
        let prompt_index =
            messages.iter().rposition(|message| message.is_compaction_prompt).unwrap_or(messages.len() - 1);
        let kept_index = messages[..prompt_index].iter().rposition(|message| Some(message.id.as_str()) == keeps);
        self.context = messages[prompt_index..]
            .iter()
            .chain(&messages[kept_index.unwrap_or(prompt_index)..prompt_index])
            .collect();
        self.last_request.message_count = None;
    }
}
