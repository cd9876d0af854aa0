//! A Kalman filter for the relation between one model's token counts and o200k's.
//!
//! An item's size is a linear function of a few unknown rates, plus an independent error. A report measures the sum
//! of some items, and the residual is distributed among them in proportion to their variances.

use std::array;

use crate::model::{Category, Item, ItemKind, Model, TextFeatures, TokenRates, Tokens};
use crate::tokenizer::family::ModelFamily;
use crate::tokenizer::media::estimate_media_tokens;
use crate::tokenizer::priors::TokenPrior;

// The index of each field of `TokenRates` in a `Vector`. The tool overhead is tracked by the calibrator instead.
const BASE_RATE: usize = 0;
const DEFINITION_RATE: usize = 1;
const SCHEMA_RATE: usize = 2;
const TOOL_DATA_RATE: usize = 3;
const JOIN_RATE: usize = 4;
const DIGIT_RATE: usize = 5;
const NON_ASCII_RATE: usize = 6;
const MESSAGE_RATE: usize = 7;
const CALL_RATE: usize = 8;
const TOOL_RATE: usize = 9;
const RATE_COUNT: usize = 10;

const MIN_RATES: Vector = [0.4, -0.6, -0.8, -0.5, -0.2, -0.3, -0.5, 0.0, 0.0, 0.0];
const MAX_RATES: Vector = [2.5, 1.0, 1.0, 1.0, 2.0, 1.5, 3.0, 200.0, 200.0, 200.0];
const MAX_TOOL_OVERHEAD: f64 = 5_000.0;

type Vector = [f64; RATE_COUNT];

/// Tokenizers differ from o200k by less than this, whatever the content.
const PLAUSIBLE_RATIOS: std::ops::RangeInclusive<f64> = 0.55..=2.0;
/// In standard deviations. A larger residual updates the rates no more than this one.
const MAX_RESIDUAL: f64 = 3.0;
/// In standard deviations. The base rate's prior is widened until the first report's residual is this small.
const BASE_WIDENING_THRESHOLD: f64 = 1.5;
const MAX_BASE_DEVIATION: f64 = 0.2;
/// A tokenizer that splits more at punctuation has a smaller vocabulary, so it also splits more words.
const BASE_JOIN_CORRELATION: f64 = 0.5;
/// The relative standard deviation of a typical size, when all sections of the prompt are known.
const TYPICAL_SIZE_ERROR: f64 = 0.05;

#[derive(Clone, Debug)]
pub struct KalmanFilter {
    family: ModelFamily,
    pub prior: TokenPrior,
    rates: Vector,
    covariance: [Vector; RATE_COUNT],
    pub is_calibrated: bool,
}

/// The predicted token count of one item, or of the overhead.
#[derive(Clone, Copy, Debug, Default)]
pub struct Prediction {
    features: Vector,
    fixed: f64,
    variance: f64,
    kind: PredictionKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum PredictionKind {
    Text,
    Media,
    Unseen,
    #[default]
    Overhead,
}

impl Prediction {
    /// The framing of `message_count` more messages. `standard_deviation` covers all other overhead, in tokens.
    pub fn from_overhead(message_count: f64, standard_deviation: f64) -> Prediction {
        let mut prediction = Prediction {
            variance: message_count.abs() + standard_deviation * standard_deviation + 1.0,
            ..Prediction::default()
        };
        prediction.features[MESSAGE_RATE] = message_count;
        prediction
    }

    pub fn scale_by(self, copy_count: u32) -> Prediction {
        let copy_count = f64::from(copy_count);
        let (features, fixed) = (self.features.map(|value| value * copy_count), self.fixed * copy_count);
        Prediction { features, fixed, variance: self.variance * copy_count * copy_count, ..self }
    }
}

impl KalmanFilter {
    /// Starts from `learned_rates`, or else from the rates of the family of `model`.
    pub fn from_model(model: &Model, learned_rates: Option<TokenRates>) -> KalmanFilter {
        let family = ModelFamily::from_id(&model.id);
        let prior = TokenPrior::from_family(family);
        let means = learned_rates.unwrap_or(prior.means);
        let filter = KalmanFilter::from_prior(family, TokenPrior { means, ..prior });
        KalmanFilter { is_calibrated: learned_rates.is_some(), ..filter }
    }

