//! What a roll tells while it runs, and when it has ended.

use std::collections::{BTreeMap, BTreeSet};

use super::{Activity, Outcome, Row, Skip};
use crate::{env::Fingerprint, failure::Failure};

/// Hears what a command is doing while it does it.
pub trait Progress {
    fn warn(&self, warning: String);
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

/// How the whole fleet stands after a roll.
#[derive(Debug, Default)]
pub struct Tally {
    /// The sessions that hold a retired value.
    pub stale: Vec<String>,
    /// How many found agents do.
    pub found_stale: usize,
    /// The sessions whose program, login or settings have changed, and how many found agents' have.
    pub outdated: Vec<String>,
    pub found_outdated: usize,
    /// How many keep a value of their project's own.
    pub keeping: usize,
    /// Whether any was compared with a source at all.
    pub is_compared: bool,
    /// Sessions and found agents whose source or environment was not read.
    pub unchecked: usize,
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
    /// Whether being left stale, or left down, is itself a failure.
    pub must_finish: bool,
    /// The sessions that were to be current by now, and are not.
    pub behind: Vec<String>,
    pub tally: Tally,
}

impl Report {
    pub fn is_success(&self) -> bool {
        let is_bad = |row: &Row| match &row.why.skip {
            Some(
                Skip::Busy(_)
                | Skip::TextArriving
                | Skip::Halted(_)
                | Skip::NoRecord(_)
                | Skip::UnknownRule,
            ) => true,
            Some(Skip::NotRunning | Skip::Unregistered) => false,
            Some(_) => self.must_finish,
            None => matches!(row.outcome, Outcome::Failed | Outcome::Stale | Outcome::Waiting),
        };
        self.failure.is_none() && self.behind.is_empty() && !self.rows.iter().any(is_bad)
    }
}
