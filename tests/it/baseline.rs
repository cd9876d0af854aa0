//! `diff --baseline` compares injections across sessions, models, checkouts and exports.

use serde_json::Value;

use crate::commands::get_array;
use crate::support::{Home, SESSION_ID, SUBAGENT_ID};

fn list_names(diff: &Value, field: &str) -> Vec<String> {
    get_array(diff, field).iter().map(|item| item["name"].as_str().unwrap().to_owned()).collect()
}

/// The names of the added, removed and changed items.
fn list_differences(diff: &Value) -> [Vec<String>; 3] {
    ["added", "removed", "changed"].map(|field| list_names(diff, field))
}

#[track_caller]
fn assert_no_difference(diff: &Value) {
    assert_eq!(list_differences(diff).concat(), Vec::<String>::new());
    assert!(diff["growth"] == 0 && diff["unchanged"].as_u64().unwrap() > 0, "{diff}");
}

/// An export with content, whose session is in /home/dev/widget like the paths in its requests.
fn export_content(fixture: &str) -> String {
    let home = Home::from_fixture(fixture);
    home.run_text(&["export", "-", "--with-content"]).replace(home.project.to_str().unwrap(), "/home/dev/widget")
}

/// Compares two exports. With `is_redacted`, the baseline is first reduced to numbers.
fn compare_exports(baseline: &str, current: &str, is_redacted: bool) -> Value {
    let home = Home::new_empty();
    home.write_file("widget/baseline.json", baseline);
    home.write_file("widget/current.json", current);
    if is_redacted {
        home.run_text(&["export", "baseline.json", "--from", "baseline.json"]);
    }
    home.run_json(&["diff", "--from", "current.json", "--baseline", "baseline.json"])
}

#[test]
fn session_equals_its_own_exports() {
    for fixture in ["tour-v1", "tour-v2"] {
        let home = Home::from_fixture(fixture);
        home.run_text(&["export", "numbers.json"]);
        home.run_text(&["export", "content", "--with-content"]);
        let item_count = get_array(&home.run_json(&["injections"]), "items").len();
        for baseline in ["numbers.json", "content", SESSION_ID] {
            let diff = home.run_json(&["diff", "--baseline", baseline]);
            assert_no_difference(&diff);
            assert_eq!(diff["unchanged"], item_count);
        }
        assert!(home.run_text(&["diff", "--baseline", "numbers.json"]).contains("No difference"));
        let diff = home.run_json(&["diff", "1", "2", "--baseline", "numbers.json"]);
        assert!(list_names(&diff, "added").contains(&"/home/dev/widget/lib/AGENTS.md".to_owned()), "{diff}");
    }
}

#[test]
fn different_tokenizer_is_no_change() {
    let (baseline, current) = (export_content("tour-v2"), export_content("tour-v2-gemini"));
    for is_redacted in [false, true] {
        let diff = compare_exports(&baseline, &current, is_redacted);
        assert_ne!(diff["baseline"]["model"], diff["current"]["model"]);
        assert_ne!(diff["baseline"]["tokens"], diff["current"]["tokens"]);
        let differences = list_differences(&diff).concat();
        assert!(differences.iter().all(|name| ["Model", "Base prompt"].contains(&&**name)), "{differences:?}");
    }
}

#[test]
fn items_pair_across_checkouts() {
    for fixture in ["tour-v1", "tour-v2"] {
        let baseline = export_content(fixture);
        // Replacements keep their length, since an export has byte offsets into its texts.
        let moved = baseline.replace("/home/dev/widget", "/home/ci1/gadget").replace("/home/dev", "/home/ci1");
        assert_no_difference(&compare_exports(&baseline, &moved, false));
        let edited = moved.replace("Run the tests before each commit.", "R u n t h e t e s t s f i r s t .");
        let [added, removed, changed] = list_differences(&compare_exports(&baseline, &edited, false));
        assert_eq!((added.len(), removed.len(), changed), (0, 0, vec!["/home/ci1/gadget/AGENTS.md".to_owned()]));
        let [added, removed, changed] = list_differences(&compare_exports(&baseline, &edited, true));
        assert_eq!((added, removed), (vec![], vec![]));
        assert!(changed.contains(&"/home/ci1/gadget/AGENTS.md".to_owned()), "{changed:?}");
    }
}

#[test]
fn mcp_tools_pair_across_major_versions() {
    let diff = compare_exports(&export_content("tour-v1"), &export_content("tour-v2"), false);
    let [added, removed, changed] = list_differences(&diff);
    assert!(changed.contains(&"tracker.lookup_0".to_owned()), "{changed:?}");
    assert!(added.contains(&"shell".to_owned()) && removed.contains(&"bash".to_owned()));
}

#[test]
fn two_agents_are_compared_and_content_needs_its_option() {
    let home = Home::from_fixture("tour-v1");
    let args = ["diff", "--baseline", SUBAGENT_ID];
    let diff = home.run_json(&args);
    assert_eq!(diff["baseline"]["session"]["id"], SUBAGENT_ID);
    assert_ne!(diff["baseline"]["agent"], diff["current"]["agent"]);
    assert!(list_names(&diff, "added").contains(&"release (loaded)".to_owned()), "{diff}");
    for format in ["--json", "--plain"] {
        assert!(!home.run_text(&[&args[..], &[format]].concat()).contains("MARK"));
        assert!(home.run_text(&[&args[..], &[format, "--content"]].concat()).contains("SKILLBODYMARK"));
    }
    for width in [1, 20, 40, 200] {
        let report = home.run_text(&[&args[..], &["--width", &width.to_string()]].concat());
        assert!(report.lines().all(|line| line.chars().count() <= width), "{report}");
    }
}

#[test]
fn items_that_were_not_captured_are_no_difference() {
    for (fixture, request) in [("tour-v1", "1"), ("tour-v2", "1"), ("tour-v2", "6")] {
        let home = Home::from_fixture(fixture);
        // 1.x's files are read from this home directory, whereas 2.x's keep their recorded paths.
        let captured = match fixture {
            "tour-v1" => export_content(fixture),
            _ => home.run_text(&["export", "-", "--with-content"]),
        };
        let home = home.without_store();
        home.write_file("widget/captured.json", captured);
        let args = ["diff", request, request, "--baseline", "captured.json"];
        let diff = home.run_json(&args);
        assert_eq!(diff["partial"], true);
        assert_no_difference(&diff);
        assert!(home.run_text(&args).contains("one side has no capture"));
    }
}

#[test]
fn missing_baseline_is_an_error() {
    let home = Home::from_fixture("tour-v2");
    for (baseline, expected) in [
        ("ses_missing", "there is no session"),
        ("probe", "has no probe"),
        ("missing.json", "cannot open missing.json"),
        ("AGENTS.md", "not written by `context-view export`"),
    ] {
        let (code, _, stderr) = home.run_command(&["diff", "--baseline", baseline]);
        assert!(code == 2 && stderr.contains("--baseline") && stderr.contains(expected), "{stderr}");
    }
}
