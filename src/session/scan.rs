//! Processes many sessions in parallel, with bounded memory.

use std::sync::mpsc;
use std::thread;

use super::LoadCache;

/// Each thread holds one session, so this bounds the memory on a machine with many cores.
const MAX_THREAD_COUNT: usize = 8;
/// How many results a thread may compute ahead of the consumer.
const MAX_PENDING_RESULTS: usize = 16;

/// Calls `process` for each of `sessions`, with one [`LoadCache`] per thread.
///
/// `consume` runs on the calling thread, and receives the results in the order of `sessions` as they become available.
/// Returning from it cancels the remaining work.
pub(super) fn scan_sessions<S: Sync, T: Send, R>(
    sessions: &[S],
    process: impl Fn(&S, &mut LoadCache) -> T + Sync,
    consume: impl FnOnce(&mut dyn ExactSizeIterator<Item = T>) -> R,
) -> R {
    let thread_count = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREAD_COUNT).min(sessions.len());
    let process = &process;
    thread::scope(|scope| {
        let spawn_worker = |first_index| {
            let (sender, receiver) = mpsc::sync_channel(MAX_PENDING_RESULTS);
            scope.spawn(move || {
                let mut cache = LoadCache::default();
                let mut assigned_sessions = sessions[first_index..].iter().step_by(thread_count);
                assigned_sessions.all(|session| sender.send(process(session, &mut cache)).is_ok())
            });
            receiver
        };
        let receivers: Vec<_> = (0..thread_count).map(spawn_worker).collect();
        let receive_result = |index: usize| receivers[index % thread_count].recv().expect("a scan thread panicked");
        consume(&mut (0..sessions.len()).map(receive_result))
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn results_keep_the_input_order() {
        for count in [0, 1, 1000] {
            let inputs: Vec<usize> = (0..count).collect();
            assert_eq!(scan_sessions(&inputs, |&input, _| input, |results| results.collect::<Vec<_>>()), inputs);
        }
    }

    #[test]
    fn returning_early_cancels_the_scan() {
        let call_count = AtomicUsize::new(0);
        scan_sessions(&[(); 10_000], |(), _| call_count.fetch_add(1, Ordering::Relaxed), |results| results.next());
        assert!(call_count.into_inner() <= MAX_THREAD_COUNT * (MAX_PENDING_RESULTS + 2));
    }
}
