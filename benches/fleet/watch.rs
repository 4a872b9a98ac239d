//! What the watcher costs while nothing happens, and whether it grows when much does.

use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use crate::figures::{self, against, megabytes};
use crate::fleet::{Fleet, Probe};
use crate::support::{OLD, Signal, process, wait_for_eq};
use crate::{Options, interrupt, usage};

const SIZE: usize = 100;
/// Enough rotations for the watcher to have run all its code, and filled its buffers.
const WARM_UP: usize = 10;
/// While a job in any pane is younger than this, the watcher looks every second for an agent in it.
const SETTLING_SECONDS: u64 = 10;

pub fn run(options: &Options) {
    let fleet = Fleet::new(SIZE, Probe::Default);
    let mut command = fleet.world.command(options.binary());
    command.arg("watch").stdout(Stdio::null());
    let mut watcher = command.spawn().unwrap();
    let pid = watcher.id();

    rotate(&fleet, WARM_UP);
    let (resident, descriptors) = footprint(pid);
    pause(SETTLING_SECONDS);
    let server = fleet.world.server_pid().unwrap();
    let [share, servers_share] = idle_percent([pid, server], options.idle);
    rotate(&fleet, options.rotations);
    let (resident_after, descriptors_after) = footprint(pid);
    process::signal(pid, Signal::TERM);
    watcher.wait().unwrap();

    let idle = format!("idle for {} s", options.idle);
    let after = format!("after {} rotations", options.rotations);
    figures::head(&[&format!("`watch`, {SIZE} sessions"), "Measured", "Target"]);
    figures::row(&["Memory", &megabytes(resident), &against("15 MB", resident < 15_000_000)]);
    figures::row(&[
        &format!("Share of a core, {idle}"),
        &format!("{share:.3}%"),
        &against("0.5%", share < 0.5),
    ]);
    figures::row(&["The tmux server's share meanwhile", &format!("{servers_share:.3}%"), ""]);
    figures::row(&[
        &format!("Memory {after}"),
        &format!("{:+} KiB", resident_after.checked_signed_diff(resident).unwrap() / 1024),
        "",
    ]);
    figures::row(&[
        &format!("Descriptors before and {after}"),
        &format!("{descriptors}, {descriptors_after}"),
        "",
    ]);
}

/// Declares in turn a new token and the one that the fleet holds, so that each change shows in
/// the status line. An odd count is rounded up.
fn rotate(fleet: &Fleet, count: usize) {
    let status_line = || fleet.world.show("=operator:", "#{@loop-status}");
    for _ in 0..count.div_ceil(2) {
        interrupt::check();
        fleet.rotate();
        wait_for_eq(status_line, format!("{SIZE}/{SIZE} stale"));
        fleet.world.rotate(OLD);
        wait_for_eq(status_line, "");
    }
}

fn idle_percent(pids: [u32; 2], seconds: u64) -> [f64; 2] {
    let (start, before) = (Instant::now(), pids.map(|pid| (pid, usage::cpu(pid))));
    pause(seconds);
    before.map(|(pid, before)| 100.0 * (usage::cpu(pid) - before).div_duration_f64(start.elapsed()))
}

/// Resident bytes and descriptors, once the work of the last rotation is over. The middle one of a
/// few looks leaves out a file that is being read.
fn footprint(pid: u32) -> (u64, usize) {
    pause(1);
    let look = |_| {
        thread::sleep(Duration::from_millis(30));
        (usage::resident(pid).expect("the watcher is running"), usage::descriptors(pid))
    };
    let mut looks: [_; 9] = std::array::from_fn(look);
    looks.sort();
    looks[looks.len() / 2]
}

pub fn pause(seconds: u64) {
    for _ in 0..seconds {
        interrupt::check();
        thread::sleep(Duration::from_secs(1));
    }
}
