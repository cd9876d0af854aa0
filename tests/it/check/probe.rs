//! `check` on a probe. A script replaces opencode, and stores a recorded session as the probe.

use std::fs;

use serde_json::{Value, json};

use crate::install::install_opencode_stub;
use crate::support::Home;

const SESSION_ID: &str = "ses_d1cfc8761ffeZMW6vHaLUQWS6I";

fn create_probed_home(unavailable_servers: &[&str]) -> Home {
    let home = Home::from_fixture("tour-v1");
    let directory = home.get_capture_directory();
    fs::copy(directory.join(format!("{SESSION_ID}.log")), directory.join("probe.log")).unwrap();
    fs::copy(directory.join(format!("{SESSION_ID}.json")), directory.join("probe.json")).unwrap();
    set_probe_time(&home, jiff::Timestamp::now().as_millisecond() + 3_600_000);
    let events = unavailable_servers
        .iter()
        .map(|server| json!({ "kind": "unavailable", "data": { "server": server, "status": "failed" } }))
        .chain([json!({ "kind": "done", "data": "" })]);
    home.write_file("events", events.map(|event| format!("{event}\n")).collect::<String>());
    install_opencode_stub(
        &home,
        r#"[ "$1" = --version ] && exec echo 1.18.0
        cp "$HOME/events" "$(echo "$CONTEXT_VIEW_PROBE" | sed 's/.*"events":"//; s/".*//')""#,
    );
    home.run_text(&["probe"]);
    home
}

fn set_probe_time(home: &Home, time: i64) {
    let path = home.get_capture_directory().join("probe.json");
    let mut snapshot: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    snapshot["updated"] = time.into();
    fs::write(path, snapshot.to_string()).unwrap();
}

#[test]
fn a_server_that_did_not_connect_is_an_error_unless_it_is_optional() {
    let home = create_probed_home(&["github", "wiki"]);
    let run_check =
        |args: &[&str]| home.run_command(&[&["check", "--session=probe", "--injections=1M"], args].concat());
    let (code, _, error) = run_check(&[]);
    assert!(code == 2 && error.contains("not counted: github, wiki"), "{error}");
    let (code, _, error) = run_check(&["--optional=GitHub"]);
    assert!(code == 2 && error.contains("not counted: wiki"), "{error}");
    assert_eq!(run_check(&["--optional=github", "--optional=wiki"]).0, 0);
}

#[test]
fn the_default_is_the_newer_of_the_probe_and_the_last_session() {
    let home = create_probed_home(&[]);
    let get_checked_id =
        |args: &[&str]| home.run_json(&[&["check", "--injections=1M"], args].concat())["session"]["id"].clone();
    set_probe_time(&home, 4_000_000_000_000);
    assert_eq!(get_checked_id(&[]), "probe");
    assert_eq!(get_checked_id(&["--session", SESSION_ID]), SESSION_ID);
    set_probe_time(&home, 1);
    assert_eq!(get_checked_id(&[]), SESSION_ID);
}
