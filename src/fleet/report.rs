//! What a roll did. The JSON keys are a promise to users.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{plan::Skip, survey::Seen};
use crate::{control::PaneId, env::Fingerprint, failure::Failure};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub enum Outcome {
    Restarted,
    WouldRestart,
    Stopped,
    Unverified,
    Waiting,
    Stale,
    Failed,
    Skipped,
}

impl From<Outcome> for &str {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Restarted => "restarted",
            Outcome::WouldRestart => "would-restart",
            Outcome::Stopped => "stopped",
            Outcome::Unverified => "unverified",
            Outcome::Waiting => "waiting",
            Outcome::Stale => "stale",
            Outcome::Failed => "failed",
            Outcome::Skipped => "skipped",
        }
    }
}

/// What a session in a roll is going through.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Busy,
    Stopping,
    Starting,
    Probing,
    RollingBack,
}

#[derive(Debug, Clone, Serialize)]
pub struct Leftover {
    pub pid: i32,
    pub name: String,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    #[serde(rename = "ref")]
    pub name: String,
    pub tmux_target: String,
    pub outcome: Outcome,
    pub detail: String,
    /// The names in which its process, as it is now, is out of date.
    pub stale: Vec<String>,
    pub pane: Option<PaneId>,
    pub pid: Option<i32>,
    pub previous_pid: Option<i32>,
    pub rolled_back: bool,
    pub leftovers: Vec<Leftover>,
    #[serde(skip)]
    pub skip: Option<Skip>,
    #[serde(skip)]
    pub has_stale_daemon: bool,
    /// It failed, and something that was not looked at runs in its place.
    #[serde(skip)]
    pub may_be_running: bool,
}

impl Row {
    pub fn unknown(name: &str) -> Self {
        let row = Self {
            name: name.to_owned(),
            tmux_target: String::new(),
            outcome: Outcome::Skipped,
            detail: String::new(),
            stale: Vec::new(),
            pane: None,
            pid: None,
            previous_pid: None,
            rolled_back: false,
            leftovers: Vec::new(),
            skip: None,
            has_stale_daemon: false,
            may_be_running: false,
        };
        row.skipped(Skip::Unregistered)
    }

    /// The session as the survey found it.
    pub(super) fn of(seen: &Seen, outcome: Outcome) -> Self {
        Self {
            tmux_target: seen.tmux_target(),
            pane: seen.pane().map(|pane| pane.id),
            pid: seen.running().map(|running| running.main.pid()),
            outcome,
            detail: String::new(),
            skip: None,
            ..Self::unknown(seen.name())
        }
    }

    pub(super) fn skipped(self, skip: Skip) -> Self {
        let is_gone = skip == Skip::NotRunning;
        let (pid, stale) = if is_gone { (None, Vec::new()) } else { (self.pid, self.stale) };
        Self {
            outcome: Outcome::Skipped,
            detail: skip.to_string(),
            skip: Some(skip),
            pid,
            stale,
            ..self
        }
    }

    pub(super) fn note(&mut self, note: impl AsRef<str>) {
        if !self.detail.is_empty() {
            self.detail.push_str("; ");
        }
        self.detail.push_str(note.as_ref());
    }
}

#[derive(Debug, Default)]
pub struct Report {
    pub rows: Vec<Row>,
    pub removed: BTreeSet<String>,
    pub fingerprints: BTreeMap<String, Fingerprint>,
    /// Why each group that halted did.
    pub halts: Vec<String>,
    /// What stopped the whole roll part way.
    pub failure: Option<Failure>,
    /// Whether being left stale, or left down, is itself a failure.
    pub must_finish: bool,
    /// Running sessions that are still stale, in this roll or not.
    pub still_stale: usize,
    /// Running sessions whose source or environment was not read.
    pub unchecked: usize,
}

impl Report {
    pub fn is_success(&self) -> bool {
        let is_unfinished = |row: &Row| match &row.skip {
            Some(Skip::Busy | Skip::Halted(_) | Skip::NoRecord(_)) => true,
            Some(Skip::NotRunning | Skip::Unregistered) | None => false,
            Some(_) => self.must_finish,
        };
        let is_bad = |row: &Row| {
            matches!(row.outcome, Outcome::Failed | Outcome::Stale | Outcome::Waiting)
                || is_unfinished(row)
        };
        self.failure.is_none() && !self.rows.iter().any(is_bad)
    }
}
