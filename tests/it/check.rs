//! The `check` command: token budgets and baselines.

mod probe;

use crate::commands::{get_array, sum_tokens};
use crate::support::Home;

#[test]
fn budget_is_inclusive() {
    let home = Home::from_fixture("tour-v1");
    let injections = home.run_json(&["injections"]);
    let sum_matching = |is_counted: fn(&serde_json::Value) -> bool| {
        sum_tokens(&get_array(&injections, "items").iter().filter(|item| is_counted(item)).cloned().collect::<Vec<_>>())
    };
    for (flag, token_count) in [
        ("--injections=", sum_matching(|_| true)),
        ("--category=MCP_tools=", sum_matching(|item| item["category"] == "mcp_tools")),
        ("--source=memo=", sum_matching(|item| item["source"]["name"] == "memo")),
    ] {
        let get_exit_code = |budget: u64| home.run_command(&["check", &format!("{flag}{budget}")]).0;
        assert_eq!([get_exit_code(token_count), get_exit_code(token_count - 1)], [0, 1], "{flag}");
    }
}

#[test]
fn budget_file_accepts_bom_and_crlf_and_flags_override_it() {
    let home = Home::from_fixture("tour-v2");
    home.write_file(
        "widget/.context-budget.toml",
        "\u{feff}# ours\r\nInjections = \"50K\"\r\n[sources]\r\ntracker = 10\r\n",
    );
    let (code, stdout, _) = home.run_command(&["check"]);
    assert!(code == 1 && stdout.contains("FAIL tracker") && stdout.contains("ok   injections"), "{stdout}");
    assert_eq!(home.run_command(&["check", "--source", "tracker=5k"]).0, 0);
}

#[test]
fn baseline_comparison_names_the_source_that_grew() {
    let home = Home::from_fixture("tour-v1");
    let mut baseline = home.run_json(&["injections"]);
    baseline["items"].as_array_mut().unwrap().retain(|item| item["source"]["name"] != "tracker");
    home.write_file("widget/base.json", baseline.to_string());
    let (_, stdout, _) = home.run_command(&["check", "--injections", "1k", "--baseline", "base.json"]);
    assert!(stdout.contains("MCP server tracker grew by") && stdout.matches("grew").count() == 1, "{stdout}");
}

#[test]
fn missing_budget_or_capture_is_an_error() {
    let homes = [Home::from_fixture("tour-v1"), Home::from_fixture("tour-v1").without_store(), Home::new_empty()];
    assert_eq!(homes[0].run_command(&["check"]).0, 2);
    assert_eq!(
        homes[1..].iter().map(|home| home.run_command(&["check", "--injections", "1M"]).0).collect::<Vec<_>>(),
        [2, 2]
    );
}

#[test]
fn unmatched_source_budget_is_an_error_unless_optional() {
    let home = Home::from_fixture("tour-v1");
    for name in ["traker", "mcp:tracker", "mcp_tools", "AGENT.md", "*.md", ".opencode", ""] {
        let budget = format!("--source={name}=1M");
        let (code, _, stderr) = home.run_command(&["check", &budget]);
        assert!(code == 2 && stderr.contains("matches no source") && stderr.contains("tracker"), "{name}: {stderr}");
        assert!(home.run_text(&["check", &budget, "--optional", name]).contains("not in the request"));
    }
    home.write_file(
        "widget/.context-budget.toml",
        "optional = ['Tracker', 'github']\n[sources]\nTRACKER = 1\ngithub = 1\n",
    );
    assert_eq!(home.run_command(&["check"]).0, 1);
    assert_eq!(home.run_command(&["check", "--source", "tracker=1M"]).0, 0);
}

#[test]
fn source_present_only_in_the_baseline_passes() {
    let home = Home::from_fixture("tour-v1");
    home.write_file(
        "widget/base.json",
        home.run_json(&["injections"]).to_string().replace("\"tracker\"", "\"github\""),
    );
    assert!(
        home.run_text(&["check", "--source", "github=1", "--baseline", "base.json"]).contains("not in the request")
    );
}
