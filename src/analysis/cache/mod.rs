//! Cache breaks: reads below what the provider's cache should have returned, and their causes. See docs/cache.md.

mod cause;
mod change;
mod detector;
mod forecast;
mod loss;
mod policy;
#[cfg(test)]
mod tests;

pub(super) use detector::BreakDetector;
pub use forecast::CacheForecast;
pub(super) use loss::{CacheReads, has_doubled_writes};
pub use loss::{get_reported_usage, price_tokens};
pub use policy::{CacheKind, HOUR, MIN_LIFETIME, MINUTE, get_cache_lifetime};

use super::Entry;
use crate::model::{Millis, Money, Source, SourceKind, Tokens};

#[derive(Clone, Debug)]
pub struct CacheBreak {
    pub cause: CacheBreakCause,
    /// The number of the request whose prefix was lost.
    pub previous_request: usize,
    /// The tokens that the cache should have returned and did not.
    pub lost_tokens: Tokens,
    /// The part of `lost_tokens` that this request sent again. It is smaller if the context shrank.
    pub resent_tokens: Tokens,
    /// The cost of `resent_tokens` above the cached price. `None` if the model has no price.
    pub extra_cost: Option<Money>,
}

#[derive(Clone, Debug)]
pub enum CacheBreakCause {
    /// The first item that differs, in the order in which providers cache.
    Changed(ChangeKind, Entry),
    /// A plugin removed or shortened items that an earlier request sent.
    Trimmed(Trim),
    /// The session was idle for this long.
    Expired(Millis),
    Model,
    Compaction,
    Agent {
        from: String,
        to: String,
    },
    Settings(SettingChange),
    /// A capture shows an unchanged prefix, sent within the cache's lifetime.
    Provider,
    /// The session source does not record the cause.
    Unknown(ReadStop),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Edited,
    Added,
    Removed,
    Moved,
}

#[derive(Clone, Debug)]
pub struct Trim {
    pub plugin: Source,
    /// The first affected item, as it was before.
    pub first_entry: Entry,
    pub item_count: usize,
    /// The affected items' tokens, less those of their replacements.
    pub saved_tokens: Tokens,
    /// The cached price of `saved_tokens` on one request.
    pub saved_cost: Option<Money>,
}

/// `from` and `to` are `None` for the default value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingChange {
    pub setting: Setting,
    pub from: Option<String>,
    pub to: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Setting {
    Variant,
    Reasoning,
    Verbosity,
    Speed,
    ToolChoice,
}

/// Where the read of an unexplained break stopped.
#[derive(Clone, Debug)]
pub struct ReadStop {
    pub read_tokens: Tokens,
    /// The unexplained breaks of the session so far that read exactly `read_tokens`, this one included.
    pub break_count: usize,
    /// The item at that offset, once the figure has repeated. The change is in it or after it.
    pub entry: Option<Entry>,
}

impl CacheBreakCause {
    /// Its name in JSON.
    pub fn get_id(&self) -> &'static str {
        match self {
            CacheBreakCause::Changed(..) | CacheBreakCause::Trimmed(_) => "changed",
            CacheBreakCause::Expired(_) => "expired",
            CacheBreakCause::Model => "model",
            CacheBreakCause::Compaction => "compaction",
            CacheBreakCause::Agent { .. } => "agent",
            CacheBreakCause::Settings(_) => "settings",
            CacheBreakCause::Provider => "provider",
            CacheBreakCause::Unknown(_) => "unknown",
        }
    }

    pub fn get_entry(&self) -> Option<&Entry> {
        match self {
            CacheBreakCause::Changed(_, entry) => Some(entry),
            CacheBreakCause::Trimmed(trim) => Some(&trim.first_entry),
            CacheBreakCause::Unknown(stop) => stop.entry.as_ref(),
            _ => None,
        }
    }

    /// The source that broke the cache. The conversation is not one: reverts and pruning change it on purpose.
    pub fn get_source(&self) -> Option<&Source> {
        match self {
            CacheBreakCause::Changed(_, entry) => {
                Some(&entry.item.source).filter(|source| source.kind != SourceKind::Conversation)
            }
            CacheBreakCause::Trimmed(trim) => Some(&trim.plugin),
            _ => None,
        }
    }
}
