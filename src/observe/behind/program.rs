//! Whether the command that started an agent would now run another file than the one it runs.

use std::{
    ffi::{OsStr, OsString},
    fs::{
        File, {self},
    },
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use crate::{
    argv::CommandLine,
    harness::{Agent, Harness, Momentary, stamp},
    observe::find::command::{find_program, search_path},
    process::{Process, seconds_from},
    store::baseline,
};

const ELF: &[u8] = b"\x7fELF";
/// A folder that npm set aside longer ago than this is left over from an install that failed.
const LONGEST_INSTALL: Duration = Duration::from_secs(600);

thread_local! {
    /// By a program's name and the folders that are searched for it.
    static ON_PATH: Momentary<[OsString; 2], Option<PathBuf>> = Momentary::default();
    static BIRTHS: Momentary<OsString, Option<SystemTime>> = Momentary::default();
}

fn beginning(path: &Path, length: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(length).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// The file that a word of a command line leads to now. A script need not be executable.
pub fn locate(word: &OsStr, agent: &Agent) -> Option<PathBuf> {
    let in_folder = || Some(agent.cwd.join(word)).filter(|path| path.is_file());
    if word.as_encoded_bytes().contains(&b'/') {
        return in_folder();
    }
    let question = [word.into(), search_path(agent.cwd, agent.env)];
    let search = || find_program(word, agent.cwd, agent.env);
    ON_PATH.with(|known| known.get(question, search)).or_else(in_folder)
}

/// For a process that is a binary, `/proc` tells exactly.
pub fn is_binary_replaced(
    harness: &Harness,
    agent: &Agent,
    process: Process,
    word: &OsStr,
) -> bool {
    let invocation = agent.table.invocation(process);
    let Some(running) = invocation.program() else { return false };
    let is_another = |now: PathBuf| {
        stamp(&now).filter(|(inode, ..)| *inode != running.file.ino())?;
        let now = now.canonicalize().ok()?;
        // nix hides the real program beside its wrapper.
        let hidden = format!(".{}-wrapped", now.file_name()?.display());
        if now.parent() == running.path.parent()
            && running.path.file_name()?.to_string_lossy().starts_with(&hidden)
        {
            return None;
        }
        // A shim, or a version manager's one binary, is not the agent itself.
        let is_agent = now.parent() == running.path.parent()
            || harness.recognise(&[now.clone().into()]).is_some();
        Some(is_agent && beginning(&now, 4)? == ELF)
    };
    running.is_removed || locate(word, agent).and_then(is_another).unwrap_or(false)
}

/// What tells one install of a program from the next, and that `touch` and `chmod` leave alone.
pub fn identity(path: &Path) -> Option<String> {
    let (real, start) = (path.canonicalize().ok()?, beginning(path, 1 << 16)?);
    let (file, first_line) = (real.metadata().ok()?, start.split(|&byte| byte == b'\n').next()?);
    // A package's entry point can stay the same for many versions. A shim is rewritten for nothing.
    let birth = (!first_line.ends_with(b"sh")).then(|| (file.ino(), file.created().ok()));
    Some(baseline::program(&real, file.len(), birth, &start))
}

/// Whether the file, or a link on the way to it, was made after the process began.
pub fn is_born_after(path: &Path, process: Process) -> bool {
    let last_birth = || {
        let links = path
            .ancestors()
            .filter_map(|path| path.symlink_metadata().ok())
            .filter(fs::Metadata::is_symlink);
        links.chain(path.metadata()).filter_map(|file| file.created().ok()).max()
    };
    BIRTHS
        .with(|known| known.get(path.into(), last_birth))
        .is_some_and(|born| process.is_older_than(born))
}

/// Whether the program that `line` runs is still being put in place.
pub fn is_half_installed(line: &CommandLine, agent: &Agent) -> bool {
    let Some(path) = line.head.last().and_then(|word| locate(word, agent)?.canonicalize().ok())
    else {
        return false;
    };
    // npm's launcher comes before the package with the binary that it runs.
    let lacks_binary =
        agent.processes.iter().skip(1).filter_map(|process| process.program()).any(|binary| {
            binary.is_removed
                && !binary.path.exists()
                && path.ancestors().nth(3).is_some_and(|scope| {
                    scope.iter().any(|part| part == "node_modules")
                        && binary.path.starts_with(scope)
                })
        });
    lacks_binary
        || is_cut_short(&path, line.head.len() == 1)
        || path.ancestors().any(is_being_replaced)
}

fn is_cut_short(path: &Path, runs_by_itself: bool) -> bool {
    let (Some(start), Ok(file)) = (beginning(path, 64), path.metadata()) else { return false };
    if !start.starts_with(ELF) {
        return start.is_empty() || (runs_by_itself && !start.starts_with(b"#!"));
    }
    // In a 64-bit file this is where the table of sections begins, which comes last.
    let table = start.get(40..48).and_then(|bytes| bytes.try_into().ok()).map(u64::from_le_bytes);
    table.is_none_or(|table| start[4..6] == [2, 1] && table > file.len())
}

/// While npm installs the package in `NAME`, it keeps the old one beside it, in `.NAME-xxxxxxxx`.
fn is_being_replaced(package: &Path) -> bool {
    let Some((parent, name)) = package.parent().zip(package.file_name()) else { return false };
    let is_old_copy = |entry: fs::DirEntry| {
        let is_recent = |file: fs::Metadata| seconds_from(file.ctime()) < LONGEST_INSTALL.as_secs();
        entry.file_name().to_string_lossy().starts_with(&format!(".{}-", name.display()))
            && entry.metadata().is_ok_and(is_recent)
    };
    parent.ancestors().take(2).any(|folder| folder.ends_with("node_modules"))
        && fs::read_dir(parent).into_iter().flatten().flatten().any(is_old_copy)
}
