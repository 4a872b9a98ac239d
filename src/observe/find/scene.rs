//! What all the agents of one look have in common.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    rc::Rc,
};

use super::locate::Job;
use crate::{
    process::{Process, Stat, Table},
    tmux::Pane,
};

#[derive(Clone)]
pub struct Scene {
    pub table: Rc<Table>,
    /// `None` where no server is running.
    pub server: Option<Process>,
    pub panes: Rc<[Rc<Pane>]>,
    /// Those that the records name.
    pub conversations: Rc<HashSet<String>>,
    /// How many records name each kind of agent and folder.
    pub crowds: Rc<HashMap<(String, PathBuf), usize>>,
}

impl Scene {
    pub fn pane(&self, id: &str) -> Option<&Rc<Pane>> {
        self.panes.iter().find(|pane| id.parse() == Ok(pane.id))
    }

    /// `loop` itself, its parent, and so on upwards.
    pub fn own_lineage(&self) -> impl Iterator<Item = &Stat> {
        self.table.lineage(std::process::id().cast_signed())
    }

    /// Whether stopping this job would stop `loop` too.
    pub fn runs_loop(&self, job: &Job) -> bool {
        self.own_lineage().any(|stat| {
            stat.process == job.root.process
                || (job.shell.is_none() && stat.session == job.leader.pid)
        })
    }
}
