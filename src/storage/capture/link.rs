//! Links a log's records into a linear sequence of requests.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::log::{Log, RecordReference, RequestRecord};
use super::record::RecordId;
use crate::model::{Part, PartId, PartKind, Reply, Request, RequestKind, RequestSettings, Splice};

/// How many processes can write to one session alternately before each switch requires a replay from the start.
const MAX_BRANCH_COUNT: usize = 4;

/// A request as it was recorded: a diff against any earlier request.
struct RequestNode {
    parent: Option<RecordId>,
    splices: Vec<Splice>,
    length: usize,
}

#[derive(Default)]
pub struct Linker {
    pub parts: Vec<Arc<Part>>,
    pub requests: Vec<Request>,
    pub orphaned_request_count: usize,
    /// Parts and settings that a request references and the log lacks.
    pub missing_ids: Vec<RecordId>,
    /// Parts whose edits or regions did not fit their text.
    pub invalid_range_count: usize,
    part_ids: FxHashMap<RecordId, PartId>,
    settings: FxHashMap<RecordId, Arc<RequestSettings>>,
    nodes: FxHashMap<RecordId, RequestNode>,
    /// The index in `requests` of each linked record.
    request_indexes: FxHashMap<RecordId, usize>,
    /// The number of reply records processed.
    reply_count: usize,
    /// The parts of the latest primary request, and after it those of the latest on other branches.
    tips: VecDeque<(RecordId, Vec<PartId>)>,
}

impl Linker {
    /// Processes the records appended to `log` since the last call.
    pub fn link_new_records(&mut self, log: &Log) {
        if self.missing_ids.iter().any(|id| log.build_part(*id).is_some() || log.settings.contains_key(id)) {
            *self = Linker::default();
        }
        for &id in &log.reply_order[self.reply_count..] {
            if let Some(&index) = self.request_indexes.get(&id) {
                self.requests[index].reply = self.build_reply(log, id);
            }
        }
        self.reply_count = log.reply_order.len();
        for &id in &log.request_order[self.requests.len() + self.orphaned_request_count..] {
            let record = &log.requests[&id];
            let splices = match record.kind {
                RequestKind::Primary => self.advance_tip(log, id, record),
                RequestKind::Compaction => Some(Vec::new()),
            };
            let Some(splices) = splices else {
                self.orphaned_request_count += 1;
                continue;
            };
            let incoming = self.intern_parts(log, &record.incoming);
            let (settings, reply) = (self.resolve_settings(log, record.settings), self.build_reply(log, id));
            self.requests.push(Request {
                kind: record.kind,
                time: record.time,
                settings,
                splices,
                incoming,
                reply,
                inherited: false,
            });
            self.request_indexes.insert(id, self.requests.len() - 1);
        }
    }

    /// Makes a primary request the latest, and returns its diff against the previous one; `None` if an ancestor is invalid.
    fn advance_tip(&mut self, log: &Log, id: RecordId, record: &RequestRecord) -> Option<Vec<Splice>> {
        let parent = find_primary_parent(log, record)?;
        let mut length = match parent {
            Some(parent) => self.nodes.get(&parent)?.length,
            None => 0,
        };
        let mut splices = Vec::new();
        for (at, remove, references) in &record.splices {
            let splice = Splice { at: *at, remove: *remove, insert: self.intern_parts(log, references) };
            if !splice.is_in_bounds(length) {
                return None;
            }
            length = length - remove + references.len();
            splices.push(splice);
        }
        self.nodes.insert(id, RequestNode { parent, splices: splices.clone(), length });

        if let Some((tip, parts)) = self.tips.front_mut().filter(|(tip, _)| Some(*tip) == parent) {
            *tip = id;
            splices.iter().for_each(|splice| drop(splice.apply_to(parts)));
            return Some(splices);
        }
        let parts = self.replay_splices(id);
        let splices = Splice::diff_lists(self.tips.front().map_or(&[], |(_, parts)| parts), &parts);
        self.tips.push_front((id, parts));
        self.tips.truncate(MAX_BRANCH_COUNT);
        Some(splices)
    }

