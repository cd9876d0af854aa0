//! The manual's SVG screenshots match the TUI. `UPDATE_PICTURES=1 cargo test pictures` regenerates them.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use ratatui::buffer::{Buffer, Cell};
use ratatui::style::{Color, Modifier};

use crate::pane::Pane;

const CELL_SIZE: (usize, usize) = (9, 19);
const MARGIN: usize = 10;
const BACKGROUND: &str = "#1a1b26";
const EIGHTH_BLOCKS: &str = "▁▂▃▄▅▆▇█";

#[test]
fn pictures_match_the_current_screens() {
    for (name, width, height, keys) in [
        ("usage", 100, 31, "j j"),
        ("injections", 80, 35, "2"),
        ("timeline", 100, 32, "3 n"),
        ("advice", 100, 28, "4 j"),
        ("cost", 100, 32, "5"),
    ] {
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("docs/pictures/{name}.svg"));
        let expected_svg = render_svg(&Pane::from_demo(width, height).press_keys(keys).draw_frame());
        if env::var_os("UPDATE_PICTURES").is_some() {
            fs::write(&file, &expected_svg).unwrap();
        }
        assert!(
            fs::read_to_string(file).unwrap() == expected_svg,
            "{name} is stale: UPDATE_PICTURES=1 cargo test pictures"
        );
    }
}

fn format_color(color: Color) -> &'static str {
    match color {
        Color::Red => "#f7768e",
        Color::Green => "#9ece6a",
        Color::Yellow => "#e0af68",
        Color::Blue => "#6690f0",
        Color::Magenta => "#bb9af7",
        Color::Cyan => "#5cc8d8",
        Color::DarkGray => "#565f89",
        Color::LightRed => "#ff9eae",
        Color::LightGreen => "#b9f27c",
        Color::LightYellow => "#ffd68a",
        Color::LightBlue => "#a3bdff",
        Color::LightMagenta => "#d9c2ff",
        Color::LightCyan => "#a4e8f4",
        _ => "#c8d0f0",
    }
}

fn render_svg(frame: &Buffer) -> String {
    let columns = usize::from(frame.area.width);
    let (width, height) =
        (columns * CELL_SIZE.0 + 2 * MARGIN, usize::from(frame.area.height) * CELL_SIZE.1 + 2 * MARGIN);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' width='{width}' font-size='15' \
         font-family='DejaVu Sans Mono,Menlo,Consolas,monospace'>\n<rect width='100%' height='100%' rx='8' fill='{BACKGROUND}'/>\n"
    );
    let needs_separate_run = |cell: &Cell| EIGHTH_BLOCKS.contains(cell.symbol()) || " ⛶⛝".contains(cell.symbol());
    let can_merge = |left: &Cell, right: &Cell| {
        left.style() == right.style() && (left == right || !needs_separate_run(left) && !needs_separate_run(right))
    };
    for (row, cells) in frame.content.chunks(columns).enumerate() {
        let mut x = MARGIN;
        for run in cells.chunk_by(can_merge) {
            draw_run(&mut svg, run, x, MARGIN + row * CELL_SIZE.1).unwrap();
            x += run.len() * CELL_SIZE.0;
        }
        svg.push('\n');
    }
    svg + "</svg>\n"
}

/// Each word has explicit coordinates and rare glyphs become paths, so that the grid does not depend on the font.
fn draw_run(svg: &mut String, run: &[Cell], x: usize, y: usize) -> std::fmt::Result {
    let (cell, width) = (&run[0], run.len() * CELL_SIZE.0);
    let has_modifier = |modifier| cell.modifier.contains(modifier);
    let mut draw_rectangle = |top: usize, height: usize, color| {
        write!(
            svg,
            "<rect x='{x}' y='{top}' width='{width}' height='{height}' fill='{}' shape-rendering='crispEdges'/>",
            format_color(color)
        )
    };
    if has_modifier(Modifier::REVERSED) || cell.bg != Color::Reset {
        draw_rectangle(y, CELL_SIZE.1, if has_modifier(Modifier::REVERSED) { cell.fg } else { cell.bg })?;
    }
    if has_modifier(Modifier::UNDERLINED) {
        draw_rectangle(y + CELL_SIZE.1 - 2, 1, cell.fg)?;
    }
    if let Some(eighths) = EIGHTH_BLOCKS.chars().position(|block| cell.symbol().starts_with(block)) {
        let height = (eighths + 1) * CELL_SIZE.1 / 8;
        return draw_rectangle(y + CELL_SIZE.1 - height, height, cell.fg);
    }
    let color = if has_modifier(Modifier::REVERSED) { BACKGROUND } else { format_color(cell.fg) };
    let opacity_attribute = if has_modifier(Modifier::DIM) { " opacity='.55'" } else { "" };
    if let "⛶" | "⛝" = cell.symbol() {
        let shape =
            if cell.symbol() == "⛶" { "m0 2v-2h2m4 0h2v2m0 4v2h-2m-4 0h-2v-2" } else { "h8v8h-8zl8 8m0-8l-8 8" };
        return write!(svg, "<path d='M{x}.5 {}.5{shape}' fill='none' stroke='{color}'{opacity_attribute}/>", y + 6);
    }
    let text: String = run.iter().map(Cell::symbol).collect();
    if text.trim().is_empty() {
        return Ok(());
    }
    let text = text.replace('&', "&amp;").replace('<', "&lt;");
    let weight_attribute = if has_modifier(Modifier::BOLD) { " font-weight='bold'" } else { "" };
    write!(
        svg,
        "<text x='{x}' y='{}' textLength='{width}' fill='{color}'{opacity_attribute}{weight_attribute}>{text}</text>",
        y + 14
    )
}
