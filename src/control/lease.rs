//! Paths to our descriptors that lapse.
//!
//! A shell that tmux starts late would find something else at `/proc/PID/fd/N` once the number has
//! been used again, and would read from it or write to it. The same descriptors are listed under
//! each thread, for as long as that thread lives.

use std::{
    fs, io,
    os::fd::AsRawFd,
    path::PathBuf,
    sync::mpsc::{SyncSender, sync_channel},
    thread::{
        JoinHandle, {self},
    },
};

/// An idle thread, whose folder in `/proc` goes when this is dropped.
#[derive(Debug)]
pub(super) struct Lease {
    task: PathBuf,
    thread: Option<(SyncSender<()>, JoinHandle<()>)>,
}

impl Lease {
    pub fn new() -> io::Result<Self> {
        let ((report, task), (end, ended)) = (sync_channel(1), sync_channel(0));
        let thread = thread::Builder::new().spawn(move || {
            let _ = report.send(fs::read_link("/proc/thread-self"));
            let _ = ended.recv();
        })?;
        Ok(Self { task: task.recv().map_err(io::Error::other)??, thread: Some((end, thread)) })
    }

    pub fn path(&self, fd: &impl AsRawFd) -> String {
        format!("/proc/{}/fd/{}", self.task.display(), fd.as_raw_fd())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((end, thread)) = self.thread.take() {
            drop(end);
            let _ = thread.join();
        }
    }
}
