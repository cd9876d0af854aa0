//! Rejects the shared options that a command would ignore.

use anyhow::{Result, bail};
use clap::ColorChoice;

use super::{Command, Options, ReadCommand};

/// `--plain`, `--ascii` and `--color never` are absent: a command without a view, glyphs or colours satisfies them.
#[derive(Clone, Copy, PartialEq)]
enum SharedOption {
    Session,
    Directory,
    Request,
    From,
    Json,
    ColorAlways,
    Width,
    CacheDirectory,
    DataDirectory,
}

use SharedOption::*;

pub fn reject_unused_options(command: Option<&Command>, options: &Options) -> Result<()> {
    let passed_options = [
        (Session, "--session", options.session.is_some()),
        (Directory, "--dir", options.dir.is_some()),
        (Request, "--request", options.request.is_some()),
        (From, "--from", options.from.is_some()),
        (Json, "--json", options.json),
        (ColorAlways, "--color always", options.color == ColorChoice::Always),
        (Width, "--width", options.width.is_some()),
        (CacheDirectory, "--cache-dir", options.cache_dir.is_some()),
        (DataDirectory, "--data-dir", options.data_dir.is_some()),
    ];
    let read_command = match command {
        Some(Command::Read(command)) => Some(command),
        Some(Command::Demo { command }) => command.as_ref(),
        _ => None,
    };
    let is_demo = matches!(command, Some(Command::Demo { .. }));
    for (option, flag, _) in passed_options.into_iter().filter(|(_, _, is_passed)| *is_passed) {
        if !is_used_by_command(option, command) {
            bail!("{flag} does not apply to this command");
        }
        let selects_local_sessions = match option {
            // `check` also finds the budget file with it.
            Directory => !matches!(read_command, Some(ReadCommand::Check(_))),
            CacheDirectory | DataDirectory => true,
            From => is_demo,
            _ => false,
        };
        if selects_local_sessions && (is_demo || options.from.is_some()) {
            bail!("{flag} does not apply to the sessions of {}", if is_demo { "`demo`" } else { "--from" });
        }
    }
    Ok(())
}

fn is_used_by_command(option: SharedOption, command: Option<&Command>) -> bool {
    match command {
        None | Some(Command::Demo { command: None }) => true,
        Some(Command::Read(command) | Command::Demo { command: Some(command) }) => match command {
            ReadCommand::Usage
            | ReadCommand::Injections
            | ReadCommand::Timeline
            | ReadCommand::Advice
            | ReadCommand::Search(_)
            | ReadCommand::Check(_) => true,
            ReadCommand::Diff(args) => option != Request || args.later.is_none(),
            ReadCommand::Sessions(_) => !matches!(option, Session | Request),
            ReadCommand::Cost(_) => option != Request,
            ReadCommand::Show(_) => !matches!(option, ColorAlways | Width),
            ReadCommand::Status => option != ColorAlways,
            ReadCommand::Export(_) => !matches!(option, Request | ColorAlways | Width),
        },
        Some(Command::Probe(_)) => !matches!(option, Session | Request | From),
        Some(Command::Install(_)) => matches!(option, Json | DataDirectory),
        Some(Command::Uninstall(_)) => matches!(option, Json | CacheDirectory | DataDirectory),
        Some(Command::Prune) => matches!(option, CacheDirectory | DataDirectory),
        Some(Command::Doctor(_)) => matches!(option, Session | Directory | Json | CacheDirectory | DataDirectory),
        Some(Command::Completions { .. } | Command::Man) => false,
    }
}
