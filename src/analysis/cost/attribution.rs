//! Divides the cost of each request among the items that it sent and received.

use std::path::Path;

use super::key_table::{self, KeyIndex, KeyTable};
use super::pricing::RequestPricer;
use super::record::{SLICE_DURATION, SliceLocation};
use super::{Amount, Breakdown, CostKey, CostQuery, CostRecord, CostSource, Slice};
use crate::analysis::Analysis;
use crate::analysis::item_table::{ItemIndex, REMAINDER};
use crate::model::{Charge, ChargeKind, ItemId, Millis, Model, Origin, PartId, Rates, RequestKind, Tokens, Usage};

/// The list rates of a request. `None` if the model's price is unknown.
pub type RateResolver<'a> = &'a mut dyn FnMut(&Model, Usage) -> Option<Rates>;

/// The part of one request's cost that matches a query.
#[derive(Clone, Debug, PartialEq)]
pub struct RequestCost {
    /// Its number in the timeline. `None` for a title, an undone step or another charge outside it.
    pub number: Option<usize>,
    pub time: Millis,
    /// `PROVIDER/ID`.
    pub model: Option<String>,
    pub amount: Amount,
    /// The matching item with the largest share.
    pub item: Option<ItemId>,
}

/// One request or charge.
struct Attribution<'a> {
    number: Option<usize>,
    time: Millis,
    slice: Slice,
    /// They sum to the slice's total.
    shares: &'a [Share],
}

#[derive(Clone, Copy)]
struct Share {
    key: KeyIndex,
    item: Option<ItemId>,
    amount: Amount,
}

impl CostRecord {
    /// If `has_parts` is false, `analysis` has usage only, and the record has no breakdown.
    pub fn from_analysis(analysis: &Analysis, has_parts: bool, get_rates: RateResolver) -> CostRecord {
        let (mut slices, mut amounts): (Vec<Slice>, Vec<Vec<Amount>>) = Default::default();
        let keys = attribute_session(analysis, get_rates, |Attribution { slice, shares, .. }, keys| {
            let is_same = |other: &Slice| {
                (other.start, &other.model, &other.agent, other.is_auxiliary, other.is_captured)
                    == (slice.start, &slice.model, &slice.agent, slice.is_auxiliary, slice.is_captured)
            };
            let index = if let Some(index) = slices.iter().rposition(is_same) {
                slices[index].total += slice.total;
                slices[index].request_count += 1;
                slices[index].is_unpriced |= slice.is_unpriced;
                index
            } else {
                slices.push(slice);
                amounts.push(Vec::new());
                slices.len() - 1
            };
            amounts[index].resize(keys.len(), Amount::default());
            shares.iter().for_each(|share| amounts[index][share.key as usize] += share.amount);
        });
        let to_shares = |amounts: Vec<Amount>| (0..).zip(amounts).filter(|(_, amount)| !amount.is_zero()).collect();
        let breakdown = has_parts.then(|| Breakdown { keys, shares: amounts.into_iter().map(to_shares).collect() });
        CostRecord { slices, breakdown }
    }
}

/// The requests of `analysis` that match the period and filters of `query`, in order.
pub fn list_request_costs(
    analysis: &Analysis,
    project: &Path,
    query: &CostQuery,
    get_rates: RateResolver,
) -> Vec<RequestCost> {
    let (mut requests, mut key_matches) = (Vec::new(), Vec::new());
    attribute_session(analysis, get_rates, |Attribution { number, time, slice, shares }, keys| {
        key_matches.extend(keys[key_matches.len()..].iter().map(|key| key.matches_filters(&query.filters)));
        let (session_id, date) = (&analysis.conversation.session.id, query.period.to_date(slice.start));
        let location = SliceLocation { session_id, project, date, slice: &slice };
        let shares = shares.iter().filter(|share| key_matches[share.key as usize]);
        let amount: Amount = shares.clone().map(|share| share.amount).sum();
        if query.period.contains_date(date) && location.matches_filters(&query.filters) && !amount.is_zero() {
            let largest = shares.filter(|share| share.item.is_some()).max_by(|left, right| {
                let (left, right) = (left.amount, right.amount);
                left.list_price.total_cmp(&right.list_price).then(left.tokens.cmp(&right.tokens))
            });
            let item = largest.and_then(|share| share.item);
            requests.push(RequestCost { number, time, model: slice.format_model(), amount, item });
        }
    });
    requests.sort_by_key(|request| request.time);
    requests
}

