//! `context-view diff`

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

use super::view::{LoadedSession, ViewCommand};
use super::{Options, Outcome, Output};
use crate::analysis::{BaselineDiff, ComparedRequest, Diff, Entry};
use crate::opencode::Project;
use crate::session::{Inspector, SessionQuery, SessionRepository};
use crate::storage::export;
use crate::view::{Row, ViewContext, baseline, diff, header, items, json};

#[derive(clap::Args)]
pub struct Args {
    /// The earlier request [default: the one before B, or the latest of --baseline]
    #[arg(value_name = "A")]
    earlier: Option<usize>,
    /// The later request [default: --request, or the latest]
    #[arg(value_name = "B")]
    pub(super) later: Option<usize>,
    /// Compare injections with those of a session (by id, or `probe`) or of an export file
    #[arg(long, value_name = "SESSION|FILE")]
    baseline: Option<PathBuf>,
    /// Also print the changed lines, and what was added and removed
    #[arg(long)]
    content: bool,
}

pub fn run_diff(args: &Args, options: &Options) -> Result<Outcome> {
    let reads_stdin = |path: &Option<PathBuf>| path.as_deref() == Some(Path::new("-"));
    ensure!(!reads_stdin(&args.baseline) || !reads_stdin(&options.from), "only one of --from and --baseline can be -");
    let mut view = ViewCommand::new(options)?;
    view.request = args.later.or(view.request);
    let loaded = view.load_session()?;
    let context = view.to_view_context(&loaded);
    if let Some(argument) = &args.baseline {
        // A new error, since a missing baseline is not the `NotFound` of an empty result.
        let baseline =
            load_baseline(argument, args.earlier, &view).map_err(|error| anyhow!("--baseline: {error:#}"))?;
        print_baseline_diff(view.to_view_context(&baseline), context, args, options, &view.output)?;
        return Ok(Outcome::Success);
    }
    let diff = loaded.analysis.diff_requests(args.earlier, view.request)?;
    let compaction = loaded.analysis.find_compaction(&diff);
    let build_rows = |width| {
        let build_list = |width| diff::build_rows(context, &diff, compaction.as_ref(), width);
        [header::build_diagnostic_rows(context, width), items::append_ids(width, build_list)].concat()
    };
    view.print_report(context, || json::serialize_diff(context, &diff, compaction.as_ref(), args.content), build_rows)?;
    if args.content && !options.json {
        print_content(context, context, &diff, &view.output)?;
    }
    Ok(Outcome::Success)
}

/// `argument` is a file if one exists, or if it has a character that no session id has.
fn load_baseline(argument: &Path, request: Option<usize>, view: &ViewCommand) -> Result<LoadedSession> {
    let is_id = |text: &&str| *text != "-" && !text.contains(['/', '.']) && !argument.is_file();
    let session = argument.to_str().filter(is_id).map(str::to_owned);
    let repository = match session {
        Some(_) => SessionRepository::new(view.inspector.repository.get_loader().clone()),
        None => SessionRepository::from_conversations(export::read_export(argument)?),
    };
    let analysis = Inspector::new(repository).analyze_session(&SessionQuery { session, ..view.query.clone() })?;
    Ok(LoadedSession { window: analysis.build_window(request)?, analysis })
}

fn compare_injections(baseline: ViewContext, current: ViewContext) -> BaselineDiff {
    let sides = [baseline, current].map(|context| {
        let directory = &*context.analysis.conversation.session.directory;
        let home = context.options.infer_home(directory).unwrap_or(Path::new(""));
        (context.window, directory, Project::new(directory, home).get_root().to_owned(), home)
    });
    let [baseline, current] =
        sides.each_ref().map(|(window, directory, root, home)| ComparedRequest { window, directory, root, home });
    BaselineDiff::from_requests(baseline, current)
}

fn print_baseline_diff(
    baseline: ViewContext,
    current: ViewContext,
    args: &Args,
    options: &Options,
    output: &Output,
) -> Result<()> {
    let baseline_diff = compare_injections(baseline, current);
    if options.json {
        let body = json::serialize_baseline_diff(baseline, current, &baseline_diff, args.content);
        return output.print_json(&json::serialize_view(current, body));
    }
    output.print_rows(&baseline::build_heading(baseline, current, &baseline_diff, output.width))?;
    let build_list = |width| baseline::build_rows(baseline, current, &baseline_diff, width);
    output.print_rows(&items::append_ids(output.width, build_list))?;
    if args.content {
        print_content(baseline, current, &baseline_diff.diff, output)?;
    }
    Ok(())
}

/// The removed items belong to `before`, and all others to `after`.
fn print_content(before: ViewContext, after: ViewContext, diff: &Diff, output: &Output) -> Result<()> {
    let print_entry = |context: ViewContext, entry: &Entry, lines: String| {
        output.print_rows(&[Row::new_blank(), items::build_heading(context, entry, output.width).into()])?;
        output.print_content(&lines, |line| diff::get_line_style(line, context.options))
    };
    diff.changed.iter().try_for_each(|change| print_entry(after, &change.after, diff::format_unified_diff(change)))?;
    for (sign, context, entries) in [("+", after, &diff.added), ("-", before, &diff.removed)] {
        for entry in entries {
            let lines = items::get_content(&entry.item).lines().flat_map(|line| [sign, line, "\n"]).collect();
            print_entry(context, entry, lines)?;
        }
    }
    Ok(())
}
