//! Updates the items in the window, and keeps the category totals consistent with them.

use super::fits::{EstimationMethod, Fit, Fits};
use crate::analysis::ItemTable;
use crate::analysis::item_table::ItemIndex;
use crate::model::{TextFeatures, Tokens};

pub struct WindowTally<'a> {
    pub items: &'a mut ItemTable,
    pub fits: &'a mut Fits,
    /// The number of the request being fitted.
    pub request_number: usize,
}

impl WindowTally<'_> {
    pub fn get_copy_count(&self, item: ItemIndex) -> u32 {
        self.fits.get_record(item).copy_count
    }

    /// The tokens of all copies of `item`.
    pub fn get_total_tokens(&self, item: ItemIndex) -> Tokens {
        self.fits.get_latest_fit(item).tokens * Tokens::from(self.get_copy_count(item))
    }

    /// What removals have subtracted from all copies of `item`.
    pub fn get_missing_tokens(&self, item: ItemIndex) -> Tokens {
        self.fits.get_latest_fit(item).missing_tokens * Tokens::from(self.get_copy_count(item))
    }

    pub fn set_copy_count(&mut self, item: ItemIndex, copy_count: u32) {
        self.update_item(item, |fits| fits.edit_record(item).copy_count = copy_count);
        if let Some(hidden) = self.fits.get_hidden_reasoning(item) {
            self.set_copy_count(hidden, copy_count.min(1));
        }
    }

    /// Sets the fit of `item` from this request on. It is final for `model`, or pending if `model` is `None`.
    pub fn set_fit(&mut self, item: ItemIndex, tokens: Tokens, method: EstimationMethod, model: Option<usize>) {
        self.replace_fit(item, Fit { tokens, method, model, ..Fit::default() });
    }

    /// Applies `fit` to `item` from this request on.
    pub(super) fn replace_fit(&mut self, item: ItemIndex, fit: Fit) {
        let fit = Fit { first_request: self.request_number, ..fit };
        self.update_item(item, |fits| fits.add_fit(item, fit));
    }

    /// Adds the item for this request's hidden reasoning, which enters and leaves the window with `owner`.
    pub fn add_hidden_reasoning(&mut self, owner: ItemIndex) -> ItemIndex {
        let hidden = self.items.intern_hidden_reasoning(self.request_number);
        if hidden == self.fits.get_item_count() {
            self.fits.add_item(TextFeatures::default());
        }
        self.fits.edit_record(owner).hidden_reasoning = Some(hidden);
        self.fits.edit_record(hidden).copy_count = 1;
        hidden
    }

    fn update_item(&mut self, item: ItemIndex, update: impl FnOnce(&mut Fits)) {
        let (category, previous_tokens) = (self.items[item].category, self.get_total_tokens(item));
        let previous_missing_tokens = self.get_missing_tokens(item);
        update(self.fits);
        self.fits.missing_tokens = self.fits.missing_tokens - previous_missing_tokens + self.get_missing_tokens(item);
        self.fits.categories[category] = self.fits.categories[category] - previous_tokens + self.get_total_tokens(item);
    }
}
