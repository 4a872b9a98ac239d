//! Keeping keys from a shell while its agent exits, since it would run what was meant for the agent.
//!
//! tmux drops the input of such a pane. That must not outlast `loop`, so a small `sh` is told
//! which panes are off, and turns them on again when its input ends.

use std::{
    cell::RefCell,
    collections::HashSet,
    io::{
        PipeWriter, Write, {self},
    },
    process::Stdio,
};

use tokio::{process::Command, sync::OnceCell};

use crate::{
    control::{Error, PaneId},
    tmux::{Tmux, set_input},
};

const KEEPER: &str = r#"while read -r line; do off=$line; done
for pane in $off; do "$0" -S "$1" select-pane -e -t "$pane"; done"#;

pub struct Keyboards<'a> {
    tmux: &'a Tmux,
    off: RefCell<HashSet<PaneId>>,
    keeper: OnceCell<PipeWriter>,
}

impl<'a> Keyboards<'a> {
    pub fn new(tmux: &'a Tmux) -> Self {
        Self { tmux, off: RefCell::default(), keeper: OnceCell::new() }
    }

    pub async fn turn_off(&self, pane: PaneId) -> Result<(), Error> {
        self.keeper.get_or_try_init(|| self.start_keeper()).await?;
        self.off.borrow_mut().insert(pane);
        self.tell_keeper();
        self.tmux.run(set_input(pane, false)).await.map(drop)
    }

    /// If the connection has broken, the keeper does this instead.
    pub async fn turn_on(&self, pane: PaneId) {
        if self.off.borrow().contains(&pane)
            && matches!(self.tmux.run(set_input(pane, true)).await, Ok(_) | Err(Error::Refused(_)))
        {
            self.off.borrow_mut().remove(&pane);
            self.tell_keeper();
        }
    }

    fn tell_keeper(&self) {
        let panes: Vec<_> = self.off.borrow().iter().map(PaneId::to_string).collect();
        // Should it have been killed, the session's record still says what to undo.
        let _ = self
            .keeper
            .get()
            .map(|mut keeper| keeper.write_all((panes.join(" ") + "\n").as_bytes()));
    }

    async fn start_keeper(&self) -> Result<PipeWriter, Error> {
        let (tmux, (reader, writer)) =
            (self.tmux.server.program().await?.ok_or(Error::Closed)?, io::pipe()?);
        let mut keeper = Command::new("/bin/sh");
        keeper.args(["-c", KEEPER]).arg(tmux).arg(self.tmux.server.socket());
        keeper.env_clear().envs(self.tmux.server.environment().iter().cloned());
        keeper
            .stdin(reader)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(writer)
    }
}
