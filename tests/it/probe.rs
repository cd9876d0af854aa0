//! Failure modes of `probe`, with an opencode stub. tests/live covers success.

use std::fs;

use sysinfo::{Pid, ProcessStatus, ProcessesToUpdate, System};

use crate::install::install_opencode_stub;
use crate::support::Home;

fn create_home_with_stub(script: &str) -> Home {
    let home = Home::new_empty();
    install_opencode_stub(&home, &format!("[ \"$1\" = --version ] && exec echo 2.2.5\n{script}"));
    home
}

fn get_probe_error(home: &Home, args: &[&str]) -> String {
    let output = home.build_command().arg("probe").args(args).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn timeout_kills_opencode_and_its_children() {
    let home = create_home_with_stub("trap '' TERM; sleep 600 & echo $$ $! >\"$HOME/pids\"; wait");
    assert!(get_probe_error(&home, &["--timeout", "2"]).contains("gave up after 2 s"));
    let mut system = System::new().unwrap();
    system.refresh_processes(ProcessesToUpdate::All, true);
    let pids = fs::read_to_string(home.path.join("pids")).unwrap();
    assert_eq!(pids.split_whitespace().count(), 2);
    for pid in pids.split_whitespace().map(|pid| pid.parse::<Pid>().unwrap()) {
        assert!(system.process(pid).is_none_or(|process| process.status() == ProcessStatus::Zombie));
    }
}

#[test]
fn only_the_first_line_of_opencodes_error_is_printed() {
    let error =
        get_probe_error(&create_home_with_stub("echo 'Error: bad config'; echo '\"apiKey\": \"SECRET\"'; exit 1"), &[]);
    assert!(error.contains("It said: bad config") && !error.contains("SECRET"), "{error}");
}

#[test]
fn invalid_arguments_are_rejected_before_opencode_starts() {
    let home = Home::new_empty();
    assert!(get_probe_error(&home, &[]).contains("a probe needs opencode"));
    assert!(get_probe_error(&home, &["--model", "gpt-5"]).contains("not PROVIDER/MODEL"));
    assert!(get_probe_error(&home, &["--dir", "nowhere"]).contains("not a directory"));
}
