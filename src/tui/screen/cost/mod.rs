//! The cost of many sessions, as a stack of levels that each divide one row of the level above.

mod cache;
mod layout;

use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use self::cache::ListingCache;
use self::layout::Layout;
use super::preview::PreviewScreen;
use super::{DiffScreen, Intent, Screen, SessionSnapshot, filter_conditions};
use crate::analysis::cost::{CostRow, Filter, Grouping, Measure, Period, RequestCost, RowKey, Since};
use crate::model::{ItemId, Millis};
use crate::session::CostScope;
use crate::tui::keymap::{Action, KeyCondition, Motion};
use crate::tui::widget::List;
use crate::tui::{CostJob, CostListing, CostOptions, CostOutcome, CostRequest, CostTask};
use crate::view::RenderOptions;
use crate::view::cost::{CostContext, Label};

const PERIODS: [Since; 5] = [Since::Days(1), Since::Days(7), Since::DEFAULT, Since::Days(90), Since::All];
const MEASURES: [Measure; 3] = [Measure::Billed, Measure::ListPrice, Measure::Tokens];

pub struct CostScreen {
    cost_options: CostOptions,
    /// Those of the last layout. They give the current day.
    render_options: RenderOptions,
    /// The number of periods between the displayed one and the latest.
    period_offset: usize,
    measure: Option<Measure>,
    /// The levels above `level`, each with the row that was opened in it.
    ancestors: Vec<(Level, Filter, Label)>,
    level: Level,
    cache: ListingCache,
    /// The request to show once its session has loaded.
    pending_target: Option<RequestTarget>,
    layout: Layout,
}

#[derive(Default)]
struct Level {
    /// `None` until the user selects one.
    grouping: Option<Grouping>,
    /// The text that the displayed rows' names contain.
    name_filter: String,
    /// Until the user moves it, the selection stays on the first row while the rows are reordered.
    has_moved: bool,
    /// For each row of `list`, its index in the listing.
    indices: Vec<usize>,
    list: List<ListKey>,
}

#[derive(PartialEq)]
enum ListKey {
    Row(RowKey),
    /// The number, or else the index, and the time.
    Request(Result<usize, usize>, Millis),
}

#[derive(Clone, Copy)]
enum ListItem<'a> {
    Row(&'a CostRow),
    Request(&'a RequestCost),
}

struct RequestTarget {
    session_id: String,
    number: usize,
    /// `None` shows the request's diff.
    item: Option<ItemId>,
}

impl CostListing {
    fn get_item(&self, index: usize) -> Option<ListItem<'_>> {
        match &self.requests {
            Some(requests) => requests.get(index).map(ListItem::Request),
            None => self.report.rows.get(index).map(ListItem::Row),
        }
    }
}

impl CostScreen {
    pub fn new(cost_options: CostOptions, render_options: &RenderOptions, demo: bool) -> CostScreen {
        CostScreen {
            level: Level { grouping: Some(cost_options.grouping), ..Level::default() },
            cost_options,
            render_options: render_options.clone(),
            period_offset: 0,
            measure: None,
            ancestors: Vec::new(),
            cache: ListingCache::new(demo),
            pending_target: None,
            layout: Layout::default(),
        }
    }

    /// Call it whenever a session may have changed.
    pub fn invalidate_listings(&mut self) {
        self.cache.invalidate_entries();
    }

    /// Keeps a session that is still loading from opening over what the user has moved on to.
    pub fn cancel_opening(&mut self) {
        self.pending_target = None;
    }

    pub fn take_cost_job(&mut self) -> Option<CostJob> {
        if let Some(target) = &self.pending_target {
            return self.cache.take_job(CostTask::LoadSession(target.session_id.clone()), false);
        }
        let detail_request = self.layout.has_detail().then(|| self.build_child_request()).flatten();
        self.cache.take_listing_job(&Vec::from_iter(std::iter::once(self.build_request()).chain(detail_request)))
    }

    pub fn handle_outcome(&mut self, job: CostJob, outcome: CostOutcome) -> Option<Intent> {
        let loaded = self.cache.apply_outcome(job, outcome)?;
        let RequestTarget { number, item, .. } = self.pending_target.take()?;
        let snapshot = loaded.and_then(|analysis| {
            let window = analysis.build_window(Some(number)).map_err(|error| error.to_string())?;
            Ok(Rc::new(SessionSnapshot { analysis, window }))
        });
        let snapshot = match snapshot {
            Ok(snapshot) => snapshot,
            Err(error) => return Some(Intent::Notify(error)),
        };
        Some(match item.and_then(|id| snapshot.analysis.find_entry(id, &snapshot.window)) {
            Some(entry) => Intent::from_screen(PreviewScreen::from_entry(&snapshot, &entry)),
            None => DiffScreen::open_diff(&snapshot, None, number),
        })
    }

    fn to_context<'a>(&'a self, options: &'a RenderOptions) -> CostContext<'a> {
        CostContext { scope: &self.cost_options.scope, project: &self.cost_options.project, options }
    }

    fn get_period(&self) -> Period {
        let latest = self.cost_options.build_period(&self.render_options);
        std::iter::successors(Some(latest.clone()), Period::to_previous).nth(self.period_offset).unwrap_or(latest)
    }

    fn build_request(&self) -> CostRequest {
        CostRequest {
            scope: self.cost_options.scope.clone(),
            period: self.get_period(),
            filters: self.ancestors.iter().map(|(_, filter, _)| filter.clone()).collect(),
            grouping: self.level.grouping,
            measure: self.measure,
        }
    }