    /// A request's parts, from the nearest ancestor whose parts are in `tips`.
    fn replay_splices(&self, id: RecordId) -> Vec<PartId> {
        let (mut chain, mut parts, mut next) = (Vec::new(), Vec::new(), Some(id));
        while let Some(id) = next {
            if let Some((_, tip_parts)) = self.tips.iter().find(|(tip, _)| *tip == id) {
                parts.clone_from(tip_parts);
                break;
            }
            chain.push(&self.nodes[&id].splices);
            next = self.nodes[&id].parent;
        }
        chain.into_iter().rev().flatten().for_each(|splice| drop(splice.apply_to(&mut parts)));
        parts
    }

    fn build_reply(&mut self, log: &Log, id: RecordId) -> Option<Reply> {
        let record = log.replies.get(&id)?;
        Some(Reply { parts: self.intern_parts(log, &record.parts), ..record.reply.clone() })
    }

    /// Falls back to the settings of the previous request if the record is missing.
    fn resolve_settings(&mut self, log: &Log, reference: Option<RecordReference>) -> Arc<RequestSettings> {
        if let Some(RecordReference(id)) = reference {
            match log.settings.get(&id) {
                Some(record) => {
                    return Arc::clone(self.settings.entry(id).or_insert_with(|| record.settings.clone().into()));
                }
                None if self.missing_ids.last() != Some(&id) => self.missing_ids.push(id),
                None => {}
            }
        }
        self.requests.last().map(|request| Arc::clone(&request.settings)).unwrap_or_default()
    }

    fn intern_parts(&mut self, log: &Log, references: &[RecordReference]) -> Vec<PartId> {
        references.iter().map(|&RecordReference(id)| self.intern_part(log, id)).collect()
    }

    fn intern_part(&mut self, log: &Log, id: RecordId) -> PartId {
        *self.part_ids.entry(id).or_insert_with(|| {
            let mut part = log.build_part(id).unwrap_or_else(|| {
                self.missing_ids.push(id);
                Part { kind: PartKind::Unknown, name: Some("lost record".to_owned()), ..Part::default() }
            });
            if part.kind == PartKind::Summary && part.text.is_empty() {
                part = part.into_opaque_summary();
            }
            if !has_valid_ranges(&part) {
                (part.edits, part.regions) = Default::default();
                self.invalid_range_count += 1;
            }
            self.parts.push(Arc::new(part));
            self.parts.len() - 1
        })
    }
}

/// A compaction has its parent's parts, so it is skipped. The outer `None` is for a cycle in corrupt data.
fn find_primary_parent(log: &Log, record: &RequestRecord) -> Option<Option<RecordId>> {
    let mut parent = record.parent.map(|RecordReference(id)| id);
    for _ in 0..=log.request_order.len().min(1000) {
        match parent.and_then(|id| log.requests.get(&id)) {
            Some(record) if record.kind == RequestKind::Compaction => {
                parent = record.parent.map(|RecordReference(id)| id)
            }
            _ => return Some(parent),
        }
    }
    None
}

/// Whether the edits are in order and inside the text, on character boundaries, and the regions likewise in the text
/// less its edits. A file's region may lie inside a section's, but no others overlap.
pub fn has_valid_ranges(part: &Part) -> bool {
    if !are_ordered_ranges(&part.text, part.edits.iter().map(|edit| (edit.start, edit.end))) {
        return false;
    }
    if part.regions.is_empty() {
        return true;
    }
    let (mut unedited_text, mut offset) = (String::new(), 0);
    for edit in &part.edits {
        unedited_text.push_str(&part.text[offset..edit.start]);
        offset = edit.end;
    }
    unedited_text.push_str(&part.text[offset..]);
    [true, false].into_iter().all(|is_file| {
        let regions = part.regions.iter().filter(|region| region.file.is_some() == is_file);
        are_ordered_ranges(&unedited_text, regions.map(|region| (region.start, region.end)))
    })
}

fn are_ordered_ranges(text: &str, mut ranges: impl Iterator<Item = (usize, usize)>) -> bool {
    ranges
        .try_fold(0, |offset, (start, end)| (offset <= start && text.get(start..end).is_some()).then_some(end))
        .is_some()
}
