//! The command line: its arguments, and a file per command.

mod advice;
mod applicability;
mod check;
mod cost;
mod diff;
mod doctor;
mod export;
mod injections;
mod install;
mod manual;
mod options;
mod output;
mod probe;
mod progress;
mod prune;
mod search;
mod sessions;
mod show;
mod status;
mod timeline;
mod uninstall;
mod usage;
mod view;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

pub use options::Options;
pub use output::{Output, print_warning};

const EXAMPLES: &str = "\
Examples:
  context-view demo                     Explore a recorded conversation
  context-view install                  Capture opencode's requests from now on
  context-view                          Watch this project's session, live
  context-view search 'always use tabs' Find who put that text in the context
  context-view diff 13 14 --content     See why request 14 missed the cache
  context-view advice --plain           List what to remove, with the fixes
  context-view cost --since 7d          See what took the money this week
  context-view check --injections 20k   Fail when the hidden prompt is too large

Exit codes: 0, 1 for nothing found or a failed check, 2 for an error.";

/// The result of a command that ended without an error.
pub enum Outcome {
    Success,
    /// Nothing was found, or a check failed.
    Failure,
}

#[derive(Parser)]
#[command(version, about, after_help = EXAMPLES, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Read(ReadCommand),
    /// Open a recorded conversation; needs no opencode
    Demo {
        #[command(subcommand)]
        command: Option<ReadCommand>,
    },
    /// Capture this project's first request without sending it
    Probe(probe::Args),
    /// Install or update the capture plugin in opencode
    Install(install::Args),
    /// Remove the plugin and delete its captures
    Uninstall(uninstall::Args),
    /// Remove the captures of sessions that were deleted in opencode; the plugin runs this
    #[command(hide = true)]
    Prune,
    /// Diagnose the installation and print fixes
    Doctor(doctor::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

/// The commands that read sessions.
#[derive(Subcommand)]
enum ReadCommand {
    /// What fills the window, and how close compaction is (the default)
    Usage,
    /// What was sent that you never typed, and who added it
    Injections,
    /// Every request, with cache breaks and compactions
    Timeline,
    /// What to remove, with the fixes
    Advice,
    /// What took the money and the tokens, across sessions
    Cost(cost::Args),
    /// List or select sessions
    Sessions(sessions::Args),
    /// List the items of the context that contain a text
    Search(search::Args),
    /// Print one item's content
    Show(show::Args),
    /// List the items added, removed and changed between two requests
    Diff(diff::Args),
    /// Print one line for a tmux status bar or a prompt
    Status,
    /// Exit 1 when a token budget is exceeded, for CI
    Check(check::Args),
    /// Write sessions to one file, which --from opens elsewhere
    Export(export::Args),
}

pub fn run_cli() -> Result<Outcome> {
    let Cli { command, options } = Cli::parse();
    applicability::reject_unused_options(command.as_ref(), &options)?;
    match command {
        None => run_read_command(None, &options),
        Some(Command::Read(command)) => run_read_command(Some(command), &options),
        Some(Command::Demo { command }) => run_read_command(command, &Options { is_demo: true, ..options }),
        Some(Command::Probe(args)) => probe::run_probe(&args, &options),
        Some(Command::Install(args)) => install::run_install(&args, &options),
        Some(Command::Uninstall(args)) => uninstall::run_uninstall(&args, &options),
        Some(Command::Prune) => prune::run_prune(&options),
        Some(Command::Doctor(args)) => doctor::run_doctor(&args, &options),
        Some(Command::Completions { shell }) => manual::run_completions(shell, Cli::command()),
        Some(Command::Man) => manual::run_man(Cli::command()),
    }
}

fn run_read_command(command: Option<ReadCommand>, options: &Options) -> Result<Outcome> {
    let outcome = match command.unwrap_or(ReadCommand::Usage) {
        ReadCommand::Usage => usage::run_usage(options),
        ReadCommand::Injections => injections::run_injections(options),
        ReadCommand::Timeline => timeline::run_timeline(options),
        ReadCommand::Sessions(args) => sessions::run_sessions(&args, options),
        ReadCommand::Search(args) => search::run_search(&args, options),
        ReadCommand::Show(args) => show::run_show(&args, options),
        ReadCommand::Diff(args) => diff::run_diff(&args, options),
        ReadCommand::Advice => advice::run_advice(options),
        ReadCommand::Cost(args) => cost::run_cost(&args, options),
        ReadCommand::Check(args) => check::run_check(&args, options),
        ReadCommand::Export(args) => export::run_export(&args, options),
        ReadCommand::Status => status::run_status(options),
    };
    outcome.or_else(|error| view::report_not_found(error, options))
}
