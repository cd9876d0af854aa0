//! The dependency rules of src/lib.rs and docs/architecture.md, checked on the source text.

use std::fs;
use std::path::Path;

use regex::Regex;

use crate::install::read_files;

/// Asserts that `is_violation(module, code)` is false for every file in src. `module` is the file's top-level module,
/// and `code` excludes comment lines and unit tests.
#[track_caller]
fn assert_no_violation(is_violation: impl Fn(&str, &str) -> bool) {
    let mut files = read_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    files.retain(|path, _| !path.ends_with("tests.rs") && !["lib.rs", "main.rs"].map(Path::new).contains(&&**path));
    files.retain(|path, _| path.extension() == Some("rs".as_ref()));
    assert!(!files.is_empty());
    files.retain(|path, content| {
        let module = path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        let source = str::from_utf8(content).unwrap().split("#[cfg(test)]\nmod tests {").next().unwrap();
        let code: String = source.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect();
        is_violation(module, &code)
    });
    assert!(files.is_empty(), "violations in {:#?}", files.keys());
}

#[test]
fn no_module_imports_from_a_later_layer() {
    let crate_docs = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/src/lib.rs")).unwrap();
    let layers: Vec<&str> =
        crate_docs.lines().filter_map(|line| line.strip_prefix("//! | [`")?.split('`').next()).collect();
    // A path, or the whole list of `use crate::{...};`.
    let import_pattern = Regex::new(r"\bcrate::(\w+|\{[^;]*)").unwrap();
    assert_no_violation(|module, code| {
        let index = layers.iter().position(|&layer| layer == module);
        let later_layers = &layers[index.unwrap_or_else(|| panic!("src/lib.rs does not list {module}")) + 1..];
        import_pattern.captures_iter(code).any(|captures| {
            let mut names = captures[1].split(['{', '}', ',']).flat_map(|path| path.trim().split([':', ' ']).next());
            names.any(|name| later_layers.contains(&name))
        })
    });
}

#[test]
fn only_render_and_tui_use_terminal_libraries() {
    assert_no_violation(|module, code| {
        let code = if module == "cli" { &code.replace("crossterm::terminal::size", "") } else { code };
        !["render", "tui"].contains(&module) && (code.contains("ratatui") || code.contains("crossterm"))
    });
}

#[test]
fn only_opencode_and_model_name_a_major_version() {
    let variant_pattern = Regex::new(r"MajorVersion::[V*{]").unwrap();
    assert_no_violation(|module, code| !["opencode", "model"].contains(&module) && variant_pattern.is_match(code));
}

#[test]
fn only_platform_uses_operating_system_extensions() {
    assert_no_violation(|module, code| module != "platform" && code.contains("std::os::"));
}
