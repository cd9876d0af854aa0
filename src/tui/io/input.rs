//! Converts terminal input, signals and panics into messages.

use std::io;
use std::panic;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use crossterm::event;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::{Message, terminal};

/// Pauses terminal reads until dropped, so that a pager can read the keyboard.
pub struct InputPauseGuard(#[expect(dead_code, reason = "it acts by being dropped")] Sender<()>);

pub fn spawn_input_reader(messages: Sender<Message>) {
    thread::spawn(move || {
        while let Ok(events) = read_pending_events() {
            let (guard, resume_receiver) = mpsc::channel();
            if messages.send(Message::Input(events, InputPauseGuard(guard))).is_err() {
                return;
            }
            let _ = resume_receiver.recv();
        }
        let _ = messages.send(Message::Terminated);
    });
}

/// Blocks for one event, then drains the queued ones.
fn read_pending_events() -> io::Result<Vec<event::Event>> {
    let mut events = vec![event::read()?];
    while event::poll(Duration::ZERO)? {
        events.push(event::read()?);
    }
    Ok(events)
}

pub fn spawn_signal_reader(messages: Sender<Message>) -> io::Result<()> {
    let mut signals = Signals::new([SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    thread::spawn(move || {
        signals.forever().try_for_each(|signal| {
            let message = match signal {
                SIGCONT => Message::Continued,
                SIGINT | SIGQUIT => Message::Interrupted,
                _ => Message::Terminated,
            };
            messages.send(message).ok()
        })
    });
    Ok(())
}

/// Restores the terminal before the panic message prints, and exits on a panic in any thread.
pub fn install_panic_hook(messages: Sender<Message>) {
    let previous_hook = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        terminal::restore_terminal();
        previous_hook(panic);
        let _ = messages.send(Message::Panicked);
    }));
}

#[cfg(test)]
mod tests {
    use std::env;
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    const CHILD_PROCESS_VARIABLE: &str = "PANIC_IN_TERMINAL";

    /// No input makes the program panic, so the test runs itself again in a pseudo-terminal.
    #[test]
    fn a_panic_on_any_thread_restores_the_terminal_before_it_is_printed() {
        if env::var_os(CHILD_PROCESS_VARIABLE).is_some() {
            let (sender, messages) = mpsc::channel();
            install_panic_hook(sender);
            // Dropping it would restore the terminal too.
            std::mem::forget(terminal::Terminal::open_stdout(true).unwrap());
            thread::spawn(|| panic!("a worker failed"));
            return assert!(matches!(messages.recv(), Ok(Message::Panicked)));
        }
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(env::current_exe().unwrap());
        command.args(["--exact", "--nocapture", thread::current().name().unwrap()]);
        command.env(CHILD_PROCESS_VARIABLE, "1");
        let mut child = pair.slave.spawn_command(command).unwrap();
        drop(pair.slave);
        let mut output = Vec::new();
        pair.master.try_clone_reader().unwrap().read_to_end(&mut output).unwrap();
        assert!(child.wait().unwrap().success());

        let mut parser = vt100::Parser::default();
        parser.process(&output);
        let screen = parser.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        assert!(String::from_utf8_lossy(&output).rsplit("\x1b[?1049l").next().unwrap().contains("a worker failed"));
        assert!(format!("{:?}", pair.master.get_termios().unwrap().local_flags).contains("ICANON"));
    }
}
