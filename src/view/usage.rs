//! The layout of the map and its legend.

use super::map::{Map, SIDE_LENGTH, Zoom};
use super::{Row, Span, ViewContext, legend, measure_spans};
use crate::analysis::Window;

const MIN_SPACED_MAP_WIDTH: usize = 72;
const MIN_SIDE_BY_SIDE_WIDTH: usize = 52;

pub enum Layout {
    /// The legend starts at this column.
    Beside(Map, usize),
    Above(Map),
    LegendOnly,
}

impl Layout {
    /// `height` is the row count available to the map and the legend together.
    pub fn new(window: &Window, zoom: Zoom, terminal_width: usize, height: usize) -> Layout {
        // One row per used category, plus free space and the buffer.
        let legend_height = window.step.categories.iter().filter(|&(_, tokens)| tokens > 0).count() + 2;
        if terminal_width >= MIN_SIDE_BY_SIDE_WIDTH && height >= SIDE_LENGTH {
            let map = Map::new(window, zoom, terminal_width >= MIN_SPACED_MAP_WIDTH);
            let start = map.get_width() + if terminal_width >= MIN_SPACED_MAP_WIDTH { 4 } else { 3 };
            Layout::Beside(map, start)
        } else if terminal_width > 2 * SIDE_LENGTH + 2 && height >= SIDE_LENGTH + 2 + legend_height {
            Layout::Above(Map::new(window, zoom, true))
        } else {
            Layout::LegendOnly
        }
    }
}

/// The map and the legend, for printing.
pub fn build_rows(ViewContext { window, options, .. }: ViewContext, zoom: Zoom, width: usize) -> Vec<Row> {
    let build_legend = |width| legend::build_rows(window, options, width, usize::MAX);
    match Layout::new(window, zoom, width, usize::MAX) {
        Layout::LegendOnly => build_legend(width),
        Layout::Above(map) => [map.build_rows(None, options), vec![Row::new_blank()], build_legend(width)].concat(),
        Layout::Beside(map, start) => {
            let (mut rows, legend) = (map.build_rows(None, options), build_legend(width - start));
            rows.resize(rows.len().max(legend.len()), Row::new_blank());
            for (row, Row { line, .. }) in rows.iter_mut().zip(legend) {
                row.line.spans.push(Span::from(" ".repeat(start - measure_spans(&row.line.spans))));
                row.line.spans.extend(line.spans.into_iter().map(|span| span.merge_style(line.style)));
            }
            rows
        }
    }
}
