//! Being a server's one watcher.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::TICK;
use crate::{
    control::DEADLINE,
    failure::{Failure, Result},
    model::Site,
    process::Process,
    store::locks::{Lock, Role},
};

/// Waits for a holder that is on its way out: the watcher of an earlier server on this socket, or
/// one that has already taken its name off the lock.
pub async fn take(site: &Site, server: Process) -> Result<Lock> {
    let deadline = Instant::now() + DEADLINE;
    loop {
        if let Some(lock) = site.try_lock(Role::Watch)? {
            return Ok(lock);
        }
        let is_leaving = site.holder(Role::Watch).is_none_or(|holder| holder.start <= server.start);
        if !is_leaving || Instant::now() > deadline {
            return Err(Failure::refusal(
                "another watcher is running on this server",
                "end it with `loop watch --stop`",
            ));
        }
        sleep(TICK).await;
    }
}

/// Asks this server's watcher to end, and waits until it has. Gives whether there was one.
pub async fn dismiss(site: &Site) -> Result<bool> {
    let Some(watcher) = site.holder(Role::Watch) else { return Ok(false) };
    watcher.prod().map_err(|error| {
        Failure::fault(format!("cannot signal the watcher: {error}"), "run this as its user")
    })?;
    let overdue = |_| {
        Failure::fault(
            format!("the watcher (pid {}) is still finishing a roll", watcher.pid),
            "it ends when that does",
        )
    };
    timeout(Duration::from_secs(60), watcher.exited()).await.map_err(overdue)?;
    Ok(true)
}