    /// A filter with the same media rules, and the generic prior.
    pub fn to_generic(&self) -> KalmanFilter {
        KalmanFilter::from_prior(self.family, TokenPrior::GENERIC)
    }

    fn from_prior(family: ModelFamily, prior: TokenPrior) -> KalmanFilter {
        let deviations = to_vector(prior.deviations);
        let get_correlation = |indices| match indices {
            (BASE_RATE, JOIN_RATE) | (JOIN_RATE, BASE_RATE) => BASE_JOIN_CORRELATION,
            (row, column) => f64::from(row == column),
        };
        let covariance = array::from_fn(|row| {
            array::from_fn(|column| get_correlation((row, column)) * deviations[row] * deviations[column])
        });
        KalmanFilter { family, prior, rates: clamp_rates(to_vector(prior.means)), covariance, is_calibrated: false }
    }

    /// The expected tokens that are added once when a request has tools.
    pub fn get_tool_overhead(&self) -> f64 {
        self.prior.means.tool_overhead.clamp(0.0, MAX_TOOL_OVERHEAD)
    }

    /// The current rates times `factor`. They are rounded, so that JSON preserves them exactly.
    pub fn export_rates(&self, factor: f64, tool_overhead: f64) -> TokenRates {
        let [base, definition, schema, tool_data, join, digit, non_ascii, message, call, tool] =
            self.rates.map(|rate| (rate * factor * 1e4).round() / 1e4);
        let tool_overhead = tool_overhead.round();
        TokenRates { base, definition, schema, tool_data, join, digit, non_ascii, message, call, tool, tool_overhead }
    }

    /// `size` is the item's o200k count.
    pub fn predict_item(&self, item: &Item, size: Tokens, text_features: TextFeatures) -> Prediction {
        let size = size as f64;
        let mut features = [0.0; RATE_COUNT];
        features[BASE_RATE] = size;
        features[SCHEMA_RATE] = size * f64::from(item.get_schema_percent()) / 100.0;
        match (&item.kind, item.category) {
            (ItemKind::Media(media), _) => {
                return Prediction {
                    fixed: estimate_media_tokens(self.family, media) as f64,
                    kind: PredictionKind::Media,
                    ..Prediction::default()
                };
            }
            (ItemKind::Unseen, _) => {
                return Prediction {
                    fixed: compute_dot_product(&self.rates, &features).max(0.0),
                    variance: 100.0 * size * size,
                    kind: PredictionKind::Unseen,
                    ..Prediction::default()
                };
            }
            (ItemKind::Unknown, _) => return Prediction { kind: PredictionKind::Text, ..Prediction::default() },
            (ItemKind::Definition, _) => (features[DEFINITION_RATE], features[TOOL_RATE]) = (size, 1.0),
            (_, Category::ToolCalls | Category::ToolOutput) => features[TOOL_DATA_RATE] = size,
            _ => {}
        }
        [features[JOIN_RATE], features[DIGIT_RATE], features[NON_ASCII_RATE]] =
            [text_features.punctuation_joins, text_features.repeated_digits, text_features.non_ascii_characters]
                .map(f64::from);
        features[CALL_RATE] = f64::from(item.kind == ItemKind::Call);
        // The standard deviation of one text's count, as a fraction of its size.
        let relative_error = if self.prior.is_o200k { 0.002 } else { 0.015 };
        // The error is largest for the features on which tokenizers differ.
        let irregular_tokens = 5.0 * (features[JOIN_RATE] + features[DIGIT_RATE] + features[NON_ASCII_RATE]);
        let variance = (relative_error * (size + irregular_tokens)).powi(2) + 2.0 * relative_error * size;
        Prediction { features, fixed: 0.0, variance, kind: PredictionKind::Text }
    }

