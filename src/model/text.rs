//! Shared, immutable content with a precomputed hash.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

/// A string that is cheap to clone, slice and compare.
#[derive(Clone)]
pub struct Text {
    buffer: Arc<String>,
    range: Range<usize>,
    hash: u64,
}

impl Text {
    /// Shares `buffer`. Panics if `range` is not on character boundaries.
    pub fn from_range(buffer: &Arc<String>, range: Range<usize>) -> Text {
        Text { hash: xxh3_64(buffer[range.clone()].as_bytes()), buffer: Arc::clone(buffer), range }
    }

    /// Shares the buffer of `self`. Panics if `range` is not on character boundaries.
    pub fn get_slice(&self, range: Range<usize>) -> Text {
        if range == (0..self.len()) {
            return self.clone();
        }
        let hash = xxh3_64(self[range.clone()].as_bytes());
        let start = self.range.start;
        Text { buffer: Arc::clone(&self.buffer), range: start + range.start..start + range.end, hash }
    }

    /// The same in every process and release: cached token counts are keyed by it.
    pub fn get_hash(&self) -> u64 {
        self.hash
    }
}

impl From<String> for Text {
    fn from(text: String) -> Text {
        Text { range: 0..text.len(), hash: xxh3_64(text.as_bytes()), buffer: Arc::new(text) }
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Text {
        Text::from(text.to_owned())
    }
}

impl Default for Text {
    fn default() -> Text {
        Text::from(String::new())
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.buffer[self.range.clone()]
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Text) -> bool {
        self.hash == other.hash && self.len() == other.len()
    }
}

impl Eq for Text {}

/// Shows only the length, so content cannot reach a log or a panic message.
impl fmt::Debug for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Text({} bytes)", self.len())
    }
}
