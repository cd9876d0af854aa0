//! Formats findings: title, evidence and remedy.

use super::{
    BOLD, MUTED, PLAIN, RenderOptions, Row, Span, Target, ViewContext, cache, capitalize_text, compaction_buffer,
    format, header, text,
};
use crate::advice::{
    Advice, Confidence, Exposure, Finding, MIN_CONFIDENT_REQUEST_COUNT, MIN_CONFIDENT_SESSION_COUNT, MIN_REQUEST_COUNT,
    Problem, Section,
};
use crate::analysis::Entry;
use crate::model::{ItemKind, SourceKind};
use crate::settings::ThemeKey;

const MAX_WIDTH: usize = 96;
const MAX_LISTED_ITEM_COUNT: usize = 4;

pub fn build_heading(context: ViewContext, advice: &Advice, width: usize) -> Vec<Row> {
    let options = context.options;
    let fields = match advice.findings.len() {
        0 => vec![Span::new("Nothing to remove", options.get_theme_style(ThemeKey::Success) | BOLD)],
        count => {
            vec![Span::new(format::format_count(count, "finding"), BOLD), Span::new("by tokens saved a request", MUTED)]
        }
    };
    let mut rows = options.join_fields(fields.into_iter().map(|field| vec![field]).collect(), width);
    if advice.has_too_few_requests {
        let note = format!(
            "Unused servers, tools and skills are named once this project has made {MIN_REQUEST_COUNT} requests."
        );
        rows.extend(options.wrap_paragraph(&note, MUTED, width));
    }
    rows.extend(header::build_diagnostic_rows(context, width));
    rows
}

pub fn build_rows(context: ViewContext, advice: &Advice, width: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    for finding in &advice.findings {
        let target = Some(Target::Finding(finding.get_key()));
        let finding_rows = build_finding_rows(context, finding, width.min(MAX_WIDTH)).into_iter();
        rows.extend(finding_rows.map(|row| Row { target: target.clone(), ..row }).chain([Row::new_blank()]));
    }
    rows.pop();
    rows
}

fn build_finding_rows(context: ViewContext, finding: &Finding, width: usize) -> Vec<Row> {
    let (options, FindingText { title, evidence, remedy }) =
        (context.options, FindingText::from_finding(context, finding));
    let size_text = if finding.tokens > 0 { options.format_estimate(finding.tokens) } else { String::new() };
    let color = options.get_theme_style(ThemeKey::Warning) | BOLD;
    let mut rows = options.wrap_with_prefix(Span::new(format!("{size_text:>6} "), color), &title, BOLD, width);
    let build_indent = || Span::from(if width > 56 { "       " } else { "  " });
    let cost = finding
        .cost
        .map(|cost| format!(" Cost so far: {}{}.", options.glyphs.approximately, format::format_money(cost)));
    rows.extend(options.wrap_with_prefix(build_indent(), &(evidence + &cost.unwrap_or_default()), MUTED, width));
    if finding.get_confidence() == Confidence::Low {
        rows.extend(options.wrap_with_prefix(
            build_indent(),
            &describe_low_confidence(finding),
            options.get_theme_style(ThemeKey::Warning),
            width,
        ));
    }
    rows.extend(options.wrap_with_prefix(build_indent(), &remedy, PLAIN, width));
    if let Some(snippet) = &finding.snippet {
        for line in
            wrap_json(&snippet.format_json(), width.saturating_sub(text::measure_width(&build_indent().content)))
        {
            rows.extend(options.wrap_with_prefix(
                build_indent(),
                &line,
                options.get_theme_style(ThemeKey::Accent),
                width,
            ));
        }
    }
    rows
}

/// Joins the lines of pretty-printed `json` up to `width`. A break at any space could fall inside a string.
fn wrap_json(json: &str, width: usize) -> Vec<String> {
    let mut rows: Vec<String> = Vec::new();
    for line in json.lines().map(str::trim) {
        match rows.last_mut() {
            Some(row) if text::measure_width(&*row) + text::measure_width(line) < width => *row += &format!(" {line}"),
            _ => rows.push(line.to_owned()),
        }
    }
    rows
}

