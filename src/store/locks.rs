//! The locks beside a tmux socket. The kernel frees one however its holder ends.

use std::{
    fs::{File, TryLockError},
    io::{
        Write, {self},
    },
    path::{Path, PathBuf},
};

use super::files::append_private;
use crate::{
    failure::{Failure, Result},
    process::Process,
};

#[derive(Debug, Clone, Copy)]
pub enum Role {
    /// Whoever is changing sessions or their records.
    Roll,
    /// Whoever may touch a sleeper. A roll has this too, until it is sure to leave them alone.
    Wake,
    Watch,
    /// A refresh that waits in the background.
    Refresh,
}

/// Held until dropped. The file names its holder.
pub struct Lock {
    file: File,
}

fn path(socket: &Path, role: Role) -> PathBuf {
    socket.with_added_extension(match role {
        Role::Roll => "loop-roll.lock",
        Role::Wake => "loop-wake.lock",
        Role::Watch => "loop-watch.lock",
        Role::Refresh => "loop-refresh.lock",
    })
}

pub(super) fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

impl Lock {
    /// `None` if another process holds it.
    pub fn try_take(socket: &Path, role: Role) -> Result<Option<Self>> {
        let path = path(socket, role);
        let take = || {
            let mut file = append_private(&path)?;
            if !try_lock(&file)? {
                return Ok(None);
            }
            file.set_len(0)?;
            // On a full disk the lock still works; only its holder goes unnamed.
            let _ = file.write_all(&serde_json::to_vec(&Process::own())?);
            Ok(Some(Self { file }))
        };
        take().map_err(|error| Failure::unwritable(&path, error))
    }

    /// The live process that holds a lock. Asking neither takes it nor writes anything.
    pub fn holder(socket: &Path, role: Role) -> Option<Process> {
        let holder: Process =
            serde_json::from_slice(&std::fs::read(path(socket, role)).ok()?).ok()?;
        holder.is_alive().then_some(holder)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.file.set_len(0);
    }
}
