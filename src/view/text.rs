//! Sanitizes untrusted text, and truncates or wraps it to a column width.

use std::borrow::Cow;
use std::fmt::Write;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Exceeds what any real script needs. Bounds the work on a very long line, even one of combining marks.
const MAX_BYTES_PER_COLUMN: usize = 32;

/// Escapes terminal controls: ESC becomes `^[`, a bidirectional override `<U+202E>`, a tab four spaces.
pub fn sanitize_text(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut sanitized = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        match character {
            '\t' => sanitized.push_str("    "),
            '\0'..='\x1f' | '\x7f' => sanitized.extend(['^', char::from(character as u8 ^ 0x40)]),
            _ if is_unsafe(character) => write!(sanitized, "<U+{:04X}>", u32::from(character)).unwrap_or_default(),
            _ => sanitized.push(character),
        }
    }
    Cow::Owned(sanitized)
}

/// Like [`sanitize_text`], but preserves tabs, for printed content that may be reused.
pub fn sanitize_keeping_tabs(text: &str) -> String {
    text.split('\t').map(sanitize_text).collect::<Vec<_>>().join("\t")
}

/// Whether `character` is a control, a bidirectional formatting character or invisible.
pub(super) fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}')
}

/// The width of sanitized `text` in columns.
pub fn measure_width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.graphemes(true).map(measure_grapheme).sum() }
}

fn measure_grapheme(grapheme: &str) -> usize {
    // Terminals give the halfwidth katakana sound marks a cell each, and unicode-width gives them none.
    grapheme.width() + grapheme.matches(['\u{ff9e}', '\u{ff9f}']).count()
}

/// The byte length of the longest prefix of `graphemes` that fits in `width`.
fn measure_fitting_length<'a>(graphemes: impl Iterator<Item = &'a str>, mut width: usize) -> usize {
    let is_within_width =
        |grapheme: &&str| width.checked_sub(measure_grapheme(grapheme)).map(|remaining| width = remaining).is_some();
    graphemes.take_while(is_within_width).map(str::len).sum()
}

fn compute_byte_limit(width: usize) -> usize {
    width.saturating_add(1).saturating_mul(MAX_BYTES_PER_COLUMN)
}

/// The longest prefix of sanitized `text` that fits in `width`.
pub fn truncate_text(text: &str, width: usize) -> &str {
    let text = &text[..text.floor_char_boundary(compute_byte_limit(width))];
    &text[..measure_fitting_length(text.graphemes(true), width)]
}

/// Sanitizes `text` and keeps its start, appending `ellipsis` if truncated. Runs in O(`width`).
pub fn fit_start(text: &str, width: usize, ellipsis: &str) -> String {
    let start = &text[..text.floor_char_boundary(compute_byte_limit(width))];
    let sanitized = sanitize_text(start);
    if start.len() == text.len() && measure_width(&sanitized) <= width {
        return sanitized.into_owned();
    }
    let ellipsis = truncate_text(ellipsis, width);
    format!("{}{ellipsis}", truncate_text(&sanitized, width - measure_width(ellipsis)))
}

/// Like [`fit_start`], but keeps the end, which distinguishes paths.
pub fn fit_end(text: &str, width: usize, ellipsis: &str) -> String {
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(compute_byte_limit(width)))..];
    let sanitized = sanitize_text(end);
    if end.len() == text.len() && measure_width(&sanitized) <= width {
        return sanitized.into_owned();
    }
    let ellipsis = truncate_text(ellipsis, width);
    let suffix_length = measure_fitting_length(sanitized.graphemes(true).rev(), width - measure_width(ellipsis));
    format!("{ellipsis}{}", &sanitized[sanitized.len() - suffix_length..])
}

/// Sanitizes `text` and wraps it to `width`, preferably at spaces. Returns at least one line.
pub fn wrap_text(text: &str, width: usize) -> Vec<String> {
    let sanitized = sanitize_text(text);
    let (mut lines, mut remainder) = (Vec::new(), &*sanitized);
    loop {
        let prefix = truncate_text(remainder, width);
        if prefix.len() == remainder.len() {
            lines.push(remainder.to_owned());
            return lines;
        }
        let (line, next) = if remainder[prefix.len()..].starts_with(' ') {
            (prefix, prefix.len() + 1)
        } else if let Some(space) = prefix.rfind(' ').filter(|&space| !prefix[..space].trim().is_empty()) {
            (&prefix[..space], space + 1)
        } else if prefix.is_empty() {
            // The next grapheme is wider than `width`.
            (truncate_text("?", width), remainder.graphemes(true).next().map_or(remainder.len(), str::len))
        } else {
            (prefix, prefix.len())
        };
        lines.push(line.to_owned());
        remainder = &remainder[next..];
        if remainder.is_empty() {
            return lines;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_become_visible() {
        assert_eq!(sanitize_text("a\x1b[31mb\0\r\n\x7f"), "a^[[31mb^@^M^J^?");
        assert_eq!(sanitize_text("\u{9b}1m \u{202e}txt \u{e0041}"), "<U+009B>1m <U+202E>txt <U+E0041>");
        assert_eq!(sanitize_text("naïve 日本 👩‍💻"), "naïve 日本 👩‍💻");
    }

    #[test]
    fn truncation_respects_grapheme_boundaries() {
        assert_eq!(fit_start("日本語です", 6, "…"), "日本…");
        assert_eq!(fit_start("e\u{301}e\u{301}e\u{301}", 2, "…"), "e\u{301}…");
        assert_eq!(fit_start("abcdef", 2, "..."), "..");
        assert_eq!(fit_end("/home/dev/lib/AGENTS.md", 14, "…"), "…lib/AGENTS.md");
    }

    #[test]
    fn fitted_length_is_bounded() {
        assert_eq!(fit_start(&"\0".repeat(10_000_000), 5, "…"), "^@^@…");
        assert!(fit_start(&"\u{301}".repeat(1_000_000), 5, "…").len() < 300);
    }

    #[test]
    fn lines_break_at_spaces() {
        assert_eq!(wrap_text("one two three", 7), ["one two", "three"]);
        assert_eq!(wrap_text("one twothreefour", 7), ["one", "twothre", "efour"]);
        assert_eq!(wrap_text("日本", 1), ["?", "?"]);
        assert_eq!(wrap_text("", 4), [""]);
    }
}
