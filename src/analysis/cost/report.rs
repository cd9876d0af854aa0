//! Sums the records of many sessions into rows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::ToSpan;
use jiff::civil::Date;
use rustc_hash::FxHashMap;

use super::record::SliceLocation;
use super::{Amount, CostRecord, Filter, Grouping, Period, RowKey};
use crate::model::{Session, Warning};

/// The longest series by day. A period that starts earlier has no entries for its first days without cost.
const MAX_EMPTY_DAY_COUNT: i32 = 400;

#[derive(Clone, Debug, PartialEq)]
pub struct CostQuery {
    pub grouping: Grouping,
    pub period: Period,
    /// The rows that the user descended through. All must match.
    pub filters: Vec<Filter>,
}

impl CostQuery {
    pub fn needs_breakdown(&self) -> bool {
        self.grouping.needs_breakdown() || self.filters.iter().any(|filter| filter.grouping.needs_breakdown())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct CostReport {
    pub query: CostQuery,
    /// What ranks the rows.
    pub measure: Measure,
    pub total: Amount,
    /// The total of the period before; `None` if the history has nothing before this period.
    pub previous: Option<Amount>,
    /// Subagents count as sessions.
    pub session_count: usize,
    /// Under a filter on items, it includes the other requests of each matching quarter of an hour.
    pub request_count: usize,
    /// By `measure`, descending; days are in calendar order. They sum to `total`. Rows without cost in this period are omitted.
    pub rows: Vec<CostRow>,
    /// Consecutive days up to the period's last, including those without cost. They sum to `total`.
    pub days: Vec<(Date, Amount)>,
    /// The part of `total` whose item or cause is known. `None` unless [`CostQuery::needs_breakdown`].
    pub named: Option<Amount>,
    /// The part of `total` that is attributed from captures.
    pub captured: Amount,
    pub warnings: Vec<CostWarning>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CostRow {
    pub key: RowKey,
    pub amount: Amount,
    /// `None` exactly if [`CostReport::previous`] is. It is zero for a new row.
    pub previous: Option<Amount>,
    /// The row's first day in the whole history of the scope.
    pub first_seen: Date,
    pub session_count: usize,
    /// For [`RowKey::Session`]. The index has no titles, so a session that only it holds has none.
    pub session: Option<Session>,
}

/// The first of these whose total is above 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Billed,
    ListPrice,
    Tokens,
}

impl Measure {
    pub fn get_value(self, amount: &Amount) -> f64 {
        match self {
            Measure::Billed => amount.billed,
            Measure::ListPrice => amount.list_price,
            Measure::Tokens => amount.tokens as f64,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CostWarning {
    /// The session is not in the totals, or only as it was last indexed.
    UnreadableSession {
        id: String,
        error: String,
    },
    /// The session is in the totals, without the rows or records that `warning` counts.
    IncompleteSession {
        id: String,
        warning: Warning,
    },
    /// As `PROVIDER/ID`. Their usage is missing from the list price.
    UnpricedModels(Vec<String>),
    IndexRebuilt {
        path: PathBuf,
    },
    /// The report is complete, but it is not saved, and lacks the attribution of expired captures.
    IndexUnavailable {
        path: PathBuf,
        error: String,
    },
    Database(Warning),
}

impl CostReport {
    /// The row whose `measure` grew most since the period before.
    pub fn find_largest_growth(&self) -> Option<&CostRow> {
        let rows =
            self.rows.iter().filter(|row| !matches!(row.key, RowKey::Day(_) | RowKey::Session(_) | RowKey::Other));
        let growths = rows.filter_map(|row| {
            Some((self.measure.get_value(&row.amount) - self.measure.get_value(&row.previous?), row))
        });
        growths.filter(|(growth, _)| *growth > 0.0).max_by(|left, right| left.0.total_cmp(&right.0)).map(|(_, row)| row)
    }
}

#[derive(Clone)]
struct RowTotals {
    amount: Amount,
    previous: Amount,
    first_seen: Date,
    session_count: usize,
    /// The number of the last session that `session_count` includes.
    last_session: usize,
    session: Option<Box<Session>>,
}

/// Holds the sums only, so its size does not depend on the number of requests.
pub struct ReportBuilder {
    query: CostQuery,
    previous_period: Option<Period>,
    row_indices: FxHashMap<RowKey, usize>,
    rows: Vec<RowTotals>,
    days: BTreeMap<Date, Amount>,
    named: Amount,
    captured: Amount,
    first_date: Option<Date>,
    added_count: usize,
    session_count: usize,
    request_count: usize,
    unpriced_models: BTreeSet<String>,
    pub warnings: Vec<CostWarning>,
}

impl ReportBuilder {
    pub fn new(query: CostQuery) -> ReportBuilder {
        let (row_indices, rows, days, named, captured, first_date) = Default::default();
        let (added_count, session_count, request_count, unpriced_models, warnings) = Default::default();
        ReportBuilder {
            previous_period: query.period.to_previous(),
            query,
            row_indices,
            rows,
            days,
            named,
            captured,
            first_date,
            added_count,
            session_count,
            request_count,
            unpriced_models,
            warnings,
        }
    }

    /// A `record` without a breakdown adds nothing to a query that needs one.
    pub fn add_session(&mut self, session: &Session, project: &Path, record: &CostRecord) {
        let breakdown = record.breakdown.as_ref().filter(|_| self.query.needs_breakdown());
        if breakdown.is_none() && self.query.needs_breakdown() {
            return;
        }
        self.added_count += 1;
        let keys = breakdown.map_or(&[][..], |breakdown| &breakdown.keys);
        // For each key that matches the filters: its row, if the key determines that, and whether it is unnamed.
        let mut key_rows: Vec<Option<(Option<usize>, bool)>> = Vec::with_capacity(keys.len());
        for key in keys {
            key_rows.push(key.matches_filters(&self.query.filters).then(|| {
                (key.to_row_key(self.query.grouping).map(|key| self.intern_row(key, session)), key.is_unnamed())
            }));
        }
        let mut is_counted = false;
        for (index, slice) in record.slices.iter().enumerate() {
            let date = self.query.period.to_date(slice.start);
            self.first_date = Some(self.first_date.map_or(date, |first| first.min(date)));
            let location = SliceLocation { session_id: &session.id, project, date, slice };
            if !location.matches_filters(&self.query.filters) {
                continue;
            }
            let slice_row = location.to_row_key(self.query.grouping).map(|key| self.intern_row(key, session));
            let is_current = self.query.period.contains_date(date);
            let is_previous = self.previous_period.as_ref().is_some_and(|period| period.contains_date(date));
            let mut total = Amount::default();
            let mut add_share = |row: Option<usize>, amount: Amount, is_unnamed: bool| {
                let Some(row) = row.or(slice_row).map(|row| &mut self.rows[row]) else { return };
                row.first_seen = row.first_seen.min(date);
                if is_current {
                    row.amount += amount;
                    row.session_count += usize::from(row.last_session != self.added_count);
                    row.last_session = self.added_count;
                    total += amount;
                    if !is_unnamed {
                        self.named += amount;
                    }
                } else if is_previous {
                    row.previous += amount;
                }
            };
            match breakdown {
                None => add_share(None, slice.total, false),
                Some(breakdown) => breakdown.shares[index].iter().for_each(|&(key, amount)| {
                    if let Some((row, is_unnamed)) = key_rows[key as usize] {
                        add_share(row, amount, is_unnamed);
                    }
                }),
            }
            if total.is_zero() {
                continue;
            }
            is_counted = true;
            self.request_count += slice.request_count as usize;
            *self.days.entry(date).or_default() += total;
            if slice.is_captured {
                self.captured += total;
            }
            self.unpriced_models.extend(slice.is_unpriced.then(|| slice.format_model()).flatten());
        }
        self.session_count += usize::from(is_counted);
    }

    fn intern_row(&mut self, key: RowKey, session: &Session) -> usize {
        *self.row_indices.entry(key).or_insert_with_key(|key| {
            self.rows.push(RowTotals {
                amount: Amount::default(),
                previous: Amount::default(),
                first_seen: Date::MAX,
                session_count: 0,
                last_session: 0,
                session: matches!(key, RowKey::Session(_)).then(|| Box::new(session.clone())),
            });
            self.rows.len() - 1
        })
    }

    /// The report of the sessions added so far.
    pub fn build_report(&self) -> CostReport {
        let period = &self.query.period;
        let total: Amount = self.days.values().copied().sum();
        let measure = [Measure::Billed, Measure::ListPrice].into_iter().find(|measure| measure.get_value(&total) > 0.0);
        let measure = measure.unwrap_or(Measure::Tokens);
        let has_previous = period.since.zip(self.first_date).is_some_and(|(since, first)| first < since);
        let rows = self.row_indices.iter().map(|(key, &index)| (key, &self.rows[index]));
        let rows = rows.filter(|(_, row)| !row.amount.is_zero()).map(|(key, row)| CostRow {
            key: key.clone(),
            amount: row.amount,
            previous: has_previous.then_some(row.previous),
            first_seen: row.first_seen,
            session_count: row.session_count,
            session: row.session.as_deref().cloned(),
        });
        let mut rows: Vec<CostRow> = rows.collect();
        rows.sort_unstable_by(|left, right| left.key.cmp(&right.key));
        if self.query.grouping == Grouping::Day {
            // A day is compared with the day at the same position in the period before.
            for row in &mut rows {
                let (RowKey::Day(date), Some(count)) = (&row.key, period.count_days()) else { continue };
                let index = self.row_indices.get(&RowKey::Day(date.saturating_sub(count.days())));
                row.previous = has_previous.then(|| index.map_or_default(|&index| self.rows[index].previous));
            }
        } else {
            rows.sort_by(|CostRow { amount: left, .. }, CostRow { amount: right, .. }| {
                let by_measure = measure.get_value(right).total_cmp(&measure.get_value(left));
                by_measure.then(right.list_price.total_cmp(&left.list_price)).then(right.tokens.cmp(&left.tokens))
            });
        }
        let mut warnings = self.warnings.clone();
        if !self.unpriced_models.is_empty() {
            warnings.push(CostWarning::UnpricedModels(self.unpriced_models.iter().cloned().collect()));
        }
        CostReport {
            query: self.query.clone(),
            measure,
            total,
            previous: has_previous.then(|| self.rows.iter().map(|row| row.previous).sum()),
            session_count: self.session_count,
            request_count: self.request_count,
            rows,
            days: self.list_days(),
            named: self.query.needs_breakdown().then_some(self.named),
            captured: self.captured,
            warnings,
        }
    }

    fn list_days(&self) -> Vec<(Date, Amount)> {
        let Period { since, until, .. } = self.query.period;
        let since = since.map(|since| since.max(until.saturating_sub((MAX_EMPTY_DAY_COUNT - 1).days())));
        let first = since.into_iter().chain(self.days.keys().next().copied()).min().unwrap_or(until);
        let dates = first.series(1.day()).take_while(|date| *date <= until);
        dates.map(|date| (date, self.days.get(&date).copied().unwrap_or_default())).collect()
    }
}
