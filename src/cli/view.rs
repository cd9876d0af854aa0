//! Shared by the session commands: opens the TUI, or loads the session once and prints a report.

use anyhow::{Error, Result};
use serde::Serialize;

use super::{Options, Outcome, Output, print_warning};
use crate::analysis::cost::Since;
use crate::analysis::{Analysis, Window};
use crate::opencode::Project;
use crate::opencode::install::{PluginState, get_plugin_state};
use crate::session::{CostScope, Inspector, NotFound, Scope, SessionQuery};
use crate::tui::{self, CostOptions, LaunchOptions, Tab};
use crate::view::{Row, ViewContext, header, json};

pub struct ViewCommand {
    pub inspector: Inspector,
    pub query: SessionQuery,
    pub request: Option<usize>,
    pub output: Output,
    is_json: bool,
    is_demo: bool,
}

/// A session at one request.
pub struct LoadedSession {
    pub analysis: Analysis,
    pub window: Window,
}

impl ViewCommand {
    pub fn new(options: &Options) -> Result<ViewCommand> {
        let (mut output, inspector) = (Output::new(options)?, Inspector::new(options.open_repository()?));
        if inspector.repository.get_locations().map(get_plugin_state) == Some(PluginState::Outdated) {
            output
                .warnings
                .get_mut()
                .push("the plugin is outdated: run `context-view install`, then restart opencode".into());
        }
        let &Options { request, json: is_json, is_demo, .. } = options;
        Ok(ViewCommand { inspector, query: options.build_query()?, request, output, is_json, is_demo })
    }

    /// What `cost` covers without arguments.
    pub fn build_cost_options(&self) -> CostOptions {
        let directory = &self.query.directory;
        match self.inspector.repository.get_locations() {
            Some(locations) => {
                CostOptions::from_project(Project::new(directory, &locations.home).get_root().to_owned())
            }
            None if self.is_demo => CostOptions::from_demo(&self.output.render_options.zone),
            // An export may be from another project, and older than the default period.
            None => {
                CostOptions { scope: CostScope::All, since: Since::All, ..CostOptions::from_project(directory.clone()) }
            }
        }
    }

    pub fn open_tui(self, tab: Tab, picker: Option<Scope>) -> Result<Outcome> {
        let cost_options = self.build_cost_options();
        self.launch_tui(tab, picker, cost_options)
    }

    pub fn launch_tui(self, tab: Tab, picker: Option<Scope>, cost_options: CostOptions) -> Result<Outcome> {
        let ViewCommand {
            inspector,
            query,
            request,
            output: Output { render_options, settings, warnings, .. },
            is_demo,
            ..
        } = self;
        let (mouse, warnings) = (settings.mouse, warnings.take());
        tui::run_tui(LaunchOptions {
            inspector,
            query,
            tab,
            cost_options,
            picker,
            is_demo,
            request,
            render_options,
            mouse,
            warnings,
        })?;
        Ok(Outcome::Success)
    }

    pub fn load_session(&mut self) -> Result<LoadedSession> {
        let analysis = self.inspector.analyze_session(&self.query)?;
        Ok(LoadedSession { window: analysis.build_window(self.request)?, analysis })
    }

    pub fn to_view_context<'a>(&'a self, LoadedSession { analysis, window }: &'a LoadedSession) -> ViewContext<'a> {
        ViewContext { analysis, window, options: &self.output.render_options }
    }

    /// Prints the JSON body with `--json`, otherwise the session's title and the rows.
    pub fn print_report<T: Serialize>(
        &self,
        context: ViewContext,
        build_body: impl FnOnce() -> T,
        build_rows: impl FnOnce(usize) -> Vec<Row>,
    ) -> Result<Outcome> {
        if self.is_json {
            self.output.print_json(&json::serialize_view(context, build_body()))?;
        } else {
            let mut rows = build_rows(self.output.width);
            rows.insert(0, header::build_title_row(context, self.output.width));
            self.output.print_rows(&rows)?;
        }
        Ok(Outcome::Success)
    }
}

/// Converts a `NotFound` error to [`Outcome::Failure`] with a hint. Other errors propagate.
pub fn report_not_found(error: Error, options: &Options) -> Result<Outcome> {
    let not_found = error.downcast::<NotFound>()?;
    print_warning(&not_found.to_string());
    if options.session.is_none() && options.from.is_none() {
        eprintln!("  context-view install   captures opencode's requests from now on");
        eprintln!("  context-view demo      shows a recorded conversation");
    }
    Ok(Outcome::Failure)
}
