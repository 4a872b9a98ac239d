//! Everyone on one server, as one look found them. It is whole when it is returned, and never changes.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ops::Deref,
};

use super::{
    Observed, Retired,
    find::roster::Setting,
    values::{Basis, Sources},
};
use crate::{
    argv::is_interactive_shell,
    env::Source,
    failure::{Failure, Result},
    model::{Laggard, Pick, Tally},
    process::Process,
    tmux::environments::Inherited,
};

/// A source may declare these for its agents while the operator's panes rightly have others.
const OPERATORS_OWN: [&str; 10] =
    ["PATH", "HOME", "SHELL", "USER", "LOGNAME", "LANG", "TERM", "PWD", "EDITOR", "DISPLAY"];

pub struct Fleet {
    pub(super) setting: Setting,
    /// Sessions, and then found agents.
    pub(super) agents: Vec<Observed>,
    pub(super) sources: Sources,
    pub retired: Retired,
}

impl Deref for Fleet {
    type Target = Setting;

    fn deref(&self) -> &Setting {
        &self.setting
    }
}

impl Fleet {
    pub fn everyone(&self) -> impl Iterator<Item = &Observed> + Clone {
        self.agents.iter()
    }

    /// Those that have a record, or are about to get one.
    pub fn sessions(&self) -> impl Iterator<Item = &Observed> + Clone {
        self.everyone().filter(|observed| !observed.is_found())
    }

    pub fn found(&self) -> impl Iterator<Item = &Observed> + Clone {
        self.everyone().filter(|observed| observed.is_found())
    }

    pub fn picked(&self) -> impl Iterator<Item = &Observed> + Clone {
        self.sessions().filter(|observed| observed.is_picked())
    }

    pub fn get(&self, name: &str) -> Option<&Observed> {
        self.sessions().find(|observed| observed.name() == name)
    }

    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    /// What could not be read, or was read with a doubt.
    pub fn warnings(&self) -> Vec<String> {
        [
            &self.damaged[..],
            &self.unregistered,
            &self.sources.warnings(),
            self.stored_values.clone().err().as_slice(),
        ]
        .concat()
    }

    /// What the agents' files could not tell, with its cure.
    pub fn doubts(&self) -> Vec<String> {
        let doubt = |observed: &Observed| {
            let (file, (_, harness)) =
                observed.files.doubtful_login.as_ref().zip(observed.agent())?;
            let (file, cure) = (
                file.display(),
                [&harness.programs[..1], &harness.daemon.restart].concat().join(" "),
            );
            Some(format!(
                "{file} was rewritten before loop first saw it, so a change of account would not show; if you made one, run `{cure}`"
            ))
        };
        BTreeSet::from_iter(self.everyone().filter_map(doubt)).into_iter().collect()
    }

    /// A warning, if some sessions keep another source than the one that was given for all.
    pub fn apart_from(&self, given: Option<&Source>) -> Option<String> {
        let is_apart = |it: &&Observed| {
            !it.session.record.follows_default() && it.session.own_source.as_ref() != given
        };
        let (given, names) =
            (given?, Vec::from_iter(self.picked().filter(is_apart).map(|it| it.name())).join(", "));
        (!names.is_empty()).then(|| format!("these have a source of their own, and are not compared with {given}: {names}; to change that, adopt each again with it"))
    }

