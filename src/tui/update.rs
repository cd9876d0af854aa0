//! State transitions for each event.

use std::rc::Rc;
use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::app::{Base, Notice, Tabs};
use super::keymap::{self, Action, Key, KeyCondition, Motion};
use super::screen::{
    CostScreen, DiffScreen, EmptyScreen, HelpScreen, Intent, ProbeScreen, Screen, ScreenEvent, SearchScreen,
    SessionSnapshot, SessionsScreen,
};
use super::{App, CostOptions, Effect, EmptyReason, Event, Job, SessionSelection, Tab};
use crate::analysis::Analysis;
use crate::model::{Millis, Origin};
use crate::session::Scope;
use crate::storage::capture::PROBE_SESSION_ID;
use crate::view::cache::countdown;

/// In characters. Bounds the search cost if a long text is pasted by mistake.
const MAX_PROMPT_LENGTH: usize = 200;

impl App {
    pub fn handle_event(&mut self, event: Event) -> Vec<Effect> {
        let mut effects = Vec::new();
        match event {
            Event::Time(now) => self.set_time(now),
            Event::Key(key) => self.handle_key(key, &mut effects),
            Event::Mouse(mouse) => self.handle_mouse(mouse, &mut effects),
            Event::Resize(size) => {
                self.size = size;
                self.compute_layout();
            }
            Event::Loaded(selection, loaded) if selection == self.selection => self.handle_loaded(loaded),
            Event::Loaded(..) => {}
            Event::SessionsListed(scope, session_list) => {
                self.broadcast_event(&ScreenEvent::SessionsListed(scope, &session_list))
            }
            Event::AdviceBuilt(session, advice) => self.broadcast_event(&ScreenEvent::AdviceBuilt(&session, &advice)),
            Event::CostLoaded(job, outcome) => {
                let intent = self.cost.handle_outcome(job, outcome);
                self.handle_intent(intent, &mut effects);
                self.compute_layout();
            }
            Event::ProbeStep(step) => self.broadcast_event(&ScreenEvent::ProbeStep(&step)),
            Event::ProbeFinished(Err(error)) => self.broadcast_event(&ScreenEvent::ProbeFailed(&error)),
            Event::ProbeFinished(Ok(())) => self.show_probe(&mut effects),
            Event::EffectFinished(outcome) => {
                self.notices = vec![outcome.map_or_else(Notice::Warning, Notice::Success)]
            }
        }
        effects.extend(self.get_active_screen_mut().0.take_job().map(Effect::RunJob));
        if self.is_cost_active() {
            effects.extend(self.cost.take_cost_job().map(Effect::RunCostJob));
        }
        effects
    }

    /// The next time at which the frame changes without any input.
    pub fn get_redraw_time(&self) -> Option<Millis> {
        countdown::get_next_change_time(self.get_snapshot()?.to_view_context(&self.options))
    }

    fn set_time(&mut self, now: Millis) {
        let is_countdown_outdated = self.get_redraw_time().is_some_and(|time| time <= now);
        let previous = std::mem::replace(&mut self.options.now, now);
        // The cost period ends on the current day. Any zone's midnight is at a whole minute.
        if is_countdown_outdated || self.is_cost_active() && previous / 60_000 != now / 60_000 {
            self.compute_layout();
        }
    }

    fn handle_key(&mut self, event: KeyEvent, effects: &mut Vec<Effect>) {
        if event.kind == KeyEventKind::Release {
            return;
        }
        self.notices.clear();
        let key = Key::from_event(event);
        if !self.edit_prompt(key)
            && let Some(action) = keymap::find_action(key, &self.list_conditions())
        {
            self.handle_action(action, effects);
        }
    }

    /// Returns true if the prompt consumed `key`.
    fn edit_prompt(&mut self, key: Key) -> bool {
        let Some(query) = &mut self.prompt else { return false };
        match key {
            Key::Plain(KeyCode::Char(character)) if query.chars().count() < MAX_PROMPT_LENGTH => query.push(character),
            Key::Plain(KeyCode::Backspace) | Key::Ctrl('h') if !query.is_empty() => drop(query.pop()),
            Key::Ctrl('w') => query.truncate(query.trim_end().rfind(' ').map_or(0, |space| space + 1)),
            Key::Ctrl('u') => query.clear(),
            Key::Plain(KeyCode::Enter) if !query.is_empty() => {
                self.prompt = None;
                return true;
            }
            Key::Plain(KeyCode::Esc | KeyCode::Backspace | KeyCode::Enter) => self.prompt = None,
            Key::Plain(KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown) | Key::Ctrl(_) => {
                return false;
            }
            Key::Plain(_) => return true,
        }
        let query = self.prompt.clone();
        if !self.get_active_screen_mut().0.set_query(query.as_deref()) {
            self.overlays.pop();
        }
        self.compute_layout();
        true
    }