fn describe_low_confidence(finding: &Finding) -> String {
    match finding.problem.get_exposure() {
        Some(_) => format!(
            "Low confidence until {MIN_CONFIDENT_SESSION_COUNT} sessions and {MIN_CONFIDENT_REQUEST_COUNT} requests."
        ),
        None => "Low confidence: this may be deliberate.".to_owned(),
    }
}

pub struct FindingText {
    pub title: String,
    pub evidence: String,
    pub remedy: String,
}

impl FindingText {
    pub fn from_finding(context: ViewContext, finding: &Finding) -> FindingText {
        let (title, evidence) = describe_problem(context, finding);
        let file = finding
            .snippet
            .as_ref()
            .map(|snippet| context.get_name_formatter().format_path(&snippet.file.to_string_lossy()));
        let remedy = match (describe_fix(finding), file) {
            (purpose, Some(file)) => format!("{purpose}, add to {file}:"),
            (remedy, None) => format!("{remedy}."),
        };
        FindingText { title, evidence, remedy }
    }
}

fn describe_problem(context: ViewContext, Finding { problem, source, entries, .. }: &Finding) -> (String, String) {
    let (options, name_formatter) = (context.options, context.get_name_formatter());
    let subject = if source.kind == SourceKind::File {
        name_formatter.format_source(source)
    } else {
        capitalize_text(&name_formatter.format_source(source))
    };
    let size = options.format_estimate(entries.iter().map(|entry| entry.tokens).sum());
    let format_requests = || format_entry_list(entries, |entry| entry.item.first_request.to_string(), options);
    match problem {
        Problem::UnusedServer(exposure) | Problem::UnusedSkill(exposure) => {
            (format!("{subject} was never used"), describe_exposure(exposure))
        }
        Problem::UnusedTools(exposure) => {
            let tools = format_entry_list(entries, |entry| entry.item.name.clone(), options);
            let title = format!(
                "{} of {} never used",
                format::format_count(entries.len(), "tool"),
                name_formatter.format_source(source)
            );
            (title, format!("{}: {}", tools, describe_exposure(exposure).to_lowercase()))
        }
        Problem::DuplicateSkill => {
            let locations = entries.iter().map(|entry| match &entry.item.kind {
                ItemKind::SkillListing { location } => {
                    format!("from {}", name_formatter.format_path(location.as_deref().unwrap_or("?")))
                }
                _ => format!("at request {}", entry.item.first_request),
            });
            let verb = if entries[0].item.kind == ItemKind::LoadedSkill { "Loaded" } else { "Listed" };
            let locations = locations.collect::<Vec<_>>().join(" and ");
            (format!("{subject} is sent {} times", entries.len()), format!("{verb} {locations}."))
        }
        Problem::DuplicateText(other_source) => (
            format!("{subject} repeats {}", name_formatter.format_source(other_source)),
            "The same lines are sent twice.".to_owned(),
        ),
        Problem::LargeInstructions(sections) => {
            let format_section = |&Section { first_line, last_line, tokens }: &Section| {
                format!("lines {first_line}-{last_line} {}", options.format_estimate(tokens))
            };
            let evidence = match sections.iter().map(format_section).collect::<Vec<_>>().join(", ") {
                section_list if section_list.is_empty() => "It is sent with every request.".to_owned(),
                section_list => format!("Its largest sections: {section_list}."),
            };
            (format!("{subject} is large, at {size}"), evidence)
        }
        Problem::UnsentInstructions { has_overlap } => {
            let extent = if *has_overlap { "has only part of" } else { "does not have" };
            (format!("{subject} is not sent"), format!("The file exists, and the request {extent} its text."))
        }
        Problem::RepeatedRead => (
            format!("{subject} was read {} times", entries.len()),
            format!("Every copy is still in the window, from requests {}.", format_requests()),
        ),
        Problem::LargeOutput => {
            let format_output = |entry: &Entry| {
                format!(
                    "{} {} since request {}",
                    name_formatter.format_short_name(&entry.item),
                    options.format_estimate(entry.tokens),
                    entry.item.first_request
                )
            };
            let title = format!("{} still in the window", format::format_count(entries.len(), "huge tool result"));
            (title, format!("{}.", format_entry_list(entries, format_output, options)))
        }
        Problem::Cache(problem) => (
            cache::findings::describe_title(context, problem),
            cache::findings::describe_evidence(context, problem, entries.first()),
        ),
        Problem::EarlyCompaction { recommended_threshold } => {
            let limits = &context.window.limits;
            let [compaction_point, window] =
                [limits.compacts_at, limits.window].map(|size| format::format_limit(size.unwrap_or(0)));
            let describe_input_limit = || format!("The model's input limit is {}.", format::format_limit(limits.base));
            (
                format!("Compaction fires at {compaction_point} of {window}"),
                recommended_threshold.map_or_else(describe_input_limit, |_| compaction_buffer::describe_rule(limits)),
            )
        }
    }
}

