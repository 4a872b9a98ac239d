use std::{path::PathBuf, rc::Rc};

use crate::{
    env::{Environment, Source},
    failure::{Failure, Result},
    harness::{COMMAND, Harness, Harnesses},
    store::{config::Config, the_loop::Deployment},
};

/// What the flags and the config files say. It is resolved once, and then only read.
pub struct Settings {
    pub config: Config,
    pub deployment: Option<Rc<Deployment>>,
    pub harnesses: Harnesses,
    /// `--env-file` or `--env-command`.
    pub given_source: Option<Source>,
    pub caller: Caller,
}

/// The circumstances in which `loop` was run.
pub struct Caller {
    /// Never a stand-in for a source.
    pub env: Environment,
    pub cwd: PathBuf,
    pub home: PathBuf,
    /// `loop`'s own path, resolved at start-up because an upgrade may replace the file.
    pub program: PathBuf,
}

impl Settings {
    /// The source that the flags give, or else the config or the the-loop deployment.
    pub fn default_source(&self) -> Option<&Source> {
        let configured = self.given_source.as_ref().or(self.config.source.as_ref());
        configured.or_else(|| self.deployment.as_ref()?.source.as_ref())
    }

    /// `None` is [`COMMAND`].
    pub fn harness_named(&self, name: &str) -> Result<Option<Rc<dyn Harness>>> {
        let found = self.harnesses.get(name).cloned();
        if found.is_none() && name != COMMAND {
            let known: Vec<_> = self.harnesses.all().iter().map(|harness| harness.name()).collect();
            return Err(Failure::refusal(
                format!("no harness is called {name}"),
                format!("use one of {}, {COMMAND}, or define it in the config", known.join(", ")),
            ));
        }
        Ok(found)
    }
}
