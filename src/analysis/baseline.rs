//! Compares the injections of two sessions, which may differ in checkout, machine, model and opencode version.

use std::collections::VecDeque;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::portable_name::{to_portable_name, to_relative_path};
use super::{ChangedEntry, Diff, Entry, Window};
use crate::model::{Category, Item, ItemKind, RequestSettings, SourceKind, Tokens};
use crate::opencode::built_ins::is_built_in_skill;

/// One of the two compared requests, with the directories that its paths depend on.
#[derive(Clone, Copy)]
pub struct ComparedRequest<'a> {
    pub window: &'a Window,
    /// The session's working directory. Empty for an export without content.
    pub directory: &'a Path,
    /// The root of the worktree that contains `directory`.
    pub root: &'a Path,
    pub home: &'a Path,
}

#[derive(Clone, Debug)]
pub struct BaselineDiff {
    /// `from` is the baseline's request number.
    pub diff: Diff,
    /// Whether a side has no capture, so that only the kinds of item that it records were compared.
    pub is_partial: bool,
    /// The sum of the baseline's compared items, in the tokens of its own model.
    pub tokens_before: Tokens,
    pub tokens_after: Tokens,
}

impl BaselineDiff {
    pub fn from_requests(baseline: ComparedRequest, current: ComparedRequest) -> BaselineDiff {
        let mut injections = baseline.window.iter_injections().chain(current.window.iter_injections());
        let is_partial = injections.any(|entry| entry.item.kind == ItemKind::Unseen);
        let list_entries = |request: ComparedRequest| -> Vec<Entry> {
            let injections = request.window.iter_injections();
            let settings = &request.window.step.settings;
            injections.filter(|entry| !is_partial || is_known_without_capture(&entry.item, settings)).cloned().collect()
        };
        let (before, after) = (list_entries(baseline), list_entries(current));
        let sum_tokens = |entries: &[Entry]| entries.iter().map(|entry| entry.tokens).sum();
        let (tokens_before, tokens_after) = (sum_tokens(&before), sum_tokens(&after));
        let pairs = pair_entries((baseline, &before), (current, &after));

        let mut unpaired: Vec<Option<Entry>> = before.into_iter().map(Some).collect();
        let (mut added, mut changed, mut kept) = (Vec::new(), Vec::new(), Vec::new());
        for (after, pair) in after.into_iter().zip(pairs) {
            match pair.and_then(|pair| Some((unpaired[pair.baseline_index].take()?, pair.has_same_content))) {
                Some((_, true)) => kept.push(after),
                Some((before, false)) => changed.push(ChangedEntry { before, after }),
                None => added.push(after),
            }
        }
        let (from, to) = (baseline.window.step.number, current.window.step.number);
        let diff = Diff { from, to, added, removed: unpaired.into_iter().flatten().collect(), changed, kept };
        BaselineDiff { diff, is_partial, tokens_before, tokens_after }
    }

    /// The net effect of the added, removed and changed items. It excludes the effect of a different tokenizer.
    pub fn sum_growth(&self) -> i64 {
        let sum_tokens = |entries: &[Entry]| entries.iter().map(|entry| entry.tokens as i64).sum::<i64>();
        sum_tokens(&self.diff.added) - sum_tokens(&self.diff.removed)
            + self.diff.changed.iter().map(ChangedEntry::compute_content_growth).sum::<i64>()
    }
}

impl ChangedEntry {
    /// The growth if the tokenizer of `after` counted both versions.
    pub fn compute_content_growth(&self) -> i64 {
        let ChangedEntry { before, after } = self;
        if after.o200k_tokens == 0 {
            return self.get_growth();
        }
        let rate = after.tokens as f64 / after.o200k_tokens as f64;
        ((after.o200k_tokens as f64 - before.o200k_tokens as f64) * rate).round() as i64
    }
}

/// Without a capture, any other item is missing or only approximate, and would be a false difference.
fn is_known_without_capture(item: &Item, settings: &RequestSettings) -> bool {
    item.source.kind == SourceKind::File || item.source.kind == SourceKind::Skill && !is_built_in_skill(item, settings)
}

#[derive(Clone, Copy)]
struct Pair {
    baseline_index: usize,
    has_same_content: bool,
}

