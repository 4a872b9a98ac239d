//! What Linux says about processes, and how they are ended. No pidfd leaves here.

mod clock;
mod inspect;
mod poll;
mod run;
mod signal;
mod sockets;
mod stop;
mod table;
mod terminal;

pub use clock::seconds_from;
pub use inspect::{Process, Stat};
pub use poll::poll_until;
pub use run::{RunError, run_quietly, run_until};
pub use stop::{Census, Scope, Stopped, stop};
pub use table::{Invocation, Table};
pub use terminal::Terminal;

/// How many files this process may have open.
pub fn descriptor_limit() -> usize {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
}
