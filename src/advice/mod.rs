//! Findings, each with evidence and a fix. Each rule has a file, and is described in docs/advice.md.

pub mod cache;
mod cost;
mod duplicate_skill;
mod duplicate_text;
mod early_compaction;
mod history;
mod large_instructions;
mod large_output;
mod repeated_read;
#[cfg(test)]
mod tests;
mod unsent;
mod unused;

use std::cmp::Reverse;

pub use history::{Exposure, UsageHistory};

use crate::analysis::{Analysis, Entry, Window};
use crate::model::{Item, Money, Source, SourceKind, Tokens};
use crate::opencode::InstructionFile;
use crate::opencode::fixes::{ProjectConfig, Snippet, SnippetBuilder};

/// The evidence required for an "unused" finding.
pub const MIN_REQUEST_COUNT: usize = 5;
/// An "unused" finding has high confidence once it has both this many sessions and this many requests as evidence.
pub const MIN_CONFIDENT_SESSION_COUNT: usize = 3;
pub const MIN_CONFIDENT_REQUEST_COUNT: usize = 50;

/// The inputs that come from outside the session.
#[derive(Default)]
pub struct ProjectState {
    /// Of the project's sessions, this one included.
    pub history: UsageHistory,
    /// The instruction files that the project had when the request was made.
    pub instruction_files: Vec<InstructionFile>,
    pub config: ProjectConfig,
}

#[derive(Clone, Debug)]
pub struct Advice {
    /// The largest saving first.
    pub findings: Vec<Finding>,
    /// The project has made too few requests to call anything unused.
    pub has_too_few_requests: bool,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub problem: Problem,
    pub source: Source,
    /// Saved per request.
    pub tokens: Tokens,
    /// The cost of `tokens` so far.
    pub cost: Option<Money>,
    /// The affected items.
    pub entries: Vec<Entry>,
    pub snippet: Option<Snippet>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Confidence {
    Low,
    High,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Problem {
    UnusedServer(Exposure),
    /// Tools of a plugin, or of a server whose other tools are used.
    UnusedTools(Exposure),
    UnusedSkill(Exposure),
    DuplicateSkill,
    /// Its text is also sent by this other source.
    DuplicateText(Source),
    /// With its largest sections.
    LargeInstructions(Vec<Section>),
    UnsentInstructions {
        /// Part of its text is sent by another source.
        has_overlap: bool,
    },
    RepeatedRead,
    LargeOutput,
    Cache(Box<cache::CacheProblem>),
    /// `recommended_threshold` is the token count at which compaction starts once the snippet is applied.
    EarlyCompaction {
        recommended_threshold: Option<Tokens>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Section {
    /// Line numbers start at 1. A section has no heading text, because that is content.
    pub first_line: usize,
    pub last_line: usize,
    pub tokens: Tokens,
}

impl Problem {
    /// Its name in JSON.
    pub fn get_id(&self) -> &'static str {
        match self {
            Problem::UnusedServer(_) => "unused_mcp",
            Problem::UnusedTools(_) => "unused_tool",
            Problem::UnusedSkill(_) => "unused_skill",
            Problem::DuplicateSkill => "duplicate_skill",
            Problem::DuplicateText(_) => "duplicate_instructions",
            Problem::LargeInstructions(_) => "large_instructions",
            Problem::UnsentInstructions { .. } => "unsent_instructions",
            Problem::RepeatedRead => "repeated_read",
            Problem::LargeOutput => "large_output",
            Problem::Cache(problem) => problem.pattern.get_id(),
            Problem::EarlyCompaction { .. } => "early_compaction",
        }
    }

    pub fn get_exposure(&self) -> Option<Exposure> {
        match *self {
            Problem::UnusedServer(exposure) | Problem::UnusedTools(exposure) | Problem::UnusedSkill(exposure) => {
                Some(exposure)
            }
            _ => None,
        }
    }
}

impl Finding {
    fn new(problem: Problem, source: &Source, tokens: Tokens, entries: &[&Entry]) -> Finding {
        let entries = entries.iter().copied().cloned().collect();
        Finding { problem, source: source.clone(), tokens, cost: None, entries, snippet: None }
    }

    pub fn get_confidence(&self) -> Confidence {
        let may_be_deliberate =
            matches!(self.problem, Problem::UnsentInstructions { .. } | Problem::EarlyCompaction { .. });
        let lacks_evidence = self.problem.get_exposure().is_some_and(|exposure| {
            exposure.session_count < MIN_CONFIDENT_SESSION_COUNT || exposure.request_count < MIN_CONFIDENT_REQUEST_COUNT
        });
        if may_be_deliberate || lacks_evidence { Confidence::Low } else { Confidence::High }
    }

    /// Stable across requests.
    pub fn get_key(&self) -> String {
        if let Problem::Cache(problem) = &self.problem {
            return format!("{} {:?}", self.problem.get_id(), problem.pattern);
        }
        format!(
            "{} {:?} {:?}",
            self.problem.get_id(),
            self.source,
            self.entries.first().map(|entry| entry.item.identity)
        )
    }
}

/// The input of every rule.
#[derive(Clone, Copy)]
struct RuleContext<'a> {
    analysis: &'a Analysis,
    window: &'a Window,
    project: &'a ProjectState,
    snippets: &'a SnippetBuilder<'a>,
}

pub fn build_advice(analysis: &Analysis, window: &Window, project: &ProjectState) -> Advice {
    let injections = window.iter_injections().map(|entry| &*entry.item).collect();
    let snippets = SnippetBuilder { config: &project.config, settings: &window.step.settings, injections };
    let context = RuleContext { analysis, window, project, snippets: &snippets };
    let mut findings = unused::find_unused_sources(context);
    findings.extend(large_instructions::find_large_files(context));
    findings.extend(duplicate_text::find_duplicate_texts(context));
    findings.extend(duplicate_skill::find_duplicate_skills(context));
    findings.extend(unsent::find_unsent_files(context));
    let repeated_reads = repeated_read::find_repeated_reads(context);
    let large_outputs = large_output::find_large_outputs(context, &repeated_reads);
    findings.extend(repeated_reads.into_iter().chain(large_outputs));
    findings.extend(cache::find_cache_problems(context));
    findings.extend(early_compaction::find_early_compaction(context));
    findings.sort_by_key(|finding| Reverse(finding.tokens));
    Advice { findings, has_too_few_requests: project.history.request_count < MIN_REQUEST_COUNT }
}

fn sum_tokens(entries: &[&Entry]) -> Tokens {
    entries.iter().map(|entry| entry.tokens).sum()
}

fn list_items<'a>(entries: &[&'a Entry]) -> Vec<&'a Item> {
    entries.iter().map(|entry| &*entry.item).collect()
}

/// The text of `entry`, without the header line of an instruction file.
fn get_body(entry: &Entry) -> &str {
    let text = entry.item.text.trim_start();
    if entry.item.source.kind == SourceKind::File {
        text.split_once('\n').map_or("", |(_, get_body)| get_body)
    } else {
        text
    }
}