/// Calls `visit` with each request and charge that the session paid for, and with the keys so far. Returns the keys.
fn attribute_session(
    analysis: &Analysis,
    get_rates: RateResolver,
    mut visit: impl FnMut(Attribution, &[CostKey]),
) -> Vec<CostKey> {
    let conversation = &analysis.conversation;
    let mut divider = RequestDivider::new(analysis);
    let is_captured = conversation.origin == Origin::Capture;
    for (request, step) in conversation.requests.iter().zip(&analysis.steps) {
        request.splices.iter().for_each(|splice| drop(splice.apply_to(&mut divider.sent_parts)));
        let (usage, cost) = (step.usage.unwrap_or_default(), step.cost.unwrap_or(0.0));
        if request.inherited || usage.sum_total() == 0 && cost == 0.0 {
            continue;
        }
        let rates = get_rates(&step.settings.model, usage);
        let resent_tokens = step.cache_break.as_ref().map(|cache_break| cache_break.resent_tokens);
        let mut pricer = RequestPricer::new(usage, cost, rates, resent_tokens);
        divider.shares.clear();
        if step.kind == RequestKind::Compaction {
            divider.add_whole_request(CostSource::Compaction, pricer.total);
        } else if usage.sum_total() == 0 {
            divider.add_item_share(REMAINDER, pricer.total);
        } else {
            let reply_parts = request.reply.as_ref().map_or(&[][..], |reply| &reply.parts);
            divider.divide_request(step.number, usage, reply_parts, &mut pricer);
        }
        let slice = Slice {
            agent: step.settings.agent.clone(),
            is_captured,
            ..create_slice(step.time, Some(&step.settings.model), rates, pricer.total)
        };
        let attribution = Attribution { number: Some(step.number), time: step.time, slice, shares: &divider.shares };
        visit(attribution, &divider.keys.keys);
    }
    for Charge { kind, time, model, usage, cost, .. } in &conversation.charges {
        let usage = usage.unwrap_or_default();
        let rates = model.as_ref().and_then(|model| get_rates(model, usage));
        let total = RequestPricer::new(usage, cost.filter(|cost| cost.is_finite()).unwrap_or(0.0), rates, None).total;
        if total.is_zero() {
            continue;
        }
        divider.shares.clear();
        divider.add_whole_request(CostSource::Charge(*kind), total);
        let is_auxiliary = *kind != ChargeKind::Uncaptured;
        let slice = Slice {
            is_auxiliary,
            is_captured: is_captured && is_auxiliary,
            ..create_slice(*time, model.as_ref(), rates, total)
        };
        visit(Attribution { number: None, time: *time, slice, shares: &divider.shares }, &divider.keys.keys);
    }
    divider.keys.keys
}

fn create_slice(time: Millis, model: Option<&Model>, rates: Option<Rates>, total: Amount) -> Slice {
    Slice {
        start: time.saturating_sub(time.rem_euclid(SLICE_DURATION)),
        model: model.filter(|model| !model.id.is_empty()).map(|model| (model.provider.clone(), model.id.clone())),
        is_unpriced: rates.is_none() && total.billed == 0.0,
        request_count: 1,
        total,
        ..Slice::default()
    }
}

