//! The real binary in a pseudo-terminal.

use std::io::{Read, Write};
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{fs, thread};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use vt100::{MouseProtocolMode, Screen};

use crate::support::{Home, SESSION_ID};

/// Only a failing test waits this long.
const TIMEOUT: Duration = Duration::from_secs(60);
const BINARY: &str = env!("CARGO_BIN_EXE_context-view");

struct Terminal {
    master: Box<dyn MasterPty + Send>,
    input: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    child: Box<dyn Child + Send + Sync>,
}

fn build_command(home: &Home, argv: &[&str]) -> CommandBuilder {
    let mut command = CommandBuilder::from_argv(argv.iter().map(Into::into).collect());
    command.env_clear();
    command.cwd(&home.project);
    for (name, value) in home.build_command().get_envs() {
        command.env(name, value.unwrap());
    }
    command.env("TERM", "xterm-256color");
    command.env("PS1", "ready> ");
    command
}

impl Terminal {
    fn spawn_command(command: CommandBuilder) -> Terminal {
        let pair = native_pty_system().openpty(PtySize { rows: 40, cols: 100, ..PtySize::default() }).unwrap();
        let child = pair.slave.spawn_command(command).unwrap();
        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut bytes) {
                let _ = sender.send(bytes[..length].to_vec());
            }
        });
        let input = pair.master.take_writer().unwrap();
        Terminal {
            master: pair.master,
            input,
            output,
            parser: vt100::Parser::new(40.try_into().unwrap(), 100.try_into().unwrap(), 0),
            child,
        }
    }

    fn send_keys(&mut self, keys: &str) -> &mut Terminal {
        self.input.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    fn wait_until(&mut self, predicate: impl Fn(&Screen) -> bool) -> &mut Terminal {
        while !predicate(self.parser.screen()) {
            let Ok(bytes) = self.output.recv_timeout(TIMEOUT) else {
                panic!("timed out on this screen:\n{}", self.parser.screen().contents())
            };
            self.parser.process(&bytes);
        }
        self
    }

    #[track_caller]
    fn wait_for_text(&mut self, text: &str) -> &mut Terminal {
        self.wait_until(|screen| screen.contents().contains(text))
    }

    #[track_caller]
    fn wait_for_restore(&mut self) -> &mut Terminal {
        self.wait_until(|screen| {
            !screen.alternate_screen()
                && !screen.hide_cursor()
                && screen.mouse_protocol_mode() == MouseProtocolMode::None
        })
    }

    fn is_canonical_mode(&self) -> bool {
        format!("{:?}", self.master.get_termios().unwrap().local_flags).contains("ICANON")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
        }
    }
}

#[test]
fn open_pane_shows_a_new_request_without_input() {
    let home = Home::from_fixture("tour-v1").without_database();
    let log = home.get_capture_directory().join(format!("{SESSION_ID}.log"));
    let full_log = fs::read(&log).unwrap();
    let last_request_offset = full_log.windows(9).rposition(|bytes| bytes == b" request ").unwrap() - 9;
    fs::write(&log, &full_log[..last_request_offset]).unwrap();
    let mut terminal = Terminal::spawn_command(build_command(&home, &[BINARY]));
    terminal
        .wait_for_text("Tool output")
        .wait_for_text("live")
        .wait_until(|screen| !screen.contents().contains("Media"));
    fs::OpenOptions::new().append(true).open(&log).unwrap().write_all(&full_log[last_request_offset..]).unwrap();
    terminal.wait_for_text("Media").send_keys("2").wait_for_text("TOTAL").send_keys("q").wait_for_restore();
    assert!(terminal.child.wait().unwrap().success());
}

#[test]
fn cost_opens_its_tab_and_follows_a_new_request() {
    let home = Home::from_fixture("tour-v2").without_database();
    let log = home.get_capture_directory().join(format!("{SESSION_ID}.log"));
    let full_log = fs::read(&log).unwrap();
    let last_request_offset = full_log.windows(9).rposition(|bytes| bytes == b" request ").unwrap() - 9;
    fs::write(&log, &full_log[..last_request_offset]).unwrap();
    let argv = [BINARY, "cost", "--by", "category", "--since", "all", "--until", "2027-01-31"];
    let mut terminal = Terminal::spawn_command(build_command(&home, &argv));
    terminal.wait_for_text("Named").wait_until(|screen| !screen.contents().contains("Media"));
    fs::OpenOptions::new().append(true).open(&log).unwrap().write_all(&full_log[last_request_offset..]).unwrap();
    terminal.wait_for_text("Media").send_keys("q").wait_for_restore();
    assert!(terminal.child.wait().unwrap().success());
}

#[test]
fn ctrl_c_and_signals_restore_the_terminal() {
    let home = Home::new_empty();
    for trigger in ["\x03", "-TERM", "-INT", "-HUP"] {
        let mut terminal = Terminal::spawn_command(build_command(&home, &[BINARY, "demo"]));
        terminal
            .wait_for_text("Tool output")
            .wait_until(|screen| screen.mouse_protocol_mode() != MouseProtocolMode::None);
        assert!(!terminal.is_canonical_mode());
        if trigger.starts_with('-') {
            let kill = format!("kill {trigger} {}", terminal.child.process_id().unwrap());
            assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        } else {
            terminal.send_keys(trigger);
        }
        terminal.wait_for_restore().child.wait().unwrap();
        assert!(terminal.is_canonical_mode(), "{trigger:?}");
    }
}

#[test]
fn ctrl_z_suspends_and_fg_resumes() {
    let home = Home::new_empty();
    let mut terminal = Terminal::spawn_command(build_command(&home, &["bash", "--norc", "-i"]));
    terminal.wait_for_text("ready>").send_keys(&format!("'{BINARY}' demo\r")).wait_for_text("Tool output");
    terminal
        .send_keys("\x1a")
        .wait_for_restore()
        .wait_for_text("Stopped")
        .send_keys("fg; echo status $?\r")
        .wait_for_text("Tool output");
    terminal.send_keys("2").wait_for_text("TOTAL").send_keys("q").wait_for_restore().wait_for_text("status 0");
}

#[test]
fn pager_receives_the_content_and_the_tui_resumes() {
    let home = Home::from_fixture("tour-v2");
    let mut command = build_command(&home, &[BINARY]);
    command.env("PAGER", "cat > paged");
    let mut terminal = Terminal::spawn_command(command);
    terminal
        .wait_for_text("Tool output")
        .send_keys("/USERMARK\r")
        .wait_for_text("in 1 item")
        .send_keys("\rv3")
        .wait_for_text("growth");
    assert!(fs::read_to_string(home.project.join("paged")).unwrap().contains("USERMARK"));
}

#[test]
fn process_exits_when_its_terminal_closes_without_sighup() {
    let (home, pair) = (Home::new_empty(), native_pty_system().openpty(PtySize::default()).unwrap());
    // With no controlling terminal, closing this one sends no SIGHUP.
    let mut command = build_command(&home, &[BINARY, "demo"]);
    command.set_controlling_tty(false);
    let mut child = pair.slave.spawn_command(command).unwrap();
    pair.master.try_clone_reader().unwrap().read_exact(&mut [0; 200]).unwrap();
    drop(pair);
    let start = Instant::now();
    while child.try_wait().unwrap().is_none() {
        assert!(start.elapsed() < TIMEOUT || child.kill().is_err(), "the process did not exit before the timeout");
        thread::sleep(Duration::from_millis(20));
    }
}
