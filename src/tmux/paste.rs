//! Putting text into a pane through a tmux buffer, and leaving no buffer behind.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::{
        fd::{AsRawFd, RawFd},
        unix::fs::MetadataExt,
    },
};

use rustix::fs::{MemfdFlags, memfd_create};

use super::{Tmux, set_input};
use crate::control::{Command, Error, PaneId};

const PREFIX: &str = "loop-paste-";

/// Text in a tmux buffer. Keys would be swallowed by copy mode, and copied to the neighbours by
/// `synchronize-panes`; and as an argument, the text would be kept in tmux's message log.
struct Buffer {
    name: String,
    origin: Origin,
    /// What tmux reads it from.
    _file: File,
}

impl Buffer {
    fn new(text: &[u8]) -> io::Result<Self> {
        let mut file = File::from(memfd_create("paste", MemfdFlags::CLOEXEC)?);
        file.write_all(text)?;
        let origin = Origin { pid: std::process::id(), fd: file.as_raw_fd() };
        Ok(Self { name: origin.buffer()?, origin, _file: file })
    }

    fn load(&self) -> Command {
        Command::new("load-buffer").word("-b").arg(&self.name).arg(self.origin.path())
    }
}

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
    if !tmux.version.pastes_through_copy_mode() {
        let _ = tmux.run(Command::new("send-keys").word("-X").target(pane).word("cancel")).await;
    }
    let buffer = Buffer::new(text)?;
    let paste = Command::paste_on(&tmux.version, &buffer.name, pane, false);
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

    /// With `pause`, the Enter follows only once that has ended.
    pub async fn submit(&self, pane: PaneId, pause: Option<impl Future>) -> Result<(), Error> {
        let paste = |buffer: &Buffer, bracketed| {
            Command::paste_on(&self.tmux.version, &buffer.name, pane, bracketed)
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

fn delete(buffer: &str) -> Command {
    Command::new("delete-buffer").word("-b").arg(buffer)
}

/// Deletes the buffers of pastes that were cut off: tmux drops the rest of the line when a client
/// goes while its buffer is being loaded.
pub(super) async fn discard_abandoned(tmux: &Tmux) -> Result<(), Error> {
    let list = Command::new("list-buffers").word("-F").word("#{buffer_name}");
    for buffer in tmux.run(list).await?.text().lines().filter(|name| is_abandoned(name)) {
        tmux.run(delete(buffer)).await?;
    }
    Ok(())
}

/// The open file that a buffer is loaded from.
struct Origin {
    pid: u32,
    fd: RawFd,
}

impl Origin {
    fn of(buffer: &str) -> Option<Self> {
        let mut numbers = buffer.strip_prefix(PREFIX)?.split('-');
        let origin = Self { pid: numbers.next()?.parse().ok()?, fd: numbers.next()?.parse().ok()? };
        numbers.next()?.parse::<u64>().is_ok().then_some(origin)
    }

    fn path(&self) -> String {
        format!("/proc/{}/fd/{}", self.pid, self.fd)
    }

    /// The name holds the inode, since a descriptor's number is soon used again.
    fn buffer(&self) -> io::Result<String> {
        Ok(format!("{PREFIX}{}-{}-{}", self.pid, self.fd, fs::metadata(self.path())?.ino()))
    }
}

/// Whether this is a buffer of ours whose paste nobody waits for.
fn is_abandoned(buffer: &str) -> bool {
    Origin::of(buffer).is_some_and(|origin| !origin.buffer().is_ok_and(|name| name == buffer))
}
