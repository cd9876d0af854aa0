//! `context-view injections`

use anyhow::Result;

use super::view::ViewCommand;
use super::{Options, Outcome};
use crate::analysis::UsageSet;
use crate::tui::Tab;
use crate::view::{Row, header, items, json, tree};

pub fn run_injections(options: &Options) -> Result<Outcome> {
    let mut view = ViewCommand::new(options)?;
    if view.output.is_interactive {
        return view.open_tui(Tab::Injections, None);
    }
    let loaded = view.load_session()?;
    let context = view.to_view_context(&loaded);
    let build_rows = |width| {
        let (calls, state) =
            (UsageSet::from_analysis(context.analysis), tree::TreeState { all_open: Some(true), ..Default::default() });
        let tree = items::append_ids(width, |width| tree::build_rows(context, &calls, &state, width));
        [header::build_rows(context, width), vec![Row::new_blank()], tree].concat()
    };
    view.print_report(context, || json::serialize_list(context.window.iter_injections()), build_rows)
}
