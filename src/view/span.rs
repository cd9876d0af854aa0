//! Styled text, independent of the terminal library.

use std::borrow::Cow;

use super::{PLAIN, Style, text};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Span<'a> {
    pub content: Cow<'a, str>,
    pub style: Style,
}

impl<'a> Span<'a> {
    pub fn new(content: impl Into<Cow<'a, str>>, style: Style) -> Span<'a> {
        Span { content: content.into(), style }
    }

    pub fn merge_style(self, style: Style) -> Span<'a> {
        Span { style: self.style | style, ..self }
    }
}

impl<'a, T: Into<Cow<'a, str>>> From<T> for Span<'a> {
    fn from(content: T) -> Span<'a> {
        Span::new(content, PLAIN)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    pub spans: Vec<Span<'static>>,
    /// The base style, which each span's style is merged into.
    pub style: Style,
}

impl Line {
    /// The width in columns. `spans` must be sanitized.
    pub fn measure_width(&self) -> usize {
        self.spans.iter().map(|span| text::measure_width(&span.content)).sum()
    }
}

impl From<Vec<Span<'static>>> for Line {
    fn from(spans: Vec<Span<'static>>) -> Line {
        Line { spans, style: PLAIN }
    }
}

impl From<Span<'static>> for Line {
    fn from(span: Span<'static>) -> Line {
        Line::from(vec![span])
    }
}

impl FromIterator<Span<'static>> for Line {
    fn from_iter<T: IntoIterator<Item = Span<'static>>>(spans: T) -> Line {
        Line::from(Vec::from_iter(spans))
    }
}
