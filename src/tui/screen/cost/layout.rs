//! Lays out and draws the current level, and the selected row's detail beside it.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::cache::Entry;
use super::{CostScreen, ListItem, ListKey};
use crate::analysis::cost::{CostQuery, CostReport};
use crate::tui::CostListing;
use crate::tui::keymap::Motion;
use crate::tui::widget::{Panel, draw_marker, draw_rows, take_bottom};
use crate::view::cost::{self, CostContext, Label, Table, chart, detail, summary};
use crate::view::{Line, MUTED, RenderOptions, Row, header};

/// The minimum width at which the detail is shown.
const MIN_DETAIL_LAYOUT_WIDTH: u16 = 140;
/// The columns between the list and the detail, which hold the scrollbar and a rule.
const DETAIL_GAP: u16 = 5;
const MAX_LIST_WIDTH: u16 = 120;
const MAX_CHART_HEIGHT: usize = 8;
/// The list keeps this height before the chart and the conclusions get any.
const MIN_LIST_HEIGHT: u16 = 5;

#[derive(Default)]
pub(super) struct Layout {
    header: Panel,
    table: Option<Table>,
    conclusions: (Vec<Row>, Rect),
    detail_area: Option<Rect>,
}

impl Layout {
    pub fn has_detail(&self) -> bool {
        self.detail_area.is_some()
    }

    pub fn is_in_detail(&self, position: Position) -> bool {
        self.detail_area.is_some_and(|area| area.contains(position))
    }
}

impl CostScreen {
    pub(super) fn update_layout(&mut self, options: &RenderOptions, mut area: Rect) {
        let detail_area = (area.width >= MIN_DETAIL_LAYOUT_WIDTH).then(|| {
            let offset = (area.width / 20 * 11).min(MAX_LIST_WIDTH) + DETAIL_GAP;
            Rect { x: area.x + offset, width: (area.width - offset).min(MAX_LIST_WIDTH), ..area }
        });
        area.width = detail_area.map_or(area.width.min(MAX_LIST_WIDTH), |detail| detail.x - area.x - DETAIL_GAP);
        let (context, width, height) = (self.to_context(options), usize::from(area.width), usize::from(area.height));
        let entry = self.cache.get_entry(&self.build_request());
        let listing = entry.and_then(|entry| entry.listing.as_ref().ok());
        let (indices, keys): (Vec<_>, Vec<_>) = listing.map_or_default(|listing| self.list_keys(context, listing));
        let table = listing.map(|listing| build_table(listing, width));

        let mut rows = self.build_heading(context, entry, width);
        let mut titles = vec![Row::new_blank()];
        let groupings = self.list_groupings();
        titles.extend(
            self.get_grouping().and_then(|current| summary::build_grouping_row(&groupings, current, options, width)),
        );
        match &table {
            Some(table) if !keys.is_empty() => titles.push(table.build_header(context)),
            _ => titles.extend(options.wrap_paragraph(self.describe_empty_list(entry), MUTED, width)),
        }
        let mut conclusions =
            listing.map_or_default(|listing| summary::build_conclusions(context, &listing.report, width));
        let mut spare_height = height.saturating_sub(rows.len() + titles.len() + usize::from(MIN_LIST_HEIGHT));
        if conclusions.is_empty() || conclusions.len() >= spare_height {
            conclusions.clear();
        } else {
            conclusions.insert(0, Row::new_blank());
            spare_height -= conclusions.len();
        }
        if let Some(listing) = listing {
            let chart_height = (spare_height / 4).min(MAX_CHART_HEIGHT);
            append_section(&mut rows, chart::build_rows(&listing.report, options, width, chart_height));
        }
        rows.extend(titles);
        let header = Panel::from_top(rows, &mut area, 1);
        area.height = area.height.min((keys.len() + conclusions.len()).try_into().unwrap_or(u16::MAX));
        let conclusions_area = take_bottom(&mut area, conclusions.len() as u16);
        self.layout = Layout { header, table, conclusions: (conclusions, conclusions_area), detail_area };
        self.level.indices = indices;
        // While a listing loads, the list keeps its selection for the rows to come.
        if self.layout.table.is_some() {
            self.level.list.set_keys(keys, area);
            if !self.level.has_moved {
                self.level.list.move_selection(Motion::First);
            }
        }
    }

    /// The index in `listing` and the key of each row that matches the name filter.
    fn list_keys(&self, context: CostContext, listing: &CostListing) -> (Vec<usize>, Vec<Option<ListKey>>) {
        let (report, filter) = (&listing.report, self.level.name_filter.to_lowercase());
        let indices = match &listing.requests {
            Some(requests) => Vec::from_iter(0..requests.len()),
            None => cost::list_row_indices(report),
        };
        let matches_filter =
            |build_label: &dyn Fn() -> Label| filter.is_empty() || build_label().name.to_lowercase().contains(&filter);
        let build_key = |index| match listing.get_item(index)? {
            ListItem::Row(row) => matches_filter(&|| Label::from_row(context, report.query.grouping, row))
                .then(|| ListKey::Row(row.key.clone())),
            ListItem::Request(request) => matches_filter(&|| Label::from_request(context, request))
                .then(|| ListKey::Request(request.number.ok_or(index), request.time)),
        };
        indices.into_iter().filter_map(|index| Some((index, Some(build_key(index)?)))).unzip()
    }

