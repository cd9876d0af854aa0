//! The countdown to the cache's expiry.

use crate::analysis::cache::{CacheForecast, MINUTE};
use crate::model::Millis;
use crate::view::{ViewContext, format};

/// `cache 4m, then ≈$0.35`. `None` for a past request, and without a forecast.
pub fn describe_countdown(context: ViewContext) -> Option<String> {
    let forecast = get_forecast(context)?;
    let cost = forecast
        .expired_cost
        .map(|cost| format!("{}{}", context.options.glyphs.approximately, format::format_money(cost)));
    let remaining_time = forecast.expiry_time.saturating_sub(context.options.now);
    let (state, cost_label) = match remaining_time {
        ..=0 => ("cache expired".to_owned(), "next"),
        1..MINUTE => ("cache <1m".to_owned(), "then"),
        _ => (format!("cache {}", format::format_duration(remaining_time)), "then"),
    };
    Some(match cost {
        Some(cost) => format!("{state}, {cost_label} {cost}"),
        None => state,
    })
}

/// The next time at which [`describe_countdown`] may give another text.
pub fn get_next_change_time(context: ViewContext) -> Option<Millis> {
    let remaining_time = get_forecast(context)?.expiry_time.saturating_sub(context.options.now);
    (remaining_time > 0).then(|| context.options.now + remaining_time % MINUTE + 1)
}

pub fn get_forecast(context: ViewContext) -> Option<CacheForecast> {
    context.analysis.forecast_cache().filter(|_| !context.window.is_past)
}
