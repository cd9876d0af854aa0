//! The context at one request, item by item.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::item_table::{ItemIndex, REMAINDER};
use super::{Analysis, EstimationMethod, Step, UsageStatus, apportion_total};
use crate::model::{Category, Item, ItemId, ItemKind, PartId, Tokens, Warning};
use crate::opencode::Limits;

#[derive(Clone, Debug)]
pub struct Window {
    pub step: Step,
    /// Whether a later request exists.
    pub is_past: bool,
    pub limits: Limits,
    /// In the order sent, then the reply, then what is unattributed. They sum to the step's categories.
    pub entries: Vec<Entry>,
    pub warnings: Vec<Warning>,
}

/// An item with its token count in one window.
#[derive(Clone, Debug)]
pub struct Entry {
    pub id: ItemId,
    pub item: Arc<Item>,
    pub tokens: Tokens,
    /// Its size in o200k tokens, before fitting.
    pub o200k_tokens: Tokens,
    pub method: EstimationMethod,
    /// Whether the first request had another version of the item.
    pub is_changed: bool,
}

impl Window {
    pub fn iter_injections(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.entries.iter().filter(|entry| entry.item.category.is_injection())
    }
}

/// A case-insensitive literal pattern. `None` if `text` exceeds the regex size limit.
pub fn build_matcher(text: &str) -> Option<regex::Regex> {
    regex::RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build().ok()
}

impl Analysis {
    /// The window once request `number` has its reply; by default the latest.
    pub fn build_window(&self, number: Option<usize>) -> anyhow::Result<Window> {
        let step = self.get_step(number)?;
        let (mut parts, reply) = self.get_parts_at(step.number);
        parts.extend(reply);
        let mut entries = self.build_entries(&parts, step.number);
        if let UsageStatus::Unchanged { reported_request } = step.usage_status {
            for entry in entries.iter_mut().filter(|entry| entry.item.first_request > reported_request) {
                (entry.tokens, entry.method) = (0, EstimationMethod::Unreported);
            }
        }
        for (category, tokens) in step.categories.iter().filter(|&(category, _)| category != Category::Unattributed) {
            scale_to_total(tokens, entries.iter_mut().filter(|entry| entry.item.category == category).collect());
        }
        let remainder = step.get_used_tokens().saturating_sub(entries.iter().map(|entry| entry.tokens).sum());
        if remainder > 0 {
            entries.push(Entry {
                tokens: remainder,
                method: EstimationMethod::Remainder,
                ..self.build_entry(REMAINDER, step.number)
            });
        }
        let mut warnings = self.conversation.warnings.clone();
        warnings.extend(step.usage_status.to_warning(step));
        warnings.extend(step.removal.clone().map(Warning::TextRemoved));
        let unknown_count = entries.iter().filter(|entry| entry.item.kind == ItemKind::Unknown).count();
        if unknown_count > 0 {
            warnings.push(Warning::UnknownParts { count: unknown_count });
        }
        let is_past = step.number < self.steps.len();
        Ok(Window { step: step.clone(), is_past, limits: Limits::from_settings(&step.settings), entries, warnings })
    }

    /// The entry for `id` in `window`, or else at the item's first request.
    pub fn find_entry(&self, id: ItemId, window: &Window) -> Option<Entry> {
        let build_first_entry =
            || self.items.find_index(id).map(|index| self.build_entry(index, self.items[index].first_request));
        window.entries.iter().find(|entry| entry.id == id).cloned().or_else(build_first_entry)
    }

    /// The items of `parts`, with their token counts at request `number`.
    pub(super) fn build_entries(&self, parts: &[PartId], number: usize) -> Vec<Entry> {
        let initial_identities: FxHashSet<u64> =
            self.items.iter().take_while(|item| item.first_request == 1).map(|item| item.identity).collect();
        let mut occurrence_counts: FxHashMap<ItemIndex, u32> = FxHashMap::default();
        let mut entries = Vec::with_capacity(parts.len());
        for index in self.items.iter_part_items(parts) {
            let occurrence = *occurrence_counts.entry(index).and_modify(|occurrence| *occurrence += 1).or_insert(1);
            let hidden = self
                .fits
                .get_hidden_reasoning(index)
                .filter(|_| occurrence == 1)
                .map(|hidden| self.build_entry(hidden, number));
            entries.extend(hidden.filter(|hidden| hidden.tokens > 0));
            let mut entry = self.build_entry(index, number);
            entry.id.occurrence = occurrence;
            entry.is_changed = entry.item.first_request > 1 && initial_identities.contains(&entry.item.identity);
            entries.push(entry);
        }
        entries
    }

    fn build_entry(&self, index: ItemIndex, number: usize) -> Entry {
        self.fits.build_entry(&self.items, index, number)
    }
}

/// Scales `entries` down if their sum exceeds `total`. Other windows are unaffected.
fn scale_to_total(total: Tokens, entries: Vec<&mut Entry>) {
    let sizes: Vec<Tokens> = entries.iter().map(|entry| entry.tokens).collect();
    if sizes.iter().sum::<Tokens>() > total {
        for (entry, tokens) in entries.into_iter().zip(apportion_total(total, &sizes)) {
            if tokens < entry.tokens {
                (entry.tokens, entry.method) = (tokens, EstimationMethod::ScaledDown);
            }
        }
    }
}
