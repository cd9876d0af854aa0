//! Reports far below the items' sum: something removed text that the source does not record.
//!
//! Which text is unknown, so the earlier conversation is scaled down in proportion. Later items keep their sizes.

use rustc_hash::FxHashSet;

use super::EstimationMethod;
use super::calibrator::Calibrator;
use super::fits::Fit;
use crate::analysis::apportion_total;
use crate::analysis::item_table::ItemIndex;
use crate::model::{Origin, PartId, PartKind, Removal, RemovalCause, Request, Tokens};

/// The tool with which context-pruning plugins let the model replace messages with a summary.
const COMPRESSION_TOOL: &str = "compress";

impl Calibrator<'_> {
    /// The cause to report if `reply_parts` has a call that can remove text.
    pub(super) fn find_removal_call(&self, request: &Request, reply_parts: &[PartId]) -> Option<RemovalCause> {
        let mut parts = reply_parts.iter().map(|&part| &self.conversation.parts[part]);
        parts.any(|part| part.kind == PartKind::Call && part.name.as_deref() == Some(COMPRESSION_TOOL)).then(|| {
            let plugin = request.settings.tool_owners.get(COMPRESSION_TOOL).filter(|name| !name.is_empty()).cloned();
            RemovalCause::Tool { name: COMPRESSION_TOOL.to_owned(), plugin }
        })
    }

    /// The evidence for a removal at a request whose reported input is `sent`.
    pub(super) fn find_removal_cause(&self, sent: Tokens) -> Option<RemovalCause> {
        let previous_usage = self.state.models[self.state.model_index].latest_usage;
        let is_repeated = previous_usage.is_some_and(|usage| usage.sum_input() == sent);
        let truncation = is_repeated.then_some(RemovalCause::Truncation { limit: sent });
        self.state.pending_changes.removal_call.clone().or(truncation)
    }

    /// Takes `tokens` from the earlier conversation, then from the new, and only then from the injections.
    pub(super) fn remove_tokens(&mut self, tokens: Tokens, cause: Option<RemovalCause>) {
        let added_items: FxHashSet<ItemIndex> = self.state.pending_changes.added_items.iter().copied().collect();
        let (injections, conversation): (Vec<_>, Vec<_>) =
            self.list_window_items().into_iter().partition(|&item| self.tally.items[item].category.is_injection());
        let (mut later, earlier): (Vec<_>, Vec<_>) =
            conversation.into_iter().partition(|item| added_items.contains(item));
        let remaining_tokens = tokens - self.scale_items_down(&earlier, tokens);
        if remaining_tokens >= self.sum_item_tokens(&later) {
            later.extend(injections);
        }
        self.scale_items_down(&later, remaining_tokens);

        let request = self.tally.request_number;
        self.state.removal = Some(Removal {
            tokens: self.tally.fits.missing_tokens,
            first_request: self.state.removal.as_ref().map_or(request, |removal| removal.first_request),
            latest_request: request,
            latest_tokens: tokens,
            cause: cause.unwrap_or(RemovalCause::Unknown { is_captured: self.conversation.origin == Origin::Capture }),
        });
    }

    /// Returns up to `tokens` to the items that were scaled down.
    pub(super) fn restore_tokens(&mut self, tokens: Tokens) {
        let items = self.list_window_items();
        let weights: Vec<Tokens> = items.iter().map(|&item| self.tally.get_missing_tokens(item)).collect();
        for (&item, share) in items.iter().zip(apportion_total(tokens.min(weights.iter().sum()), &weights)) {
            self.resize_item(item, (share / Tokens::from(self.tally.get_copy_count(item))) as i64);
        }
    }

    /// The removal that still affects the window, if any.
    pub(super) fn update_removal(&mut self) -> Option<Removal> {
        let tokens = self.tally.fits.missing_tokens;
        self.state.removal =
            self.state.removal.take().filter(|_| tokens > 0).map(|removal| Removal { tokens, ..removal });
        self.state.removal.clone()
    }

    /// Each item of the sent parts once, with its hidden reasoning.
    fn list_window_items(&self) -> Vec<ItemIndex> {
        let sent_items = self.tally.items.iter_part_items(self.state.get_sent_parts());
        let mut items: Vec<ItemIndex> =
            sent_items.flat_map(|item| self.tally.fits.get_hidden_reasoning(item).into_iter().chain([item])).collect();
        items.retain(|&item| self.tally.get_copy_count(item) > 0);
        items.sort_unstable();
        items.dedup();
        items
    }

    fn sum_item_tokens(&self, items: &[ItemIndex]) -> Tokens {
        items.iter().map(|&item| self.tally.get_total_tokens(item)).sum()
    }

    /// Returns the part of `tokens` that `items` could absorb.
    fn scale_items_down(&mut self, items: &[ItemIndex], tokens: Tokens) -> Tokens {
        let weights: Vec<Tokens> = items.iter().map(|&item| self.tally.get_total_tokens(item)).collect();
        let tokens = tokens.min(weights.iter().sum());
        for (&item, share) in items.iter().zip(apportion_total(tokens, &weights)) {
            self.resize_item(item, -(share.div_ceil(self.tally.get_copy_count(item).into()) as i64));
        }
        tokens
    }

    /// Moves `change` tokens of each copy of `item` from missing to counted.
    fn resize_item(&mut self, item: ItemIndex, change: i64) {
        if change == 0 {
            return;
        }
        let fit = self.tally.fits.get_latest_fit(item);
        let missing_tokens = fit.missing_tokens.saturating_sub_signed(change);
        let method = if missing_tokens > 0 {
            EstimationMethod::Removed
        } else {
            self.tally.fits.find_unreduced_method(item).unwrap_or(EstimationMethod::Scaled)
        };
        let (tokens, model) = (fit.tokens.saturating_add_signed(change), Some(self.state.model_index));
        self.tally.replace_fit(item, Fit { tokens, missing_tokens, method, model, ..fit });
    }
}
