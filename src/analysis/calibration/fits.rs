//! The history of each item's token count.

use std::sync::Arc;

use super::filter::{KalmanFilter, Prediction};
use crate::analysis::item_table::ItemIndex;
use crate::analysis::{CategoryTotals, Entry, ItemTable};
use crate::model::{TextFeatures, Tokens};

/// How an item's token count was derived.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EstimationMethod {
    /// Its o200k count at the prior rates: this model has reported nothing to fit it to.
    #[default]
    Counted,
    /// Its o200k count at the rate learned from other requests.
    Scaled,
    /// Its share of the first input that this model reported.
    FirstRequest,
    /// Its share of a request's reported growth.
    Growth,
    /// Its share of a reply's reported output or reasoning.
    Reply,
    /// The provider's rule for media of its size.
    MediaRule,
    /// A typical size: the source does not record it.
    Typical,
    /// The reported total minus the other items.
    Remainder,
    /// Reasoning that the provider no longer counts.
    Stripped,
    /// Scaled down in this window, because the reported total is below the items' sum.
    ScaledDown,
    /// Scaled down, because the provider no longer counts some of the text, and it is unknown which.
    Removed,
    /// 0 in this window: it was added by a request that failed without a report.
    Unreported,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fit {
    /// The number of the first request that it applies to.
    pub first_request: usize,
    pub tokens: Tokens,
    /// What removals have subtracted from `tokens`.
    pub missing_tokens: Tokens,
    pub method: EstimationMethod,
    /// The model that it is final for. `None` while it is pending.
    pub model: Option<usize>,
}

/// The fit history of every item, with an undo log for the requests after the last commit.
#[derive(Clone, Debug, Default)]
pub struct Fits {
    /// The token totals of the items in the window.
    pub(super) categories: CategoryTotals,
    /// The sum of `Fit::missing_tokens` over the items in the window.
    pub(super) missing_tokens: Tokens,
    records: Vec<ItemRecord>,
    committed_totals: (CategoryTotals, Tokens),
    /// Each modified item, with its previous `copy_count` and `hidden_reasoning`.
    undo_log: Vec<(ItemIndex, u32, Option<ItemIndex>)>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct ItemRecord {
    history: Vec<Fit>,
    /// In o200k tokens.
    size: Tokens,
    features: TextFeatures,
    /// The number of occurrences in the window.
    pub copy_count: u32,
    /// The hidden reasoning that is in the window for as long as this reply item is.
    pub hidden_reasoning: Option<ItemIndex>,
}

impl Fits {
    pub fn get_item_count(&self) -> usize {
        self.records.len()
    }

    pub fn add_item(&mut self, features: TextFeatures) {
        self.records.push(ItemRecord { features, ..ItemRecord::default() });
    }

    pub fn get_size(&self, item: ItemIndex) -> Tokens {
        self.records[item].size
    }

    pub(super) fn predict_item(&self, filter: &KalmanFilter, items: &ItemTable, item: ItemIndex) -> Prediction {
        filter.predict_item(&items[item], self.records[item].size, self.records[item].features)
    }

    /// No committed request may contain `item`.
    pub fn set_size(&mut self, item: ItemIndex, size: Tokens) {
        self.records[item].size = size;
    }

    pub fn commit_changes(&mut self) {
        self.committed_totals = (self.categories, self.missing_tokens);
        self.undo_log = Vec::new();
    }

    /// Restores the last commit, which covered `request_count` requests.
    pub fn roll_back(&mut self, request_count: usize) {
        (self.categories, self.missing_tokens) = self.committed_totals;
        for (item, copy_count, hidden_reasoning) in self.undo_log.drain(..).rev() {
            let record = &mut self.records[item];
            (record.copy_count, record.hidden_reasoning) = (copy_count, hidden_reasoning);
            record.history.pop_if(|fit| fit.first_request > request_count);
        }
    }

    pub(super) fn get_record(&self, item: ItemIndex) -> &ItemRecord {
        &self.records[item]
    }

    /// Adds an entry to the undo log.
    pub(super) fn edit_record(&mut self, item: ItemIndex) -> &mut ItemRecord {
        let record = &mut self.records[item];
        self.undo_log.push((item, record.copy_count, record.hidden_reasoning));
        record
    }

    pub(super) fn add_fit(&mut self, item: ItemIndex, fit: Fit) {
        let history = &mut self.edit_record(item).history;
        history.pop_if(|last| last.first_request == fit.first_request);
        history.push(fit);
    }

    pub(super) fn get_latest_fit(&self, item: ItemIndex) -> Fit {
        self.records[item].history.last().copied().unwrap_or_default()
    }

    pub(super) fn find_final_fit(&self, item: ItemIndex, model: usize) -> Option<Fit> {
        self.records[item].history.iter().rfind(|fit| fit.model == Some(model)).copied()
    }

    /// The method of the last fit that no removal had reduced.
    pub(super) fn find_unreduced_method(&self, item: ItemIndex) -> Option<EstimationMethod> {
        self.records[item].history.iter().rfind(|fit| fit.missing_tokens == 0).map(|fit| fit.method)
    }

    pub fn get_hidden_reasoning(&self, item: ItemIndex) -> Option<ItemIndex> {
        self.records[item].hidden_reasoning
    }

    pub fn get_tokens(&self, item: ItemIndex, request: usize) -> Tokens {
        self.get_fit(item, request).tokens
    }

    pub fn build_entry(&self, items: &ItemTable, item: ItemIndex, request: usize) -> Entry {
        let Fit { tokens, method, .. } = self.get_fit(item, request);
        Entry {
            id: items.get_id(item),
            item: Arc::clone(&items[item]),
            tokens,
            o200k_tokens: self.records[item].size,
            method,
            is_changed: false,
        }
    }

    fn get_fit(&self, item: ItemIndex, request: usize) -> Fit {
        let history = &self.records[item].history;
        history[..history.partition_point(|fit| fit.first_request <= request)].last().copied().unwrap_or_default()
    }
}
