//! Limits that make compaction start far below the size of the window.

use super::{Finding, Problem, RuleContext};
use crate::model::{Source, Tokens};
use crate::opencode::ReserveRule;
use crate::opencode::fixes::compute_recommended_limits;

/// Compaction is early below this percentage of the window.
const MIN_THRESHOLD_PERCENT: Tokens = 65;

pub(super) fn find_early_compaction(context: RuleContext) -> Option<Finding> {
    let limits = &context.window.limits;
    let (window, threshold) = limits.window.zip(limits.compacts_at)?;
    let recommended_limits = compute_recommended_limits(&context.window.step.settings);
    // A default reserve is the space that the reply needs: only a configured one can be lowered without harm.
    let is_configured = matches!(limits.reserve, ReserveRule::ReservedSetting | ReserveRule::BufferSetting(_));
    let is_early = is_configured && threshold * 100 < limits.base * MIN_THRESHOLD_PERCENT;
    let recommended_threshold = recommended_limits.compacts_at.filter(|&tokens| is_early && tokens > threshold);
    // A provider's own input limit can be two thirds of its window. Far less is probably a mistake in the config.
    if recommended_threshold.is_none() && !(limits.base_is_input_limit && threshold * 2 < window) {
        return None;
    }
    let finding = Finding::new(Problem::EarlyCompaction { recommended_threshold }, &Source::OPENCODE, 0, &[]);
    Some(Finding { snippet: recommended_threshold.and_then(|_| context.snippets.lower_reserve()), ..finding })
}
