//! Compares a capture with the steps in opencode's database.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::model::{Conversation, Millis, UncapturedTotals};
use crate::opencode::database::{CaptureDiff, StoredStep};

/// How long after opencode has stored a step the plugin may still be writing its reply.
const REPLY_GRACE_PERIOD_MS: Millis = 3000;

#[derive(Debug, PartialEq)]
pub enum Coverage {
    Current,
    /// The last reply is in the database. The capture is outdated unless it has that reply by `deadline`.
    AwaitingReply {
        deadline: Millis,
    },
    Outdated,
}

/// The ids of the messages that a capture's requests wrote.
pub fn collect_message_ids(conversation: &Conversation) -> FxHashSet<&str> {
    conversation.requests.iter().filter_map(|request| request.reply.as_ref()?.message.as_deref()).collect()
}

/// Removes the requests that the user has undone, and leaves in `diff.missing` the steps that `conversation` lacks.
pub fn reconcile_capture(conversation: &mut Conversation, diff: &mut CaptureDiff, now: Millis) -> Coverage {
    let CaptureDiff { missing, reverted } = diff;
    let get_end_time = |(start_time, step): &(Millis, StoredStep)| step.ended.unwrap_or(*start_time);
    let mut reply_deadline = None;
    // A request that has no message id belongs to the first step to end after it was sent.
    for request in conversation
        .requests
        .iter()
        .filter(|request| request.reply.as_ref().is_none_or(|reply| reply.message.is_none()))
    {
        let index = missing.iter().position(|step| get_end_time(step) >= request.time);
        let step = index
            .filter(|&index| missing[index].0 <= request.time.saturating_add(REPLY_GRACE_PERIOD_MS))
            .map(|index| missing.remove(index));
        if request.reply.is_none() && conversation.requests.last().is_some_and(|last| std::ptr::eq(last, request)) {
            reply_deadline = step.map(|step| get_end_time(&step).saturating_add(REPLY_GRACE_PERIOD_MS));
        }
    }
    let last_request_time = conversation.requests.last().map_or(0, |request| request.time);
    if missing.iter().any(|step| get_end_time(step) > last_request_time)
        || reply_deadline.is_some_and(|deadline| deadline <= now)
    {
        return Coverage::Outdated;
    }
    let cost = missing.iter().filter_map(|(_, step)| step.cost).fold(0.0, |sum, cost| sum + cost);
    conversation.uncaptured = UncapturedTotals { request_count: missing.len(), cost };

    let first_undone_index = conversation.requests.iter().position(|request| {
        request.reply.as_ref().and_then(|reply| reply.message.as_ref()).is_some_and(|id| reverted.contains(id))
    });
    conversation.before_undo = first_undone_index.map(|_| Arc::new(conversation.clone()));
    match first_undone_index {
        Some(0) => Coverage::Outdated,
        Some(index) => {
            conversation.requests.truncate(index);
            Coverage::Current
        }
        None => reply_deadline.map_or(Coverage::Current, |deadline| Coverage::AwaitingReply { deadline }),
    }
}
