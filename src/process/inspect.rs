//! Reading one process from `/proc`.

use std::{
    ffi::{OsStr, OsString},
    fs,
    io::Read,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::PathBuf,
    time::{Duration, SystemTime},
};

use procfs::process::{FDTarget, Process as Folder, StatFlags};
use rustix::time::{ClockId, clock_gettime};

use super::Process;
use crate::env::Environment;

/// A live process at one moment.
#[derive(Debug, Clone)]
pub struct Stat {
    pub process: Process,
    /// The kernel's short name for it, which never holds an argument.
    pub name: String,
    pub parent: i32,
    pub group: i32,
    /// The terminal session.
    pub session: i32,
    /// The process group that has its terminal's keyboard.
    pub foreground: i32,
    state: char,
    /// False from a fork until the first exec is complete, when `environ` is still the parent's.
    pub has_execed: bool,
}

impl Stat {
    /// `None` for a process that has ended, zombies included.
    pub fn read(pid: i32) -> Option<Self> {
        Self::within(&Folder::new(pid).ok()?)
    }

    fn within(folder: &Folder) -> Option<Self> {
        let stat = folder.stat().ok()?;
        // A main thread that has returned is a zombie while the other threads work on.
        let ended = matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1;
        (!ended).then(|| Self {
            process: Process::new(stat.pid, stat.starttime),
            name: stat.comm,
            parent: stat.ppid,
            group: stat.pgrp,
            session: stat.session,
            foreground: stat.tpgid,
            state: stat.state,
            has_execed: stat.flags & StatFlags::PF_FORKNOEXEC.bits() == 0,
        })
    }

    pub fn pid(&self) -> i32 {
        self.process.pid
    }

    pub fn is_foreground(&self) -> bool {
        self.group == self.foreground
    }

    pub fn is_suspended(&self) -> bool {
        self.state == 'T'
    }

    pub fn is_asleep(&self) -> bool {
        self.state == 'S'
    }
}

impl Process {
    pub fn stat(self) -> Option<Stat> {
        Stat::read(self.pid).filter(|stat| stat.process == self)
    }

    pub fn is_alive(self) -> bool {
        self.stat().is_some()
    }

    /// The command line, with empty arguments kept. Empty if it cannot be read.
    pub fn argv(self) -> Vec<OsString> {
        let bytes = self.read("cmdline").unwrap_or_default();
        let words = bytes.split_inclusive(|&byte| byte == 0);
        words
            .map(|word| OsStr::from_bytes(word.strip_suffix(b"\0").unwrap_or(word)).to_owned())
            .collect()
    }

    /// The environment it was born with. `None` where that is unreadable or reads as empty, as it
    /// does in the middle of an exec.
    pub fn environment(self) -> Option<Environment> {
        // An open folder stays with its process, so this never reads a stranger that got the pid.
        let folder = Folder::new(self.pid).ok()?;
        Stat::within(&folder).filter(|stat| stat.process == self)?;
        Some(Environment::from_block(&read(&folder, "environ")?)).filter(|held| !held.is_empty())
    }

    /// Its working folder. One that was removed gives a path that does not exist.
    pub fn cwd(self) -> Option<PathBuf> {
        self.link("cwd")
    }

    /// Whether its standard input and output are this terminal.
    pub fn talks_to(self, terminal: &std::path::Path) -> bool {
        ["fd/0", "fd/1"]
            .iter()
            .all(|fd| self.link(fd).is_none_or(|path| path == terminal || path.ends_with("tty")))
    }

    pub fn open_files(self) -> Vec<PathBuf> {
        let descriptors = Folder::new(self.pid).and_then(|folder| folder.fd());
        let path = |target| if let FDTarget::Path(path) = target { Some(path) } else { None };
        descriptors.into_iter().flatten().flatten().filter_map(|fd| path(fd.target)).collect()
    }

    pub fn started_at(self) -> SystemTime {
        let uptime = Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default();
        let start =
            Duration::from_millis(self.start.saturating_mul(1000) / procfs::ticks_per_second());
        SystemTime::now() - uptime.saturating_sub(start)
    }

    /// The pid as the process itself knows it, which differs inside a sandbox.
    pub fn inner_pid(self) -> Option<i32> {
        Folder::new(self.pid).ok()?.status().ok()?.nspid?.pop()
    }

    /// Whether the two have the same user, namespaces, root folder and privilege limits.
    ///
    /// A wrapper that execs, such as `unshare` or `setpriv`, leaves no other trace.
    pub fn is_confined_like(self, other: Self) -> bool {
        let limits = |process: Self| {
            let status = String::from_utf8_lossy(&process.read("status")?).into_owned();
            let limiting = |line: &&str| {
                ["Uid:", "NoNewPrivs:", "Seccomp"].iter().any(|key| line.starts_with(key))
            };
            Some(status.lines().filter(limiting).collect::<String>())
        };
        agree(limits(self), limits(other))
            && ["ns/mnt", "ns/net", "ns/user", "root"].iter().all(|entry| self.shares(other, entry))
    }

    /// Whether the two can reach the same abstract sockets.
    pub fn shares_network_with(self, other: Self) -> bool {
        self.shares(other, "ns/net")
    }

    fn shares(self, other: Self, entry: &str) -> bool {
        let identity = |process: Self| {
            fs::metadata(process.path(entry)).ok().map(|file| (file.dev(), file.ino()))
        };
        agree(identity(self), identity(other))
    }

    fn path(self, entry: &str) -> String {
        format!("/proc/{}/{entry}", self.pid)
    }

    fn link(self, entry: &str) -> Option<PathBuf> {
        fs::read_link(self.path(entry)).ok()
    }

    fn read(self, entry: &str) -> Option<Vec<u8>> {
        read(&Folder::new(self.pid).ok()?, entry)
    }
}

/// What cannot be read is no difference.
fn agree<T: PartialEq>(one: Option<T>, other: Option<T>) -> bool {
    one.zip(other).is_none_or(|(one, other)| one == other)
}

/// procfs's own `cmdline()` drops empty arguments, and its `environ()` takes the wrong duplicate.
fn read(folder: &Folder, entry: &str) -> Option<Vec<u8>> {
    // Room for all of it in one read: an exec between two reads would cut it short.
    let mut bytes = Vec::with_capacity(16 << 10);
    folder.open_relative(entry).ok()?.read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
