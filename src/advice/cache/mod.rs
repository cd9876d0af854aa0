//! Patterns in which the prompt cache fails, summed over the project's sessions.

mod replay;
mod summary;
#[cfg(test)]
mod tests;

pub use replay::ExpiryRemedy;
pub use summary::{CacheOwner, CachePattern, CacheSummary, PatternTotals};

use super::{Finding, Problem, RuleContext};
use crate::analysis::{CacheBreakCause, Entry};
use crate::model::{Money, Source, Tokens};

const MIN_BREAK_COUNT: usize = 2;
/// A single break of this list price, in dollars, is reported too.
const MIN_SINGLE_BREAK_PRICE: f64 = 1.0;
/// An implicit cache can miss several requests in a row.
const MIN_UNCACHED_REQUEST_COUNT: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct CacheProblem {
    pub pattern: CachePattern,
    pub totals: PatternTotals,
    /// For expiry, the best replayed remedy and its net saving, which is negative if it would have cost more.
    pub replay: Option<(ExpiryRemedy, Money)>,
}

impl CachePattern {
    /// The finding's name in JSON.
    pub fn get_id(&self) -> &'static str {
        match self {
            CachePattern::SourceChanges(_)
            | CachePattern::PluginTrims(_)
            | CachePattern::AgentSwitches
            | CachePattern::ModelSwitches
            | CachePattern::SettingChanges(_) => "cache_breaker",
            CachePattern::Expiry(_) => "cache_expired",
            CachePattern::Unused(_) => "cache_unused",
            CachePattern::ProviderMisses(_) | CachePattern::UnknownCause => "cache_unstable",
        }
    }
}

pub(super) fn find_cache_problems(context: RuleContext) -> Vec<Finding> {
    let history = &context.project.history;
    let build_finding = |(pattern, totals): (&CachePattern, &PatternTotals)| {
        let (source, replay) = match pattern {
            CachePattern::SourceChanges(source) | CachePattern::PluginTrims(source) => (source.clone(), None),
            CachePattern::UnknownCause => (Source::UNKNOWN, None),
            CachePattern::Expiry(owner) => {
                (Source::CONVERSATION, history.cache.replays.get(owner).and_then(replay::Replay::select_best_remedy))
            }
            _ => (Source::CONVERSATION, None),
        };
        let problem =
            Problem::Cache(Box::new(CacheProblem { pattern: pattern.clone(), totals: totals.clone(), replay }));
        let tokens = totals.resent_tokens / history.request_count.max(1) as Tokens;
        let finding = Finding::new(problem, &source, tokens, find_latest_entry(context, pattern, totals).as_slice());
        Finding { cost: Some(totals.cost).filter(|cost| cost.list_price > 0.0), ..finding }
    };
    let patterns = history.cache.patterns.iter();
    patterns.filter(|(pattern, totals)| is_significant(&history.cache, pattern, totals)).map(build_finding).collect()
}

fn is_significant(summary: &CacheSummary, pattern: &CachePattern, totals: &PatternTotals) -> bool {
    match pattern {
        // A later session that used the cache shows that the problem is solved.
        CachePattern::Unused(owner) => {
            totals.occurrence_count >= MIN_UNCACHED_REQUEST_COUNT
                && summary.last_use_times.get(owner).is_none_or(|&time| time < totals.last_time)
        }
        CachePattern::PluginTrims(_) if totals.saved_cost.list_price >= totals.cost.list_price => false,
        _ => totals.occurrence_count >= MIN_BREAK_COUNT || totals.cost.list_price >= MIN_SINGLE_BREAK_PRICE,
    }
}

/// The item of the pattern's latest break in this session.
fn find_latest_entry<'a>(
    context: RuleContext<'a>,
    pattern: &CachePattern,
    totals: &PatternTotals,
) -> Option<&'a Entry> {
    context.analysis.steps[..context.window.step.number].iter().rev().find_map(|step| {
        let cause = &step.cache_break.as_ref()?.cause;
        let is_other_read = matches!(cause, CacheBreakCause::Unknown(stop)
            if totals.frequent_read.is_none_or(|(_, read_tokens)| read_tokens != stop.read_tokens));
        cause.get_entry().filter(|_| !is_other_read && summary::select_pattern(step, cause).as_ref() == Some(pattern))
    })
}
