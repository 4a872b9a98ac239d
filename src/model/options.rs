use std::time::Duration;

use super::{Filter, Session};
use crate::store::{Seconds, Tuning};

/// What a roll is for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Goal {
    /// To bring up those that are down.
    Start,
    /// To restart those that run, behind or not.
    #[default]
    Restart,
    /// To restart those that are behind in one of these ways.
    Cure(Filter),
    /// To leave placeholders for those that run.
    Sleep,
    /// To bring up those that sleep.
    Wake,
    /// To restart those that run, on another key or account.
    Switch,
}

/// How a roll is to go.
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub goal: Goal,
    pub dry_run: bool,
    /// Whether busy agents are stopped too.
    pub now: bool,
    /// Whether every agent stays on its own environment.
    pub keep_env: bool,
    /// Whether another command that holds the server is waited for, and is no reason to refuse.
    pub is_patient: bool,
    /// Whether those that are started get only a placeholder.
    pub starts_asleep: bool,
    pub tuning: Tuning,
}

#[derive(Debug, Clone, Copy)]
pub struct Timing {
    pub probe: Duration,
    pub grace: Duration,
    /// Whether nobody has chosen `probe`.
    pub is_default: bool,
}

impl Options {
    /// A trial costs a request, so a dry run and a start make one only when told to.
    pub fn tries_keys(&self) -> bool {
        self.tuning.check_keys()
            && (self.tuning.check_keys.is_some() || (!self.dry_run && self.goal != Goal::Start))
            && !matches!(self.goal, Goal::Sleep | Goal::Wake)
    }

    /// The causes that must be gone for a restart to count as done.
    pub fn counted(&self) -> Filter {
        let outdated = matches!(self.goal, Goal::Cure(filter) if filter.outdated);
        Filter { stale: true, outdated }
    }

    /// Where `loop` is told nothing, the the-loop deployment that a session belongs to decides.
    pub fn timing_of(&self, session: &Session) -> Timing {
        let theirs = session.handover.as_ref().map(|handover| &handover.deployment);
        let probe = self.tuning.probe.or_else(|| theirs?.probe);
        Timing {
            probe: Seconds::or(probe, 2),
            is_default: probe.is_none(),
            grace: Seconds::or(self.tuning.grace.or_else(|| theirs?.grace), 5),
        }
    }
}
