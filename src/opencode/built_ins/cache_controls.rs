//! The config keys with which each major version controls the provider's cache.

use crate::model::{Host, MajorVersion};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CacheControls {
    is_v1: bool,
}

impl CacheControls {
    pub fn from_host(host: &Host) -> CacheControls {
        CacheControls { is_v1: host.major_version == MajorVersion::V1 }
    }

    pub fn supports_warming(self) -> bool {
        !self.is_v1
    }

    /// The key path and the JSON value that ask Claude for a one-hour cache.
    pub fn format_hour_lifetime_entry(self, provider: &str, model: &str) -> (String, &'static str) {
        if self.is_v1 {
            (
                format!("provider.{provider}.models.{model}.options.cacheControl"),
                r#"{"type": "ephemeral", "ttl": "1h"}"#,
            )
        } else {
            (format!("provider.{provider}.options.cache.ttl"), r#""1h""#)
        }
    }

    /// The key path of the flag that sends a cache key. `None` on 2.x, which sends one by default.
    pub fn format_cache_key_flag(self, provider: &str) -> Option<String> {
        self.is_v1.then(|| format!("provider.{provider}.options.setCacheKey"))
    }
}
