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

/// Puts text into a pane. Keys would be swallowed by copy mode, and copied to the neighbours by
/// `synchronize-panes`.
pub async fn paste(tmux: &Tmux, pane: PaneId, text: &[u8], bracketed: bool) -> Result<(), Error> {
    paste_within(tmux, pane, text, bracketed, |paste| paste).await
}

/// Pastes into a pane whose input is off, with no gap in which a key could get in too.
pub async fn paste_alone(tmux: &Tmux, pane: PaneId, text: &[u8]) -> Result<(), Error> {
    let alone = |paste| set_input(pane, true).then(paste).then(set_input(pane, false));
    paste_within(tmux, pane, text, false, alone).await
}

async fn paste_within(
    tmux: &Tmux,
    pane: PaneId,
    text: &[u8],
    bracketed: bool,
    line: impl FnOnce(Command) -> Command,
) -> Result<(), Error> {
    if !tmux.version.pastes_through_copy_mode() {
        let _ = tmux.run(Command::new("send-keys").word("-X").target(pane).word("cancel")).await;
    } else if bracketed {
        // In a mode tmux leaves the brackets out, and each line would be a message of its own.
        tmux.run(Command::new("copy-mode").word("-q").target(pane)).await?;
    }
    // As an argument the text would be kept in tmux's message log, so tmux reads it from us.
    let mut file = File::from(memfd_create("paste", MemfdFlags::CLOEXEC).map_err(io::Error::from)?);
    file.write_all(text)?;
    let origin = Origin { pid: std::process::id(), fd: file.as_raw_fd() };
    let buffer = origin.buffer()?;
    let load = Command::new("load-buffer").word("-b").arg(&buffer).arg(origin.path());
    let paste = Command::paste_on(&tmux.version, &buffer, pane, bracketed);
    tmux.run(load.then(line(paste))).await.map(drop)
}

/// Deletes the buffers of pastes that were cut off: tmux drops the rest of the line when a client
/// goes while its buffer is being loaded.
pub(super) async fn discard_abandoned(tmux: &Tmux) -> Result<(), Error> {
    let list = Command::new("list-buffers").word("-F").word("#{buffer_name}");
    for buffer in tmux.run(list).await?.text().lines().filter(|name| is_abandoned(name)) {
        tmux.run(Command::new("delete-buffer").word("-b").arg(buffer)).await?;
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
