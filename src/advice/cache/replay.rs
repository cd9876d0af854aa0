//! Replays a session's pauses with a one-hour cache and with warming, to find whether either would have been cheaper.

use crate::analysis::cache::{self, CacheKind, HOUR, MIN_LIFETIME, MINUTE};
use crate::analysis::{Analysis, CacheBreakCause, Step};
use crate::model::{ChargeKind, Millis, Money, Tokens};
use crate::opencode::built_ins::CacheControls;

/// Claude's price for a write that lasts an hour, as a multiple of the input price.
const HOUR_WRITE_PRICE_FACTOR: f64 = 2.0;
/// The defaults of 2.x's `warming`.
const WARMING_INTERVAL: Millis = 4 * MINUTE;
const WARMING_DURATION: Millis = 30 * MINUTE;
/// An allowance for a warming request's own prompt, and for its reply.
const WARMING_TOKENS: f64 = 50.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExpiryRemedy {
    HourLifetime,
    Warming,
}

/// The net saving of each remedy, which may be negative. `None` if it applies to no request.
#[derive(Clone, Debug, Default)]
pub(super) struct Replay {
    hour_lifetime: Option<Money>,
    warming: Option<Money>,
}

impl Replay {
    /// `next_step` is the session's next request with reported usage.
    pub fn add_request(&mut self, analysis: &Analysis, step: &Step, next_step: Option<&Step>) {
        let (conversation, settings) = (&analysis.conversation, &step.settings);
        let Some(usage) = step.usage.filter(|_| cache::get_cache_lifetime(settings) == Some(MIN_LIFETIME)) else {
            return;
        };
        let request = &conversation.requests[step.number - 1];
        let find_avoided_break = |max_idle_time| {
            step.cache_break.as_ref().filter(
                |cache_break| matches!(cache_break.cause, CacheBreakCause::Expired(idle_time) if idle_time <= max_idle_time),
            )
        };
        let get_avoided_cost = |max_idle_time| {
            find_avoided_break(max_idle_time).and_then(|cache_break| cache_break.extra_cost).unwrap_or_default()
        };

        // A provider that reports no writes does not bill them, and takes no lifetime.
        if CacheKind::from_model(&settings.model) == CacheKind::Explicit && usage.cache_write > 0 {
            let avoided_tokens = find_avoided_break(HOUR).map_or(0, |cache_break| cache_break.resent_tokens);
            let written_tokens = Tokens::from(usage.cache_write).saturating_sub(avoided_tokens) as f64;
            let surcharge = cache::price_tokens(request, |rates| {
                written_tokens * (rates.input * HOUR_WRITE_PRICE_FACTOR - rates.cache_write)
            });
            add_saving(&mut self.hour_lifetime, surcharge.map(|surcharge| get_avoided_cost(HOUR) - surcharge));
        }

        let is_warmed = conversation.charges.iter().any(|charge| charge.kind == ChargeKind::Warming);
        if CacheControls::from_host(&settings.host).supports_warming()
            && conversation.session.parent.is_none()
            && !is_warmed
        {
            // Warming also runs after a session's last request, where it saves nothing.
            let pause = next_step.map_or(WARMING_DURATION, |next_step| next_step.time.saturating_sub(step.time));
            let warming_count = pause.clamp(0, WARMING_DURATION) / WARMING_INTERVAL;
            let warming_cost = cache::price_tokens(request, |rates| {
                usage.sum_total() as f64 * rates.cache_read + WARMING_TOKENS * (rates.input + rates.output)
            });
            let saving = warming_cost.map(|cost| get_avoided_cost(WARMING_DURATION) - cost * warming_count as f64);
            add_saving(&mut self.warming, saving);
        }
    }

    pub fn merge_replay(&mut self, other: &Replay) {
        add_saving(&mut self.hour_lifetime, other.hour_lifetime);
        add_saving(&mut self.warming, other.warming);
    }

    /// The remedy with the largest net saving, which may be negative.
    pub fn select_best_remedy(&self) -> Option<(ExpiryRemedy, Money)> {
        [(ExpiryRemedy::HourLifetime, self.hour_lifetime), (ExpiryRemedy::Warming, self.warming)]
            .into_iter()
            .filter_map(|(remedy, saving)| Some((remedy, saving?)))
            .max_by(|(_, first), (_, second)| first.list_price.total_cmp(&second.list_price))
    }
}

fn add_saving(total: &mut Option<Money>, saving: Option<Money>) {
    if let Some(saving) = saving {
        *total.get_or_insert_default() += saving;
    }
}
