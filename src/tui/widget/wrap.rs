//! Wraps text from any byte offset, so that the cost depends on the screen size and not on the text length.

use std::ops::Range;

use memchr::{memchr, memrchr};
use unicode_segmentation::UnicodeSegmentation;

use crate::view::text;

/// Finding a row requires wrapping from the line's start, so longer lines are split at multiples of this size.
const CHUNK_SIZE: usize = 8 * 1024;

#[derive(Clone, Copy)]
pub struct WrappedText<'a> {
    pub text: &'a str,
    pub width: usize,
}

impl WrappedText<'_> {
    /// The contiguous byte ranges of the rows from `start`, including line endings.
    pub fn iter_rows(self, mut start: usize) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let row = (start < self.text.len()).then(|| start..self.find_row_end(start))?;
            start = row.end;
            Some(row)
        })
    }

    /// The start of the row that is `count` rows above the one containing `offset`.
    pub fn find_row_above(self, offset: usize, mut count: usize) -> usize {
        let mut offset = offset.min(self.text.len().saturating_sub(1));
        loop {
            let start = self.find_segment_start(offset);
            let rows: Vec<usize> =
                self.iter_rows(start).map(|row| row.start).take_while(|&row| row <= offset).collect();
            match rows.iter().rev().nth(count) {
                Some(&row) => return row,
                None if start == 0 => return 0,
                None => (offset, count) = (start - 1, count - rows.len()),
            }
        }
    }

    pub fn trim_line_ending(self, row: Range<usize>) -> Range<usize> {
        let row_text = &self.text[row.clone()];
        row.start..row.start + row_text.strip_suffix("\r\n").or(row_text.strip_suffix('\n')).unwrap_or(row_text).len()
    }

    /// The offset at which a long line is split at the start of chunk `chunk_index`, if any.
    fn find_split(self, chunk_index: usize) -> Option<usize> {
        let before = self.text.as_bytes().get(chunk_index.checked_sub(1)? * CHUNK_SIZE..=chunk_index * CHUNK_SIZE)?;
        memrchr(b'\n', before).is_none().then(|| self.text.floor_char_boundary(chunk_index * CHUNK_SIZE))
    }

    /// The last line start or split at or before `offset`.
    fn find_segment_start(self, offset: usize) -> usize {
        let chunk_index = offset / CHUNK_SIZE;
        let split = (chunk_index.saturating_sub(1)..=chunk_index + 1)
            .rev()
            .filter_map(|index| self.find_split(index))
            .find(|&index| index <= offset);
        let from = split.unwrap_or(0);
        memrchr(b'\n', &self.text.as_bytes()[from..offset]).map_or(from, |newline| from + newline + 1)
    }

    fn find_row_end(self, start: usize) -> usize {
        let chunk_index = start / CHUNK_SIZE;
        let split =
            (chunk_index + 1..=chunk_index + 2).filter_map(|index| self.find_split(index)).find(|&split| split > start);
        let remainder = &self.text[start..split.unwrap_or(self.text.len())];
        let line = memchr(b'\n', remainder.as_bytes()).map_or(remainder, |newline| &remainder[..=newline]);
        let (mut columns, mut after_space, mut has_word) = (0, None, false);
        for (offset, grapheme) in line.grapheme_indices(true).filter(|(_, grapheme)| !grapheme.ends_with('\n')) {
            columns += text::measure_width(&text::sanitize_text(grapheme));
            let is_space = grapheme == " ";
            // One trailing space may overflow, so that the next row does not start with it.
            if columns > self.width + usize::from(is_space) && offset > 0 {
                return start + after_space.unwrap_or(offset);
            }
            has_word |= !is_space;
            after_space = if is_space && has_word { Some(offset + 1) } else { after_space };
        }
        start + line.len()
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn wrap_rows(text: &str, width: usize) -> Vec<&str> {
        let wrapped = WrappedText { text, width };
        wrapped.iter_rows(0).map(|row| &text[wrapped.trim_line_ending(row)]).collect()
    }

    #[test]
    fn rows_break_at_spaces_and_line_ends() {
        assert_eq!(wrap_rows("one two three\r\n\n  indented", 7), ["one two ", "three", "", "  inden", "ted"]);
        assert_eq!(wrap_rows("日本語\x1b[0m", 5), ["日本", "語\x1b[", "0m"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn backward_and_forward_wrapping_agree(
            runs in vec((select(vec!["a", "é ", "日", "\n", "word word", "\u{301}"]), 1..4000usize), 1..8),
            width in 1..90usize,
            (from, count) in (any::<prop::sample::Index>(), 0..300usize),
        ) {
            let text: String = runs.iter().map(|(piece, times)| piece.repeat(*times)).collect();
            let wrapped = WrappedText { text: &text, width };
            let rows: Vec<_> = wrapped.iter_rows(0).collect();
            let from = from.index(rows.len());
            prop_assert_eq!(wrapped.find_row_above(rows[from].end - 1, count), rows[from.saturating_sub(count)].start);
        }
    }
}
