//! Converts the view's styles and lines to ratatui's.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{self, Modifier};
use ratatui::text;
use ratatui::widgets::Widget;

use crate::view::{Color, Line, Style};

impl From<Color> for style::Color {
    fn from(color: Color) -> Self {
        match color {
            Color::Reset => Self::Reset,
            Color::Red => Self::Red,
            Color::Green => Self::Green,
            Color::Yellow => Self::Yellow,
            Color::Blue => Self::Blue,
            Color::Magenta => Self::Magenta,
            Color::Cyan => Self::Cyan,
            Color::DarkGray => Self::DarkGray,
            Color::LightRed => Self::LightRed,
            Color::LightGreen => Self::LightGreen,
            Color::LightYellow => Self::LightYellow,
            Color::LightBlue => Self::LightBlue,
            Color::LightMagenta => Self::LightMagenta,
            Color::LightCyan => Self::LightCyan,
        }
    }
}

impl From<Style> for style::Style {
    fn from(style: Style) -> Self {
        let (fg, bg) = (style.foreground.map(Into::into), style.background.map(Into::into));
        let mut converted = Self { fg, bg, ..Self::new() };
        converted.add_modifier.set(Modifier::BOLD, style.is_bold);
        converted.add_modifier.set(Modifier::UNDERLINED, style.is_underlined);
        converted.add_modifier.set(Modifier::REVERSED, style.is_reversed);
        converted.add_modifier.set(Modifier::CROSSED_OUT, style.is_crossed_out);
        converted.add_modifier.set(Modifier::DIM, style.is_dim == Some(true));
        converted.sub_modifier.set(Modifier::DIM, style.is_dim == Some(false));
        converted
    }
}

impl Widget for &Line {
    fn render(self, area: Rect, buffer: &mut Buffer) {
        let spans = self.spans.iter().map(|span| text::Span::styled(&*span.content, span.style));
        text::Line::from_iter(spans).style(self.style).render(area, buffer);
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::view::text::{measure_width, sanitize_text};

    /// Wide characters, halfwidth sound marks, and characters that join into clusters or ligatures.
    const SAMPLE_CHARACTERS: &str = "a日ｶ\u{ff9e}\u{ff9f}\u{301}👩\u{200d}💻❤\u{fe0f}🇩🇪لا";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn measured_width_equals_the_columns_that_ratatui_writes(
            characters in vec(prop_oneof![any::<char>(), select(Vec::from_iter(SAMPLE_CHARACTERS.chars()))], 0..24),
        ) {
            let text = sanitize_text(&String::from_iter(characters)).into_owned();
            let mut buffer = Buffer::empty(Rect::new(0, 0, 256, 1));
            let (end_column, _) = buffer.set_stringn(0, 0, &text, usize::MAX, style::Style::new());
            prop_assert_eq!(measure_width(&text), usize::from(end_column));
        }
    }
}
