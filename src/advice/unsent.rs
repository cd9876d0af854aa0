//! Instruction files that exist and are not sent.

use super::{Finding, Problem, RuleContext};
use crate::model::{Source, SourceKind};
use crate::opencode::InstructionFile;

/// Texts are compared in phrases of up to this many words, so markup and line breaks make no difference.
const MAX_PHRASE_WORD_COUNT: usize = 8;
/// A shorter phrase can be in two unrelated texts.
const MIN_OVERLAP_WORD_COUNT: usize = 5;

pub(super) fn find_unsent_files(context: RuleContext) -> Vec<Finding> {
    let files = &context.project.instruction_files;
    if files.is_empty() {
        return Vec::new();
    }
    let prompt_entries = context.window.iter_injections().filter(|entry| entry.item.tool.is_none());
    let mut sent_text: String = prompt_entries.map(|entry| normalize_text(&entry.item.text)).collect();
    let mut findings = Vec::new();
    for InstructionFile { path, content } in files {
        let iter_lines = || content.lines().map(str::trim).filter(|line| !line.is_empty());
        // A CLAUDE.md often does no more than point to AGENTS.md.
        let is_pointer = iter_lines().count() <= 3 && content.contains("AGENTS.md");
        if is_pointer || context.window.iter_injections().any(|entry| entry.item.source.name.as_ref() == Some(path)) {
            continue;
        }
        let line_words: Vec<Vec<String>> =
            iter_lines().filter(|line| !line.starts_with('#')).map(split_words).collect();
        let phrases = line_words.iter().flat_map(|words| words.chunks(MAX_PHRASE_WORD_COUNT));
        let (sent, unsent): (Vec<_>, Vec<_>) = phrases.partition(|phrase| sent_text.contains(&join_words(phrase)));
        if unsent.is_empty() && (!sent.is_empty() || sent_text.contains(&normalize_text(content))) {
            continue;
        }
        let has_overlap = sent.len() > unsent.len() || sent.iter().any(|phrase| phrase.len() >= MIN_OVERLAP_WORD_COUNT);
        let source = Source::from_name(SourceKind::File, path);
        let snippet = context.snippets.add_instruction_file(path).filter(|_| !has_overlap);
        findings
            .push(Finding { snippet, ..Finding::new(Problem::UnsentInstructions { has_overlap }, &source, 0, &[]) });
        // The user may follow every finding, so later files are compared with this one too.
        sent_text += &normalize_text(content);
    }
    findings
}

fn split_words(text: &str) -> Vec<String> {
    let words = text.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// With a space at each end, so a substring match is a match of whole words.
fn join_words(words: &[String]) -> String {
    format!(" {} ", words.join(" "))
}

fn normalize_text(text: &str) -> String {
    join_words(&split_words(text))
}
