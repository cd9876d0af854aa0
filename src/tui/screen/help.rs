//! Lists the key bindings and the symbols.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::Screen;
use crate::settings::ThemeKey;
use crate::tui::keymap::{BINDINGS, Key, KeyCondition, Motion};
use crate::tui::widget::RowList;
use crate::view::{BOLD, PLAIN, RenderOptions, Row, Span, text};

const KEY_COLUMN_WIDTH: usize = 17;

pub struct HelpScreen {
    /// The sections of the underlying screen come first.
    headings: Vec<&'static str>,
    rows: RowList,
}

impl HelpScreen {
    pub fn new(conditions: &[KeyCondition]) -> HelpScreen {
        let mut headings = Vec::new();
        let ordered_conditions = conditions.iter().copied().chain(BINDINGS.iter().map(|binding| binding.condition));
        for heading in ordered_conditions.map(KeyCondition::get_heading) {
            if !headings.contains(&heading) {
                headings.push(heading);
            }
        }
        HelpScreen { headings, rows: RowList::default() }
    }
}

fn build_section<'a>(
    heading: &str,
    entries: impl Iterator<Item = (String, &'a str)>,
    options: &RenderOptions,
    width: usize,
) -> Vec<Row> {
    let columns = KEY_COLUMN_WIDTH.min(width / 2);
    let rows = entries.flat_map(|(keys, description)| {
        let keys = options.fit_text(&keys, columns.saturating_sub(1));
        let padded = format!("{keys}{}", " ".repeat(columns - text::measure_width(&keys)));
        options.wrap_with_prefix(
            Span::new(padded, options.get_theme_style(ThemeKey::Accent)),
            description,
            PLAIN,
            width,
        )
    });
    let heading = Row::from(options.build_line([Span::new(heading, BOLD)], width));
    [heading].into_iter().chain(rows).chain([Row::new_blank()]).collect()
}

impl Screen for HelpScreen {
    fn list_conditions(&self) -> Vec<KeyCondition> {
        vec![KeyCondition::Help]
    }

    fn compute_layout(&mut self, options: &RenderOptions, area: Rect) {
        let (glyphs, width) = (options.glyphs, area.width.into());
        let build_key_section = |&heading: &&str| {
            let bindings = BINDINGS
                .iter()
                .filter(|binding| binding.condition.get_heading() == heading && !binding.help.is_empty());
            let format_keys = |keys: &[Key]| Vec::from_iter(keys.iter().map(|key| key.format_name())).join(" ");
            build_section(heading, bindings.map(|binding| (format_keys(binding.keys), binding.help)), options, width)
        };
        let symbols = [
            (glyphs.approximately, "An estimate, fitted to the reported total"),
            (glyphs.cell, "A cell of one category"),
            (glyphs.shared_cell, "A shared cell, coloured as its largest"),
            (glyphs.compacted_cell, "Compaction summaries"),
            (glyphs.free_cell, "Free"),
            (glyphs.buffer_cell, "Kept free for compaction"),
            (glyphs.cache_break, "A cache break"),
            (glyphs.compaction, "A compaction"),
            (glyphs.pruning, "Old tool output was pruned"),
            (glyphs.model_switch, "Another model"),
            (glyphs.subagent, "A subagent started"),
        ];
        let symbols = build_section(
            "Marks",
            symbols.into_iter().map(|(symbol, description)| (symbol.into(), description)),
            options,
            width,
        );
        self.rows.set_rows(self.headings.iter().flat_map(build_key_section).chain(symbols).collect(), area);
    }

    fn draw_into(&self, options: &RenderOptions, buffer: &mut Buffer) {
        self.rows.draw_into(options, buffer);
    }

    fn move_selection(&mut self, motion: Motion) {
        self.rows.list.move_selection(motion);
    }

    fn is_session_independent(&self) -> bool {
        true
    }
}
