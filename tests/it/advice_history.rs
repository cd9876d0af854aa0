//! Advice uses every session of the project, and reads each only once.

use std::fs;

use context_view::advice::Advice;
use context_view::model::{Conversation, Session};
use context_view::session::{Inspector, SessionQuery, SessionRepository};
use context_view::storage::demo;
use serde_json::Value;

use crate::support::{Home, SESSION_ID, SUBAGENT_ID};

fn build_advice(inspector: &mut Inspector, query: &SessionQuery) -> Advice {
    let analysis = inspector.analyze_session(query).unwrap();
    inspector.build_advice(&analysis, &analysis.build_window(None).unwrap()).unwrap()
}

#[test]
fn evidence_has_no_session_limit() {
    let original = demo::load_conversations().into_iter().max_by_key(|demo| demo.requests.len()).unwrap();
    let copy_conversation = |index| Conversation {
        session: Session { id: format!("ses_{index:03}"), ..original.session.clone() },
        requests: original.requests[..if index == 0 { original.requests.len() } else { 1 }].to_vec(),
        ..original.clone()
    };
    let repository = SessionRepository::from_conversations((0..250).map(copy_conversation).collect());
    let query = SessionQuery { session: Some("ses_000".into()), ..SessionQuery::default() };
    let advice = build_advice(&mut Inspector::new(repository), &query);
    let exposures = advice.findings.iter().filter_map(|finding| finding.problem.get_exposure());
    assert_eq!(exposures.map(|exposure| (exposure.session_count, exposure.is_partial)).max(), Some((250, false)));
}

#[test]
fn only_a_changed_session_is_read_again() {
    let home = Home::from_fixture("tour-v1").without_database();
    let mut inspector = Inspector::new(SessionRepository::from_locations(home.get_locations()));
    // The subagent alone has too few requests, so the result depends on its parent.
    let query = SessionQuery { session: Some(SUBAGENT_ID.into()), directory: home.project.clone() };
    assert!(!build_advice(&mut inspector, &query).has_too_few_requests);

    let snapshot_path = home.get_capture_directory().join(format!("{SESSION_ID}.json"));
    fs::remove_file(snapshot_path.with_extension("log")).unwrap();
    assert!(!build_advice(&mut inspector, &query).has_too_few_requests);

    let mut snapshot: Value = serde_json::from_slice(&fs::read(&snapshot_path).unwrap()).unwrap();
    snapshot["updated"] = (snapshot["updated"].as_i64().unwrap() + 1).into();
    fs::write(snapshot_path, snapshot.to_string()).unwrap();
    assert!(build_advice(&mut inspector, &query).has_too_few_requests);
}
