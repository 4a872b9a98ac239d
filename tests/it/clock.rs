//! Whether an agent began before an upgrade does not depend on the wall clock having run evenly.

use std::{process::Command, time::Duration};

use crate::support::{World, fixture_program, process, wait_for};

const STEPPED: &str = r#"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <time.h>
int clock_gettime(clockid_t id, struct timespec *time) {
    int (*real)(clockid_t, struct timespec *) = dlsym(RTLD_NEXT, "clock_gettime");
    int result = real(id, time);
    time->tv_sec += id == CLOCK_REALTIME ? STEP : 0;
    return result;
}"#;

/// To `loop` it is as if the clock was stepped after all that has happened so far.
fn step_clock(world: &mut World, seconds: i32) {
    let (source, library) = (world.write("clock.c", STEPPED), world.path("clock.so"));
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", &format!("-DSTEP={seconds}"), "-o"]).args([&library, &source]);
    assert!(cc.arg("-ldl").status().unwrap().success());
    world.set_env("LD_PRELOAD", library);
}

fn install(world: &World, version: &str) {
    let shim = format!(
        "# {version}\nexec bash -c 'exec -a claude \"$0\" \"$@\"' {:?} \"$@\"",
        fixture_program("agent")
    );
    world.install_script("claude", &shim);
}

#[test]
fn only_the_agent_from_before_an_upgrade_is_outdated_after_a_step_either_way() {
    for seconds in [8 * 3600, -3600] {
        let mut world = World::new();
        install(&world, "1");
        let before = world.by_hand("before", "claude");
        let ticks = || world.read("/proc/uptime").split(' ').next().unwrap().parse().unwrap();
        let born = Duration::from_millis(process::start_ticks(before.pid).unwrap() * 10);
        wait_for("a later tick", || {
            Duration::from_secs_f64(ticks()) > born + Duration::from_millis(200)
        });
        install(&world, "2");
        world.by_hand("after", "claude");
        step_clock(&mut world, seconds);
        let roll = world.restart("--outdated --adopt", 0).gives(&before, "restarted");
        assert_eq!(roll.outcomes().len(), 1, "after a step of {seconds} s");
    }
}
