//! `context-view usage`

use anyhow::Result;

use super::view::ViewCommand;
use super::{Options, Outcome};
use crate::tui::Tab;
use crate::view::map::Zoom;
use crate::view::{Row, header, json, usage};

pub fn run_usage(options: &Options) -> Result<Outcome> {
    let mut view = ViewCommand::new(options)?;
    if view.output.is_interactive {
        return view.open_tui(Tab::Usage, None);
    }
    let loaded = view.load_session()?;
    let context = view.to_view_context(&loaded);
    let build_rows = |width| {
        [header::build_rows(context, width), vec![Row::new_blank()], usage::build_rows(context, Zoom::Window, width)]
            .concat()
    };
    view.print_report(context, || json::serialize_usage(context), build_rows)
}
