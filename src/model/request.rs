//! One model request and its reply.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Millis, PartId, RequestSettings, Tokens};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub kind: RequestKind,
    pub time: Millis,
    pub settings: Arc<RequestSettings>,
    /// Turns the previous primary request's parts into this one's. A compaction has none.
    pub splices: Vec<Splice>,
    /// For a compaction, the unsent parts after the last reply, such as the output that triggered it.
    pub incoming: Vec<PartId>,
    /// `None` while it is in flight, and for a probe.
    pub reply: Option<Reply>,
    /// Copied by a fork, so its cost belongs to another session.
    pub inherited: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestKind {
    #[default]
    Primary,
    Compaction,
}

/// Replaces `remove` parts at index `at` with `insert`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Splice {
    pub at: usize,
    pub remove: usize,
    pub insert: Vec<PartId>,
}

impl Splice {
    /// The splices that turn `before` into `after`.
    pub fn diff_lists(before: &[PartId], after: &[PartId]) -> Vec<Splice> {
        let start = before.iter().zip(after).take_while(|(old_part, new_part)| old_part == new_part).count();
        let (before, after) = (&before[start..], &after[start..]);
        let mut first_indices: rustc_hash::FxHashMap<PartId, usize> = Default::default();
        for (index, &part) in before.iter().enumerate().rev() {
            first_indices.insert(part, index);
        }
        // Parts keep their order from request to request, so a greedy match is close to the shortest, and linear.
        let (mut splices, mut old_index, mut unmatched_start) = (Vec::new(), 0, 0);
        for new_index in 0..=after.len() {
            let matched = match after.get(new_index) {
                None => Some(before.len()),
                Some(part) if before.get(old_index) == Some(part) => Some(old_index),
                Some(part) => first_indices.get(part).copied().filter(|&index| index > old_index),
            };
            let Some(index) = matched else { continue };
            if index > old_index || new_index > unmatched_start {
                let insert = after[unmatched_start..new_index].to_vec();
                splices.push(Splice { at: start + unmatched_start, remove: index - old_index, insert });
            }
            (old_index, unmatched_start) = (index + 1, new_index + 1);
        }
        splices
    }

    /// Whether the removed range is within a list of `length` parts.
    pub fn is_in_bounds(&self, length: usize) -> bool {
        self.at.checked_add(self.remove).is_some_and(|end| end <= length)
    }

    /// Returns the removed parts. Panics unless [`Splice::is_in_bounds`], which the readers check.
    pub fn apply_to(&self, parts: &mut Vec<PartId>) -> Vec<PartId> {
        parts.splice(self.at..self.at + self.remove, self.insert.iter().copied()).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub time: Millis,
    /// opencode's id for the assistant or compaction message.
    pub message: Option<String>,
    /// For a compaction, the summary.
    #[serde(skip)]
    pub parts: Vec<PartId>,
    pub usage: Option<Usage>,
    pub cost: Option<f64>,
    pub failed: bool,
    pub trigger: Option<CompactionTrigger>,
    /// For a compaction, the id of the first message that stays in the context.
    #[serde(rename = "keeps")]
    pub first_kept_message: Option<String>,
}

/// The cause of a compaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CompactionTrigger {
    Auto,
    Overflow,
    Manual,
    #[serde(other)]
    Unknown,
}

/// Token counts as opencode reports them. No field includes another.
///
/// They are 32 bits wide, so that no sum of them can overflow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    pub input: u32,
    pub output: u32,
    pub reasoning: u32,
    pub cache_read: u32,
    pub cache_write: u32,
}

impl Usage {
    /// All input tokens, cached or not.
    pub fn sum_input(&self) -> Tokens {
        Tokens::from(self.input) + Tokens::from(self.cache_read) + Tokens::from(self.cache_write)
    }

    /// The total that opencode's context meter shows.
    pub fn sum_total(&self) -> Tokens {
        self.sum_input() + Tokens::from(self.output) + Tokens::from(self.reasoning)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn applying_diff_lists_reproduces_the_new_list(before in vec(0..12usize, 0..20), after in vec(0..12usize, 0..20)) {
            let mut parts = before.clone();
            for splice in Splice::diff_lists(&before, &after) {
                prop_assert!(splice.is_in_bounds(parts.len()));
                splice.apply_to(&mut parts);
            }
            prop_assert_eq!(parts, after);
        }
    }

    #[test]
    fn diff_lists_omits_unchanged_parts_between_changes() {
        let splices = Splice::diff_lists(&[1, 2, 3, 4], &[1, 9, 3, 4, 5]);
        assert_eq!(
            splices,
            [Splice { at: 1, remove: 1, insert: vec![9] }, Splice { at: 4, remove: 0, insert: vec![5] }]
        );
    }
}
