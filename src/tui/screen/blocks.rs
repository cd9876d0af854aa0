//! A category's items as a stream of blocks, each with the start of its content.

use std::cmp::Reverse;
use std::ops::Range;
use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::widgets::Widget;
use rustc_hash::FxHashSet;

use super::preview::PreviewScreen;
use super::{Intent, Screen, ScreenEvent, SessionSnapshot, filter_conditions};
use crate::analysis::Entry;
use crate::model::{Category, ItemId};
use crate::tui::Effect;
use crate::tui::keymap::{Action, KeyCondition, Motion};
use crate::tui::widget::{Panel, WrappedText, draw_marker, draw_scrollbar};
use crate::view::{BOLD, Line, MUTED, RenderOptions, Row, Span, format, items, legend};

/// Only visible blocks are laid out, so the cost of a key press is independent of the session size.
pub struct BlocksScreen {
    snapshot: Rc<SessionSnapshot>,
    category: Category,
    title: String,
    predicate: Box<dyn Fn(&Entry) -> bool>,
    is_sorted_by_size: bool,
    entries: Vec<Entry>,
    selected: usize,
    top: usize,
    header: Panel,
    area: Rect,
}

impl BlocksScreen {
    pub fn from_category(
        snapshot: &Rc<SessionSnapshot>,
        category: Category,
        subcategory: Option<String>,
    ) -> BlocksScreen {
        let title = category.get_title().to_owned()
            + &subcategory.as_ref().map(|subcategory| format!(": {subcategory}")).unwrap_or_default();
        let predicate = move |entry: &Entry| {
            entry.item.category == category
                && (subcategory.is_none() || legend::get_subcategory(&entry.item) == subcategory.as_deref())
        };
        BlocksScreen::new(snapshot, category, title, Box::new(predicate))
    }

    /// `entries` must share one category.
    pub fn from_entries(snapshot: &Rc<SessionSnapshot>, entries: &[Entry]) -> BlocksScreen {
        let category = entries.first().map_or(Category::Unattributed, |entry| entry.item.category);
        let ids: FxHashSet<ItemId> = entries.iter().map(|entry| entry.id).collect();
        BlocksScreen::new(
            snapshot,
            category,
            category.get_title().to_owned(),
            Box::new(move |entry| ids.contains(&entry.id)),
        )
    }

    fn new(
        snapshot: &Rc<SessionSnapshot>,
        category: Category,
        title: String,
        predicate: Box<dyn Fn(&Entry) -> bool>,
    ) -> BlocksScreen {
        let (snapshot, (is_sorted_by_size, entries, selected, top, header, area)) =
            (Rc::clone(snapshot), Default::default());
        let mut blocks = BlocksScreen {
            snapshot,
            category,
            title,
            predicate,
            is_sorted_by_size,
            entries,
            selected,
            top,
            header,
            area,
        };
        blocks.collect_entries();
        blocks
    }

    /// Preserves the selected item.
    fn collect_entries(&mut self) {
        let selected = self.entries.get(self.selected).map(|entry| entry.id);
        self.entries = self.snapshot.window.entries.iter().filter(|entry| (self.predicate)(entry)).cloned().collect();
        if self.is_sorted_by_size {
            self.entries.sort_by_key(|entry| Reverse(entry.tokens));
        }
        let index = self.entries.iter().position(|entry| Some(entry.id) == selected).unwrap_or(self.selected);
        self.top = (self.top + index).saturating_sub(self.selected);
        self.selected = index.min(self.entries.len().saturating_sub(1));
    }

    /// The byte ranges of the rows that a block shows, and the count of omitted lines.
    fn compute_excerpt(&self, text: &str) -> (Vec<Range<usize>>, usize) {
        let wrapped = WrappedText { text: text.trim_end(), width: self.area.width.into() };
        let start = text.len() - text.trim_start_matches(['\r', '\n']).len();
        let rows: Vec<_> = wrapped.iter_rows(start).take(usize::from(self.area.height / 5).clamp(4, 10)).collect();
        let rest = &wrapped.text.as_bytes()[rows.last().map_or(wrapped.text.len(), |row| row.end)..];
        let omitted_line_count = if rest.is_empty() { 0 } else { memchr::memchr_iter(b'\n', rest).count() + 1 };
        (rows.into_iter().map(|row| wrapped.trim_line_ending(row)).collect(), omitted_line_count)
    }

    /// The block's height, including its heading and trailing blank row.
    fn measure_block(&self, index: usize) -> usize {
        let (rows, omitted_line_count) = self.compute_excerpt(&items::get_content(&self.entries[index].item));
        rows.len() + usize::from(omitted_line_count > 0) + 2
    }

