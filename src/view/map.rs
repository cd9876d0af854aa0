//! The window as a 14 x 14 map and as a bar.

use super::{Line, MUTED, RenderOptions, Row, SELECTED, Span, Style, Target, UNDERLINED, format};
use crate::analysis::Window;
use crate::model::{Category, Tokens};

pub const SIDE_LENGTH: usize = 14;
const CELL_COUNT: usize = SIDE_LENGTH * SIDE_LENGTH;
const MIN_FIT_SCALE: Tokens = 10_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Zoom {
    #[default]
    Window,
    Fit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    Used(Category),
    Free,
    Buffer,
}

impl Fill {
    pub fn build_marker(self, options: &RenderOptions) -> Span<'static> {
        let glyph = match self {
            Fill::Used(Category::Compacted) => options.glyphs.compacted_cell,
            Fill::Used(_) => options.glyphs.cell,
            Fill::Free => options.glyphs.free_cell,
            Fill::Buffer => options.glyphs.buffer_cell,
        };
        Span::new(glyph, self.get_style(options))
    }

    fn get_style(self, options: &RenderOptions) -> Style {
        if let Fill::Used(category) = self { options.get_category_style(category) } else { MUTED }
    }
}

/// The fills that overlap one cell, with their amounts.
pub struct Cell(Vec<(Fill, u128)>);

impl Cell {
    /// Used categories outrank free space, so a nearly empty window still shows its content.
    pub fn get_largest_fill(&self) -> Fill {
        let get_sort_key = |(fill, amount): &&(Fill, u128)| (matches!(fill, Fill::Used(_)), *amount);
        self.0.iter().max_by_key(get_sort_key).map_or(Fill::Free, |(fill, _)| *fill)
    }

    fn has_fill(&self, expected: Fill) -> bool {
        self.0.iter().any(|(fill, _)| *fill == expected)
    }
}

/// Divides the first `scale` tokens of `fills` into `count` equal cells.
pub fn compute_cells(fills: &[(Fill, Tokens)], scale: Tokens, count: usize) -> Vec<Cell> {
    // In units of 1/count of a token, a cell is exactly `scale` long.
    let mut remaining_fills = fills.iter().map(|&(fill, tokens)| (fill, u128::from(tokens) * count as u128));
    let mut current = remaining_fills.next();
    let mut build_next_cell = || {
        let (mut capacity, mut cell) = (u128::from(scale), Vec::new());
        while let Some((fill, remaining)) = current.as_mut().filter(|_| capacity > 0) {
            let amount = capacity.min(*remaining);
            cell.extend((amount > 0).then_some((*fill, amount)));
            (capacity, *remaining) = (capacity - amount, *remaining - amount);
            if *remaining == 0 {
                current = remaining_fills.next();
            }
        }
        Cell(cell)
    };
    (0..count).map(|_| build_next_cell()).collect()
}

fn list_fills(window: &Window) -> Vec<(Fill, Tokens)> {
    let (free, buffer) = window.limits.split_remaining(window.step.get_used_tokens()).unwrap_or_default();
    let used = window.step.categories.iter().map(|(category, tokens)| (Fill::Used(category), tokens));
    used.chain([(Fill::Free, free), (Fill::Buffer, buffer)]).collect()
}

/// The token count that the whole map represents.
fn compute_scale(used: Tokens, window: Option<Tokens>, zoom: Zoom) -> Tokens {
    let padded = (used * 115).div_ceil(100).max(MIN_FIT_SCALE);
    let fit = padded.next_multiple_of(10u64.pow(padded.ilog10() - 1));
    match (window, zoom) {
        (None, _) => fit,
        (Some(window), Zoom::Fit) => fit.min(window).max(used),
        (Some(window), Zoom::Window) => window.max(used),
    }
}

pub struct Map {
    cells: Vec<Cell>,
    scale: Tokens,
    zoom: Zoom,
    is_spaced: bool,
}

impl Map {
    pub fn new(window: &Window, zoom: Zoom, is_spaced: bool) -> Map {
        let zoom = if window.limits.window.is_some() { zoom } else { Zoom::Fit };
        let scale = compute_scale(window.step.get_used_tokens(), window.limits.window, zoom);
        Map { cells: compute_cells(&list_fills(window), scale, CELL_COUNT), scale, zoom, is_spaced }
    }