    fn handle_mouse(&mut self, mouse: MouseEvent, effects: &mut Vec<Effect>) {
        let position = Position::new(mouse.column, mouse.row);
        match mouse.kind {
            MouseEventKind::ScrollUp => self.get_active_screen_mut().0.handle_wheel(Motion::Up),
            MouseEventKind::ScrollDown => self.get_active_screen_mut().0.handle_wheel(Motion::Down),
            MouseEventKind::Down(MouseButton::Left) => {
                self.notices.clear();
                self.prompt = None;
                if let Some(action) =
                    self.get_action_at(position).or_else(|| self.get_active_screen_mut().0.handle_click(position))
                {
                    self.handle_action(action, effects);
                }
            }
            _ => {}
        }
    }

    fn handle_action(&mut self, action: Action, effects: &mut Vec<Effect>) {
        self.cost.cancel_opening();
        let get_tab_after = |steps: usize| Tab::ALL[(self.tab as usize + steps) % Tab::ALL.len()];
        match action {
            // Moving the selection needs no new layout.
            Action::Move(motion) => return self.get_active_screen_mut().0.move_selection(motion),
            Action::Quit => return effects.push(Effect::Quit),
            Action::Suspend => return effects.push(Effect::Suspend),
            Action::Redraw => return effects.push(Effect::Redraw),
            Action::Back => self.navigate_back(effects),
            Action::Show(tab) => self.switch_tab(tab, effects),
            Action::NextTab => self.switch_tab(get_tab_after(1), effects),
            Action::PreviousTab => self.switch_tab(get_tab_after(Tab::ALL.len() - 1), effects),
            Action::ShowEarlier | Action::ShowLater => {
                let step = if action == Action::ShowEarlier { -1 } else { 1 };
                self.select_request(
                    self.get_snapshot().map(|snapshot| snapshot.window.step.number.saturating_add_signed(step).max(1)),
                );
            }
            Action::ShowLatest => self.select_request(None),
            Action::ShowDiff if self.list_conditions().contains(&KeyCondition::Window) => {
                let intent = self
                    .get_snapshot()
                    .map(|snapshot| DiffScreen::open_diff(snapshot, None, snapshot.window.step.number));
                self.handle_intent(intent, effects);
            }
            Action::Find => self.prompt = Some(String::new()),
            Action::Search => {
                let search = self.get_snapshot().map(SearchScreen::new);
                self.overlays.extend(search.map(|search| Box::new(search) as Box<dyn Screen>));
                self.prompt = Some(String::new());
            }
            Action::ShowSessions => {
                let current = self.get_snapshot().map(|snapshot| snapshot.analysis.conversation.session.id.clone());
                self.overlays.push(Box::new(SessionsScreen::new(Scope::Project, current)));
            }
            Action::ShowHelp => self.overlays.push(Box::new(HelpScreen::new(&self.list_conditions()))),
            Action::Follow => self.select_session(SessionSelection::default(), effects),
            Action::ShowDemo => self.select_session(SessionSelection { session: None, demo: true }, effects),
            Action::StartProbe => {
                self.overlays.push(Box::new(ProbeScreen::default()));
                effects.push(Effect::StartProbe);
            }
            _ => {
                let intent = self.get_active_screen_mut().0.handle_action(action);
                self.handle_intent(intent, effects);
            }
        }
        self.compute_layout();
    }

    fn handle_intent(&mut self, intent: Option<Intent>, effects: &mut Vec<Effect>) {
        match intent {
            None => {}
            Some(Intent::Open(overlay)) => self.overlays.push(overlay),
            Some(Intent::Effect(effect)) => effects.push(effect),
            Some(Intent::Notify(text)) => self.notices = vec![Notice::Warning(text)],
            Some(Intent::Session(id)) => {
                if self.tab == Tab::Cost {
                    self.switch_tab(Tab::Usage, effects);
                }
                self.select_session(SessionSelection { session: Some(id), ..self.selection }, effects)
            }
            Some(Intent::Request(number)) => {
                self.switch_tab(Tab::Usage, effects);
                self.select_request(Some(number));
                self.returns_to_timeline = true;
            }
        }
    }

    fn navigate_back(&mut self, effects: &mut Vec<Effect>) {
        if !self.overlays.is_empty() {
            return self.close_overlays(self.overlays.len() - 1, effects);
        }
        if self.returns_to_timeline {
            self.switch_tab(Tab::Timeline, effects);
        }
        self.select_request(None);
    }

    fn close_overlays(&mut self, retained_count: usize, effects: &mut Vec<Effect>) {
        self.prompt = None;
        if self
            .overlays
            .drain(retained_count..)
            .any(|overlay| overlay.list_conditions().contains(&KeyCondition::Probing))
        {
            effects.push(Effect::CancelProbe);
        }
    }

