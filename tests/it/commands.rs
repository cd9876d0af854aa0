//! Plain and JSON command output, on recordings of the real opencode.

use std::fs::File;
use std::process::Stdio;

use context_view::storage::export;
use context_view::view::text::measure_width;
use serde_json::{Value, json};

use crate::screens::{create_hostile_conversation, is_sanitized};
use crate::support::{Home, SUBAGENT_ID, list_commands, list_tour_fixtures, read_billed_usage};

pub fn get_array<'a>(value: &'a Value, field: &str) -> &'a [Value] {
    value[field].as_array().unwrap()
}

pub fn sum_tokens(items: &[Value]) -> u64 {
    items.iter().map(|item| item["tokens"].as_u64().unwrap()).sum()
}

#[test]
fn used_equals_the_last_billed_total_and_the_category_sum() {
    for name in list_tour_fixtures() {
        let (home, last) = (Home::from_fixture(&name), read_billed_usage(&name).pop().unwrap());
        let (usage, injections) = (home.run_json(&["usage"]), home.run_json(&["injections"]));
        assert_eq!(
            (&usage["schema"], &usage["source"], &usage["estimated"]),
            (&json!(1), &json!("capture"), &json!(false))
        );
        assert_eq!(usage["used"], last.input + last.output, "{name}");
        assert_eq!(usage["used"], sum_tokens(get_array(&usage, "categories")));
        assert_eq!(sum_tokens(get_array(&injections, "items")), sum_tokens(&get_array(&usage, "categories")[..7]));
    }
}

#[test]
fn search_finds_each_marker_in_its_category() {
    for name in ["tour-v1-gemini", "tour-v2-responses"] {
        let home = Home::from_fixture(name);
        for (marker, category) in [
            ("PROJECTRULESMARK", "instructions"),
            ("NESTEDRULESMARK", "instructions"),
            ("SKILLBODYMARK", "skills"),
            ("MCPTOOLMARK", "mcp_tools"),
            ("PLUGINMARK", "extensions"),
            ("usermark", "user"),
            ("CALLMARK", "tool_calls"),
            ("LASTREPLYMARK", "agent"),
        ] {
            let results = home.run_json(&["search", marker]);
            let items = get_array(&results, "items");
            assert!(!items.is_empty() && items.iter().all(|item| item["category"] == category), "{name} {marker}");
            assert!(!results.to_string().contains("MARK"), "search output must not include content");
            assert!(home.run_text(&["show", items[0]["id"].as_str().unwrap()]).contains(&marker.to_uppercase()));
        }
        assert_eq!(home.run_command(&["search", "CHILDMARK"]).0, 1);
        assert_eq!(home.run_command(&["search", "It is lib", "--session", SUBAGENT_ID]).0, 0);
    }
}

#[test]
fn changed_plugin_text_causes_exactly_one_cache_break() {
    for name in ["cache-break-v1", "cache-break-v2"] {
        let (home, billed_usages) = (Home::from_fixture(name), read_billed_usage(name));
        let timeline = home.run_json(&["timeline"]);
        let breaks: Vec<_> =
            get_array(&timeline, "requests").iter().filter(|request| !request["cache_break"].is_null()).collect();
        let ([request], [.., previous, last]) = (&breaks[..], &billed_usages[..]) else { panic!("{breaks:?}") };
        assert_eq!(request["cache_break"]["item"]["source"], json!({ "kind": "plugin", "name": "clock", "via": null }));
        assert_eq!(request["cache_break"]["lost_tokens"], previous.input - last.cached);
        assert!(!home.run_text(&["diff"]).contains("CLOCKMARK"));
        let content = home.run_text(&["diff", "--content"]);
        assert!(content.contains("\n-CLOCKMARK") && content.contains("\n+CLOCKMARK"), "{content}");
    }
}

#[test]
fn compaction_lists_the_dropped_reads() {
    for name in ["compaction-v1", "compaction-v2"] {
        let home = Home::from_fixture(name);
        let number =
            (read_billed_usage(name).iter().position(|request| request.kind == "compaction").unwrap() + 1).to_string();
        let diff = home.run_json(&["diff", "--request", &number]);
        let is_first_read =
            |item: &&Value| item["category"] == "tool_output" && item["path"].as_str().unwrap().ends_with("part0.js");
        let read = get_array(&diff["compaction"], "dropped").iter().find(is_first_read).unwrap();
        assert!(home.run_text(&["show", read["id"].as_str().unwrap()]).contains("PART0MARK"));
        assert_eq!(home.run_json(&["search", "PART0MARK"])["items"], json!([]));
    }
}

