//! One agent, with what it should hold and how it is behind.

use std::{ops::Deref, rc::Rc};

use super::{
    Retired,
    behind::{StartFiles, stale_causes},
    find::{Located, Running},
    values::{Basis, Expected},
};
use crate::{
    env::{Environment, Secret},
    harness::Override,
    model::{Behind, Cause, Note, Outcome, Picked, Row, Seat, Skip},
    secrecy::is_path,
    store::Secrets,
};

/// Values that are no secret, and that the path of a program may well hold.
const PLAIN_NAMES: [&str; 4] = ["USER", "LOGNAME", "HOSTNAME", "LOOP_SESSION"];

#[derive(Clone)]
pub struct Observed {
    pub(super) located: Located,
    pub expected: Expected,
    pub behind: Behind,
    /// Whether it runs, and both its source and its environment were read.
    pub is_compared: bool,
    pub files: Rc<StartFiles>,
    /// Where it was asked to start, if not where it would by itself.
    pub wanted_seat: Option<Seat>,
}

impl Deref for Observed {
    type Target = Located;

    fn deref(&self) -> &Located {
        &self.located
    }
}

impl Observed {
    pub(super) fn new(
        located: Located,
        files: StartFiles,
        expected: Expected,
        retired: &Retired,
    ) -> Self {
        let held = located.held().filter(|_| expected.source().is_some());
        let stale = held.map(|held| stale_causes(&expected, retired, held, located.as_agent()));
        let is_compared = stale.is_some();
        let mut behind = Behind([stale.unwrap_or_default(), files.causes.clone()].concat());
        if expected.ours.get("PATH").is_some() && !behind.has_program() {
            behind.0.push(Cause::Program { old: None, new: None });
        }
        Self { located, expected, behind, is_compared, files: files.into(), wanted_seat: None }
    }

    /// Whether it has a source, and yet nothing says which of its values are declared.
    pub fn is_blind(&self) -> bool {
        !matches!(self.expected.basis, Basis::NoSource | Basis::Read(_))
    }

    /// What must not be stored with it. Its shell may hold a value that it was given only as an
    /// argument.
    pub fn secrets(&self, more: Option<&Environment>) -> Secrets {
        let root = self.running().and_then(Running::root_environment);
        let shell = self.running().and_then(|running| running.job.shell?.environment());
        let holders =
            [Some(&self.expected.values), self.held(), root.as_ref(), shell.as_ref(), more];
        Secrets::new(
            holders.into_iter().flatten(),
            |name, value: &Secret| {
                let may_be_declared =
                    || !PLAIN_NAMES.contains(&name) && !is_path(&value.expose().to_string_lossy());
                self.expected.covers(name) || (self.is_blind() && may_be_declared())
            },
            &self.session.record.withheld,
        )
    }

    /// A warning, if it came back by itself from a killed roll without what had been set by hand.
    pub fn loss_in_killed_roll(&self) -> Option<String> {
        let (record, running) = (&self.session.record, self.running()?);
        let is_successor = record.process != Some(running.job.root.process)
            && running.was_launched_as(self.name());
        let lost = record.lacking_in(self.held().filter(|_| is_successor)?);
        (!lost.is_empty())
            .then(|| format!("{} came back by itself, and {}", self.name(), Note::Lost(lost)))
    }

    /// A note for each name that the agent's own settings set too, so far to the declared value.
    pub fn overrides(&self) -> Vec<Note> {
        let all = self.as_agent().map(|(agent, harness)| harness.overrides(&agent));
        let same = all
            .into_iter()
            .flatten()
            .filter(|set| self.expected.values.get(&set.name) == Some(&set.value));
        same.map(|Override { name, file, .. }| Note::Overridden { name, file }).collect()
    }

    /// Its row, before anything is done to it.
    pub fn row(&self, outcome: Outcome) -> Row {
        Row {
            name: self.name().to_owned(),
            tmux_target: self.tmux_target(),
            pane: self.pane().map(|pane| pane.id),
            pid: self.running().map(|running| running.main.pid()),
            stale: self.behind.names(),
            causes: self.behind.codes(),
            kept: self.expected.kept_names(),
            outcome,
            is_named: self.picked == Picked::ByName,
            ..Row::default()
        }
    }

    pub fn skipped(&self, skip: Skip) -> Row {
        self.row(Outcome::Skipped).skipped(skip)
    }
}
