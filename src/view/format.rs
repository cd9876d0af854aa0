//! Compact ASCII formats for numbers, costs and durations.

use crate::model::{Millis, Money, Tokens};

/// `950`, `12.0k`, `200k`, `1.25M`: at most five columns.
pub fn format_tokens(tokens: Tokens) -> String {
    let value = tokens as f64;
    match tokens {
        0..1_000 => tokens.to_string(),
        1_000..99_950 => format!("{:.1}k", value / 1e3),
        99_950..999_500 => format!("{:.0}k", value / 1e3),
        999_500..9_995_000 => format!("{:.2}M", value / 1e6),
        9_995_000..999_500_000 => format!("{:.0}M", value / 1e6),
        _ => format!("{:.1}G", value / 1e9),
    }
}

/// Like [`format_tokens`] without a zero fraction: `60k`, `1M`.
pub fn format_limit(count: Tokens) -> String {
    format_tokens(count).replace(".0k", "k").replace(".00M", "M")
}

/// `+9.6k`, `-400`, `0`.
pub fn format_growth(growth: i64) -> String {
    let sign = ["-", "", "+"][(growth.signum() + 1) as usize];
    format!("{sign}{}", format_tokens(growth.unsigned_abs()))
}

/// `12,345`.
pub fn format_integer(number: u64) -> String {
    match number {
        0..1_000 => number.to_string(),
        _ => format!("{},{:03}", format_integer(number / 1_000), number % 1_000),
    }
}

/// `6.0%`, or `<0.1%` for a nonzero `part` that would round to zero.
pub fn format_percent(part: u64, total: u64) -> String {
    match part as f64 * 100.0 / total.max(1) as f64 {
        percent if part > 0 && percent < 0.05 => "<0.1%".to_owned(),
        percent if percent < 99.95 => format!("{percent:.1}%"),
        percent => format!("{percent:.0}%"),
    }
}

/// `42%`, rounded as opencode's meter is.
pub fn format_whole_percent(part: u64, total: u64) -> String {
    format!("{}%", (part as f64 * 100.0 / total.max(1) as f64).round())
}

/// `$1.20`, `$0.004`, `<$0.001`.
pub fn format_cost(dollars: f64) -> String {
    match dollars {
        _ if dollars <= 0.0 => "$0.00".to_owned(),
        ..0.0005 => "<$0.001".to_owned(),
        ..0.0095 => format!("${dollars:.3}"),
        _ => format!("${dollars:.2}"),
    }
}

/// `$1.20` if it was billed, and otherwise `$1.20 at list price`.
pub fn format_money(money: Money) -> String {
    if money.billed > 0.0 {
        format_cost(money.billed)
    } else {
        format!("{} at list price", format_cost(money.list_price))
    }
}

/// `45s`, `12m`, `3h`, `5d`.
pub fn format_duration(duration: Millis) -> String {
    match duration.max(0) / 1_000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3_600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// `512 B`, `1.5 kB`, `2.0 MB`.
pub fn format_bytes(bytes: u64) -> String {
    match bytes {
        0..1_000 => format!("{bytes} B"),
        1_000..999_950 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

/// `1 request`, `3,000 requests`.
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", format_integer(count as u64), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_round_into_the_next_unit() {
        let formatted = [999, 1_000, 84_249, 99_949, 99_950, 999_499, 999_500, 12_000_000].map(format_tokens);
        assert_eq!(formatted, ["999", "1.0k", "84.2k", "99.9k", "100k", "999k", "1.00M", "12M"]);
        assert_eq!([60_000, 1_000_000, 1_048_576].map(format_limit), ["60k", "1M", "1.05M"]);
        assert_eq!([-400, 0, 9_600].map(format_growth), ["-400", "0", "+9.6k"]);
        assert_eq!(format_integer(1_002_003), "1,002,003");
    }

    #[test]
    fn nonzero_values_never_round_to_zero() {
        assert_eq!([format_percent(1, 200_000), format_percent(0, 9), format_percent(9, 9)], ["<0.1%", "0.0%", "100%"]);
        assert_eq!([0.0, 0.0001, 0.004, 0.05].map(format_cost), ["$0.00", "<$0.001", "$0.004", "$0.05"]);
    }
}
