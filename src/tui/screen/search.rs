//! The items of the context, and of earlier requests, that contain a text.

use std::cell::OnceCell;
use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::preview::PreviewScreen;
use super::{Intent, Screen, ScreenEvent, SessionSnapshot, filter_conditions};
use crate::analysis::{Analysis, SearchResults};
use crate::model::ItemId;
use crate::tui::keymap::{Action, KeyCondition, Motion};
use crate::tui::widget::{List, Panel};
use crate::view::search::{SearchRow, list_rows};
use crate::view::{BOLD, MUTED, RenderOptions, Row, Span, format};

pub struct SearchScreen {
    snapshot: Rc<SessionSnapshot>,
    text: String,
    results: SearchResults,
    /// Computed once per load, not per key press.
    before_undo: OnceCell<Option<Analysis>>,
    header: Panel,
    list: List<ItemId>,
}

impl SearchScreen {
    pub fn new(snapshot: &Rc<SessionSnapshot>) -> SearchScreen {
        let (text, results, before_undo, header, list) = Default::default();
        SearchScreen { snapshot: Rc::clone(snapshot), text, results, before_undo, header, list }
    }

    fn run_search(&mut self) {
        let SessionSnapshot { analysis, window, .. } = &*self.snapshot;
        self.results = match self.text.as_str() {
            "" => SearchResults::default(),
            text => analysis.search_text(
                text,
                window,
                self.before_undo.get_or_init(|| analysis.analyze_before_undo()).as_ref(),
            ),
        };
    }
}

impl Screen for SearchScreen {
    fn list_conditions(&self) -> Vec<KeyCondition> {
        filter_conditions([(KeyCondition::Results, true), (KeyCondition::CanOpen, !self.results.is_empty())])
    }

    fn compute_layout(&mut self, options: &RenderOptions, mut area: Rect) {
        let mut fields = vec![vec![Span::new("Search ", BOLD), Span::from(&self.text)]];
        fields.push(vec![match self.results.current.len() {
            _ if self.text.is_empty() => Span::new("type a text to find who sent it", MUTED),
            count => Span::new(format!("in {}", format::format_count(count, "item")), MUTED),
        }]);
        if !self.results.earlier.is_empty() {
            fields.push(vec![Span::new(format!("{} earlier", self.results.earlier.len()), MUTED)]);
        }
        let rows = [options.join_fields(fields, area.width.into()), vec![Row::new_blank()]].concat();
        self.header = Panel::from_top(rows, &mut area, 1);
        self.list.set_keys(list_rows(&self.results).map(|row| Some(row.get_entry()?.id)).collect(), area);
    }

    fn draw_into(&self, options: &RenderOptions, buffer: &mut Buffer) {
        self.header.draw_into(buffer);
        let rows: Vec<SearchRow> = list_rows(&self.results).collect();
        self.list.draw_into(options, buffer, |index| {
            rows[index].build_row(self.snapshot.to_view_context(options), self.list.get_width()).line
        });
    }

    fn move_selection(&mut self, motion: Motion) {
        self.list.move_selection(motion);
    }

    fn handle_click(&mut self, position: Position) -> Option<Action> {
        self.list.handle_click(position).then_some(Action::Open)
    }

    fn handle_action(&mut self, action: Action) -> Option<Intent> {
        let id = self.list.get_selected().filter(|_| action == Action::Open)?;
        let entry = list_rows(&self.results).filter_map(SearchRow::get_entry).find(|entry| entry.id == *id)?;
        let mut preview = PreviewScreen::from_entry(&self.snapshot, entry);
        preview.set_query(Some(&self.text));
        Some(Intent::from_screen(preview))
    }

    fn set_query(&mut self, query: Option<&str>) -> bool {
        self.text = query.unwrap_or_default().to_owned();
        self.run_search();
        query.is_some()
    }

    fn handle_event(&mut self, event: &ScreenEvent) {
        if event.update_snapshot(&mut self.snapshot) {
            self.before_undo.take();
            self.run_search();
        }
    }
}
