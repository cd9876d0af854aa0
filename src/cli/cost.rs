//! `context-view cost`

use std::ops::ControlFlow;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::civil::Date;

use super::progress::create_progress_bar;
use super::view::ViewCommand;
use super::{Options, Outcome};
use crate::analysis::cost::{CostQuery, CostReport, Grouping, Since};
use crate::session::{CostScanner, CostScope};
use crate::tui::{CostOptions, Tab};
use crate::view::cost::{self, CostContext};
use crate::view::json;

#[derive(clap::Args)]
pub struct Args {
    /// What each row stands for
    #[arg(long, value_name = "KEY", default_value = "source", ignore_case = true, value_parser = build_grouping_parser())]
    by: Grouping,
    /// The first day, a span such as 7d, 2w, 3m or 1y, or `all` [default: 30d, or all with --session]
    #[arg(long, value_name = "DATE|SPAN")]
    since: Option<Since>,
    /// The last day, such as 2026-12-31 [default: today]
    #[arg(long, value_name = "DATE")]
    until: Option<Date>,
    /// Cover every project
    #[arg(long)]
    all: bool,
}

fn build_grouping_parser() -> impl TypedValueParser<Value = Grouping> {
    let find_grouping =
        |id: String| Grouping::ALL.into_iter().find(|grouping| id.eq_ignore_ascii_case(grouping.get_id()));
    PossibleValuesParser::new(Grouping::ALL.map(Grouping::get_id)).map(move |id| find_grouping(id).unwrap_or_default())
}

impl Args {
    fn apply_to(&self, defaults: CostOptions, options: &Options) -> Result<CostOptions> {
        ensure!(!self.all || options.session.is_none(), "--all and --session cannot be combined");
        let (scope, since) = match &options.session {
            // The session may be older than the default period.
            Some(id) => (CostScope::Session(id.clone()), Since::All),
            None => (if self.all { CostScope::All } else { defaults.scope }, defaults.since),
        };
        let (since, until) = (self.since.unwrap_or(since), self.until.or(defaults.until));
        Ok(CostOptions { project: defaults.project, scope, grouping: self.by, since, until })
    }
}

pub fn run_cost(args: &Args, options: &Options) -> Result<Outcome> {
    let view = ViewCommand::new(options)?;
    let cost_options = args.apply_to(view.build_cost_options(), options)?;
    let period = cost_options.build_period(&view.output.render_options);
    if let Some(since) = period.since {
        ensure!(since <= period.until, "--since {since} is after the last day, {}", period.until);
    }
    if view.output.is_interactive {
        return view.launch_tui(Tab::Cost, None, cost_options);
    }
    let CostOptions { project, scope, grouping, .. } = &cost_options;
    let report = scan_with_progress(&view, scope, &CostQuery { grouping: *grouping, period, filters: Vec::new() })?;
    if options.json {
        view.output.print_json(&json::serialize_cost(&report))?;
    } else {
        let context = CostContext { scope, project, options: &view.output.render_options };
        view.output.print_rows(&cost::build_report(context, &report, view.output.width))?;
    }
    Ok(Outcome::Success)
}

/// Draws the progress on standard error, if that is a terminal.
fn scan_with_progress(view: &ViewCommand, scope: &CostScope, query: &CostQuery) -> Result<CostReport> {
    let bar = create_progress_bar();
    let mut scanner = CostScanner::new(view.inspector.repository.get_loader().clone());
    let report = scanner.scan_history(scope, query, |progress| {
        bar.update(|state| {
            state.set_len(progress.total_count as u64);
            state.set_pos(progress.completed_count as u64);
        });
        ControlFlow::Continue(())
    });
    report?.context("the scan was cancelled")
}
