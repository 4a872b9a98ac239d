//! Reading the event log, and the command that hears of each event.

use serde_json::Value;

use crate::support::{NEW, OLD, World, wait_for};

#[test]
fn events_prints_the_log_and_follow_prints_what_comes_later() {
    let world = World::new();
    world.ok("events");
    world.started("api", "-- claude");
    world.ok("events").mentions("session.spawned").mentions("api");
    let follower = world.background("events --follow --format json");
    wait_for("the past", || follower.stdout().contains("session.spawned"));
    world.restart("api", 0);
    wait_for("the restart", || follower.stdout().contains("session.restarted"));
    for line in follower.stdout().lines() {
        assert!(serde_json::from_str::<Value>(line).unwrap()["ts"].is_string());
    }
}

#[test]
fn a_torn_line_in_the_log_hides_no_other() {
    let world = World::new();
    world.started("api", "-- claude");
    let log = &world.find("**/events.jsonl")[0];
    world.write(log, format!("{{\"ts\": \"20\n{}", world.read(log)));
    world.ok("events").mentions("session.spawned");
}

#[test]
fn on_event_gets_each_event_as_json_on_its_standard_input() {
    let world = World::new();
    let heard = world.text_path("heard");
    world.configure(&format!("on_event = 'echo \"$(cat)\" >>{heard}; env >>{heard}.env'"));
    world.started("api", "-- claude");
    world.rotate(NEW);
    world.restart("api", 0);
    for kind in ["session.spawned", "session.restarted"] {
        let logged = &world.events(kind)[0];
        let is_logged =
            |line: &str| serde_json::from_str::<Value>(line).is_ok_and(|e| e == *logged);
        wait_for(kind, || world.read("heard").lines().any(is_logged));
    }
    world.assert_no_leak(&[OLD, NEW]);
}

#[test]
fn a_slow_or_failing_on_event_holds_nothing_up() {
    let world = World::new();
    world.configure("on_event = 'sleep 600'");
    let agent = world.started("api", "-- claude");
    assert!(world.loop_command("restart api").output().unwrap().status.success());
    world.configure("on_event = 'echo noise; exit 1'");
    world.restart("api", 0).gives(&agent, "restarted");
}

#[test]
fn a_log_saved_with_a_bom_and_no_final_newline_loses_no_event() {
    let world = World::new();
    world.started("api", "-- claude");
    let log = &world.find("home/.local/state/loop/*/events.jsonl")[0];
    world.write(log, format!("\u{feff}{}", world.read(log).trim_end()));
    world.ok("events").mentions("session.spawned");
    world.ok("stop api");
    world.ok("events").mentions("session.spawned").mentions("session.stopped").omits("warning");
}