struct RequestDivider<'a> {
    analysis: &'a Analysis,
    keys: KeyTable,
    /// Indexed by item.
    item_keys: Vec<Option<KeyIndex>>,
    sent_parts: Vec<PartId>,
    /// The input tokens of the previous request that belong to no item.
    previous_remainder: Tokens,
    /// Of the current request.
    sizes: Vec<(ItemIndex, Tokens)>,
    shares: Vec<Share>,
}

impl<'a> RequestDivider<'a> {
    fn new(analysis: &'a Analysis) -> RequestDivider<'a> {
        let (keys, sent_parts, previous_remainder, sizes, shares) = Default::default();
        let item_keys = vec![None; analysis.items.len()];
        RequestDivider { analysis, keys, item_keys, sent_parts, previous_remainder, sizes, shares }
    }

    fn divide_request(&mut self, number: usize, usage: Usage, reply_parts: &[PartId], pricer: &mut RequestPricer) {
        let item_tokens = collect_sizes(self.analysis, &self.sent_parts, number, &mut self.sizes);
        // The part of the remainder that the previous request had is in the cached prefix, and the rest is new.
        let remainder = usage.sum_input().saturating_sub(item_tokens);
        let prefix_tokens = remainder.min(std::mem::replace(&mut self.previous_remainder, remainder));
        self.add_item_share(REMAINDER, pricer.take_tokens(prefix_tokens));
        self.add_sized_items(item_tokens, usage.sum_input(), pricer);

        let reply_tokens = collect_sizes(self.analysis, reply_parts, number, &mut self.sizes);
        self.add_sized_items(reply_tokens, usage.sum_total(), pricer);

        if let Some(cache_break) = &self.analysis.steps[number - 1].cache_break {
            let key = self.keys.intern_key(key_table::build_break_key(self.analysis, cache_break));
            let item = key_table::get_breaking_entry(cache_break).map(|entry| entry.id);
            self.shares.push(Share { key, item, amount: pricer.break_amount });
        }
    }

    /// Prices `sizes`, which sum to `item_tokens`, then a remainder up to `end`. Sizes that exceed `end` are scaled down.
    fn add_sized_items(&mut self, item_tokens: Tokens, end: Tokens, pricer: &mut RequestPricer) {
        let start = pricer.get_offset();
        let scale = ((end - start) as f64 / item_tokens.max(1) as f64).min(1.0);
        let mut cumulative_tokens = 0;
        for index in 0..self.sizes.len() {
            let (item, tokens) = self.sizes[index];
            cumulative_tokens += tokens;
            let item_end = start + (cumulative_tokens as f64 * scale + 0.5) as Tokens;
            self.add_item_share(item, pricer.take_tokens(item_end.min(end)));
        }
        self.add_item_share(REMAINDER, pricer.take_tokens(end));
    }

    fn add_item_share(&mut self, item: ItemIndex, amount: Amount) {
        if amount.tokens == 0 && amount.billed == 0.0 {
            return;
        }
        let items = &self.analysis.items;
        let key = *self.item_keys[item]
            .get_or_insert_with(|| self.keys.intern_key(key_table::build_item_key(self.analysis, &items[item])));
        self.shares.push(Share { key, item: (item != REMAINDER).then(|| items.get_id(item)), amount });
    }

    fn add_whole_request(&mut self, source: CostSource, amount: Amount) {
        let key = self.keys.intern_key(CostKey::from_source(source));
        self.shares.push(Share { key, item: None, amount });
    }
}

/// Sets `sizes` to the items of `parts` with their tokens at request `number`, and returns their sum.
fn collect_sizes(analysis: &Analysis, parts: &[PartId], number: usize, sizes: &mut Vec<(ItemIndex, Tokens)>) -> Tokens {
    sizes.clear();
    for item in analysis.items.iter_part_items(parts) {
        for item in analysis.fits.get_hidden_reasoning(item).into_iter().chain([item]) {
            sizes.push((item, analysis.fits.get_tokens(item, number)));
        }
    }
    sizes.iter().map(|(_, tokens)| tokens).sum()
}
