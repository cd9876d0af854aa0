//! The diff between two requests, or a compaction's result.

use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::preview::PreviewScreen;
use super::{Intent, Screen, SessionSnapshot, filter_conditions};
use crate::analysis::{Compaction, Diff};
use crate::tui::keymap::{Action, KeyCondition, Motion};
use crate::tui::widget::RowList;
use crate::view::{RenderOptions, Target, diff};

/// Ignores screen events, because past requests are immutable.
pub struct DiffScreen {
    snapshot: Rc<SessionSnapshot>,
    diff: Diff,
    compaction: Option<Compaction>,
    rows: RowList,
    area: Rect,
}

impl DiffScreen {
    pub fn open_diff(snapshot: &Rc<SessionSnapshot>, from: Option<usize>, to: usize) -> Intent {
        match snapshot.analysis.diff_requests(from, Some(to)) {
            Ok(diff) => {
                let (compaction, (rows, area)) = (snapshot.analysis.find_compaction(&diff), Default::default());
                Intent::from_screen(DiffScreen { snapshot: Rc::clone(snapshot), diff, compaction, rows, area })
            }
            Err(error) => Intent::Notify(error.to_string()),
        }
    }

    fn build_preview(&self) -> Option<PreviewScreen> {
        let Diff { added, removed, changed, .. } = &self.diff;
        match *self.rows.list.get_selected()? {
            Target::Change { after, .. } => Some(PreviewScreen::from_change(
                &self.snapshot,
                changed.iter().find(|change| change.after.id == after)?,
            )),
            Target::Item(id) => {
                let compacted = self
                    .compaction
                    .iter()
                    .flat_map(|compaction| [&compaction.summary, &compaction.dropped, &compaction.kept]);
                let earlier = changed.iter().map(|change| &change.before);
                let mut entries = compacted.chain([added, removed]).flatten().chain(earlier);
                Some(PreviewScreen::from_entry(&self.snapshot, entries.find(|entry| entry.id == id)?))
            }
            _ => None,
        }
    }
}

impl Screen for DiffScreen {
    fn list_conditions(&self) -> Vec<KeyCondition> {
        filter_conditions([(KeyCondition::CanOpen, self.rows.list.get_selected().is_some())])
    }

    fn compute_layout(&mut self, options: &RenderOptions, area: Rect) {
        if std::mem::replace(&mut self.area, area) != area {
            let rows = diff::build_rows(
                self.snapshot.to_view_context(options),
                &self.diff,
                self.compaction.as_ref(),
                area.width.into(),
            );
            self.rows.set_rows(rows, area);
        }
    }

    fn draw_into(&self, options: &RenderOptions, buffer: &mut Buffer) {
        self.rows.draw_into(options, buffer);
    }

    fn move_selection(&mut self, motion: Motion) {
        self.rows.list.move_selection(motion);
    }

    fn handle_click(&mut self, position: Position) -> Option<Action> {
        self.rows.list.handle_click(position).then_some(Action::Open)
    }

    fn handle_action(&mut self, action: Action) -> Option<Intent> {
        (action == Action::Open).then(|| self.build_preview().map(Intent::from_screen))?
    }
}
