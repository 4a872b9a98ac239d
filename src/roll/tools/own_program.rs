//! A path by which a pane or a hook can run `loop`, whatever an upgrade is doing to its file.

use std::{
    fs::{
        File, {self},
    },
    io,
    os::{fd::AsRawFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
    sync::OnceLock,
    time::Duration,
};

use rustix::fs::{Access, MemfdFlags, access, memfd_create};
use tokio::process::Command;

use super::launcher::{VERSION, VERSION_QUESTION};
use crate::{env::Environment, harness::Cached, process::run_quietly};

thread_local! {
    static SUCCESSORS: Cached<()> = Cached::default();
}

/// The `installed` one if it runs, since that outlives this process. Else this very program.
pub async fn runnable(installed: &Path) -> io::Result<PathBuf> {
    if is_this_program(installed) || is_successor(installed).await {
        return Ok(installed.to_owned());
    }
    this_program()
}

/// It serves for as long as this process lives.
pub fn this_program() -> io::Result<PathBuf> {
    static COPY: OnceLock<File> = OnceLock::new();
    let folder = PathBuf::from(format!("/proc/{}", std::process::id()));
    if is_this_program(&folder.join("exe")) {
        return Ok(folder.join("exe"));
    }
    if COPY.get().is_none() {
        let mut copy = File::from(memfd_create("loop", MemfdFlags::CLOEXEC)?);
        io::copy(&mut File::open(folder.join("exe"))?, &mut copy)?;
        let _ = COPY.set(copy);
    }
    let path = folder.join(format!("fd/{}", COPY.get().map_or(-1, File::as_raw_fd)));
    access(&path, Access::EXEC_OK)?;
    Ok(path)
}

pub fn is_this_program(path: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    access(path, Access::EXEC_OK).is_ok() && identity(path) == identity("/proc/self/exe".as_ref())
}

/// Whether another file runs, and speaks the same protocol. It is asked once.
async fn is_successor(path: &Path) -> bool {
    if SUCCESSORS.with(|known| known.get(path, |_| None)).is_some() {
        return true;
    }
    let (mut question, env) = (Command::new(path), Environment::default());
    let answer = run_quietly(question.arg(VERSION_QUESTION), &env, Duration::from_secs(2)).await;
    let is_alike = answer.is_ok_and(|answer| answer == format!("{VERSION}\n").as_bytes());
    SUCCESSORS.with(|known| known.get(path, |_| is_alike.then_some(()))).is_some()
}
