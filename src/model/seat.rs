use std::path::PathBuf;

use crate::{control::PaneId, process::Process};

/// Where a session's next process is started.
#[derive(Debug, Clone)]
pub enum Seat {
    /// In a new tmux session.
    New,
    /// In a new window of this tmux session, which is made if need be.
    Window { session: String, name: String, index: Option<u32> },
    /// As a pane's own process. `ended` is the pid that tmux may still take for the pane's.
    Pane { pane: PaneId, ended: Option<i32> },
    /// At the prompt of an interactive shell.
    Shell { pane: PaneId, shell: Process, leader: i32, terminal: PathBuf },
}

impl Seat {
    pub fn pane(&self) -> Option<PaneId> {
        match self {
            Self::New | Self::Window { .. } => None,
            Self::Pane { pane, .. } | Self::Shell { pane, .. } => Some(*pane),
        }
    }

    pub fn shell(&self) -> Option<Process> {
        if let Self::Shell { shell, .. } = self { Some(*shell) } else { None }
    }
}
