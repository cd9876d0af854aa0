//! A conversation that is embedded in the binary. `tests/record/run demo` records it from the real opencode.

mod history;

use super::capture;
use crate::model::{Conversation, Session};

/// Snapshots with their logs.
const CAPTURES: [(&[u8], &[u8]); 2] = [
    (include_bytes!("../../../assets/demo/session.json"), include_bytes!("../../../assets/demo/session.log")),
    (include_bytes!("../../../assets/demo/subagent.json"), include_bytes!("../../../assets/demo/subagent.log")),
];

/// The session, then its subagent.
pub fn load_conversations() -> Vec<Conversation> {
    CAPTURES
        .iter()
        .map(|(snapshot, log)| {
            capture::parse_capture(snapshot, log.to_vec()).expect("the embedded demo is a valid capture")
        })
        .collect()
}

/// The recorded conversations, then the earlier sessions that are derived from them.
pub fn load_history() -> Vec<Conversation> {
    let mut conversations = load_conversations();
    conversations.extend(history::derive_sessions(&conversations[0], &conversations[1]));
    conversations
}

/// The summary of the recorded session, which is the latest of the history. Does not parse its log.
pub fn load_latest_session() -> Session {
    serde_json::from_slice(CAPTURES[0].0).expect("the embedded demo has a valid snapshot")
}
