//! Infers from a model's reports which of its earlier reasoning it still counts.

/// What a provider counts of the latest reply's reasoning in the next request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    All,
    Visible,
    Nothing,
}

const RETENTIONS: [Retention; 3] = [Retention::All, Retention::Visible, Retention::Nothing];

/// The reasoning in the window, in tokens.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReasoningTokens {
    pub latest_visible: f64,
    pub latest_hidden: f64,
    /// All of it, when the user has just started a turn; otherwise `None`.
    pub before_new_turn: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RetentionDecision {
    pub retention: Retention,
    pub drops_earlier_turns: bool,
    pub dropped_tokens: f64,
}

/// The accumulated penalty of each hypothesis, in squared standard deviations.
#[derive(Clone, Debug)]
pub struct ReasoningHypotheses {
    /// A reply of this model has had more reasoning than it showed.
    pub hides_reasoning: bool,
    retention_penalties: [f64; 3],
    drop_penalties: [f64; 2],
}

/// Bounds a penalty, so that one unambiguous report can restore any hypothesis.
const MAX_PENALTY: f64 = 9.0;
const LOSS_SCALE: f64 = 25.0;

impl Default for ReasoningHypotheses {
    /// The prior: all reasoning that opencode sends is counted.
    fn default() -> ReasoningHypotheses {
        ReasoningHypotheses { hides_reasoning: false, retention_penalties: [0.0, 0.5, 3.0], drop_penalties: [0.0, 2.5] }
    }
}

impl ReasoningHypotheses {
    /// `residual` is the reported size minus the one expected with all reasoning kept. With no report it is `None`.
    pub fn select_hypothesis(
        &mut self,
        reasoning: ReasoningTokens,
        residual: Option<f64>,
        deviation: f64,
    ) -> RetentionDecision {
        let build_decision = |(retention_index, drop_index): (usize, usize)| {
            let earlier = reasoning.before_new_turn.filter(|_| drop_index == 1);
            let latest =
                [0.0, reasoning.latest_hidden, reasoning.latest_hidden + reasoning.latest_visible][retention_index];
            RetentionDecision {
                retention: RETENTIONS[retention_index],
                drops_earlier_turns: earlier.is_some(),
                dropped_tokens: earlier.unwrap_or(latest),
            }
        };
        let list_hypotheses =
            || (0..3).flat_map(|retention_index| (0..2).map(move |drop_index| (retention_index, drop_index)));
        // Below `deviation`, the penalties would accumulate only unrelated errors.
        let is_distinguishable =
            list_hypotheses().any(|hypothesis| build_decision(hypothesis).dropped_tokens > deviation);
        let compute_penalty = |hypothesis: (usize, usize)| {
            let loss = residual
                .filter(|_| is_distinguishable)
                .map_or(0.0, |residual| (residual + build_decision(hypothesis).dropped_tokens) / deviation);
            // A Cauchy loss, so that the nearest hypothesis is selected even when all residuals are large.
            let loss = LOSS_SCALE * (loss * loss / LOSS_SCALE).ln_1p();
            loss + self.retention_penalties[hypothesis.0] + self.drop_penalties[hypothesis.1]
        };
        let best = list_hypotheses()
            .min_by(|&left, &right| compute_penalty(left).total_cmp(&compute_penalty(right)))
            .unwrap_or_default();
        let compute_min_penalty = |predicate: &dyn Fn((usize, usize)) -> bool| {
            let minimum = list_hypotheses()
                .filter(|&hypothesis| predicate(hypothesis))
                .map(compute_penalty)
                .fold(f64::INFINITY, f64::min);
            (minimum - compute_penalty(best)).min(MAX_PENALTY)
        };
        *self = ReasoningHypotheses {
            hides_reasoning: self.hides_reasoning,
            retention_penalties: [0, 1, 2]
                .map(|retention_index| compute_min_penalty(&|hypothesis| hypothesis.0 == retention_index)),
            drop_penalties: [0, 1].map(|drop_index| compute_min_penalty(&|hypothesis| hypothesis.1 == drop_index)),
        };
        build_decision(best)
    }
}
