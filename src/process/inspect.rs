//! Reading one process from `/proc`.

use std::{
    ffi::{OsStr, OsString},
    fs::{
        File, {self},
    },
    io::Read,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::env::Environment;

/// One process for all time. A pid alone may name another by the time it is used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Process {
    pub boot: Uuid,
    pub pid: i32,
    /// Clock ticks from boot to its start.
    pub start: u64,
}

static BOOT: LazyLock<Uuid> = LazyLock::new(|| {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    id.trim().parse().unwrap_or_default()
});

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
        // The hottest read of a roll, in the fewest system calls.
        let mut line = [0; 2048];
        let length = File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut line).ok()?;
        Self::parse(pid, &String::from_utf8_lossy(&line[..length]))
    }

    fn parse(pid: i32, line: &str) -> Option<Self> {
        const FORKED_WITHOUT_EXEC: u32 = 0x40;
        // The name may hold spaces and brackets.
        let (name, rest) = line.split_once('(')?.1.rsplit_once(") ")?;
        let fields = Vec::from_iter(rest.split(' ').take(20));
        // By its number in proc_pid_stat(5).
        let field = |number: usize| fields.get(number - 3);
        let state = field(3)?.chars().next()?;
        // A main thread that has returned is a zombie while the other threads work on.
        if matches!(state, 'Z' | 'X') && field(20)?.parse::<u32>().ok()? <= 1 {
            return None;
        }
        Some(Self {
            process: Process::new(pid, field(22)?.parse().ok()?),
            name: name.to_owned(),
            parent: field(4)?.parse().ok()?,
            group: field(5)?.parse().ok()?,
            session: field(6)?.parse().ok()?,
            foreground: field(8)?.parse().ok()?,
            state,
            has_execed: field(9)?.parse::<u32>().ok()? & FORKED_WITHOUT_EXEC == 0,
        })
    }

    pub fn pid(&self) -> i32 {
        self.process.pid
    }

    pub(super) fn has_terminal(&self) -> bool {
        self.foreground > 0
    }

    pub fn is_foreground(&self) -> bool {
        self.group == self.foreground
    }

    pub fn is_suspended(&self) -> bool {
        self.state == 'T'
    }

    /// Whether its main thread has a core, waits for one, or waits for the disk.
    pub fn is_running(&self) -> bool {
        matches!(self.state, 'R' | 'D')
    }

    pub fn is_asleep(&self) -> bool {
        self.state == 'S'
    }
}

impl Process {
    /// A process of this boot.
    pub fn new(pid: i32, start: u64) -> Self {
        Self { boot: *BOOT, pid, start }
    }

    /// The live process that has this pid now.
    pub fn find(pid: i32) -> Option<Self> {
        Stat::read(pid).map(|stat| stat.process)
    }

