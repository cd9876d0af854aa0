//! The JSON bodies of the session commands.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Item, serialize_items};
use crate::analysis::{ChangedEntry, Compaction, Diff, EarlierMatch, Entry, SearchResults, Step};
use crate::model::{
    Category, Millis, Origin, Removal, RemovalCause, RequestKind, Session, TokenRates, Tokens, Warning,
};
use crate::view::{ViewContext, cache, diff};

/// The fields common to all session views, followed by those of `body`.
pub fn serialize_view<'a>(
    ViewContext { analysis, window, .. }: ViewContext<'a>,
    body: impl Serialize + 'a,
) -> impl Serialize + 'a {
    #[derive(Serialize)]
    struct View<'a, T> {
        warnings: &'a [Warning],
        source: Origin,
        degraded: Option<String>,
        session: Value,
        request: usize,
        #[serde(skip_serializing_if = "Option::is_none")]
        learned_rates: Option<TokenRates>,
        #[serde(flatten)]
        body: T,
    }
    let conversation = &analysis.conversation;
    let Session { id, title, parent, .. } = &conversation.session;
    View {
        warnings: &window.warnings,
        source: conversation.origin,
        degraded: conversation.degraded.as_ref().map(ToString::to_string),
        session: json!({ "id": (!id.is_empty()).then_some(id), "title": title, "parent": parent }),
        request: window.step.number,
        learned_rates: analysis.conversation.get_learned_rates(),
        body,
    }
}

pub fn serialize_usage(context: ViewContext) -> Value {
    let ViewContext { analysis, window, .. } = context;
    let (step, remaining) = (&window.step, window.limits.split_remaining(window.step.get_used_tokens()));
    let serialize_category =
        |((id, tokens), growth): ((Category, Tokens), i64)| json!({ "id": id, "tokens": tokens, "growth": growth });
    json!({
        "model": Some(&step.settings.model.id).filter(|id| !id.is_empty()),
        "agent": step.settings.agent,
        "window": window.limits.window,
        "compacts_at": window.limits.compacts_at,
        "used": step.get_used_tokens(),
        "estimated": step.is_estimated(),
        "removal": step.removal.as_ref().map(serialize_removal),
        "free": remaining.map(|(free, _)| free),
        "buffer": remaining.map(|(_, buffer)| buffer),
        "requests": analysis.steps.len(),
        "cache": cache::countdown::get_forecast(context).map(|forecast| json!({
            "expires": forecast.expiry_time,
            "cached_cost": forecast.cached_cost.map(|cost| cost.billed),
            "cached_list_price": forecast.cached_cost.map(|cost| cost.list_price),
            "expired_cost": forecast.expired_cost.map(|cost| cost.billed),
            "expired_list_price": forecast.expired_cost.map(|cost| cost.list_price),
        })),
        "categories": step.categories.iter().zip(step.growth).map(serialize_category).collect::<Vec<_>>(),
    })
}

pub fn serialize_list<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> impl Serialize {
    #[derive(Serialize)]
    struct List<'a> {
        items: Vec<Item<'a>>,
    }
    List { items: serialize_items(entries) }
}

pub fn serialize_search(results: &SearchResults) -> Value {
    let serialize_match = |EarlierMatch { entry, first_request, last_request }: &EarlierMatch| json!({ "item": Item::from(entry), "first_request": first_request, "last_request": last_request });
    let earlier: Vec<Value> = results.earlier.iter().map(serialize_match).collect();
    json!({ "items": serialize_items(&results.current), "earlier": earlier })
}

pub fn serialize_timeline(context: ViewContext<'_>) -> impl Serialize {
    #[derive(Serialize)]
    struct Timeline<'a> {
        cost: Option<f64>,
        charges: Vec<Value>,
        subagent_cost: Option<f64>,
        requests_left: Option<u64>,
        requests: Vec<Request<'a>>,
    }
    let analysis = context.analysis;
    let charges = analysis.conversation.sum_charges_by_kind();
    Timeline {
        cost: analysis.sum_cost(),
        charges: charges.into_iter().map(|(kind, cost)| json!({ "kind": kind, "cost": cost })).collect(),
        subagent_cost: analysis.sum_subagent_cost(),
        requests_left: analysis.estimate_requests_left(),
        requests: analysis.steps.iter().map(|step| Request::new(context, step)).collect(),
    }
}

#[derive(Serialize)]
struct Request<'a> {
    n: usize,
    kind: RequestKind,
    time: Millis,
    model: &'a str,
    input: Option<Tokens>,
    cache_read: Option<u32>,
    cache_write: Option<u32>,
    output: Option<u32>,
    reasoning: Option<u32>,
    cost: Option<f64>,
    used: Tokens,
    estimated: bool,
    growth: i64,
    largest: Option<Item<'a>>,
    pruned: Tokens,
    removal: Option<Value>,
    failed: bool,
    cache_break: Option<Value>,
}

