//! Lays out spans in lines of a given width. Every function sanitizes its input.

use super::{Line, MUTED, RenderOptions, Row, Span, Style, text};

/// The label is truncated to this width before the values are truncated.
const MIN_LABEL_WIDTH: usize = 6;

/// The width of `spans` in columns, after sanitizing.
pub fn measure_spans(spans: &[Span]) -> usize {
    spans.iter().map(|span| text::measure_width(&text::sanitize_text(&span.content))).sum()
}

impl RenderOptions {
    /// [`text::fit_start`] with the configured ellipsis.
    pub fn fit_text(&self, text: &str, width: usize) -> String {
        text::fit_start(text, width, self.glyphs.ellipsis)
    }

    /// Sanitizes `spans` and truncates them to `width`.
    pub fn build_line<'a>(&self, spans: impl IntoIterator<Item = Span<'a>>, width: usize) -> Line {
        // One extra column is enough to detect overflow.
        let sanitized = spans.into_iter().map(|span| Span::new(self.fit_text(&span.content, width + 1), span.style));
        let mut spans: Vec<Span> = sanitized.filter(|span| !span.content.is_empty()).collect();
        if measure_spans(&spans) > width {
            let ellipsis = text::truncate_text(self.glyphs.ellipsis, width);
            let mut remaining_width = width - text::measure_width(ellipsis);
            let overflow_index = spans.iter().position(|span| {
                remaining_width
                    .checked_sub(text::measure_width(&span.content))
                    .map(|remaining| remaining_width = remaining)
                    .is_none()
            });
            spans.truncate(overflow_index.map_or(spans.len(), |overflow_index| overflow_index + 1));
            if let Some(last) = spans.last_mut() {
                last.content = format!("{}{ellipsis}", text::truncate_text(&last.content, remaining_width)).into();
            }
        }
        spans.into()
    }

    /// `label ····· values`, exactly `width` columns wide. `label` is truncated first.
    ///
    /// `values` are right-aligned, so the first needs no padding.
    pub fn build_leader_line(&self, label: Vec<Span>, values: Vec<Span>, width: usize) -> Line {
        self.justify_line(label, self.glyphs.leader, values, width)
    }

    /// Aligns `left` and `right` to the edges, with `filler` between them.
    pub fn justify_line(&self, left: Vec<Span>, filler: &str, right: Vec<Span>, width: usize) -> Line {
        let right = self.build_line(right, width.saturating_sub(MIN_LABEL_WIDTH + 1).max(width / 2));
        let available_width = width - measure_spans(&right.spans);
        let mut line = self.build_line(left, available_width.saturating_sub(usize::from(!right.spans.is_empty())));
        line.spans.push(match available_width - measure_spans(&line.spans) {
            gap @ ..4 => Span::from(" ".repeat(gap)),
            gap => Span::new(format!(" {} ", filler.repeat(gap - 2)), MUTED),
        });
        line.spans.extend(right.spans);
        line
    }

    pub fn wrap_paragraph(&self, paragraph: &str, style: Style, width: usize) -> Vec<Row> {
        self.wrap_with_prefix(Span::from(""), paragraph, style, width)
    }

    /// Wraps `paragraph` after `prefix`, with a hanging indent of the prefix's width.
    pub fn wrap_with_prefix(&self, prefix: Span, paragraph: &str, style: Style, width: usize) -> Vec<Row> {
        let indent = Span::from(" ".repeat(text::measure_width(&prefix.content)));
        let lines = text::wrap_text(paragraph, width.saturating_sub(indent.content.len()).max(1));
        let prefixes = std::iter::once(prefix).chain(std::iter::repeat(indent));
        prefixes
            .zip(lines)
            .map(|(prefix, line)| self.build_line([prefix, Span::new(line, style)], width).into())
            .collect()
    }

    /// Joins `fields` with the separator, wrapping only between fields.
    pub fn join_fields(&self, fields: Vec<Vec<Span>>, width: usize) -> Vec<Row> {
        let separator = Span::new(self.glyphs.separator, MUTED);
        let mut lines: Vec<Vec<Span>> = Vec::new();
        for field in fields {
            match lines.last_mut() {
                Some(line)
                    if measure_spans(line) + text::measure_width(&separator.content) + measure_spans(&field)
                        <= width =>
                {
                    line.push(separator.clone());
                    line.extend(field);
                }
                _ => lines.push(field),
            }
        }
        lines.into_iter().map(|line| self.build_line(line, width).into()).collect()
    }
}
