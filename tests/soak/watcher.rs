//! `loop watch`, beside a roll or after one.

use crate::all_clear::Truth;
use crate::checks::eventually;
use crate::fleet::Fleet;
use crate::support::{Running, Signal, wait_for};

pub struct Watcher(Running);

impl Watcher {
    pub fn start(fleet: &Fleet, flags: &str) -> Self {
        let watcher = fleet.world.background(&format!("watch {flags}"));
        wait_for("the watcher's status", || {
            assert!(watcher.is_running(), "the watcher ended: {}", watcher.stderr());
            status(fleet).is_some()
        });
        Self(watcher)
    }

    /// An empty status is an all-clear, which may lag but not last.
    pub fn must_show_drift(&self, fleet: &Fleet) {
        eventually("a false all-clear from the watcher", || {
            let is_clear = status(fleet).is_none_or(|status| status.is_empty());
            if is_clear { Truth::now(fleet).stale(fleet.agents()) } else { Vec::new() }
        });
    }

    /// Gives what it printed.
    pub fn stop(self) -> String {
        self.0.signal(Signal::TERM);
        self.0.finish().text()
    }
}

fn status(fleet: &Fleet) -> Option<String> {
    let answer = fleet.world.try_tmux(&["show-options", "-gv", "@loop-status"]);
    answer.status.success().then(|| String::from_utf8_lossy(&answer.stdout).trim().into())
}