fn format_entry_list(entries: &[Entry], name: impl Fn(&Entry) -> String, options: &RenderOptions) -> String {
    let ellipsis = (entries.len() > MAX_LISTED_ITEM_COUNT).then(|| options.glyphs.ellipsis.to_owned());
    entries.iter().take(MAX_LISTED_ITEM_COUNT).map(name).chain(ellipsis).collect::<Vec<_>>().join(", ")
}

fn describe_exposure(
    &Exposure { session_count: sessions, request_count: requests, is_partial, .. }: &Exposure,
) -> String {
    let suffix = if is_partial { "; other sessions were not read" } else { "" };
    format!(
        "Sent with {} in {} of this project{suffix}.",
        format::format_count(requests, "request"),
        format::format_count(sessions, "session")
    )
}

/// The remedy's text. If the finding has a snippet, this is only the purpose clause that introduces it.
fn describe_fix(finding: &Finding) -> String {
    let has_snippet = finding.snippet.is_some();
    let is_loaded = finding.entries.first().is_some_and(|entry| entry.item.kind == ItemKind::LoadedSkill);
    let description = match &finding.problem {
        Problem::UnusedServer(_) | Problem::UnusedSkill(_) | Problem::LargeInstructions(_)
            if let (Some(plugin), false) = (&finding.source.via, has_snippet) =>
        {
            return format!("Turn it off in the settings of plugin {plugin}");
        }
        Problem::UnusedServer(_) if !has_snippet => "Turn it off in its entry in opencode.json",
        Problem::UnusedSkill(_) if !has_snippet => "Move its directory out of the skill directories",
        Problem::UnusedTools(_) if !has_snippet => "Turn that off in the settings of the plugin or server",
        Problem::UnusedServer(_) | Problem::UnusedSkill(_) => "To turn it off here",
        Problem::UnusedTools(_) => "To leave that out here",
        Problem::DuplicateSkill if has_snippet => "To keep only the first",
        Problem::DuplicateSkill if is_loaded => "/compact drops the copies",
        Problem::DuplicateSkill => "Delete or rename all but one of the directories",
        Problem::DuplicateText(_) => "Keep those lines in one place",
        Problem::LargeInstructions(sections) if sections.is_empty() => "Move what is seldom needed into a skill",
        Problem::LargeInstructions(_) => "Move those into skills, which load only when they are needed",
        Problem::UnsentInstructions { .. } if has_snippet => "To send it",
        Problem::UnsentInstructions { has_overlap: true } => "Move its other lines into a file that is sent",
        Problem::UnsentInstructions { .. } => "To send it, add it to `instructions` in your global opencode.json",
        Problem::RepeatedRead => "/compact or a new session drops the older copies",
        Problem::LargeOutput => "/compact drops old output. Next time, ask for less, or leave it to a subagent",
        Problem::Cache(problem) => return cache::findings::describe_remedy(problem),
        Problem::EarlyCompaction { recommended_threshold: Some(_) } if !has_snippet => "Lower or remove that setting",
        Problem::EarlyCompaction { recommended_threshold: Some(compaction_point) } => {
            return format!("To move it to {}", format::format_limit(*compaction_point));
        }
        Problem::EarlyCompaction { recommended_threshold: None } => {
            "If the provider takes more, raise limit.input in opencode.json"
        }
    };
    description.to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::wrap_json;

    #[test]
    fn wrapping_preserves_json() {
        let expected = json!({ "permission": { "skill *": { "release notes": "deny" } } });
        for width in 0..80 {
            let text = wrap_json(&format!("{expected:#}"), width).join("\n");
            assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), expected, "width {width}");
        }
    }
}
