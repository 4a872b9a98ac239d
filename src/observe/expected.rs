//! What a session's environment should be, and how a process differs from that.

use std::collections::BTreeSet;

use super::{Holder, Sources};
use crate::{
    env::{Environment, Fingerprint, RESERVED, Secret, Source, is_name},
    model::Session,
    process::Process,
    secrecy,
    store::record::Kept,
};

pub const SESSION_VARIABLE: &str = "LOOP_SESSION";
/// Lists the names handed over, which is how one that is later deleted from the source is known.
const NAMES_VARIABLE: &str = "LOOP_ENV_NAMES";

#[derive(Clone, Default)]
pub struct Expected {
    /// `None` where the session has no source, or that was not read.
    pub source: Option<Source>,
    /// What it must hold.
    pub values: Environment,
    /// What it must not hold.
    pub absent: BTreeSet<String>,
    /// The names that count as handed over afterwards.
    pub handed: Vec<String>,
    /// The names whose value is its project's own, and not the source's.
    pub kept: Kept,
    /// Whether its source was read, and set aside because the-loop's rule is not known.
    pub lacks_rule: bool,
    /// Our own names, which never count as drift.
    pub ours: Environment,
}

/// The names that a process was handed by `loop`, or else those in its record.
pub fn handed_before(session: &Session, held: Option<&Environment>) -> Vec<String> {
    // A shell that was itself launched by `loop` passes its list on to whatever is typed into it.
    let own = held.filter(|held| {
        held.get(SESSION_VARIABLE).is_some_and(|name| name.expose() == session.name())
    });
    match own.and_then(|held| held.get(NAMES_VARIABLE)?.expose().to_str()) {
        Some(list) => list.split(',').filter(|name| is_name(name)).map(String::from).collect(),
        None => session.record.names.clone(),
    }
}

impl Expected {
    pub fn new(session: &Session, sources: &Sources, holder: &Holder) -> Self {
        let declared =
            session.source.as_ref().and_then(|source| Some((source, sources.declared(source)?)));
        let lacks_rule = declared.is_some_and(|(_, declared)| session.lacks_rule(&declared.values));
        let (declared, held, kept) =
            (declared.filter(|_| !lacks_rule), holder.held, holder.kept(session, sources));
        let (mut values, mut absent) = match (declared, session.passthrough()) {
            (Some((_, declared)), Some(rule)) => rule.apply(&declared.values, session.work_item()),
            (Some((_, declared)), None) => (declared.values.clone(), BTreeSet::new()),
            (None, _) => Default::default(),
        };
        let mut handed: Vec<_> = values.names().map(String::from).collect();
        let is_gone =
            |name: &String| values.get(name).is_none() && !RESERVED.contains(&name.as_str());
        for name in handed_before(session, held).into_iter().filter(is_gone) {
            // A line that was skipped may be this very name, mistyped.
            let is_deleted = declared.is_some_and(|(_, declared)| declared.is_complete())
                && !session.passthrough().is_some_and(|rule| rule.leaves_alone(&name));
            if is_deleted {
                absent.insert(name);
            } else if !absent.contains(&name) {
                handed.push(name);
            }
        }
        for (name, keeper) in &kept {
            handed.retain(|handed| handed != name);
            absent.remove(name);
            let was_declared = values.get(name).is_some();
            values.remove(name);
            if let Some(value) =
                holder.value(session, sources, name, *keeper).filter(|_| was_declared)
            {
                values.set(name, value);
            }
        }
        let mut ours: Environment =
            [(SESSION_VARIABLE, session.name()), (NAMES_VARIABLE, &handed.join(","))]
                .into_iter()
                .collect();
        if let Some(deployment) =
            session.deployment.as_ref().filter(|_| session.registration.is_some())
        {
            let the_loops = [
                ("THE_LOOP_WORK_ITEM", session.work_item().map(Secret::new)),
                ("THE_LOOP_CLI_CONFIG", Some(Secret::new(&deployment.path))),
                ("THE_LOOP_INSTANCE", deployment.instance.as_ref().map(Secret::new)),
            ];
            for (name, value) in
                the_loops.into_iter().filter_map(|(name, value)| Some((name, value?)))
            {
                ours.set(name, value);
            }
        }
        Self {
            source: declared.map(|(source, _)| source.clone()),
            values,
            absent,
            handed,
            kept,
            lacks_rule,
            ours,
        }
    }

    /// The declared names in which it keeps a value of its own.
    pub fn kept_names(&self) -> Vec<String> {
        self.kept.keys().filter(|name| self.values.get(name).is_some()).cloned().collect()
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

    /// The first environment of these processes that is out of date. A shim that is named after
    /// its agent may hand that other values than it has itself.
    pub fn stale_among(&self, processes: &[Process]) -> Option<Environment> {
        processes
            .iter()
            .filter_map(|process| process.environment())
            .find(|held| !self.stale(held).is_empty())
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
        self.absent.iter().for_each(|name| base.remove(name));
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

    /// `NAME (held 1a2b3c4d, declared 5e6f7a8b)` for each stale name.
    pub fn describe(&self, held: &Environment) -> String {
        let print = |value: Option<&Secret>| {
            value.map_or("nothing".into(), |value| secrecy::fingerprint(value).to_string())
        };
        let one = |name: String| {
            format!(
                "{name} (held {}, declared {})",
                print(held.get(&name)),
                print(self.values.get(&name))
            )
        };
        self.stale(held).into_iter().map(one).collect::<Vec<_>>().join(", ")
    }
}