    fn build_heading(&self, context: CostContext, entry: Option<&Entry>, width: usize) -> Vec<Row> {
        let (options, request) = (context.options, self.build_request());
        let query = CostQuery {
            grouping: request.grouping.unwrap_or_default(),
            period: request.period,
            filters: request.filters,
        };
        let path = Vec::from_iter(self.ancestors.iter().map(|(.., label)| label));
        let report = entry.and_then(|entry| Some(&entry.listing.as_ref().ok()?.report));
        let mut rows = summary::build_heading(context, &path, &query, report, width);
        rows.extend(report.map_or_default(|report| summary::build_totals(report, options, width)));
        if !self.level.name_filter.is_empty() {
            rows.push(options.build_line([format!("/{}", self.level.name_filter).into()], width).into());
        }
        if let Some((completed_count, total_count)) = entry.and_then(|entry| entry.progress) {
            rows.push(summary::build_progress_row(completed_count, total_count, options, width));
        }
        let warnings = match entry.map(|entry| &entry.listing) {
            Some(Err(error)) => vec![error.clone()],
            _ => report.map_or_default(summary::list_short_warnings),
        };
        rows.extend(header::build_warning_rows(&warnings, options, width));
        rows
    }

    fn describe_empty_list(&self, entry: Option<&Entry>) -> &'static str {
        match entry.map(|entry| (&entry.listing, entry.progress)) {
            None | Some((_, Some(_))) => "Reading sessions",
            Some((Err(_), _)) => "Run `context-view doctor` for the fix.",
            Some((Ok(listing), _)) if listing.report.rows.is_empty() => {
                "No usage in this period. `p` changes the period, and `a` the projects."
            }
            _ if !self.level.name_filter.is_empty() => "No row matches the filter.",
            _ => "The capture of this session has expired, and with it the cost of each request.",
        }
    }

    pub(super) fn draw_layout(&self, options: &RenderOptions, buffer: &mut Buffer) {
        let Layout { header, table, conclusions: (conclusions, conclusions_area), detail_area } = &self.layout;
        let context = self.to_context(options);
        header.draw_into(buffer);
        draw_rows(conclusions, *conclusions_area, buffer);
        let Some((table, listing)) = table.as_ref().zip(self.get_listing()) else { return };
        self.level.list.draw_into(options, buffer, |position| {
            let item = self.level.indices.get(position).and_then(|&index| listing.get_item(index));
            item.map_or_default(|item| build_line(context, table, &listing.report, item))
        });
        if let Some((area, (_, item))) = detail_area.zip(self.get_selected_item()) {
            area.rows().for_each(|row| draw_marker(options.glyphs.trunk.trim_end(), MUTED, row, buffer));
            draw_rows(&self.build_detail(context, &listing.report, item, area), area, buffer);
        }
    }

    /// The figures of `item`, then the chart and the first rows of the level that it opens.
    fn build_detail(&self, context: CostContext, report: &CostReport, item: ListItem, area: Rect) -> Vec<Row> {
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        let mut rows = match item {
            ListItem::Row(row) => detail::build_row_detail(context, report, row, width),
            ListItem::Request(request) => detail::build_request_detail(context, report, request, width),
        };
        let entry = self.build_child_request().and_then(|request| self.cache.get_entry(&request));
        let Some(Entry { listing: Ok(child), progress: None, .. }) = entry else { return rows };
        let chart_height = (height / 7).min(MAX_CHART_HEIGHT);
        append_section(&mut rows, chart::build_rows(&child.report, context.options, width, chart_height));
        let (table, limit) = (build_table(child, width), height.saturating_sub(rows.len() + 2));
        let table_rows = match &child.requests {
            None => table.build_top_rows(context, &child.report, limit),
            Some(requests) => {
                let lines =
                    requests.iter().take(limit).map(|request| table.build_request_line(context, request).into());
                std::iter::once(table.build_header(context)).chain(lines).collect()
            }
        };
        append_section(&mut rows, table_rows);
        rows
    }
}

fn build_table(listing: &CostListing, width: usize) -> Table {
    match &listing.requests {
        Some(requests) => Table::from_requests(&listing.report, requests, width),
        None => Table::from_report(&listing.report, width),
    }
}

fn build_line(context: CostContext, table: &Table, report: &CostReport, item: ListItem) -> Line {
    match item {
        ListItem::Row(row) => table.build_row_line(context, report, row),
        ListItem::Request(request) => table.build_request_line(context, request),
    }
}

fn append_section(rows: &mut Vec<Row>, section: Vec<Row>) {
    rows.extend((!section.is_empty()).then(Row::new_blank));
    rows.extend(section);
}
