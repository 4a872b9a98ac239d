//! Which process has bound which Unix socket.

use std::{
    collections::HashMap,
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::{Process, Table};

/// The path of each bound socket, by what a descriptor of it leads to.
fn bound() -> HashMap<PathBuf, PathBuf> {
    let socket = |line: &[u8]| {
        // The inode is the last field before the path, which may hold spaces.
        let at = memchr::memmem::find(line, b" /")?;
        let inode = str::from_utf8(&line[..at]).ok()?.rsplit(' ').next()?;
        Some((format!("socket:[{inode}]").into(), OsStr::from_bytes(&line[at + 1..]).into()))
    };
    let listing = fs::read("/proc/net/unix").unwrap_or_default();
    listing.split(|&byte| byte == b'\n').filter_map(socket).collect()
}

impl Process {
    /// The process of this name that listens on a Unix socket, even if the path has been removed.
    pub fn listening_on(path: &Path, name: &str) -> Option<Self> {
        bound().values().find(|own| *own == path)?;
        let table = Table::read();
        let mut named = table.all().filter(|stat| stat.name.starts_with(name));
        Some(named.find(|stat| stat.process.sockets().iter().any(|own| own == path))?.process)
    }

    /// The paths of the Unix sockets that it has bound.
    pub fn sockets(self) -> Vec<PathBuf> {
        let mut bound = bound();
        self.open_files().iter().filter_map(|target| bound.remove(target)).collect()
    }
}
