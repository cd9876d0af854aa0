//! Derives the demo's earlier sessions from the recorded one, so that `cost` has two periods to compare.
//!
//! Each is a prefix of the recording at another time, with another title and model. The oldest predate the plugin
//! `git-context`. In the others its text changes more often than in the recording, and breaks the cache.

use std::sync::Arc;

use crate::model::{
    Conversation, Millis, Part, PartId, Price, Rates, Request, RequestKind, Session, Splice, hash_value,
};

const PLUGIN_NAME: &str = "git-context";
/// The size of the plugin's text in the recording.
const PLUGIN_TOKENS: u32 = 28;
/// Sessions of at most this age, in days, have the plugin.
const PLUGIN_AGE: i64 = 14;
/// The number of requests between two changes of the plugin's text.
const CHANGE_INTERVAL: usize = 3;
const MINUTE: Millis = 60_000;
const DAY: Millis = 24 * 60 * MINUTE;

/// A model's id, and its price per million input tokens. All share the recorded model's tokenizer and price ratios.
type ModelPrice = (&'static str, f64);
const HAIKU: ModelPrice = ("claude-haiku-4-5", 1.0);
const SONNET: ModelPrice = ("claude-sonnet-4-5", 3.0);
const OPUS: ModelPrice = ("claude-opus-4-5", 5.0);

/// The age in days, the request count, the model and the title of each session, newest first.
const SESSIONS: [(i64, usize, ModelPrice, &str); 26] = [
    (2, 9, SONNET, "Check the OAuth callback"),
    (3, 20, OPUS, "Audit routes for missing sign-in"),
    (4, 15, SONNET, "Keep returnTo after sign-in"),
    (5, 20, SONNET, "Sign-in loops on Safari"),
    (6, 15, OPUS, "Reject external redirect targets"),
    (7, 15, SONNET, "Session cookie is dropped"),
    (11, 9, SONNET, "Count failed sign-ins"),
    (12, 20, SONNET, "Require a user on reviews"),
    (13, 15, OPUS, "Rotate the session id"),
    (14, 15, SONNET, "Flaky login spec"),
    (17, 15, SONNET, "Expire idle sessions"),
    (18, 20, HAIKU, "List routes without auth"),
    (19, 9, SONNET, "Login errors after the release"),
    (20, 15, SONNET, "Redirect after password reset"),
    (21, 5, OPUS, "Triage auth alerts"),
    (24, 20, SONNET, "Guard the address routes"),
    (26, 15, SONNET, "Test the logout flow"),
    (27, 9, SONNET, "Slow session lookups"),
    (28, 15, HAIKU, "Tidy the login spec"),
    (32, 20, OPUS, "Design the session store"),
    (35, 20, SONNET, "Guard the preorder routes"),
    (40, 20, OPUS, "Add OAuth sign-in"),
    (45, 20, SONNET, "Move auth into middleware"),
    (49, 20, OPUS, "Review the auth module"),
    (54, 15, SONNET, "Add login tests"),
    (59, 20, SONNET, "Map the sign-in flow"),
];

pub(super) fn derive_sessions(recorded: &Conversation, subagent: &Conversation) -> Vec<Conversation> {
    let mut conversations = Vec::new();
    for (index, (age, request_count, model, title)) in SESSIONS.into_iter().enumerate() {
        let offset = (index as Millis * 47 % 300) * MINUTE - age * DAY;
        let mut session = derive_session(recorded, request_count, offset, model, age <= PLUGIN_AGE);
        session.session.title = Some(title.to_owned());
        conversations.push(session);
    }
    // One earlier subagent gives `--by agent` a second row in both periods.
    let parent = &conversations[conversations.len() - 1].session;
    let mut child = derive_session(subagent, usize::MAX, parent.created - recorded.session.created, SONNET, false);
    child.session.parent = Some(parent.id.clone());
    conversations.push(child);
    conversations
}

/// The first `request_count` requests of `recorded`, up to its compaction, `offset` milliseconds later.
fn derive_session(
    recorded: &Conversation,
    request_count: usize,
    offset: Millis,
    (model_id, input_price): ModelPrice,
    has_plugin: bool,
) -> Conversation {
    let mut parts = recorded.parts.clone();
    let versions: Vec<PartId> = (0..parts.len()).filter(|&id| remove_plugin_text(&parts[id]).is_some()).collect();
    let removed_tokens = if has_plugin || versions.is_empty() { 0 } else { PLUGIN_TOKENS };
    if let Some(&id) = versions.first().filter(|_| !has_plugin) {
        parts[id] = remove_plugin_text(&parts[id]).map(Arc::new).expect("`versions` have the plugin's text");
    }
    let price = Price::from(Rates {
        input: input_price,
        output: input_price * 5.0,
        cache_read: input_price / 10.0,
        cache_write: input_price * 1.25,
    });
    let mut settings = recorded.requests[0].settings.as_ref().clone();
    (settings.model.id, settings.model.price) = (model_id.to_owned(), Some(price.clone()));
    let settings = Arc::new(settings);

    let (mut recorded_parts, mut sent_parts, mut requests) = (Vec::new(), Vec::new(), Vec::new());
    let (prefix_tokens, mut cached_tokens) = (find_prefix_tokens(recorded, &versions), 0);
    let primary_requests = recorded.requests.iter().take_while(|request| request.kind == RequestKind::Primary);
    for (index, request) in primary_requests.take(request_count).enumerate() {
        request.splices.iter().for_each(|splice| drop(splice.apply_to(&mut recorded_parts)));
        let change_count = if has_plugin { index / CHANGE_INTERVAL } else { 0 };
        let select_version =
            |id: &PartId| if versions.contains(id) { versions[change_count % versions.len()] } else { *id };
        let previous_parts = std::mem::replace(&mut sent_parts, recorded_parts.iter().map(select_version).collect());
        let mut reply = request.reply.clone();
        if let Some(reply) = &mut reply
            && let Some(usage) = &mut reply.usage
        {
            let cacheable_tokens = usage.cache_read + usage.cache_write - removed_tokens;
            usage.cache_read = match usage.cache_read {
                0 => 0,
                _ if has_plugin && index % CHANGE_INTERVAL == 0 => prefix_tokens,
                _ => cached_tokens,
            };
            (usage.cache_write, cached_tokens) = (cacheable_tokens - usage.cache_read, cacheable_tokens);
            (reply.time, reply.cost) = (reply.time + offset, Some(price.compute_cost(*usage)));
        }
        let (time, splices) = (request.time + offset, Splice::diff_lists(&previous_parts, &sent_parts));
        requests.push(Request { time, settings: Arc::clone(&settings), splices, reply, ..request.clone() });
    }
    let last = requests.last().expect("the recording starts with a primary request");
    let session = Session {
        id: format!("ses_{:016x}", hash_value(&(&recorded.session.id, offset))),
        created: recorded.session.created + offset,
        prompted: last.time,
        updated: last.reply.as_ref().map_or(last.time, |reply| reply.time),
        model: Some(model_id.to_owned()),
        ..recorded.session.clone()
    };
    Conversation { session, parts, requests, ..Conversation::default() }
}

/// The tokens before the plugin's text: what the recorded request that changed it read from the cache.
fn find_prefix_tokens(recorded: &Conversation, versions: &[PartId]) -> u32 {
    let is_change = |request: &&Request| {
        request.splices.iter().any(|splice| versions.get(1).is_some_and(|id| splice.insert.contains(id)))
    };
    let usage = recorded.requests.iter().find(is_change).and_then(|request| request.reply.as_ref()?.usage);
    usage.map_or(0, |usage| usage.cache_read)
}

/// `None` unless `part` ends with the plugin's text.
fn remove_plugin_text(part: &Part) -> Option<Part> {
    let (edit, other_edits) = part.edits.split_last().filter(|(edit, _)| edit.author == PLUGIN_NAME)?;
    Some(Part { text: part.text.get_slice(0..edit.start), edits: other_edits.to_vec(), ..part.clone() })
}
