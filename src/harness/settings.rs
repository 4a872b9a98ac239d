//! What an agent takes from files of its own.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    Agent, Cached, Spec,
    files::read_json,
    spec::{Login, SettingsFile},
    stamp,
};
use crate::env::{Environment, Secret};

thread_local! {
    static FILES: Cached<Value> = Cached::default();

}

/// The part of a file that an agent reads only at its start.
pub struct ReadOnce {
    pub path: PathBuf,
    /// `None` where the file is there and makes no sense, as in the middle of a write.
    pub content: Option<Secret>,
    pub is_login: bool,
    /// Whether nothing but a change ever writes it, so that its time says something.
    pub is_dated: bool,
}

impl ReadOnce {
    /// `parts` are the values that count, where the file could be read. One that is empty counts as
    /// absent, since an agent may write that itself.
    pub(super) fn settings(path: PathBuf, parts: Option<Vec<&Value>>) -> Self {
        let is_empty =
            |part: &Value| part.is_null() || part.as_object().is_some_and(|map| map.is_empty());
        let spell = |(at, part): (usize, &Value)| {
            let mut part = part.clone();
            part.sort_all_objects();
            (!is_empty(&part)).then(|| format!("{at}{part}"))
        };
        let parts = parts.or_else(|| stamp(&path).is_none().then(Vec::new));
        let content = parts.map(|parts| {
            Secret::new(parts.into_iter().enumerate().filter_map(spell).collect::<String>())
        });
        Self { path, content, is_login: false, is_dated: false }
    }
}

/// A variable that an agent's own file sets over its environment.
pub struct Override {
    pub name: String,
    pub value: Secret,
    pub file: PathBuf,
}

/// What an env file of the agent's own sets.
fn dotenv_overrides(file: PathBuf) -> Vec<Override> {
    let declared = (stamp(&file).is_some() && file.is_file())
        .then(|| crate::env::parse(&fs::read(&file).ok()?).ok())
        .flatten()
        .unwrap_or_default();
    declared
        .values
        .iter()
        .map(|(name, value)| Override {
            name: name.display().to_string(),
            value: value.clone(),
            file: file.clone(),
        })
        .collect()
}

fn read_table(path: &Path) -> Option<Value> {
    match path.extension().and_then(|ending| ending.to_str()) {
        Some("toml") => toml::from_slice(&fs::read(path).ok()?).ok(),

        _ => read_json(path),
    }
}

impl Spec {
    /// The files that it takes keys and addresses from, as far as they exist.
    pub fn own_files(&self, agent: &Agent) -> Vec<PathBuf> {
        let named = self.trial.iter().flat_map(|trial| &trial.names_in);
        let patterns: Vec<_> =
            self.key_files.iter().chain(&self.env_files).chain(named).cloned().collect();
        self.existing(&patterns, agent)
    }

    /// Whether it takes a key from this variable: by its nature, or because its settings say so.
    pub fn takes_key_from(&self, name: &str, agent: &Agent) -> bool {
        let names_it = |file: &PathBuf| {
            let text =
                file.is_file().then(|| fs::read_to_string(file).ok()).flatten().unwrap_or_default();
            text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == name)
        };
        self.keys.iter().any(|key| key == name)
            || self
                .trial
                .iter()
                .any(|trial| self.existing(&trial.names_in, agent).iter().any(names_it))
    }

    /// The names among `declared` that would newly take the place of its own login. An address goes
    /// with the key, or the login would be sent there.
    pub fn would_replace_login(&self, declared: &Environment, agent: &Agent) -> Vec<String> {
        let is_set = |env: &Environment, name: &String| {
            env.get(name).is_some_and(|it| !it.expose().is_empty())
        };
        let Login { files, variables, beaten_by } = &self.login;
        let is_replaced = beaten_by.iter().any(|name| is_set(declared, name))
            && !beaten_by.iter().any(|name| is_set(agent.env, name))
            && (variables.iter().any(|name| is_set(agent.env, name))
                || !self.existing(files, agent).is_empty());
        let names = beaten_by.iter().chain(&self.addresses).filter(|_| is_replaced);
        names.filter(|name| is_set(declared, name) && !is_set(agent.env, name)).cloned().collect()
    }

    pub(super) fn settings_read(&self, agent: &Agent) -> Vec<ReadOnce> {
        let read = |SettingsFile { file, keys }: &SettingsFile| {
            let path = self.path(file, agent)?;
            let table = FILES.with(|files| files.get(&path, read_table));
            let parts = table.as_ref().map(|table| keys.iter().map(|key| &table[key]).collect());
            Some(ReadOnce::settings(path, parts))
        };
        let mut all: Vec<_> = self.settings.iter().filter_map(read).collect();
        all.dedup_by(|one, other| one.path == other.path);
        all
    }

    pub(super) fn overrides_in_files(&self, agent: &Agent) -> Vec<Override> {
        self.existing(&self.env_files, agent).into_iter().flat_map(dotenv_overrides).collect()
    }
}
