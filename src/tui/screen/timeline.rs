//! The chart of all requests, above their list.

use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::widgets::Widget;

use super::{DiffScreen, Intent, Screen, ScreenEvent, SessionSnapshot};
use crate::model::RequestKind;
use crate::settings::ThemeKey;
use crate::tui::keymap::{Action, KeyCondition, Motion};
use crate::tui::widget::{List, Panel, draw_rows, take_top};
use crate::view::timeline::chart::Chart;
use crate::view::timeline::events::Events;
use crate::view::timeline::{self, list};
use crate::view::{Line, RenderOptions, Row, Span, UNDERLINED};

/// The bars take a third of the height, up to the range's end. Below its start the chart is hidden.
const CHART_HEIGHT_RANGE: std::ops::RangeInclusive<usize> = 4..=12;

pub struct TimelineScreen {
    snapshot: Rc<SessionSnapshot>,
    events: Events,
    /// The request that diffs start from, if the user chose one.
    diff_base: Option<usize>,
    /// Whether the selection follows the latest request.
    is_following: bool,
    header: Panel,
    chart: Option<(Chart, Rect)>,
    titles: Panel,
    list: List<usize>,
}

impl TimelineScreen {
    pub fn new(snapshot: &Rc<SessionSnapshot>) -> TimelineScreen {
        let (events, (header, titles, list)) = (Events::new(&snapshot.analysis), Default::default());
        TimelineScreen {
            snapshot: Rc::clone(snapshot),
            events,
            diff_base: None,
            is_following: true,
            header,
            chart: None,
            titles,
            list,
        }
    }

    fn update_following(&mut self) {
        self.is_following = self.list.get_selected() == Some(&self.snapshot.analysis.steps.len());
    }

    fn select_next_event(&mut self, from: usize, is_forward: bool) -> Option<Intent> {
        let steps = self.snapshot.analysis.steps.iter();
        let event_steps = steps.filter(|step| step.cache_break.is_some() || step.kind == RequestKind::Compaction);
        let numbers: Vec<usize> = event_steps.map(|step| step.number).collect();
        let next = match is_forward {
            true => numbers.iter().find(|&&number| number > from).or(numbers.first()),
            false => numbers.iter().rfind(|&&number| number < from).or(numbers.last()),
        };
        let Some(next) = next else { return Some(Intent::Notify("No cache break and no compaction so far".into())) };
        self.list.select_key(next);
        self.update_following();
        None
    }
}

impl Screen for TimelineScreen {
    fn list_conditions(&self) -> Vec<KeyCondition> {
        vec![KeyCondition::Timeline, KeyCondition::CanOpen]
    }

    fn compute_layout(&mut self, options: &RenderOptions, mut area: Rect) {
        let (context, width) = (self.snapshot.to_view_context(options), usize::from(area.width));
        self.header =
            Panel::from_top([timeline::build_heading(context, width), vec![Row::new_blank()]].concat(), &mut area, 3);
        let height = (usize::from(area.height) / 3).min(*CHART_HEIGHT_RANGE.end());
        self.chart = CHART_HEIGHT_RANGE.contains(&height).then(|| {
            let chart = Chart::new(context, &self.events, width, height);
            // The extra row holds the caret of the selected request.
            let row_area = take_top(&mut area, chart.rows.len() as u16 + 1);
            (chart, row_area)
        });
        let mut titles = self.chart.as_ref().map(|(chart, _)| chart.build_legend(options, width)).unwrap_or_default();
        if titles.len() * 6 > area.height.into() {
            titles.clear();
        }
        titles.push(list::build_header_row(options, width));
        self.titles = Panel::from_top(titles, &mut area, 1);
        let keys = context.analysis.steps.iter().flat_map(|step| {
            std::iter::repeat_n(Some(step.number), 1 + list::build_event_rows(context, &self.events, step, width).len())
        });
        self.list.set_keys(keys.collect(), area);
        if self.is_following {
            self.list.select_key(&context.window.step.number);
        }
    }

    fn draw_into(&self, options: &RenderOptions, buffer: &mut Buffer) {
        self.header.draw_into(buffer);
        self.titles.draw_into(buffer);
        if let Some(((chart, area), &number)) = self.chart.as_ref().zip(self.list.get_selected()) {
            draw_rows(&chart.rows, *area, buffer);
            let columns = chart.get_columns(number);
            let pointer =
                Span::new(options.glyphs.caret.repeat(columns.len()), options.get_theme_style(ThemeKey::Accent));
            let last_row = area.rows().next_back().unwrap_or_default();
            Line::from(vec![" ".repeat(columns.start).into(), pointer]).render(last_row, buffer);
        }
        let context = self.snapshot.to_view_context(options);
        self.list.draw_into(options, buffer, |index| {
            let Some((&number, row)) = self.list.get_key_and_offset(index) else { return Line::default() };
            let mut rows =
                list::build_rows(context, &self.events, &context.analysis.steps[number - 1], self.list.get_width());
            let line = rows.swap_remove(row).line;
            if self.diff_base == Some(number) && row == 0 {
                Line { style: line.style | UNDERLINED, ..line }
            } else {
                line
            }
        });
    }

    fn move_selection(&mut self, motion: Motion) {
        self.list.move_selection(motion);
        self.update_following();
    }

    fn handle_click(&mut self, position: Position) -> Option<Action> {
        let mut should_open = false;
        match self.chart.as_ref().filter(|(_, area)| area.contains(position)) {
            Some((chart, area)) => self.list.select_key(&chart.get_request_at((position.x - area.x).into())?),
            None => should_open = self.list.handle_click(position),
        }
        self.update_following();
        should_open.then_some(Action::Open)
    }

    fn handle_action(&mut self, action: Action) -> Option<Intent> {
        let &number = self.list.get_selected()?;
        match action {
            Action::Open => Some(Intent::Request(number)),
            Action::ShowDiff => Some(match self.diff_base.filter(|&diff_base| diff_base != number) {
                Some(diff_base) => {
                    DiffScreen::open_diff(&self.snapshot, Some(diff_base.min(number)), diff_base.max(number))
                }
                None => DiffScreen::open_diff(&self.snapshot, None, number),
            }),
            Action::ToggleMark => {
                self.diff_base = (self.diff_base != Some(number)).then_some(number);
                self.diff_base.map(|diff_base| Intent::Notify(format!("Diffs now compare with request {diff_base}")))
            }
            Action::Next | Action::Previous => self.select_next_event(number, action == Action::Next),
            _ => None,
        }
    }

    fn handle_event(&mut self, event: &ScreenEvent) {
        if event.update_snapshot(&mut self.snapshot) {
            self.events = Events::new(&self.snapshot.analysis);
        }
    }
}
