//! The window, and the threshold at which opencode compacts.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::{CompactionBuffer, Host, MajorVersion, RequestSettings, Tokens};

const DEFAULT_OUTPUT_CAP: u32 = 32_000;
static PERCENTAGE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[1-9][0-9]?(\.[0-9]+)?%$").unwrap());

#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    pub window: Option<Tokens>,
    /// `base` minus `reserved`. `None` if opencode does not compact automatically, or if a setting is unknown.
    pub compacts_at: Option<Tokens>,
    /// The limit that the reserve is taken from: the model's input limit or its window.
    pub base: Tokens,
    pub base_is_input_limit: bool,
    pub reserved: Tokens,
    pub reserve: ReserveRule,
    pub compared_size: ComparedSize,
}

/// The size that opencode compares with `compacts_at`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ComparedSize {
    LastReportedTotal,
    NextRequestEstimate,
}

/// The rule that determined `reserved`.
#[derive(Clone, Debug, PartialEq)]
pub enum ReserveRule {
    /// `compaction.auto` is false.
    TurnedOff,
    /// The model has no limit.
    NoLimit,
    /// A setting references this environment variable, whose value in opencode's process is unknown.
    UnknownVariable(String),
    /// 1.x with no input limit: the output limit, up to `cap`. `compaction.reserved` has no effect.
    Output { cap: u32 },
    /// 1.x with an input limit: the output limit, up to 20,000.
    OutputUnderInputLimit,
    /// 1.x: `compaction.reserved`.
    ReservedSetting,
    /// 2.x: 15%.
    Share,
    /// 2.x: 16,000, where 15% would be less.
    Floor,
    /// 2.x: `compaction.buffer`.
    BufferSetting(CompactionBuffer),
}

impl Limits {
    pub fn from_settings(settings: &RequestSettings) -> Limits {
        let limit = settings.model.limit;
        let (context, input) = (Tokens::from(limit.context), Tokens::from(limit.input));
        let base = match settings.host.major_version {
            MajorVersion::V1 if context == 0 => 0,
            MajorVersion::V1 if input > 0 => input,
            MajorVersion::V1 => context,
            MajorVersion::V2 if input > 0 && is_before_2_2(&settings.host) => input,
            MajorVersion::V2 => [input, context].into_iter().filter(|&limit| limit > 0).min().unwrap_or(0),
        };
        let (reserved, reserve) = match settings.host.major_version {
            _ if settings.compaction.auto == Some(false) => (0, ReserveRule::TurnedOff),
            _ if base == 0 => (0, ReserveRule::NoLimit),
            _ if let Some(name) = &settings.compaction.unset_variable => {
                (0, ReserveRule::UnknownVariable(name.clone()))
            }
            MajorVersion::V1 => compute_reserve_v1(settings),
            MajorVersion::V2 => compute_reserve_v2(settings, base),
        };
        let is_enabled =
            !matches!(reserve, ReserveRule::TurnedOff | ReserveRule::NoLimit | ReserveRule::UnknownVariable(_));
        Limits {
            window: settings.model.get_window(),
            compacts_at: is_enabled.then(|| base.saturating_sub(reserved)),
            base,
            base_is_input_limit: base != context && base == input,
            reserved,
            reserve,
            compared_size: match settings.host.major_version {
                MajorVersion::V1 => ComparedSize::LastReportedTotal,
                MajorVersion::V2 => ComparedSize::NextRequestEstimate,
            },
        }
    }

    /// The auto-compact buffer: the part of the window above the compaction threshold.
    pub fn get_buffer(&self) -> Tokens {
        self.window.zip(self.compacts_at).map_or(0, |(window, threshold)| window.saturating_sub(threshold))
    }

    /// The free space and the remaining buffer. With `used` they sum to the window, unless it has overflowed.
    pub fn split_remaining(&self, used: Tokens) -> Option<(Tokens, Tokens)> {
        let remaining = self.window?.saturating_sub(used);
        let buffer = self.get_buffer().min(remaining);
        Some((remaining - buffer, buffer))
    }
}

/// Whether `host` is 2.0 or 2.1. Development builds have the version 0.0.0, and count as the latest release.
pub(super) fn is_before_2_2(host: &Host) -> bool {
    host.version.as_deref().is_some_and(|version| version.starts_with("2.0.") || version.starts_with("2.1."))
}

/// 2.x skips an invalid value, so that the value from a file of lower precedence applies.
pub(super) fn is_valid_buffer(buffer: &CompactionBuffer, host: &Host) -> bool {
    match buffer {
        CompactionBuffer::Tokens(_) => true,
        CompactionBuffer::Text(text) => PERCENTAGE.is_match(text) && !is_before_2_2(host),
    }
}

