//! The title, evidence and remedy of each cache finding.

use super::breaks::{describe_location, get_setting_name};
use crate::advice::cache::{CacheOwner, CachePattern, CacheProblem, ExpiryRemedy};
use crate::analysis::Entry;
use crate::analysis::cache::CacheKind;
use crate::model::{Money, Source, SourceKind};
use crate::view::format::{self, format_money};
use crate::view::{ViewContext, capitalize_text};

pub fn describe_title(context: ViewContext, problem: &CacheProblem) -> String {
    let format_subject = |source: &Source| match source.kind {
        SourceKind::File => context.get_name_formatter().format_source(source),
        SourceKind::Unknown => "An unidentified source".to_owned(),
        SourceKind::Opencode => "opencode's own text".to_owned(),
        _ => capitalize_text(&context.get_name_formatter().format_source(source)),
    };
    let times = match problem.totals.occurrence_count {
        1 => "once".to_owned(),
        count => format::format_count(count, "time"),
    };
    match &problem.pattern {
        CachePattern::SourceChanges(source) => format!("{} broke the cache {times}", format_subject(source)),
        CachePattern::PluginTrims(source) => {
            format!("{} costs more in cache breaks than it saves", format_subject(source))
        }
        CachePattern::AgentSwitches => format!("Switching agents broke the cache {times}"),
        CachePattern::ModelSwitches => format!("Switching models broke the cache {times}"),
        CachePattern::SettingChanges(setting) => {
            format!("Changing the {} broke the cache {times}", get_setting_name(*setting))
        }
        CachePattern::Expiry(owner) => format!("The cache of {} expired {times}", owner.model),
        CachePattern::Unused(owner) => format!("{} does not use its cache", owner.model),
        CachePattern::ProviderMisses(owner) => {
            format!("Provider {} missed the cache of {} {times}", owner.provider, owner.model)
        }
        CachePattern::UnknownCause => format!("The cache broke {times} with no recorded cause"),
    }
}

/// `entry` is the item of the latest break in this session.
pub fn describe_evidence(context: ViewContext, problem: &CacheProblem, entry: Option<&Entry>) -> String {
    let (totals, name_formatter) = (&problem.totals, context.get_name_formatter());
    let mut evidence = format!(
        "{} tokens were sent again in {}, most recently at {}.",
        format::format_tokens(totals.resent_tokens),
        format::format_count(totals.session_count, "session"),
        context.options.format_time(totals.last_time)
    );
    match (&problem.pattern, totals.frequent_read) {
        (CachePattern::PluginTrims(_), _) => {
            evidence += &format!(" What it removed saved {}.", format_money(totals.saved_cost));
        }
        (CachePattern::Unused(_), _) => {
            let requests = format::format_count(totals.occurrence_count, "request");
            evidence +=
                &format!(" The provider reported no cached token for {requests} that closely followed another.");
        }
        (CachePattern::ProviderMisses(_), _) => {
            evidence += " The requests were unchanged, and within the cache's lifetime."
        }
        (CachePattern::UnknownCause, Some((break_count, read_tokens))) => {
            let location = entry.map(|entry| format!(", {}", describe_location(name_formatter, &entry.item)));
            evidence += &format!(
                " In one session, {break_count} reads stopped at {} tokens{}: something after that point keeps changing.",
                format::format_integer(read_tokens),
                location.unwrap_or_default()
            );
        }
        _ => {}
    }
    evidence
}

pub fn describe_remedy(problem: &CacheProblem) -> String {
    let remedy = match &problem.pattern {
        CachePattern::SourceChanges(source) => match source.kind {
            SourceKind::File | SourceKind::Skill => "Edit it between sessions, not during one",
            SourceKind::Mcp => "Keep the server connected with the same tools through a session, or turn it off",
            SourceKind::Opencode => "`context-view diff` at a break shows the text that changed",
            _ => "Keep its text the same through a session, or remove it",
        },
        CachePattern::PluginTrims(_) => "Set it to remove more at once and less often, or remove it",
        CachePattern::AgentSwitches | CachePattern::ModelSwitches => {
            "Switch while the context is small, or right after /compact"
        }
        CachePattern::SettingChanges(_) => "Choose it at the start of a session, or right after /compact",
        CachePattern::Expiry(owner) => return describe_expiry_remedy(owner, problem.replay),
        CachePattern::Unused(owner) => return describe_caching_setup(owner),
        CachePattern::ProviderMisses(_) => {
            "If it is a gateway, pin one upstream provider: each has its own cache. Otherwise, report it to the provider"
        }
        CachePattern::UnknownCause => {
            "Run `context-view install` and restart opencode: a capture names the cause of each later break"
        }
    };
    remedy.to_owned()
}

fn describe_expiry_remedy(owner: &CacheOwner, replay: Option<(ExpiryRemedy, Money)>) -> String {
    const HABIT: &str = "Run /compact before a long pause, or start a new session after it";
    let CacheOwner { provider, model, controls, .. } = owner;
    let Some((remedy, saving)) = replay else { return HABIT.to_owned() };
    if saving.list_price <= 0.0 {
        return format!("With your pauses, keeping the cache longer would have cost more. {HABIT}");
    }
    let (name, setting) = match remedy {
        ExpiryRemedy::Warming => ("warming", "warming to true".to_owned()),
        ExpiryRemedy::HourLifetime => {
            let (key_path, value) = controls.format_hour_lifetime_entry(provider, model);
            ("a one-hour cache", format!("{key_path} to {value}"))
        }
    };
    format!(
        "With your pauses, {name} would have saved {} net. In your global opencode.json, set {setting}",
        format_money(saving)
    )
}

fn describe_caching_setup(CacheOwner { provider, kind, controls, .. }: &CacheOwner) -> String {
    match kind {
        CacheKind::Explicit => format!(
            r#"Claude caches only at the breakpoints that a request marks, and a gateway can drop them. If the gateway has Anthropic's API, set provider.{provider}.npm to "@ai-sdk/anthropic""#
        ),
        CacheKind::Automatic if let Some(key_path) = controls.format_cache_key_flag(provider) => format!(
            "In opencode.json, set {key_path} to true. If reads stay at 0, use a provider that caches this model"
        ),
        _ => format!("Turn on prompt caching at provider {provider}, or use a provider that caches this model"),
    }
}
