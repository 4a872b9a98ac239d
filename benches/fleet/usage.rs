//! What a process uses, from `/proc`.

use std::fs;
use std::time::Duration;

use crate::support::process::stat_field;

pub fn resident(pid: u32) -> Option<u64> {
    bytes(pid, "smaps_rollup", "Rss:")
}

/// What no other process shares. Pages of its program's file are left out, as any copy shares them.
pub fn private(pid: u32) -> Option<u64> {
    bytes(pid, "smaps_rollup", "Anonymous:")
}

pub fn peak_resident(pid: u32) -> Option<u64> {
    bytes(pid, "status", "VmHWM:")
}

fn bytes(pid: u32, file: &str, label: &str) -> Option<u64> {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
    let figure = text.lines().find_map(|line| line.strip_prefix(label))?;
    Some(figure.trim().strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}

pub fn descriptors(pid: u32) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

/// The time of its live threads to the nanosecond, and of the children it reaped to the tick.
pub fn cpu(pid: u32) -> Duration {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let nanoseconds = threads
        .flat_map(|thread| fs::read_to_string(thread.path().join("schedstat")))
        .map(|line| line.split(' ').next().unwrap().parse::<u64>().unwrap())
        .sum();
    assert!(nanoseconds > 0, "this kernel keeps no schedstat");
    let ticks = |field| stat_field(pid, field).unwrap().parse::<f64>().unwrap();
    let children = (ticks(16) + ticks(17)) / rustix::param::clock_ticks_per_second() as f64;
    Duration::from_nanos(nanoseconds) + Duration::from_secs_f64(children)
}
