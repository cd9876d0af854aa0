//! `install` and `uninstall`, with an opencode stub that only prints its version.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use context_view::opencode::install::{PluginState, get_plugin_state};
use serde_json::{Value, json};

use crate::support::Home;

pub const PLUGIN_DIRECTORY: &str = ".config/opencode/plugin/0-context-view";
pub const CONFIG_FILE: &str = ".config/opencode/opencode.json";
const JSONC_FILE: &str = ".config/opencode/opencode.jsonc";
const LOADER_FILE: &str = ".config/opencode/plugin/0-context-view.js";
const BACKUP_FILE: &str = ".local/share/context-view/opencode.json.backup";
const PLUGIN_ENTRY: &str = "\"./plugin/0-context-view\"";
const JSONC_CONTENT: &str =
    "\u{feff}// mine\r\n{\r\n\t\"key\": \"SECRET\", /* é */\r\n\t\"plugin\": [\r\n\t\t\"a\",\r\n\t],\r\n}";

pub fn install_opencode_stub(home: &Home, script: &str) {
    // A child process writes the executable: a write handle inherited from this process would cause ETXTBSY.
    home.write_file("script", format!("#!/bin/sh\n{script}\n"));
    let install_script = "mkdir -p .opencode/bin && install -m 755 script .opencode/bin/opencode";
    assert!(
        std::process::Command::new("sh")
            .args(["-c", install_script])
            .current_dir(&home.path)
            .status()
            .unwrap()
            .success()
    );
}

/// Asserts exit code 0 and returns stdout followed by stderr.
pub fn run_with_stderr(home: &Home, args: &[&str]) -> String {
    let output = home.build_command().args(args).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{text}");
    text
}

fn create_home_with_config(text: &str) -> Home {
    let home = Home::new_empty();
    home.write_file(CONFIG_FILE, text);
    home
}

fn read_file(home: &Home, file: &str) -> String {
    fs::read_to_string(home.path.join(file)).unwrap()
}

fn get_mode(home: &Home, file: &str) -> u32 {
    fs::metadata(home.path.join(file)).unwrap().permissions().mode() & 0o777
}

pub fn read_files(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut contents = BTreeMap::new();
    for entry in fs::read_dir(root).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            let children = read_files(&entry.path()).into_iter();
            contents.extend(children.map(|(path, content)| (Path::new(&entry.file_name()).join(path), content)));
        } else {
            contents.insert(entry.file_name().into(), fs::read(entry.path()).unwrap());
        }
    }
    contents
}

