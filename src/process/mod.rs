//! What Linux says about processes, and how they are ended. No procfs or pidfd type leaves here.

mod clock;
mod inspect;
mod poll;
mod run;
mod signal;
mod stop;
mod table;
mod terminal;

use std::sync::LazyLock;

pub use inspect::Stat;
pub use poll::poll_until;
pub use run::{RunError, run_quietly};
use serde::{Deserialize, Serialize};
pub use stop::{Census, Scope, Stopped, stop};
pub use table::{Invocation, Table};
pub use terminal::Terminal;
use uuid::Uuid;

/// One process for all time. A pid alone may name another by the time it is used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Process {
    pub boot: Uuid,
    pub pid: i32,
    /// Clock ticks from boot to its start.
    pub start: u64,
}

static BOOT: LazyLock<Uuid> = LazyLock::new(|| {
    let id = procfs::sys::kernel::random::boot_id().unwrap_or_default();
    id.trim().parse().unwrap_or_default()
});

/// How many files this process may have open.
pub fn descriptor_limit() -> usize {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
}

impl Process {
    /// A process of this boot.
    pub fn new(pid: i32, start: u64) -> Self {
        Self { boot: *BOOT, pid, start }
    }

    /// The live process that has this pid now.
    pub fn find(pid: i32) -> Option<Self> {
        Stat::read(pid).map(|stat| stat.process)
    }

    pub fn own() -> Option<Self> {
        Self::find(rustix::process::getpid().as_raw_pid())
    }
}
