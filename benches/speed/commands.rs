//! Times plain and JSON commands, including process startup.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::inputs::Input;
use crate::{Table, measure_cold_median, measure_duration, measure_median};

pub const BINARY: &str = env!("CARGO_BIN_EXE_context-view");

fn time_command(input: &Input, program: impl AsRef<Path>, args: &[&str]) -> Duration {
    let mut command = Command::new(program.as_ref());
    command.args(args).current_dir(&input.project).env_clear().envs(input.build_environment()).stdout(Stdio::null());
    measure_duration(|| assert!(matches!(command.status().unwrap().code(), Some(0 | 1)), "{args:?}"))
}

fn get_first_id(input: &Input, command: &str, array_field: &str) -> String {
    let mut listing = Command::new(BINARY);
    let output = listing.args([command, "--json"]).current_dir(&input.project).envs(input.build_environment()).output();
    serde_json::from_slice::<serde_json::Value>(&output.unwrap().stdout).unwrap()[array_field][0]["id"]
        .as_str()
        .unwrap()
        .into()
}

/// Times `opencode session export` standalone, then through the background service, which the first round starts.
pub fn measure_baselines(input: &Input) -> [Duration; 2] {
    let opencode = Path::new(&env::var("LAB_TOOLS").unwrap()).join("node_modules/@opencode/cli-linux-x64/bin/opencode");
    let session = get_first_id(input, "sessions", "sessions");
    let standalone =
        measure_median(|| time_command(input, &opencode, &["session", "export", "--standalone", &session]));
    let served = measure_median(|| time_command(input, &opencode, &["session", "export", &session]));
    time_command(input, &opencode, &["service", "stop"]);
    [standalone, served]
}

/// The maximum resident set size, from GNU time.
fn measure_peak_memory(input: &Input, args: &[&str]) -> String {
    let file = input.home.join("memory");
    time_command(input, "/usr/bin/time", &[&["-q", "-f", "%M", "-o", file.to_str().unwrap(), BINARY], args].concat());
    format!("{} MiB", std::fs::read_to_string(file).unwrap().trim().parse::<u64>().unwrap().div_ceil(1024))
}

pub fn measure_commands(input: &Input, table: &Table) {
    table.print_row("usage, cold cache", measure_cold_median(input, || time_command(input, BINARY, &["usage"])), "");
    let show = format!("show {}", get_first_id(input, "injections", "items"));
    let check = input.is_captured.then_some("check --injections 1M");
    let commands = ["usage", "injections", "status", "timeline", "advice", "sessions", "diff", "search widget", &show];
    for command in commands.into_iter().chain(check).chain(["export -", "export - --with-content"]) {
        let args: Vec<&str> = command.split(' ').collect();
        let json = measure_median(|| time_command(input, BINARY, &[&args[..], &["--json"]].concat()));
        let note = format!("JSON {:.1} ms, {}", json.as_secs_f64() * 1e3, measure_peak_memory(input, &args));
        table.print_row(command, measure_median(|| time_command(input, BINARY, &args)), &note);
    }
}
