//! Search result rows: matches in the window, then matches in earlier requests.

use super::{BOLD, Row, Span, Target, ViewContext, items};
use crate::analysis::{EarlierMatch, Entry, SearchResults};

/// A row before layout, so that only the visible rows of a long list are built.
#[derive(Clone, Copy)]
pub enum SearchRow<'a> {
    Current(&'a Entry),
    EarlierHeading,
    Earlier(&'a EarlierMatch),
}

pub fn list_rows(results: &SearchResults) -> impl Iterator<Item = SearchRow<'_>> {
    let heading = (!results.earlier.is_empty()).then_some(SearchRow::EarlierHeading);
    results.current.iter().map(SearchRow::Current).chain(heading).chain(results.earlier.iter().map(SearchRow::Earlier))
}

impl<'a> SearchRow<'a> {
    pub fn get_entry(self) -> Option<&'a Entry> {
        match self {
            SearchRow::Current(entry) | SearchRow::Earlier(EarlierMatch { entry, .. }) => Some(entry),
            SearchRow::EarlierHeading => None,
        }
    }

    pub fn build_row(self, context: ViewContext, width: usize) -> Row {
        match self {
            SearchRow::Current(entry) => items::build_row(context, entry, width),
            SearchRow::EarlierHeading => {
                context.options.build_line([Span::new("Sent earlier, no longer in the window", BOLD)], width).into()
            }
            SearchRow::Earlier(&EarlierMatch { ref entry, first_request, last_request }) => {
                let requests = match first_request == last_request {
                    true => format!("request {first_request}"),
                    false => format!("requests {first_request}-{last_request}"),
                };
                let size_text = format!("{requests} {:>6}", context.options.format_estimate(entry.tokens));
                Row::new(items::build_line(context, &entry.item, size_text, width), Target::Item(entry.id))
            }
        }
    }
}
