//! The values that must not be stored or shown with a session's command line and variables.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use serde::{Deserialize, Serialize};

use crate::env::{Environment, Secret};

pub struct Secrets {
    values: Vec<(String, Secret)>,
    traces: Vec<Trace>,
}

/// Enough of a value to know it again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    pub name: String,
    length: usize,
    fingerprint: String,
}

impl Trace {
    pub fn is_of(&self, value: &Secret) -> bool {
        value.fingerprint().to_string() == self.fingerprint
    }

    pub fn appears_in(&self, text: &OsStr) -> bool {
        let mut pieces = text.as_bytes().windows(self.length.max(1));
        pieces.any(|piece| self.is_of(&Secret::new(OsStr::from_bytes(piece))))
    }
}

/// A name that no source declares may hold a key all the same.
pub fn looks_secret(name: &str, value: &Secret) -> bool {
    ["KEY", "TOKEN", "SECRET", "PASSWORD"].iter().any(|word| name.contains(word))
        && !value.expose().as_bytes().starts_with(b"/")
}

impl Secrets {
    /// What `holders` have under the names that are declared or look secret, and what was seen earlier.
    pub fn new<'a>(
        holders: impl Iterator<Item = &'a Environment>,
        is_declared: impl Fn(&str) -> bool,
        traces: &[Trace],
    ) -> Self {
        let values = holders
            .flat_map(Environment::iter)
            .filter_map(|(name, value)| Some((name.to_str()?, value)))
            .filter(|(name, value)| is_declared(name) || looks_secret(name, value))
            .map(|(name, value)| (name.to_owned(), value.clone()));
        Self { values: values.collect(), traces: traces.to_vec() }
    }

    pub fn are_in(&self, text: &OsStr) -> bool {
        self.values.iter().any(|(_, value)| value.appears_in(text))
            || self.traces.iter().any(|trace| trace.appears_in(text))
    }

    /// The earlier traces, and one for each further value that is in these texts.
    pub fn traces_in<'a>(&self, texts: impl Iterator<Item = &'a OsStr>) -> Vec<Trace> {
        let mut traces = self.traces.clone();
        for text in texts {
            for (name, value) in self.values.iter().filter(|(_, value)| value.appears_in(text)) {
                let (length, fingerprint) = (value.expose().len(), value.fingerprint().to_string());
                let trace = Trace { name: name.clone(), length, fingerprint };
                traces.extend((!traces.contains(&trace)).then_some(trace));
            }
        }
        traces
    }

    /// A word of a command, for a message.
    pub fn show(&self, word: &OsStr) -> String {
        if self.are_in(word) { "(which holds a value)".into() } else { without_value(word) }
    }
}

/// `NAME=...` for `NAME=value`, which is an easy slip in place of a program or a name.
pub fn without_value(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    word.split_once('=').map_or_else(|| word.to_string(), |(name, _)| format!("{name}=..."))
}
