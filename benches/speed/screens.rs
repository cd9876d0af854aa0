//! Times the TUI: startup in a pseudo-terminal, key handling, live updates and idle CPU use.

use std::fs::{self, OpenOptions};
use std::io::{Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use context_view::opencode::Locations;
use context_view::session::{SessionQuery, SessionRepository};
use context_view::view::RenderOptions;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::commands::BINARY;
use crate::inputs::Input;
use crate::pane::Pane;
use crate::{Table, measure_cold_median, measure_duration, measure_median};

const TERMINAL_SIZE: (u16, u16) = (120, 40);
const IDLE_DURATION: Duration = Duration::from_secs(5);

/// Each sequence opens a screen from the usage tab and navigates in it.
const KEY_SEQUENCES: [(&str, &str); 9] = [
    ("usage", "1 j z z [ ] G"),
    ("blocks and content", "1 G k k Enter o j PgDn g Enter j PgDn G k PgUp g / e r Enter n N N"),
    ("injections", "2 c c j Space i i G c"),
    ("timeline", "3 k PgUp g G n"),
    ("diff", "3 G d j"),
    ("search", "1 / w i d g e t Enter j"),
    ("advice, excluding session loading", "4 j G"),
    ("cost, excluding scans", "5 p p j G b b b b j Enter j Esc B B B B g Enter Esc P P"),
    ("sessions, excluding listing", "s j G / l a b Enter"),
];

struct TuiProcess {
    child: Box<dyn Child + Send + Sync>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    _master: Box<dyn MasterPty + Send>,
}

impl TuiProcess {
    fn spawn_view(input: &Input, view: &str) -> TuiProcess {
        let pair = native_pty_system()
            .openpty(PtySize { cols: TERMINAL_SIZE.0, rows: TERMINAL_SIZE.1, ..PtySize::default() })
            .unwrap();
        let mut command = CommandBuilder::from_argv(vec![BINARY.into(), view.into()]);
        command.env_clear();
        command.cwd(&input.project);
        input.build_environment().into_iter().for_each(|(name, value)| command.env(name, value));
        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut bytes = [0; 65536];
            while let Ok(length @ 1..) = reader.read(&mut bytes) {
                let _ = sender.send(bytes[..length].to_vec());
            }
        });
        let parser = vt100::Parser::new(TERMINAL_SIZE.1.try_into().unwrap(), TERMINAL_SIZE.0.try_into().unwrap(), 0);
        TuiProcess { child: pair.slave.spawn_command(command).unwrap(), output, parser, _master: pair.master }
    }

    fn wait_until(&mut self, predicate: impl Fn(&str) -> bool) {
        while !predicate(&self.parser.screen().contents()) {
            self.parser.process(
                &self.output.recv_timeout(Duration::from_secs(60)).expect("timed out waiting for terminal output"),
            );
        }
    }

    fn get_cpu_time(&self) -> Duration {
        let threads = fs::read_dir(format!("/proc/{}/task", self.child.process_id().unwrap())).unwrap().flatten();
        let statistics = threads.filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
        Duration::from_nanos(statistics.map(|line| line.split(' ').next().unwrap().parse::<u64>().unwrap()).sum())
    }
}

impl Drop for TuiProcess {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

pub fn measure_screens(input: &Input, table: &Table) {
    let time_first_paint = |view, expected_text: &str| {
        let mut process = None;
        let is_painted = |screen: &str| screen.contains(expected_text) && !screen.contains("· loading");
        measure_duration(|| process.insert(TuiProcess::spawn_view(input, view)).wait_until(is_painted))
    };
    table.print_row(
        "usage: first paint, cold cache",
        measure_cold_median(input, || time_first_paint("usage", "System prompt")),
        "",
    );
    table.print_row(
        "usage: final numbers, cold cache",
        measure_cold_median(input, || time_first_paint("usage", "· live")),
        "",
    );
    for (view, expected_text) in
        [("usage", "System prompt"), ("injections", "injected"), ("timeline", "growth"), ("sessions", "this project")]
    {
        table.print_row(&format!("{view}: first paint"), measure_median(|| time_first_paint(view, expected_text)), "");
    }
    measure_keys(input, table);
    measure_live_update(input, table);
}

/// In-process latency from key to frame. Job time is subtracted, since jobs run on a worker thread.
fn measure_keys(input: &Input, table: &Table) {
    let query = SessionQuery { session: None, directory: input.project.clone() };
    for (name, keys) in KEY_SEQUENCES {
        let mut pane = Pane::new(
            SessionRepository::from_locations(Locations::from_home(&input.home)),
            query.clone(),
            RenderOptions { now: jiff::Timestamp::now().as_millisecond(), ..RenderOptions::default() },
            TERMINAL_SIZE,
        );
        let mut time_slowest_key = || {
            pane.press_keys("Esc Esc 1");
            let time_key = |key| {
                let job_duration = pane.job_duration;
                measure_duration(|| drop(pane.press_keys(key).draw_frame())) - (pane.job_duration - job_duration)
            };
            keys.split(' ').map(time_key).max().unwrap()
        };
        table.print_row(&format!("slowest key: {name}"), measure_median(&mut time_slowest_key), "");
    }
}

/// Truncates the log before its last request, then appends that request while the TUI is running.
fn measure_live_update(input: &Input, table: &Table) {
    let Some(log) = input.find_large_log() else { return };
    let full_log = fs::read(&log).unwrap();
    let records = full_log.windows(15).enumerate().filter(|(_, bytes)| bytes[0] == 0xFF && bytes.ends_with(b" text "));
    let cut_offset = records.map(|(offset, _)| offset).nth_back(2).unwrap();
    let database = Locations::from_home(&input.home).data;
    // A database newer than the capture would be loaded instead of it.
    let _ = fs::rename(&database, database.with_extension("disabled"));
    let mut idle_note = String::new();
    let update = measure_cold_median(input, || {
        fs::write(&log, &full_log[..cut_offset]).unwrap();
        let mut process = TuiProcess::spawn_view(input, "usage");
        process.wait_until(|screen| screen.contains("· live"));
        thread::sleep(Duration::from_millis(500));
        if idle_note.is_empty() {
            process.output.try_iter().for_each(|bytes| process.parser.process(&bytes));
            let before = process.get_cpu_time();
            thread::sleep(IDLE_DURATION);
            let (cpu, write_count) = (process.get_cpu_time() - before, process.output.try_iter().count());
            idle_note =
                format!("idle: {:.3}% of a core, {write_count} writes", 100.0 * cpu.div_duration_f64(IDLE_DURATION));
        }
        let before = process.parser.screen().contents();
        measure_duration(|| {
            OpenOptions::new().append(true).open(&log).unwrap().write_all(&full_log[cut_offset..]).unwrap();
            process.wait_until(|screen| screen != before && screen.contains("· live"));
        })
    });
    let _ = fs::rename(database.with_extension("disabled"), &database);
    table.print_row("a new request to its frame", update, &idle_note);
}
