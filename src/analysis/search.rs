//! Finds a text in the window, and in everything that the session sent before it.

use std::collections::BTreeMap;
use std::sync::Arc;

use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::item_table::ItemIndex;
use super::{Analysis, Entry, ItemTable, Window, build_matcher};
use crate::model::{Conversation, Item, ItemId, ItemKind, PartId, RequestKind, Text};
use crate::tokenizer::{self, TokenCounts};

#[derive(Clone, Debug, Default)]
pub struct SearchResults {
    /// In the window, in its order.
    pub current: Vec<Entry>,
    /// In the order in which they were first sent.
    pub earlier: Vec<EarlierMatch>,
}

/// A matching item that has left the window.
#[derive(Clone, Debug)]
pub struct EarlierMatch {
    /// With its size at `first_request`.
    pub entry: Entry,
    /// The first and the last request that sent it or had it as a reply. Some between them may not have.
    pub first_request: usize,
    pub last_request: usize,
}

impl SearchResults {
    pub fn is_empty(&self) -> bool {
        self.current.is_empty() && self.earlier.is_empty()
    }
}

impl Analysis {
    /// Matches `text` literally, in any letter case. `before_undo` is the result of [`Analysis::analyze_before_undo`].
    pub fn search_text(&self, text: &str, window: &Window, before_undo: Option<&Analysis>) -> SearchResults {
        let query = TextQuery::new(text);
        let matches = query.find_matching_items(&self.items, &self.conversation);
        let matching_ids: FxHashSet<u32> = matches.iter().map(|&index| self.items.get_id(index).short_hash).collect();
        let current: Vec<Entry> =
            window.entries.iter().filter(|entry| matching_ids.contains(&entry.id.short_hash)).cloned().collect();
        let current_ids: FxHashSet<u32> = current.iter().map(|entry| entry.id.short_hash).collect();
        let mut earlier = self.find_request_ranges(&matches, window.step.number);
        earlier.retain(|earlier_match| !current_ids.contains(&earlier_match.entry.id.short_hash));
        if let Some(before_undo) = before_undo.filter(|_| !window.is_past) {
            let undone_matches = query.find_matching_items(&before_undo.items, &before_undo.conversation);
            let undone = before_undo.find_request_ranges(&undone_matches, usize::MAX);
            earlier.extend(
                undone.into_iter().filter(|earlier_match| !matching_ids.contains(&earlier_match.entry.id.short_hash)),
            );
        }
        SearchResults { current, earlier }
    }

    /// The session with the requests that a pending `/undo` hides. `None` if there is no such undo.
    pub fn analyze_before_undo(&self) -> Option<Analysis> {
        let conversation = self.conversation.before_undo.as_ref()?;
        let mut analysis = Analysis::new(Arc::clone(conversation), &TokenCounts::default());
        // Only the undone items are shown, so only they are tokenized.
        let current_hashes: FxHashSet<u64> = self.items.iter().map(|item| item.text.get_hash()).collect();
        let texts: Vec<Text> = analysis
            .uncounted_texts
            .iter()
            .filter(|text| !current_hashes.contains(&text.get_hash()))
            .cloned()
            .collect();
        let counts = tokenizer::count_texts(&texts).into_iter().collect();
        analysis.update_conversation(Arc::clone(conversation), &counts);
        Some(analysis)
    }

    /// An item that only the undone requests have.
    pub fn find_undone_item(&self, id: ItemId) -> Option<Entry> {
        let analysis = self.analyze_before_undo()?;
        let index = analysis.items.find_index(id)?;
        Some(analysis.fits.build_entry(&analysis.items, index, analysis.items[index].first_request))
    }

    /// Replays the splices of the first `request_count` requests. It leaves out an item that none of them had.
    fn find_request_ranges(&self, matches: &FxHashSet<ItemIndex>, request_count: usize) -> Vec<EarlierMatch> {
        let mut ranges: FxHashMap<ItemIndex, (usize, usize)> = FxHashMap::default();
        let mut record_parts = |parts: &[PartId], number: usize| {
            for index in self.items.iter_part_items(parts).filter(|index| matches.contains(index)) {
                let (_, last_request) = ranges.entry(index).or_insert((number, number));
                *last_request = number.max(*last_request);
            }
        };
        let (mut parts, mut last_primary) = (Vec::new(), 0);
        for (request, number) in self.conversation.requests.iter().take(request_count).zip(1..) {
            for splice in &request.splices {
                record_parts(&splice.apply_to(&mut parts), last_primary);
                record_parts(&splice.insert, number);
            }
            record_parts(&request.incoming, number);
            record_parts(request.reply.as_ref().map_or(&[], |reply| &reply.parts), number);
            if request.kind == RequestKind::Primary {
                last_primary = number;
            }
        }
        record_parts(&parts, last_primary);
        let sorted: BTreeMap<_, _> = ranges.into_iter().map(|(index, (first, last))| ((first, index), last)).collect();
        let build_match = |((first_request, index), last_request)| EarlierMatch {
            entry: self.fits.build_entry(&self.items, index, first_request),
            first_request,
            last_request,
        };
        sorted.into_iter().map(build_match).collect()
    }
}

