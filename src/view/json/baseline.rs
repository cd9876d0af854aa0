//! The JSON body of `diff --baseline`.

use serde_json::{Value, json};

use super::{serialize_diff, serialize_view};
use crate::analysis::BaselineDiff;
use crate::view::ViewContext;

/// The fields of `diff`, with each side's totals.
pub fn serialize_baseline_diff(
    baseline: ViewContext,
    current: ViewContext,
    baseline_diff: &BaselineDiff,
    with_content: bool,
) -> Value {
    let serialize_side = |context: ViewContext, tokens| {
        let settings = &context.window.step.settings;
        let model = Some(&settings.model.id).filter(|id| !id.is_empty());
        json!({ "model": model, "agent": settings.agent, "tokens": tokens })
    };
    let mut body = serialize_diff(current, &baseline_diff.diff, None, with_content);
    // A cache break is a difference from the previous request, not from the baseline.
    body["cache_break"] = Value::Null;
    for (index, change) in baseline_diff.diff.changed.iter().enumerate() {
        body["changed"][index]["growth"] = change.compute_content_growth().into();
    }
    body["baseline"] = json!(serialize_view(baseline, serialize_side(baseline, baseline_diff.tokens_before)));
    body["current"] = serialize_side(current, baseline_diff.tokens_after);
    body["growth"] = baseline_diff.sum_growth().into();
    body["unchanged"] = baseline_diff.diff.kept.len().into();
    body["partial"] = baseline_diff.is_partial.into();
    body
}
