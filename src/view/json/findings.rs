//! The bodies of `advice` and `check`.

use serde_json::{Value, json};

use super::serialize_items;
use crate::advice::{Advice, Finding};
use crate::analysis::budget::{BudgetResult, BudgetScope, Contributor};
use crate::view::advice::FindingText;
use crate::view::{ViewContext, check};

pub fn serialize_advice(context: ViewContext, advice: &Advice) -> Value {
    let serialize_finding = |finding: &Finding| {
        let (FindingText { title, evidence, remedy }, snippet) =
            (FindingText::from_finding(context, finding), finding.snippet.as_ref());
        json!({
            "kind": finding.problem.get_id(),
            "confidence": finding.get_confidence(),
            "source": finding.source,
            "tokens": finding.tokens,
            "cost": finding.cost.map(|cost| cost.billed),
            "list_price": finding.cost.map(|cost| cost.list_price),
            "title": title,
            "evidence": evidence,
            "sessions": finding.problem.get_exposure().map(|exposure| exposure.session_count),
            "requests": finding.problem.get_exposure().map(|exposure| exposure.request_count),
            "fix": {
                "text": remedy,
                "file": snippet.map(|snippet| snippet.file.to_string_lossy()),
                "snippet": snippet.map(|snippet| snippet.format_json()),
            },
            "items": serialize_items(&finding.entries),
        })
    };
    json!({ "findings": advice.findings.iter().map(serialize_finding).collect::<Vec<_>>() })
}

pub fn serialize_check(results: &[BudgetResult]) -> Value {
    let serialize_contributor = |Contributor { source, tokens, growth }: &Contributor| json!({ "source": source, "tokens": tokens, "growth": growth });
    let serialize_result = |result: &BudgetResult| {
        json!({
            "kind": match result.scope {
                BudgetScope::Injections => "injections",
                BudgetScope::Category(_) => "category",
                BudgetScope::Source(_) => "source",
            },
            "name": check::get_name(&result.scope),
            "budget": result.budget,
            "tokens": result.tokens,
            "ok": !result.is_exceeded(),
            "sources": result.contributors.iter().map(serialize_contributor).collect::<Vec<_>>(),
        })
    };
    json!({
        "ok": !results.iter().any(BudgetResult::is_exceeded),
        "budgets": results.iter().map(serialize_result).collect::<Vec<_>>(),
    })
}
