//! The JSON body of `search --all`, written while the search runs.

use std::cell::RefCell;

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::view::history_search::SearchTotals;

/// Consumes `sessions` during serialization. `totals` is read after that, so the iterator may update it.
pub fn serialize_history_search(
    sessions: impl Iterator<Item = Value>,
    totals: &RefCell<SearchTotals>,
) -> impl Serialize {
    #[derive(Serialize)]
    struct HistorySearch<'a, T> {
        sessions: T,
        #[serde(flatten)]
        totals: &'a RefCell<SearchTotals>,
    }
    HistorySearch { sessions: LazySequence(RefCell::new(sessions)), totals }
}

struct LazySequence<I>(RefCell<I>);

impl<I: Iterator<Item = Value>> Serialize for LazySequence<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&mut *self.0.borrow_mut())
    }
}