#[test]
fn every_asset_is_installed_and_the_package_has_the_crates_version() {
    let home = Home::new_empty();
    run_with_stderr(&home, &["install"]);
    let mut installed = read_files(&home.path.join(PLUGIN_DIRECTORY));
    let mut assets = read_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/plugin"));
    installed.remove(Path::new(".manifest")).unwrap();
    for contents in [&mut installed, &mut assets] {
        contents.remove(Path::new("settings.js")).unwrap();
    }
    assert!(installed == assets);
    let package: Value = serde_json::from_slice(&assets[Path::new("package.json")]).unwrap();
    assert_eq!(package["version"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn uninstall_restores_the_home_directory() {
    for config in [None, Some(""), Some("// nothing yet"), Some("{}"), Some("{\"plugin\":[]}"), Some(JSONC_CONTENT)] {
        let home = config.map_or_else(Home::new_empty, create_home_with_config);
        let before = read_files(&home.path);
        run_with_stderr(&home, &["install"]);
        assert!(read_file(&home, CONFIG_FILE).contains(PLUGIN_ENTRY));
        let installed = read_files(&home.path);
        assert_eq!(run_with_stderr(&home, &["install"]), "The plugin is installed and current.\n");
        assert!(read_files(&home.path) == installed);

        run_with_stderr(&home, &["uninstall"]);
        assert_eq!(read_files(&home.path), before, "{config:?}");
        assert_eq!(home.run_json(&["uninstall"])["changes"], json!([]));
    }
}

#[test]
fn config_edit_adds_one_line_preserves_the_mode_and_writes_a_private_backup() {
    let home = create_home_with_config(JSONC_CONTENT);
    fs::set_permissions(home.path.join(CONFIG_FILE), Permissions::from_mode(0o640)).unwrap();
    run_with_stderr(&home, &["install"]);
    assert_eq!(
        read_file(&home, CONFIG_FILE),
        JSONC_CONTENT.replace("\t\t\"a\"", &format!("\t\t{PLUGIN_ENTRY},\r\n\t\t\"a\""))
    );
    assert_eq!(read_file(&home, BACKUP_FILE), JSONC_CONTENT);
    assert_eq!((get_mode(&home, CONFIG_FILE), get_mode(&home, BACKUP_FILE)), (0o640, 0o600));
}

#[test]
fn uninstall_keeps_later_edits() {
    let apply_edits = |text: &str| text.replace("mine", "ours").replace("\"a\",", "\"a\", \"b\",");
    for original in [JSONC_CONTENT, "{ // mine\n  \"model\": \"x\"\n}\n", "// mine\n{\"plugin\": []}"] {
        let home = create_home_with_config(original);
        run_with_stderr(&home, &["install"]);
        home.write_file(CONFIG_FILE, apply_edits(&read_file(&home, CONFIG_FILE)));
        run_with_stderr(&home, &["uninstall"]);
        assert_eq!(read_file(&home, CONFIG_FILE), apply_edits(original));
    }
}

#[test]
fn symlinked_config_remains_a_symlink() {
    let home = create_home_with_config("");
    home.write_file("dotfiles/opencode.json", JSONC_CONTENT);
    fs::remove_file(home.path.join(CONFIG_FILE)).unwrap();
    symlink("../../dotfiles/opencode.json", home.path.join(CONFIG_FILE)).unwrap();
    run_with_stderr(&home, &["install"]);
    assert!(read_file(&home, "dotfiles/opencode.json").contains(PLUGIN_ENTRY));
    run_with_stderr(&home, &["uninstall"]);
    assert!(home.path.join(CONFIG_FILE).is_symlink());
    assert_eq!(read_file(&home, "dotfiles/opencode.json"), JSONC_CONTENT);
}

#[test]
fn entry_is_added_to_the_config_whose_plugin_list_takes_precedence() {
    let (with_list, without_list) = ("{\"plugin\": [\"a\"]}", "{}");
    for (json, jsonc, edited) in [
        (with_list, without_list, CONFIG_FILE),
        (without_list, with_list, JSONC_FILE),
        (with_list, with_list, JSONC_FILE),
    ] {
        let home = create_home_with_config(json);
        home.write_file(JSONC_FILE, jsonc);
        run_with_stderr(&home, &["install"]);
        assert_eq!(
            [CONFIG_FILE, JSONC_FILE].map(|file| read_file(&home, file).contains(PLUGIN_ENTRY)),
            [edited == CONFIG_FILE, edited == JSONC_FILE]
        );
    }
}

#[test]
fn dry_run_changes_no_file_and_prints_no_secret() {
    let home = create_home_with_config(JSONC_CONTENT);
    install_opencode_stub(
        &home,
        "mkdir -p \"$XDG_DATA_HOME/made\" && touch \"$XDG_DATA_HOME/made/log\" && echo 1.19.5",
    );
    for command in ["install", "uninstall"] {
        let before = read_files(&home.path);
        let output = run_with_stderr(&home, &[command, "--dry-run"]);
        assert!(
            output.starts_with("Would ") && output.contains("opencode.json") && !output.contains("SECRET"),
            "{output}"
        );
        assert!(read_files(&home.path) == before);
        run_with_stderr(&home, &[command]);
    }
}

#[test]
fn uneditable_config_is_unchanged_and_a_snippet_is_printed() {
    let cases: [(&[u8], u32, &str); 4] = [
        (b"{\n\"key\": SECRET}", 0o644, "line 2"),
        (b"{\"plugin\": \"SECRET\"}", 0o644, "not a list"),
        (b"\xff\xfe{\0}\0", 0o644, "UTF-8"),
        (b"{}", 0o444, "read-only"),
    ];
    for (content, mode, cause) in cases {
        let home = Home::new_empty();
        home.write_file(CONFIG_FILE, content);
        fs::set_permissions(home.path.join(CONFIG_FILE), Permissions::from_mode(mode)).unwrap();
        let before = read_files(&home.path);
        let output = run_with_stderr(&home, &["install"]);
        assert!(output.contains(cause) && output.contains(&format!("\"plugin\": [{PLUGIN_ENTRY}]")), "{output}");
        assert!(!output.contains("SECRET") && home.path.join(LOADER_FILE).exists());
        run_with_stderr(&home, &["uninstall"]);
        assert_eq!(read_files(&home.path), before);
    }
}

#[test]
fn opencode_2_needs_no_edit() {
    let home = create_home_with_config(JSONC_CONTENT);
    install_opencode_stub(&home, "echo opencode v2.2.5");
    let report = home.run_json(&["install"]);
    assert_eq!(
        report["changes"],
        json!([{ "action": "install", "what": "the plugin", "path": home.path.join(PLUGIN_DIRECTORY) }])
    );
    assert_eq!(read_file(&home, CONFIG_FILE), JSONC_CONTENT);
}

#[test]
fn outdated_plugin_is_detected_and_updated() {
    let home = Home::new_empty();
    let get_state = || get_plugin_state(&home.get_locations());
    assert_eq!(get_state(), PluginState::Missing);
    run_with_stderr(&home, &["install"]);
    assert_eq!(get_state(), PluginState::Current);

    home.write_file(format!("{PLUGIN_DIRECTORY}/index.js"), "// an older one");
    home.write_file(format!("{PLUGIN_DIRECTORY}/gone/old.js"), "");
    home.write_file(
        format!("{PLUGIN_DIRECTORY}/.manifest"),
        read_file(&home, &format!("{PLUGIN_DIRECTORY}/.manifest")) + "gone/old.js\n",
    );
    assert_eq!(get_state(), PluginState::Outdated);
    assert!(run_with_stderr(&home, &["install"]).starts_with("Renewed the plugin"));
    assert_eq!(get_state(), PluginState::Current);
    assert!(!home.path.join(PLUGIN_DIRECTORY).join("gone").exists());
}

#[test]
fn uninstall_removes_the_store_unless_keep_store_is_set() {
    let home = Home::new_empty();
    home.write_file(
        home.get_capture_directory().join("ses_1.json"),
        r#"{"version":1,"id":"ses_1","directory":"/widget"}"#,
    );
    home.write_file(".cache/opencode/models.json", "{}");
    run_with_stderr(&home, &["uninstall", "--keep-store"]);
    assert!(home.get_capture_directory().exists());
    run_with_stderr(&home, &["uninstall"]);
    assert_eq!(Vec::from_iter(read_files(&home.path).into_keys()), [Path::new(".cache/opencode/models.json")]);
}
