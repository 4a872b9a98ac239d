//! What became of one session. The JSON keys are a promise to users.

use serde::{Serialize, Serializer};

use super::{Note, Skip, Trouble};
use crate::control::PaneId;

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr,
)]
#[serde(into = "&str")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    Restarted,
    WouldRestart,
    Asleep,
    Stopped,
    Unverified,
    Waiting,
    Stale,
    Failed,
    #[default]
    Skipped,
}

#[derive(Debug, Clone, Serialize)]
pub struct Leftover {
    pub pid: i32,
    pub name: String,
}

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    #[serde(rename = "ref")]
    pub name: String,
    pub tmux_target: String,
    pub outcome: Outcome,
    #[serde(flatten)]
    pub why: Account,
    /// The names in which its process, as it is now, is out of date.
    pub stale: Vec<String>,
    /// Why it was out of date before the run.
    pub causes: Vec<&'static str>,
    /// The declared names in which it keeps a value of its project's own.
    pub kept: Vec<String>,
    pub pane: Option<PaneId>,
    pub pid: Option<i32>,
    pub previous_pid: Option<i32>,
    pub rolled_back: bool,
    pub leftovers: Vec<Leftover>,
    /// Whether the operator asked for it by name.
    #[serde(skip)]
    pub is_named: bool,
    /// The bytes that its sleep has freed.
    #[serde(skip)]
    pub freed: u64,
}

/// A row's `reason` and `detail`.
#[derive(Debug, Clone, Default)]
pub struct Account {
    pub skip: Option<Skip>,
    pub trouble: Option<Trouble>,
    pub notes: Vec<Note>,
}

impl Account {
    pub fn detail(&self) -> String {
        let reason = self
            .skip
            .iter()
            .map(Skip::to_string)
            .chain(self.trouble.iter().map(Trouble::to_string));
        reason.chain(self.notes.iter().map(Note::to_string)).collect::<Vec<_>>().join("; ")
    }
}

impl Serialize for Account {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let reason = self.skip.as_ref().map(Skip::code).or(self.trouble.as_ref().map(Into::into));
        serializer.collect_map([("reason", reason), ("detail", Some(&self.detail()))])
    }
}

impl Row {
    pub fn skipped(mut self, skip: Skip) -> Self {
        if skip == Skip::NotRunning {
            (self.pid, self.stale) = (None, Vec::new());
        }
        Self {
            outcome: Outcome::Skipped,
            why: Account { skip: Some(skip), ..Account::default() },
            ..self
        }
    }

    pub fn end_in(&mut self, outcome: Outcome, trouble: Trouble) {
        (self.outcome, self.why.trouble) = (outcome, Some(trouble));
    }

    pub fn note(&mut self, note: Note) {
        self.why.notes.push(note);
    }
}
