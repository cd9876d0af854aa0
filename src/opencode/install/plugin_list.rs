//! Edits the `plugin` list in the text of a config file. Pure.
//!
//! Each edit inserts or deletes the entry's own characters and nothing else. A syntax tree's printer would reflow the
//! lines around it, and then removing the entry would not restore the original bytes.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, ensure};
use jsonc_parser::ast::{Array, Object, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::{Token, TokenAndRange};
use jsonc_parser::{CollectOptions, CommentCollectionStrategy};
use serde_json::json;

use crate::opencode::config_document::PARSE_OPTIONS;

/// Identifies the plugin's entry, whatever the form of its path.
pub const PLUGIN_DIRECTORY_NAME: &str = "0-context-view";
pub const PACKAGE_NAME: &str = "opencode-context-view";
const LIST_KEY: &str = "plugin";

/// The text with `entry` first in its list, and nowhere else.
pub fn insert_entry(text: &str, entry: &str) -> Result<String> {
    let document = Document::from_text(text)?;
    if document.list_entry_indices() == [0]
        && document.get_list().and_then(|list| get_entry_path(&list.elements[0])) == Some(entry)
    {
        return Ok(text.to_owned());
    }
    let cleared = remove_entry(text, true)?;
    let edited = Document::from_text(&cleared)?.insert_first_entry(entry);
    let mut expected = parse_value(&cleared)?;
    let other_entries = expected[LIST_KEY].as_array().cloned().unwrap_or_default();
    expected[LIST_KEY] = [json!(entry)].into_iter().chain(other_entries).collect();
    verify_edit(edited, &expected)
}

/// `text` without the plugin's entry. A list that becomes empty is removed too, unless `keep_list` is set.
pub fn remove_entry(text: &str, keep_list: bool) -> Result<String> {
    let mut text = text.to_owned();
    loop {
        let document = Document::from_text(&text)?;
        let (Some(list), Some(&index)) = (document.get_list(), document.list_entry_indices().first()) else {
            return Ok(text);
        };
        let mut expected = parse_value(&text)?;
        let has_only_entry = list.elements.len() == 1
            && !document.iter_comment_ranges().any(|comment| get_range(list).contains(&comment.start));
        let edited = match document.root.as_ref().and_then(|root| root.get(LIST_KEY)) {
            Some(property) if has_only_entry && !keep_list => {
                expected.as_object_mut().map(|root| root.remove(LIST_KEY));
                document.delete_member(get_range(property))
            }
            _ => {
                expected[LIST_KEY].as_array_mut().map(|entries| entries.remove(index));
                document.delete_member(get_range(&list.elements[index]))
            }
        };
        text = verify_edit(edited, &expected)?;
    }
}

pub fn has_list(text: &str) -> Result<bool> {
    Ok(Document::from_text(text)?.get_list().is_some())
}

/// Whether the 1.x or 2.x list has the npm package, at any version.
pub fn has_package(text: &str) -> bool {
    let Ok(Document { root: Some(root), .. }) = Document::from_text(text) else { return false };
    let entries =
        [LIST_KEY, "plugins"].into_iter().filter_map(|key| root.get_array(key)).flat_map(|list| &list.elements);
    entries.filter_map(get_entry_path).any(|name| name.split('@').next() == Some(PACKAGE_NAME))
}

/// The index of the plugin's entry in the list.
pub fn find_entry_index(text: &str) -> Result<Option<usize>> {
    Ok(Document::from_text(text)?.list_entry_indices().first().copied())
}

/// The other plugins at the end of the list that have no options.
pub fn list_trailing_plain_entries(text: &str) -> Result<Vec<String>> {
    let document = Document::from_text(text)?;
    let entries = document.get_list().map_or(&[][..], |list| &list.elements);
    let plain = entries.rsplit(|entry| entry.as_string_lit().is_none()).next().unwrap_or_default();
    Ok(plain.iter().filter_map(get_entry_path).filter(|path| !is_context_view_path(path)).map(str::to_owned).collect())
}

/// The `plugin` property with `entry` as its only element.
pub fn format_list_property(entry: &str) -> String {
    format!("{}: [{}]", json!(LIST_KEY), json!(entry))
}

fn verify_edit(edited: String, expected: &serde_json::Value) -> Result<String> {
    ensure!(
        parse_value(&edited).is_ok_and(|value| value == *expected),
        "the edit would change more than the plugin list"
    );
    Ok(edited)
}

fn parse_value(text: &str) -> Result<serde_json::Value> {
    let value: Option<_> =
        jsonc_parser::parse_to_serde_value(text, &PARSE_OPTIONS).context("a value in it is out of range")?;
    Ok(value.unwrap_or_else(|| json!({})))
}

/// An entry is a path, or a path and its options.
fn get_entry_path<'a>(entry: &'a Value) -> Option<&'a str> {
    let path = entry.as_array().and_then(|pair| pair.elements.first()).unwrap_or(entry);
    path.as_string_lit().map(|literal| &*literal.value)
}

