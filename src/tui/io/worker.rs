//! The worker thread: runs jobs, and reloads when a session's files change.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::Message;
use crate::tokenizer;
use crate::tui::{Job, LaunchOptions, Loader};

/// Polling covers network mounts, missing directories and exhausted watch limits.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Limits the delay between reloads. opencode writes its database many times a second while a reply streams.
const MAX_COOLDOWN: Duration = Duration::from_millis(500);

pub enum WorkerMessage {
    Job(Job),
    FileChanged,
}

pub fn spawn_worker(launch: LaunchOptions, messages: Sender<Message>) -> Sender<WorkerMessage> {
    let (sender, receiver) = mpsc::channel();
    let change_sender = sender.clone();
    thread::spawn(move || run_worker(Loader::new(launch), &receiver, change_sender, &messages));
    sender
}

fn run_worker(
    mut loader: Loader,
    receiver: &Receiver<WorkerMessage>,
    change_sender: Sender<WorkerMessage>,
    messages: &Sender<Message>,
) {
    let mut send_event = |event| drop(messages.send(Message::Event(event)));
    loader.reload_session(&mut send_event);
    // Preload the encoder, so that the next request is counted without delay.
    thread::spawn(tokenizer::load_encoder);
    let mut watcher = DirectoryWatcher::new(change_sender);
    let mut cooldown = Duration::ZERO;
    loop {
        // Check immediately after a watch changes, because a write may have preceded it.
        let timeout = if watcher.set_directories(loader.list_watch_paths()) { Duration::ZERO } else { POLL_INTERVAL };
        let mut jobs: Vec<Job> = Vec::new();
        for message in receive_messages(receiver, timeout, cooldown) {
            // A newer job replaces a pending job of the same kind.
            if let WorkerMessage::Job(job) = message {
                jobs.retain(|pending| std::mem::discriminant(pending) != std::mem::discriminant(&job));
                jobs.push(job);
            }
        }
        jobs.into_iter().for_each(|job| loader.run_job(job, &mut send_event));
        let start = Instant::now();
        if loader.has_changed() {
            loader.reload_session(&mut send_event);
        }
        cooldown = start.elapsed().min(MAX_COOLDOWN);
    }
}

/// Waits up to `timeout` for a message. File changes are delayed until `cooldown` elapses, which limits continuous
/// reloading to half a core.
fn receive_messages(receiver: &Receiver<WorkerMessage>, timeout: Duration, cooldown: Duration) -> Vec<WorkerMessage> {
    let cooldown_end = Instant::now() + cooldown;
    let mut message = receiver.recv_timeout(timeout).ok();
    while let (Some(WorkerMessage::FileChanged), Some(remaining)) =
        (&message, cooldown_end.checked_duration_since(Instant::now()))
    {
        message = receiver.recv_timeout(remaining).ok();
    }
    message.into_iter().chain(receiver.try_iter()).collect()
}

/// Watches directories, because a rename ends a file watch. Polling covers any failure.
struct DirectoryWatcher {
    watcher: Option<RecommendedWatcher>,
    directories: Vec<PathBuf>,
}

impl DirectoryWatcher {
    fn new(change_sender: Sender<WorkerMessage>) -> DirectoryWatcher {
        // The default mask includes open events, so this process's reads would trigger reloads.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher =
            RecommendedWatcher::new(move |_| drop(change_sender.send(WorkerMessage::FileChanged)), config).ok();
        DirectoryWatcher { watcher, directories: Vec::new() }
    }

    /// Returns true if `directories` differ from the watched ones.
    fn set_directories(&mut self, directories: Vec<PathBuf>) -> bool {
        let Some(watcher) = self.watcher.as_mut().filter(|_| directories != self.directories) else { return false };
        for directory in &self.directories {
            let _ = watcher.unwatch(directory);
        }
        for directory in &directories {
            let _ = watcher.watch(directory, RecursiveMode::NonRecursive);
        }
        self.directories = directories;
        true
    }
}