    /// The request of the level that the selected row opens.
    fn build_child_request(&self) -> Option<CostRequest> {
        let (listing, ListItem::Row(row)) = self.get_selected_item()? else { return None };
        let mut request = CostRequest { grouping: None, ..self.build_request() };
        request.filters.push(Filter { grouping: listing.report.query.grouping, key: row.key.clone() });
        Some(request)
    }

    fn get_listing(&self) -> Option<&CostListing> {
        self.cache.get_entry(&self.build_request())?.listing.as_ref().ok()
    }

    fn get_selected_item(&self) -> Option<(&CostListing, ListItem<'_>)> {
        let (listing, &index) = (self.get_listing()?, self.level.indices.get(self.level.list.get_selected_index()?)?);
        Some((listing, listing.get_item(index)?))
    }

    /// The groupings that no level above has used.
    fn list_groupings(&self) -> Vec<Grouping> {
        let is_unused = |grouping: &Grouping| self.ancestors.iter().all(|(_, filter, _)| filter.grouping != *grouping);
        Grouping::ALL.into_iter().filter(is_unused).collect()
    }

    /// `None` for a list of requests, and while the grouping is not yet known.
    fn get_grouping(&self) -> Option<Grouping> {
        let listing = self.get_listing().filter(|listing| listing.requests.is_none());
        self.level.grouping.or(listing.map(|listing| listing.report.query.grouping))
    }

    fn open_selected_item(&mut self, shows_diff: bool) -> Option<Intent> {
        match self.get_selected_item()? {
            (listing, ListItem::Row(row)) => {
                let grouping = listing.report.query.grouping;
                let label = Label::from_row(self.to_context(&self.render_options), grouping, row);
                let filter = Filter { grouping, key: row.key.clone() };
                self.level.has_moved = true;
                self.ancestors.push((std::mem::take(&mut self.level), filter, label));
            }
            (_, ListItem::Request(request)) => {
                let Some(number) = request.number else {
                    return Some(Intent::Notify("opencode stores no content for this request".to_owned()));
                };
                let session_id = self.build_request().find_session_id()?.to_owned();
                self.pending_target =
                    Some(RequestTarget { session_id, number, item: request.item.filter(|_| !shows_diff) });
            }
        }
        None
    }

    /// Skips the measures whose total is 0.
    fn select_next_measure(&mut self) {
        let Some(report) = self.get_listing().map(|listing| &listing.report) else { return };
        let measures = Vec::from_iter(MEASURES.into_iter().filter(|measure| measure.get_value(&report.total) > 0.0));
        self.measure = select_adjacent(&measures, Some(report.measure), true);
    }
}

/// The value after or before `current`, wrapping around. The first value if `values` lack `current`.
fn select_adjacent<T: Copy + PartialEq>(values: &[T], current: Option<T>, is_forward: bool) -> Option<T> {
    let step = if is_forward { 1 } else { values.len().checked_sub(1)? };
    let index =
        values.iter().position(|&value| Some(value) == current).map_or(0, |index| (index + step) % values.len());
    values.get(index).copied()
}

impl Screen for CostScreen {
    fn list_conditions(&self) -> Vec<KeyCondition> {
        let selected = self.get_selected_item().map(|(_, item)| item);
        filter_conditions([
            (KeyCondition::Cost, true),
            (KeyCondition::CostChild, !self.ancestors.is_empty() || !self.level.name_filter.is_empty()),
            (KeyCondition::CostRequest, matches!(selected, Some(ListItem::Request(_)))),
            (KeyCondition::CanOpen, selected.is_some()),
        ])
    }

    fn compute_layout(&mut self, options: &RenderOptions, area: Rect) {
        self.render_options.clone_from(options);
        self.update_layout(options, area);
    }

    fn draw_into(&self, options: &RenderOptions, buffer: &mut Buffer) {
        self.draw_layout(options, buffer);
    }

    fn move_selection(&mut self, motion: Motion) {
        self.cancel_opening();
        self.level.has_moved = true;
        self.level.list.move_selection(motion);
    }

    fn handle_click(&mut self, position: Position) -> Option<Action> {
        self.cancel_opening();
        self.level.has_moved = true;
        (!self.layout.is_in_detail(position) && self.level.list.handle_click(position)).then_some(Action::Open)
    }

    fn handle_action(&mut self, action: Action) -> Option<Intent> {
        match action {
            Action::Open | Action::ShowDiff => return self.open_selected_item(action == Action::ShowDiff),
            Action::Ascend if !self.level.name_filter.is_empty() => self.level.name_filter.clear(),
            Action::Ascend => self.level = self.ancestors.pop()?.0,
            Action::NextGrouping | Action::PreviousGrouping => {
                let is_forward = action == Action::NextGrouping;
                let grouping = select_adjacent(&self.list_groupings(), self.get_grouping(), is_forward);
                self.level = Level { grouping, ..Level::default() };
            }
            Action::NextPeriod | Action::PreviousPeriod => {
                let since = select_adjacent(&PERIODS, Some(self.cost_options.since), action == Action::NextPeriod)?;
                (self.cost_options.since, self.period_offset) = (since, 0);
            }
            Action::ShowEarlierPeriod if self.get_period().to_previous().is_some() => {
                self.period_offset += 1;
            }
            Action::ShowLaterPeriod => self.period_offset = self.period_offset.saturating_sub(1),
            Action::NextMeasure => self.select_next_measure(),
            Action::ToggleScope => {
                self.cost_options.scope = match self.cost_options.scope {
                    CostScope::Project(_) => CostScope::All,
                    _ => CostScope::Project(self.cost_options.project.clone()),
                };
            }
            _ => {}
        }
        None
    }

    fn set_query(&mut self, query: Option<&str>) -> bool {
        (self.level.name_filter, self.level.has_moved) = (query.unwrap_or_default().to_owned(), false);
        true
    }
}
