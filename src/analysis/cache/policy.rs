//! How each model family's cache behaves, according to its provider's documentation.

use jiff::SignedDuration;

use crate::model::{Millis, Model, RequestSettings};

pub const MINUTE: Millis = 60_000;
pub const HOUR: Millis = 60 * MINUTE;
/// Claude's default, and the shortest lifetime of the large providers.
pub const MIN_LIFETIME: Millis = 5 * MINUTE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CacheKind {
    /// The request marks what to cache, and the next one reads all of it.
    Explicit,
    /// The provider caches the prompt in whole blocks, and may lag a few behind.
    Automatic,
    /// The provider extends the cached prefix only occasionally.
    Implicit,
}

impl CacheKind {
    pub fn from_model(model: &Model) -> CacheKind {
        match model.id.to_ascii_lowercase() {
            id if id.contains("claude") => CacheKind::Explicit,
            id if id.contains("gemini") => CacheKind::Implicit,
            _ => CacheKind::Automatic,
        }
    }
}

/// How long the provider keeps a prefix after the start of the last request that used it. `None` if undocumented.
pub fn get_cache_lifetime(settings: &RequestSettings) -> Option<Millis> {
    let requested = settings.cache_ttl.as_deref().and_then(parse_ttl);
    match CacheKind::from_model(&settings.model) {
        CacheKind::Explicit => requested.or(Some(MIN_LIFETIME)),
        CacheKind::Implicit => None,
        // Before GPT-5.5, the default depends on the organisation's data retention policy.
        CacheKind::Automatic => requested.or_else(|| match parse_gpt_version(&settings.model.id)? {
            (5, 5) => Some(24 * HOUR),
            version => (version > (5, 5)).then_some(30 * MINUTE),
        }),
    }
}

fn parse_ttl(ttl: &str) -> Option<Millis> {
    match ttl {
        "in_memory" | "in-memory" => Some(MIN_LIFETIME),
        _ => ttl.parse::<SignedDuration>().ok()?.as_millis().try_into().ok().filter(|&lifetime| lifetime > 0),
    }
}

/// `(5, 6)` for `openai/gpt-5.6-sol`.
fn parse_gpt_version(model_id: &str) -> Option<(u32, u32)> {
    let version = model_id.split_once("gpt-")?.1.split('-').next()?;
    let (major, minor) = version.split_once('.').unwrap_or((version, "0"));
    // Azure spells GPT-3.5 `gpt-35`.
    Some((major.parse().ok().filter(|&major| major != 35)?, minor.parse().ok()?))
}
