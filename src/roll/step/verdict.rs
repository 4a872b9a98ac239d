//! How a start ended, and what that shows.

use crate::{
    control,
    model::{Behind, Cause, Outcome, Trouble},
    process::Stat,
};

/// Why no process is running after a launch.
pub enum Miss {
    /// The program was reached, so the values may be at fault. The job is what may be left of it.
    Died { why: Trouble, job: Option<Stat> },
    /// tmux, the shell or the launcher stood in the way.
    Blocked(String),
}

impl From<control::Error> for Miss {
    fn from(error: control::Error) -> Self {
        Self::Blocked(error.to_string())
    }
}

/// What one session's restart showed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    /// It was not touched, or waits at a dialog that is its own affair.
    None,
    Lived,
    /// It lives, at a prompt that a person must answer.
    Waiting,
    /// It died on the new values, and lives on the old.
    ValuesAtFault,
    /// It could not be brought up at all, which may be its own fault alone.
    Broken,
    /// It died, and no rollback was tried that could tell why.
    Unexplained,
}

/// `restarted`, unless something that was read says otherwise. `behind` is `None` where the new
/// process's environment could not be read, and `waiting` is why a person must see to it.
pub fn judge(behind: Option<&Behind>, waiting: Option<Trouble>) -> (Outcome, Option<Trouble>) {
    let Some(behind) = behind else { return (Outcome::Unverified, Some(Trouble::NotVerified)) };
    let held = behind.0.iter().find_map(|cause| match cause {
        Cause::Variables(_) => Some(Trouble::StillStale(cause.to_string())),
        Cause::Daemon(pid, _) => Some(Trouble::DaemonStale(*pid, cause.to_string())),
        _ => None,
    });
    let ignored = behind.ignored().next().cloned().map(Trouble::ValueIgnored);
    let outdated = behind.is_outdated().then(|| Trouble::StillOutdated(behind.to_string()));
    match (held, waiting, ignored.or(outdated)) {
        (stale @ Some(_), ..) | (_, None, stale @ Some(_)) => (Outcome::Stale, stale),
        (_, waiting @ Some(_), _) => (Outcome::Waiting, waiting),
        (None, None, None) => (Outcome::Restarted, None),
    }
}