impl<'a> Request<'a> {
    fn new(context: ViewContext, step: &'a Step) -> Request<'a> {
        let usage = step.usage.filter(|usage| usage.sum_total() > 0);
        Request {
            n: step.number,
            kind: step.kind,
            time: step.time,
            model: &step.settings.model.id,
            input: usage.map(|usage| usage.sum_input()),
            cache_read: usage.map(|usage| usage.cache_read),
            cache_write: usage.map(|usage| usage.cache_write),
            output: usage.map(|usage| usage.output),
            reasoning: usage.map(|usage| usage.reasoning),
            cost: step.cost,
            used: step.get_used_tokens(),
            estimated: step.is_estimated(),
            growth: step.sum_growth(),
            largest: step.largest_entry.as_ref().map(Item::from),
            pruned: step.pruned_tokens,
            removal: step.removal.as_ref().map(serialize_removal),
            failed: step.failed,
            cache_break: serialize_cache_break(context, step),
        }
    }
}

fn serialize_removal(removal: &Removal) -> Value {
    let (cause, tool, plugin) = match &removal.cause {
        RemovalCause::Tool { name, plugin } => ("tool", Some(name), plugin.as_ref()),
        RemovalCause::Truncation { .. } => ("truncation", None, None),
        RemovalCause::Unknown { .. } => ("unknown", None, None),
    };
    json!({
        "tokens": removal.tokens,
        "first_request": removal.first_request,
        "latest_request": removal.latest_request,
        "cause": cause,
        "tool": tool,
        "plugin": plugin,
    })
}

fn serialize_cache_break(context: ViewContext, step: &Step) -> Option<Value> {
    let cache_break = step.cache_break.as_ref()?;
    Some(json!({
        "cause": cache_break.cause.get_id(),
        "item": cache_break.cause.get_entry().map(Item::from),
        "source": cache_break.cause.get_source(),
        "lost_tokens": cache_break.lost_tokens,
        "resent_tokens": cache_break.resent_tokens,
        "extra_cost": cache_break.extra_cost.map(|cost| cost.billed),
        "extra_list_price": cache_break.extra_cost.map(|cost| cost.list_price),
        "previous": cache_break.previous_request,
        "text": cache::describe_break(context, step, cache_break),
    }))
}

pub fn serialize_diff(context: ViewContext, diff: &Diff, compaction: Option<&Compaction>, with_content: bool) -> Value {
    let serialize_with_fields = |entry: &Entry, extra_fields: &[(&str, Value)]| {
        let mut item = json!(Item::from(entry));
        extra_fields.iter().for_each(|(name, value)| item[name] = value.clone());
        item
    };
    let serialize_entry = |entry: &Entry| {
        serialize_with_fields(entry, with_content.then(|| ("content", json!(*entry.item.text))).as_slice())
    };
    let serialize_changed = |change: &ChangedEntry| {
        let mut extra_fields = vec![("before", json!(Item::from(&change.before)))];
        extra_fields.extend(with_content.then(|| ("lines", diff::format_unified_diff(change).into())));
        serialize_with_fields(&change.after, &extra_fields)
    };
    json!({
        "from": diff.from,
        "to": diff.to,
        "added": diff.added.iter().map(serialize_entry).collect::<Vec<_>>(),
        "removed": diff.removed.iter().map(serialize_entry).collect::<Vec<_>>(),
        "changed": diff.changed.iter().map(serialize_changed).collect::<Vec<_>>(),
        "cache_break": serialize_cache_break(context, &context.analysis.steps[diff.to - 1]),
        "compaction": compaction.map(|compaction| json!({
            "n": compaction.number,
            "trigger": compaction.trigger,
            "why": diff::describe_trigger(compaction, context.options),
            "before": compaction.tokens_before,
            "after": compaction.tokens_after,
            "estimated": compaction.after_is_estimated,
            "summary": serialize_items(&compaction.summary),
            "dropped": serialize_items(&compaction.dropped),
            "kept": serialize_items(&compaction.kept),
        })),
    })
}

pub fn serialize_sessions<'a>(sessions: impl Iterator<Item = &'a Session>, warnings: &'a [Warning]) -> impl Serialize {
    #[derive(Serialize)]
    struct Sessions<'a> {
        warnings: &'a [Warning],
        sessions: Vec<Summary<'a>>,
    }
    #[derive(Serialize)]
    struct Summary<'a> {
        id: &'a str,
        title: Option<&'a str>,
        parent: Option<&'a str>,
        used: Option<Tokens>,
        window: Option<Tokens>,
        model: Option<&'a str>,
        cost: Option<f64>,
        updated: Millis,
        background: bool,
        directory: std::borrow::Cow<'a, str>,
    }
    let serialize_summary = |session: &'a Session| Summary {
        id: &session.id,
        title: session.title.as_deref(),
        parent: session.parent.as_deref(),
        used: session.used,
        window: session.window,
        model: session.model.as_deref(),
        cost: session.cost,
        updated: session.updated,
        background: session.background,
        directory: session.directory.to_string_lossy(),
    };
    Sessions { warnings, sessions: sessions.map(serialize_summary).collect() }
}
