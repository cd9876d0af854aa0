//! A log's records, decoded but not yet linked to one another.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::record::{self, RecordId};
use crate::model::{Millis, Part, Reply, RequestKind, RequestSettings, Text};
use crate::platform::json;

/// The id of another record, as hex digits in JSON.
#[derive(Clone, Copy)]
pub struct RecordReference(pub RecordId);

impl<'de> Deserialize<'de> for RecordReference {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<RecordReference, D::Error> {
        record::parse_id(<&str>::deserialize(deserializer)?)
            .map(RecordReference)
            .ok_or_else(|| D::Error::custom("not an id"))
    }
}

#[derive(Deserialize)]
pub struct PartRecord {
    pub text: Option<RecordReference>,
    #[serde(flatten)]
    pub part: Part,
}

#[derive(Deserialize)]
pub struct SettingsRecord {
    pub directory: Option<String>,
    pub parent: Option<String>,
    #[serde(flatten)]
    pub settings: RequestSettings,
}

#[derive(Deserialize)]
pub struct RequestRecord {
    #[serde(default)]
    pub kind: RequestKind,
    pub time: Millis,
    #[serde(rename = "setup")]
    pub settings: Option<RecordReference>,
    pub parent: Option<RecordReference>,
    #[serde(default)]
    pub splices: Vec<(usize, usize, Vec<RecordReference>)>,
    #[serde(default)]
    pub incoming: Vec<RecordReference>,
}

#[derive(Deserialize)]
pub struct ReplyRecord {
    #[serde(default)]
    pub parts: Vec<RecordReference>,
    #[serde(flatten)]
    pub reply: Reply,
}

#[derive(Default)]
pub struct Log {
    pub texts: FxHashMap<RecordId, Text>,
    pub parts: FxHashMap<RecordId, PartRecord>,
    pub settings: FxHashMap<RecordId, SettingsRecord>,
    pub requests: FxHashMap<RecordId, RequestRecord>,
    pub replies: FxHashMap<RecordId, ReplyRecord>,
    /// The requests, as they were written.
    pub request_order: Vec<RecordId>,
    /// The request id of each reply record, in the order written.
    pub reply_order: Vec<RecordId>,
    pub corrupt_count: usize,
    /// The length of a truncated last record. The next `append_bytes` call starts with it.
    pub incomplete_length: usize,
}

impl Log {
    pub fn append_bytes(&mut self, bytes: Vec<u8>) {
        let scan = record::scan_records(bytes);
        self.corrupt_count += scan.corrupt_count;
        self.incomplete_length = scan.incomplete_length;
        for record::Record { kind, id, payload } in scan.records {
            let text = scan.buffer[payload.clone()].as_bytes();
            let decoded = match &scan.buffer[kind] {
                "text" => {
                    self.texts.entry(id).or_insert_with(|| Text::from_range(&scan.buffer, payload));
                    Ok(())
                }
                "part" => json::parse_json(text).map(|part| drop(self.parts.insert(id, part))),
                "setup" => json::parse_json(text).map(|record| drop(self.settings.insert(id, record))),
                "reply" => json::parse_json(text).map(|reply| {
                    self.replies.insert(id, reply);
                    self.reply_order.push(id);
                }),
                "request" => json::parse_json(text).map(|request| self.add_request(id, request)),
                _ => Ok(()),
            };
            self.corrupt_count += usize::from(decoded.is_err());
        }
    }

    fn add_request(&mut self, id: RecordId, request: RequestRecord) {
        if let Entry::Vacant(entry) = self.requests.entry(id) {
            entry.insert(request);
            self.request_order.push(id);
        }
    }

    /// A part with its text, if the log has both.
    pub fn build_part(&self, id: RecordId) -> Option<Part> {
        let record = self.parts.get(&id)?;
        let mut part = record.part.clone();
        if let Some(RecordReference(text)) = record.text {
            part.text = self.texts.get(&text)?.clone();
        }
        Some(part)
    }
}
