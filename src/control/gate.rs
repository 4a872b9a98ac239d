//! The gate that makes connecting safe.
//!
//! Before tmux 3.7, a notification that fires while a control client is still identifying itself
//! kills the server. Notifications wait in the global command queue, and a hook can hold that
//! queue. So one plain call creates a private session and fires a hook that blocks; the client
//! connects behind it; then the hook is let go.
//!
//! The hook and the session's only pane are both `sh` reading a pipe of ours through `/proc`.
//! However this process ends, they see EOF and end too, so the operator's hooks never stall and
//! the session removes itself.

use std::{
    io::{
        PipeReader, PipeWriter, Write, {self},
    },
    os::fd::OwnedFd,
};

use tokio::{io::AsyncReadExt, net::unix::pipe};

use super::{Command, lease::Lease};

/// How the script of the private session's own pane begins.
pub(crate) const ANCHOR_SCRIPT: &str = "read _ <";

/// Keeps the private session alive for as long as it is held.
#[derive(Debug)]
pub(super) struct Anchor {
    _lease: Lease,
    _pipe: (PipeReader, PipeWriter),
}

pub(super) struct Gate {
    /// First, so that it ends before the pipes are closed.
    lease: Lease,
    anchor: (PipeReader, PipeWriter),
    release: (PipeReader, PipeWriter),
    held: (pipe::Receiver, PipeWriter),
}

impl Gate {
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let held = (pipe::Receiver::from_owned_fd(OwnedFd::from(reader))?, writer);
        Ok(Self { lease: Lease::new()?, anchor: io::pipe()?, release: io::pipe()?, held })
    }

    /// Creates the session `name`, prints `format` for it, and closes the gate.
    pub fn command(&self, name: &str, format: &str) -> Command {
        let draft = format!("{name}-new");
        let target = format!("={draft}:");
        // A tmux built with libutempter misses the exit of a child while it closes a pane, and
        // would then hold the queue on. The hook ends at once or after a second, so this does neither.
        let anchor = format!("{ANCHOR_SCRIPT}{}; sleep 0.5", self.lease.path(&self.anchor.0));
        // At EOF our client may be half connected, so it is given time to finish or to go. Any
        // output or failure would be shown in one of the operator's panes.
        let (held, release) = (self.lease.path(&self.held.1), self.lease.path(&self.release.0));
        let hold = format!(
            "exec >/dev/null 2>&1; test -p {held} && command exec <{release} 3>>{held} \
             && echo >&3 && {{ read _ || sleep 1; }}; exit 0"
        );
        let set = |flags, option, value| {
            Command::new("set-option").word(flags).target(&target).word(option).word(value)
        };
        Command::new("new-session")
            .word("-dEP")
            .word("-F")
            .arg(format)
            .word("-s")
            .arg(&draft)
            .word("-c")
            .word("/")
            .word("--")
            .word("/bin/sh")
            .word("-c")
            .arg(anchor)
            // Left on, this one kills servers up to 3.7 as our client leaves.
            .then(set("-q", "destroy-unattached", "off"))
            .then(set("-q", "detach-on-destroy", "on"))
            .then(set("-p", "remain-on-exit", "off"))
            .then(
                Command::new("set-hook")
                    .target(&target)
                    .word("session-renamed")
                    .arg(Command::new("run-shell").arg(hold).to_string()),
            )
            .then(Command::new("rename-session").target(&target).arg(name))
    }

    /// A script for `sh -c` that becomes the program in its arguments, and kills it a moment after
    /// the [`Anchor`] has gone. The program must lead a session on a terminal: then `kill 0` can
    /// reach nothing else, and the program's own exit hangs the watcher up.
    pub fn leash(&self) -> String {
        let anchor = self.lease.path(&self.anchor.0);
        format!("(read _ <{anchor}; sleep 1; kill -KILL 0) >/dev/null 2>&1 & exec \"$@\"")
    }

    /// Waits until the hook holds the queue.
    pub async fn closed(&mut self) -> io::Result<()> {
        self.held.0.read_u8().await.map(drop)
    }

    /// Lets the hook go, and waits until it has ended, so that it cannot end just as a pane of
    /// ours does.
    pub async fn open(mut self) -> io::Result<Anchor> {
        let (mut held, ours) = self.held;
        drop(ours);
        self.release.1.write_all(b"\n")?;
        held.read_to_end(&mut Vec::new()).await?;
        Ok(Anchor { _lease: self.lease, _pipe: self.anchor })
    }
}
