//! Whether a process that came back is up to date.

use super::probe::Alive;
use crate::{
    model::{Change, Options, Outcome, Row, Trouble},
    observe::Expected,
};

/// Gives `row` its outcome: `restarted`, unless something that was read says otherwise.
pub fn judge(row: &mut Row, alive: &Alive, expected: &Expected, options: &Options) {
    row.outcome = Outcome::Restarted;
    let daemon = alive
        .daemon
        .as_ref()
        .and_then(|daemon| Some((daemon.process.pid, daemon.process.environment()?)));
    if let Some(held) = alive.env.as_ref().filter(|held| !expected.stale(held).is_empty()) {
        row.stale = expected.stale(held);
        row.end_in(Outcome::Stale, Trouble::StillStale(expected.describe(held)));
    } else if let Some((pid, held)) = daemon.filter(|(_, held)| !expected.stale(held).is_empty()) {
        row.stale = expected.stale(&held);
        row.end_in(Outcome::Stale, Trouble::DaemonStale(pid, expected.describe(&held)));
    } else if alive.env.is_none() {
        row.end_in(Outcome::Unverified, Trouble::NotVerified);
    } else if let Some(trouble) = alive.waiting.clone() {
        row.end_in(Outcome::Waiting, trouble);
    } else if let Some(first) = alive.ignored.first() {
        row.stale = alive.ignored.iter().map(|ignored| ignored.name().clone()).collect();
        row.end_in(Outcome::Stale, Trouble::ValueIgnored(first.clone()));
    } else if options.outdated && !alive.changes.all.is_empty() {
        row.end_in(Outcome::Stale, Trouble::StillOutdated(Change::list(&alive.changes.all)));
    }
}
