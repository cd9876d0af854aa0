//! The event loop: drains pending messages, runs their effects, then draws once.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use crossterm::event::Event as Input;
use ratatui::layout::Size;
use signal_hook::consts::SIGTSTP;

use super::pager::Pager;
use super::probe::ProbeThread;
use super::terminal::{self, Terminal};
use super::worker::{self, WorkerMessage};
use super::{Message, clipboard, cost_worker, input};
use crate::opencode::Locations;
use crate::tui::{App, CostJob, CostLoader, Effect, Event, LaunchOptions};
use crate::view::text;

/// How often an idle loop checks for a terminal hangup.
const HANGUP_POLL_INTERVAL: Duration = Duration::from_secs(1);
const PAGER_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Returns when the user quits or the terminal closes.
pub fn run_tui(launch: LaunchOptions) -> Result<()> {
    let (sender, messages) = mpsc::channel();
    input::spawn_signal_reader(sender.clone())?;
    input::install_panic_hook(sender.clone());
    let terminal = Terminal::open_stdout(launch.mouse).context("cannot take over the terminal: try --plain")?;
    input::spawn_input_reader(sender.clone());

    let app = App::new(&launch);
    let (locations, directory) = (launch.inspector.repository.get_locations().cloned(), launch.query.directory.clone());
    let cost_worker = cost_worker::spawn_cost_worker(CostLoader::new(&launch), sender.clone());
    let worker = worker::spawn_worker(launch, sender.clone());
    let (pending_messages, probe, should_exit) = (VecDeque::new(), None, false);
    let mut runtime = Runtime {
        terminal,
        app,
        messages,
        sender,
        pending_messages,
        worker,
        cost_worker,
        locations,
        directory,
        probe,
        should_exit,
    };
    let result = runtime.run_loop();
    if terminal::is_disconnected() { Ok(()) } else { result }
}

struct Runtime {
    /// Declared first, so that it is restored before dropping `probe` blocks.
    terminal: Terminal,
    app: App,
    messages: Receiver<Message>,
    sender: Sender<Message>,
    /// Messages received while a pager was running.
    pending_messages: VecDeque<Message>,
    worker: Sender<WorkerMessage>,
    cost_worker: Sender<CostJob>,
    locations: Option<Locations>,
    directory: PathBuf,
    probe: Option<ProbeThread>,
    should_exit: bool,
}

impl Runtime {
    fn run_loop(&mut self) -> Result<()> {
        self.update_size()?;
        while !self.should_exit {
            self.terminal.draw_frame(|buffer| self.app.draw_frame(buffer))?;
            let Some(first) = self.receive_message() else { break };
            self.dispatch_event(Event::Time(jiff::Timestamp::now().as_millisecond()))?;
            self.handle_message(first)?;
            while let Some(message) = self.pending_messages.pop_front().or_else(|| self.messages.try_recv().ok()) {
                self.handle_message(message)?;
            }
        }
        Ok(())
    }

    /// Returns `None` after a terminal hangup, and the time once the frame is outdated.
    fn receive_message(&self) -> Option<Message> {
        let redraw_time = self.app.get_redraw_time();
        while !terminal::is_disconnected() {
            if let Ok(message) = self.messages.recv_timeout(HANGUP_POLL_INTERVAL) {
                return Some(message);
            }
            let now = jiff::Timestamp::now().as_millisecond();
            if redraw_time.is_some_and(|time| time <= now) {
                return Some(Message::Event(Event::Time(now)));
            }
        }
        None
    }

    fn handle_message(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Input(inputs, _guard) => inputs.into_iter().try_for_each(|input| match input {
                Input::Key(key) => self.dispatch_event(Event::Key(key)),
                Input::Mouse(mouse) => self.dispatch_event(Event::Mouse(mouse)),
                Input::Resize(..) => self.update_size(),
                _ => Ok(()),
            })?,
            Message::Event(event) => self.dispatch_event(event)?,
            Message::Continued => self.resume_terminal()?,
            Message::Interrupted | Message::Terminated => self.should_exit = true,
            Message::Panicked => bail!("stopped by an internal error: please report it, with the lines above"),
        }
        Ok(())
    }

    fn dispatch_event(&mut self, event: Event) -> Result<()> {
        if self.should_exit {
            return Ok(());
        }
        self.app.handle_event(event).into_iter().try_for_each(|effect| self.run_effect(effect))
    }

    fn run_effect(&mut self, effect: Effect) -> Result<()> {
        match effect {
            // The send fails only if the worker panicked, and then `Message::Panicked` follows.
            Effect::RunJob(job) => drop(self.worker.send(WorkerMessage::Job(job))),
            Effect::RunCostJob(job) => drop(self.cost_worker.send(job)),
            Effect::CopyText(text) => {
                let outcome = clipboard::copy_text(&text).map(str::to_owned).map_err(|error| format!("{error:#}"));
                self.dispatch_event(Event::EffectFinished(outcome))?;
            }
            Effect::OpenPager(text) => {
                let outcome = self.run_pager(&text);
                self.resume_terminal()?;
                if let Err(error) = outcome {
                    self.dispatch_event(Event::EffectFinished(Err(format!("{error:#}"))))?;
                }
            }
            Effect::StartProbe => {
                drop(self.probe.take());
                let spawn_probe =
                    |locations| ProbeThread::spawn_probe(locations, self.directory.clone(), self.sender.clone());
                self.probe = self.locations.clone().map(spawn_probe);
            }
            Effect::CancelProbe => self.probe.iter().for_each(ProbeThread::cancel_probe),
            Effect::Redraw => self.update_size()?,
            Effect::Suspend => {
                terminal::restore_terminal();
                // Unlike SIGSTOP, SIGTSTP is ignored when no shell could resume the process.
                signal_hook::low_level::raise(SIGTSTP)?;
                self.resume_terminal()?;
            }
            Effect::Quit => self.should_exit = true,
        }
        Ok(())
    }

    fn run_pager(&mut self, content: &str) -> Result<()> {
        let sanitized = content.lines().flat_map(|line| [text::sanitize_text(line), "\n".into()]).collect();
        terminal::restore_terminal();
        let mut pager = Pager::spawn_process(sanitized)?;
        while !pager.has_exited()? && !terminal::is_disconnected() {
            match self.messages.recv_timeout(PAGER_POLL_INTERVAL) {
                Ok(Message::Interrupted) | Err(_) => {}
                Ok(last @ (Message::Terminated | Message::Panicked)) => {
                    self.pending_messages.push_front(last);
                    break;
                }
                Ok(message) => self.pending_messages.push_back(message),
            }
        }
        // Discard the SIGINT of a Ctrl-C that ended the pager, which may arrive slightly late.
        while let Ok(message) = self.messages.recv_timeout(PAGER_POLL_INTERVAL) {
            self.pending_messages.extend(Some(message).filter(|message| !matches!(message, Message::Interrupted)));
        }
        Ok(())
    }

    fn resume_terminal(&mut self) -> Result<()> {
        self.terminal.enter_fullscreen()?;
        self.update_size()
    }

    fn update_size(&mut self) -> Result<()> {
        let (width, height) = crossterm::terminal::size()?;
        self.terminal.invalidate_frame();
        self.dispatch_event(Event::Resize(Size { width, height }))
    }
}
