//! Which sessions a run is about, and which of those need anything.

use std::collections::{HashMap, HashSet};

use crate::{
    failure::Result,
    model::{Change, Drift, Options, Skip},
    observe::{Observation, Observed},
};

#[derive(Debug, Clone)]
pub enum Selector {
    All,
    Behind(Behind),
    /// An unknown name is a refusal; an unknown work item is only a row.
    Named {
        names: Vec<String>,
        work_items: Vec<String>,
    },
}

/// Which ways of being behind select a session.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Behind {
    pub stale: bool,
    pub outdated: bool,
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
    If(Behind),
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
            Selector::Behind(behind) => Some(Why::If(behind)),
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
    /// Whether its source was read, and whether it has none at all.
    has_source: bool,
    is_sourceless: bool,
    lacks_rule: bool,
    drift: Drift,
    changes: Vec<Change>,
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
            lacks_rule: observed.expected.lacks_rule,
            is_sourceless: observed.session.source.is_none(),
            drift: observed.drift.clone().unwrap_or_default(),
            changes: observed.outdated_by().to_vec(),
            has_finished_roll: intent.is_some() && !is_in_doubt && dispute.is_none(),
            dispute,
            is_in_doubt,
        }
    }

    pub fn wish(&self, why: Why, options: &Options) -> Wish {
        let is_wanted = match why {
            Why::Start => return Wish::Roll,
            Why::Named | Why::All => true,
            Why::If(Behind { stale, outdated }) => {
                self.is_in_doubt
                    || self.dispute.is_some()
                    || (stale && (self.drift.is_stale() || self.lacks_rule))
                    || (outdated && !self.changes.is_empty())
            }
            Why::Unfinished => self.is_in_doubt || self.drift.is_own(),
        };
        let may_keep_env = options.keep_env
            || (self.is_sourceless
                && (self.is_in_doubt || (options.outdated && !self.changes.is_empty())));
        if !is_wanted {
            Wish::Leave
        } else if !self.is_running && !self.is_in_doubt {
            Wish::Skip(self.dispute.clone().unwrap_or(Skip::NotRunning))
        } else if self.lacks_rule {
            Wish::Skip(Skip::UnknownRule)
        } else if let Some(skip) = self.futility(why, options) {
            Wish::Skip(skip)
        } else if self.has_source || may_keep_env {
            Wish::Roll
        } else {
            Wish::Skip(Skip::NoSource)
        }
    }

    /// Why a restart would cure nothing that it was selected for.
    fn futility(&self, why: Why, options: &Options) -> Option<Skip> {
        let Why::If(Behind { stale, outdated }) = why else { return None };
        let (drift, changes) =
            (Some(&self.drift).filter(|_| stale), if outdated { &self.changes[..] } else { &[] });
        let daemon =
            drift.and_then(Drift::daemon).or_else(|| changes.iter().find_map(Change::daemon));
        let helps = self.is_in_doubt
            || drift.is_some_and(Drift::is_own)
            || changes.iter().any(|change| change.daemon().is_none())
            || (daemon.is_some() && options.refresh_daemons);
        daemon
            .map(Skip::OnlyDaemon)
            .or_else(|| drift?.ignored().cloned().map(Skip::ValueIgnored))
            .filter(|_| !helps)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Cause, Ignored};

    const STALE: Why = Why::If(Behind { stale: true, outdated: false });
    const OUTDATED: Why = Why::If(Behind { stale: false, outdated: true });

    #[test]
    fn stale_and_outdated_each_select_their_own_and_only_where_a_restart_helps() {
        let changed = |change| Standing { changes: vec![change], ..running(&[]) };
        let upgraded = changed(Change::Program { old: None, new: None });
        let ignored = Ignored::Overridden { name: "TOKEN".into(), file: "settings.json".into() };
        let options = Options { outdated: true, ..Options::default() };
        let table = [
            (upgraded.clone(), STALE, Wish::Leave),
            (upgraded.clone(), OUTDATED, Wish::Roll),
            (running(&[Cause::Environment(vec!["TOKEN".into()])]), OUTDATED, Wish::Leave),
            (
                Standing { has_source: false, is_sourceless: true, ..upgraded.clone() },
                OUTDATED,
                Wish::Roll,
            ),
            (Standing { has_source: false, ..upgraded }, OUTDATED, Wish::Skip(Skip::NoSource)),
            (changed(Change::Login { daemon: Some(7) }), OUTDATED, Wish::Skip(Skip::OnlyDaemon(7))),
            (
                running(&[Cause::Ignored(ignored.clone())]),
                STALE,
                Wish::Skip(Skip::ValueIgnored(ignored)),
            ),
        ];
        for (row, (standing, why, wish)) in table.into_iter().enumerate() {
            assert_eq!(standing.wish(why, &options), wish, "row {row}");
        }
    }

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
            (running(&[]), STALE, Wish::Leave),
            (running(&own), STALE, Wish::Roll),
            (running(&daemon), STALE, Wish::Skip(Skip::OnlyDaemon(7))),
            (running(&daemon), Why::Named, Wish::Roll),
            (running(&daemon), Why::Unfinished, Wish::Leave),
            (Standing { has_source: false, ..running(&[]) }, Why::All, Wish::Skip(Skip::NoSource)),
            (Standing { is_in_doubt: true, ..running(&[]) }, STALE, Wish::Roll),
            (Standing { is_in_doubt: true, ..down.clone() }, Why::Unfinished, Wish::Roll),
            (down.clone(), STALE, Wish::Leave),
            (down.clone(), Why::All, Wish::Skip(Skip::NotRunning)),
            (down, Why::Start, Wish::Roll),
            (disputed, STALE, Wish::Skip(Skip::AmbiguousPane)),
        ];
        for (row, (standing, why, wish)) in table.into_iter().enumerate() {
            assert_eq!(standing.wish(why, &Options::default()), wish, "row {row}");
        }
        let refreshing = Options { refresh_daemons: true, ..Options::default() };
        assert_eq!(running(&daemon).wish(STALE, &refreshing), Wish::Roll);
    }
}
