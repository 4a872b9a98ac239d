//! One session, as it was found.

use std::{cell::OnceCell, collections::BTreeMap, rc::Rc};

use super::{Changes, Expected, Holder, Observation, Running, Sources, command, sessions};
use crate::{
    env::Environment,
    harness::{Agent, Doubt, Harness, Override},
    model::{Cause, Change, Drift, Ignored, Note, Outcome, Row, Seat, Session, Settings, Skip},
    process::Table,
    store::{Secrets, the_loop::normalise_ref},
    tmux::Pane,
};

pub struct Observed {
    pub session: Session,
    pub whereabouts: Whereabouts,
    /// Whether this run adopts it, or gives it a source, so that its record is yet to be stored.
    pub is_new: bool,
    /// These two are filled in by [`Self::compare`].
    pub expected: Expected,
    /// `None` unless it is running, and both its source and its environment were read.
    pub drift: Option<Drift>,
    /// Where it was asked to start, if not where it would by itself.
    pub wanted_seat: Option<Seat>,
    changes: OnceCell<Changes>,
}

pub enum Whereabouts {
    Absent,
    /// A pane may be its own, but that cannot be relied on, for this reason.
    Disputed(Skip),
    /// It has a pane, which is dead or runs something else.
    Vacant(Rc<Pane>),
    Running(Box<Running>),
}

impl Observed {
    pub fn new(session: Session, whereabouts: Whereabouts) -> Self {
        Self {
            session,
            whereabouts,
            is_new: false,
            expected: Expected::default(),
            drift: None,
            wanted_seat: None,
            changes: OnceCell::new(),
        }
    }

    pub fn name(&self) -> &str {
        self.session.name()
    }

    /// Whether this is its name, its ref in any spelling, or its pane's id.
    pub fn answers_to(&self, name: &str) -> bool {
        self.name() == name
            || (self.session.registration.is_some()
                && self.name().eq_ignore_ascii_case(&normalise_ref(name)))
            || self.pane().is_some_and(|pane| name.parse() == Ok(pane.id))
    }

    pub fn running(&self) -> Option<&Running> {
        if let Whereabouts::Running(running) = &self.whereabouts { Some(running) } else { None }
    }

    /// The agent that it runs: its own, or one inside what was taken for a plain command.
    pub fn agent(&self) -> Option<(&Running, &Harness)> {
        let running = self.running()?;
        let inner = running.inner.as_ref().map(|(inner, harness)| (&**inner, &**harness));
        inner.or(Some(running).zip(self.session.harness.as_deref()))
    }

    /// The environment of its process.
    pub fn held(&self) -> Option<&Environment> {
        self.running()?.env.as_ref()
    }

    pub fn pane(&self) -> Option<&Rc<Pane>> {
        match &self.whereabouts {
            Whereabouts::Vacant(pane) => Some(pane),
            Whereabouts::Running(running) => Some(&running.pane),
            Whereabouts::Absent | Whereabouts::Disputed(_) => None,
        }
    }

    pub fn dispute(&self) -> Option<&Skip> {
        if let Whereabouts::Disputed(skip) = &self.whereabouts { Some(skip) } else { None }
    }

    /// The conversation that it is on now. `None` unless it is a running agent.
    pub fn conversation(&self, now: &Observation) -> Option<Result<String, Doubt>> {
        let (running, harness) = self.running().zip(self.session.harness.as_deref())?;
        let agent = running.agent(&now.table, &running.pane.title);
        Some(running.conversation(&self.session, harness, &agent, &now.conversations))
    }

    /// The tmux session that it is in, or would be given.
    pub fn tmux_target(&self) -> String {
        let own = self.session.tmux_target();
        let elsewhere = self.pane().filter(|pane| !pane.sessions.contains(&own));
        elsewhere.map_or(own, |pane| pane.session().to_owned())
    }

