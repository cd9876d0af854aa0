//! Whether a read is below what the cache should have returned, and what that costs. Uses only usage reports.

use rustc_hash::FxHashMap;

use super::CacheKind;
use crate::model::{Model, Money, Rates, Request, RequestKind, Tokens, Usage, hash_value};

/// A smaller loss is within the suffix that providers normally leave uncached.
pub(super) const MIN_LOST_TOKENS: Tokens = 1024;
/// A cache that is not explicit may lag by a tenth of the prompt, up to this many tokens.
const MAX_LAG_TOKENS: Tokens = 16_384;
/// The tokens after a request's last cache breakpoint, which are never written.
const MAX_UNWRITTEN_TOKENS: Tokens = 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct Loss {
    /// The read that the previous request's usage predicts.
    pub expected_tokens: Tokens,
    pub lost_tokens: Tokens,
    /// The loss is within the cache's normal lag, so it is a break only if something else explains it.
    pub may_be_lag: bool,
}

impl Loss {
    /// `is_prefix_edited` is whether a capture shows a change to what `previous` sent.
    pub fn from_usage(
        kind: CacheKind,
        block_size: Tokens,
        previous: Usage,
        current: Usage,
        is_prefix_edited: bool,
    ) -> Option<Loss> {
        let (previous_read, read) = (Tokens::from(previous.cache_read), Tokens::from(current.cache_read));
        let is_exact = kind == CacheKind::Explicit && previous.cache_write > 0;
        let expected_tokens = match kind {
            _ if is_exact => previous_read + Tokens::from(previous.cache_write),
            CacheKind::Explicit if has_doubled_writes(previous, current) => return None,
            CacheKind::Implicit if !is_prefix_edited => previous_read,
            _ => previous.sum_input(),
        };
        let lost_tokens = expected_tokens.saturating_sub(read);
        let may_be_lag = !is_exact && lost_tokens <= (expected_tokens / 10).min(MAX_LAG_TOKENS);
        let tolerance = if is_exact { MIN_LOST_TOKENS } else { MIN_LOST_TOKENS.max(block_size) };
        (lost_tokens > tolerance).then_some(Loss { expected_tokens, lost_tokens, may_be_lag })
    }
}

/// Copilot can count Claude's cache writes twice in `input`. The next read then advances by exactly half of it.
pub fn has_doubled_writes(previous: Usage, current: Usage) -> bool {
    let full_read = Tokens::from(previous.cache_read) + Tokens::from(previous.input) / 2;
    current.cache_read > previous.cache_read && full_read.abs_diff(current.cache_read.into()) <= MAX_UNWRITTEN_TOKENS
}

/// The usage of a primary request whose input was reported.
pub fn get_reported_usage(request: &Request) -> Option<Usage> {
    request.reply.as_ref()?.usage.filter(|usage| request.kind == RequestKind::Primary && usage.sum_input() > 0)
}

/// The stored cost of `request` divided by its list price: 0 on a subscription, and for a step that a fork copied.
fn compute_billed_ratio(request: &Request) -> f64 {
    let compute_ratio = || {
        let reply = request.reply.as_ref().filter(|_| !request.inherited)?;
        Some(reply.cost? / request.settings.model.price.as_ref()?.compute_cost(reply.usage?))
    };
    compute_ratio().filter(|ratio| ratio.is_finite()).unwrap_or(0.0)
}

/// Prices tokens of `request`. `compute_price` returns millionths of a dollar.
pub fn price_tokens(request: &Request, compute_price: impl FnOnce(Rates) -> f64) -> Option<Money> {
    let rates = request.settings.model.get_rates(get_reported_usage(request)?)?;
    Some(Money::from_list_price(compute_price(rates).max(0.0) / 1e6, compute_billed_ratio(request)))
}

/// The cost of `resent_tokens` above the cached price.
pub(super) fn compute_extra_cost(request: &Request, usage: Usage, resent_tokens: Tokens) -> Option<Money> {
    let written_tokens = resent_tokens.min(usage.cache_write.into());
    price_tokens(request, |rates| {
        written_tokens as f64 * rates.cache_write + (resent_tokens - written_tokens) as f64 * rates.input
            - resent_tokens as f64 * rates.cache_read
    })
}

pub(super) fn hash_model(model: &Model) -> u64 {
    hash_value(&(&model.provider, &model.id))
}

/// For each model that has used a cache, the greatest common divisor and the maximum of its `cache_read` values.
#[derive(Clone, Debug, Default)]
pub struct CacheReads(FxHashMap<u64, (u32, u32)>);

impl CacheReads {
    pub fn add_requests(&mut self, requests: &[Request]) {
        for request in requests {
            if let Some(usage) =
                get_reported_usage(request).filter(|usage| usage.cache_read > 0 || usage.cache_write > 0)
            {
                let (divisor, maximum) = self.0.entry(hash_model(&request.settings.model)).or_default();
                (*divisor, *maximum) = (compute_gcd(*divisor, usage.cache_read), usage.cache_read.max(*maximum));
            }
        }
    }

    pub(super) fn infer_block_sizes(&self) -> FxHashMap<u64, Tokens> {
        let infer_size = |(divisor, maximum)| match divisor {
            0 => 1,
            // One distinct value is its own divisor, which is no evidence. Block sizes are powers of two, or round.
            _ if divisor == maximum => compute_gcd(divisor, 4096).max(compute_gcd(divisor, 4000)),
            _ => divisor,
        };
        self.0.iter().map(|(&model, &reads)| (model, infer_size(reads).into())).collect()
    }
}

fn compute_gcd(first: u32, second: u32) -> u32 {
    if second == 0 { first } else { compute_gcd(second, first % second) }
}
