//! The cost of sending tokens repeatedly, allowing for the prompt cache.

use super::RuleContext;
use crate::analysis::{Entry, cache};
use crate::model::{Money, Request, Tokens};

/// What `request` paid for the token at `token_offset`. `None` without a price or reported usage, or if inherited.
pub fn get_token_price(request: &Request, token_offset: Tokens) -> Option<Money> {
    let usage = cache::get_reported_usage(request).filter(|_| !request.inherited)?;
    let (read_tokens, written_tokens) = (Tokens::from(usage.cache_read), Tokens::from(usage.cache_write));
    cache::price_tokens(request, |rates| match token_offset {
        _ if token_offset < read_tokens => rates.cache_read,
        _ if token_offset < read_tokens + written_tokens => rates.cache_write,
        _ => rates.input,
    })
}

/// The cost of `tokens` of `entry` over all requests since its first.
pub fn compute_entry_cost(context: RuleContext, entry: &Entry, tokens: Tokens) -> Option<Money> {
    let preceding_entries = context.window.entries.iter().take_while(|preceding| preceding.id != entry.id);
    let middle_offset = preceding_entries.map(|preceding| preceding.tokens).sum::<Tokens>() + entry.tokens / 2;
    let requests =
        context.analysis.conversation.requests.get(entry.item.first_request - 1..context.window.step.number)?;
    requests
        .iter()
        .filter_map(|request| get_token_price(request, middle_offset))
        .reduce(|total, price| total + price)
        .map(|price| price * tokens as f64)
}

pub fn compute_total_cost(context: RuleContext, entries: &[&Entry]) -> Option<Money> {
    entries
        .iter()
        .filter_map(|entry| compute_entry_cost(context, entry, entry.tokens))
        .reduce(|total, cost| total + cost)
}
