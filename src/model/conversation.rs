//! A session with its requests and their parts.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Charge, ChargeKind, DegradedReason, Part, Request, RequestKind, Session, Tokens, Usage, Warning};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conversation {
    pub session: Session,
    pub origin: Origin,
    /// Why there is no current capture, when the origin is the database or an estimate.
    pub degraded: Option<DegradedReason>,
    /// Each distinct part once, in the order in which they first appear.
    pub parts: Vec<Arc<Part>>,
    pub requests: Vec<Request>,
    /// While an `/undo` is pending, the session with the undone requests. Only `search` and `show` read it.
    pub before_undo: Option<Arc<Conversation>>,
    /// Descendant sessions, at any depth.
    pub subagents: Vec<Session>,
    /// What was billed outside `requests`.
    pub charges: Vec<Charge>,
    pub uncaptured: UncapturedTotals,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    Capture,
    Database,
    Probe,
    Estimate,
}

/// Totals of the requests that the session made while the plugin was not recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UncapturedTotals {
    #[serde(rename = "requests")]
    pub request_count: usize,
    pub cost: f64,
}

/// The size of a session's context, as far as the provider has reported it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meter {
    Reported(Tokens),
    /// A compaction replaced the context after the last report.
    Compacted,
    Unknown,
}

impl Meter {
    /// The effect of one finished request. `None` if it leaves the meter unchanged.
    pub fn from_reply(kind: RequestKind, usage: Option<Usage>, failed: bool) -> Option<Meter> {
        match kind {
            RequestKind::Primary => {
                usage.map(|usage| usage.sum_total()).filter(|&total| total > 0).map(Meter::Reported)
            }
            // Its usage measures the context that it replaced.
            RequestKind::Compaction => (!failed).then_some(Meter::Compacted),
        }
    }

    pub fn get_tokens(self) -> Option<Tokens> {
        if let Meter::Reported(tokens) = self { Some(tokens) } else { None }
    }
}

impl Conversation {
    pub fn ends_with_compaction(&self) -> bool {
        self.get_meter() == Meter::Compacted
    }

    fn get_meter(&self) -> Meter {
        let meter = self.requests.iter().rev().find_map(|request| {
            request.reply.as_ref().and_then(|reply| Meter::from_reply(request.kind, reply.usage, reply.failed))
        });
        meter.unwrap_or(Meter::Unknown)
    }

    /// In dollars, with `charges`. Excludes subagents, and the requests that a fork copied.
    pub fn sum_cost(&self) -> Option<f64> {
        let requests = self.requests.iter().filter(|request| !request.inherited);
        let request_costs = requests.filter_map(|request| request.reply.as_ref()?.cost);
        let costs = request_costs.chain(self.charges.iter().filter_map(|charge| charge.cost));
        costs.filter(|cost| cost.is_finite()).reduce(|sum, cost| sum + cost).or(self.session.cost)
    }

    /// In dollars.
    pub fn sum_charges_by_kind(&self) -> BTreeMap<ChargeKind, f64> {
        let mut costs = BTreeMap::new();
        for charge in &self.charges {
            *costs.entry(charge.kind).or_default() += charge.cost.unwrap_or(0.0);
        }
        costs
    }

    /// `session`, with `used` and `cost` derived from the requests.
    pub fn summarize_session(&self) -> Session {
        Session { used: self.get_meter().get_tokens(), cost: self.sum_cost(), ..self.session.clone() }
    }
}
