//! The stateless loader.

use std::{fs, thread};

use context_view::session::{LoadCache, Scope, SessionLoader, SessionQuery, SessionRepository};
use serde_json::Value;

use crate::support::{Home, SESSION_ID};

#[test]
fn threads_share_one_loader_and_match_the_watcher() {
    for name in ["tour-v1", "tour-v2"] {
        let home = Home::from_fixture(name).without_store();
        // The copies are in the store only, and the fixture's own sessions in the database only.
        let source_home = Home::from_fixture(name);
        let source = source_home.get_capture_directory().join(SESSION_ID);
        let mut snapshot: Value = serde_json::from_slice(&fs::read(source.with_extension("json")).unwrap()).unwrap();
        snapshot["directory"] = home.project.to_str().into();
        for index in 0..14 {
            let target = home.get_capture_directory().join(format!("ses_copy{index}"));
            home.write_file(target.with_extension("json"), snapshot.to_string());
            fs::copy(source.with_extension("log"), target.with_extension("log")).unwrap();
        }
        let loader = SessionLoader::from_locations(home.get_locations());
        let sessions = loader.list_sessions(&home.project, Scope::Project).unwrap().sessions;
        assert_eq!(sessions.len(), 16);
        let mut repository = SessionRepository::new(loader.clone());
        let cases: Vec<_> = sessions
            .iter()
            .map(SessionQuery::from_session)
            .map(|query| (repository.load_conversation(&query).unwrap(), query))
            .collect();
        thread::scope(|scope| {
            for thread_index in 0..4 {
                let (loader, cases) = (&loader, &cases);
                scope.spawn(move || {
                    let mut cache = LoadCache::default();
                    for (expected, query) in cases.iter().cycle().skip(thread_index * 4).take(cases.len()) {
                        let result = match thread_index % 2 {
                            0 => loader.load_conversation(query),
                            _ => loader.load_with_cache(query, &mut cache),
                        };
                        assert!(result.unwrap() == *expected, "{name}: {query:?}");
                    }
                });
            }
        });
        assert!(!repository.has_changed());
    }
}
