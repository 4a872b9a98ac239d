//! Tries API keys on requests that cost nothing.
//!
//! A key goes only where an agent on the same environment would send it. Where that is in doubt,
//! nothing is sent. This process's own environment decides nothing.

mod providers;
mod proxy;
mod request;
mod roots;
#[cfg(test)]
mod tests;
mod url;

use std::time::Duration;

use providers::PROVIDERS;
use request::Request;

use crate::env::Environment;

const PATIENCE: Duration = Duration::from_secs(10);

/// Why a key is not sent.
type Doubt = &'static str;

/// One request that tries one key. Equal ones need to be made only once.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Trial {
    /// Who issued the key, such as "Anthropic".
    pub provider: &'static str,
    /// The variable that holds it.
    pub name: &'static str,
    request: Result<Request, Doubt>,
}

/// What a trial showed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Accepted,
    Rejected {
        status: u16,
    },
    /// Why nothing is known: a fixed phrase, never text of the response, the URL or a value.
    Unproven(String),
}

/// A trial for each key in `declared` that `loop` knows. `env` is the whole new environment of the
/// session, which gives base URLs, proxies and CA files.
///
/// An empty value is a way to turn a key off, so it gets no trial. Nor does a value that `env`
/// lacks or overrides: that session's agent would send it nowhere.
pub fn trials(declared: &Environment, env: &Environment) -> Vec<Trial> {
    let keys =
        PROVIDERS.iter().flat_map(|provider| provider.keys.iter().map(move |key| (provider, key)));
    keys.filter_map(|(provider, key)| {
        let value = declared.get(key.name)?;
        (!value.expose().is_empty() && env.get(key.name) == Some(value)).then(|| Trial {
            provider: provider.name,
            name: key.name,
            request: Request::new(provider, key, value, env),
        })
    })
    .collect()
}

impl Trial {
    /// Makes the request. It blocks, for 10 s at most.
    pub fn run(&self) -> Answer {
        match &self.request {
            Ok(request) => request.send(PATIENCE),
            Err(doubt) => Answer::Unproven(format!("it was not sent, because {doubt}")),
        }
    }
}

/// The value of a variable, unless it is blank. Bytes that are not text spoil it, not unset it.
fn setting(env: &Environment, name: &str) -> Option<String> {
    let value = env.get(name)?.expose().to_string_lossy();
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The one thing that several settings say, if they say anything.
fn agreed<T: PartialEq>(
    mut said: impl Iterator<Item = T>,
    doubt: Doubt,
) -> Result<Option<T>, Doubt> {
    let first = said.next();
    if said.all(|other| Some(other) == first) { Ok(first) } else { Err(doubt) }
}
