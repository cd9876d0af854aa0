//! The state of the inspector.

use std::rc::Rc;

use ratatui::layout::{Rect, Size};

use super::keymap::KeyCondition;
use super::screen::{
    AdviceScreen, CostScreen, EmptyScreen, InjectionsScreen, Screen, SessionSnapshot, SessionsScreen, TimelineScreen,
    UsageScreen,
};
use super::widget::GUTTER_WIDTH;
use super::{CostOptions, LaunchOptions, SessionSelection, Tab};
use crate::model::Origin;
use crate::view::RenderOptions;

/// The minimum height at which blank rows separate the body from the tabs and the footer.
const MIN_PADDED_HEIGHT: u16 = 28;

pub struct App {
    pub(super) options: RenderOptions,
    pub(super) size: Size,
    /// Whether the repository is local, as opposed to the demo or an export.
    pub(super) is_local: bool,
    pub(super) selection: SessionSelection,
    /// Whether `selection` is still loading while the previous session is displayed.
    pub(super) is_switching: bool,
    /// A past request, or `None` for the latest.
    pub(super) request: Option<usize>,
    pub(super) tab: Tab,
    /// Whether the request was opened from the timeline, which Back then returns to.
    pub(super) returns_to_timeline: bool,
    pub(super) base: Base,
    /// Outside `base`, because it depends on no session.
    pub(super) cost: CostScreen,
    /// Restored when the demo is closed.
    pub(super) launch_cost_options: CostOptions,
    /// The stack of screens above `base`. The last is active.
    pub(super) overlays: Vec<Box<dyn Screen>>,
    /// The prompt's text, while it is open.
    pub(super) prompt: Option<String>,
    /// Shown until the next key.
    pub(super) notices: Vec<Notice>,
    /// The error from the last failed reload of the displayed session.
    pub(super) failure: Option<String>,
}

pub(super) enum Base {
    Empty(EmptyScreen),
    Session(Box<Tabs>),
}

pub(super) struct Tabs {
    pub snapshot: Rc<SessionSnapshot>,
    /// In the order of [`Tab::ALL`], without [`Tab::Cost`].
    pub screens: [Box<dyn Screen>; 4],
}

pub(super) enum Notice {
    Success(String),
    Warning(String),
}

impl Tabs {
    pub fn new(snapshot: Rc<SessionSnapshot>) -> Tabs {
        let screens: [Box<dyn Screen>; 4] = [
            Box::new(UsageScreen::new(&snapshot)),
            Box::new(InjectionsScreen::new(&snapshot)),
            Box::new(TimelineScreen::new(&snapshot)),
            Box::new(AdviceScreen::new(&snapshot)),
        ];
        Tabs { snapshot, screens }
    }
}

impl App {
    /// The app draws nothing until it receives [`super::Event::Resize`] and [`super::Event::Loaded`].
    pub fn new(launch: &LaunchOptions) -> App {
        let picker = launch.picker.map(|scope| Box::new(SessionsScreen::new(scope, None)) as Box<dyn Screen>);
        App {
            options: launch.render_options.clone(),
            size: Size::ZERO,
            is_local: launch.inspector.repository.get_locations().is_some(),
            selection: SessionSelection { session: launch.query.session.clone(), demo: launch.is_demo },
            is_switching: false,
            request: launch.request,
            tab: launch.tab,
            returns_to_timeline: false,
            base: Base::Empty(EmptyScreen::new_loading()),
            cost: CostScreen::new(launch.cost_options.clone(), &launch.render_options, launch.is_demo),
            launch_cost_options: launch.cost_options.clone(),
            overlays: picker.into_iter().collect(),
            prompt: None,
            notices: launch.warnings.iter().cloned().map(Notice::Warning).collect(),
            failure: None,
        }
    }

    pub(super) fn get_snapshot(&self) -> Option<&Rc<SessionSnapshot>> {
        match &self.base {
            Base::Empty(_) => None,
            Base::Session(tabs) => Some(&tabs.snapshot),
        }
    }

    pub(super) fn get_active_screen(&self) -> &dyn Screen {
        match (self.overlays.last(), &self.base) {
            (Some(overlay), _) => overlay.as_ref(),
            _ if self.tab == Tab::Cost => &self.cost,
            (None, Base::Empty(empty)) => empty,
            (None, Base::Session(tabs)) => tabs.screens[self.tab as usize].as_ref(),
        }
    }

    /// Also returns the render options, which cannot be borrowed separately.
    pub(super) fn get_active_screen_mut(&mut self) -> (&mut dyn Screen, &RenderOptions) {
        let screen: &mut dyn Screen = match (self.overlays.last_mut(), &mut self.base) {
            (Some(overlay), _) => overlay.as_mut(),
            _ if self.tab == Tab::Cost => &mut self.cost,
            (None, Base::Empty(empty)) => empty,
            (None, Base::Session(tabs)) => tabs.screens[self.tab as usize].as_mut(),
        };
        (screen, &self.options)
    }

    pub(super) fn iter_screens_mut(&mut self) -> impl Iterator<Item = &mut Box<dyn Screen>> {
        let tabs = match &mut self.base {
            Base::Empty(_) => &mut [][..],
            Base::Session(tabs) => &mut tabs.screens,
        };
        tabs.iter_mut().chain(&mut self.overlays)
    }

    pub(super) fn is_cost_active(&self) -> bool {
        self.tab == Tab::Cost && self.overlays.is_empty()
    }

    pub(super) fn is_live(&self) -> bool {
        self.is_local && !self.selection.demo
    }

    /// The keymap conditions that are currently true.
    pub(super) fn list_conditions(&self) -> Vec<KeyCondition> {
        let (snapshot, has_no_overlay) = (self.get_snapshot(), self.overlays.is_empty());
        let shows_session = self.tab != Tab::Cost;
        let is_captured = snapshot.is_some_and(|snapshot| snapshot.analysis.conversation.origin == Origin::Capture);
        let mut conditions = self.get_active_screen().list_conditions();
        let candidates = [
            (KeyCondition::Always, true),
            (if has_no_overlay { KeyCondition::NoOverlay } else { KeyCondition::Overlay }, true),
            (
                KeyCondition::Session,
                shows_session && snapshot.is_some() && (has_no_overlay || conditions.contains(&KeyCondition::Window)),
            ),
            (KeyCondition::Past, shows_session && snapshot.is_some_and(|snapshot| snapshot.window.is_past)),
            (
                KeyCondition::Pinned,
                self.is_live()
                    && self.selection.session.is_some()
                    && (has_no_overlay || conditions.contains(&KeyCondition::Sessions)),
            ),
            (KeyCondition::Uncaptured, shows_session && has_no_overlay && self.is_live() && !is_captured),
            (
                KeyCondition::Empty,
                has_no_overlay && self.is_live() && snapshot.is_none_or(|snapshot| snapshot.is_estimate()),
            ),
            (KeyCondition::Demo, has_no_overlay && self.is_local && self.selection.demo),
        ];
        conditions.extend(candidates.into_iter().filter_map(|(condition, is_true)| is_true.then_some(condition)));
        conditions
    }

    /// The active screen's area, excluding the tabs, footer, gutter and scrollbar.
    pub(super) fn get_body_area(&self) -> Rect {
        let Size { width, height } = self.size;
        let margin = if height >= MIN_PADDED_HEIGHT { 2 } else { 1 };
        Rect::new(GUTTER_WIDTH, margin, width.saturating_sub(GUTTER_WIDTH + 1), height.saturating_sub(2 * margin))
    }
}
