//! A probe's progress.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{Screen, ScreenEvent};
use crate::settings::ThemeKey;
use crate::tui::keymap::{KeyCondition, Motion};
use crate::tui::widget::RowList;
use crate::view::{BOLD, MUTED, RenderOptions, Row, Span, capitalize_text};

#[derive(Default)]
pub struct ProbeScreen {
    steps: Vec<String>,
    failure: Option<String>,
    rows: RowList,
}

impl Screen for ProbeScreen {
    fn list_conditions(&self) -> Vec<KeyCondition> {
        Vec::from_iter(self.failure.is_none().then_some(KeyCondition::Probing))
    }

    fn compute_layout(&mut self, options: &RenderOptions, area: Rect) {
        let width = area.width.into();
        let mut rows = options.wrap_paragraph("Probing: nothing is sent to a provider", BOLD, width);
        rows.push(Row::new_blank());
        let bullet = Span::new(format!("{} ", options.glyphs.bullet), MUTED);
        rows.extend(self.steps.iter().flat_map(|step| options.wrap_with_prefix(bullet.clone(), step, MUTED, width)));
        rows.push(Row::new_blank());
        let failure = self.failure.iter().flat_map(|failure| failure.lines());
        rows.extend(failure.flat_map(|line| {
            options.wrap_paragraph(&capitalize_text(line), options.get_theme_style(ThemeKey::Error), width)
        }));
        self.rows.set_rows(rows, area);
    }

    fn draw_into(&self, options: &RenderOptions, buffer: &mut Buffer) {
        self.rows.draw_into(options, buffer);
    }

    fn move_selection(&mut self, motion: Motion) {
        self.rows.list.move_selection(motion);
    }

    fn handle_event(&mut self, event: &ScreenEvent) {
        match event {
            ScreenEvent::ProbeStep(step) => self.steps.push((*step).to_owned()),
            ScreenEvent::ProbeFailed(failure) => self.failure = Some((*failure).to_owned()),
            _ => {}
        }
    }

    fn is_session_independent(&self) -> bool {
        true
    }
}
