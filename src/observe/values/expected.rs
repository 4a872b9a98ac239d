//! What a session's environment should be, and how a process differs from that.

use std::collections::BTreeSet;

use super::{Holder, Sources, handed_before, kept::NAMES_VARIABLE, project};
use crate::{
    env::{Environment, Fingerprint, RESERVED, Secret, Source},
    failure::Failure,
    model::{Difference, Session, Skip},
    observe::find::SESSION_VARIABLE,
    secrecy,
    store::{Keeper, Kept},
};

/// What a session's values are known from.
#[derive(Debug, Clone, Default)]
pub enum Basis {
    #[default]
    NoSource,
    NotRead,
    Unusable(Failure),
    /// Its source was read, and set aside because the-loop's rule is not known.
    UnknownRule,
    Read(Source),
}

#[derive(Clone, Default)]
pub struct Expected {
    pub basis: Basis,
    /// What it must hold.
    pub values: Environment,
    /// What it must not hold.
    pub absent: BTreeSet<String>,
    /// The names that count as handed over afterwards.
    pub handed: Vec<String>,
    /// The names whose value is its project's own, and not the source's.
    pub kept: Kept,
    /// Those that would be, but for a switch.
    pub overlaid: Kept,
    /// The declared names among those that it is to stay without.
    pub withheld: BTreeSet<String>,
    /// What `loop` itself sets, which never counts as drift.
    pub ours: Environment,
}

impl Expected {
    pub fn new(session: &Session, sources: &Sources, holder: &Holder) -> Self {
        let is_guess = |values| {
            session.handover.iter().any(|it| it.is_a_guess(values, session.registration.is_some()))
        };
        let (basis, declared) = match session.source.as_ref().map(|it| (it, sources.get(it))) {
            None => (Basis::NoSource, None),
            Some((_, None)) => (Basis::NotRead, None),
            Some((_, Some(Err(failure)))) => (Basis::Unusable(failure.clone()), None),
            Some((_, Some(Ok(declared)))) if is_guess(&declared.values) => {
                (Basis::UnknownRule, None)
            }
            Some((source, Some(Ok(declared)))) => (Basis::Read(source.clone()), Some(declared)),
        };
        let (held, mut kept) = (holder.held, holder.kept(session, sources));
        let switched = session.switch.as_ref().and_then(|switch| sources.declared(switch));
        let is_switched = |name: &String| switched.is_some_and(|it| it.values.get(name).is_some());
        let overlaid = kept
            .extract_if(.., |name, _| is_switched(name))
            .filter(|(_, keeper)| *keeper != Keeper::Hand)
            .collect();
        let (mut values, mut absent) = match (declared, session.passthrough()) {
            (Some(declared), Some(rule)) => rule.apply(&declared.values, session.work_item()),
            (Some(declared), None) => (declared.values.clone(), BTreeSet::new()),
            (None, _) => Default::default(),
        };
        let mut handed: Vec<_> = values.names().map(String::from).collect();
        let is_gone =
            |name: &String| values.get(name).is_none() && !RESERVED.contains(&name.as_str());
        for name in handed_before(session, held).into_iter().filter(is_gone) {
            // A line that was skipped may be this very name, mistyped.
            let is_deleted = declared.is_some_and(|declared| declared.is_complete())
                && !session.passthrough().is_some_and(|rule| rule.leaves_alone(&name));
            if is_deleted {
                absent.insert(name);
            } else if !absent.contains(&name) {
                handed.push(name);
            }
        }
        let mut withheld = BTreeSet::new();
        for (name, keeper) in &kept {
            handed.retain(|handed| handed != name);
            absent.remove(name);
            let was_declared = values.get(name).is_some();
            values.remove(name);
            match holder.value(session, sources, name, *keeper) {
                _ if !was_declared => {}
                Some(value) => drop(values.set(name, value)),
                None if matches!(keeper, Keeper::Hand | Keeper::Dotenv) => {}
                None => drop(withheld.insert(name.clone())),
            }
        }
        let mut ours: Environment =
            [(SESSION_VARIABLE, session.name()), (NAMES_VARIABLE, &handed.join(","))]
                .into_iter()
                .collect();
        if let Some((handover, registration)) =
            session.handover.as_ref().zip(session.registration.as_ref())
        {
            handover.variables(registration).for_each(|(name, value)| drop(ours.set(name, value)));
        }
        for (name, value) in &session.record.unswitched {
            absent.remove(name).then(|| ours.set(name, Secret::new(value)));
        }
        let is_covered = |name: &str| {
            values.get(name).is_some() || absent.contains(name) || withheld.contains(name)
        };
        let diff = held.and_then(|held| project::cleared_diff(held, &values, is_covered));
        for (name, value) in [(project::DIFF, diff), ("PATH", holder.repinned_path(sources))] {
            value.into_iter().for_each(|value| drop(ours.set(name, value)));
        }
        Self { basis, values, absent, handed, kept, overlaid, withheld, ours }
    }

