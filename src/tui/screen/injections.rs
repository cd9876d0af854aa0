//! The injections tree, with the savings from removing marked items.

use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::preview::PreviewScreen;
use super::{Intent, Screen, ScreenEvent, SessionSnapshot, filter_conditions};
use crate::analysis::{Entry, UsageSet};
use crate::tui::keymap::{Action, KeyCondition, Motion};
use crate::tui::widget::{Panel, RowList};
use crate::view::{BOLD, Group, MUTED, RenderOptions, Row, Span, Target, format, header, tree};

pub struct InjectionsScreen {
    snapshot: Rc<SessionSnapshot>,
    is_initial: bool,
    /// The first request's snapshot and the session's calls, both computed lazily.
    initial: Option<Rc<SessionSnapshot>>,
    calls: Option<UsageSet>,
    state: tree::TreeState,
    header: Panel,
    tree: RowList,
}

impl InjectionsScreen {
    pub fn new(snapshot: &Rc<SessionSnapshot>) -> InjectionsScreen {
        let (state, header, tree) = Default::default();
        InjectionsScreen {
            snapshot: Rc::clone(snapshot),
            is_initial: false,
            initial: None,
            calls: None,
            state,
            header,
            tree,
        }
    }

    fn get_visible_snapshot(&self) -> &Rc<SessionSnapshot> {
        self.initial.as_ref().filter(|_| self.is_initial).unwrap_or(&self.snapshot)
    }

    /// The selected item, or all those of the selected group.
    fn iter_selected_entries(&self) -> impl Iterator<Item = &Entry> {
        self.get_visible_snapshot().window.iter_injections().filter(|entry| match self.tree.list.get_selected() {
            Some(Target::Item(id)) => entry.id == *id,
            Some(Target::Group(group)) => tree::list_groups(&entry.item).any(|ancestor| ancestor == *group),
            _ => false,
        })
    }

    fn toggle_mark(&mut self) {
        let ids: Vec<_> = self.iter_selected_entries().map(|entry| entry.id).collect();
        if ids.iter().all(|id| self.state.marked.contains(id)) {
            self.state.marked.retain(|id| !ids.contains(id));
        } else {
            self.state.marked.extend(ids);
        }
    }

    /// Collapses `group` if it is open, otherwise selects the parent group.
    fn collapse_group(&mut self, group: Option<Group>) {
        match group {
            Some(group) if self.state.is_open(&group) => drop(self.state.opened.insert(group, false)),
            _ => {
                let is_ancestor = |parent: &Group| Some(parent) != group.as_ref();
                let parent = self
                    .iter_selected_entries()
                    .next()
                    .and_then(|entry| tree::list_groups(&entry.item).take_while(is_ancestor).last());
                parent.into_iter().for_each(|parent| self.tree.list.select_key(&Target::Group(parent)));
            }
        }
    }

    fn build_heading(&self, options: &RenderOptions, width: usize) -> Vec<Row> {
        let step = &self.get_visible_snapshot().window.step;
        let (name, suffix) = if self.is_initial { ("Initial", ": the first request") } else { ("Current", "") };
        let percent = format!(
            "{} of what is used",
            format::format_whole_percent(step.categories.sum_injections(), step.get_used_tokens())
        );
        let fields = vec![
            vec![Span::new(name, BOLD), Span::from(suffix)],
            vec![Span::from(format!("{} injected", options.format_estimate(step.categories.sum_injections())))],
            vec![Span::new(percent, MUTED)],
        ];
        options.join_fields(fields, width)
    }
}

impl Screen for InjectionsScreen {
    fn list_conditions(&self) -> Vec<KeyCondition> {
        let is_marked = !self.state.marked.is_empty();
        filter_conditions([
            (KeyCondition::Injections, true),
            (KeyCondition::Window, true),
            (KeyCondition::CanOpen, true),
            (KeyCondition::Marked, is_marked),
        ])
    }

    fn compute_layout(&mut self, options: &RenderOptions, mut area: Rect) {
        let (analysis, width) = (&self.snapshot.analysis, area.width.into());
        if self.is_initial && self.initial.is_none() {
            self.initial = analysis
                .build_window(Some(1))
                .ok()
                .map(|window| Rc::new(SessionSnapshot { analysis: analysis.clone(), window }));
        }
        let snapshot = Rc::clone(self.get_visible_snapshot());
        let savings_rows = tree::build_savings_rows(snapshot.to_view_context(options), &self.state, width);
        let heading = if savings_rows.is_empty() { self.build_heading(options, width) } else { savings_rows };
        let rows = [header::build_rows(self.snapshot.to_view_context(options), width), vec![Row::new_blank()], heading]
            .concat();
        self.header = Panel::from_top(rows, &mut area, 3);
        let calls = self.calls.get_or_insert_with(|| UsageSet::from_analysis(&snapshot.analysis));
        self.tree.set_rows(tree::build_rows(snapshot.to_view_context(options), calls, &self.state, width), area);
    }

    fn draw_into(&self, options: &RenderOptions, buffer: &mut Buffer) {
        self.header.draw_into(buffer);
        self.tree.draw_into(options, buffer);
    }

    fn move_selection(&mut self, motion: Motion) {
        self.tree.list.move_selection(motion);
    }

    fn handle_click(&mut self, position: Position) -> Option<Action> {
        self.tree.list.handle_click(position).then_some(Action::Open)
    }

    fn handle_action(&mut self, action: Action) -> Option<Intent> {
        let group =
            if let Some(Target::Group(group)) = self.tree.list.get_selected() { Some(group.clone()) } else { None };
        match (action, group) {
            (Action::Open | Action::Unfold, None) => {
                return self
                    .iter_selected_entries()
                    .next()
                    .map(|entry| Intent::from_screen(PreviewScreen::from_entry(self.get_visible_snapshot(), entry)));
            }
            (Action::Open | Action::Unfold, Some(group)) => {
                let should_open = action == Action::Unfold || !self.state.is_open(&group);
                self.state.opened.insert(group, should_open);
            }
            (Action::Fold, group) => self.collapse_group(group),
            (Action::FoldAll, _) => {
                self.state.opened.clear();
                self.state.all_open = Some(self.state.all_open == Some(false));
            }
            (Action::ToggleMark, _) => self.toggle_mark(),
            (Action::Unmark, _) => self.state.marked.clear(),
            (Action::ToggleInitial, _) => self.is_initial = !self.is_initial,
            _ => {}
        }
        None
    }

    fn handle_event(&mut self, event: &ScreenEvent) {
        if event.update_snapshot(&mut self.snapshot) {
            (self.initial, self.calls) = (None, None);
        }
    }
}