    /// The negative log-likelihood that `predictions` sum to `reported`, up to a constant.
    pub fn compute_loss(&self, predictions: &[Prediction], reported: f64) -> f64 {
        let residual = reported - predictions.iter().map(|prediction| self.compute_mean(prediction)).sum::<f64>();
        let (unseen, others): (Vec<Prediction>, Vec<_>) =
            predictions.iter().partition(|prediction| prediction.kind == PredictionKind::Unseen);
        let unseen_tokens: f64 = unseen.iter().map(|prediction| prediction.fixed).sum();
        let relative_deviation = self.prior.deviations.base.hypot(TYPICAL_SIZE_ERROR);
        let deviation = self.compute_deviation(&others).hypot(relative_deviation * unseen_tokens);
        if unseen.is_empty() {
            // As after `widen_base_prior`.
            let widened_deviation = if self.prior.is_o200k { 0.0 } else { residual.abs() / BASE_WIDENING_THRESHOLD };
            let deviation = deviation.max(widened_deviation);
            (residual / deviation).powi(2) / 2.0 + deviation.ln()
        } else {
            // Text that was not recorded can explain any excess, so only a deficit is evidence.
            (residual.min(0.0) / deviation).powi(2) / 2.0
        }
    }

    pub fn compute_mean(&self, prediction: &Prediction) -> f64 {
        prediction.fixed + compute_dot_product(&self.rates, &prediction.features)
    }

    /// The standard deviation of the sum of `predictions`.
    pub fn compute_deviation(&self, predictions: &[Prediction]) -> f64 {
        let media = predictions
            .iter()
            .filter(|prediction| prediction.kind == PredictionKind::Media)
            .map(|prediction| prediction.fixed * prediction.fixed);
        (self.compute_rate_variance(predictions).1
            + predictions.iter().map(|prediction| prediction.variance).chain(media).sum::<f64>())
        .sqrt()
    }

    /// Distributes `reported` among `predictions` and updates the rates. `None` if `reported` is implausible.
    ///
    /// Each share is clamped by its kind, so the shares may not sum to `reported`.
    pub fn distribute_total(&mut self, predictions: &[Prediction], reported: f64) -> Option<Vec<f64>> {
        let expected: Vec<f64> = predictions.iter().map(|prediction| self.compute_mean(prediction)).collect();
        let residual = reported - expected.iter().sum::<f64>();
        let mut variances: Vec<f64> =
            predictions.iter().map(|prediction| compute_item_variance(prediction, residual)).collect();
        if !self.is_calibrated {
            self.widen_base_prior(predictions, residual, variances.iter().sum());
        }
        let (cross_covariance, rate_variance) = self.compute_rate_variance(predictions);
        let mut variance = rate_variance + variances.iter().sum::<f64>();
        let missing_variance = (residual / MAX_RESIDUAL).powi(2) - variance;
        if missing_variance > 0.0 {
            // Atypical content is the likely cause, so the items' variance is inflated, which limits the rates' update.
            let sum_by_kind = |kind, get_value: &dyn Fn(usize) -> f64| -> f64 {
                (0..predictions.len()).filter(|&index| predictions[index].kind == kind).map(get_value).sum()
            };
            let text = sum_by_kind(PredictionKind::Text, &|index| expected[index]);
            let media = sum_by_kind(PredictionKind::Media, &|index| expected[index]);
            let is_plausible =
                text > 0.0 && PLAUSIBLE_RATIOS.contains(&((text + residual) / text)) || residual.abs() < 3.0 * media;
            let item_variance = sum_by_kind(PredictionKind::Text, &|index| variances[index])
                + sum_by_kind(PredictionKind::Media, &|index| variances[index]);
            if !is_plausible || item_variance <= 0.0 {
                return None;
            }
            for (variance, _) in variances
                .iter_mut()
                .zip(predictions)
                .filter(|(_, prediction)| prediction.kind != PredictionKind::Overhead)
            {
                *variance *= 1.0 + missing_variance / item_variance;
            }
            variance += missing_variance;
        }
        let gain = residual / variance;
        let compute_share = |((prediction, expected), variance): ((&Prediction, f64), f64)| {
            let share = expected + (compute_dot_product(&cross_covariance, &prediction.features) + variance) * gain;
            match prediction.kind {
                PredictionKind::Text => share.max(expected.min(1.0)).max(0.0),
                PredictionKind::Media => share.clamp(0.05 * expected, 5.0 * expected),
                PredictionKind::Unseen if expected == 0.0 => share.max(0.0),
                PredictionKind::Unseen => share.clamp(0.0, 1.25 * expected),
                PredictionKind::Overhead => share,
            }
        };
        let shares = predictions.iter().zip(expected).zip(variances).map(compute_share).collect();
        self.update_rates(&cross_covariance, gain, variance);
        Some(shares)
    }