/// A text as typed and, if that differs, as JSON escapes it in a call's input or a tool's schema.
pub struct TextQuery {
    spellings: Vec<(String, Option<Regex>)>,
}

impl TextQuery {
    pub fn new(text: &str) -> TextQuery {
        let json = serde_json::Value::from(text).to_string();
        let mut spellings = vec![text, &json[1..json.len() - 1]];
        spellings.dedup();
        TextQuery { spellings: spellings.into_iter().map(|text| (text.to_owned(), build_matcher(text))).collect() }
    }

    /// If false, [`Analysis::search_text`] finds nothing in `conversation`. Tokenizes and calibrates nothing.
    pub fn matches_conversation(&self, conversation: &Arc<Conversation>) -> bool {
        std::iter::once(conversation).chain(&conversation.before_undo).any(|conversation| {
            let mut items = ItemTable::default();
            items.update_items(conversation);
            !self.find_matching_items(&items, conversation).is_empty()
        })
    }

    fn find_matching_items(&self, items: &ItemTable, conversation: &Conversation) -> FxHashSet<ItemIndex> {
        let mut matches: FxHashSet<ItemIndex> =
            (0..items.len()).filter(|&index| self.matches_item(&items[index])).collect();
        // A match can span two items of one part, such as a prompt and a plugin's edit. It is assigned to the first.
        for (id, part) in conversation.parts.iter().enumerate() {
            let indices = items.get_part_items(id);
            if indices.len() > 1 && !indices.iter().any(|index| matches.contains(index)) && self.is_match(&part.text) {
                matches.insert(indices[0]);
            }
        }
        matches
    }

    fn is_match(&self, content: &str) -> bool {
        self.spellings.iter().any(|(text, pattern)| match pattern {
            Some(pattern) => pattern.is_match(content),
            None => content.contains(text),
        })
    }

    /// A definition's name is sent with it. Other names are generated labels, and are not in the context.
    fn matches_item(&self, item: &Item) -> bool {
        self.is_match(&item.text) || item.kind == ItemKind::Definition && self.is_match(&item.name)
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::scripted_conversation::ScriptedConversation;
    use crate::model::{Edit, Part, PartKind};

    /// The count of matches in the window at `request`, and the request range of each earlier match.
    fn search_script(
        script: &ScriptedConversation,
        text: &str,
        request: Option<usize>,
    ) -> (usize, Vec<(usize, usize)>) {
        let analysis = script.build_analysis();
        let results = analysis.search_text(text, &analysis.build_window(request).unwrap(), None);
        (
            results.current.len(),
            results
                .earlier
                .iter()
                .map(|earlier_match| (earlier_match.first_request, earlier_match.last_request))
                .collect(),
        )
    }

    #[test]
    fn replaced_part_is_found_with_its_request_range() {
        let mut script = ScriptedConversation::from_default_prompt();
        script.send_request(None);
        let (index, output) = (script.parts.len(), script.push_part(Part::new(PartKind::Result, "needle")));
        script.send_request(None);
        script.send_request(None);
        script.parts[index] = script.register_part(Part { pruned: true, ..Part::new(PartKind::Result, "cleared") });
        script.send_request(None);
        assert_eq!(search_script(&script, "NEEDLE", None), (0, vec![(2, 3)]));
        assert_eq!(search_script(&script, "needle", Some(3)), (1, vec![]));
        assert_eq!(search_script(&script, "needle", Some(1)), (0, vec![]));
        script.parts[index] = output;
        script.send_request(None);
        assert_eq!(search_script(&script, "needle", None), (1, vec![]));
    }

    #[test]
    fn compaction_leaves_its_input_searchable() {
        let mut script = ScriptedConversation::from_default_prompt();
        script.send_request(None);
        script.send_with_reply(vec![Part::new(PartKind::Agent, "last reply")], None);
        script.push_part(Part::new(PartKind::Result, "incoming output"));
        script.add_compaction(None);
        for _ in 0..2 {
            assert_eq!(search_script(&script, "why why", None), (0, vec![(1, 2)]));
            assert_eq!(search_script(&script, "last reply", None), (0, vec![(2, 2)]));
            assert_eq!(search_script(&script, "incoming", None), (0, vec![(3, 3)]));
            script.send_request(None);
        }
    }

    #[test]
    fn match_may_span_a_plugin_edit_or_be_json_escaped() {
        let mut script = ScriptedConversation::from_default_prompt();
        let edits = vec![Edit { start: 4, end: 8, author: "memo".into() }];
        script.push_part(Part { edits, ..Part::new(PartKind::User, "one two three") });
        script.push_part(Part::new(PartKind::Call, r#"{"command":"echo \"hi\""}"#));
        script.send_request(None);
        assert_eq!(search_script(&script, "one two", None), (1, vec![]));
        assert_eq!(search_script(&script, "echo \"hi\"", None), (1, vec![]));
    }
}
