//! `context-view completions` and `context-view man`

use std::io::{self, Write};

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;

use super::Outcome;

pub fn run_completions(shell: Shell, command: Command) -> Result<Outcome> {
    // Buffered, because the generator panics on a write error such as a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut remove_hidden_subcommands(&command), env!("CARGO_PKG_NAME"), &mut script);
    io::stdout().write_all(&script)?;
    Ok(Outcome::Success)
}

/// Prints a single man page, with each subcommand's options after the shared ones.
pub fn run_man(command: Command) -> Result<Outcome> {
    let (writer, page) = (&mut io::stdout().lock(), Man::new(command.clone()));
    page.render_title(writer)?;
    page.render_name_section(writer)?;
    page.render_synopsis_section(writer)?;
    page.render_options_section(writer)?;
    writeln!(writer, ".SH COMMANDS")?;
    for subcommand in list_visible_subcommands(&command) {
        let help = subcommand.clone().disable_help_flag(true).term_width(76).render_help().to_string();
        writeln!(writer, ".SS {}\n.nf\n{}.fi", subcommand.get_name(), help.replace('\\', "\\e").replace('-', "\\-"))?;
    }
    page.render_extra_section(writer)?;
    page.render_version_section(writer)?;
    Ok(Outcome::Success)
}

fn list_visible_subcommands(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set())
}

/// clap_complete includes hidden subcommands, and clap cannot remove one, so `command` is rebuilt without them.
fn remove_hidden_subcommands(command: &Command) -> Command {
    Command::new(env!("CARGO_PKG_NAME"))
        .version(env!("CARGO_PKG_VERSION"))
        .args(command.get_arguments())
        .subcommands(list_visible_subcommands(command))
}
