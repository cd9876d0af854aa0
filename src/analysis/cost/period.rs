//! The days that a report covers.

use std::str::FromStr;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan};

use crate::model::Millis;

/// The start of a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Since {
    Date(Date),
    /// The number of days, including the last one.
    Days(u16),
    /// The number of calendar months that end on the last day.
    Months(u16),
    /// The whole history.
    All,
}

impl Since {
    pub const DEFAULT: Since = Since::Days(30);
}

impl FromStr for Since {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Since, Self::Err> {
        let text = text.to_ascii_lowercase();
        let (digits, unit) = text.split_at(text.find(|next: char| !next.is_ascii_digit()).unwrap_or(text.len()));
        let count = digits.parse::<u16>().ok().filter(|&count| count > 0);
        let since = match unit.trim_start() {
            "all" if digits.is_empty() => Some(Since::All),
            "d" | "day" | "days" => count.map(Since::Days),
            "w" | "week" | "weeks" => count.and_then(|count| count.checked_mul(7)).map(Since::Days),
            "m" | "mo" | "month" | "months" => count.map(Since::Months),
            "y" | "year" | "years" => count.and_then(|count| count.checked_mul(12)).map(Since::Months),
            _ => text.parse().ok().map(Since::Date),
        };
        since.ok_or("expected a date such as 2026-12-01, a span such as 7d, 2w, 3m or 1y, or `all`")
    }
}

/// Whole days in `zone`, both ends included.
#[derive(Clone, Debug, PartialEq)]
pub struct Period {
    /// `None` for the whole history.
    pub since: Option<Date>,
    pub until: Date,
    pub zone: TimeZone,
}

impl Period {
    pub fn new(since: Since, until: Date, zone: TimeZone) -> Period {
        let since = match since {
            Since::Date(date) => Some(date),
            Since::Days(count) => Some(until.saturating_sub((i32::from(count) - 1).days())),
            Since::Months(count) => Some(until.saturating_sub(i32::from(count).months()).saturating_add(1.day())),
            Since::All => None,
        };
        Period { since, until, zone }
    }

    /// The period that ends on the day of `now`.
    pub fn from_now(since: Since, now: Millis, zone: TimeZone) -> Period {
        Period::new(since, to_date(now, &zone), zone)
    }

    /// `None` for the whole history.
    pub fn count_days(&self) -> Option<i32> {
        self.since.map(|since| (self.until - since).get_days() + 1)
    }

    /// The period of the same length that ends on the day before this one.
    pub fn to_previous(&self) -> Option<Period> {
        let (since, length) = (self.since?, Span::new().try_days(self.count_days()?).ok()?);
        Some(Period { since: Some(since.saturating_sub(length)), until: since.yesterday().ok()?, ..self.clone() })
    }

    pub fn contains_date(&self, date: Date) -> bool {
        self.since.is_none_or(|since| since <= date) && date <= self.until
    }

    pub fn to_date(&self, time: Millis) -> Date {
        to_date(time, &self.zone)
    }
}

fn to_date(time: Millis, zone: &TimeZone) -> Date {
    zone.to_datetime(Timestamp::from_millisecond(time).unwrap_or_default()).date()
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn a_span_includes_the_last_day_and_the_previous_period_has_the_same_length() {
        let build_period = |text: &str| Period::new(text.parse().unwrap(), date(2027, 3, 10), TimeZone::UTC);
        let starts = ["1d", "2W", "1m", "1y", "2027-03-01"].map(|text| build_period(text).since.unwrap().to_string());
        assert_eq!(starts, ["2027-03-10", "2027-02-25", "2027-02-11", "2026-03-11", "2027-03-01"]);
        let previous = build_period("7d").to_previous().unwrap();
        assert_eq!((previous.since, previous.until), (Some(date(2027, 2, 25)), date(2027, 3, 3)));
        assert_eq!(build_period("all").to_previous(), None);
    }

    #[test]
    fn other_text_is_rejected() {
        for text in ["", "0d", "7", "12h", "-3d", "2027-02-30", "99999d", "3all"] {
            assert!(text.parse::<Since>().is_err(), "{text}");
        }
    }
}