    pub fn get_width(&self) -> usize {
        if self.is_spaced { 2 * SIDE_LENGTH - 1 } else { SIDE_LENGTH }
    }

    /// The cell rows, followed by the scale.
    pub fn build_rows(&self, selected: Option<&Target>, options: &RenderOptions) -> Vec<Row> {
        let selected = match selected {
            Some(Target::Category(category) | Target::Subcategory(category, _)) => Some(Fill::Used(*category)),
            Some(Target::Buffer) => Some(Fill::Buffer),
            _ => None,
        };
        let build_span = |cell: &Cell| {
            let mut marker = cell.get_largest_fill().build_marker(options);
            if cell.0.len() > 1 && matches!(cell.get_largest_fill(), Fill::Used(_)) {
                marker.content = options.glyphs.shared_cell.into();
            }
            if selected.is_some_and(|fill| cell.has_fill(fill)) {
                marker.merge_style(SELECTED | UNDERLINED)
            } else {
                marker
            }
        };
        let build_row = |cells: &[Cell]| {
            let gap = Span::from(if self.is_spaced { " " } else { "" });
            Row::from(cells.iter().flat_map(|cell| [gap.clone(), build_span(cell)]).skip(1).collect::<Line>())
        };
        let mut rows: Vec<Row> = self.cells.chunks(SIDE_LENGTH).map(build_row).collect();
        let fields = [
            format!("{:?} {}", self.zoom, format::format_limit(self.scale)),
            format!("cell {}", options.format_estimate(self.scale.div_ceil(CELL_COUNT as Tokens))),
        ];
        rows.extend(options.join_fields(fields.map(|field| vec![Span::new(field, MUTED)]).into(), self.get_width()));
        rows
    }

    /// The target of a click at `column` and `row`, relative to the map.
    pub fn get_target_at(&self, column: usize, row: usize) -> Option<Target> {
        let column = if self.is_spaced { column / 2 } else { column };
        match self.cells.get(row * SIDE_LENGTH + column).filter(|_| column < SIDE_LENGTH)?.get_largest_fill() {
            Fill::Used(category) => Some(Target::Category(category)),
            Fill::Buffer => Some(Target::Buffer),
            Fill::Free => None,
        }
    }
}

pub fn build_bar(window: &Window, options: &RenderOptions, width: usize) -> Option<Row> {
    let scale = window.limits.window?.max(window.step.get_used_tokens());
    let build_span = |cell: &Cell| {
        let glyph = match cell.get_largest_fill() {
            Fill::Used(_) => options.glyphs.bar_used,
            Fill::Free => options.glyphs.bar_free,
            Fill::Buffer => options.glyphs.bar_buffer,
        };
        Span::new(glyph, cell.get_largest_fill().get_style(options))
    };
    Some(compute_cells(&list_fills(window), scale, width).iter().map(build_span).collect::<Line>().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fit_scale_adds_margin_and_rounds_to_two_digits() {
        let compute_fit = |used, window| compute_scale(used, window, Zoom::Fit);
        assert_eq!(
            [compute_fit(0, None), compute_fit(17_001, None), compute_fit(84_200, None)],
            [10_000, 20_000, 97_000]
        );
        assert_eq!(
            [compute_fit(100_000, None), compute_fit(190_000, Some(200_000)), compute_fit(900, Some(8_000))],
            [120_000, 200_000, 8_000]
        );
        assert_eq!(compute_scale(250_000, Some(200_000), Zoom::Window), 250_000);
    }

    #[test]
    fn shared_cell_takes_its_largest_category() {
        let (user, agent) = (Fill::Used(Category::User), Fill::Used(Category::Agent));
        let cells = compute_cells(&[(user, 13), (agent, 8), (Fill::Free, 19), (Fill::Buffer, 10)], 50, 5);
        assert_eq!(
            cells.iter().map(Cell::get_largest_fill).collect::<Vec<_>>(),
            [user, agent, agent, Fill::Free, Fill::Buffer]
        );
        assert_eq!(cells.iter().map(|cell| cell.0.len()).collect::<Vec<_>>(), [1, 2, 2, 1, 1]);
    }
}
