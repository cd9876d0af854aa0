//! `context-view uninstall`

use anyhow::Result;

use super::{Options, Outcome};
use crate::opencode::install::{self, installer::Action};
use crate::storage::{cost_index, store_cleanup};

#[derive(clap::Args)]
pub struct Args {
    /// Print the changes without applying them
    #[arg(long)]
    dry_run: bool,
    /// Keep the captures and the cost index; with the plugin gone, nothing will prune them
    #[arg(long, alias = "keep")]
    keep_store: bool,
}

pub fn run_uninstall(args: &Args, options: &Options) -> Result<Outcome> {
    let locations = options.resolve_locations()?;
    let mut report = install::uninstall_plugin(&locations, args.dry_run)?;
    if !args.keep_store {
        let store = locations.get_store_directory();
        if !store_cleanup::list_owned_files(&store).is_empty() {
            report.apply_change(Action::Remove, "all captures", &store, || store_cleanup::erase_store(&store))?;
        }
        report.warn_of_remaining_entries(&store);
        let directory = cost_index::get_index_directory(&locations);
        if !cost_index::list_index_files(&directory).is_empty() {
            report
                .apply_change(Action::Remove, "the cost index", &directory, || cost_index::erase_indexes(&directory))?;
        }
    }
    let next_step = "An opencode that is running may go on recording until you restart it.";
    super::install::print_report(&report, options, "The plugin is not installed: nothing to remove.", next_step)
}
