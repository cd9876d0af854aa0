//! The full content of one item, or its line diff.

use std::ops::Range;
use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::Widget;
use regex::Regex;

use super::{Intent, Screen, SessionSnapshot, WHEEL_ROW_COUNT, filter_conditions};
use crate::analysis::{ChangedEntry, Entry, build_matcher};
use crate::model::Text;
use crate::settings::ThemeKey;
use crate::tui::Effect;
use crate::tui::keymap::{Action, KeyCondition, Motion};
use crate::tui::widget::{Panel, WrappedText, draw_scrollbar, take_top};
use crate::view::{BOLD, Line, MUTED, PLAIN, REVERSED, RenderOptions, Span, Style, diff, items, text};

/// Bounds the cost of counting a frequent pattern in a large text.
const MAX_MATCH_COUNT: usize = 1_000;
/// The rows kept above a match when scrolling to it.
const MATCH_MARGIN_ROW_COUNT: usize = 2;

pub struct PreviewScreen {
    snapshot: Rc<SessionSnapshot>,
    entry: Entry,
    text: Text,
    is_diff: bool,
    /// The byte offset of the first visible row.
    top: usize,
    search: Option<TextSearch>,
    header: Panel,
    rule: Rect,
    area: Rect,
}

struct TextSearch {
    pattern: Regex,
    count: usize,
    current: Option<Range<usize>>,
}

impl PreviewScreen {
    pub fn from_entry(snapshot: &Rc<SessionSnapshot>, entry: &Entry) -> PreviewScreen {
        let (snapshot, text, (header, rule, area)) =
            (Rc::clone(snapshot), items::get_content(&entry.item), Default::default());
        PreviewScreen { snapshot, entry: entry.clone(), text, is_diff: false, top: 0, search: None, header, rule, area }
    }

    pub fn from_change(snapshot: &Rc<SessionSnapshot>, change: &ChangedEntry) -> PreviewScreen {
        let is_diff = change.before.item.text != change.after.item.text;
        PreviewScreen {
            text: diff::format_unified_diff(change).into(),
            is_diff,
            ..PreviewScreen::from_entry(snapshot, &change.after)
        }
    }

    fn get_wrapped_text(&self) -> WrappedText<'_> {
        WrappedText { text: &self.text, width: self.area.width.into() }
    }

    fn iter_visible_rows(&self) -> impl Iterator<Item = Range<usize>> {
        self.get_wrapped_text().iter_rows(self.top).take(self.area.height.into())
    }

    /// Scrolls the row containing `offset` to `rows_above` rows from the top, without scrolling past the end.
    fn scroll_to_offset(&mut self, offset: usize, rows_above: usize) {
        let height = usize::from(self.area.height);
        self.top = self.get_wrapped_text().find_row_above(offset, rows_above);
        if self.iter_visible_rows().count() < height {
            self.top = self.get_wrapped_text().find_row_above(self.text.len(), height - 1);
        }
    }

    fn scroll_rows(&mut self, rows: isize) {
        match rows {
            isize::MIN => self.top = 0,
            isize::MAX => self.scroll_to_offset(self.text.len(), 0),
            _ if rows < 0 => self.scroll_to_offset(self.top, rows.unsigned_abs()),
            _ => {
                let below = self.get_wrapped_text().iter_rows(self.top).nth(rows as usize);
                self.scroll_to_offset(below.map_or(self.top, |row| row.start), 0);
            }
        }
    }

    /// Selects the nearest match from the byte offset `from`, wrapping around.
    fn select_match(&mut self, from: usize, is_forward: bool) {
        let Some(TextSearch { pattern, current, .. }) = &mut self.search else { return };
        let found = match is_forward {
            true => pattern.find_at(&self.text, from).or_else(|| pattern.find(&self.text)).map(|found| found.range()),
            false => find_last_match(pattern, &self.text[..from]).or_else(|| find_last_match(pattern, &self.text)),
        };
        current.clone_from(&found);
        if let Some(found) = found.filter(|found| !self.iter_visible_rows().any(|row| row.contains(&found.start))) {
            self.scroll_to_offset(found.start, MATCH_MARGIN_ROW_COUNT.min(usize::from(self.area.height) / 2));
        }
    }

    fn build_line(&self, row: Range<usize>, style: Style, matches: &[Range<usize>], options: &RenderOptions) -> Line {
        let build_span =
            |range: Range<usize>, style| Span::new(text::sanitize_text(&self.text[range]).into_owned(), style);
        let (mut spans, mut offset) = (Vec::new(), row.start);
        for found in matches.iter().filter(|found| found.start < row.end && found.end > row.start) {
            let is_current = self.search.as_ref().is_some_and(|search| search.current.as_ref() == Some(found));
            let highlight = if is_current { options.get_theme_style(ThemeKey::Warning) | BOLD } else { PLAIN };
            let found = found.start.max(row.start)..found.end.min(row.end);
            spans.extend([build_span(offset..found.start, style), build_span(found.clone(), highlight | REVERSED)]);
            offset = found.end;
        }
        spans.push(build_span(offset..row.end, style));
        spans.into()
    }

    fn build_rule(&self, end: usize, options: &RenderOptions) -> Line {
        let matches = self.search.as_ref().map(|search| match search.count {
            0 => "no match".to_owned(),
            1 => "1 match".to_owned(),
            MAX_MATCH_COUNT => format!("{MAX_MATCH_COUNT}+ matches"),
            count => format!("{count} matches"),
        });
        let percent = (self.top > 0 || end < self.text.len()).then(|| format!("{}%", end * 100 / self.text.len()));
        let fields: String = matches.into_iter().chain(percent).map(|field| format!(" {field}")).collect();
        let rule = options.glyphs.rule.repeat(usize::from(self.rule.width).saturating_sub(fields.len()));
        options.build_line([Span::new(rule + &fields, MUTED)], self.rule.width.into())
    }
}