fn is_context_view_path(path: &str) -> bool {
    path.trim_end_matches('/').rsplit('/').next() == Some(PLUGIN_DIRECTORY_NAME)
}

fn get_range(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}

struct Document<'a> {
    text: &'a str,
    /// `None` if the file has only whitespace and comments.
    root: Option<Object<'a>>,
    tokens: Vec<TokenAndRange<'a>>,
}

impl<'a> Document<'a> {
    fn from_text(text: &'a str) -> Result<Document<'a>> {
        let collect = CollectOptions { comments: CommentCollectionStrategy::AsTokens, tokens: true };
        // Only the position: the parser's message may quote a secret.
        let parsed = jsonc_parser::parse_to_ast(text, &collect, &PARSE_OPTIONS).map_err(|error| {
            anyhow!("it has a syntax error at line {}, column {}", error.line_display(), error.column_display())
        })?;
        let root = match parsed.value {
            Some(Value::Object(root)) => Some(root),
            None => None,
            Some(_) => return Err(anyhow!("it is not a JSON object")),
        };
        let lists: Vec<_> = root
            .iter()
            .flat_map(|root| &root.properties)
            .filter(|property| property.name.as_str() == LIST_KEY)
            .collect();
        ensure!(lists.len() <= 1, "it has \"{LIST_KEY}\" twice");
        ensure!(lists.iter().all(|list| list.value.as_array().is_some()), "its \"{LIST_KEY}\" is not a list");
        Ok(Document { text, root, tokens: parsed.tokens.unwrap_or_default() })
    }

    fn get_list(&self) -> Option<&Array<'a>> {
        self.root.as_ref()?.get_array(LIST_KEY)
    }

    fn list_entry_indices(&self) -> Vec<usize> {
        let entries = self.get_list().into_iter().flat_map(|list| list.elements.iter().enumerate());
        entries
            .filter(|(_, entry)| get_entry_path(entry).is_some_and(is_context_view_path))
            .map(|(index, _)| index)
            .collect()
    }

    fn iter_comment_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.tokens.iter().filter(|token| is_comment(token)).map(get_range)
    }

    fn iter_code_tokens(&self) -> impl Iterator<Item = &TokenAndRange<'a>> {
        self.tokens.iter().filter(|token| !is_comment(token))
    }

    fn find_token_before(&self, offset: usize) -> Option<&TokenAndRange<'a>> {
        self.iter_code_tokens().take_while(|token| token.end() <= offset).last()
    }

    fn find_token_after(&self, offset: usize) -> Option<&TokenAndRange<'a>> {
        self.iter_code_tokens().find(|token| token.start() >= offset)
    }

    fn insert_first_entry(&self, entry: &str) -> String {
        if let Some(list) = self.get_list() {
            let next_member = list.elements.first().map(Ranged::start);
            return self.insert_before(next_member, list.end() - 1, &json!(entry).to_string());
        }
        let Some(root) = &self.root else {
            let separator = if self.tokens.is_empty() || self.text.ends_with('\n') { "" } else { "\n" };
            return format!("{}{separator}{{\n  {}\n}}\n", self.text, format_list_property(entry));
        };
        let next_member =
            root.properties.iter().find(|property| property.name.as_str() != "$schema").or(root.properties.first());
        self.insert_before(next_member.map(Ranged::start), root.end() - 1, &format_list_property(entry))
    }

    /// Inserts `item` before the member at `next_member` and its comments, or else before `closing_bracket`. If that
    /// token starts a line, `item` gets a separate line.
    fn insert_before(&self, next_member: Option<usize>, closing_bracket: usize, item: &str) -> String {
        let next_offset = next_member.unwrap_or(closing_bracket);
        let gap = self.find_token_before(next_offset).map_or(0, Ranged::end)..next_offset;
        let is_in_comment = |offset: usize| self.iter_comment_ranges().any(|comment| comment.contains(&offset));
        let newline = gap.clone().find(|&offset| self.text.as_bytes()[offset] == b'\n' && !is_in_comment(offset));
        let (offset, addition) = match (newline, next_member) {
            (Some(newline), _) => {
                let line = &self.text[self.find_line_start(next_offset)..next_offset];
                let indent = &line[..line.len() - line.trim_start_matches([' ', '\t']).len()];
                let (extra_indent, comma) = if next_member.is_some() { ("", ",") } else { ("  ", "") };
                let ending = if self.text[..newline].ends_with('\r') { "\r\n" } else { "\n" };
                (newline + 1, format!("{indent}{extra_indent}{item}{comma}{ending}"))
            }
            (None, Some(next_member)) => (next_member, format!("{item}, ")),
            (None, None) => (closing_bracket, item.to_owned()),
        };
        [&self.text[..offset], &addition, &self.text[offset..]].concat()
    }

    /// Deletes a member with one comma, and its line if nothing else is on it.
    fn delete_member(&self, member: Range<usize>) -> String {
        let get_comma_offset =
            |token: Option<&TokenAndRange>| token.filter(|token| token.token == Token::Comma).map(Ranged::start);
        let mut comma = get_comma_offset(self.find_token_after(member.end))
            .or(get_comma_offset(self.find_token_before(member.start)));
        let mut deleted_range = member;
        if comma.take_if(|offset| *offset == deleted_range.end).is_some() {
            deleted_range.end += 1 + usize::from(self.text[deleted_range.end + 1..].starts_with(' '));
        }
        let line_end =
            self.text[deleted_range.end..].find('\n').map_or(self.text.len(), |offset| deleted_range.end + offset + 1);
        let line = self.find_line_start(deleted_range.start)..line_end;
        if self.text[line.start..deleted_range.start].trim().is_empty()
            && self.text[deleted_range.end..line.end].trim().is_empty()
        {
            deleted_range = line;
        }
        let remaining =
            self.text.char_indices().filter(|(offset, _)| !deleted_range.contains(offset) && comma != Some(*offset));
        remaining.map(|(_, character)| character).collect()
    }

    fn find_line_start(&self, offset: usize) -> usize {
        self.text[..offset].rfind('\n').map_or(0, |newline| newline + 1)
    }
}

