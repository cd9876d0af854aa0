//! Describes a cache break and its cause.

use crate::analysis::cache::{ReadStop, Setting, SettingChange, Trim};
use crate::analysis::{CacheBreak, CacheBreakCause, ChangeKind, Step};
use crate::model::{Category, Item, ItemKind, SourceKind, Tokens};
use crate::view::format::{self, format_money};
use crate::view::{NameFormatter, ViewContext};

/// A request that shrinks by more than this has lost messages, and not only reasoning.
const MIN_SHRINK_PERCENT: Tokens = 20;

/// `Request 14 re-sent 19.5k tokens ($0.05 extra): plugin clock changed its text`
pub fn describe_break(context: ViewContext, step: &Step, cache_break: &CacheBreak) -> String {
    let extra = match cache_break.extra_cost {
        Some(cost) if cost.billed > 0.0 => format!(" ({} extra)", format_money(cost)),
        Some(cost) => format!(" ({})", format_money(cost)),
        None => String::new(),
    };
    let (resent, cause) =
        (format::format_tokens(cache_break.resent_tokens), describe_cause(context, step, cache_break));
    format!("Request {} re-sent {resent} tokens{extra}: {cause}", step.number)
}

pub fn describe_cause(context: ViewContext, step: &Step, cache_break: &CacheBreak) -> String {
    let name_formatter = context.get_name_formatter();
    match &cache_break.cause {
        CacheBreakCause::Changed(change, entry) => describe_change(name_formatter, *change, &entry.item),
        CacheBreakCause::Trimmed(trim) => describe_trim(context, trim),
        CacheBreakCause::Expired(idle) => format!("the cache expired after {} idle", format::format_duration(*idle)),
        CacheBreakCause::Model => "the model changed, and each has its own cache".to_owned(),
        CacheBreakCause::Compaction => "compaction replaced the conversation".to_owned(),
        CacheBreakCause::Agent { from, to } => format!("the agent changed from {from} to {to}"),
        CacheBreakCause::Settings(SettingChange { setting, from, to }) => {
            let [from, to] = [from, to].map(|value| value.as_deref().unwrap_or("default"));
            format!("the {} changed from {from} to {to}", get_setting_name(*setting))
        }
        CacheBreakCause::Provider => "the request was unchanged, and the provider missed its cache".to_owned(),
        CacheBreakCause::Unknown(stop) => {
            let previous_step = &context.analysis.steps[cache_break.previous_request - 1];
            describe_unknown_cause(name_formatter, stop, [previous_step, step])
        }
    }
}

pub(super) fn get_setting_name(setting: Setting) -> &'static str {
    match setting {
        Setting::Variant => "variant",
        Setting::Reasoning => "reasoning setting",
        Setting::Verbosity => "verbosity",
        Setting::Speed => "speed",
        Setting::ToolChoice => "tool choice",
    }
}

fn describe_trim(context: ViewContext, trim: &Trim) -> String {
    let name_formatter = context.get_name_formatter();
    let author = match trim.plugin.kind {
        SourceKind::Plugin => name_formatter.format_source(&trim.plugin),
        _ => "a plugin".to_owned(),
    };
    let mut subject = name_formatter.format_short_name(&trim.first_entry.item);
    if trim.item_count > 1 {
        subject += &format!(" and {}", format::format_count(trim.item_count - 1, "more item"));
    }
    if trim.saved_tokens == 0 {
        return format!("{author} rewrote {subject}, which saves nothing");
    }
    let saved_tokens = context.options.format_estimate(trim.saved_tokens);
    let saved_cost = trim.saved_cost.map(|cost| format!(" ({})", format_money(cost))).unwrap_or_default();
    format!("{author} removed {subject}, which saves {saved_tokens} tokens{saved_cost} on each request")
}

fn describe_unknown_cause(name_formatter: NameFormatter, stop: &ReadStop, steps: [&Step; 2]) -> String {
    let mut description = "cause unknown".to_owned();
    let [before, after] = steps.map(|step| step.usage.map_or(0, |usage| usage.sum_input()));
    if after * 100 < before * (100 - MIN_SHRINK_PERCENT) {
        description += &format!("; the request shrank by {}", format::format_tokens(before - after));
    }
    if stop.break_count > 1 {
        description += &format!(
            "; reads stopped at {} tokens {} times",
            format::format_integer(stop.read_tokens),
            stop.break_count
        );
        description
            .extend(stop.entry.as_ref().map(|entry| format!(", {}", describe_location(name_formatter, &entry.item))));
    }
    description
}

/// Item sizes are estimates, so the location is approximate.
pub(super) fn describe_location(name_formatter: NameFormatter, item: &Item) -> String {
    match item.source.kind {
        SourceKind::File | SourceKind::Skill => format!("near {}", name_formatter.format_source(&item.source)),
        _ if item.category == Category::Unattributed => "in the part that was not recorded".to_owned(),
        _ => format!("near \"{}\"", name_formatter.format_short_name(item)),
    }
}

fn describe_change(name_formatter: NameFormatter, change: ChangeKind, item: &Item) -> String {
    let verb = match change {
        ChangeKind::Edited => "changed",
        ChangeKind::Added => "added",
        ChangeKind::Removed => "removed",
        ChangeKind::Moved => "moved",
    };
    let passive = if change == ChangeKind::Edited { verb.to_owned() } else { format!("was {verb}") };
    let (author, name) = (name_formatter.format_source(&item.source), name_formatter.format_short_name(item));
    match item.source.kind {
        _ if item.kind == ItemKind::Pruned => format!("opencode pruned the output of {name}"),
        SourceKind::File | SourceKind::Skill => format!("{author} {passive}"),
        SourceKind::Conversation => format!("an earlier part of the conversation {passive} ({name})"),
        // A removed tool does not imply that its plugin or server made the change.
        _ if item.tool.is_some() => format!("the tool {name} of {author} {passive}"),
        SourceKind::Opencode => format!("opencode's \"{name}\" {passive}"),
        _ if item.category != Category::Extensions => format!("\"{name}\" of {author} {passive}"),
        _ if change == ChangeKind::Added => format!("{author} added text"),
        _ if change == ChangeKind::Edited => format!("{author} changed its text"),
        _ => format!("the text of {author} {passive}"),
    }
}
