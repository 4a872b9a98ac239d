//! A look at processes that a test started, sharing no code with the product's.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

pub use rustix::process::Signal;

/// Field `number` of `/proc/PID/stat`, counted as proc(5) does, from 3 on.
pub fn stat_field(pid: u32, number: usize) -> Option<String> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    stat.rsplit_once(')')?.1.split_whitespace().nth(number - 3).map(str::to_owned)
}

/// A zombie counts as dead.
pub fn alive(pid: u32) -> bool {
    stat_field(pid, 3).is_some_and(|state| state != "Z" && state != "X")
}

pub fn parent(pid: u32) -> Option<u32> {
    stat_field(pid, 4)?.parse().ok()
}

/// With the pid, this tells a process from a later one that got the same number.
pub fn start_ticks(pid: u32) -> Option<u64> {
    stat_field(pid, 22)?.parse().ok()
}

/// The environment that the process was born with. Empty if it cannot be read.
pub fn environ(pid: u32) -> BTreeMap<String, String> {
    let entries = strings(pid, "environ");
    let pairs = entries.iter().filter_map(|entry| entry.split_once('='));
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

pub fn command_line(pid: u32) -> Vec<String> {
    strings(pid, "cmdline")
}

fn strings(pid: u32, file: &str) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
}

/// Sends a signal. A process that has already gone is no error.
pub fn signal(pid: u32, signal: Signal) {
    if let Some(pid) = i32::try_from(pid).ok().and_then(rustix::process::Pid::from_raw) {
        let _ = rustix::process::kill_process(pid, signal);
    }
}

/// The live processes that work inside `folder`, the one named by `also`, and their
/// descendants.
pub(super) fn rooted_in(folder: &Path, also: Option<u32>) -> Vec<u32> {
    let entries = fs::read_dir("/proc").expect("/proc can be listed").flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let parents: BTreeMap<u32, u32> = pids.filter_map(|pid| Some((pid, parent(pid)?))).collect();
    let inside = |pid: u32| {
        fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|cwd| cwd.starts_with(folder))
    };
    let mut found: Vec<u32> =
        parents.keys().copied().filter(|&pid| Some(pid) == also || inside(pid)).collect();
    let mut next = 0;
    while let Some(&ancestor) = found.get(next) {
        for (&child, _) in parents.iter().filter(|&(_, &parent)| parent == ancestor) {
            if !found.contains(&child) {
                found.push(child);
            }
        }
        next += 1;
    }
    found.retain(|&pid| pid != std::process::id() && alive(pid));
    found
}