    fn switch_tab(&mut self, tab: Tab, effects: &mut Vec<Effect>) {
        self.close_overlays(0, effects);
        self.tab = tab;
        self.returns_to_timeline &= matches!(tab, Tab::Usage | Tab::Injections);
    }

    /// The previous session stays displayed until `selection` has loaded.
    fn select_session(&mut self, selection: SessionSelection, effects: &mut Vec<Effect>) {
        self.close_overlays(0, effects);
        self.select_request(None);
        if selection.demo != self.selection.demo {
            let cost_options = if selection.demo {
                CostOptions::from_demo(&self.options.zone)
            } else {
                self.launch_cost_options.clone()
            };
            self.cost = CostScreen::new(cost_options, &self.options, selection.demo);
        }
        self.selection = selection.clone();
        self.is_switching = true;
        effects.push(Effect::RunJob(Job::LoadSession(selection)));
    }

    /// Selecting the latest request resumes following it.
    fn select_request(&mut self, request: Option<usize>) {
        let Some(analysis) = self.get_snapshot().map(|snapshot| Arc::clone(&snapshot.analysis)) else { return };
        let request = request.filter(|&number| number < analysis.steps.len());
        if request != self.request {
            self.request = request;
            self.show_analysis(analysis);
        }
    }

    fn handle_loaded(&mut self, loaded: Result<Arc<Analysis>, EmptyReason>) {
        let was_switching = std::mem::take(&mut self.is_switching);
        self.failure = None;
        // Every session writes to opencode's database, and any write there reloads the displayed session.
        if self.is_live() {
            self.cost.invalidate_listings();
        }
        match loaded {
            Ok(analysis) => self.show_analysis(analysis),
            // A lock or a partial write may be transient, so keep the displayed session.
            Err(empty_reason) if empty_reason.is_error && !was_switching && self.get_snapshot().is_some() => {
                self.failure = Some(empty_reason.reason);
            }
            Err(empty_reason) => self.replace_base(Base::Empty(EmptyScreen::new(empty_reason))),
        }
        self.compute_layout();
    }

    fn show_analysis(&mut self, analysis: Arc<Analysis>) {
        let id = &analysis.conversation.session.id;
        let is_same_session = self.get_snapshot().map(|snapshot| snapshot.analysis.conversation.session.id == *id);
        self.request.take_if(|_| is_same_session == Some(false));
        if let Some(Err(error)) = self.request.map(|number| analysis.get_step(Some(number))) {
            self.notices.push(Notice::Warning(error.to_string()));
            self.request = None;
        }
        let snapshot = match analysis.build_window(self.request) {
            Ok(window) => Rc::new(SessionSnapshot { analysis, window }),
            Err(error) => {
                let (reason, is_live) = (error.to_string(), self.is_live());
                let empty_reason = EmptyReason { reason, is_error: false, needs_install: false, is_live };
                return self.replace_base(Base::Empty(EmptyScreen::new(empty_reason)));
            }
        };
        match &mut self.base {
            Base::Session(tabs) if is_same_session == Some(true) => {
                tabs.snapshot = Rc::clone(&snapshot);
                self.iter_screens_mut()
                    .for_each(|screen| screen.handle_event(&ScreenEvent::SnapshotChanged(&snapshot)));
            }
            _ => self.replace_base(Base::Session(Box::new(Tabs::new(snapshot)))),
        }
    }

    /// Also closes the overlays that depend on the previous session.
    fn replace_base(&mut self, base: Base) {
        self.base = base;
        self.returns_to_timeline = false;
        // The Cost tab's prompt and overlays do not show the displayed session.
        if self.tab == Tab::Cost {
            return;
        }
        if !self.overlays.last().is_some_and(|overlay| overlay.is_session_independent()) {
            self.prompt = None;
        }
        self.overlays.retain(|overlay| overlay.is_session_independent());
    }

    /// An unpinned view loads the probe automatically, unless the project has a session.
    fn show_probe(&mut self, effects: &mut Vec<Effect>) {
        let has_session =
            self.get_snapshot().is_some_and(|snapshot| snapshot.analysis.conversation.origin == Origin::Database);
        let session = (has_session || self.selection.session.is_some()).then(|| PROBE_SESSION_ID.to_owned());
        self.select_session(SessionSelection { session, demo: false }, effects);
        self.notices = vec![Notice::Success("Probed. Nothing was sent.".to_owned())];
        self.compute_layout();
    }

    fn broadcast_event(&mut self, event: &ScreenEvent) {
        self.iter_screens_mut().for_each(|screen| screen.handle_event(event));
        self.compute_layout();
    }

    fn compute_layout(&mut self) {
        let body = self.get_body_area();
        let (screen, options) = self.get_active_screen_mut();
        screen.compute_layout(options, body);
    }
}
