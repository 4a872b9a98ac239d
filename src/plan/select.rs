//! Which sessions a run is about, and which of those need anything.

use std::collections::{HashMap, HashSet};

use crate::{
    failure::Result,
    model::{Drift, Options, Skip},
    observe::{Observation, Observed},
};

#[derive(Debug, Clone)]
pub enum Selector {
    All,
    Stale,
    /// An unknown name is a refusal; an unknown work item is only a row.
    Named {
        names: Vec<String>,
        work_items: Vec<String>,
    },
}

#[derive(Debug, Clone)]
pub struct Selection {
    pub selector: Selector,
    pub except: Vec<String>,
}

/// Why a session is in a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Why {
    Start,
    Named,
    All,
    IfStale,
    /// An earlier roll of it was cut off.
    Unfinished,
}

/// The sessions of a run.
pub struct Choice(HashMap<String, Why>);

impl Choice {
    pub fn of(names: impl IntoIterator<Item = String>, why: Why) -> Self {
        Self(names.into_iter().map(|name| (name, why)).collect())
    }

    pub fn why(&self, observed: &Observed) -> Option<Why> {
        self.0.get(observed.name()).copied()
    }

    pub fn has(&self, observed: &Observed) -> bool {
        self.has_name(observed.name())
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }
}

impl Selection {
    pub fn choose(&self, now: &Observation) -> Result<Choice> {
        // A mistyped `--except` would restart the very session that it was meant to protect.
        let names_of = |names: &[String]| -> Result<HashSet<_>> {
            names.iter().map(|name| now.named(name).map(Observed::name)).collect()
        };
        let (except, mut named) = (names_of(&self.except)?, HashSet::new());
        if let Selector::Named { names, work_items } = &self.selector {
            named = names_of(names)?;
            named.extend(work_items.iter().filter_map(|item| now.get(item)).map(Observed::name));
        }
        let why = |observed: &Observed| match self.selector {
            _ if except.contains(observed.name()) => None,
            Selector::All => Some(Why::All),
            Selector::Stale => Some(Why::IfStale),
            Selector::Named { .. } if named.contains(observed.name()) => Some(Why::Named),
            Selector::Named { .. } => {
                observed.session.record.is_interrupted().then_some(Why::Unfinished)
            }
        };
        let chosen = now
            .sessions
            .iter()
            .filter_map(|observed| Some((observed.name().into(), why(observed)?)));
        Ok(Choice(chosen.collect()))
    }
}

/// As much of a session as says whether it needs anything.
#[derive(Clone, Default)]
pub(super) struct Standing {
    is_running: bool,
    dispute: Option<Skip>,
    has_source: bool,
    drift: Drift,
    /// A roll left it down, or sent its process TERM. That may be about to die, however fresh it is.
    is_in_doubt: bool,
    pub has_finished_roll: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Wish {
    Leave,
    Skip(Skip),
    Roll,
}

impl Standing {
    pub fn of(observed: &Observed) -> Self {
        let (intent, dispute) = (observed.session.intent(), observed.dispute().cloned());
        let is_in_doubt = intent.is_some_and(|intent| match observed.running() {
            Some(running) => intent.stopping.contains(&running.job.root.process),
            None => {
                observed.pane().is_some()
                    && (intent.failed || intent.source.is_some() || !intent.stopping.is_empty())
            }
        });
        Self {
            is_running: observed.running().is_some(),
            has_source: observed.expected.source.is_some(),
            drift: observed.drift.clone().unwrap_or_default(),
            has_finished_roll: intent.is_some() && !is_in_doubt && dispute.is_none(),
            dispute,
            is_in_doubt,
        }
    }

    pub fn wish(&self, why: Why, options: &Options) -> Wish {
        let is_wanted = match why {
            Why::Start => return Wish::Roll,
            Why::Named | Why::All => true,
            Why::IfStale => self.is_in_doubt || self.dispute.is_some() || self.drift.is_stale(),
            Why::Unfinished => self.is_in_doubt || self.drift.is_own(),
        };
        let is_futile = why == Why::IfStale
            && !self.drift.is_own()
            && !self.is_in_doubt
            && !options.refresh_daemons;
        match self.drift.daemon() {
            _ if !is_wanted => Wish::Leave,
            _ if !self.is_running && !self.is_in_doubt => {
                Wish::Skip(self.dispute.clone().unwrap_or(Skip::NotRunning))
            }
            Some(pid) if is_futile => Wish::Skip(Skip::OnlyDaemon(pid)),
            _ if !self.has_source => Wish::Skip(Skip::NoSource),
            _ => Wish::Roll,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Cause;

    fn running(causes: &[Cause]) -> Standing {
        Standing {
            is_running: true,
            has_source: true,
            drift: Drift(causes.into()),
            ..Standing::default()
        }
    }

    #[test]
    fn a_session_rolls_when_it_is_asked_for_and_a_restart_can_help() {
        let names = vec!["TOKEN".to_owned()];
        let (own, daemon) =
            ([Cause::Environment(names.clone())], [Cause::Daemon { pid: 7, names }]);
        let down = Standing { has_source: true, ..Standing::default() };
        let disputed = Standing { dispute: Some(Skip::AmbiguousPane), ..down.clone() };
        let table = [
            (running(&[]), Why::All, Wish::Roll),
            (running(&[]), Why::IfStale, Wish::Leave),
            (running(&own), Why::IfStale, Wish::Roll),
            (running(&daemon), Why::IfStale, Wish::Skip(Skip::OnlyDaemon(7))),
            (running(&daemon), Why::Named, Wish::Roll),
            (running(&daemon), Why::Unfinished, Wish::Leave),
            (Standing { has_source: false, ..running(&[]) }, Why::All, Wish::Skip(Skip::NoSource)),
            (Standing { is_in_doubt: true, ..running(&[]) }, Why::IfStale, Wish::Roll),
            (Standing { is_in_doubt: true, ..down.clone() }, Why::Unfinished, Wish::Roll),
            (down.clone(), Why::IfStale, Wish::Leave),
            (down.clone(), Why::All, Wish::Skip(Skip::NotRunning)),
            (down, Why::Start, Wish::Roll),
            (disputed, Why::IfStale, Wish::Skip(Skip::AmbiguousPane)),
        ];
        for (row, (standing, why, wish)) in table.into_iter().enumerate() {
            assert_eq!(standing.wish(why, &Options::default()), wish, "row {row}");
        }
        let refreshing = Options { refresh_daemons: true, ..Options::default() };
        assert_eq!(running(&daemon).wish(Why::IfStale, &refreshing), Wish::Roll);
    }
}
