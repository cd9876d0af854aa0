//! Finds what a session was billed outside its requests, so that its cost equals opencode's bill.

use super::coverage::collect_message_ids;
use crate::model::{Charge, ChargeKind, Conversation, Millis, Model, Request, Usage};
use crate::opencode::database::{Bill, ModelName, StoredStep};

/// A smaller difference in dollars is a rounding error.
const MIN_COST: f64 = 1e-9;

/// `uncaptured_steps` are in the database and not in the capture, with their start times.
pub fn add_charges(
    conversation: &mut Conversation,
    bill: &Bill,
    uncaptured_steps: &[(Millis, StoredStep)],
    mut resolve_model: impl FnMut(&ModelName) -> Model,
) {
    let mut build_charge = |kind, time, step: &StoredStep| {
        let model = step.model.as_ref().map(&mut resolve_model);
        Charge { kind, time, model, usage: step.usage, cost: step.cost }
    };
    let mut charges: Vec<Charge> =
        uncaptured_steps.iter().map(|(time, step)| build_charge(ChargeKind::Uncaptured, *time, step)).collect();
    // A capture keeps deleted steps among its requests.
    let complete_conversation = conversation.before_undo.as_deref().unwrap_or(conversation);
    let message_ids = collect_message_ids(complete_conversation);
    let deleted_steps = bill.deleted_steps.iter().filter(|deleted| !message_ids.contains(deleted.message.as_str()));
    charges.extend(deleted_steps.map(|deleted| build_charge(ChargeKind::Undone, deleted.time, &deleted.step)));
    let kept_count =
        conversation.requests.iter().rposition(|request| request.reply.is_some()).map_or(0, |index| index + 1);
    charges.extend(complete_conversation.requests.iter().skip(kept_count).filter_map(build_undone_charge));
    conversation.charges = charges;
    conversation.session.cost = Some(0.0);
    conversation.charges.extend(build_residual_charge(conversation, bill));
}

fn build_undone_charge(request: &Request) -> Option<Charge> {
    let reply = request.reply.as_ref().filter(|reply| !request.inherited && reply.usage.is_some())?;
    let model = Some(request.settings.model.clone());
    Some(Charge { kind: ChargeKind::Undone, time: request.time, model, usage: reply.usage, cost: reply.cost })
}

/// The part of `bill` that no request or charge of `conversation` accounts for.
fn build_residual_charge(conversation: &Conversation, bill: &Bill) -> Option<Charge> {
    let cost = Some(bill.cost - conversation.sum_cost().unwrap_or(0.0)).filter(|&cost| cost > MIN_COST);
    let own_requests = conversation.requests.iter().filter(|request| !request.inherited);
    let known_usages = own_requests
        .filter_map(|request| request.reply.as_ref()?.usage)
        .chain(conversation.charges.iter().filter_map(|charge| charge.usage));
    let usage =
        bill.usage.map(|total| known_usages.clone().fold(total, subtract_usage)).filter(|usage| usage.sum_total() > 0);
    // Any step or summary request has the whole prompt, so only the title request can be smaller than all of them.
    let min_input = known_usages.map(|usage| usage.sum_input()).min();
    let is_title = usage.zip(min_input).is_some_and(|(usage, min_input)| usage.sum_input() < min_input / 2);
    (cost.is_some() || usage.is_some()).then(|| Charge {
        kind: if is_title { ChargeKind::Title } else { ChargeKind::Unknown },
        time: conversation.session.created,
        model: None,
        usage,
        cost: Some(cost.unwrap_or(0.0)),
    })
}

fn subtract_usage(total: Usage, part: Usage) -> Usage {
    Usage {
        input: total.input.saturating_sub(part.input),
        output: total.output.saturating_sub(part.output),
        reasoning: total.reasoning.saturating_sub(part.reasoning),
        cache_read: total.cache_read.saturating_sub(part.cache_read),
        cache_write: total.cache_write.saturating_sub(part.cache_write),
    }
}
