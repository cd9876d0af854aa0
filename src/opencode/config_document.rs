//! One config file or inline config: substitution, parsing, and opencode's verdict on it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use jsonc_parser::ParseOptions;
use regex::{Captures, Regex};
use serde_json::Value;

use super::Locations;
use super::skill_permissions::{self, PermissionEntry};
use crate::model::{MajorVersion, Warning};
use crate::platform::files::{self, FileFingerprint};

/// What opencode accepts: JSON with comments and trailing commas.
pub(super) const PARSE_OPTIONS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

static ENV_REFERENCE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{env:([^}]+)\}").unwrap());
static FILE_REFERENCE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{file:([^}]+)\}").unwrap());
/// A reference that is a whole value, or that starts the value of `buffer`. assets/plugin/v2/environment.js records
/// the same ones.
static VALUE_REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:(buffer)"\s*:\s*"|([^"]*)"\s*:\s*)\{env:([^}]+)\}"#).unwrap());
const COMPACTION_KEYS: [&str; 3] = ["auto", "buffer", "reserved"];

pub(super) struct Document {
    pub value: Value,
    /// The base of its `{file:PATH}` references.
    pub directory: PathBuf,
    /// `value` does not keep the order of keys, which decides between permission rules.
    pub permissions: Vec<PermissionEntry>,
    /// A variable that is not set in this process, and that a compaction setting references.
    pub unset_variable: Option<String>,
}

pub(super) struct DocumentParser<'a> {
    pub locations: &'a Locations,
    pub major_version: MajorVersion,
    /// Receives every file that a document includes.
    pub fingerprints: &'a mut Vec<FileFingerprint>,
}

impl DocumentParser<'_> {
    /// Fails if opencode refuses `text`. `source` is its path, or the name of its environment variable.
    pub fn parse_document(&mut self, source: &str, text: &str, directory: &Path) -> Result<Document, Warning> {
        let (text, unset_variable) = self.replace_unset_values(text);
        let parse_text = |text: &str| jsonc_parser::parse_to_serde_value::<Value>(text, &PARSE_OPTIONS);
        let mut expanded = self.expand_references(source, &text, directory, false)?;
        let mut result = parse_text(&expanded);
        // 2.x tries again with the variables' values escaped.
        if result.is_err() && self.major_version == MajorVersion::V2 {
            expanded = self.expand_references(source, &text, directory, true)?;
            result = parse_text(&expanded);
        }
        let mut value =
            result.map_err(|error| Warning::InvalidConfig { source: source.to_owned(), line: error.line_display() })?;
        normalize_integers(&mut value);
        if let Some(key) = find_refused_v1_key(&value).filter(|_| self.major_version == MajorVersion::V1) {
            return Err(Warning::InvalidConfigKey { source: source.to_owned(), key: key.to_owned() });
        }
        let permissions = skill_permissions::parse_config_entries(&expanded);
        Ok(Document { value, directory: directory.to_owned(), permissions, unset_variable })
    }

    /// opencode may have had a variable that this process lacks, so a value that only references one becomes `null`.
    /// Also returns such a variable if a compaction setting references it.
    fn replace_unset_values(&self, text: &str) -> (String, Option<String>) {
        let mut compaction_variable = None;
        let replaced = VALUE_REFERENCE.replace_all(text, |captures: &Captures| {
            let (name, start) = (&captures[3], captures.get_match().start());
            if self.locations.overrides.variables.get_value(name).is_some() || is_in_line_comment(text, start) {
                return captures[0].to_owned();
            }
            let key = captures.get(2).map(|key| key.as_str());
            if key.is_none_or(|key| COMPACTION_KEYS.contains(&key)) {
                compaction_variable = Some(name.to_owned());
            }
            key.map_or_else(|| captures[0].to_owned(), |key| format!("\"{key}\": null"))
        });
        (replaced.into_owned(), compaction_variable)
    }

    fn expand_references(
        &mut self,
        source: &str,
        text: &str,
        directory: &Path,
        escapes_variables: bool,
    ) -> Result<String, Warning> {
        let text = ENV_REFERENCE.replace_all(text, |captures: &Captures| {
            let value = self.locations.overrides.variables.get_value(&captures[1]).unwrap_or_default();
            if escapes_variables { escape_json(value) } else { value.to_owned() }
        });
        let mut missing_path = None;
        let expanded = FILE_REFERENCE.replace_all(&text, |captures: &Captures| {
            if is_in_line_comment(&text, captures.get_match().start()) {
                return captures[0].to_owned();
            }
            let path = self.locations.resolve_path(&captures[1], directory);
            self.fingerprints.push(FileFingerprint::from_path(&path));
            let content = files::read_text(&path).inspect_err(|_| missing_path = Some(path));
            escape_json(content.unwrap_or_default().trim())
        });
        match missing_path.filter(|_| self.major_version == MajorVersion::V1) {
            Some(path) => Err(Warning::MissingConfigInclude { source: source.to_owned(), path }),
            None => Ok(expanded.into_owned()),
        }
    }
}

fn is_in_line_comment(text: &str, offset: usize) -> bool {
    text[..offset].rsplit('\n').next().is_some_and(|line| line.trim_start().starts_with("//"))
}

/// The content of a JSON string literal for `text`.
fn escape_json(text: &str) -> String {
    let literal = Value::from(text).to_string();
    literal[1..literal.len() - 1].to_owned()
}

/// 1.x refuses a document for one invalid value, where 2.x skips the value. Only the keys that are read here are checked.
fn find_refused_v1_key(document: &Value) -> Option<&'static str> {
    let is_string_list = |value: &Value| value.as_array().is_some_and(|list| list.iter().all(Value::is_string));
    let rules = [
        ("compaction", &document["compaction"], document["compaction"].is_object()),
        ("compaction.auto", &document["compaction"]["auto"], document["compaction"]["auto"].is_boolean()),
        ("compaction.reserved", &document["compaction"]["reserved"], document["compaction"]["reserved"].is_u64()),
        ("instructions", &document["instructions"], is_string_list(&document["instructions"])),
        ("permissions", &document["permissions"], false),
    ];
    rules.into_iter().find(|(_, value, is_valid)| !value.is_null() && !is_valid).map(|(key, ..)| key)
}

/// To opencode, `50000.0` and `5e4` are integers.
fn normalize_integers(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(normalize_integers),
        Value::Number(number) => {
            if let Some(integer) = number.as_f64().filter(|&float| float == float as u64 as f64) {
                *number = (integer as u64).into();
            }
        }
        _ => {}
    }
}
