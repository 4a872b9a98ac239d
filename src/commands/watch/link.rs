//! The watcher's way to tmux: a connection that it holds, or plain calls.

use crate::{
    control::{Command, Connection, Error, Facts, Frame, Frames, Notification},
    failure::Result,
    model::{Settings, Site},
    observe::{Observation, observe},
    tmux::Tmux,
};

pub struct Link<'a> {
    site: &'a Site,
    settings: &'a Settings,
    attached: Option<Attached>,
}

struct Attached {
    connection: Connection,
    frames: Frames,
    facts: Facts,
}

impl<'a> Link<'a> {
    pub fn new(site: &'a Site, settings: &'a Settings) -> Self {
        Self { site, settings, attached: None }
    }

    pub async fn attach(&mut self, facts: &Facts) -> Result<()> {
        let (connection, frames) = self.site.tmux.connect(facts).await?;
        self.attached = Some(Attached { connection, frames, facts: facts.clone() });
        Ok(())
    }

    pub async fn detach(&mut self) {
        if let Some(attached) = self.attached.take() {
            attached.connection.close().await;
        }
    }

    pub fn tmux(&self) -> Option<Tmux> {
        self.attached.as_ref().map(|attached| Tmux::of(&attached.connection))
    }

    pub async fn observe(&mut self) -> Result<Observation> {
        if let Some(attached) = &self.attached {
            match Tmux::of(&attached.connection).panes().await {
                Ok(panes) => {
                    return Ok(Observation::of(
                        self.site,
                        self.settings,
                        Some(attached.facts.clone()),
                        panes,
                    ));
                }
                Err(_) => self.detach().await,
            }
        }
        observe(self.site, self.settings).await
    }

    /// Runs a command, and gives what it printed. `None` where no server is running.
    pub async fn run(&self, command: Command) -> Result<Option<Vec<u8>>, Error> {
        Ok(match &self.attached {
            Some(attached) => Some(attached.connection.client().run(command).await?.lines.concat()),
            None => self.site.tmux.server.call(&command).await?.map(|output| output.stdout),
        })
    }

    /// Something that changes when a pane comes, goes, dies or is respawned.
    pub async fn pane_digest(&self) -> Option<Vec<u8>> {
        let list = Command::new("list-panes").word("-a").word("-F").word("#{pane_pid}#{pane_dead}");
        self.run(list).await.ok().flatten()
    }

    /// Waits until tmux says that sessions or windows came or went, or the connection ends.
    pub async fn news(&mut self) {
        use Notification::*;
        let Some(attached) = &mut self.attached else { return std::future::pending().await };
        while let Some(frame) = attached.frames.recv().await {
            if let Frame::Notification(
                SessionsChanged
                | ClientSessionChanged { .. }
                | SessionRenamed { .. }
                | UnlinkedWindowAdd { .. }
                | UnlinkedWindowClose { .. },
            ) = frame
            {
                return;
            }
        }
        // Dropping the connection is all that is left to do, and unlike closing it cannot be cut short.
        self.attached = None;
    }
}