/// Searches exponentially growing suffixes of `text`, so that a match near the end is found quickly.
fn find_last_match(pattern: &Regex, text: &str) -> Option<Range<usize>> {
    let starts =
        (12..usize::BITS).step_by(3).map(|power| text.floor_char_boundary(text.len().saturating_sub(1 << power)));
    for start in starts {
        let found = pattern.find_iter(&text[start..]).last().map(|found| start + found.start()..start + found.end());
        if found.is_some() || start == 0 {
            return found;
        }
    }
    None
}

impl Screen for PreviewScreen {
    fn list_conditions(&self) -> Vec<KeyCondition> {
        filter_conditions([
            (KeyCondition::Preview, true),
            (KeyCondition::Matches, self.search.as_ref().is_some_and(|search| search.count > 0)),
        ])
    }

    fn compute_layout(&mut self, options: &RenderOptions, mut area: Rect) {
        let (context, width) = (self.snapshot.to_view_context(options), area.width.into());
        let mut rows = items::build_detail_rows(context, &self.entry, width);
        rows.insert(0, items::build_heading(context, &self.entry, width).into());
        let reserved_height = area.height / 2;
        self.header = Panel::from_top(rows, &mut area, reserved_height);
        self.rule = take_top(&mut area, 1);
        let is_first = std::mem::replace(&mut self.area, area).is_empty();
        self.scroll_to_offset(self.top, 0);
        if is_first {
            self.select_match(0, true);
        }
    }

    fn draw_into(&self, options: &RenderOptions, buffer: &mut Buffer) {
        self.header.draw_into(buffer);
        let rows: Vec<Range<usize>> = self.iter_visible_rows().collect();
        let end = rows.last().map_or(self.top, |row| row.end);
        self.build_rule(end, options).render(self.rule, buffer);
        let found = self.search.iter().flat_map(|search| search.pattern.find_iter(&self.text[self.top..end]));
        let matches: Vec<_> = found.map(|found| self.top + found.start()..self.top + found.end()).collect();
        for (row, row_area) in rows.into_iter().zip(self.area.rows()) {
            let find_line_start =
                || memchr::memrchr(b'\n', &self.text.as_bytes()[..row.start]).map_or(0, |offset| offset + 1);
            let style =
                if self.is_diff { diff::get_line_style(&self.text[find_line_start()..], options) } else { PLAIN };
            self.build_line(self.get_wrapped_text().trim_line_ending(row), style, &matches, options)
                .render(row_area, buffer);
        }
        draw_scrollbar(self.top..end, self.text.len(), self.area, options, buffer);
    }

    fn move_selection(&mut self, motion: Motion) {
        self.scroll_rows(motion.to_row_offset(self.area.height.into()));
    }

    fn handle_wheel(&mut self, motion: Motion) {
        self.scroll_rows(motion.to_row_offset(1) * WHEEL_ROW_COUNT as isize);
    }

    fn handle_action(&mut self, action: Action) -> Option<Intent> {
        let current = self.search.as_ref().and_then(|search| search.current.clone()).unwrap_or(self.top..self.top);
        match action {
            Action::Copy => return Some(Intent::Effect(Effect::CopyText(self.text.clone()))),
            Action::OpenPager => return Some(Intent::Effect(Effect::OpenPager(self.text.clone()))),
            Action::Next => self.select_match(current.end, true),
            Action::Previous => self.select_match(current.start, false),
            _ => {}
        }
        None
    }

    fn set_query(&mut self, query: Option<&str>) -> bool {
        self.search = query.filter(|query| !query.is_empty()).and_then(build_matcher).map(|pattern| TextSearch {
            count: pattern.find_iter(&self.text).take(MAX_MATCH_COUNT).count(),
            pattern,
            current: None,
        });
        if !self.area.is_empty() && self.search.as_ref().is_some_and(|search| search.count > 0) {
            self.select_match(self.top, true);
        }
        true
    }
}
