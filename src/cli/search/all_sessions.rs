//! `context-view search --all`. Each session is printed once it is searched, so memory does not grow with the history.

use std::cell::RefCell;
use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressDrawTarget};
use serde_json::json;

use crate::analysis::{Analysis, SearchResults, Window};
use crate::cli::progress::create_progress_bar;
use crate::cli::view::ViewCommand;
use crate::cli::{Options, Outcome, print_warning};
use crate::model::Session;
use crate::session::SessionList;
use crate::view::history_search::{self, SearchTotals};
use crate::view::{ViewContext, json};

pub fn run_search(text: &str, options: &Options) -> Result<Outcome> {
    ensure!(options.session.is_none(), "pass --all or --session, not both");
    ensure!(options.request.is_none(), "pass --all or --request, not both");
    let view = ViewCommand::new(options)?;
    let SessionList { sessions, warnings } =
        view.inspector.repository.get_loader().list_project_sessions(&view.query.directory)?;
    let totals = SearchTotals { warnings: warnings.iter().map(ToString::to_string).collect(), ..Default::default() };
    let search =
        HistorySearch { view: &view, sessions: &sessions, text, totals: totals.into(), bar: create_progress_bar() };
    let (output, width) = (&view.output, view.output.width);
    if options.json {
        // The JSON is one unfinished line during the search, which the bar would overwrite.
        if io::stdout().is_terminal() {
            search.bar.set_draw_target(ProgressDrawTarget::hidden());
        }
        search.scan_matches(
            |context, results| json!(json::serialize_view(context, json::serialize_search(results))),
            |matches| output.print_json(&json::serialize_history_search(matches, &search.totals)),
        )?;
    } else {
        search.scan_matches(
            |context, results| history_search::build_session_rows(context, results, width),
            |mut matches| (&mut matches).try_for_each(|rows| search.bar.suspend(|| output.print_rows(&rows))),
        )?;
        search.totals.borrow().warnings.iter().for_each(|warning| print_warning(warning));
    }
    let totals = search.totals.into_inner();
    if totals.matched_count == 0 {
        print_warning(&totals.format_summary());
        return Ok(Outcome::Failure);
    }
    if !options.json {
        output.print_rows(&history_search::build_footer(&totals, &output.render_options, width))?;
    }
    Ok(Outcome::Success)
}

struct HistorySearch<'a> {
    view: &'a ViewCommand,
    sessions: &'a [Session],
    text: &'a str,
    totals: RefCell<SearchTotals>,
    bar: ProgressBar,
}

impl HistorySearch<'_> {
    /// Passes `print_matches` the result of `format_matches` for each session with a match, newest first.
    fn scan_matches<T: Send>(
        &self,
        format_matches: impl Fn(ViewContext, &SearchResults) -> T + Sync,
        print_matches: impl FnOnce(&mut dyn Iterator<Item = T>) -> Result<()>,
    ) -> Result<()> {
        let options = &self.view.output.render_options;
        let convert_matches = |analysis: &Analysis, window: &Window, results: &SearchResults| {
            format_matches(ViewContext { analysis, window, options }, results)
        };
        self.bar.set_length(self.sessions.len() as u64);
        let loader = self.view.inspector.repository.get_loader();
        loader.search_sessions(self.sessions, self.text, convert_matches, |results| {
            print_matches(&mut self.bar.wrap_iter(results).zip(self.sessions).filter_map(|(result, session)| {
                let mut totals = self.totals.borrow_mut();
                let searched = result.inspect_err(|error| totals.add_unreadable_session(&session.id, error)).ok()?;
                searched.warnings.iter().for_each(|warning| totals.add_session_warning(&session.id, warning));
                totals.searched_count += 1;
                totals.uncaptured_count += usize::from(searched.is_degraded);
                totals.matched_count += usize::from(searched.matches.is_some());
                searched.matches
            }))
        })
    }
}
