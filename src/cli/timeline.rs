//! `context-view timeline`

use anyhow::Result;

use super::view::ViewCommand;
use super::{Options, Outcome};
use crate::tui::Tab;
use crate::view::{json, timeline};

pub fn run_timeline(options: &Options) -> Result<Outcome> {
    let mut view = ViewCommand::new(options)?;
    if view.output.is_interactive {
        return view.open_tui(Tab::Timeline, None);
    }
    let loaded = view.load_session()?;
    let context = view.to_view_context(&loaded);
    view.print_report(context, || json::serialize_timeline(context), |width| timeline::build_rows(context, width))
}
