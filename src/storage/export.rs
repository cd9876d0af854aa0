//! The export file: sessions as one JSON document. docs/export.md describes it.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::capture::has_valid_ranges;
use crate::model::{
    Charge, ChargeKind, Conversation, DegradedReason, Millis, Origin, Part, PartId, Reply, Request, RequestKind,
    RequestSettings, Session, Splice, UncapturedTotals, Warning, redact_message,
};
use crate::platform::files::{self, MIB};

const FORMAT_VERSION: u32 = 1;
const FORMAT_NAME: &str = "context-view export";
/// How every export starts.
pub const FILE_PREFIX: &str = r#"{"format":"context-view export","#;
const MAX_EXPORT_BYTES: u64 = 1024 * MIB;

#[derive(Deserialize)]
struct Document<Sessions> {
    format: String,
    version: u32,
    #[serde(default)]
    sessions: Sessions,
}

#[derive(Serialize, Deserialize)]
struct StoredSession {
    session: Session,
    origin: Origin,
    degraded: Option<String>,
    uncaptured: UncapturedTotals,
    /// An export without it has only the sum in `uncaptured`.
    charges: Option<Vec<Charge>>,
    warnings: Vec<String>,
    #[serde(rename = "setups")]
    settings_table: Vec<Arc<RequestSettings>>,
    parts: Vec<Arc<Part>>,
    /// One for each part.
    texts: Vec<String>,
    requests: Vec<StoredRequest>,
}

#[derive(Serialize, Deserialize)]
struct StoredRequest {
    kind: RequestKind,
    time: Millis,
    #[serde(rename = "setup")]
    settings_index: usize,
    splices: Vec<Splice>,
    incoming: Vec<PartId>,
    reply: Option<Reply>,
    reply_parts: Vec<PartId>,
    inherited: bool,
}

/// Takes the conversations one at a time, so a project of any size needs the memory of its largest session.
pub fn write_export(mut writer: impl Write, conversations: impl Iterator<Item = Result<Conversation>>) -> Result<()> {
    write!(writer, "{FILE_PREFIX}\"version\":{FORMAT_VERSION},\"sessions\":[")?;
    let mut byte_count = 0;
    for conversation in conversations {
        let stored = serde_json::to_vec(&StoredSession::from(conversation?))?;
        writer.write_all(if byte_count == 0 { b"\n" } else { b",\n" })?;
        byte_count += stored.len() as u64 + 2;
        ensure!(
            byte_count + MIB <= MAX_EXPORT_BYTES,
            "the export would pass the limit of 1 GiB: export single sessions"
        );
        writer.write_all(&stored)?;
    }
    writeln!(writer, "\n]}}")?;
    Ok(writer.flush()?)
}

/// `file` may be a pipe, or `-` for standard input.
pub fn read_export(file: &Path) -> Result<Vec<Conversation>> {
    let conversations =
        files::read_input(file, MAX_EXPORT_BYTES).map_err(Into::into).and_then(|bytes| parse_export(&bytes));
    conversations.with_context(|| format!("cannot open {}", file.display()))
}

pub fn parse_export(bytes: &[u8]) -> Result<Vec<Conversation>> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    // serde's own message may quote content.
    let format_position = |error: serde_json::Error| format!("line {}, column {}", error.line(), error.column());
    let header: Document<serde::de::IgnoredAny> = match serde_json::from_slice(bytes) {
        Ok(header) => header,
        Err(error) if bytes.starts_with(FILE_PREFIX.as_bytes()) => {
            bail!("it is cut short or damaged at {}", format_position(error))
        }
        Err(_) => bail!("it was not written by `context-view export`"),
    };
    ensure!(header.format == FORMAT_NAME, "it was not written by `context-view export`");
    ensure!(
        header.version <= FORMAT_VERSION,
        "it has format version {}, and this program reads {FORMAT_VERSION}: upgrade it",
        header.version
    );
    match serde_json::from_slice::<Document<Vec<StoredSession>>>(bytes) {
        Ok(document) => document.sessions.into_iter().map(Conversation::try_from).collect(),
        Err(error) => bail!("it is damaged at {}", format_position(error)),
    }
}

