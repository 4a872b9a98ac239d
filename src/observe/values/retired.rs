//! Which values are retired: once given or held under a declared name, and now given by no source.

use std::{
    collections::{HashMap, HashSet},
    os::unix::ffi::OsStrExt,
};

use super::{Expected, Sources, project};
use crate::{
    env::{Environment, Secret, Source},
    model::Settings,
    observe::find::Located,
    secrecy::{
        Needle, {self},
    },
    store::{KnownValue, baseline},
};

/// A token that is renewed every few minutes must not fill the disk.
const KEPT_PER_NAME: usize = 32;

#[derive(Default)]
pub struct Retired {
    /// The current values too, since each may be retired before an agent is next looked at.
    pub known: Vec<KnownValue>,
    /// Whether that differs from what is stored.
    pub is_changed: bool,
}

fn id(source: &Source) -> String {
    baseline::of(serde_json::to_string(source).unwrap_or_default())
}

fn needle(name: &str, value: &Secret) -> Option<Needle> {
    let is_secret = secrecy::is_guarded(name, value) || secrecy::is_in(value.expose());
    Needle::of(
        Some(value).filter(|value| is_secret && !value.is_unresolved() && !secrecy::is_in(name))?,
    )
}

impl Retired {
    /// What was `stored`, brought up to date with the sources that were read and with what agents hold.
    pub fn follow(
        stored: &[KnownValue],
        settings: &Settings,
        sources: &Sources,
        agents: &[(Located, Expected)],
    ) -> Self {
        let own = agents
            .iter()
            .flat_map(|(Located { session, .. }, _)| [&session.source, &session.own_source])
            .flatten();
        let in_use: HashSet<_> =
            own.chain(&settings.config.source).chain(settings.config.projects.values()).collect();
        let is_unread =
            |source: &&Source| !sources.declared(source).is_some_and(|it| it.is_complete());
        let in_use = in_use.into_iter().flat_map(|source| source.layers().iter().chain([source]));
        let unread: HashSet<_> = in_use.filter(is_unread).map(id).collect();

        let mut known = stored.to_vec();
        known
            .iter_mut()
            .for_each(|value| drop(value.source.take_if(|source| !unread.contains(source))));
        let mut places: HashMap<_, _> =
            known.iter().map(|value| value.needle.clone()).zip(0..).collect();
        let mut note = |name: &str, value: &Secret, source: Option<String>| {
            let Some(needle) = needle(name, value) else { return };
            let at = *places.entry(needle.clone()).or_insert(known.len());
            match known.get_mut(at) {
                Some(old) => old.source = old.source.take().or(source),
                None => known.push(KnownValue { name: name.into(), needle, source }),
            }
        };
        for (source, declared) in sources.usable() {
            let source = id(source);
            declared.values.iter().for_each(|(name, value)| {
                note(&name.to_string_lossy(), value, Some(source.clone()))
            });
        }
        for (held, expected) in
            agents.iter().filter_map(|(it, expected)| Some((it.held()?, expected)))
        {
            expected.retired(held).into_iter().for_each(|(name, value)| note(&name, value, None));
        }

        let mut counts = HashMap::<_, usize>::new();
        known.reverse();
        known.retain(|value| {
            value.source.is_some()
                || *counts.entry(value.name.clone()).and_modify(|count| *count += 1).or_insert(1)
                    <= KEPT_PER_NAME
        });
        known.reverse();
        Self { is_changed: known != stored, known }
    }

    pub fn iter(&self) -> impl Iterator<Item = &KnownValue> {
        self.known.iter().filter(|value| value.source.is_none())
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    /// One that stands anywhere in this text.
    pub fn find(&self, text: &[u8]) -> Option<&KnownValue> {
        self.iter().find(|value| value.needle.is_in(text))
    }

    /// The variables that hold one. direnv keeps more of them, packed.
    pub fn holders(&self, env: &Environment) -> Vec<String> {
        let holds = |value: &Secret| self.find(value.expose().as_bytes()).is_some();
        let mut names: Vec<_> = env
            .iter()
            .filter(|(_, value)| holds(value))
            .map(|(name, _)| name.display().to_string())
            .collect();
        let is_packed = || {
            project::direnv_state(env)
                .iter()
                .flat_map(Environment::iter)
                .any(|(_, value)| holds(value))
        };
        names.extend((names.is_empty() && is_packed()).then(|| project::DIFF.to_owned()));
        names
    }
}
