//! `--accept-key`: saying yes to an agent's question about a new key, and to no other.

use crate::{
    control::PaneId,
    tmux::{Tmux, paste},
};

/// Each key is sent once. A second Enter would answer whichever question comes next.
#[derive(Default)]
pub struct KeyAnswer {
    has_moved: bool,
    pub is_given: bool,
}

impl KeyAnswer {
    /// Takes the next step, for a screen that shows the question right now.
    pub async fn advance(&mut self, tmux: &Tmux, pane: PaneId, is_on_yes: bool) {
        if is_on_yes && !self.is_given {
            self.is_given = paste(tmux, pane, b"\r").await.is_ok();
        } else if !is_on_yes && !self.has_moved {
            self.has_moved = paste(tmux, pane, b"\x1b[A").await.is_ok();
        }
    }
}
