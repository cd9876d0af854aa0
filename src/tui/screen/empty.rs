//! The empty state: why no session is displayed, and the next steps.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::Screen;
use crate::settings::ThemeKey;
use crate::tui::EmptyReason;
use crate::tui::keymap::{KeyCondition, Motion};
use crate::tui::widget::RowList;
use crate::view::{BOLD, PLAIN, RenderOptions, Row, Span, capitalize_text};

pub struct EmptyScreen {
    /// `None` until the first load has ended.
    empty_reason: Option<EmptyReason>,
    rows: RowList,
}

impl EmptyScreen {
    pub fn new_loading() -> EmptyScreen {
        EmptyScreen { empty_reason: None, rows: RowList::default() }
    }

    pub fn new(empty_reason: EmptyReason) -> EmptyScreen {
        EmptyScreen { empty_reason: Some(empty_reason), rows: RowList::default() }
    }
}

impl Screen for EmptyScreen {
    fn list_conditions(&self) -> Vec<KeyCondition> {
        Vec::new()
    }

    fn compute_layout(&mut self, options: &RenderOptions, area: Rect) {
        let Some(EmptyReason { reason, is_error, needs_install, is_live }) = &self.empty_reason else { return };
        let width = area.width.into();
        let style = if *is_error { options.get_theme_style(ThemeKey::Error) } else { BOLD };
        let mut rows = options.wrap_paragraph(&capitalize_text(reason), style, width);
        let next_step = match (is_error, needs_install) {
            (true, _) => "Run `context-view doctor` for the fix.",
            (_, true) => "Run `context-view install`, then start opencode here. This view fills as you talk to it.",
            _ => "Start opencode here. This view fills as you talk to it.",
        };
        let steps = [
            (" ", next_step),
            ("d", "Open the demo"),
            ("p", "Probe: see what a first request would carry, without sending it"),
            ("s", "Select another session"),
        ];
        for (key, step) in steps.into_iter().filter(|_| *is_live) {
            let key =
                Span::new(format!("{key}  ").trim_start().to_owned(), options.get_theme_style(ThemeKey::Accent) | BOLD);
            rows.push(Row::new_blank());
            rows.extend(options.wrap_with_prefix(key, step, PLAIN, width));
        }
        self.rows.set_rows(rows, area);
    }

    fn draw_into(&self, options: &RenderOptions, buffer: &mut Buffer) {
        self.rows.draw_into(options, buffer);
    }

    fn move_selection(&mut self, motion: Motion) {
        self.rows.list.move_selection(motion);
    }
}
