//! How a roll with no probe window grows with the fleet, and what the operator feels of it.

use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use crate::figures::{self, against, median, megabytes, time};
use crate::fleet::{Fleet, Probe};
use crate::typist::Typist;
use crate::{Options, contender, usage};

const DESCRIPTORS: usize = 1024;
const BETWEEN_KEYS: Duration = Duration::from_millis(5);

/// The worst that was seen in any roll.
#[derive(Default)]
struct Worst {
    resident: u64,
    echo: Duration,
}

pub fn run(options: &Options) {
    figures::head(&[
        "Sessions",
        "`loop`",
        "Floor",
        "Over the floor, each",
        "Peak memory",
        "Target",
        "Slowest echo",
    ]);
    for &size in &options.sizes {
        measure(&Fleet::new(size, Probe::None), &options.binary(), options.runs.get());
    }
}

fn measure(fleet: &Fleet, binary: &Path, runs: usize) {
    let (mut ours, mut floor) = (Vec::new(), Vec::new());
    for _ in 0..runs {
        ours.push(fleet.roll(|_| contender::time(&mut limited_roll(fleet, binary))));
        floor.push(fleet.roll(|token| fleet.respawn(token)));
    }
    // Typing costs the server time, so these rolls are not the timed ones.
    let (mut typist, mut worst) = (Typist::attach(&fleet.world), Worst::default());
    for _ in 0..runs {
        fleet.roll(|_| observe(limited_roll(fleet, binary), &mut typist, &mut worst));
    }

    let (ours, floor) = (median(&ours).unwrap(), median(&floor).unwrap());
    figures::row(&[
        &fleet.size().to_string(),
        &time(ours),
        &time(floor),
        &format!("{:.2} ms", (ours - floor) * 1e3 / fleet.size() as f64),
        &megabytes(worst.resident),
        &against("50 MB", worst.resident < 50_000_000),
        &time(worst.echo.as_secs_f64()),
    ]);
}

/// The limit is both soft and hard, and binds `loop` but not the tmux server.
fn limited_roll(fleet: &Fleet, binary: &Path) -> Command {
    let mut shell = fleet.world.command("sh");
    shell.arg("-c").arg(format!("ulimit -n {DESCRIPTORS} && exec \"$0\" \"$@\""));
    shell.arg(binary).args(contender::RESTART);
    shell
}

fn observe(mut roll: Command, typist: &mut Typist, worst: &mut Worst) {
    let mut roll = roll.stdout(Stdio::null()).spawn().unwrap();
    while roll.try_wait().unwrap().is_none() {
        worst.echo = worst.echo.max(typist.press());
        worst.resident = worst.resident.max(usage::peak_resident(roll.id()).unwrap_or(0));
        thread::sleep(BETWEEN_KEYS);
    }
    assert!(roll.wait().unwrap().success(), "the roll failed");
}
