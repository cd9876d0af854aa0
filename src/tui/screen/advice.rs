//! The findings and their fixes, by descending token saving.

use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::blocks::BlocksScreen;
use super::preview::PreviewScreen;
use super::{Intent, Screen, ScreenEvent, SessionSnapshot, filter_conditions};
use crate::advice::{self, Finding};
use crate::tui::keymap::{Action, KeyCondition, Motion};
use crate::tui::widget::{Panel, RowList};
use crate::tui::{Effect, Job};
use crate::view::{self, MUTED, RenderOptions, Row, Target, header};

pub struct AdviceScreen {
    snapshot: Rc<SessionSnapshot>,
    /// `None` until the first result. A stale result stays displayed during a rebuild.
    advice: Option<Result<advice::Advice, String>>,
    is_stale: bool,
    header: Panel,
    findings: RowList,
}

impl AdviceScreen {
    pub fn new(snapshot: &Rc<SessionSnapshot>) -> AdviceScreen {
        let (header, findings) = Default::default();
        AdviceScreen { snapshot: Rc::clone(snapshot), advice: None, is_stale: true, header, findings }
    }

    fn get_selected_finding(&self) -> Option<&Finding> {
        let Target::Finding(key) = self.findings.list.get_selected()? else { return None };
        self.advice.as_ref()?.as_ref().ok()?.findings.iter().find(|finding| finding.get_key() == *key)
    }
}

impl Screen for AdviceScreen {
    fn list_conditions(&self) -> Vec<KeyCondition> {
        let selection_matches = |predicate: fn(&Finding) -> bool| self.get_selected_finding().is_some_and(predicate);
        filter_conditions([
            (KeyCondition::Snippet, selection_matches(|finding| finding.snippet.is_some())),
            (KeyCondition::CanOpen, selection_matches(|finding| !finding.entries.is_empty())),
        ])
    }

    fn compute_layout(&mut self, options: &RenderOptions, mut area: Rect) {
        let (context, width) = (self.snapshot.to_view_context(options), area.width.into());
        let (heading, findings) = match &self.advice {
            None => (options.wrap_paragraph("Reading this project's sessions", MUTED, width), Vec::new()),
            Some(Err(error)) => (header::build_warning_rows(std::slice::from_ref(error), options, width), Vec::new()),
            Some(Ok(advice)) => {
                (view::advice::build_heading(context, advice, width), view::advice::build_rows(context, advice, width))
            }
        };
        self.header = Panel::from_top([heading, vec![Row::new_blank()]].concat(), &mut area, 3);
        self.findings.set_rows(findings, area);
    }

    fn draw_into(&self, options: &RenderOptions, buffer: &mut Buffer) {
        self.header.draw_into(buffer);
        self.findings.draw_into(options, buffer);
    }

    fn move_selection(&mut self, motion: Motion) {
        self.findings.list.move_selection(motion);
    }

    fn handle_click(&mut self, position: Position) -> Option<Action> {
        self.findings.list.handle_click(position).then_some(Action::Open)
    }

    fn handle_action(&mut self, action: Action) -> Option<Intent> {
        let finding = self.get_selected_finding()?;
        match (action, finding.entries.as_slice()) {
            (Action::Copy, _) => Some(Intent::Effect(Effect::CopyText(finding.snippet.as_ref()?.format_json().into()))),
            (Action::Open, [entry]) => Some(Intent::from_screen(PreviewScreen::from_entry(&self.snapshot, entry))),
            (Action::Open, [_, ..]) => {
                Some(Intent::from_screen(BlocksScreen::from_entries(&self.snapshot, &finding.entries)))
            }
            _ => None,
        }
    }

    fn handle_event(&mut self, event: &ScreenEvent) {
        self.is_stale |= event.update_snapshot(&mut self.snapshot);
        if let ScreenEvent::AdviceBuilt(session, advice) = event
            && *session == self.snapshot.analysis.conversation.session.id
        {
            self.advice = Some((*advice).clone());
        }
    }

    fn take_job(&mut self) -> Option<Job> {
        std::mem::take(&mut self.is_stale).then_some(Job::BuildAdvice(self.snapshot.window.step.number))
    }
}
