//! The summary that the plugin keeps beside a log.

use anyhow::{Result, bail};
use serde::Deserialize;

use super::log::{Log, RecordReference};
use crate::model::{Conversation, Request, RequestKind, Session};
use crate::platform::json;

/// The newest supported format.
const FORMAT_VERSION: u64 = 1;

#[derive(Deserialize)]
pub struct Snapshot {
    version: u64,
    pub(super) latest: Option<RecordReference>,
    #[serde(flatten)]
    pub session: Session,
}

/// The only field that every later format has.
#[derive(Deserialize)]
struct VersionHeader {
    version: u64,
}

impl Snapshot {
    /// `None` if `bytes` is corrupt. A newer format parses, so that its session is listed and then rejected on load.
    pub fn from_json(bytes: &[u8]) -> Option<Snapshot> {
        json::parse_json(bytes).ok().or_else(|| {
            let VersionHeader { version } = json::parse_json(bytes).ok()?;
            (version > FORMAT_VERSION).then(|| Snapshot { version, latest: None, session: Session::default() })
        })
    }

    pub fn check_version(&self) -> Result<()> {
        if self.version > FORMAT_VERSION {
            bail!(
                "it has format version {}, and this context-view reads version {FORMAT_VERSION}: upgrade context-view",
                self.version
            );
        }
        Ok(())
    }
}

/// Reconstructs a corrupt snapshot from its log, except for the id and the title.
pub fn rebuild_session(log: &Log, requests: &[Request]) -> Session {
    let record = log.request_order.iter().rev().find_map(|id| log.settings.get(&log.requests[id].settings?.0));
    let model =
        requests.iter().rfind(|request| request.kind == RequestKind::Primary).map(|request| &request.settings.model);
    let last_request_time = requests.last().map_or(0, |request| request.time);
    let session = Session {
        directory: record.and_then(|record| record.directory.clone()).unwrap_or_default().into(),
        parent: record.and_then(|record| record.parent.clone()),
        created: requests.first().map_or(0, |request| request.time),
        updated: requests
            .iter()
            .filter_map(|request| Some(request.reply.as_ref()?.time))
            .fold(last_request_time, i64::max),
        prompted: last_request_time,
        model: model.map(|model| model.id.clone()),
        window: model.and_then(|model| model.get_window()),
        ..Session::default()
    };
    Conversation { session, requests: requests.to_vec(), ..Conversation::default() }.summarize_session()
}
