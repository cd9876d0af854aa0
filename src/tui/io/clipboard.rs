//! Puts text on the user's clipboard.

use std::env;
use std::io::{self, Write};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

/// Terminals drop a longer OSC 52 sequence, and some print it.
const MAX_OSC52_TEXT_LENGTH: usize = 750_000;

/// Clipboard commands, each with the environment variable that indicates its desktop.
const CLIPBOARD_COMMANDS: [(&str, &[&str]); 4] = [
    ("__CFBundleIdentifier", &["pbcopy"]),
    ("WAYLAND_DISPLAY", &["wl-copy"]),
    ("DISPLAY", &["xclip", "-selection", "clipboard"]),
    ("DISPLAY", &["xsel", "--clipboard", "--input"]),
];

/// Returns a message that names the destination.
pub fn copy_text(text: &str) -> Result<&'static str> {
    let pipe_if_set =
        |variable, command| env::var_os(variable).is_some() && pipe_to_command(command, text).unwrap_or(false);
    // tmux ignores OSC 52 from a pane. With `-w` it sends the sequence itself.
    let is_in_tmux_buffer = pipe_if_set("TMUX", &["tmux", "load-buffer", "-w", "-"]);
    if CLIPBOARD_COMMANDS.into_iter().any(|(variable, command)| pipe_if_set(variable, command)) {
        return Ok("Copied to the clipboard");
    }
    if is_in_tmux_buffer {
        return Ok("Copied to tmux's buffer");
    }
    ensure!(text.len() <= MAX_OSC52_TEXT_LENGTH, "Too large to copy through the terminal: use `context-view show`");
    let mut stdout = io::stdout().lock();
    write!(stdout, "\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text))?;
    stdout.flush()?;
    Ok("Copied through the terminal")
}

fn pipe_to_command(command: &[&str], text: &str) -> io::Result<bool> {
    let mut program = Command::new(command[0]);
    program.args(&command[1..]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = program.spawn()?;
    let is_written = child.stdin.take().is_some_and(|mut stdin| stdin.write_all(text.as_bytes()).is_ok());
    Ok(child.wait()?.success() && is_written)
}
