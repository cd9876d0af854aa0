//! `context-view advice`

use anyhow::Result;

use super::view::ViewCommand;
use super::{Options, Outcome};
use crate::tui::Tab;
use crate::view::{Row, advice, json};

pub fn run_advice(options: &Options) -> Result<Outcome> {
    let mut view = ViewCommand::new(options)?;
    if view.output.is_interactive {
        return view.open_tui(Tab::Advice, None);
    }
    let loaded = view.load_session()?;
    let advice = view.inspector.build_advice(&loaded.analysis, &loaded.window)?;
    let context = view.to_view_context(&loaded);
    let build_rows = |width| {
        [
            advice::build_heading(context, &advice, width),
            vec![Row::new_blank()],
            advice::build_rows(context, &advice, width),
        ]
        .concat()
    };
    view.print_report(context, || json::serialize_advice(context, &advice), build_rows)
}
