//! A change to one opencode config file, as key paths and values.

use std::path::PathBuf;

use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq)]
pub struct Snippet {
    pub file: PathBuf,
    /// In order. A new key goes after the existing keys of its object, because the last matching permission wins.
    pub edits: Vec<ConfigEdit>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ConfigEdit {
    pub key_path: Vec<String>,
    pub operation: EditOperation,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EditOperation {
    /// Sets the value. A parent in `key_path` that is not an object becomes one.
    Set(Value),
    /// Appends the value to an array.
    Append(Value),
}

impl ConfigEdit {
    pub(super) fn new(key_path: &[&str], operation: EditOperation) -> ConfigEdit {
        ConfigEdit { key_path: key_path.iter().map(|&key| key.to_owned()).collect(), operation }
    }
}

impl Snippet {
    /// The JSON to merge into `file`.
    pub fn format_json(&self) -> String {
        let mut document = json!({});
        for ConfigEdit { key_path, operation } in &self.edits {
            let target = key_path.iter().fold(&mut document, |parent, key| &mut parent[key]);
            match (operation, target) {
                (EditOperation::Set(value), target) => *target = value.clone(),
                (EditOperation::Append(value), Value::Array(values)) => values.push(value.clone()),
                (EditOperation::Append(value), target) => *target = json!([value]),
            }
        }
        format!("{document:#}")
    }
}
