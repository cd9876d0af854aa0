//! Instruction files that are too large.

use std::cmp::Reverse;

use super::{Finding, Problem, RuleContext, Section, cost, get_body};
use crate::analysis::{Entry, apportion_total};
use crate::model::{Category, Tokens};

const MIN_FILE_TOKENS: Tokens = 2_500;
const MAX_SECTION_COUNT: usize = 3;

pub(super) fn find_large_files(context: RuleContext) -> Vec<Finding> {
    context.window.iter_injections().filter_map(|entry| check_file_size(context, entry)).collect()
}

fn check_file_size(context: RuleContext, entry: &Entry) -> Option<Finding> {
    if entry.item.category != Category::Instructions || entry.tokens < MIN_FILE_TOKENS {
        return None;
    }
    let mut sections = split_sections(get_body(entry), entry.tokens);
    sections.sort_by_key(|section| Reverse(section.tokens));
    // At least one section stays. A file with a single section is reduced to `MIN_FILE_TOKENS`.
    sections.truncate(MAX_SECTION_COUNT.min(sections.len() - 1));
    let section_tokens: Tokens = sections.iter().map(|section| section.tokens).sum();
    let tokens = if sections.is_empty() { entry.tokens - MIN_FILE_TOKENS } else { section_tokens };
    let finding = Finding::new(Problem::LargeInstructions(sections), &entry.item.source, tokens, &[entry]);
    Some(Finding { cost: cost::compute_entry_cost(context, entry, tokens), ..finding })
}

/// Splits `text` at Markdown headings of level 1 and 2, and apportions `tokens` by length. Never empty.
fn split_sections(text: &str, tokens: Tokens) -> Vec<Section> {
    let mut sections = vec![Section { first_line: 1, last_line: 1, tokens: 0 }];
    let mut lengths = vec![0];
    let mut is_code = false;
    for (line, line_number) in text.lines().zip(1..) {
        is_code ^= line.trim_start().starts_with("```");
        if line_number > 1 && !is_code && (line.starts_with("# ") || line.starts_with("## ")) {
            sections.push(Section { first_line: line_number, last_line: line_number, tokens: 0 });
            lengths.push(0);
        }
        let index = sections.len() - 1;
        lengths[index] += line.len() as u64 + 1;
        // opencode may append blank lines, which the file does not have.
        if !line.trim().is_empty() {
            sections[index].last_line = line_number;
        }
    }
    sections.iter_mut().zip(apportion_total(tokens, &lengths)).for_each(|(section, tokens)| section.tokens = tokens);
    sections
}