fn parse_degraded_reason(text: String) -> DegradedReason {
    use DegradedReason::*;
    let reasons = [PluginNotInstalled, NotCaptured, CaptureOutdated, CaptureUnreadable, NothingSent];
    reasons.into_iter().find(|reason| reason.to_string() == text).unwrap_or(Imported(text))
}

impl From<Conversation> for StoredSession {
    fn from(conversation: Conversation) -> StoredSession {
        let Conversation { session, origin, degraded, parts, requests, charges, uncaptured, warnings, .. } =
            conversation;
        let mut settings_table: Vec<Arc<RequestSettings>> = Vec::new();
        let mut convert_request = |Request { kind, time, settings, splices, incoming, reply, inherited }| {
            if settings_table.last() != Some(&settings) {
                settings_table.push(settings);
            }
            let reply_parts = reply.as_ref().map(|reply: &Reply| reply.parts.clone()).unwrap_or_default();
            StoredRequest {
                kind,
                time,
                settings_index: settings_table.len() - 1,
                splices,
                incoming,
                reply,
                reply_parts,
                inherited,
            }
        };
        let requests = requests.into_iter().map(&mut convert_request).collect();
        let texts = parts.iter().map(|part| part.text.to_string()).collect();
        let degraded = degraded.map(|reason| reason.to_string());
        let warnings = warnings.iter().map(Warning::to_string).collect();
        StoredSession {
            session,
            origin,
            degraded,
            charges: Some(charges),
            uncaptured,
            warnings,
            settings_table,
            parts,
            texts,
            requests,
        }
    }
}

/// Checks the invariants that the analysis assumes.
impl TryFrom<StoredSession> for Conversation {
    type Error = anyhow::Error;

    fn try_from(stored: StoredSession) -> Result<Conversation> {
        let StoredSession {
            session,
            origin,
            degraded,
            charges,
            uncaptured,
            warnings,
            settings_table,
            parts,
            texts,
            requests,
        } = stored;
        let charges = charges.unwrap_or_else(|| {
            let (kind, time, cost) = (ChargeKind::Uncaptured, session.created, Some(uncaptured.cost));
            Vec::from_iter((uncaptured.request_count > 0).then(|| Charge { kind, time, cost, ..Charge::default() }))
        });
        let format_corruption =
            |element: &str| format!("it is damaged: {element} of session {} does not fit", session.id);
        ensure!(parts.len() == texts.len(), format_corruption("the content"));
        let attach_text =
            |(part, text): (_, String)| Arc::new(Part { text: text.into(), ..Arc::unwrap_or_clone(part) });
        let parts: Vec<Arc<Part>> = parts.into_iter().zip(texts).map(attach_text).collect();
        ensure!(parts.iter().all(|part| has_valid_ranges(part)), format_corruption("a part"));
        let mut part_count = 0;
        let mut restore_request =
            |StoredRequest { kind, time, settings_index, splices, incoming, reply, reply_parts, inherited }| {
                let mut part_ids =
                    splices.iter().flat_map(|splice| &splice.insert).chain(&incoming).chain(&reply_parts);
                let is_valid =
                    part_ids.all(|&id| id < parts.len()) && (kind == RequestKind::Primary || splices.is_empty());
                let apply_to_length = |part_count, splice: &Splice| {
                    splice.is_in_bounds(part_count).then(|| part_count - splice.remove + splice.insert.len())
                };
                part_count = splices.iter().try_fold(part_count, apply_to_length).filter(|_| is_valid)?;
                let reply = reply.map(|reply| Reply { parts: reply_parts, ..reply });
                Some(Request {
                    kind,
                    time,
                    settings: Arc::clone(settings_table.get(settings_index)?),
                    splices,
                    incoming,
                    reply,
                    inherited,
                })
            };
        let requests = requests
            .into_iter()
            .map(&mut restore_request)
            .collect::<Option<_>>()
            .with_context(|| format_corruption("a request"))?;
        let warnings = warnings.iter().map(|text| Warning::Imported(redact_message(text).into_owned())).collect();
        let degraded = degraded.map(parse_degraded_reason);
        Ok(Conversation {
            session,
            origin,
            degraded,
            parts,
            requests,
            charges,
            uncaptured,
            warnings,
            ..Conversation::default()
        })
    }
}
