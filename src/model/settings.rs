use std::{path::PathBuf, rc::Rc};

use crate::{
    env::{Environment, Source},
    failure::{Failure, Result},
    harness::{COMMAND, Harness, Harnesses},
    store::{Config, Record},
    the_loop::Deployment,
};

/// What the flags and the config files say. It is resolved once, and then only read.
pub struct Settings {
    pub config: Config,
    /// The the-loop deployment whose sessions are managed. It may be a stranger's, in the working folder.
    pub deployment: Option<Rc<Deployment>>,
    /// The one that was named, or is in the home folder. Only this gives anything to other sessions.
    pub own_deployment: Option<Rc<Deployment>>,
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
    /// The path by which `loop` was run. An upgrade may replace or remove the file.
    pub program: PathBuf,
}

impl Settings {
    /// The source that the flags give, or else the config or the the-loop deployment.
    pub fn default_source(&self) -> Option<&Source> {
        let configured = self.given_source.as_ref().or(self.config.source.as_ref());
        configured.or_else(|| self.own_deployment.as_ref()?.source.as_ref())
    }

    /// The variables that a process gets over tmux's, where there is no old one to copy from.
    pub fn recorded_environment(&self, record: &Record) -> Environment {
        let callers =
            ["PATH", "HOME"].map(|name| Some((name, self.caller.env.get(name)?.expose())));
        let recorded = record.variables.iter().map(|(name, value)| (&**name, value.as_ref()));
        callers.into_iter().flatten().chain(recorded).collect()
    }

    /// `None` is [`COMMAND`].
    pub fn harness_named(&self, name: &str) -> Result<Option<Rc<Harness>>> {
        let found = self.harnesses.get(name).cloned();
        if found.is_none() && name != COMMAND {
            let known: Vec<_> =
                self.harnesses.all().iter().map(|harness| harness.name.as_str()).collect();
            return Err(Failure::refusal(
                format!("no kind of agent is called {name}"),
                format!("use one of {}, {COMMAND}, or define it in the config", known.join(", ")),
            ));
        }
        Ok(found)
    }
}
