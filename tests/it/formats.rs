//! Every released file format stays readable. Never regenerate the samples in tests/formats.

use std::fs;

use serde_json::json;

use crate::support::Home;

fn get_sample_path(name: &str) -> String {
    format!("{}/tests/formats/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn assert_tour_values(home: &Home, source_args: &[&str]) {
    let usage = home.run_json(&[&["usage"], source_args].concat());
    assert_eq!((&usage["used"], &usage["requests"], &usage["warnings"]), (&json!(15171), &json!(6), &json!([])));
    assert!(home.run_text(&[&["injections"], source_args].concat()).contains("Plugin memo"));
}

#[test]
fn export_version_1_is_readable() {
    for name in ["export-1-numbers.json", "export-1-content.json"] {
        assert_tour_values(&Home::new_empty(), &["--from", &get_sample_path(name)]);
    }
}

#[test]
fn capture_version_1_is_readable() {
    let home = Home::new_empty();
    for extension in ["json", "log"] {
        home.write_file(
            home.get_capture_directory().join(format!("old.{extension}")),
            fs::read(get_sample_path(&format!("capture-1.{extension}"))).unwrap(),
        );
    }
    assert_tour_values(&home, &["--session", "old"]);
}
