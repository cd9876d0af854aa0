//! Selects the cause of a loss from the evidence.

use super::change::FirstChange;
use super::loss::{Loss, MIN_LOST_TOKENS};
use super::policy::{HOUR, MIN_LIFETIME};
use super::{CacheBreakCause, CacheKind, ReadStop, Setting, SettingChange, get_cache_lifetime};
use crate::model::{Category, Millis, RequestSettings, Tokens};

pub(super) struct Evidence<'a> {
    pub before: &'a RequestSettings,
    pub after: &'a RequestSettings,
    pub loss: Loss,
    pub read_tokens: Tokens,
    pub change: Option<FirstChange>,
    pub is_compacted: bool,
    pub idle_time: Millis,
    /// The longest idle time after which this model's cache was still read in full.
    pub longest_hit_idle_time: Millis,
    /// Whether the items of both requests were recorded and compared.
    pub is_captured: bool,
}

impl Evidence<'_> {
    /// `None` if the loss is only lag.
    pub fn select_cause(mut self) -> Option<CacheBreakCause> {
        let (before, after) = (self.before, self.after);
        if !after.model.is_same(&before.model) {
            return Some(CacheBreakCause::Model);
        }
        if self.is_compacted {
            return Some(CacheBreakCause::Compaction);
        }
        let change = self.change.take().filter(|change| self.is_sufficient(change));
        // A read that reaches the change shows that the cache was still there.
        let is_read_to_change =
            change.as_ref().is_some_and(|change| self.read_tokens > 0 && self.read_tokens >= change.prefix_tokens / 2);
        let is_fully_recorded = self.is_captured && before.options.is_some() && after.options.is_some();
        if !self.loss.may_be_lag && !is_read_to_change && self.idle_time > self.estimate_max_lifetime() {
            return Some(CacheBreakCause::Expired(self.idle_time));
        }
        // An agent or a setting changes opencode's own text and the tools, and not what a plugin writes.
        let is_plugin_change = change.as_ref().is_some_and(|change| {
            let item = &change.entry.item;
            item.category == Category::Extensions || change.trim.is_some() && item.tool.is_none()
        });
        let has_evidence = change.is_some() || !self.loss.may_be_lag;
        if let (Some(from), Some(to)) = (&before.agent, &after.agent)
            && from != to
            && has_evidence
            && !is_plugin_change
            && (change.is_some() || !self.is_captured)
        {
            return Some(CacheBreakCause::Agent { from: from.clone(), to: to.clone() });
        }
        // A setting invalidates the messages, so only a change before them takes precedence.
        let is_early_change = change.as_ref().is_some_and(|change| change.entry.item.category.is_injection());
        if let Some(setting) = find_setting_change(before, after).filter(|_| !self.loss.may_be_lag && !is_early_change)
        {
            return Some(CacheBreakCause::Settings(setting));
        }
        match change {
            Some(FirstChange { trim: Some(trim), .. }) => Some(CacheBreakCause::Trimmed(trim)),
            Some(FirstChange { kind, entry, .. }) => Some(CacheBreakCause::Changed(kind, entry)),
            None if self.loss.may_be_lag => None,
            None if is_fully_recorded && self.idle_time <= self.estimate_min_lifetime() => {
                Some(CacheBreakCause::Provider)
            }
            None if is_fully_recorded => Some(CacheBreakCause::Expired(self.idle_time)),
            None => {
                Some(CacheBreakCause::Unknown(ReadStop { read_tokens: self.read_tokens, break_count: 1, entry: None }))
            }
        }
    }

    /// Any change invalidates an explicit cache back to the previous breakpoint. Other caches lose only the suffix.
    fn is_sufficient(&self, change: &FirstChange) -> bool {
        let suffix_tokens = self.loss.expected_tokens.saturating_sub(change.prefix_tokens);
        CacheKind::from_model(&self.before.model) == CacheKind::Explicit
            || suffix_tokens > MIN_LOST_TOKENS.min(self.loss.lost_tokens / 2)
    }

    /// The idle time within which the cache should still be there.
    fn estimate_min_lifetime(&self) -> Millis {
        get_cache_lifetime(self.before).unwrap_or(MIN_LIFETIME.max(self.longest_hit_idle_time))
    }

    /// The idle time that is evidence of expiry on its own.
    fn estimate_max_lifetime(&self) -> Millis {
        match get_cache_lifetime(self.before) {
            Some(lifetime) if self.before.options.is_some() => lifetime,
            // The request may have asked for a longer lifetime than the default, which a late hit reveals.
            lifetime => lifetime.unwrap_or(HOUR).max(self.longest_hit_idle_time),
        }
    }
}

fn find_setting_change(before: &RequestSettings, after: &RequestSettings) -> Option<SettingChange> {
    let options = before.options.as_ref().zip(after.options.as_ref()).map(|(old, new)| {
        [
            (Setting::Reasoning, &old.reasoning, &new.reasoning),
            (Setting::ToolChoice, &old.tool_choice, &new.tool_choice),
            (Setting::Speed, &old.speed, &new.speed),
            (Setting::Verbosity, &old.verbosity, &new.verbosity),
        ]
    });
    // A capture that predates these fields has no variant, which is not a change to the default one.
    let variants = (before.options.is_some() == after.options.is_some()).then_some((
        Setting::Variant,
        &before.variant,
        &after.variant,
    ));
    let get_value = |value: &Option<String>| value.clone().filter(|value| value != "default");
    variants
        .into_iter()
        .chain(options.into_iter().flatten())
        .map(|(setting, from, to)| SettingChange { setting, from: get_value(from), to: get_value(to) })
        .find(|change| change.from != change.to)
}
