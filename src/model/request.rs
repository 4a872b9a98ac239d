//! What a command asks of a look at the fleet.

use std::{collections::HashSet, ffi::OsString, path::PathBuf, time::Duration};

use super::Filter;
use crate::env::Source;

#[derive(Clone, Default)]
pub struct Request {
    pub purpose: Purpose,
    pub pick: Pick,
    pub admission: Admission,
    pub flag: FlagUse,
    pub reading: Reading,
    /// Names that the picked agents are to lose.
    pub unset: Vec<String>,
    /// Whether the picked agents get a key even in place of their own login.
    pub replaces_logins: bool,
    /// The source of a found agent, where this server has none for it.
    pub fallback: Option<Source>,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub enum Purpose {
    /// To keep records, or to type at an agent.
    #[default]
    Note,
    /// To report. Screens are read too, and all is read at once, so one part may be older than another.
    Show,
    /// To stop agents. It waits until the launchers that a killed roll left have done their work.
    Stop,
    /// The same, to wake the picked ones.
    Wake,
    /// The same, to start the picked agents there. With no name, those are the lost ones.
    Start(Placing),
}

#[derive(Clone, PartialEq, Eq)]
pub enum Placing {
    /// In its own pane if that is dead or idle, and else in a tmux session of its own.
    Apart,
    /// Where it was before the server ended.
    InPlace,
    /// At the prompt of this pane.
    Pane(String),
}

/// Which agents a command is about. Each field that is set narrows the others.
#[derive(Debug, Clone, Default)]
pub struct Pick {
    /// An unknown name is a refusal; an unknown work item is only a row.
    pub names: Vec<String>,
    pub work_items: Vec<String>,
    pub kinds: Vec<String>,
    pub folder: Option<PathBuf>,
    pub except: Vec<String>,
    pub behind: Option<Filter>,
    /// Those that have had no turn and no key for this long.
    pub idle: Option<Duration>,
    /// Those that no client shows.
    pub hidden: bool,
    /// Those that are stopped at a usage limit.
    pub limited: bool,
    /// Those that `loop` itself comes back to. Unlike a name, this says nothing of the operator's wish.
    pub only: Option<HashSet<String>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Picked {
    No,
    /// It would be picked, but for `--except`.
    Excepted,
    AmongOthers,
    ByName,
}

/// Who gets a record.
#[derive(Clone, Default)]
pub enum Admission {
    #[default]
    Nobody,
    /// The found agents that are picked.
    Picked,
    /// What runs in the named panes, or with no name every found agent.
    Adopt(Adoption),
    /// The one named session, which need not exist.
    Start(NewCommand),
}

#[derive(Clone)]
pub struct Adoption {
    pub name: Option<String>,
    pub harness: Option<String>,
    /// Names whose value is to stay as each process has it.
    pub keep: Vec<String>,
}

#[derive(Clone)]
pub struct NewCommand {
    pub cwd: Option<PathBuf>,
    pub harness: Option<String>,
    /// Empty resumes it.
    pub words: Vec<OsString>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Membership {
    Managed,
    /// Its record has been changed by this look, and is yet to be stored.
    Amended,
    /// It has no record yet, and is about to get one.
    Joining,
    /// A known agent that nobody has adopted, as the session that it would become.
    Found,
}

/// What becomes of `--env-file` or `--env-command`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum FlagUse {
    /// It holds for the picked agents, for this run.
    #[default]
    Lent,
    /// It is recorded: as their own for named agents, and else in place of the default.
    Given,
    /// It stands in for this source, for as long as a watcher runs.
    Over(Option<Source>),
    /// It is laid over the picked agents' sources, for good. With no flag, that layer comes off.
    Switch,
    Ignored,
}

/// Whose sources are read even if that runs a command, which may ask for a password. Files always are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reading {
    /// Not even files.
    Nothing,
    #[default]
    Quietly,
    /// Those of the agents that get a record.
    Joining,
    /// Those of the picked agents that are outdated.
    Outdated,
    /// Those of the picked agents that run, or are about to.
    Picked,
    Everyone,
}

impl Request {
    /// For a command that hands over no values. Naming a found agent adopts it.
    pub fn for_acting_on(pick: Pick) -> Self {
        let admission = if pick.names.is_empty() { Admission::Nobody } else { Admission::Picked };
        let (flag, reading) = if pick.behind.is_some() {
            (FlagUse::Lent, Reading::Picked)
        } else {
            (FlagUse::Ignored, Reading::Quietly)
        };
        Self { pick, admission, flag, reading, ..Self::default() }
    }
}

impl Pick {
    pub fn named(names: Vec<String>) -> Self {
        Self { names, ..Self::default() }
    }

    pub fn is_by_name(&self) -> bool {
        !self.names.is_empty() || !self.work_items.is_empty()
    }

    /// Whether the operator has chosen some by what they are. A source flag is then theirs alone.
    pub fn is_narrowed(&self) -> bool {
        self.is_by_name() || !self.kinds.is_empty() || self.folder.is_some()
    }

    pub fn is_everyone(&self) -> bool {
        !self.is_narrowed()
            && self.behind.is_none()
            && self.only.is_none()
            && self.idle.is_none()
            && !self.limited
    }
}
