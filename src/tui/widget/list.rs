//! A scrolling list whose selection is kept by identity.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::widgets::Widget;

use super::{draw_marker, draw_scrollbar};
use crate::settings::ThemeKey;
use crate::tui::keymap::Motion;
use crate::view::{BOLD, Line, RenderOptions, Row, SELECTED, Target};

/// Stores only a key per row, so that only visible rows are built. Adjacent rows with equal keys form one item, and a
/// row whose key is `None` cannot be selected.
pub struct List<K> {
    keys: Vec<Option<K>>,
    selected: Option<usize>,
    top: usize,
    area: Rect,
}

impl<K> Default for List<K> {
    fn default() -> List<K> {
        List { keys: Vec::new(), selected: None, top: 0, area: Rect::ZERO }
    }
}

impl<K: PartialEq> List<K> {
    /// Preserves the selected key and its screen row. If the key was removed, selects the nearest item.
    pub fn set_keys(&mut self, keys: Vec<Option<K>>, area: Rect) {
        let previous_index = self.selected.unwrap_or(0);
        let matching_index =
            self.get_selected().and_then(|selected| keys.iter().position(|key| key.as_ref() == Some(selected)));
        (self.keys, self.area) = (keys, area);
        self.selected = matching_index.or_else(|| self.find_nearest_item(previous_index, true));
        if let Some(matching_index) = matching_index {
            self.top = (self.top + matching_index).saturating_sub(previous_index);
        }
        self.scroll_to_selection();
    }

    pub fn get_selected(&self) -> Option<&K> {
        self.keys[self.selected?].as_ref()
    }

    pub fn get_selected_index(&self) -> Option<usize> {
        self.selected
    }

    pub fn select_key(&mut self, key: &K) {
        self.selected = self.keys.iter().position(|candidate| candidate.as_ref() == Some(key)).or(self.selected);
        self.scroll_to_selection();
    }

    pub fn move_selection(&mut self, motion: Motion) {
        let rows = motion.to_row_offset(self.area.height.into());
        let scrolled = self.top.saturating_add_signed(rows).min(self.get_max_top());
        let item = self.get_selected_range();
        let from = if rows > 0 { item.end.saturating_sub(1) } else { item.start };
        let next = self.find_nearest_item(from.saturating_add_signed(rows), rows > 0);
        let has_hidden_rows = rows == 1 && item.end > self.get_visible_range().end;
        if next == self.selected || has_hidden_rows || rows.unsigned_abs() > 1 {
            self.top = scrolled;
        }
        if next != self.selected && !has_hidden_rows {
            self.selected = next;
            self.scroll_to_selection();
        }
    }

    /// Selects the row at `position`. Returns true if it was already selected.
    pub fn handle_click(&mut self, position: Position) -> bool {
        let index =
            self.get_visible_range().zip(self.area.rows()).find(|(_, row)| row.y == position.y).map(|(index, _)| index);
        let Some(index) = index.filter(|&index| self.keys[index].is_some()) else { return false };
        let was_selected = self.get_selected_range().contains(&index);
        self.selected = self.find_nearest_item(index, true);
        was_selected
    }

    pub fn draw_into(&self, options: &RenderOptions, buffer: &mut Buffer, build_line: impl Fn(usize) -> Line) {
        for (index, row) in self.get_visible_range().zip(self.area.rows()) {
            build_line(index).render(row, buffer);
            if self.selected == Some(index) {
                draw_marker(options.glyphs.pointer, options.get_theme_style(ThemeKey::Accent) | BOLD, row, buffer);
                buffer.set_style(row, ratatui::style::Style::from(SELECTED));
            }
        }
        draw_scrollbar(self.get_visible_range(), self.keys.len(), self.area, options, buffer);
    }

    /// The key of row `index`, and the row's offset within its item.
    pub fn get_key_and_offset(&self, index: usize) -> Option<(&K, usize)> {
        let above = self.keys[..index].iter().rev().take_while(|&key| *key == self.keys[index]).count();
        Some((self.keys[index].as_ref()?, above))
    }