/// What a path in a name is relative to.
#[derive(Clone, Copy)]
enum PathBase {
    Home,
    Worktree,
    /// The session's directory, as in an export without content.
    Directory,
    /// Like `Directory`, but any other path keeps only its last segment. An export without content has such names if it
    /// was written under another home directory than the session's.
    DirectoryOnly,
}

/// The pair of each current entry. Equal content takes precedence, and then the stricter [`PathBase`].
fn pair_entries(
    (baseline, before): (ComparedRequest, &[Entry]),
    (current, after): (ComparedRequest, &[Entry]),
) -> Vec<Option<Pair>> {
    let before_texts: Vec<_> = before.iter().map(|entry| baseline.normalize_text(&entry.item)).collect();
    let after_texts: Vec<_> = after.iter().map(|entry| current.normalize_text(&entry.item)).collect();
    let is_same_content =
        |baseline_index: usize, index: usize| match (&before_texts[baseline_index], &after_texts[index]) {
            (Some(before_text), Some(after_text)) => before_text == after_text,
            _ => before[baseline_index].o200k_tokens == after[index].o200k_tokens,
        };
    let (mut pairs, mut is_paired) = (vec![None; after.len()], vec![false; before.len()]);
    let mut bases = vec![PathBase::Home, PathBase::Worktree, PathBase::Directory];
    if [baseline, current].iter().any(|request| request.directory.is_empty()) {
        bases.push(PathBase::DirectoryOnly);
    }
    for has_same_content in [true, false] {
        for &base in &bases {
            let mut indices_by_key: FxHashMap<ItemKey, VecDeque<usize>> = FxHashMap::default();
            for (index, entry) in before.iter().enumerate().filter(|&(index, _)| !is_paired[index]) {
                indices_by_key.entry(baseline.build_key(&entry.item, base)).or_default().push_back(index);
            }
            for (index, pair) in pairs.iter_mut().enumerate().filter(|(_, pair)| pair.is_none()) {
                let Some(candidates) = indices_by_key.get_mut(&current.build_key(&after[index].item, base)) else {
                    continue;
                };
                let position =
                    candidates.iter().position(|&candidate| !has_same_content || is_same_content(candidate, index));
                if let Some(baseline_index) = position.and_then(|position| candidates.remove(position)) {
                    is_paired[baseline_index] = true;
                    *pair = Some(Pair { baseline_index, has_same_content });
                }
            }
        }
    }
    pairs
}

/// It has no item kind, so that a tool's definition pairs with its signature in the Code Mode catalogue.
#[derive(PartialEq, Eq, Hash)]
struct ItemKey {
    category: Category,
    source_kind: SourceKind,
    source_name: Option<String>,
    name: String,
}

impl ComparedRequest<'_> {
    fn build_key(self, item: &Item, base: PathBase) -> ItemKey {
        let normalize_name = |name: &str| match base {
            PathBase::Home => to_relative_path(name, self.home, self.home).unwrap_or_else(|| name.to_owned()),
            PathBase::Worktree => to_relative_path(name, self.root, self.home).unwrap_or_else(|| name.to_owned()),
            PathBase::Directory => to_portable_name(name, self.directory, self.home),
            PathBase::DirectoryOnly => to_portable_name(name, self.directory, Path::new("")),
        };
        let name = match item.kind {
            // The signature `tracker.lookup` is the definition `tracker_lookup`.
            ItemKind::Signature => item.name.replace('.', "_"),
            _ => normalize_name(&item.name),
        };
        let source_name = item.source.name.as_deref().map(normalize_name);
        ItemKey { category: item.category, source_kind: item.source.kind, source_name, name }
    }

    /// The text without the checkout's location and the separators around it. `None` for an export without content.
    fn normalize_text(self, item: &Item) -> Option<String> {
        if item.metadata.is_some() {
            return None;
        }
        let mut text = item.text.trim().to_owned();
        if item.source.kind == SourceKind::File {
            text = text.replacen(&item.name, "", 1);
        }
        for (directory, replacement) in [(self.root, "."), (self.home, "~")] {
            if directory.components().count() > 1 {
                text = text.replace(&*directory.to_string_lossy(), replacement);
            }
        }
        Some(text)
    }
}
