//! The lag bites: a check that waits on the attempt fails under it, and one that waits on the
//! outcome passes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use crate::support::{NEW, World, checkout, wait_for};

/// Longer than a loaded machine keeps a test from its next line, so the race is always lost.
const FORCED: Duration = Duration::from_secs(2);

fn lagging_world() -> World {
    let world = World::bare();
    world.deploy("");
    world.set_lag(FORCED);
    world.boot();
    world
}

fn fails(racy_check: impl FnOnce()) -> bool {
    catch_unwind(AssertUnwindSafe(racy_check)).is_err()
}

#[test]
fn taking_a_new_pid_for_a_resumed_agent_fails_under_lag() {
    let world = lagging_world();
    let [agent] = world.fleet();
    world.rotate(NEW);
    let _roll = world.background("restart --all");
    wait_for("the attempt", || world.pane_pid(&agent.pane) != agent.pid);
    assert!(fails(|| assert_eq!(world.starts(&agent).len(), 2)));
    world.wait_until_holds(&agent, NEW);
}

#[test]
fn taking_a_new_session_for_a_logged_event_fails_under_lag() {
    let world = lagging_world();
    let _start = world.background("start api --cwd work -- sleep 600");
    wait_for("the attempt", || world.sessions().contains(&"loop-api".to_owned()));
    std::thread::sleep(FORCED / 2); // Sleeping and hoping, which would pass without the lag.
    assert!(fails(|| assert_eq!(world.events("session.spawned").len(), 1)));
    wait_for("the outcome", || world.events("session.spawned").len() == 1);
}

#[test]
fn the_shipped_code_does_not_know_of_the_lag() {
    let pattern = format!("{}/src/**/*.rs", glob::Pattern::escape(checkout().to_str().unwrap()));
    let sources: Vec<_> = glob::glob(&pattern).unwrap().flatten().collect();
    assert!(sources.iter().any(|file| file.ends_with("main.rs")));
    for file in sources {
        let code = std::fs::read_to_string(&file).unwrap();
        assert!(!code.contains("LOOP_TEST_"), "{} names a test's variable", file.display());
    }
}
