//! The cache's failures over a set of sessions, summed by pattern.

use std::collections::BTreeMap;

use super::replay::Replay;
use crate::analysis::cache::{self, CacheKind, Setting};
use crate::analysis::{Analysis, CacheBreak, CacheBreakCause, Step};
use crate::model::{Millis, Money, RequestKind, RequestSettings, Source, Tokens};
use crate::opencode::built_ins::CacheControls;

/// The largest minimum that a provider sets for a cached prefix.
const MIN_CACHEABLE_TOKENS: Tokens = 4096;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CachePattern {
    /// The source changes its own items.
    SourceChanges(Source),
    /// The plugin removes items of other sources.
    PluginTrims(Source),
    AgentSwitches,
    ModelSwitches,
    SettingChanges(Setting),
    Expiry(CacheOwner),
    /// No request of a session used the cache.
    Unused(CacheOwner),
    ProviderMisses(CacheOwner),
    UnknownCause,
}

/// What decides a cache's behaviour, and the settings that change it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CacheOwner {
    pub provider: String,
    pub model: String,
    pub kind: CacheKind,
    pub controls: CacheControls,
}

impl CacheOwner {
    pub(super) fn from_settings(RequestSettings { model, host, .. }: &RequestSettings) -> CacheOwner {
        CacheOwner {
            provider: model.provider.clone(),
            model: model.id.clone(),
            kind: CacheKind::from_model(model),
            controls: CacheControls::from_host(host),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PatternTotals {
    /// Breaks, or for [`CachePattern::Unused`] requests.
    pub occurrence_count: usize,
    pub session_count: usize,
    pub resent_tokens: Tokens,
    pub cost: Money,
    /// For [`CachePattern::PluginTrims`], what the later requests did not pay for the removed tokens.
    pub saved_cost: Money,
    pub last_time: Millis,
    /// For [`CachePattern::UnknownCause`], the most frequent read of any one session, with its number of breaks.
    pub frequent_read: Option<(usize, Tokens)>,
}

impl PatternTotals {
    fn merge_totals(&mut self, other: &PatternTotals) {
        self.occurrence_count += other.occurrence_count;
        self.session_count += other.session_count;
        self.resent_tokens += other.resent_tokens;
        self.cost += other.cost;
        self.saved_cost += other.saved_cost;
        self.last_time = self.last_time.max(other.last_time);
        self.frequent_read = self.frequent_read.max(other.frequent_read);
    }
}

#[derive(Clone, Debug, Default)]
pub struct CacheSummary {
    pub(super) patterns: BTreeMap<CachePattern, PatternTotals>,
    pub(super) replays: BTreeMap<CacheOwner, Replay>,
    /// The time of the last request that read or wrote each cache.
    pub(super) last_use_times: BTreeMap<CacheOwner, Millis>,
}

impl CacheSummary {
    pub fn from_analysis(analysis: &Analysis) -> CacheSummary {
        let mut summary = CacheSummary::default();
        let requests = analysis.conversation.requests.iter().zip(&analysis.steps);
        let own_steps: Vec<&Step> = requests
            .filter(|(request, _)| !request.inherited && cache::get_reported_usage(request).is_some())
            .map(|(_, step)| step)
            .collect();
        for (index, step) in own_steps.iter().enumerate() {
            let owner = CacheOwner::from_settings(&step.settings);
            if step.usage.is_some_and(|usage| usage.cache_read > 0 || usage.cache_write > 0) {
                summary.last_use_times.insert(owner.clone(), step.time);
            }
            summary.replays.entry(owner).or_default().add_request(analysis, step, own_steps.get(index + 1).copied());
            if let Some(cache_break) = &step.cache_break {
                summary.add_break(analysis, step, cache_break);
            }
        }
        own_steps.array_windows().for_each(|&[previous, step]| summary.add_uncached_request(analysis, previous, step));
        summary.patterns.values_mut().for_each(|totals| totals.session_count = 1);
        summary
    }

    pub fn merge_summary(&mut self, other: &CacheSummary) {
        other.patterns.iter().for_each(|(pattern, totals)| self.add_totals(pattern.clone(), totals));
        for (owner, replay) in &other.replays {
            self.replays.entry(owner.clone()).or_default().merge_replay(replay);
        }
        for (owner, &time) in &other.last_use_times {
            self.last_use_times.entry(owner.clone()).and_modify(|last| *last = time.max(*last)).or_insert(time);
        }
    }

    fn add_totals(&mut self, pattern: CachePattern, totals: &PatternTotals) {
        self.patterns.entry(pattern).or_default().merge_totals(totals);
    }

    fn add_break(&mut self, analysis: &Analysis, step: &Step, cache_break: &CacheBreak) {
        let Some(pattern) = select_pattern(step, &cache_break.cause) else { return };
        let mut totals = PatternTotals {
            occurrence_count: 1,
            resent_tokens: cache_break.resent_tokens,
            cost: cache_break.extra_cost.unwrap_or_default(),
            last_time: step.time,
            ..PatternTotals::default()
        };
        match &cache_break.cause {
            CacheBreakCause::Trimmed(trim) => {
                // A compaction would have removed the tokens anyway.
                let later_steps = analysis.steps[step.number - 1..].iter();
                let request_count = later_steps.take_while(|step| step.kind == RequestKind::Primary).count();
                totals.saved_cost = trim.saved_cost.unwrap_or_default() * request_count as f64;
            }
            CacheBreakCause::Unknown(stop) if stop.break_count > 1 => {
                totals.frequent_read = Some((stop.break_count, stop.read_tokens));
            }
            _ => {}
        }
        self.add_totals(pattern, &totals);
    }

    /// Counts `step` if its model has a cached price, never used its cache, and could have read what `previous` sent.
    fn add_uncached_request(&mut self, analysis: &Analysis, previous: &Step, step: &Step) {
        let (Some(previous_usage), Some(usage)) = (previous.usage, step.usage) else { return };
        let (model, owner) = (&step.settings.model, CacheOwner::from_settings(&step.settings));
        let resent_tokens = previous_usage.sum_input().min(usage.sum_input());
        let is_repeat = previous.number + 1 == step.number
            && previous.settings.model.is_same(model)
            && step.time.saturating_sub(previous.time) <= cache::MIN_LIFETIME
            && resent_tokens >= MIN_CACHEABLE_TOKENS;
        let has_cached_price =
            model.get_rates(usage).is_some_and(|rates| 0.0 < rates.cache_read && rates.cache_read < rates.input);
        if !is_repeat || !has_cached_price || self.last_use_times.contains_key(&owner) {
            return;
        }
        let request = &analysis.conversation.requests[step.number - 1];
        let cost = cache::price_tokens(request, |rates| resent_tokens as f64 * (rates.input - rates.cache_read));
        let totals = PatternTotals {
            occurrence_count: 1,
            resent_tokens,
            cost: cost.unwrap_or_default(),
            last_time: step.time,
            ..PatternTotals::default()
        };
        self.add_totals(CachePattern::Unused(owner), &totals);
    }
}

/// `None` for a break that is the purpose of an action: a compaction, a revert, or opencode's pruning.
pub(super) fn select_pattern(step: &Step, cause: &CacheBreakCause) -> Option<CachePattern> {
    let get_owner = || CacheOwner::from_settings(&step.settings);
    Some(match cause {
        CacheBreakCause::Changed(..) => CachePattern::SourceChanges(cause.get_source()?.clone()),
        CacheBreakCause::Trimmed(trim) => CachePattern::PluginTrims(trim.plugin.clone()),
        CacheBreakCause::Expired(_) => CachePattern::Expiry(get_owner()),
        CacheBreakCause::Model => CachePattern::ModelSwitches,
        CacheBreakCause::Compaction => return None,
        CacheBreakCause::Agent { .. } => CachePattern::AgentSwitches,
        CacheBreakCause::Settings(change) => CachePattern::SettingChanges(change.setting),
        CacheBreakCause::Provider => CachePattern::ProviderMisses(get_owner()),
        CacheBreakCause::Unknown(_) => CachePattern::UnknownCause,
    })
}
