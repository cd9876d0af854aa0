//! A scrollable, read-only screen of rows.

use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{Screen, ScreenEvent, SessionSnapshot};
use crate::tui::keymap::{KeyCondition, Motion};
use crate::tui::widget::RowList;
use crate::view::{RenderOptions, Row, ViewContext};

pub struct TextScreen {
    snapshot: Rc<SessionSnapshot>,
    build_rows: fn(ViewContext, usize) -> Vec<Row>,
    rows: RowList,
}

impl TextScreen {
    pub fn new(snapshot: &Rc<SessionSnapshot>, build_rows: fn(ViewContext, usize) -> Vec<Row>) -> TextScreen {
        TextScreen { snapshot: Rc::clone(snapshot), build_rows, rows: RowList::default() }
    }
}

impl Screen for TextScreen {
    fn list_conditions(&self) -> Vec<KeyCondition> {
        Vec::new()
    }

    fn compute_layout(&mut self, options: &RenderOptions, area: Rect) {
        self.rows.set_rows((self.build_rows)(self.snapshot.to_view_context(options), area.width.into()), area);
    }

    fn draw_into(&self, options: &RenderOptions, buffer: &mut Buffer) {
        self.rows.draw_into(options, buffer);
    }

    fn move_selection(&mut self, motion: Motion) {
        self.rows.list.move_selection(motion);
    }

    fn handle_event(&mut self, event: &ScreenEvent) {
        event.update_snapshot(&mut self.snapshot);
    }
}