    /// A broken source or record costs only its own agents. This refuses if those are all that are `due`.
    pub fn require_some<'a>(
        &self,
        due: impl Iterator<Item = &'a Observed>,
        pick: &Pick,
    ) -> Result<()> {
        let failure = |it: &Observed| {
            if let Basis::Unusable(failure) = &it.expected.basis {
                Some(failure.clone())
            } else {
                None
            }
        };
        let Some(failures) = due.map(failure).collect::<Option<Vec<_>>>() else { return Ok(()) };
        let damaged =
            self.damaged.first().filter(|_| pick.is_everyone() && self.sessions().next().is_none());
        let damaged = damaged.map(|cause| Failure::refusal(cause, "nothing was touched"));
        failures.into_iter().chain(damaged).next().map_or(Ok(()), Err)
    }

    /// For each agent whose conversation another has open too, the other's pid. They write to one transcript.
    pub fn twins(&self) -> HashMap<&str, i32> {
        let mut by_conversation = HashMap::<_, Vec<_>>::new();
        // One that must be asked may long have left the conversation that it is known by.
        for observed in self
            .everyone()
            .filter(|it| it.agent().is_some_and(|(_, harness)| harness.ask.is_none()))
        {
            if let (Some(Ok(id)), Some((agent, harness))) =
                (observed.conversation(), observed.as_agent())
            {
                by_conversation
                    .entry((id, harness.home(&agent)))
                    .or_default()
                    .push((observed.name(), agent.processes[0].pid));
            }
        }
        let shared = by_conversation.values().filter(|all| all.len() > 1);
        shared
            .flat_map(|all| (0..all.len()).map(|at| (all[at].0, all[(at + 1) % all.len()].1)))
            .collect()
    }

    /// Whether some source declares its name, and none gives its value.
    pub fn is_unlike_sources(&self, it: &Inherited) -> bool {
        let read = self.sources.iter().filter_map(|(_, result)| result.as_ref().ok());
        let declared: Vec<_> = read.filter_map(|declared| declared.values.get(&it.name)).collect();
        !declared.is_empty()
            && !OPERATORS_OWN.contains(&&*it.name)
            && !declared.iter().any(|value| value.is_unresolved() || it.is(value))
    }

    /// Whether it is a retired secret, or any value that an agent holds and no source gives any more.
    pub fn is_retired(&self, it: &Inherited) -> bool {
        let is_dropped_by = |observed: &Observed| {
            observed.held().and_then(|held| held.get(&it.name)).is_some_and(|value| it.is(value))
                && observed.expected.covers(&it.name)
                && observed.behind.retired().contains(&&*it.name)
        };
        let is_undeclared = || {
            self.sources.iter().flat_map(|(_, it)| it).all(|all| all.values.get(&it.name).is_none())
        };
        !OPERATORS_OWN.contains(&&*it.name)
            && (self.retired.find(it.shown.expose().as_encoded_bytes()).is_some()
                || ((self.is_unlike_sources(it) || is_undeclared())
                    && self.everyone().any(is_dropped_by)))
    }

    /// How many panes' shells would hand a retired value to whatever is typed there next.
    pub fn stale_shells(&self) -> usize {
        let leaders = self
            .scene
            .panes
            .iter()
            .filter_map(|pane| Some(self.scene.table.get(pane.pid?)?.process));
        let shells: HashSet<_> =
            leaders.chain(self.everyone().filter_map(|it| it.running()?.job.shell)).collect();
        let shells = shells
            .into_iter()
            .filter(|it| !self.retired.is_empty() && is_interactive_shell(&it.argv()));
        shells
            .filter_map(Process::environment)
            .filter(|held| !self.retired.holders(held).is_empty())
            .count()
    }

    pub fn tally(&self) -> Tally {
        let count = |test: fn(&&Observed) -> bool| self.everyone().filter(test).count();
        let laggard = |it: &Observed| Laggard {
            name: it.name().to_owned(),
            is_managed: !it.is_found(),
            behind: it.behind.clone(),
        };
        Tally {
            behind: self.everyone().filter(|it| !it.behind.0.is_empty()).map(laggard).collect(),
            keeping: count(|it| {
                it.running().is_some()
                    && it.expected.kept_names().len() > it.expected.withheld.len()
            }),
            elsewhere: Vec::new(),
            shells: 0,
            is_compared: count(|it| it.expected.source().is_some()) > 0,
            unchecked: count(|it| {
                (it.running().is_some() || it.life.dispute().is_some()) && !it.is_compared
            }),
        }
    }
}