fn compute_reserve_v1(settings: &RequestSettings) -> (Tokens, ReserveRule) {
    let limit = settings.model.limit;
    let cap = settings.compaction.output_cap.unwrap_or(DEFAULT_OUTPUT_CAP);
    let output = Tokens::from(if limit.output == 0 { cap } else { limit.output.min(cap) });
    match settings.compaction.reserved {
        _ if limit.input == 0 => (output, ReserveRule::Output { cap }),
        Some(reserved) => (reserved.into(), ReserveRule::ReservedSetting),
        None => (output.min(20_000), ReserveRule::OutputUnderInputLimit),
    }
}

fn compute_reserve_v2(settings: &RequestSettings, base: Tokens) -> (Tokens, ReserveRule) {
    let configured =
        settings.compaction.buffer.as_ref().filter(|buffer| is_valid_buffer(buffer, &settings.host)).and_then(
            |buffer| {
                let tokens = match buffer {
                    CompactionBuffer::Tokens(tokens) => Tokens::from(*tokens),
                    CompactionBuffer::Text(text) => {
                        (base as f64 * text.strip_suffix('%')?.parse::<f64>().ok()? / 100.0).round() as Tokens
                    }
                };
                (tokens < base || is_before_2_2(&settings.host))
                    .then(|| (tokens, ReserveRule::BufferSetting(buffer.clone())))
            },
        );
    let share = base * 15 / 100;
    configured.unwrap_or(if base >= 32_000 && share < 16_000 {
        (16_000, ReserveRule::Floor)
    } else {
        (share, ReserveRule::Share)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{CompactionSettings, Limit};

    fn compute_limits(
        major_version: MajorVersion,
        (context, input, output): (u32, u32, u32),
        compaction: &str,
    ) -> Limits {
        let mut settings = RequestSettings::default();
        settings.host.major_version = major_version;
        settings.model.limit = Limit { context, input, output };
        settings.compaction = serde_json::from_str::<CompactionSettings>(compaction).unwrap();
        Limits::from_settings(&settings)
    }

    #[test]
    fn compaction_threshold_follows_the_formula_of_each_major_version() {
        for (major_version, limit, compaction, expected) in [
            (MajorVersion::V1, (400_000, 272_000, 128_000), "{}", Some(252_000)),
            (MajorVersion::V1, (400_000, 272_000, 128_000), r#"{"reserved": 50000}"#, Some(222_000)),
            (MajorVersion::V1, (60_000, 0, 8_000), r#"{"reserved": 50000}"#, Some(52_000)),
            (MajorVersion::V1, (200_000, 0, 0), "{}", Some(168_000)),
            (MajorVersion::V1, (8_000, 0, 0), "{}", Some(0)),
            (MajorVersion::V1, (0, 100_000, 0), "{}", None),
            (MajorVersion::V1, (200_000, 0, 0), r#"{"auto": false}"#, None),
            (MajorVersion::V1, (200_000, 0, 64_000), r#"{"outputCap": 64000}"#, Some(136_000)),
            (MajorVersion::V1, (400_000, 272_000, 128_000), r#"{"outputCap": 8000}"#, Some(264_000)),
            (MajorVersion::V2, (131_072, 0, 0), r#"{"buffer": "15%"}"#, Some(111_411)),
            (MajorVersion::V2, (200_000, 0, 0), r#"{"buffer": "0.5%"}"#, Some(170_000)),
            (MajorVersion::V2, (200_000, 0, 0), r#"{"unsetVariable": "BUFFER"}"#, None),
            (MajorVersion::V2, (60_000, 0, 8_000), "{}", Some(44_000)),
            (MajorVersion::V2, (200_000, 0, 8_000), "{}", Some(170_000)),
            (MajorVersion::V2, (20_000, 0, 8_000), "{}", Some(17_000)),
            (MajorVersion::V2, (400_000, 272_000, 0), r#"{"buffer": "10%"}"#, Some(244_800)),
            (MajorVersion::V2, (200_000, 0, 0), r#"{"buffer": 5000}"#, Some(195_000)),
            (MajorVersion::V2, (200_000, 0, 0), r#"{"buffer": 200000}"#, Some(170_000)),
            (MajorVersion::V2, (200_000, 0, 0), r#"{"auto": false}"#, None),
            (MajorVersion::V2, (0, 0, 0), "{}", None),
        ] {
            assert_eq!(
                compute_limits(major_version, limit, compaction).compacts_at,
                expected,
                "{major_version:?} {limit:?} {compaction}"
            );
        }
    }

    #[test]
    fn split_remaining_excludes_the_buffer_from_free_space() {
        let limits = compute_limits(MajorVersion::V2, (200_000, 0, 0), r#"{"buffer": 77000}"#);
        assert_eq!(limits.split_remaining(53_000), Some((70_000, 77_000)));
        assert_eq!(limits.split_remaining(150_000), Some((0, 50_000)));
        assert_eq!(limits.split_remaining(250_000), Some((0, 0)));
    }
}
