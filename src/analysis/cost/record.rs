//! One session's cost: what the index stores, and what a report sums.

use std::path::Path;

use jiff::civil::Date;
use rustc_hash::FxHashMap;

use super::{Amount, CostKey, Grouping, RowKey};
use crate::model::Millis;

/// Every time zone's days start on a multiple of this, so a record is valid in any zone.
pub(super) const SLICE_DURATION: Millis = 15 * 60 * 1000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CostRecord {
    pub slices: Vec<Slice>,
    /// `None` if the session's parts were not read.
    pub breakdown: Option<Breakdown>,
}

/// The requests of one quarter of an hour that have the same model and agent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Slice {
    pub start: Millis,
    /// The provider's id and the model's.
    pub model: Option<(String, String)>,
    pub agent: Option<String>,
    /// It holds titles, undone steps or warming instead of the steps that opencode's database has.
    pub is_auxiliary: bool,
    /// Its breakdown comes from a capture.
    pub is_captured: bool,
    /// It has usage for which neither a price nor a cost is known.
    pub is_unpriced: bool,
    pub request_count: u32,
    pub total: Amount,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Breakdown {
    pub keys: Vec<CostKey>,
    /// For each slice, amounts by index into `keys`. They sum to the slice's total.
    pub shares: Vec<Vec<(u32, Amount)>>,
}

/// The position of a slice in the groupings that do not depend on the item.
pub(super) struct SliceLocation<'a> {
    pub session_id: &'a str,
    pub project: &'a Path,
    pub date: Date,
    pub slice: &'a Slice,
}

impl SliceLocation<'_> {
    /// `None` for a grouping that depends on the item.
    pub fn to_row_key(&self, grouping: Grouping) -> Option<RowKey> {
        let key = match grouping {
            Grouping::Day => Some(RowKey::Day(self.date)),
            Grouping::Project => Some(RowKey::Project(self.project.to_owned())),
            Grouping::Model => self.slice.format_model().map(RowKey::Model),
            Grouping::Agent => self.slice.agent.clone().map(RowKey::Agent),
            Grouping::Session => Some(RowKey::Session(self.session_id.to_owned())),
            _ => return None,
        };
        Some(key.unwrap_or(RowKey::Other))
    }

    /// Ignores the `filters` that depend on the item.
    pub fn matches_filters(&self, filters: &[super::Filter]) -> bool {
        filters.iter().all(|filter| self.to_row_key(filter.grouping).is_none_or(|key| key == filter.key))
    }
}

impl Slice {
    pub(super) fn format_model(&self) -> Option<String> {
        self.model.as_ref().map(|(provider, id)| format!("{provider}/{id}"))
    }
}

impl CostRecord {
    /// Takes from `other` each quarter of an hour that has the same steps in both, and a better breakdown in `other`.
    ///
    /// `is_better` compares the slices of `self` with those of `other`. The totals are unchanged.
    pub fn merge_breakdown(&mut self, other: &CostRecord, is_better: impl Fn(&[&Slice], &[&Slice]) -> bool) {
        let other_groups = other.group_steps();
        let mut starts: Vec<Millis> = Vec::new();
        for (start, slices) in self.group_steps() {
            let sum_totals = |slices: &[&Slice]| slices.iter().map(|slice| slice.total).sum::<Amount>();
            let is_replaced = other_groups.get(&start).is_some_and(|other_slices| {
                let (total, other_total) = (sum_totals(&slices), sum_totals(other_slices));
                total.tokens == other_total.tokens
                    && (total.billed - other_total.billed).abs() < 1e-9
                    && is_better(&slices, other_slices)
            });
            starts.extend(is_replaced.then_some(start));
        }
        starts.sort_unstable();
        let (Some(breakdown), Some(other_breakdown)) = (&mut self.breakdown, &other.breakdown) else { return };
        if starts.is_empty() {
            return;
        }
        let is_replaced = |slice: &Slice| !slice.is_auxiliary && starts.binary_search(&slice.start).is_ok();
        let Breakdown { keys, shares } = std::mem::take(breakdown);
        let own_slices = std::mem::take(&mut self.slices);
        let kept = own_slices.iter().zip(&shares).filter(|(slice, _)| !is_replaced(slice));
        let taken = other.slices.iter().zip(&other_breakdown.shares).filter(|(slice, _)| is_replaced(slice));
        let mut indices: FxHashMap<&CostKey, u32> = FxHashMap::default();
        for ((slice, shares), keys) in
            kept.zip(std::iter::repeat(&keys)).chain(taken.zip(std::iter::repeat(&other_breakdown.keys)))
        {
            let shares = shares.iter().map(|&(index, amount)| {
                let key = &keys[index as usize];
                let index = indices.entry(key).or_insert_with(|| {
                    breakdown.keys.push(key.clone());
                    breakdown.keys.len() as u32 - 1
                });
                (*index, amount)
            });
            let shares = shares.collect();
            breakdown.shares.push(shares);
            self.slices.push(slice.clone());
        }
    }

    fn group_steps(&self) -> FxHashMap<Millis, Vec<&Slice>> {
        let mut groups: FxHashMap<Millis, Vec<&Slice>> = FxHashMap::default();
        for slice in self.slices.iter().filter(|slice| !slice.is_auxiliary) {
            groups.entry(slice.start).or_default().push(slice);
        }
        groups
    }
}
