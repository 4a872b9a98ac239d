//! The tmux buffers that text is pasted from.

use std::{
    fs::{
        File, {self},
    },
    io::{
        Write, {self},
    },
    os::{
        fd::{AsRawFd, RawFd},
        unix::fs::MetadataExt,
    },
};

use rustix::fs::{MemfdFlags, memfd_create};

use crate::control::Command;

const PREFIX: &str = "loop-paste-";

/// Text in a tmux buffer. Keys would be swallowed by copy mode, and copied to the neighbours by
/// `synchronize-panes`; and as an argument, the text would be kept in tmux's message log.
pub struct Buffer {
    pub name: String,
    origin: Lender,
    /// What tmux reads it from.
    _file: File,
}

impl Buffer {
    pub fn new(text: &[u8]) -> io::Result<Self> {
        let mut file = File::from(memfd_create("paste", MemfdFlags::CLOEXEC)?);
        file.write_all(text)?;
        let origin = Lender { pid: std::process::id(), fd: file.as_raw_fd() };
        Ok(Self { name: origin.buffer()?, origin, _file: file })
    }

    pub fn path(&self) -> String {
        self.origin.path()
    }

    pub fn load(&self) -> Command {
        Command::new("load-buffer").word("-b").arg(&self.name).arg(self.origin.path())
    }
}

pub fn delete(buffer: &str) -> Command {
    Command::new("delete-buffer").word("-b").arg(buffer)
}

/// The open file that a buffer is loaded from.
struct Lender {
    pid: u32,
    fd: RawFd,
}

impl Lender {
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
pub fn is_abandoned(buffer: &str) -> bool {
    Lender::of(buffer).is_some_and(|origin| !origin.buffer().is_ok_and(|name| name == buffer))
}
