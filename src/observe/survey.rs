//! What tmux, the records and `/proc` say, before any of it is matched up.

use std::{collections::HashSet, rc::Rc};

use tokio::time::Instant;

use super::sessions;
use crate::{
    control::Facts,
    failure::Result,
    model::{Session, Settings, Site},
    process::Table,
    tmux::{Pane, meanwhile, panes},
};

pub struct Survey {
    /// `None` where no server is running.
    pub(super) facts: Option<Facts>,
    pub(super) panes: Vec<Rc<Pane>>,
    pub(super) sessions: Vec<Session>,
    /// One for each record that could not be read.
    pub(super) warnings: Vec<String>,
    pub(super) table: Table,
    /// When the reading of `table` began.
    pub(super) taken: Instant,
}

/// Asks with a plain call, which attaches nothing.
pub(super) async fn ask_tmux(site: &Site) -> Result<(Option<Facts>, Vec<Rc<Pane>>)> {
    let look = site.tmux.look(Some(panes::query())).await?;
    let panes = panes::parse(look.iter().flat_map(|look| &look.lines).map(String::as_str));
    Ok((look.map(|look| look.facts), panes))
}

impl Survey {
    /// Reads the records and `/proc`, to go with what tmux has said.
    pub(super) fn after(
        site: &Site,
        settings: &Settings,
        facts: Option<Facts>,
        panes: Vec<Rc<Pane>>,
    ) -> Self {
        let (sessions, warnings) = sessions::all(&site.state, settings);
        Self { facts, panes, sessions, warnings, taken: Instant::now(), table: Table::read() }
    }

    /// Reads the records and `/proc` while tmux answers. They may be older than its answer by as
    /// long as that took, so this is for reporting and not for deciding what to stop.
    pub async fn quick(site: &Site, settings: &Settings) -> Result<Self> {
        let read = async {
            let early = Self::after(site, settings, None, Vec::new());
            early.table.read_ahead();
            early
        };
        let (answer, early) = meanwhile(ask_tmux(site), read).await;
        let (facts, panes) = answer?;
        Ok(Self { facts, panes, table: early.table.topped_up(), ..early })
    }

    /// The panes that bear a session's name, as their tag or as their tmux session's.
    pub fn named_panes(&self) -> Vec<Rc<Pane>> {
        let targets: HashSet<_> = self.sessions.iter().map(Session::tmux_target).collect();
        let is_named = |pane: &&Rc<Pane>| {
            !pane.tag.is_empty() || pane.sessions.iter().any(|name| targets.contains(name))
        };
        self.panes.iter().filter(is_named).cloned().collect()
    }
}
