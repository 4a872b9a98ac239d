//! What `loop` does. Everything here returns data or tells an [`Observer`], and prints nothing.
//!
//! A [`survey`] finds each session's pane and process. [`wanted`] says what its source declares,
//! and so whether it has drifted. [`preflight`] reads what a restart depends on, [`plan`] decides,
//! and [`roll`] carries the steps out. The other modules are commands made of those.

pub mod adopt;
pub mod deliver;
pub mod doctor;
pub mod launcher;
mod locate;
mod panes;
mod paste;
pub mod plan;
mod preflight;
pub mod report;
pub mod restart;
mod roll;
pub mod secrets;
pub mod select;
mod session;
pub mod sources;
pub mod start;
pub mod status;
pub mod stop;
mod survey;
mod tmux;
mod wanted;
pub mod watch;

use std::{cell::OnceCell, path::PathBuf, rc::Rc, time::Duration};

use crate::{
    control::{Recorder, Server},
    env::{Environment, Source},
    failure::{Failure, Result},
    harness::Harnesses,
    store::{
        State,
        config::Config,
        events::Events,
        locks::{Lock, Role},
        the_loop::Deployment,
    },
};

/// The sessions of one tmux server, and the settings under which they are managed.
pub struct Fleet {
    pub server: Server,
    pub state: State,
    pub config: Config,
    pub deployment: Option<Rc<Deployment>>,
    pub harnesses: Harnesses,
    pub events: Events,
    /// `--env-file` or `--env-command`.
    pub given_source: Option<Source>,
    /// The one source that `given_source` stands in for, once that is known.
    pub replaced_source: OnceCell<Option<Source>>,
    pub recorder: Option<Recorder>,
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

/// Hears what a command is doing while it does it.
pub trait Observer {
    fn warn(&self, warning: String);
    /// The sessions that rows will follow for.
    fn expect(&self, _names: &[&str]) {}
    fn phase(&self, _name: &str, _phase: report::Phase) {}
    /// A later row for the same session replaces an earlier one.
    fn row(&self, _row: &report::Row) {}
}

impl Fleet {
    /// Takes the right to change sessions and records.
    async fn lock(&self) -> Result<Lock> {
        // A watcher holds the lock for an instant to update a record, and is no reason to refuse.
        for _ in 0..10 {
            if let Some(lock) = Lock::try_take(self.server.socket(), Role::Roll)? {
                return Ok(lock);
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let holder = Lock::holder(self.server.socket(), Role::Roll)
            .map(|process| format!(" (pid {})", process.pid));
        Err(Failure::refusal(
            format!("another roll{} holds this tmux server", holder.unwrap_or_default()),
            "run this again when it has finished",
        ))
    }

    /// The source of a session that has none of its own.
    pub fn default_source(&self) -> Option<&Source> {
        self.config.source.as_ref().or_else(|| self.deployment.as_ref()?.source.as_ref())
    }
}
