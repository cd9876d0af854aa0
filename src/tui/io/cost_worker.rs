//! The thread of the Cost tab. A scan can take seconds, so it does not share the thread that reloads the session.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::Message;
use crate::tui::{CostJob, CostLoader};

/// The minimum delay before a refresh. opencode writes its database many times a second while a reply streams.
const MIN_COOLDOWN: Duration = Duration::from_millis(500);
/// The delay before a refresh, as a multiple of the last refresh's duration.
const COOLDOWN_FACTOR: u32 = 4;

pub fn spawn_cost_worker(loader: CostLoader, messages: Sender<Message>) -> Sender<CostJob> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || run_cost_worker(loader, &receiver, &messages));
    sender
}

/// A newer job replaces a waiting job, and cancels a running one.
fn run_cost_worker(mut loader: CostLoader, jobs: &Receiver<CostJob>, messages: &Sender<Message>) {
    let mut send_event = |event| drop(messages.send(Message::Event(event)));
    let (mut next_job, mut cooldown_end) = (None, Instant::now());
    while let Some(job) = next_job.take().or_else(|| jobs.recv().ok()) {
        let delay =
            if job.is_refresh { cooldown_end.saturating_duration_since(Instant::now()) } else { Duration::ZERO };
        next_job = jobs.recv_timeout(delay).ok();
        if next_job.is_some() {
            continue;
        }
        let start = Instant::now();
        loader.run_job(&job, &mut send_event, || {
            next_job = next_job.take().or_else(|| jobs.try_recv().ok());
            next_job.is_some()
        });
        let duration = if job.is_refresh { start.elapsed() } else { Duration::ZERO };
        cooldown_end = Instant::now() + MIN_COOLDOWN.max(duration * COOLDOWN_FACTOR);
    }
}
