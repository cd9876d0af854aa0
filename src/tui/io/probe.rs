//! Runs the probe on a separate thread, so that live updates continue.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::thread::{self, JoinHandle};

use super::Message;
use crate::model::redact_message;
use crate::opencode::{Locations, probe};
use crate::probe::run_probe;
use crate::tui::event::Event;

/// Dropping it cancels the probe and waits for opencode to exit.
pub struct ProbeThread {
    cancel: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl ProbeThread {
    pub fn spawn_probe(locations: Locations, directory: PathBuf, messages: Sender<Message>) -> ProbeThread {
        let cancel = Arc::new(AtomicBool::new(false));
        let is_cancelled = Arc::clone(&cancel);
        let thread = thread::spawn(move || {
            let send_event = |event| {
                if !is_cancelled.load(Ordering::Relaxed) {
                    let _ = messages.send(Message::Event(event));
                }
            };
            let options = probe::ProbeOptions { directory, ..probe::ProbeOptions::default() };
            let result = run_probe(
                &locations,
                &options,
                &|step| send_event(Event::ProbeStep(redact_message(step).into_owned())),
                &is_cancelled,
            );
            send_event(Event::ProbeFinished(
                result.map_err(|error| redact_message(&format!("{error:#}")).into_owned()),
            ));
        });
        ProbeThread { cancel, thread: Some(thread) }
    }

    pub fn cancel_probe(&self) {
        self.cancel.store(true, Ordering::Relaxed);
    }
}

impl Drop for ProbeThread {
    fn drop(&mut self) {
        self.cancel_probe();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
