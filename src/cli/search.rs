//! `context-view search`

mod all_sessions;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;

use super::view::ViewCommand;
use super::{Options, Outcome, print_warning};
use crate::view::{header, items, json, search};

#[derive(clap::Args)]
pub struct Args {
    /// A literal text, matched case-insensitively
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    text: String,
    /// Search every session of the project, subagents included
    #[arg(long)]
    all: bool,
}

pub fn run_search(args: &Args, options: &Options) -> Result<Outcome> {
    if args.all {
        return all_sessions::run_search(&args.text, options);
    }
    let mut view = ViewCommand::new(options)?;
    let loaded = view.load_session()?;
    let before_undo = loaded.analysis.analyze_before_undo();
    let results = loaded.analysis.search_text(&args.text, &loaded.window, before_undo.as_ref());
    let context = view.to_view_context(&loaded);
    let build_rows = |width| {
        let build_list = |width| search::list_rows(&results).map(|row| row.build_row(context, width)).collect();
        [header::build_diagnostic_rows(context, width), items::append_ids(width, build_list)].concat()
    };
    view.print_report(context, || json::serialize_search(&results), build_rows)?;
    if results.is_empty() {
        print_warning(&format!("no item has that text, up to request {}", loaded.window.step.number));
        return Ok(Outcome::Failure);
    }
    Ok(Outcome::Success)
}
