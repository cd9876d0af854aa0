//! The header, the map and its legend.

use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::blocks::BlocksScreen;
use super::text::TextScreen;
use super::{Intent, Screen, ScreenEvent, SessionSnapshot};
use crate::tui::keymap::{Action, KeyCondition, Motion};
use crate::tui::widget::{GUTTER_WIDTH, Panel, RowList, draw_rows, take_top};
use crate::view::map::{Map, SIDE_LENGTH, Zoom};
use crate::view::usage::Layout;
use crate::view::{RenderOptions, Row, Target, compaction_buffer, header, legend};

pub struct UsageScreen {
    snapshot: Rc<SessionSnapshot>,
    zoom: Zoom,
    header: Panel,
    map: Option<(Map, Rect)>,
    legend: RowList,
}

impl UsageScreen {
    pub fn new(snapshot: &Rc<SessionSnapshot>) -> UsageScreen {
        let (header, legend) = Default::default();
        UsageScreen { snapshot: Rc::clone(snapshot), zoom: Zoom::Window, header, map: None, legend }
    }
}

impl Screen for UsageScreen {
    fn list_conditions(&self) -> Vec<KeyCondition> {
        vec![KeyCondition::Usage, KeyCondition::Window, KeyCondition::CanOpen]
    }

    fn compute_layout(&mut self, options: &RenderOptions, mut area: Rect) {
        let columns = usize::from(area.width + GUTTER_WIDTH + 1);
        let rows = header::build_rows(self.snapshot.to_view_context(options), area.width.into());
        self.header = Panel::from_top([rows, vec![Row::new_blank()]].concat(), &mut area, 3);
        self.map = match Layout::new(&self.snapshot.window, self.zoom, columns, area.height.into()) {
            Layout::LegendOnly => None,
            Layout::Above(map) => Some((map, take_top(&mut area, SIDE_LENGTH as u16 + 2))),
            Layout::Beside(map, start) => {
                let row_area = Rect { width: map.get_width() as u16, ..area };
                (area.x, area.width) = (area.x + start as u16, area.width - start as u16);
                Some((map, row_area))
            }
        };
        self.legend
            .set_rows(legend::build_rows(&self.snapshot.window, options, area.width.into(), area.height.into()), area);
    }

    fn draw_into(&self, options: &RenderOptions, buffer: &mut Buffer) {
        self.header.draw_into(buffer);
        if let Some((map, area)) = &self.map {
            draw_rows(&map.build_rows(self.legend.list.get_selected(), options), *area, buffer);
        }
        self.legend.draw_into(options, buffer);
    }

    fn move_selection(&mut self, motion: Motion) {
        self.legend.list.move_selection(motion);
    }

    fn handle_click(&mut self, position: Position) -> Option<Action> {
        let Some((map, area)) = self.map.as_ref().filter(|(_, area)| area.contains(position)) else {
            return self.legend.list.handle_click(position).then_some(Action::Open);
        };
        self.legend.list.select_key(&map.get_target_at((position.x - area.x).into(), (position.y - area.y).into())?);
        None
    }

    fn handle_action(&mut self, action: Action) -> Option<Intent> {
        match (action, self.legend.list.get_selected()) {
            (Action::ToggleZoom, _) => {
                self.zoom = if self.zoom == Zoom::Window { Zoom::Fit } else { Zoom::Window };
                self.map.is_none().then(|| Intent::Notify("The pane is too small for the map".into()))
            }
            (Action::Open, Some(Target::Category(category))) => {
                Some(Intent::from_screen(BlocksScreen::from_category(&self.snapshot, *category, None)))
            }
            (Action::Open, Some(Target::Subcategory(category, subcategory))) => Some(Intent::from_screen(
                BlocksScreen::from_category(&self.snapshot, *category, Some(subcategory.clone())),
            )),
            (Action::Open, Some(Target::Buffer)) => {
                Some(Intent::from_screen(TextScreen::new(&self.snapshot, compaction_buffer::build_rows)))
            }
            _ => None,
        }
    }

    fn handle_event(&mut self, event: &ScreenEvent) {
        event.update_snapshot(&mut self.snapshot);
    }
}
