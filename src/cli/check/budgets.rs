//! Parses budgets from flags and from the project's budget file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use toml::{Table, Value};

use crate::analysis::budget::{BudgetScope, Budgets};
use crate::model::{Category, Tokens};
use crate::opencode::Project;
use crate::platform::files;

pub const FILE_NAME: &str = ".context-budget.toml";

const TOP_LEVEL_KEYS: [&str; 2] = ["injections", "optional"];

#[derive(Debug, Default)]
pub struct BudgetFile {
    pub budgets: Budgets,
    /// The source budgets that may match nothing.
    pub optional_names: Vec<String>,
}

/// The nearest budget file at or above the project's directory.
pub fn find_file(project: &Project) -> Option<PathBuf> {
    project.list_ancestors().map(|directory| directory.join(FILE_NAME)).find(|file| file.exists())
}

/// Any invalid entry is an error, because a silently dropped budget would always pass.
pub fn read_file(file: &Path) -> Result<BudgetFile> {
    let budgets = files::read_text(file).map_err(Into::into).and_then(|text| parse_file(&text));
    budgets.with_context(|| format!("cannot use {}", file.display()))
}

fn parse_file(text: &str) -> Result<BudgetFile> {
    let (mut budgets, mut optional_names) = (Budgets::new(), Vec::new());
    let mut insert_budget = |scope: BudgetScope, name: &str, value: &Value| {
        ensure!(budgets.insert(scope, parse_size(name, value)?).is_none(), "{name:?} has two budgets");
        Ok(())
    };
    for (key, value) in text.parse::<Table>()? {
        let parse_scope: fn(&str) -> Result<BudgetScope> = match key.to_lowercase().as_str() {
            "injections" => {
                insert_budget(BudgetScope::Injections, &key, &value)?;
                continue;
            }
            "optional" => {
                let names: Vec<String> = value.try_into().context("optional must be an array of source names")?;
                optional_names.extend(names);
                continue;
            }
            "categories" => parse_category,
            "sources" => parse_source,
            _ => bail!("{key:?} is not a key: expected injections, optional, [categories] and [sources]"),
        };
        for (name, value) in value.as_table().with_context(|| format!("{key} must be a table: [{key}]"))? {
            // TOML puts every key that follows a table's header inside that table.
            let is_top_level_key = TOP_LEVEL_KEYS.contains(&name.to_lowercase().as_str());
            ensure!(!is_top_level_key, "{name} is a top-level key: move it above the first table");
            insert_budget(parse_scope(name)?, name, value)?;
        }
    }
    Ok(BudgetFile { budgets, optional_names })
}

fn parse_size(name: &str, value: &Value) -> Result<Tokens> {
    match value {
        Value::Table(_) => bail!("a name with a dot needs quotes, as in \"{name}.md\""),
        Value::String(text) => parse_tokens(text),
        other => parse_tokens(&other.to_string()),
    }
    .with_context(|| format!("the budget of {name}"))
}

/// `12000`, `12,000`, `12k`, `1.5M`.
pub fn parse_tokens(text: &str) -> Result<Tokens> {
    let lowercase = text.trim().to_lowercase();
    let (digits, multiplier) = match (lowercase.strip_suffix('k'), lowercase.strip_suffix('m')) {
        (Some(digits), _) => (digits.to_owned(), 1e3),
        (_, Some(digits)) => (digits.to_owned(), 1e6),
        _ => (lowercase.replace([',', '_'], ""), 1.0),
    };
    let number = digits.trim().parse::<f64>().ok().filter(|number| number.is_finite() && *number >= 0.0);
    let valid_number = number.filter(|number| multiplier > 1.0 || !digits.contains('.') && number.fract() == 0.0);
    valid_number
        .map(|number| (number * multiplier).round() as Tokens)
        .ok_or_else(|| anyhow!("{text:?} is not a size such as 12000 or 12k"))
}

pub fn parse_category(id: &str) -> Result<BudgetScope> {
    let format_ids = || Category::ALL.map(Category::get_id).join(", ");
    Category::from_id(id)
        .map(BudgetScope::Category)
        .ok_or_else(|| anyhow!("{id:?} is not a category: expected one of {}", format_ids()))
}

pub fn parse_source(name: &str) -> Result<BudgetScope> {
    Ok(BudgetScope::Source(name.trim().to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_separators_and_unit_suffixes() {
        let sizes = ["12000", "12,000", "12_000", "12k", " 12 K", "0.012M"].map(|text| parse_tokens(text).unwrap());
        assert_eq!(sizes, [12_000; 6]);
        for text in ["", "k", "-1", "12.000", "1,5k", "nan", "inf", "ten"] {
            assert!(parse_tokens(text).is_err(), "{text}");
        }
    }

    #[test]
    fn invalid_file_error_names_the_cause() {
        for (text, expected) in [
            ("injection = 5", "\"injection\" is not a key"),
            ("[categories]\nmcp = 5", "\"mcp\" is not a category"),
            ("[sources]\nAGENTS.md = 5", "needs quotes"),
            ("[sources]\ngithub = 5\nInjections = 5", "Injections is a top-level key"),
            ("[categories]\noptional = []", "optional is a top-level key"),
            ("[categories]\nskills = 5\nSkills = 9", "has two budgets"),
            ("optional = 5", "array of source names"),
            ("injections = true", "the budget of injections"),
        ] {
            assert!(format!("{:#}", parse_file(text).unwrap_err()).contains(expected), "{text}");
        }
    }
}
