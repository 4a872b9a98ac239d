//! Where a session's process runs, and which processes end with it.

use std::path::PathBuf;

use crate::{
    control::PaneId,
    fleet::{
        locate::Running,
        plan::Skip,
        survey::{Place, Seen, Survey},
    },
    harness::is_interactive_shell,
    process::{Process, Scope, Stat},
};

#[derive(Debug, Clone)]
pub enum Seat {
    New,
    /// `ended` is the pid that tmux may still take for the pane's.
    Pane {
        pane: PaneId,
        ended: Option<i32>,
    },
    Shell {
        pane: PaneId,
        shell: Process,
        leader: i32,
        terminal: PathBuf,
    },
}

impl Seat {
    /// Where a session that has a pane is started again.
    pub fn of(seen: &Seen, survey: &Survey) -> Result<Self, Skip> {
        let (pane, shell) = match &seen.place {
            Place::Absent | Place::Disputed(_) => return Err(seen.why_not_running()),
            Place::Running(running) => (&running.pane, running.job.shell),
            Place::Vacant(pane) => {
                let intent = seen.session.record.intent.as_ref();
                let was_stopping = |process: &Process| {
                    intent.is_some_and(|intent| intent.stopping.contains(process))
                };
                let occupant = pane
                    .pid
                    .and_then(|pid| survey.table.get(pid))
                    .map(|stat| stat.process)
                    .filter(|process| !was_stopping(process));
                let shell = intent
                    .and_then(|intent| intent.shell)
                    .filter(|shell| is_interactive_shell(&shell.argv()) && shell.is_alive());
                if occupant.is_some() && shell.is_none() {
                    return Err(Skip::Occupied);
                } else if survey.own_lineage().any(|stat| Some(stat.process) == shell) {
                    return Err(Skip::Own(seen.name().to_owned()));
                }
                (pane, shell)
            }
        };
        Ok(match shell.zip(pane.pid) {
            Some((shell, leader)) => {
                Self::Shell { pane: pane.id, shell, leader, terminal: pane.terminal.clone() }
            }
            None => Self::Pane { pane: pane.id, ended: pane.pid },
        })
    }

    pub fn pane(&self) -> Option<PaneId> {
        match self {
            Self::New => None,
            Self::Pane { pane, .. } | Self::Shell { pane, .. } => Some(*pane),
        }
    }

    pub fn shell(&self) -> Option<Process> {
        if let Self::Shell { shell, .. } = self { Some(*shell) } else { None }
    }
}

/// Under a shell only the job ends; otherwise everything in the pane's terminal session does.
pub fn scope_of_job(root: &Stat, under_shell: bool) -> Scope {
    Scope {
        required: vec![root.process],
        sessions: if under_shell { Vec::new() } else { vec![root.process] },
        job: under_shell.then(|| root.clone()),
        spared: Vec::new(),
    }
}

pub fn scope_of(running: &Running) -> Scope {
    let mut scope = scope_of_job(&running.job.root, running.job.shell.is_some());
    scope
        .required
        .extend(running.processes.iter().filter(|process| **process != running.job.root.process));
    // A sandbox may give the agent a terminal session of its own.
    if running.main.session != running.job.root.session {
        scope.sessions.extend(Process::find(running.main.session));
    }
    scope.spared.extend(
        running.daemon.iter().flat_map(|daemon| daemon.companions.iter().chain([&daemon.process])),
    );
    scope
}
