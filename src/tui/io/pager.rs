//! Shows text in `$PAGER`.

use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::{env, thread};

use anyhow::{Context, Result, bail};

/// A pager process, killed on drop.
pub struct Pager {
    command: String,
    child: Child,
}

impl Pager {
    /// The text goes through a pipe, so it is never on disk or in a command line.
    pub fn spawn_process(text: String) -> Result<Pager> {
        let command = env::var("PAGER").ok().filter(|command| !command.trim().is_empty());
        let command = command.unwrap_or_else(|| "less".to_owned());
        // Override `-F` in $LESS, which would exit immediately on a short text.
        let less_options = format!("{} -+F", env::var("LESS").unwrap_or_default());
        let child = Command::new("sh").args(["-c", &command]).env("LESS", less_options).stdin(Stdio::piped()).spawn();
        let mut child = child.with_context(|| format!("cannot start {command}"))?;
        let stdin = child.stdin.take();
        // A write error is expected if the user quits before the pager has read all of `text`.
        thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(text.as_bytes())));
        Ok(Pager { command, child })
    }

    pub fn has_exited(&mut self) -> Result<bool> {
        let status = self.child.try_wait()?;
        // The shell's exit codes for a command that is not executable or not found.
        if let Some(126 | 127) = status.and_then(|status| status.code()) {
            bail!("Cannot run {:?}: set PAGER to a pager that you have", self.command);
        }
        Ok(status.is_some())
    }
}

impl Drop for Pager {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
