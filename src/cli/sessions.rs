//! `context-view sessions`

use anyhow::Result;

use super::view::ViewCommand;
use super::{Options, Outcome, print_warning};
use crate::session::{Scope, SessionList};
use crate::tui::Tab;
use crate::view::sessions::{self, Columns, TreeNode};
use crate::view::{MUTED, Row, Span, header, json};

/// The minimum width at which a row includes the session id.
const MIN_ID_ROW_WIDTH: usize = 72;
const ID_WIDTH: usize = 30;

#[derive(clap::Args)]
pub struct Args {
    /// List every project's sessions
    #[arg(long)]
    all: bool,
}

pub fn run_sessions(args: &Args, options: &Options) -> Result<Outcome> {
    let (mut view, scope) = (ViewCommand::new(options)?, if args.all { Scope::All } else { Scope::Project });
    if view.output.is_interactive {
        return view.open_tui(Tab::Usage, Some(scope));
    }
    let SessionList { sessions, warnings } = view.inspector.repository.list_sessions(&view.query.directory, scope)?;
    let (tree, render_options, width) =
        (sessions::build_tree(&sessions, ""), &view.output.render_options, view.output.width);
    let build_row = |&node: &TreeNode| {
        let (session, columns) = (&sessions[node.index], Columns { directory: args.all, current: None });
        if width < MIN_ID_ROW_WIDTH {
            return Row::from(sessions::build_line(session, node, columns, render_options, width));
        }
        let mut line = sessions::build_line(session, node, columns, render_options, width - ID_WIDTH - 2);
        line.spans.push(Span::new(format!("  {}", render_options.fit_text(&session.id, ID_WIDTH)), MUTED));
        line.into()
    };
    if options.json {
        view.output.print_json(&json::serialize_sessions(tree.iter().map(|node| &sessions[node.index]), &warnings))?;
    } else {
        view.output.print_rows(
            &[header::build_warning_rows(&warnings, render_options, width), tree.iter().map(build_row).collect()]
                .concat(),
        )?;
    }
    if sessions.is_empty() {
        print_warning(if args.all { "there are no sessions yet" } else { "this project has no sessions: try --all" });
        return Ok(Outcome::Failure);
    }
    Ok(Outcome::Success)
}
