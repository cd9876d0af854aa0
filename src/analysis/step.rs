//! The totals and events of one request.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use super::{CacheBreak, Entry, UsageStatus};
use crate::model::{Category, Millis, Removal, RequestKind, RequestSettings, Tokens, Usage};

#[derive(Clone, Debug)]
pub struct Step {
    /// Starts at 1.
    pub number: usize,
    pub kind: RequestKind,
    pub time: Millis,
    pub settings: Arc<RequestSettings>,
    /// As reported. For a compaction, that of the summarising request.
    pub usage: Option<Usage>,
    pub usage_status: UsageStatus,
    /// `None` when it is not known, or belongs to the session that this one was forked from.
    pub cost: Option<f64>,
    pub failed: bool,
    /// The window once the request has its reply. For a compaction, an estimate of the resulting window.
    pub categories: CategoryTotals,
    /// How much each category grew since the previous step, in the order of [`Category::ALL`]. All 0 for the first.
    pub growth: [i64; Category::ALL.len()],
    /// The largest item that this step added.
    pub largest_entry: Option<Entry>,
    /// The tool output that opencode cleared before this request.
    pub pruned_tokens: Tokens,
    /// Text that is among the items, and that the provider has not counted since this or an earlier request.
    pub removal: Option<Removal>,
    /// Whether the model differs from that of the previous primary request.
    pub switched_model: bool,
    pub cache_break: Option<CacheBreak>,
}

impl Step {
    /// The total that opencode displays, unless [`Step::is_estimated`].
    pub fn get_used_tokens(&self) -> Tokens {
        self.categories.sum_total()
    }

    pub fn is_estimated(&self) -> bool {
        matches!(self.usage_status, UsageStatus::Pending | UsageStatus::Missing | UsageStatus::Compacted)
    }

    /// The removal, if text was removed at this very request.
    pub fn get_new_removal(&self) -> Option<&Removal> {
        self.removal.as_ref().filter(|removal| removal.latest_request == self.number)
    }

    pub fn sum_growth(&self) -> i64 {
        self.growth.iter().sum()
    }

    /// The share of its input that came from the cache, from 0 to 1.
    pub fn get_cache_hit_ratio(&self) -> Option<f64> {
        self.usage
            .filter(|usage| usage.sum_input() > 0)
            .map(|usage| f64::from(usage.cache_read) / usage.sum_input() as f64)
    }
}

/// Tokens by category.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CategoryTotals([Tokens; Category::ALL.len()]);

impl CategoryTotals {
    pub fn sum_total(&self) -> Tokens {
        self.0.iter().sum()
    }

    /// Every category, including empty ones.
    pub fn iter(&self) -> impl Iterator<Item = (Category, Tokens)> + use<> {
        Category::ALL.into_iter().zip(self.0)
    }

    pub fn sum_injections(&self) -> Tokens {
        self.iter().filter(|(category, _)| category.is_injection()).map(|(_, tokens)| tokens).sum()
    }

    pub(super) fn compute_growth(&self, earlier: &CategoryTotals) -> [i64; Category::ALL.len()] {
        Category::ALL.map(|category| self[category] as i64 - earlier[category] as i64)
    }
}

impl Index<Category> for CategoryTotals {
    type Output = Tokens;

    fn index(&self, category: Category) -> &Tokens {
        &self.0[category as usize]
    }
}

impl IndexMut<Category> for CategoryTotals {
    fn index_mut(&mut self, category: Category) -> &mut Tokens {
        &mut self.0[category as usize]
    }
}
