//! The difference between two requests.

use std::collections::VecDeque;

use anyhow::{Result, bail};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Analysis, Entry};
use crate::model::{ItemId, RequestKind};

#[derive(Clone, Debug)]
pub struct Diff {
    pub from: usize,
    pub to: usize,
    pub added: Vec<Entry>,
    pub removed: Vec<Entry>,
    pub changed: Vec<ChangedEntry>,
    pub kept: Vec<Entry>,
}

#[derive(Clone, Debug)]
pub struct ChangedEntry {
    pub before: Entry,
    pub after: Entry,
}

impl ChangedEntry {
    pub fn get_growth(&self) -> i64 {
        self.after.tokens as i64 - self.before.tokens as i64
    }
}

impl Diff {
    fn from_entries((from, before): (usize, Vec<Entry>), (to, after): (usize, Vec<Entry>)) -> Diff {
        let collect_ids = |entries: &[Entry]| -> FxHashSet<ItemId> { entries.iter().map(|entry| entry.id).collect() };
        let (old_ids, new_ids) = (collect_ids(&before), collect_ids(&after));
        let (kept, new_entries): (Vec<_>, Vec<_>) = after.into_iter().partition(|entry| old_ids.contains(&entry.id));
        let mut old_entries: Vec<Option<Entry>> =
            before.into_iter().filter(|entry| !new_ids.contains(&entry.id)).map(Some).collect();
        let mut indices_by_identity: FxHashMap<u64, VecDeque<usize>> = FxHashMap::default();
        for (index, entry) in old_entries.iter().flatten().enumerate() {
            indices_by_identity.entry(entry.item.identity).or_default().push_back(index);
        }
        let (mut added, mut changed) = (Vec::new(), Vec::new());
        for after in new_entries {
            match indices_by_identity
                .get_mut(&after.item.identity)
                .and_then(VecDeque::pop_front)
                .and_then(|index| old_entries[index].take())
            {
                Some(before) => changed.push(ChangedEntry { before, after }),
                None => added.push(after),
            }
        }
        Diff { from, to, added, removed: old_entries.into_iter().flatten().collect(), changed, kept }
    }

    /// The net change in tokens.
    pub fn sum_growth(&self) -> i64 {
        let sum_tokens = |entries: &[Entry]| entries.iter().map(|entry| entry.tokens as i64).sum::<i64>();
        sum_tokens(&self.added) - sum_tokens(&self.removed)
            + self.changed.iter().map(ChangedEntry::get_growth).sum::<i64>()
    }
}

impl Analysis {
    /// Compares what two requests sent. `to` defaults to the latest, and `from` to the one before `to`.
    ///
    /// A compaction at either end is included in the range, so the diff shows what it dropped.
    pub fn diff_requests(&self, from: Option<usize>, to: Option<usize>) -> Result<Diff> {
        let to = self.get_step(to)?.number;
        let from = match from {
            Some(from) => self.get_step(Some(from))?.number,
            None if to == 1 => bail!("request 1 is the first, so there is none before it to compare with"),
            None => to - 1,
        };
        Ok(Diff::from_entries(
            (from, self.build_sent_entries(from, from <= to)),
            (to, self.build_sent_entries(to, from > to)),
        ))
    }

    fn build_sent_entries(&self, number: usize, is_earlier_end: bool) -> Vec<Entry> {
        if is_earlier_end && number > 1 && self.steps[number - 1].kind == RequestKind::Compaction {
            let (mut parts, reply) = self.get_parts_at(number - 1);
            parts.extend(reply);
            let mut entries = self.build_entries(&parts, number - 1);
            entries.extend(self.build_entries(&self.conversation.requests[number - 1].incoming, number));
            return entries;
        }
        self.build_entries(&self.get_parts_at(number).0, number)
    }
}
