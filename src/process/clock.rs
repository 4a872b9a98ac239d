//! When a process began, in the terms of files' times.
//!
//! The kernel counts a start from the boot, and stamps files by the wall clock. That may have been
//! stepped since, as in a virtual machine that has slept. So the start is reckoned from two moments
//! that both clocks saw: now, and the making of the process's terminal.

use std::{
    fs,
    os::unix::fs::{FileTypeExt, MetadataExt},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use rustix::time::{ClockId, clock_gettime};

use super::Process;

/// Two reckonings that are closer than this are of a clock that ran evenly.
const EVEN: Duration = Duration::from_secs(1);
/// The kernel gives both a process's start and a file's time in coarse ticks.
const SLACK: Duration = Duration::from_millis(30);

/// How far now is from a time that is given in seconds since 1970.
pub fn seconds_from(time: i64) -> u64 {
    clock_gettime(ClockId::Realtime).tv_sec.abs_diff(time)
}

fn are_near(one: SystemTime, other: SystemTime) -> bool {
    one.duration_since(other).unwrap_or_else(|behind| behind.duration()) < EVEN
}

fn changed(file: fs::Metadata) -> Option<SystemTime> {
    let (seconds, nanos) = (file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
    Some(UNIX_EPOCH + Duration::new(seconds, nanos))
}

/// `first_seen` is when the process's folder in `/proc` was first looked at, which for most is at
/// their start. Where it confirms neither, the earlier counts: that misses no change.
fn choose(by_now: SystemTime, by_terminal: SystemTime, first_seen: SystemTime) -> SystemTime {
    if are_near(by_now, by_terminal) {
        by_now
    } else if are_near(by_terminal, first_seen) {
        by_terminal
    } else {
        by_now.min(by_terminal)
    }
}

impl Process {
    fn since_boot(self) -> Duration {
        Duration::from_millis(
            self.start.saturating_mul(1000) / rustix::param::clock_ticks_per_second(),
        )
    }

    pub fn age(self) -> Duration {
        let uptime = Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default();
        uptime.saturating_sub(self.since_boot())
    }

    /// What the wall clock showed at its start.
    pub fn started_at(self) -> SystemTime {
        let by_now = SystemTime::now() - self.age();
        let first_seen = fs::metadata(format!("/proc/{}", self.pid)).ok().and_then(changed);
        match first_seen.filter(|seen| !are_near(*seen, by_now)) {
            Some(seen) => choose(by_now, self.start_by_terminal().unwrap_or(seen), seen),
            None => by_now,
        }
    }

    /// tmux makes a pane's terminal just as it starts the pane's first process.
    fn start_by_terminal(self) -> Option<SystemTime> {
        let leader = Self::find(self.stat()?.session)?;
        let terminal = fs::metadata(format!("/proc/{}/fd/0", leader.pid)).ok();
        let made = changed(terminal.filter(|file| file.file_type().is_char_device())?)?;
        Some(made + self.since_boot().saturating_sub(leader.since_boot()))
    }

    /// Whether it began before a file was stamped with this time.
    pub fn is_older_than(self, stamp: SystemTime) -> bool {
        let (start, now) = (self.started_at(), SystemTime::now());
        // A stamp in the future is from before the clock went back. If that has run evenly since
        // the start, the file was there first.
        stamp > start + SLACK && !(stamp > now + EVEN && are_near(start, now - self.age()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_is_told_by_whichever_clock_it_saw() {
        let at = |seconds: u64| UNIX_EPOCH + Duration::from_secs(seconds);
        for (what, [by_now, by_terminal, first_seen]) in [
            ("an even clock, and a late first look", [5000, 5000, 9000]),
            ("a step ahead since the start", [8000, 5000, 5000]),
            ("the same, and a late first look", [8000, 5000, 9000]),
            ("a step back since the start", [2000, 5000, 5000]),
            ("a step back between the pane's making and the start", [5000, 8000, 6000]),
        ] {
            assert_eq!(choose(at(by_now), at(by_terminal), at(first_seen)), at(5000), "{what}");
        }
    }
}