    pub fn get_width(&self) -> usize {
        self.area.width.into()
    }

    fn get_visible_range(&self) -> Range<usize> {
        self.top..self.keys.len().min(self.top + usize::from(self.area.height))
    }

    fn get_max_top(&self) -> usize {
        self.keys.len().saturating_sub(self.area.height.into())
    }

    /// The row range of the selected item.
    fn get_selected_range(&self) -> Range<usize> {
        let Some(start) = self.selected else { return 0..0 };
        start..start + self.keys[start..].iter().take_while(|&key| *key == self.keys[start]).count()
    }

    /// The first row of the item at `index`, or of the nearest item, searching in the `is_downward` direction first.
    fn find_nearest_item(&self, index: usize, is_downward: bool) -> Option<usize> {
        let index = index.min(self.keys.len().checked_sub(1)?);
        let find_below = || (index..self.keys.len()).find(|&index| self.keys[index].is_some());
        let find_above = || (0..=index).rfind(|&index| self.keys[index].is_some());
        let found = if is_downward { find_below().or_else(find_above) } else { find_above().or_else(find_below) }?;
        Some(found - self.keys[..found].iter().rev().take_while(|&key| *key == self.keys[found]).count())
    }

    /// Also brings the adjacent unselectable rows into view, as far as they fit.
    fn scroll_to_selection(&mut self) {
        let (item, height) = (self.get_selected_range(), usize::from(self.area.height).max(1));
        if !item.is_empty() {
            let above = self.keys[..item.start].iter().rev().take_while(|key| key.is_none()).count();
            let below = self.keys[item.end..].iter().take_while(|key| key.is_none()).count();
            self.top = self.top.max((item.end + below).saturating_sub(height)).min(item.start - above);
            self.top = self.top.max(item.end.saturating_sub(height)).min(item.start);
        }
        self.top = self.top.min(self.get_max_top());
    }
}

/// A list whose rows are all built in advance.
#[derive(Default)]
pub struct RowList {
    pub list: List<Target>,
    lines: Vec<Line>,
}

impl RowList {
    pub fn set_rows(&mut self, rows: Vec<Row>, area: Rect) {
        let (lines, targets) = rows.into_iter().map(|row| (row.line, row.target)).unzip();
        self.lines = lines;
        self.list.set_keys(targets, area);
    }

    pub fn draw_into(&self, options: &RenderOptions, buffer: &mut Buffer) {
        self.list.draw_into(options, buffer, |index| self.lines[index].clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One key per character. A space is an unselectable row.
    fn build_keys(characters: &str) -> Vec<Option<char>> {
        characters.chars().map(|character| (character != ' ').then_some(character)).collect()
    }

    fn build_list(characters: &str, height: u16) -> List<char> {
        let mut list = List::default();
        list.set_keys(build_keys(characters), Rect::new(0, 0, 10, height));
        list
    }

    #[test]
    fn motion_selects_the_adjacent_item() {
        let mut list = build_list(" a bbb c ", 9);
        let mut apply_motion = |motion| {
            list.move_selection(motion);
            *list.get_selected().unwrap()
        };
        let motions = [Motion::Down, Motion::Down, Motion::Down, Motion::Up, Motion::Up, Motion::Up];
        assert_eq!(motions.map(&mut apply_motion), ['b', 'c', 'c', 'b', 'a', 'a']);
    }

    #[test]
    fn new_rows_above_do_not_move_the_selection_on_the_screen() {
        let mut list = build_list("abcdef", 3);
        list.select_key(&'d');
        list.set_keys(build_keys("xyabcdef"), list.area);
        assert_eq!((list.get_selected(), list.get_visible_range()), (Some(&'d'), 3..6));
    }

    #[test]
    fn every_row_of_a_tall_item_can_be_reached() {
        let mut list = build_list("aaaab", 2);
        list.move_selection(Motion::Down);
        list.move_selection(Motion::Down);
        assert_eq!((list.get_selected(), list.get_visible_range()), (Some(&'a'), 2..4));
        list.move_selection(Motion::Down);
        assert_eq!(list.get_selected(), Some(&'b'));
    }
}