    pub fn holder(&self) -> Holder<'_> {
        let (record, running) = (&self.session.record, self.running());
        Holder {
            folder: running.map_or(record.cwd.as_path(), |running| &running.cwd),
            held: self.held(),
            is_recorded: running.is_none_or(|running| {
                record.process == Some(running.job.root.process)
                    || running.was_launched_as(self.name())
            }),
        }
    }

    /// Goes by the folder that it runs in, which may be another project's than the record says.
    pub fn placed(mut self, settings: &Settings) -> Self {
        if let Whereabouts::Running(running) = &self.whereabouts
            && running.cwd != self.session.record.cwd.as_path()
            && running.cwd.is_dir()
        {
            // A plain command may have changed folder by itself.
            if self.session.harness.is_some() {
                sessions::place(settings, &mut self.session, &running.cwd);
            }
        }
        self
    }

    /// Works out what it should hold, less the names in `unset`, and how it differs from that.
    pub fn compare(&mut self, sources: &Sources, unset: &[String]) {
        self.expected = Expected::new(&self.session, sources, &self.holder());
        self.expected.absent.extend(unset.iter().cloned());
        self.drift = self
            .running()
            .filter(|_| self.expected.source.is_some())
            .and_then(|running| drift(running, &self.expected, self.ignored()));
    }

    fn ignored(&self) -> Vec<Ignored> {
        let Some((running, harness)) = self.agent() else { return Vec::new() };
        ignored_by(harness, &running.agent(&Table::default(), ""), &self.expected)
    }

    /// What has changed since its start. The files are read when this is first asked.
    pub fn read_changes(&self, settings: &Settings, table: &Table) -> &Changes {
        self.changes.get_or_init(|| {
            let Some((running, harness)) = self.agent() else { return Changes::default() };
            let command = command::resolve(table, &self.session, Some(running))
                .ok()
                .filter(|_| self.session.harness.is_some());
            Changes::read(
                settings,
                harness,
                &running.agent(table, ""),
                command.as_ref(),
                &self.session.record.baseline,
            )
        })
    }

    /// `None` unless [`Self::read_changes`] has been asked.
    pub fn changes(&self) -> Option<&Changes> {
        self.changes.get()
    }

    pub fn outdated_by(&self) -> &[Change] {
        self.changes().map_or(&[], |changes| &changes.all)
    }

    pub fn is_outdated(&self) -> bool {
        !self.outdated_by().is_empty()
    }

    /// The code of each way in which it is behind.
    pub fn causes(&self) -> Vec<&'static str> {
        let drift = self.drift.iter().flat_map(|drift| &drift.0).map(Into::into);
        let mut codes: Vec<_> = drift.chain(self.outdated_by().iter().map(Into::into)).collect();
        codes.dedup();
        codes
    }

    pub fn is_stale(&self) -> bool {
        self.drift.as_ref().is_some_and(Drift::is_stale)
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
            |name| self.expected.covers(name),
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
    pub fn overrides(&self, now: &Observation) -> Vec<Note> {
        let all = self
            .agent()
            .map(|(running, harness)| harness.overrides(&running.agent(&now.table, "")));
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
            stale: self.drift.as_ref().map(Drift::names).unwrap_or_default(),
            causes: self.causes(),
            kept: self.expected.kept_names(),
            outcome,
            ..Row::default()
        }
    }

    pub fn skipped(&self, skip: Skip) -> Row {
        self.row(Outcome::Skipped).skipped(skip)
    }
}

/// The declared values that an agent would not use, even if it held them.
pub fn ignored_by(harness: &Harness, agent: &Agent, expected: &Expected) -> Vec<Ignored> {
    let winners: BTreeMap<_, _> =
        harness.overrides(agent).into_iter().map(|set| (set.name.clone(), set)).collect();
    let differing = winners.into_values().filter(|set| {
        expected.covers(&set.name) && expected.values.get(&set.name) != Some(&set.value)
    });
    let refused = harness
        .hooks
        .refused_key(agent)
        .filter(|(name, _)| expected.values.get(name) == agent.env.get(name));
    (differing.map(|Override { name, file, .. }| Ignored::Overridden { name, file }))
        .chain(refused.map(|(name, file)| Ignored::Refused { name: name.into(), file }))
        .collect()
}

/// `None` where its environment cannot be read.
fn drift(running: &Running, expected: &Expected, ignored: Vec<Ignored>) -> Option<Drift> {
    let mut own = expected.stale(running.env.as_ref()?);
    if let Some(held) =
        own.is_empty().then(|| expected.stale_among(&running.processes[1..])).flatten()
    {
        own = expected.stale(&held);
    }
    let daemon = running.daemon.as_ref().and_then(|daemon| {
        let names = expected.stale(&daemon.process.environment()?);
        (!names.is_empty()).then_some(Cause::Daemon { pid: daemon.process.pid, names })
    });
    own.retain(|name| !ignored.iter().any(|ignored| ignored.name() == name));
    let own = (!own.is_empty()).then_some(Cause::Environment(own));
    Some(Drift(
        own.into_iter().chain(ignored.into_iter().map(Cause::Ignored)).chain(daemon).collect(),
    ))
}