    /// How many of `blocks` fit in the area; at least one.
    fn count_fitting_blocks(&self, blocks: impl Iterator<Item = usize>) -> usize {
        let mut available_height = usize::from(self.area.height) + 1;
        blocks
            .take_while(|&index| {
                available_height
                    .checked_sub(self.measure_block(index))
                    .map(|remaining| available_height = remaining)
                    .is_some()
            })
            .count()
            .max(1)
    }

    fn scroll_to_selection(&mut self) {
        if !self.entries.is_empty() {
            let min_top = self.selected + 1 - self.count_fitting_blocks((0..=self.selected).rev());
            self.top = self.top.clamp(min_top, self.selected);
        }
    }

    fn build_lines(&self, entry: &Entry, options: &RenderOptions) -> Vec<Line> {
        let (text, width) = (items::get_content(&entry.item), usize::from(self.area.width));
        let (rows, omitted_line_count) = self.compute_excerpt(&text);
        let mut lines = vec![items::build_heading(self.snapshot.to_view_context(options), entry, width)];
        lines.extend(rows.into_iter().map(|row| options.build_line([Span::from(text[row].trim_end())], width)));
        if omitted_line_count > 0 {
            let (glyphs, count) = (options.glyphs, format::format_count(omitted_line_count, "line"));
            let hint = format!("{} +{count}{}Enter - View Content", glyphs.ellipsis, glyphs.separator);
            lines.push(options.build_line([Span::new(hint, MUTED)], width));
        }
        lines
    }
}

impl Screen for BlocksScreen {
    fn list_conditions(&self) -> Vec<KeyCondition> {
        filter_conditions([
            (KeyCondition::Blocks, true),
            (KeyCondition::Window, true),
            (KeyCondition::CanOpen, !self.entries.is_empty()),
        ])
    }

    fn compute_layout(&mut self, options: &RenderOptions, mut area: Rect) {
        let fields = [
            Span::new(&self.title, options.get_category_style(self.category) | BOLD),
            Span::from(options.format_estimate(self.entries.iter().map(|entry| entry.tokens).sum())),
            Span::new(format::format_count(self.entries.len(), "block"), MUTED),
            Span::new(if self.is_sorted_by_size { "by size" } else { "in order" }, MUTED),
        ];
        let rows = options.join_fields(fields.map(|field| vec![field]).into(), area.width.into());
        self.header = Panel::from_top([rows, vec![Row::new_blank()]].concat(), &mut area, 3);
        self.area = area;
        self.scroll_to_selection();
    }

    fn draw_into(&self, options: &RenderOptions, buffer: &mut Buffer) {
        self.header.draw_into(buffer);
        let mut row_areas = self.area.rows().peekable();
        for (index, entry) in self.entries.iter().enumerate().skip(self.top) {
            if row_areas.peek().is_none() {
                break;
            }
            for (line, row_area) in self.build_lines(entry, options).into_iter().zip(&mut row_areas) {
                line.render(row_area, buffer);
                if index == self.selected {
                    draw_marker(options.glyphs.gutter, options.get_category_style(self.category), row_area, buffer);
                }
            }
            row_areas.next();
        }
        let visible_range = self.top..self.top + self.count_fitting_blocks(self.top..self.entries.len());
        draw_scrollbar(visible_range, self.entries.len(), self.area, options, buffer);
    }

    fn move_selection(&mut self, motion: Motion) {
        let blocks = motion.to_row_offset(self.count_fitting_blocks(self.top..self.entries.len()));
        self.selected = self.selected.saturating_add_signed(blocks).min(self.entries.len().saturating_sub(1));
        self.scroll_to_selection();
    }

    fn handle_click(&mut self, position: Position) -> Option<Action> {
        let mut row_offset = usize::from(position.y.checked_sub(self.area.y)?);
        let is_hit = |&index: &usize| {
            row_offset.checked_sub(self.measure_block(index)).map(|remaining| row_offset = remaining).is_none()
        };
        let index = (self.top..self.entries.len()).find(is_hit)?;
        let was_selected = std::mem::replace(&mut self.selected, index) == index;
        self.scroll_to_selection();
        was_selected.then_some(Action::Open)
    }

    fn handle_action(&mut self, action: Action) -> Option<Intent> {
        let entry = self.entries.get(self.selected)?;
        match action {
            Action::Open => Some(Intent::from_screen(PreviewScreen::from_entry(&self.snapshot, entry))),
            Action::Copy => Some(Intent::Effect(Effect::CopyText(items::get_content(&entry.item)))),
            Action::ToggleOrder => {
                self.is_sorted_by_size = !self.is_sorted_by_size;
                self.collect_entries();
                (self.selected, self.top) = (0, 0);
                None
            }
            _ => None,
        }
    }

    fn handle_event(&mut self, event: &ScreenEvent) {
        if event.update_snapshot(&mut self.snapshot) {
            self.collect_entries();
        }
    }
}
