//! The watcher's way to tmux: a connection that it holds, or plain calls.

use super::super::{Fleet, panes, survey::Survey, tmux::Tmux};
use crate::{
    control::{Command, Connection, Error, Facts, Frame, Frames, Notification},
    failure::Result,
};

#[derive(Default)]
pub struct Link(Option<Attached>);

struct Attached {
    connection: Connection,
    frames: Frames,
    facts: Facts,
}

impl Link {
    pub async fn attach(&mut self, fleet: &Fleet, facts: &Facts) -> Result<()> {
        let (connection, frames) = fleet.connect(facts).await?;
        self.0 = Some(Attached { connection, frames, facts: facts.clone() });
        Ok(())
    }

    pub async fn detach(&mut self) {
        if let Some(attached) = self.0.take() {
            attached.connection.close().await;
        }
    }

    pub fn tmux(&self) -> Option<Tmux> {
        self.0.as_ref().map(|attached| Tmux::of(&attached.connection))
    }

    pub async fn survey(&mut self, fleet: &Fleet) -> Result<Survey> {
        if let Some(attached) = &self.0 {
            match attached.connection.client().run(panes::query()).await {
                Ok(reply) => {
                    return Ok(fleet.survey_of(
                        Some(attached.facts.clone()),
                        panes::parse(reply.text().lines()),
                    ));
                }
                Err(_) => self.detach().await,
            }
        }
        fleet.survey().await
    }

    /// Runs a command, and gives what it printed. `None` where no server is running.
    pub async fn run(&self, fleet: &Fleet, command: Command) -> Result<Option<Vec<u8>>, Error> {
        Ok(match &self.0 {
            Some(attached) => Some(attached.connection.client().run(command).await?.lines.concat()),
            None => fleet.server.call(&command).await?.map(|output| output.stdout),
        })
    }

    /// Something that changes when a pane comes, goes, dies or is respawned.
    pub async fn pane_digest(&self, fleet: &Fleet) -> Option<Vec<u8>> {
        let list = Command::new("list-panes").word("-a").word("-F").word("#{pane_pid}#{pane_dead}");
        self.run(fleet, list).await.ok().flatten()
    }

    /// Waits until tmux says that sessions or windows came or went, or the connection ends.
    pub async fn news(&mut self) {
        use Notification::*;
        let Some(attached) = &mut self.0 else { return std::future::pending().await };
        while let Some(frame) = attached.frames.recv().await {
            if let Frame::Notification(
                SessionsChanged
                | SessionRenamed { .. }
                | UnlinkedWindowAdd { .. }
                | UnlinkedWindowClose { .. },
            ) = frame
            {
                return;
            }
        }
        // Dropping the connection is all that is left to do, and unlike closing it cannot be cut short.
        self.0 = None;
    }
}