    pub fn own() -> Option<Self> {
        Self::find(rustix::process::getpid().as_raw_pid())
    }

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
        // An open file stays with its process, so a stranger that got the pid is never read.
        let file = File::open(self.path("environ")).ok().filter(|_| self.is_alive())?;
        Some(Environment::from_block(&read(file)?)).filter(|held| !held.is_empty())
    }

    /// Its working folder, or the path that this had. Another may have been made there since.
    pub fn cwd(self) -> Option<PathBuf> {
        let path = self.link("cwd")?;
        Some(without_deleted(&path).filter(|_| !path.exists()).unwrap_or(path))
    }

    /// The pids of its first thread's children, on a kernel that lists them.
    pub fn children(self) -> Vec<i32> {
        let list = fs::read_to_string(self.path(&format!("task/{}/children", self.pid)));
        list.unwrap_or_default().split_whitespace().flat_map(str::parse).collect()
    }

    pub fn umask(self) -> Option<u32> {
        u32::from_str_radix(self.status(&["Umask:"])?.split_whitespace().last()?, 8).ok()
    }

    /// Whether it sees a file system in memory at this path, and we do not see the same.
    pub fn has_private_tmpfs_at(self, path: &Path) -> bool {
        const TMPFS: u64 = 0x0102_1994;
        let theirs = PathBuf::from(self.path("root")).join(path.strip_prefix("/").unwrap_or(path));
        let device = |path: &Path| fs::metadata(path).ok().map(|folder| folder.dev());
        rustix::fs::statfs(&theirs).is_ok_and(|system| system.f_type as u64 == TMPFS)
            && device(&theirs) != device(path)
    }

    /// The file that it runs, even if that has since been removed.
    pub fn program(self) -> Option<Program> {
        let (path, file) = (self.link("exe")?, std::fs::metadata(self.path("exe")).ok()?);
        let removed = without_deleted(&path);
        Some(Program { is_removed: removed.is_some(), path: removed.unwrap_or(path), file })
    }

    /// Whether its standard input and output are this terminal.
    pub fn talks_to(self, terminal: &Path) -> bool {
        ["fd/0", "fd/1"]
            .iter()
            .all(|fd| self.link(fd).is_none_or(|path| path == terminal || path.ends_with("tty")))
    }

    /// Where its descriptors lead: to a path, or to the like of `socket:[INODE]`.
    pub fn open_files(self) -> Vec<PathBuf> {
        let descriptors = fs::read_dir(self.path("fd")).into_iter().flatten().flatten();
        descriptors.flat_map(|entry| fs::read_link(entry.path())).collect()
    }

    pub fn is_this_users(self) -> bool {
        let uid =
            self.status(&["Uid:"]).and_then(|line| line.split_whitespace().nth(1)?.parse().ok());
        uid == Some(rustix::process::getuid().as_raw())
    }

    /// Whether it lives, and lets nobody read its environment.
    pub fn is_sealed(self) -> bool {
        File::open(self.path("environ")).is_err() && self.is_alive()
    }

    /// The pid as the process itself knows it, which differs inside a sandbox.
    pub fn inner_pid(self) -> Option<i32> {
        self.status(&["NSpid:"])?.split_whitespace().last()?.parse().ok()
    }

    /// Its share of the memory in use (PSS), in bytes.
    pub fn memory(self) -> Option<u64> {
        let text = String::from_utf8(self.read("smaps_rollup")?).ok()?;
        let kilobytes = text.split_once("\nPss:")?.1.split_whitespace().next()?;
        Some(kilobytes.parse::<u64>().ok()? << 10)
    }

    pub(super) fn confinement(self) -> Confinement {
        Confinement {
            limits: self.status(&["Uid:", "Gid:", "Groups:", "CapBnd:", "NoNewPrivs:", "Seccomp"]),
            places: ["ns/mnt", "ns/net", "ns/user", "root"].map(|entry| self.identity(entry)),
        }
    }

    /// Whether the two can reach the same abstract sockets.
    pub fn shares_network_with(self, other: Self) -> bool {
        agree(self.identity("ns/net"), other.identity("ns/net"))
    }

    fn identity(self, entry: &str) -> Option<(u64, u64)> {
        fs::metadata(self.path(entry)).ok().map(|file| (file.dev(), file.ino()))
    }

    /// The lines of `status` that begin with one of `keys`.
    fn status(self, keys: &[&str]) -> Option<String> {
        let status = self.read("status")?;
        Some(
            String::from_utf8_lossy(&status)
                .lines()
                .filter(|line| keys.iter().any(|key| line.starts_with(key)))
                .collect(),
        )
    }

    fn path(self, entry: &str) -> String {
        format!("/proc/{}/{entry}", self.pid)
    }

    fn link(self, entry: &str) -> Option<PathBuf> {
        fs::read_link(self.path(entry)).ok()
    }

    fn read(self, entry: &str) -> Option<Vec<u8>> {
        read(File::open(self.path(entry)).ok()?)
    }
}

/// A process's user, groups, privilege limits, namespaces and root folder.
pub(super) struct Confinement {
    limits: Option<String>,
    places: [Option<(u64, u64)>; 4],
}

impl Confinement {
    pub fn is_like(&self, other: &Self) -> bool {
        agree(self.limits.as_ref(), other.limits.as_ref())
            && self.places.iter().zip(other.places).all(|(own, other)| agree(*own, other))
    }
}

fn without_deleted(path: &Path) -> Option<PathBuf> {
    Some(OsStr::from_bytes(path.as_os_str().as_bytes().strip_suffix(b" (deleted)")?).into())
}

/// What cannot be read is no difference.
fn agree<T: PartialEq>(one: Option<T>, other: Option<T>) -> bool {
    one.zip(other).is_none_or(|(one, other)| one == other)
}

fn read(mut file: File) -> Option<Vec<u8>> {
    // Room for all of it in one read: an exec between two reads would cut it short.
    let mut room = [0; 16 << 10];
    let length = file.read(&mut room).ok()?;
    let mut bytes = room[..length].to_vec();
    // These files fill all the room that they are given, unless they have ended.
    if length == room.len() {
        file.read_to_end(&mut bytes).ok()?;
    }
    Some(bytes)
}

pub struct Program {
    /// Where the file is, or was.
    pub path: PathBuf,
    pub is_removed: bool,
    pub file: std::fs::Metadata,
}

#[cfg(test)]
mod tests {
    use super::Stat;

    #[test]
    fn a_name_cannot_pass_for_the_fields_that_follow_it() {
        let line = "9 (a) Z 1 (b) S 7 8 6 34816 5 4194368 0 0 0 0 0 0 0 0 20 0 1 0 1234 99 0\n";
        let stat = Stat::parse(9, line).unwrap();
        assert_eq!((&*stat.name, stat.process.start, stat.has_execed), ("a) Z 1 (b", 1234, false));
        assert_eq!([stat.parent, stat.group, stat.session, stat.foreground], [7, 8, 6, 5]);
        assert!(Stat::parse(9, &line.replace(") S", ") Z")).is_none());
    }
}
