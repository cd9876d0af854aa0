//! `context-view status`

use std::io::{self, Write};

use anyhow::Result;

use super::view::{LoadedSession, ViewCommand};
use super::{Options, Outcome};
use crate::view::{header, json};

pub fn run_status(options: &Options) -> Result<Outcome> {
    let mut view = ViewCommand::new(options)?;
    let mut analysis = view.inspector.analyze_uncounted(&view.query)?;
    // Skip token counting when the total is reported, because a status bar polls every few seconds.
    if options.json || analysis.get_step(view.request)?.is_estimated() {
        analysis = view.inspector.count_pending(analysis);
    }
    let loaded = LoadedSession { window: analysis.build_window(view.request)?, analysis };
    let context = view.to_view_context(&loaded);
    if options.json {
        return view.print_report(context, || json::serialize_usage(context), |_| Vec::new());
    }
    writeln!(io::stdout(), "{}", context.options.fit_text(&header::format_status(context), view.output.width))?;
    Ok(Outcome::Success)
}
