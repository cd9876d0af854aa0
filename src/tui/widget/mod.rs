//! Widgets shared by the screens.

mod list;
mod wrap;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::Widget;

pub use list::{List, RowList};
pub use wrap::WrappedText;

use crate::view::{Line, MUTED, RenderOptions, Row, Span, Style};

/// The columns left of a screen's area, which hold the selection marker.
pub const GUTTER_WIDTH: u16 = 2;

/// Fixed rows that do not scroll.
#[derive(Default)]
pub struct Panel {
    area: Rect,
    rows: Vec<Row>,
}

impl Panel {
    /// Splits the panel off the top of `area`, leaving at least `reserved_height` rows.
    pub fn from_top(rows: Vec<Row>, area: &mut Rect, reserved_height: u16) -> Panel {
        let height = rows.len().min(area.height.saturating_sub(reserved_height).into()) as u16;
        Panel { area: take_top(area, height), rows }
    }

    pub fn draw_into(&self, buffer: &mut Buffer) {
        draw_rows(&self.rows, self.area, buffer);
    }
}

pub fn take_top(area: &mut Rect, height: u16) -> Rect {
    let taken = Rect { height: height.min(area.height), ..*area };
    (area.y, area.height) = (taken.bottom(), area.height - taken.height);
    taken
}

pub fn take_bottom(area: &mut Rect, height: u16) -> Rect {
    let height = height.min(area.height);
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

pub fn draw_rows(rows: &[Row], area: Rect, buffer: &mut Buffer) {
    for (row, row_area) in rows.iter().zip(area.rows()) {
        row.line.render(row_area, buffer);
    }
}

/// Draws `marker` in the gutter of `row`.
pub fn draw_marker(marker: &'static str, style: Style, row: Rect, buffer: &mut Buffer) {
    Line::from(Span::new(marker, style))
        .render(Rect { x: row.x.saturating_sub(GUTTER_WIDTH), width: 1, ..row }, buffer);
}

/// Draws a scrollbar for `visible_range` out of `total`, in the column right of `area`.
pub fn draw_scrollbar(
    visible_range: std::ops::Range<usize>,
    total: usize,
    area: Rect,
    options: &RenderOptions,
    buffer: &mut Buffer,
) {
    if visible_range.len() >= total || area.is_empty() {
        return;
    }
    let height = usize::from(area.height);
    let length = (visible_range.len() * height / total).max(1);
    let start = visible_range.start * (height - length) / (total - visible_range.len());
    for row in area.rows().skip(start).take(length) {
        Line::from(Span::new(options.glyphs.gutter, MUTED)).render(Rect { x: row.right(), width: 1, ..row }, buffer);
    }
}
