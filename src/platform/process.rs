//! A child process that is terminated together with its descendants.

use std::collections::HashMap;
use std::io;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, Signal, System};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
const REFRESH_INTERVAL: Duration = Duration::from_millis(200);
const TERMINATION_TIMEOUT: Duration = Duration::from_secs(1);

/// A process and its descendants. Dropping it terminates them.
///
/// A process group is not enough: opencode puts its server and each MCP server in a separate group.
pub struct ProcessTree {
    child: Child,
    system: System,
    /// Start times by process id, because ids are reused.
    members: HashMap<Pid, u64>,
    refresh_time: Instant,
}

impl ProcessTree {
    pub fn spawn_command(command: &mut Command) -> io::Result<ProcessTree> {
        let child = command.stdin(Stdio::null()).spawn()?;
        let mut tree = ProcessTree {
            child,
            system: System::new().map_err(io::Error::other)?,
            members: HashMap::new(),
            refresh_time: Instant::now(),
        };
        tree.refresh_members();
        let root = tree.system.process(Pid::from_u32(tree.child.id()));
        tree.members.extend(root.map(|root| (root.pid(), root.start_time())));
        Ok(tree)
    }

    /// Sleeps for `POLL_INTERVAL`, then returns whether the root process has exited.
    pub fn poll_exit(&mut self) -> io::Result<bool> {
        thread::sleep(POLL_INTERVAL);
        // An orphan is reparented, so it must be recorded while its parent is alive.
        if self.refresh_time.elapsed() > REFRESH_INTERVAL {
            self.refresh_members();
        }
        Ok(self.child.try_wait()?.is_some())
    }

    fn refresh_members(&mut self) {
        self.system.refresh_processes_specifics(
            ProcessesToUpdate::All,
            true,
            ProcessRefreshKind::nothing().without_tasks(),
        );
        self.refresh_time = Instant::now();
        let processes = self.system.processes();
        self.members
            .retain(|pid, start_time| processes.get(pid).is_some_and(|process| process.start_time() == *start_time));
        while let Some(descendant) = processes.values().find(|process| {
            !self.members.contains_key(&process.pid())
                && process.parent().is_some_and(|parent| self.members.contains_key(&parent))
        }) {
            self.members.insert(descendant.pid(), descendant.start_time());
        }
    }

    fn list_running_processes(&mut self) -> Vec<&Process> {
        self.refresh_members();
        let members = self.members.keys().filter_map(|pid| self.system.process(*pid));
        members.filter(|process| process.status() != ProcessStatus::Zombie).collect()
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        // SIGTERM comes first so that a server can clean up, for example stop its container.
        for signal in [Signal::Term, Signal::Kill] {
            for process in self.list_running_processes() {
                process.kill_with(signal);
            }
            let start = Instant::now();
            while !self.list_running_processes().is_empty() && start.elapsed() < TERMINATION_TIMEOUT {
                thread::sleep(POLL_INTERVAL);
            }
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