#[test]
fn exit_codes_distinguish_not_found_from_error() {
    let (empty, home) = (Home::new_empty(), Home::from_fixture("tour-v2"));
    for (home, args, expected_code, expected_message) in [
        (&empty, &["usage"][..], 1, "context-view demo"),
        (&empty, &["sessions"], 1, "no sessions"),
        (&home, &["usage", "--session", "nope"], 1, "no session \"nope\""),
        (&home, &["show", "00000000"], 1, "no item 00000000"),
        (&home, &["usage", "--request", "99"], 2, "requests 1 to"),
        (&home, &["diff", "--request", "1"], 2, "none before it"),
        (&home, &["usage", "--from", "absent.json"], 2, "absent.json"),
    ] {
        let (code, _, stderr) = home.run_command(args);
        assert!(code == expected_code && stderr.contains(expected_message), "{args:?}: {code} {stderr}");
    }
}

#[test]
fn report_lines_fit_the_width_and_are_sanitized() {
    let home = Home::new_empty();
    export::write_export(
        File::create(home.project.join("hostile.json")).unwrap(),
        [Ok(create_hostile_conversation())].into_iter(),
    )
    .unwrap();
    let check = &["check", "--injections", "1"][..];
    let commands = ["usage", "injections", "timeline", "advice", "sessions", "diff", "status"].map(|name| vec![name]);
    for command in commands.iter().map(Vec::as_slice).chain([check, &["search", "e"]]) {
        for width in [37, 73] {
            let (code, text, stderr) =
                home.run_command(&[command, &["--from=hostile.json", &format!("--width={width}")]].concat());
            assert!(code < 2 && !text.is_empty() && is_sanitized(&text), "{command:?} {width}: {stderr}");
            assert!(text.lines().all(|line| measure_width(line) <= width), "{command:?} {width}:\n{text}");
        }
        let (_, json, stderr) = home.run_command(&[command, &["--from=hostile.json", "--json"]].concat());
        assert!(serde_json::from_str::<Value>(&json).is_ok() && is_sanitized(&json), "{command:?}: {stderr}");
    }
    assert!(!home.run_text(&["status", "--from=hostile.json"]).contains('#'));
}

#[test]
fn ascii_and_color_flags_apply() {
    let home = Home::from_fixture("tour-v1");
    for view in ["usage", "injections", "timeline", "diff", "sessions", "status"] {
        let text = home.run_text(&[view, "--ascii"]);
        assert!(!text.is_empty() && text.is_ascii(), "{view}");
    }
    assert!(!home.run_text(&["usage"]).is_ascii());
    assert!(home.run_text(&["--color", "always"]).contains("\x1b[") && !home.run_text(&[]).contains('\x1b'));
}

#[test]
fn closed_pipe_is_not_an_error() {
    for args in [&["demo", "injections"][..], &["demo", "timeline", "--json"], &["completions", "bash"], &["man"]] {
        let (home, (reader, writer)) = (Home::new_empty(), std::io::pipe().unwrap());
        drop(reader);
        let output = home.build_command().args(args).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{args:?}: {output:?}");
    }
}

#[test]
fn man_page_and_completions_cover_every_command_and_option() {
    let home = Home::new_empty();
    let man_page = home.run_text(&["man"]).replace("\\-", "-");
    let completions = home.run_text(&["completions", "zsh"]);
    assert!(!man_page.contains(".SS prune") && !completions.contains("'prune:"), "a hidden command is listed");
    let option_pattern = regex::Regex::new(r"(?m)^ {2}(?:-\w,| {3}) (--[a-z-]+)").unwrap();
    for command in list_commands() {
        assert!(completions.contains(&format!("'{command}:")), "no completion for {command}");
        assert!(man_page.contains(&format!(".SS {command}\n")), "no man page entry for {command}");
        let help = home.run_text(&[&command, "--help"]);
        let options: Vec<_> = option_pattern.captures_iter(&help).map(|captures| captures[1].to_owned()).collect();
        assert!(!options.is_empty(), "cannot parse the option list:\n{help}");
        for option in options {
            assert!(completions.contains(&option), "no completion for {command} {option}");
            assert!(man_page.contains(&option), "no man page entry for {command} {option}");
        }
    }
}

#[test]
fn numeric_setting_accepts_any_json_notation() {
    let home = Home::from_fixture("tour-v2");
    for number in ["50000", "50000.0", "5e4"] {
        home.write_file(
            "widget/opencode.jsonc",
            format!("\u{feff}// ours\r\n{{ \"compaction\": {{ \"buffer\": {number}, }} }}"),
        );
        assert_eq!(home.run_json(&["usage"])["compacts_at"], 150_000, "{number}");
    }
}
