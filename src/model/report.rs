//! What a roll tells while it runs, and when it has ended.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::LocalBoxFuture;

use super::{Activity, Behind, Goal, Outcome, Row, Skip};
use crate::{env::Fingerprint, failure::Failure, store::Rule};

/// Hears what a command is doing while it does it.
pub trait Progress {
    fn warn(&self, warning: String);
    /// What is worth knowing, and no cause for worry.
    fn remark(&self, _text: String) {}
    /// Whether to go ahead with these rows.
    fn confirm(&self, _plan: &[Row]) -> LocalBoxFuture<'_, bool> {
        Box::pin(std::future::ready(true))
    }
    /// The sessions that rows will follow for.
    fn expect(&self, _names: &[&str]) {}
    fn phase(&self, _name: &str, _phase: Phase) {}
    /// A later row for the same session replaces an earlier one.
    fn row(&self, _row: &Row) {}

    fn warn_all(&self, warnings: &[String]) {
        warnings.iter().for_each(|warning| self.warn(warning.clone()));
    }
}

/// What a session in a roll is going through.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Busy(Activity),
    Stopping,
    Starting,
    Probing,
    RollingBack,
}

/// An agent that is behind.
#[derive(Debug)]
pub struct Laggard {
    pub name: String,
    pub is_managed: bool,
    pub behind: Behind,
}

/// How the whole fleet stands after a roll.
#[derive(Debug, Default)]
pub struct Tally {
    pub behind: Vec<Laggard>,
    /// How many keep a value of their project's own.
    pub keeping: usize,
    /// Whether any was compared with a source at all.
    pub is_compared: bool,
    /// Sessions and found agents whose source or environment was not read.
    pub unchecked: usize,
    /// How many shells in panes hold a retired value.
    pub shells: usize,
    pub elsewhere: Vec<Elsewhere>,
}

/// Another tmux server on which something is, or may be, to be done.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Elsewhere {
    pub name: String,
    /// How many of its agents are behind. `None` if it did not answer.
    pub behind: Option<usize>,
}

#[derive(Default)]
pub struct Report {
    pub rows: Vec<Row>,
    pub removed: BTreeSet<String>,
    pub fingerprints: BTreeMap<String, Fingerprint>,
    /// Why each group that halted did.
    pub halts: Vec<String>,
    /// The harnesses whose new program did not come up.
    pub broken_programs: Vec<String>,
    /// What stopped the whole roll part way.
    pub failure: Option<Failure>,
    /// Whether an agent that was to be current by now is not, or a record could not be read.
    pub is_incomplete: bool,
    pub tally: Tally,
    /// The rule of the-loop that was applied.
    pub rule: Option<Rule>,
}

impl Report {
    /// Adds a run on another server.
    pub fn add(&mut self, other: Self) {
        let (own, tally) = (&mut self.tally, other.tally);
        own.behind.extend(tally.behind);
        (own.keeping, own.unchecked) =
            (own.keeping + tally.keeping, own.unchecked + tally.unchecked);
        own.shells += tally.shells;
        own.is_compared |= tally.is_compared;
        self.rows.extend(other.rows);
        self.removed.extend(other.removed);
        self.fingerprints.extend(other.fingerprints);
        self.failure = self.failure.take().or(other.failure);
        self.is_incomplete |= other.is_incomplete;
    }

    /// The one rule for exit codes 0 and 1. What stops every agent is a refusal, before any report.
    pub fn is_success(&self, goal: Goal) -> bool {
        let is_bad = |row: &Row| match &row.why.skip {
            None => matches!(row.outcome, Outcome::Failed | Outcome::Stale | Outcome::Waiting),
            Some(_) if row.is_named => true,
            Some(Skip::NotRunning | Skip::Unregistered) => false,
            Some(
                Skip::Busy(_)
                | Skip::TextArriving
                | Skip::Halted(_)
                | Skip::NoRecord(_)
                | Skip::SourceUnusable(_)
                | Skip::KeyRejected(_)
                | Skip::UnknownRule,
            ) => true,
            // the-loop takes a skip for a success where nothing was asked but a restart.
            Some(_) => goal != Goal::Restart,
        };
        self.failure.is_none() && !self.is_incomplete && !self.rows.iter().any(is_bad)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Filter;

    #[test]
    fn a_skip_fails_the_run_if_the_agent_was_named_or_is_left_short_of_the_goal() {
        let skipped = |skip| Row::default().skipped(skip);
        let ended = |outcome| Row { outcome, ..Row::default() };
        // Whether it succeeds: named, under `--all`, under `--stale`, and under `start --all`.
        for (row, succeeds) in [
            (ended(Outcome::Restarted), [true; 4]),
            (ended(Outcome::Unverified), [true; 4]),
            (ended(Outcome::Waiting), [false; 4]),
            (ended(Outcome::Stale), [false; 4]),
            (ended(Outcome::Failed), [false; 4]),
            (skipped(Skip::NotRunning), [false, true, true, true]),
            (skipped(Skip::Redirected), [false, true, false, false]),
            (skipped(Skip::Busy(Activity::Working)), [false; 4]),
            (skipped(Skip::SourceUnusable(String::new())), [false; 4]),
        ] {
            let goals = [
                (true, Goal::Restart),
                (false, Goal::Restart),
                (false, Goal::Cure(Filter::STALE)),
                (false, Goal::Start),
            ];
            let report = |is_named| Report {
                rows: vec![Row { is_named, ..row.clone() }],
                ..Report::default()
            };
            assert_eq!(
                goals.map(|(is_named, goal)| report(is_named).is_success(goal)),
                succeeds,
                "{row:?}"
            );
        }
        assert!(!Report { is_incomplete: true, ..Report::default() }.is_success(Goal::Start));
    }
}
