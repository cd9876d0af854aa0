//! When the cache of a session's latest request expires, and what the next request's input costs.

use super::detector::find_refresh_time;
use super::loss::{get_reported_usage, price_tokens};
use super::policy::HOUR;
use super::{CacheKind, get_cache_lifetime};
use crate::analysis::{Analysis, Step};
use crate::model::{Millis, Money, RequestKind, Tokens};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CacheForecast {
    pub expiry_time: Millis,
    /// The cost of sending the current context again before `expiry_time`. `None` if the model has no price.
    pub cached_cost: Option<Money>,
    /// The same, after `expiry_time`.
    pub expired_cost: Option<Money>,
}

impl Analysis {
    /// `None` if the lifetime is unknown, the model has not used its cache, or a compaction replaced the context.
    pub fn forecast_cache(&self) -> Option<CacheForecast> {
        let (requests, latest) = (&self.conversation.requests, self.steps.last()?);
        let index = requests.iter().rposition(|request| get_reported_usage(request).is_some())?;
        let (request, step) = (&requests[index], &self.steps[index]);
        let model = &step.settings.model;
        let is_replaced =
            |step: &Step| step.kind == RequestKind::Compaction && !step.failed || !step.settings.model.is_same(model);
        let model_steps = || self.steps.iter().filter(|step| step.settings.model.is_same(model));
        let list_usages = || model_steps().filter_map(|step| step.usage);
        if self.steps[index..].iter().any(is_replaced)
            || list_usages().all(|usage| usage.cache_read == 0 && usage.cache_write == 0)
        {
            return None;
        }
        // A request in flight has already refreshed the cache.
        let sent_time = if requests.last()?.reply.is_none() { latest.time } else { step.time };
        let refresh_time = find_refresh_time(&self.conversation, sent_time, Millis::MAX);
        let expiry_time = refresh_time.saturating_add(self.infer_cache_lifetime(step)?);

        let (usage, reports_writes) = (step.usage?, list_usages().any(|usage| usage.cache_write > 0));
        let price_context = |cached_tokens: Tokens| {
            price_tokens(request, |rates| {
                let uncached_rate = if reports_writes { rates.cache_write } else { rates.input };
                cached_tokens as f64 * rates.cache_read + (usage.sum_total() - cached_tokens) as f64 * uncached_rate
            })
        };
        Some(CacheForecast {
            expiry_time,
            cached_cost: price_context(usage.sum_input()),
            expired_cost: price_context(0),
        })
    }

    /// Without recorded options, a hit after the default lifetime shows that the request asked for a longer one.
    fn infer_cache_lifetime(&self, step: &Step) -> Option<Millis> {
        let (settings, lifetime) = (&step.settings, get_cache_lifetime(&step.settings)?);
        let is_late_hit = |[previous, step]: &[Step; 2]| {
            [previous, step].iter().all(|step| step.settings.model.is_same(&settings.model))
                && step.time.saturating_sub(previous.time) > lifetime
                && step
                    .usage
                    .zip(previous.usage)
                    .is_some_and(|(usage, previous_usage)| usage.cache_read >= previous_usage.cache_read.max(1))
                && step.cache_break.is_none()
        };
        let is_explicit = CacheKind::from_model(&settings.model) == CacheKind::Explicit;
        let is_longer = settings.options.is_none() && is_explicit && self.steps.array_windows().any(is_late_hit);
        Some(if is_longer { HOUR } else { lifetime })
    }
}
