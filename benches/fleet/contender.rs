//! Timing a program from its start to its exit. `loop` and the-loop take the same commands.

use std::path::Path;
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::fleet::Fleet;
use crate::interrupt;

pub const RESTART: [&str; 3] = ["sessions", "restart", "--all"];

pub fn roll(fleet: &Fleet, program: &Path) -> Duration {
    fleet.roll(|_| time(fleet.world.command(program).args(RESTART)))
}

/// Checks that the program found every session stale.
pub fn status(fleet: &Fleet, program: &Path) -> Duration {
    interrupt::check();
    fleet.rotate();
    let (elapsed, output) = run(fleet.world.command(program).args(["status", "--format", "json"]));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    assert_eq!(report["sessionEnvironment"]["stale"], fleet.size(), "{output:?}");
    elapsed
}

/// Checks that the command succeeded.
pub fn time(command: &mut Command) -> Duration {
    let (elapsed, output) = run(command);
    assert!(output.status.success(), "{:?}: {output:?}", command.get_program());
    elapsed
}

fn run(command: &mut Command) -> (Duration, Output) {
    let start = Instant::now();
    let output = command.output().unwrap();
    (start.elapsed(), output)
}
