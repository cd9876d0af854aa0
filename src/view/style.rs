//! Colours and text attributes, independent of the terminal library.

/// An entry of the terminal's own palette.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Color {
    /// The terminal's default foreground.
    Reset,
    Red,
    Green,
    Yellow,
    Blue,
    Magenta,
    Cyan,
    DarkGray,
    LightRed,
    LightGreen,
    LightYellow,
    LightBlue,
    LightMagenta,
    LightCyan,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    pub foreground: Option<Color>,
    pub background: Option<Color>,
    /// `Some(false)` overrides a dim line style; `None` inherits it.
    pub is_dim: Option<bool>,
    pub is_bold: bool,
    pub is_underlined: bool,
    pub is_reversed: bool,
    pub is_crossed_out: bool,
}

pub const PLAIN: Style = Style {
    foreground: None,
    background: None,
    is_dim: None,
    is_bold: false,
    is_underlined: false,
    is_reversed: false,
    is_crossed_out: false,
};
pub const BOLD: Style = Style { is_bold: true, ..PLAIN };
/// Dim instead of grey, because some palettes use their grey as the background.
pub const MUTED: Style = Style { is_dim: Some(true), ..PLAIN };
pub const SELECTED: Style = Style { is_dim: Some(false), ..BOLD };
pub const UNDERLINED: Style = Style { is_underlined: true, ..PLAIN };
pub const REVERSED: Style = Style { is_reversed: true, ..PLAIN };
pub const CROSSED_OUT: Style = Style { is_crossed_out: true, ..PLAIN };

/// Merges two styles. The right operand's colours and dimness take precedence.
impl std::ops::BitOr for Style {
    type Output = Style;

    fn bitor(self, other: Style) -> Style {
        Style {
            foreground: other.foreground.or(self.foreground),
            background: other.background.or(self.background),
            is_dim: other.is_dim.or(self.is_dim),
            is_bold: self.is_bold || other.is_bold,
            is_underlined: self.is_underlined || other.is_underlined,
            is_reversed: self.is_reversed || other.is_reversed,
            is_crossed_out: self.is_crossed_out || other.is_crossed_out,
        }
    }
}
