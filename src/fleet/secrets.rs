//! The values that must not be stored or shown with a session's command line and variables.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use super::{locate::Running, session::Session, wanted::Wanted};
use crate::{
    env::{Environment, Secret},
    store::record::Trace,
};

pub struct Secrets<'a> {
    values: Vec<(String, Secret)>,
    traces: &'a [Trace],
}

/// A name that no source declares may hold a key all the same.
fn looks_secret(name: &str, value: &Secret) -> bool {
    ["KEY", "TOKEN", "SECRET", "PASSWORD"].iter().any(|word| name.contains(word))
        && !value.expose().as_bytes().starts_with(b"/")
}

impl<'a> Secrets<'a> {
    /// The declared values, those that `holders` have under such names, and those seen earlier.
    pub fn new(session: &'a Session, wanted: &Wanted, holders: &[Option<&Environment>]) -> Self {
        let is_declared =
            |name: &str| wanted.values.get(name).is_some() || wanted.absent.contains(name);
        let all = [&wanted.values].into_iter().chain(holders.iter().flatten().copied());
        let values = all
            .flat_map(Environment::iter)
            .filter_map(|(name, value)| Some((name.to_str()?, value)))
            .filter(|(name, value)| is_declared(name) || looks_secret(name, value))
            .map(|(name, value)| (name.to_owned(), value.clone()));
        Self { values: values.collect(), traces: &session.record.withheld }
    }

    /// Its shell may still hold a value that the agent was given only as an argument.
    pub fn of(session: &'a Session, wanted: &Wanted, running: Option<&Running>) -> Self {
        let [root, shell] = [
            running.and_then(Running::root_environment),
            running.and_then(|running| running.job.shell?.environment()),
        ];
        let held = running.and_then(|running| running.env.as_ref());
        Self::new(session, wanted, &[held, root.as_ref(), shell.as_ref()])
    }

    pub fn are_in(&self, text: &OsStr) -> bool {
        self.values.iter().any(|(_, value)| value.appears_in(text))
            || self.traces.iter().any(|trace| trace.appears_in(text))
    }

    /// The earlier traces, and one for each further value that is in these texts.
    pub fn traces_in<'b>(&self, texts: impl Iterator<Item = &'b OsStr>) -> Vec<Trace> {
        let mut traces = self.traces.to_vec();
        for text in texts {
            for (name, value) in self.values.iter().filter(|(_, value)| value.appears_in(text)) {
                let trace = Trace::of(name, value);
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
pub fn without_value(word: &OsStr) -> String {
    let word = word.to_string_lossy();
    word.split_once('=').map_or_else(|| word.to_string(), |(name, _)| format!("{name}=..."))
}
