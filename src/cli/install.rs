//! `context-view install`

use std::io::{self, Write};

use anyhow::Result;
use serde_json::json;

use super::{Options, Outcome, print_warning};
use crate::opencode::install::{self, Change, InstallOptions, InstallReport};
use crate::view::json;
use crate::view::text::sanitize_text;

#[derive(clap::Args)]
pub struct Args {
    /// Print the changes without applying them
    #[arg(long)]
    dry_run: bool,
    /// Do not edit opencode's config file; on 1.x, other plugins' text is then unattributed
    #[arg(long)]
    no_config_edit: bool,
}

pub fn run_install(args: &Args, options: &Options) -> Result<Outcome> {
    let command_options = InstallOptions { dry_run: args.dry_run, edit_config: !args.no_config_edit };
    let report = install::install_plugin(&options.resolve_locations()?, &command_options)?;
    let next_step = "Restart opencode and send a prompt. Then type /context there, or run context-view in the project.";
    print_report(&report, options, "The plugin is installed and current.", next_step)
}

/// Prints the changes and `next_step`, or `unchanged_message` if there are none.
pub(super) fn print_report(
    report: &InstallReport,
    options: &Options,
    unchanged_message: &str,
    next_step: &str,
) -> Result<Outcome> {
    let InstallReport { dry_run, changes, warnings } = report;
    let mut writer = io::stdout().lock();
    if options.json {
        json::write_json(writer, &json!({ "dry_run": dry_run, "changes": changes, "warnings": warnings }))?;
        return Ok(Outcome::Success);
    }
    for Change { action, description, path } in changes {
        let (present, past) = action.get_verbs();
        let verb = if *dry_run { format!("Would {present}") } else { past.to_owned() };
        writeln!(writer, "{verb} {description}: {}", sanitize_text(&path.to_string_lossy()))?;
    }
    for warning in warnings {
        print_warning(warning);
    }
    if changes.is_empty() {
        writeln!(writer, "{unchanged_message}")?;
    } else if !dry_run {
        writeln!(writer, "{next_step}")?;
    }
    Ok(Outcome::Success)
}
