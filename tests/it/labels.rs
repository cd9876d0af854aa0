//! Credentials and tool arguments are printed only when the user requests content.

use std::fs::{self, File};

use context_view::model::{Conversation, Part, PartKind, Request, Session, Splice, Warning};
use context_view::storage::export;
use serde_json::{Value, json};

use crate::commands::get_array;
use crate::support::Home;

const SECRET_URL: &str = "https://me:CANARY@git.test/rules.md?token=CANARY#CANARY";

fn build_call(tool: &str, input: Value) -> [Part; 2] {
    let (name, call) = (Some(tool.to_owned()), Some(format!("{tool}{input}")));
    let call = Part { name, call, ..Part::new(PartKind::Call, input.to_string()) };
    [call.clone(), Part { kind: PartKind::Result, text: "output".into(), ..call }]
}

/// Writes `secrets.json`, whose second request adds a secret in each field that a label is made from.
fn write_export_with_secrets(home: &Home) {
    let build_plugin_part = |name: &str| Part { author: Some(name.into()), ..Part::new(PartKind::System, "note") };
    let build_media_part = |name: &str| Part { name: Some(name.into()), ..Part::new(PartKind::Media, "") };
    let mut parts = vec![
        Part::new(PartKind::Notice, format!("Instructions from: {SECRET_URL}\nRule.")),
        Part::new(PartKind::Notice, format!("The instructions from {SECRET_URL} no longer apply.")),
        Part::new(PartKind::Notice, "The instructions from CANARY no longer apply."),
        Part::new(PartKind::Notice, "Instructions from: CANARY, see https://git.test"),
        Part::new(PartKind::User, "Attached file: CANARY"),
        Part::new(PartKind::User, format!("\n\nAttached file: {SECRET_URL}\n\nText.")),
        Part::new(PartKind::Synthetic, r#"Called the Read tool with the following input: {"text":"CANARY"}"#),
        Part::new(PartKind::Synthetic, "Text."),
        build_plugin_part("git+https://me:CANARY"),
        build_plugin_part("https://git.test/memo.tgz?token=CANARY"),
        build_media_part("data:image/png;base64,CANARY"),
        build_media_part(SECRET_URL),
    ];
    for (tool, input) in [
        ("write", json!({ "file_path": ".env", "content": "KEY=CANARY" })),
        ("write", json!({ "filePath": "KEY=CANARY\nOTHER=1" })),
        ("edit", json!({ "pattern": "CANARY", "path": "src/main.rs" })),
        ("read", json!({ "path": SECRET_URL })),
        ("webfetch", json!({ "url": SECRET_URL })),
        ("bash -c CANARY", json!({})),
        ("deploy", json!({ "command": "CANARY" })),
        ("bash", json!({ "command": "cd CANARY && KEY=CANARY git diff CANARY" })),
    ] {
        parts.extend(build_call(tool, input));
    }
    let splices = vec![Splice { at: 0, remove: 0, insert: (0..parts.len()).collect() }];
    let conversation = Conversation {
        session: Session { id: "ses_1".into(), title: Some(format!("Fetch {SECRET_URL}")), ..Session::default() },
        warnings: vec![Warning::ReadFailure(format!("cannot read {SECRET_URL}: timeout"))],
        parts: parts.into_iter().map(Into::into).collect(),
        requests: vec![Request::default(), Request { splices, ..Request::default() }],
        ..Conversation::default()
    };
    export::write_export(File::create(home.project.join("secrets.json")).unwrap(), [Ok(conversation)].into_iter())
        .unwrap();
}

fn assert_no_secret_printed(home: &Home, file: &str) {
    let commands = ["usage", "injections", "timeline", "advice", "sessions", "diff", "search t", "export -"];
    for command in commands.into_iter().chain(["check --injections 1"]) {
        for format in
            ["--width=250", "--json"].into_iter().filter(|&format| command != "export -" || format == "--json")
        {
            let args: Vec<&str> = command.split(' ').chain(["--from", file, format]).collect();
            let (code, stdout, stderr) = home.run_command(&args);
            assert!(code < 2 && !stdout.is_empty(), "{args:?}: {stderr}");
            assert!(!(stdout.clone() + &stderr).to_uppercase().contains("CANARY"), "{args:?}: {stdout}{stderr}");
        }
    }
}

#[test]
fn reports_and_exports_have_no_secret() {
    let home = Home::new_empty();
    write_export_with_secrets(&home);
    assert_no_secret_printed(&home, "secrets.json");

    let diff = home.run_json(&["diff", "--from", "secrets.json"]);
    let added = get_array(&diff, "added");
    assert_eq!(added[0]["name"], "https://git.test/rules.md");
    assert_eq!(added.iter().find(|item| item["name"] == "edit").unwrap()["path"], "src/main.rs");
    assert!(home.run_text(&["show", added[0]["id"].as_str().unwrap(), "--from", "secrets.json"]).contains(SECRET_URL));
}

#[test]
fn labels_of_a_stored_export_are_redacted_when_read() {
    let home = Home::new_empty();
    let stored = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/export-1-numbers.json"));
    let with_secrets = stored.unwrap().replace("\"AGENTS.md\"", &format!("\"{SECRET_URL}\""));
    assert!(with_secrets.contains(SECRET_URL));
    home.write_file("widget/stored.json", with_secrets);
    assert_no_secret_printed(&home, "stored.json");
}

#[test]
fn error_messages_have_no_url_credential() {
    let (code, _, stderr) = Home::new_empty().run_command(&["usage", "--from", SECRET_URL]);
    assert!(code == 2 && stderr.contains("git.test/rules.md") && !stderr.contains("CANARY"), "{stderr}");
}

#[test]
fn shell_call_and_output_have_the_command_label() {
    let home = Home::new_empty();
    write_export_with_secrets(&home);
    home.run_text(&["export", "numbers.json", "--from", "secrets.json"]);
    for file in ["secrets.json", "numbers.json"] {
        let diff = home.run_json(&["diff", "--from", file]);
        let labelled = get_array(&diff, "added").iter().filter(|item| !item["command"].is_null());
        let actual: Vec<Value> = labelled.map(|item| json!([item["category"], item["command"]])).collect();
        assert_eq!(actual, [json!(["tool_calls", "git diff"]), json!(["tool_output", "git diff"])]);
        assert!(home.run_text(&["diff", "--from", file]).contains("bash git diff (call)"));
    }
}
