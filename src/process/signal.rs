//! Signalling and awaiting a process through a pidfd, so that a reused pid is never hit.

use std::{io, os::fd::OwnedFd, time::Duration};

use rustix::{
    io::Errno,
    process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal},
};
use tokio::net::unix::pipe::Receiver;

use super::Process;

impl Process {
    /// `None` if it has ended. The identity is checked after the pidfd is open.
    fn open(self) -> io::Result<Option<OwnedFd>> {
        let Some(pid) = Pid::from_raw(self.pid.max(0)) else { return Ok(None) };
        match pidfd_open(pid, PidfdFlags::empty()) {
            Ok(fd) => Ok(self.is_alive().then_some(fd)),
            Err(_) if !self.is_alive() => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    fn send(self, signals: &[Signal]) -> io::Result<()> {
        let Some(fd) = self.open()? else { return Ok(()) };
        match signals.iter().try_for_each(|signal| pidfd_send_signal(&fd, *signal)) {
            Ok(()) | Err(Errno::SRCH) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Asks it to end, and wakes it in case it is suspended.
    pub(super) fn terminate(self) -> io::Result<()> {
        self.send(&[Signal::TERM, Signal::CONT])
    }

    /// Makes an interactive shell drop the rest of the line that it is running, as Ctrl-C would.
    pub fn interrupt(self) -> io::Result<()> {
        self.send(&[Signal::INT])
    }

    /// Sends USR1, on which a watcher ends with exit code 0, and tmux makes its socket again.
    pub fn prod(self) -> io::Result<()> {
        self.send(&[Signal::USR1, Signal::CONT])
    }

    pub(super) fn kill(self) -> io::Result<()> {
        self.send(&[Signal::KILL])
    }

    /// Whether this kernel has pidfds, and lets us use one on this process.
    pub fn can_be_signalled(self) -> bool {
        let permitted = |pid| rustix::process::test_kill_process(pid) != Err(Errno::PERM);
        self.open().is_ok() && Pid::from_raw(self.pid).is_some_and(permitted)
    }

    /// Waits until it has ended.
    pub async fn exited(self) {
        // tokio's one safe way to await any descriptor is to take it for the end of a pipe.
        match self.open().and_then(|fd| fd.map(Receiver::from_owned_fd_unchecked).transpose()) {
            Ok(None) => {}
            Ok(Some(fd)) => drop(fd.readable().await),
            // Being out of descriptors must not read as a death.
            Err(_) => {
                while self.is_alive() {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            }
        }
    }
}
