//! The shared options.

use std::io::Write;
use std::process::Stdio;

use crate::support::{Home, SESSION_ID, list_commands};

const SHARED_OPTIONS: [&str; 11] = [
    "--session=probe",
    "--dir=.",
    "--request=1",
    "--from=missing.json",
    "--json",
    "--plain",
    "--color=always",
    "--ascii",
    "--width=60",
    "--cache-dir=cache",
    "--data-dir=data",
];

#[test]
fn every_command_accepts_or_refuses_each_shared_option() {
    let home = Home::new_empty();
    let help = home.run_text(&["--help"]);
    let commands = [
        ("usage", ""),
        ("injections", ""),
        ("timeline", ""),
        ("advice", ""),
        ("search text", ""),
        ("check", ""),
        ("diff", ""),
        ("diff 1 2", "request"),
        ("sessions", "session request"),
        ("cost", "request"),
        ("show 00000000", "color width"),
        ("status", "color"),
        ("export -", "request color width"),
        ("demo check", "from cache-dir data-dir"),
        ("demo show 00000000", "dir from color width cache-dir data-dir"),
        ("usage --from=missing.json", "dir cache-dir data-dir"),
        ("probe --model=invalid", "session request from"),
        ("install --dry-run", "session dir request from color width cache-dir"),
        ("uninstall --dry-run", "session dir request from color width"),
        ("prune", "session dir request from json color width"),
        ("doctor", "request from color width"),
        ("completions bash", "session dir request from json color width cache-dir data-dir"),
        ("man", "session dir request from json color width cache-dir data-dir"),
    ];
    let get_option_name = |option: &'static str| option[2..].split('=').next().unwrap();
    for (command, expected_refusals) in commands {
        let is_refused = |option: &&str| {
            let (code, _, stderr) = home.run_command(&command.split(' ').chain([*option]).collect::<Vec<_>>());
            code == 2 && stderr.contains("does not apply")
        };
        let refusals: Vec<_> = SHARED_OPTIONS.into_iter().filter(is_refused).map(get_option_name).collect();
        assert_eq!(refusals.join(" "), expected_refusals, "{command}");
    }

    // A new command or shared option needs a row or a column in the table.
    for name in list_commands() {
        assert!(commands.iter().any(|(command, _)| command.split(' ').next() == Some(&name)), "{name}");
    }
    let option_lines = help.split_once("Shared options:").unwrap().1.lines();
    assert_eq!(option_lines.filter(|line| line.starts_with("      --")).count(), SHARED_OPTIONS.len());
}

#[test]
fn data_dir_takes_precedence_over_opencode_db() {
    let home = Home::from_fixture("tour-v1").without_store();
    let mut command = home.build_command();
    command.env("OPENCODE_DB", home.path.join("other.db")).args(["sessions", "--json", "--data-dir"]);
    let output = command.arg(home.get_locations().data).output().unwrap();
    assert!(String::from_utf8(output.stdout).unwrap().contains(SESSION_ID));
}

#[test]
fn from_reads_standard_input() {
    let home = Home::from_fixture("tour-v1");
    let export = home.run_text(&["export", "-"]);
    for path in ["-", "/dev/stdin"] {
        let mut command = home.build_command();
        let mut child =
            command.args(["status", "--from", path]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(export.as_bytes()).unwrap();
        assert_eq!(String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap(), home.run_text(&["status"]));
    }
}
