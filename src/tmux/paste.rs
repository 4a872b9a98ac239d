//! Putting text into a pane through a tmux buffer, and leaving no buffer behind.

use super::{
    Tmux,
    buffer::{Buffer, delete},
    set_input,
};
use crate::control::{Command, Error, PaneId};

/// Puts text into a pane as if it were typed.
pub async fn paste(tmux: &Tmux, pane: PaneId, text: &[u8]) -> Result<(), Error> {
    paste_within(tmux, pane, text, |paste| paste).await
}

/// Pastes into a pane whose input is off, with no gap in which a key could get in too.
pub async fn paste_alone(tmux: &Tmux, pane: PaneId, text: &[u8]) -> Result<(), Error> {
    paste_within(tmux, pane, text, |paste| {
        set_input(pane, true).then(paste).then(set_input(pane, false))
    })
    .await
}

async fn paste_within(
    tmux: &Tmux,
    pane: PaneId,
    text: &[u8],
    line: impl FnOnce(Command) -> Command,
) -> Result<(), Error> {
    if !tmux.version().pastes_through_copy_mode() {
        let _ = tmux.run(Command::new("send-keys").word("-X").target(pane).word("cancel")).await;
    }
    let buffer = Buffer::new(text)?;
    let paste = Command::paste_on(&tmux.version(), &buffer.name, pane, false);
    tmux.run(buffer.load().then(line(paste))).await.map(drop)
}

/// A message and its Enter, loaded so that the two can be pasted with nothing in between.
pub struct Loaded<'a> {
    tmux: &'a Tmux,
    text: Buffer,
    enter: Buffer,
}

impl<'a> Loaded<'a> {
    pub async fn new(tmux: &'a Tmux, text: &[u8]) -> Result<Self, Error> {
        let (text, enter) = (Buffer::new(text)?, Buffer::new(b"\r")?);
        tmux.run(text.load().then(enter.load())).await?;
        Ok(Self { tmux, text, enter })
    }

    /// The text alone. The Enter is dropped.
    pub fn paste(&self, pane: PaneId) -> Command {
        let paste = Command::paste_on(&self.tmux.version(), &self.text.name, pane, true);
        delete(&self.enter.name).then(Command::new("copy-mode").word("-q").target(pane)).then(paste)
    }

    /// Leaves the text in a buffer of this name, for a person to paste.
    pub async fn keep_as(self, name: &str) -> Result<(), Error> {
        let rename = Command::new("load-buffer").word("-b").arg(name).arg(self.text.path());
        let kept = self.tmux.run(rename).await.map(drop);
        self.discard().await;
        kept
    }

    /// With `pause`, the Enter follows only once that has ended.
    pub async fn submit(&self, pane: PaneId, pause: Option<impl Future>) -> Result<(), Error> {
        let paste = |buffer: &Buffer, bracketed| {
            Command::paste_on(&self.tmux.version(), &buffer.name, pane, bracketed)
        };
        // In a mode tmux leaves the brackets out, and each line would be a message of its own.
        let leave_mode = Command::new("copy-mode").word("-q").target(pane);
        let (text, mut rest) =
            (leave_mode.then(paste(&self.text, true)), paste(&self.enter, false));
        if let Some(pause) = pause {
            self.tmux.run(text).await?;
            pause.await;
        } else {
            rest = text.then(rest);
        }
        self.tmux.run(rest).await.map(drop)
    }

    pub async fn discard(self) {
        for buffer in [&self.text, &self.enter] {
            let _ = self.tmux.run(delete(&buffer.name)).await;
        }
    }
}
