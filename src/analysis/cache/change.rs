//! Compares the items of two requests, in the order in which providers cache them.

use rustc_hash::FxHashSet;

use super::{ChangeKind, Trim};
use crate::analysis::calibration::Fits;
use crate::analysis::item_table::ItemIndex;
use crate::analysis::{Entry, ItemTable};
use crate::model::{ItemKind, PartId, RequestSettings, Source, SourceKind, Tokens};

/// The parts that request `number` sent.
#[derive(Clone, Copy)]
pub(super) struct SentParts<'a> {
    pub number: usize,
    pub parts: &'a [PartId],
    pub settings: &'a RequestSettings,
}

pub(super) struct FirstChange {
    pub kind: ChangeKind,
    pub entry: Entry,
    /// The tokens of the unchanged prefix before it.
    pub prefix_tokens: Tokens,
    /// Set if the change is a plugin's removal. Its `saved_cost` is not computed yet.
    pub trim: Option<Trim>,
}

#[derive(Clone, Copy)]
pub(super) struct ItemComparer<'a> {
    pub items: &'a ItemTable,
    pub fits: &'a Fits,
}

impl ItemComparer<'_> {
    pub fn find_first_change(self, before: SentParts, after: SentParts) -> Option<FirstChange> {
        let ItemComparer { items, fits } = self;
        let mut new_items = items.iter_part_items(after.parts);
        let mut prefix_tokens = 0;
        for old in items.iter_part_items(before.parts) {
            let new = new_items.next();
            if new.is_some_and(|new| new == old || items[new].hash_content() == items[old].hash_content()) {
                prefix_tokens += fits.get_tokens(old, before.number);
                continue;
            }
            let has_identity =
                |parts, item| items.iter_part_items(parts).any(|index| items[index].identity == items[item].identity);
            let is_old_kept = has_identity(after.parts, old);
            let (kind, item, number) = match new {
                Some(new) if items[new].identity == items[old].identity => (ChangeKind::Edited, new, after.number),
                // An item appended after the last message displaces nothing.
                Some(new)
                    if !has_identity(before.parts, new) && (is_old_kept || items[new].category.is_injection()) =>
                {
                    (ChangeKind::Added, new, after.number)
                }
                Some(new) if is_old_kept => (ChangeKind::Moved, new, after.number),
                _ => (ChangeKind::Removed, old, before.number),
            };
            let trim = self.find_trim(before, after, old, new, is_old_kept);
            return Some(FirstChange { kind, entry: fits.build_entry(items, item, number), prefix_tokens, trim });
        }
        None
    }

    /// `old` and `new` are the items at the first differing position.
    fn find_trim(
        self,
        before: SentParts,
        after: SentParts,
        old: ItemIndex,
        new: Option<ItemIndex>,
        is_old_kept: bool,
    ) -> Option<Trim> {
        let ItemComparer { items, fits } = self;
        let [old_items, new_items]: [FxHashSet<ItemIndex>; 2] =
            [before, after].map(|request| items.iter_part_items(request.parts).collect());
        let replacement = new.filter(|new| !old_items.contains(new)).map(|new| &items[new]);
        let is_message = items[old].source.kind == SourceKind::Conversation;
        if new_items.contains(&old)
            || replacement.is_some_and(|item| item.kind == ItemKind::Pruned)
            || !is_message && (is_old_kept || items[old].source.kind == SourceKind::Plugin)
        {
            return None;
        }
        // A capture without `removals` still shows the author of a replacement.
        let replacement_author = replacement
            .map(|item| &item.source)
            .filter(|source| is_message && !is_old_kept && source.kind == SourceKind::Plugin);
        let plugin = find_remover(before.settings, after.settings).or(replacement_author.cloned())?;

        let removed: Vec<ItemIndex> = old_items.difference(&new_items).copied().collect();
        let removed_identities: FxHashSet<u64> = removed.iter().map(|&item| items[item].identity).collect();
        let replacement_tokens: Tokens = new_items
            .difference(&old_items)
            .filter(|&&item| items[item].source == plugin || removed_identities.contains(&items[item].identity))
            .map(|&item| fits.get_tokens(item, after.number))
            .sum();
        let removed_tokens: Tokens = removed.iter().map(|&item| fits.get_tokens(item, before.number)).sum();
        Some(Trim {
            item_count: removed.iter().filter(|&&item| items[item].source != plugin).count(),
            plugin,
            first_entry: fits.build_entry(items, old, before.number),
            saved_tokens: removed_tokens.saturating_sub(replacement_tokens),
            saved_cost: None,
        })
    }

    /// The item that contains the token at `token_offset`.
    pub fn find_entry_at(self, request: SentParts, token_offset: Tokens) -> Option<Entry> {
        let mut end_offset = 0;
        let item = self.items.iter_part_items(request.parts).find(|&item| {
            end_offset += self.fits.get_tokens(item, request.number);
            end_offset > token_offset
        })?;
        Some(self.fits.build_entry(self.items, item, request.number))
    }
}

/// The plugin that removed more from `after` than from `before`, or the unknown source if several did.
fn find_remover(before: &RequestSettings, after: &RequestSettings) -> Option<Source> {
    let mut removers = after.removals.iter().filter(|&(name, length)| Some(length) > before.removals.get(name));
    let (name, _) = removers.next()?;
    Some(if removers.next().is_some() { Source::UNKNOWN } else { Source::from_plugin(name) })
}