fn is_comment(token: &TokenAndRange) -> bool {
    matches!(token.token, Token::CommentLine(_) | Token::CommentBlock(_))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const ENTRY: &str = "./plugin/0-context-view";

    fn insert_test_entry(text: &str) -> String {
        insert_entry(text, ENTRY).unwrap().replace(ENTRY, "US")
    }

    #[test]
    fn insertion_preserves_formatting() {
        assert_eq!(insert_test_entry(r#"{"plugin":["a"]}"#), r#"{"plugin":["US", "a"]}"#);
        assert_eq!(insert_test_entry("{}"), r#"{"plugin": ["US"]}"#);
        assert_eq!(insert_test_entry(""), "{\n  \"plugin\": [\"US\"]\n}\n");
        assert_eq!(
            insert_test_entry("{\r\n\t\"plugin\": [ // mine\r\n\t\t// about a\r\n\t\t\"a\",\r\n\t],\r\n}"),
            "{\r\n\t\"plugin\": [ // mine\r\n\t\t\"US\",\r\n\t\t// about a\r\n\t\t\"a\",\r\n\t],\r\n}"
        );
        assert_eq!(
            insert_test_entry("{\n    \"$schema\": \"s\",\n    \"model\": \"m\"\n}"),
            "{\n    \"$schema\": \"s\",\n    \"plugin\": [\"US\"],\n    \"model\": \"m\"\n}"
        );
    }

    #[test]
    fn an_existing_entry_moves_to_index_0() {
        let text = r#"{"plugin": ["a", ["file:///old/0-context-view/", {}], "b", "./plugin/0-context-view"]}"#;
        assert_eq!(parse_value(&insert_test_entry(text)).unwrap(), json!({ "plugin": ["US", "a", "b"] }));
    }

    #[test]
    fn invalid_files_are_rejected_without_quoting_their_content() {
        for text in [r#"{"a": SECRET}"#, "{'a': 1}", r#"{"a": 1 "b": 2}"#, "[]", r#"{"plugin": "SECRET"}"#] {
            assert!(!format!("{:#}", insert_entry(text, ENTRY).unwrap_err()).contains("SECRET"), "{text}");
        }
        assert!(insert_entry(r#"{"plugin": [], "plugin": []}"#, ENTRY).is_err());
    }

    /// Configs whose tokens have arbitrary whitespace and comments between them.
    fn generate_configs() -> impl Strategy<Value = String> {
        let templates = prop::sample::select(vec![
            "{ }",
            r#"{ "$schema" : "s" }"#,
            r#"{ "$schema" : "s" , "é" : { "plugin" : [ ] } , }"#,
            r#"{ "plugin" : [ ] }"#,
            r#"{ "a" : 1 , "plugin" : [ "x" , [ "y" , { } ] , ] }"#,
        ]);
        let gaps = prop::sample::select(vec!["", " ", "\n", "\r\n\t", "\n\n  ", " // ],é\n", "//\r\n", "/* ,\n */"]);
        (any::<bool>(), templates, prop::collection::vec((gaps.clone(), gaps), 24)).prop_map(|(bom, template, gaps)| {
            let tokens = template.split(' ').zip(gaps).map(|(token, (first, second))| [first, second, token].concat());
            bom.then(|| "\u{feff}".to_owned()).into_iter().chain(tokens).collect()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]
        #[test]
        fn removal_restores_the_original_text(text in generate_configs()) {
            let edited = insert_entry(&text, ENTRY).unwrap();
            prop_assert_eq!(find_entry_index(&edited).unwrap(), Some(0));
            prop_assert_eq!(&insert_entry(&edited, ENTRY).unwrap(), &edited);
            prop_assert_eq!(remove_entry(&edited, has_list(&text).unwrap()).unwrap(), text);
        }
    }
}
