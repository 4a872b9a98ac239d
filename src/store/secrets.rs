//! The values that must not be stored or shown with a session's command line and variables.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use serde::{Deserialize, Serialize};

use crate::{
    env::{Environment, Secret},
    secrecy::{
        fingerprint, is_secret, names_a_secret, without_value, {self},
    },
};

/// One session's own secrets, beside those that [`secrecy`] knows of by itself.
#[derive(Default)]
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
    fn of(name: &str, value: &Secret) -> Self {
        let (length, fingerprint) = (value.expose().len(), fingerprint(value).to_string());
        Self { name: name.to_owned(), length, fingerprint }
    }

    /// Records of 0.1.0 have a plain fingerprint of any value.
    pub fn is_of(&self, value: &Secret) -> bool {
        [value.fingerprint(), fingerprint(value)]
            .iter()
            .any(|it| it.to_string() == self.fingerprint)
    }

    pub fn found_in(&self, text: &OsStr) -> Option<Secret> {
        let pieces = text.as_bytes().windows(self.length.max(1));
        pieces.map(|piece| Secret::new(OsStr::from_bytes(piece))).find(|piece| self.is_of(piece))
    }
}

/// A short password counts only as a whole word, or as the whole value in one.
fn stands_in(name: &str, value: &Secret, text: &OsStr) -> bool {
    let is_whole = |before: &[u8]| matches!(before, [] | [.., b'=' | b':']);
    let bytes = value.expose().as_bytes();
    value.appears_in(text)
        || (bytes.len() >= 4
            && text.as_bytes().strip_suffix(bytes).is_some_and(is_whole)
            && names_a_secret(name))
}

impl Secrets {
    /// What `holders` have under the names that are declared or look secret, and what was seen earlier.
    pub fn new<'a>(
        holders: impl Iterator<Item = &'a Environment>,
        is_declared: impl Fn(&str, &Secret) -> bool,
        traces: &[Trace],
    ) -> Self {
        let values = holders
            .flat_map(Environment::iter)
            .filter_map(|(name, value)| Some((name.to_str()?, value)))
            .filter(|(name, value)| is_declared(name, value) || is_secret(name, value))
            .map(|(name, value)| (name.to_owned(), value.clone()));
        Self { values: values.collect(), traces: traces.to_vec() }
    }

    /// What a process holds under names that look secret.
    pub fn held(env: Option<&Environment>) -> Self {
        Self::new(env.into_iter(), |_, _| false, &[])
    }

    pub fn are_in(&self, text: impl AsRef<OsStr>) -> bool {
        self.are_among([text.as_ref()].into_iter())
    }

    /// For the words of a command, in which one may announce that the next is a secret.
    pub fn are_among<'a>(&self, words: impl Iterator<Item = &'a OsStr>) -> bool {
        let words: Vec<_> = words.collect();
        !self.traces_in(words.iter().copied()).is_empty()
            || secrecy::is_in(words.join(" ".as_ref()))
    }

    /// A trace of each value that is in these texts.
    pub fn traces_in<'a>(&self, texts: impl Iterator<Item = &'a OsStr>) -> Vec<Trace> {
        let mut traces = Vec::new();
        for text in texts {
            let earlier = (self.traces.iter())
                .filter_map(|trace| Some(Trace::of(&trace.name, &trace.found_in(text)?)));
            let present = self.values.iter().filter(|(name, value)| stands_in(name, value, text));
            for trace in earlier.chain(present.map(|(name, value)| Trace::of(name, value))) {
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