    /// `None` unless it was read.
    pub fn source(&self) -> Option<&Source> {
        if let Basis::Read(source) = &self.basis { Some(source) } else { None }
    }

    /// Why it must not be started, whatever else holds.
    pub fn obstacle(&self) -> Option<Skip> {
        match &self.basis {
            Basis::Unusable(failure) => Some(Skip::SourceUnusable(failure.to_string())),
            Basis::UnknownRule => Some(Skip::UnknownRule),
            Basis::NoSource | Basis::NotRead | Basis::Read(_) => None,
        }
    }

    /// The declared names in which it keeps a value of its own.
    pub fn kept_names(&self) -> Vec<String> {
        self.kept
            .keys()
            .filter(|name| self.values.get(name).is_some() || self.withheld.contains(*name))
            .cloned()
            .collect()
    }

    /// The fingerprints of what the source gives it.
    pub fn fingerprints(&self) -> impl Iterator<Item = (String, Fingerprint)> {
        secrecy::fingerprints(&self.values)
            .into_iter()
            .filter(|(name, _)| !self.kept.contains_key(name))
    }

    /// Whether the source declares this name, or has deleted it.
    pub fn covers(&self, name: &str) -> bool {
        self.values.get(name).is_some() || self.absent.contains(name)
    }

    /// Whoever starts it without its old environment must know every name that is to go, too.
    pub fn names_to_record(&self) -> Vec<String> {
        self.handed.iter().chain(&self.absent).cloned().collect()
    }

    /// The length of our own list of names, as `NAME=value`.
    pub fn names_length(&self) -> usize {
        NAMES_VARIABLE.len() + self.handed.iter().map(|name| 1 + name.len()).sum::<usize>()
    }

    /// The names in which `held` is out of date, in order.
    pub fn stale(&self, held: &Environment) -> Vec<String> {
        let lingering =
            self.absent.iter().map(String::as_str).filter(|name| held.get(name).is_some());
        let mut names: Vec<_> =
            self.values.differing(held).chain(lingering).map(String::from).collect();
        names.sort();
        names
    }

    /// The values in `held` that are no longer wanted. Lacking a name is not among them.
    pub fn retired<'a>(&self, held: &'a Environment) -> Vec<(String, &'a Secret)> {
        self.stale(held)
            .into_iter()
            .filter_map(|name| held.get(&name).map(|value| (name, value)))
            .collect()
    }

    /// `base` less the deleted names, plus the declared ones.
    pub fn declared_over(&self, mut base: Environment) -> Environment {
        self.absent.iter().chain(&self.withheld).for_each(|name| base.remove(name));
        base.overlay(&self.values);
        base
    }

    /// `env` less every name that the source declares or has deleted.
    pub fn without_declared(&self, mut env: Environment) -> Environment {
        self.handed.iter().chain(&self.absent).for_each(|name| env.remove(name));
        env
    }

    /// The environment of the next process. Ours come last, so that nothing redefines them.
    pub fn apply(&self, base: Environment) -> Environment {
        let mut env = self.declared_over(base);
        env.overlay(&self.ours);
        env
    }

    pub fn differences(&self, held: &Environment) -> Vec<Difference> {
        let one = |name: String| {
            let [held, declared] =
                [held, &self.values].map(|env| env.get(&name).map(secrecy::fingerprint));
            Difference { name, held, declared }
        };
        self.stale(held).into_iter().map(one).collect()
    }
}
