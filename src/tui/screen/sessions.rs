//! The session picker.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::{Intent, Screen, ScreenEvent, filter_conditions};
use crate::model::Warning;
use crate::session::{Scope, SessionList};
use crate::tui::Job;
use crate::tui::keymap::{Action, KeyCondition, Motion};
use crate::tui::widget::{List, Panel};
use crate::view::sessions::{self, Columns, TreeNode};
use crate::view::{BOLD, MUTED, RenderOptions, Row, Span, format, header};

pub struct SessionsScreen {
    scope: Scope,
    /// The id of the displayed session.
    current: Option<String>,
    /// `None` until the first result arrives.
    session_list: Option<SessionList>,
    is_stale: bool,
    filter: String,
    tree: Vec<TreeNode>,
    header: Panel,
    list: List<String>,
}

impl SessionsScreen {
    pub fn new(scope: Scope, current: Option<String>) -> SessionsScreen {
        let (filter, tree, header, list) = Default::default();
        SessionsScreen { scope, current, session_list: None, is_stale: true, filter, tree, header, list }
    }

    fn build_heading(&self, options: &RenderOptions, width: usize) -> Vec<Row> {
        let scope = if self.scope == Scope::All { "all projects" } else { "this project" };
        let count = self
            .session_list
            .as_ref()
            .map_or("loading".to_owned(), |_| format::format_count(self.tree.len(), "session"));
        let mut fields = vec![Span::new("Sessions", BOLD), Span::from(scope), Span::new(count, MUTED)];
        fields.extend((!self.filter.is_empty()).then(|| Span::from(format!("/{}", self.filter))));
        let warnings = self.session_list.as_ref().map_or(&[][..], |session_list| &session_list.warnings);
        let fields = options.join_fields(fields.into_iter().map(|field| vec![field]).collect(), width);
        [fields, header::build_warning_rows(warnings, options, width), vec![Row::new_blank()]].concat()
    }
}

impl Screen for SessionsScreen {
    fn list_conditions(&self) -> Vec<KeyCondition> {
        filter_conditions([(KeyCondition::Sessions, true), (KeyCondition::CanOpen, !self.tree.is_empty())])
    }

    fn compute_layout(&mut self, options: &RenderOptions, mut area: Rect) {
        let all_sessions = self.session_list.as_ref().map_or(&[][..], |session_list| &session_list.sessions);
        self.tree = sessions::build_tree(all_sessions, &self.filter);
        self.header = Panel::from_top(self.build_heading(options, area.width.into()), &mut area, 1);
        let had_selection = self.list.get_selected().is_some();
        self.list.set_keys(self.tree.iter().map(|node| Some(all_sessions[node.index].id.clone())).collect(), area);
        if let Some(current) = self.current.as_ref().filter(|_| !had_selection) {
            self.list.select_key(current);
        }
    }

    fn draw_into(&self, options: &RenderOptions, buffer: &mut Buffer) {
        self.header.draw_into(buffer);
        let Some(session_list) = &self.session_list else { return };
        let columns = Columns { directory: self.scope == Scope::All, current: self.current.as_deref() };
        self.list.draw_into(options, buffer, |index| {
            sessions::build_line(
                &session_list.sessions[self.tree[index].index],
                self.tree[index],
                columns,
                options,
                self.list.get_width(),
            )
        });
    }

    fn move_selection(&mut self, motion: Motion) {
        self.list.move_selection(motion);
    }

    fn handle_click(&mut self, index: Position) -> Option<Action> {
        self.list.handle_click(index).then_some(Action::Open)
    }

    fn handle_action(&mut self, action: Action) -> Option<Intent> {
        if action == Action::ToggleScope {
            self.scope = if self.scope == Scope::All { Scope::Project } else { Scope::All };
            self.is_stale = true;
        }
        self.list.get_selected().filter(|_| action == Action::Open).cloned().map(Intent::Session)
    }

    fn set_query(&mut self, query: Option<&str>) -> bool {
        self.filter = query.unwrap_or_default().to_owned();
        true
    }

    fn handle_event(&mut self, event: &ScreenEvent) {
        match event {
            ScreenEvent::SessionsListed(scope, result) if *scope == self.scope => {
                let from_error =
                    |error: String| SessionList { sessions: Vec::new(), warnings: vec![Warning::ReadFailure(error)] };
                self.session_list = Some((*result).clone().unwrap_or_else(from_error));
            }
            ScreenEvent::SnapshotChanged(_) => self.is_stale = true,
            _ => {}
        }
    }

    fn take_job(&mut self) -> Option<Job> {
        std::mem::take(&mut self.is_stale).then_some(Job::ListSessions(self.scope))
    }

    fn is_session_independent(&self) -> bool {
        true
    }
}
