//! `context-view prune`

use anyhow::Result;

use super::{Options, Outcome, print_warning};
use crate::session::{CostScanner, SessionLoader, prune_deleted_sessions};

pub fn run_prune(options: &Options) -> Result<Outcome> {
    let locations = options.resolve_locations()?;
    let result = prune_deleted_sessions(&locations);
    for warning in CostScanner::new(SessionLoader::from_locations(locations)).index_captures()? {
        print_warning(&warning.to_string());
    }
    result?;
    Ok(Outcome::Success)
}