    /// Most tokenizers count plain words as o200k does. A large first residual widens the base rate's prior.
    fn widen_base_prior(&mut self, predictions: &[Prediction], residual: f64, item_variance: f64) {
        let variance = self.compute_rate_variance(predictions).1 + item_variance;
        let missing_variance = (residual / BASE_WIDENING_THRESHOLD).powi(2) - variance;
        let size: f64 = predictions.iter().map(|prediction| prediction.features[BASE_RATE]).sum();
        if missing_variance > 0.0 && size > 0.0 && !self.prior.is_o200k {
            let base_variance = &mut self.covariance[BASE_RATE][BASE_RATE];
            *base_variance = (*base_variance + missing_variance / (size * size)).min(MAX_BASE_DEVIATION.powi(2));
        }
    }

    /// The covariance of the rates with the sum of `predictions`, and the variance that they contribute to it.
    fn compute_rate_variance(&self, predictions: &[Prediction]) -> (Vector, f64) {
        let total: Vector = array::from_fn(|rate| predictions.iter().map(|prediction| prediction.features[rate]).sum());
        let cross_covariance = self.covariance.map(|row| compute_dot_product(&row, &total));
        (cross_covariance, compute_dot_product(&cross_covariance, &total).max(0.0))
    }

    fn update_rates(&mut self, cross_covariance: &Vector, gain: f64, variance: f64) {
        self.rates = clamp_rates(array::from_fn(|index| self.rates[index] + cross_covariance[index] * gain));
        for row in 0..RATE_COUNT {
            for column in 0..RATE_COUNT {
                self.covariance[row][column] -= cross_covariance[row] * cross_covariance[column] / variance;
            }
        }
        self.is_calibrated = true;
    }
}

/// Most tokenizers count more than o200k, so a negative residual is attributed to media, a positive one to text.
fn compute_item_variance(prediction: &Prediction, residual: f64) -> f64 {
    match prediction.kind {
        PredictionKind::Media if residual < 0.0 => (5.0 * prediction.fixed).powi(2),
        PredictionKind::Media => (0.3 * prediction.fixed + 100.0).powi(2),
        // Its size is unknown, so it absorbs the whole residual.
        PredictionKind::Unseen if prediction.fixed == 0.0 && residual > 0.0 => 1e15,
        _ => prediction.variance,
    }
}

fn to_vector(rates: TokenRates) -> Vector {
    let TokenRates { base, definition, schema, tool_data, join, digit, non_ascii, message, call, tool, .. } = rates;
    [base, definition, schema, tool_data, join, digit, non_ascii, message, call, tool]
}

fn clamp_rates(rates: Vector) -> Vector {
    array::from_fn(|index| rates[index].clamp(MIN_RATES[index], MAX_RATES[index]))
}

fn compute_dot_product(first: &Vector, second: &Vector) -> f64 {
    first.iter().zip(second).map(|(first, second)| first * second).sum()
}
