//! Every distinct item of a conversation, and the items of each part.

use std::ops::Index;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{
    Category, Conversation, Item, ItemId, ItemKind, Part, PartId, PartKind, Request, Source, hash_value,
};
use crate::opencode::split::Splitter;

/// An index into [`ItemTable`].
pub(super) type ItemIndex = usize;

/// The item that represents unattributed tokens.
pub(super) const REMAINDER: ItemIndex = 0;

#[derive(Clone, Debug)]
pub struct ItemTable {
    items: Vec<(ItemId, Arc<Item>)>,
    indices_by_key: FxHashMap<u64, ItemIndex>,
    assigned_ids: FxHashSet<u32>,
    /// Indexed by [`PartId`]; `None` until a request uses the part.
    items_by_part: Vec<Option<Vec<ItemIndex>>>,
    splitter: Splitter,
    /// The argument of the last `update`, and the parts of its latest primary request.
    conversation: Arc<Conversation>,
    sent_parts: Vec<PartId>,
}

impl Default for ItemTable {
    fn default() -> ItemTable {
        let (indices_by_key, assigned_ids, splitter, conversation, sent_parts) = Default::default();
        let mut items = ItemTable {
            items: Vec::new(),
            indices_by_key,
            assigned_ids,
            items_by_part: Vec::new(),
            splitter,
            conversation,
            sent_parts,
        };
        items.intern_item(
            Item::new(Category::Unattributed, Source::UNKNOWN, "Unattributed", ItemKind::Remainder),
            None,
            1,
        );
        items
    }
}

impl ItemTable {
    /// Splits the new parts. If `conversation` does not extend the previous one, it restarts and returns false.
    pub fn update_items(&mut self, conversation: &Arc<Conversation>) -> bool {
        let is_extension =
            Arc::ptr_eq(conversation, &self.conversation) || is_extension(conversation, &self.conversation);
        if !is_extension {
            *self = ItemTable::default();
        }
        let processed_count = std::mem::replace(&mut self.conversation, Arc::clone(conversation)).requests.len();
        self.items_by_part.resize(conversation.parts.len(), None);
        // The last processed request may have a reply now.
        for (index, request) in conversation.requests.iter().enumerate().skip(processed_count.saturating_sub(1)) {
            let number = index + 1;
            for splice in request.splices.iter().filter(|_| index >= processed_count) {
                splice.apply_to(&mut self.sent_parts);
            }
            let sent = request.splices.iter().flat_map(|splice| &splice.insert).chain(&request.incoming);
            for &id in sent.chain(request.reply.iter().flat_map(|reply| &reply.parts)) {
                if self.items_by_part[id].is_none() {
                    let part = &conversation.parts[id];
                    let is_opencode_system = |part: &Part| part.kind == PartKind::System && part.author.is_none();
                    let is_base = is_opencode_system(part)
                        && self.sent_parts.iter().find(|&&sent_id| is_opencode_system(&conversation.parts[sent_id]))
                            == Some(&id);
                    let items = self.splitter.split_part(part, &request.settings, is_base);
                    self.items_by_part[id] = Some(self.intern_items(items, part, number));
                }
            }
        }
        is_extension
    }

    fn intern_items(&mut self, items: Vec<Item>, part: &Part, first_request: usize) -> Vec<ItemIndex> {
        // A tool or a section of the prompt has the same identity at any position; a message does not.
        let position_key =
            (!part.kind.is_preamble()).then(|| hash_value(&(&part.message, &part.call, part.kind == PartKind::Call)));
        items.into_iter().map(|item| self.intern_item(item, position_key, first_request)).collect()
    }

    /// The item for the reasoning that the reply to `request` counted but did not include.
    pub(super) fn intern_hidden_reasoning(&mut self, request: usize) -> ItemIndex {
        let item = Item::new(Category::Thinking, Source::CONVERSATION, "Hidden reasoning", ItemKind::Hidden);
        self.intern_item(item, Some(request as u64), request)
    }

    fn intern_item(&mut self, mut item: Item, position_key: Option<u64>, first_request: usize) -> ItemIndex {
        let location = if let ItemKind::SkillListing { location } = &item.kind { location.as_deref() } else { None };
        item.identity = hash_value(&(item.category, &item.source, &item.name, location, position_key));
        item.first_request = first_request;
        let key = hash_value(&(item.identity, item.hash_content()));
        *self.indices_by_key.entry(key).or_insert_with(|| {
            let mut short_hash = key as u32;
            while !self.assigned_ids.insert(short_hash) {
                short_hash = short_hash.wrapping_add(1);
            }
            self.items.push((ItemId { short_hash, occurrence: 1 }, Arc::new(item)));
            self.items.len() - 1
        })
    }

    pub(super) fn get_part_items(&self, part: PartId) -> &[ItemIndex] {
        self.items_by_part[part].as_deref().unwrap_or_default()
    }

    pub fn iter_part_items<'a>(&'a self, parts: &'a [PartId]) -> impl DoubleEndedIterator<Item = ItemIndex> + 'a {
        parts.iter().flat_map(|&part| self.get_part_items(part)).copied()
    }

    pub(super) fn get_id(&self, index: ItemIndex) -> ItemId {
        self.items[index].0
    }

    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    /// In the order in which they first appear.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Item>> + Clone {
        self.items.iter().map(|(_, item)| item)
    }

    /// Finds an item of any request.
    pub(super) fn find_index(&self, id: ItemId) -> Option<ItemIndex> {
        self.items.iter().position(|(item_id, _)| item_id.short_hash == id.short_hash)
    }
}

/// Whether `current` only adds parts, requests or the last request's reply to `previous`.
fn is_extension(current: &Conversation, previous: &Conversation) -> bool {
    let is_same_request = |(index, (old, new)): (usize, (&Request, &Request))| {
        old == new || index + 1 == previous.requests.len() && *old == Request { reply: None, ..new.clone() }
    };
    previous.parts.len() <= current.parts.len()
        && previous.requests.len() <= current.requests.len()
        && previous.parts.iter().zip(&current.parts).all(|(old, new)| Arc::ptr_eq(old, new))
        && previous.requests.iter().zip(&current.requests).enumerate().all(is_same_request)
}

impl Index<ItemIndex> for ItemTable {
    type Output = Arc<Item>;

    fn index(&self, index: ItemIndex) -> &Arc<Item> {
        &self.items[index].1
    }
}
