//! What tmux, the records and `/proc` say, before any of it is matched up.

use std::{collections::HashSet, rc::Rc};

use tokio::time::Instant;

use super::sessions::{
    Sessions, {self},
};
use crate::{
    control::Facts,
    failure::Result,
    model::{Session, Settings},
    process::Table,
    site::Site,
    tmux::{Pane, meanwhile, panes},
};

pub struct Survey {
    /// `None` where no server is running.
    pub facts: Option<Facts>,
    pub panes: Vec<Rc<Pane>>,
    pub sessions: Sessions,
    pub table: Table,
    /// When the reading of `table` began.
    pub taken: Instant,
}

impl Survey {
    /// What the records and `/proc` alone say.
    pub fn without_tmux(site: &Site, settings: &Settings) -> Self {
        let sessions = sessions::read(&site.state, settings);
        Self {
            facts: None,
            panes: Vec::new(),
            sessions,
            taken: Instant::now(),
            table: Table::read(),
        }
    }

    pub async fn take(site: &Site, settings: &Settings) -> Result<Self> {
        let (facts, panes) = panes::list(&site.tmux).await?;
        Ok(Self { facts, panes, ..Self::without_tmux(site, settings) })
    }

    /// Reads the records and `/proc` while tmux answers. They may be older than its answer by as
    /// long as that took, so this is for reporting and not for deciding what to stop.
    pub async fn quick(site: &Site, settings: &Settings) -> Result<Self> {
        let read = async {
            let early = Self::without_tmux(site, settings);
            early.table.read_ahead();
            early
        };
        let (answer, early) = meanwhile(panes::list(&site.tmux), read).await;
        let (facts, panes) = answer?;
        Ok(Self { facts, panes, table: early.table.topped_up(), ..early })
    }

    /// The panes that bear a session's name, as their tag or as their tmux session's.
    pub fn named_panes(&self) -> Vec<Rc<Pane>> {
        let targets: HashSet<_> = self.sessions.all.iter().map(Session::tmux_target).collect();
        let is_named = |pane: &&Rc<Pane>| {
            !pane.tag.is_empty() || pane.sessions.iter().any(|name| targets.contains(name))
        };
        self.panes.iter().filter(is_named).cloned().collect()
    }
}
