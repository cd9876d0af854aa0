//! The config's permission rules, as far as they remove skills from the system prompt.

use jsonc_parser::ast::{Object, Value};
use regex::Regex;

use super::config_document::PARSE_OPTIONS;
use crate::model::MajorVersion;

/// One key of `permission`. The key is a pattern for tool names.
#[derive(Clone)]
pub(super) struct PermissionEntry {
    key: String,
    /// Each resource pattern, and whether it is denied.
    rules: Vec<(String, bool)>,
    /// False if the key's value is a single action.
    is_map: bool,
}

/// The entries of a config's `tools` and `permission` in the order of the text, and then those of 2.x's `permissions`.
pub(super) fn parse_config_entries(text: &str) -> Vec<PermissionEntry> {
    let Some(Value::Object(document)) = parse_value(text) else { return Vec::new() };
    let values = ["tools", "permission"].into_iter().filter_map(|key| document.get(key));
    let rules = document.get_array("permissions").into_iter().flat_map(|rules| &rules.elements);
    values.flat_map(|property| convert_entries(&property.value)).chain(rules.filter_map(convert_v2_rule)).collect()
}

fn convert_v2_rule(rule: &Value) -> Option<PermissionEntry> {
    let get_field = |key| Some(rule.as_object()?.get_string(key)?.value.to_string());
    let rules = vec![(get_field("resource")?, get_field("effect")? == "deny")];
    Some(PermissionEntry { key: get_field("action")?, rules, is_map: true })
}

/// The entries of `OPENCODE_PERMISSION`.
pub(super) fn parse_variable_entries(text: &str) -> Vec<PermissionEntry> {
    parse_value(text).map_or_default(|value| convert_entries(&value))
}

fn parse_value(text: &str) -> Option<Value<'_>> {
    jsonc_parser::parse_to_ast(text, &Default::default(), &PARSE_OPTIONS).ok()?.value
}

fn convert_entries(value: &Value) -> Vec<PermissionEntry> {
    let create_entry = |key: &str, value: &Value| PermissionEntry {
        key: key.to_owned(),
        rules: match value {
            Value::Object(rules) => iter_properties(rules).map(|(key, value)| (key.into(), is_denial(value))).collect(),
            action => vec![("*".to_owned(), is_denial(action))],
        },
        is_map: matches!(value, Value::Object(_)),
    };
    match value {
        Value::Object(entries) => iter_properties(entries).map(|(key, value)| create_entry(key, value)).collect(),
        action => vec![create_entry("*", action)],
    }
}

fn iter_properties<'a>(object: &'a Object<'a>) -> impl Iterator<Item = (&'a str, &'a Value<'a>)> {
    object.properties.iter().map(|property| (property.name.as_str(), &property.value))
}

fn is_denial(action: &Value) -> bool {
    match action {
        Value::StringLit(action) => action.value == "deny",
        Value::BooleanLit(is_enabled) => !is_enabled.value,
        _ => false,
    }
}

/// The rules that apply to the `skill` tool. The last one that matches a skill decides.
pub(super) struct SkillPermissions(Vec<(String, bool)>);

impl SkillPermissions {
    /// `entries` are in order of increasing precedence. 2.x concatenates them, and 1.x merges them by key.
    pub fn from_entries(entries: impl Iterator<Item = PermissionEntry>, major_version: MajorVersion) -> Self {
        let mut merged: Vec<PermissionEntry> = Vec::new();
        for entry in entries.filter(|entry| matches_wildcard(&entry.key, "skill")) {
            match merged.iter_mut().find(|earlier| major_version == MajorVersion::V1 && earlier.key == entry.key) {
                Some(earlier) if earlier.is_map && entry.is_map => {
                    for rule in entry.rules {
                        match earlier.rules.iter_mut().find(|(pattern, _)| *pattern == rule.0) {
                            Some(earlier_rule) => *earlier_rule = rule,
                            None => earlier.rules.push(rule),
                        }
                    }
                }
                Some(earlier) => *earlier = entry,
                None => merged.push(entry),
            }
        }
        SkillPermissions(merged.into_iter().flat_map(|entry| entry.rules).collect())
    }

    pub fn is_denied(&self, skill_name: &str) -> bool {
        self.0.iter().rfind(|(pattern, _)| matches_wildcard(pattern, skill_name)).is_some_and(|&(_, denied)| denied)
    }
}

/// In opencode's patterns, `*` and `?` are wildcards, and a trailing ` *` is optional.
fn matches_wildcard(pattern: &str, text: &str) -> bool {
    if pattern == "*" || !pattern.contains(['*', '?']) {
        return pattern == "*" || pattern == text;
    }
    let expression = regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
    pattern.strip_suffix(" *").is_some_and(|prefix| matches_wildcard(prefix, text))
        || Regex::new(&format!("(?s)^{expression}$")).is_ok_and(|regex| regex.is_match(text))
}
