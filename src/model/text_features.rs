//! The features of a text that explain most of the difference between tokenizers.

use serde::{Deserialize, Serialize};

/// A longer text is sampled, in slices spread evenly over it.
const SAMPLE_BYTES: usize = 8 * 1024;
const SLICE_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TextFeatures {
    /// Positions where o200k merges across punctuation and other tokenizers split, as in `a.b` or a `;` and its newline.
    /// A newline before indentation is not one: those tokenizers merge it with the indentation instead.
    #[serde(rename = "joins")]
    pub punctuation_joins: u32,
    /// Digits that follow a digit. o200k takes up to three at once, and many others one.
    #[serde(rename = "digits")]
    pub repeated_digits: u32,
    /// Characters outside ASCII.
    #[serde(rename = "wide")]
    pub non_ascii_characters: u32,
}

impl TextFeatures {
    pub fn from_text(text: &str) -> TextFeatures {
        let stride = text.len().div_ceil(SAMPLE_BYTES).max(1);
        let (mut sampled_bytes, mut joins, mut digits, mut non_ascii) = (0, 0, 0, 0);
        for start in (0..text.len()).step_by(SLICE_BYTES * stride) {
            let end = text.len().min(start + SLICE_BYTES);
            sampled_bytes += end - start;
            let window_start = start.saturating_sub(2);
            for (offset, &[first, middle, last]) in text.as_bytes()[window_start..end].array_windows().enumerate() {
                let is_punctuation = middle.is_ascii_punctuation();
                let ends_line = (is_punctuation | (middle == b'\n')) & (last == b'\n')
                    && !text.as_bytes()[window_start + offset + 3..].starts_with(b"  ");
                joins +=
                    u32::from(ends_line | first.is_ascii_alphanumeric() & is_punctuation & last.is_ascii_alphabetic());
                digits += u32::from(middle.is_ascii_digit() & last.is_ascii_digit());
                non_ascii += u32::from(last >= 0xC0);
            }
        }
        let extrapolate_count =
            |count: u32| (u64::from(count) * text.len() as u64 / sampled_bytes.max(1) as u64) as u32;
        TextFeatures {
            punctuation_joins: extrapolate_count(joins),
            repeated_digits: extrapolate_count(digits),
            non_ascii_characters: extrapolate_count(non_ascii),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_end_before_indentation_is_not_a_join() {
        assert_eq!(TextFeatures::from_text("if ready {\n  start;\n}").punctuation_joins, 1);
    }

    #[test]
    fn sampling_a_long_text_approximates_the_exact_counts() {
        let line = "let größe = shelf.get(2048);\n";
        assert_eq!(
            TextFeatures::from_text(line),
            TextFeatures { punctuation_joins: 2, repeated_digits: 3, non_ascii_characters: 2 }
        );
        let features = TextFeatures::from_text(&line.repeat(10_000));
        assert!(features.punctuation_joins.abs_diff(20_000) < 400);
        assert!(features.repeated_digits.abs_diff(30_000) < 600);
        assert!(features.non_ascii_characters.abs_diff(20_000) < 400);
    }
}
