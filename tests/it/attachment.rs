//! Before tmux 3.8 any attached control client can crash the server, so `loop` is seldom one.

use crate::{
    support::{NEW, World, process, wait_for, wait_for_eq},
    watch::{control_clients, status_line, watching},
};

fn count_attachments(world: &World) {
    world.tmux(&["set-hook", "-g", "client-attached", "set-option -ga @attached x"]);
}

fn attachments(world: &World) -> usize {
    world.tmux(&["show-options", "-gqv", "@attached"]).len()
}

#[test]
fn the_watcher_stays_attached_by_default_only_where_two_windows_can_close_at_once() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    let _watcher = watching(&world, "--auto --settle 0");
    world.rotate(NEW);
    world.wait_until_holds(&agent, NEW);
    wait_for("the roll to end", || !world.events("session.restarted").is_empty());
    wait_for_eq(|| control_clients(&world), usize::from(world.tmux_is_at_least(3, 8)));
    world.open("build", &world.work(), &["sleep", "600"]);
    world.tmux(&["new-window", "-d", "-t", "=build:", "sleep", "600"]);
    world.try_tmux(&["kill-window", "-t", "=build:0", ";", "kill-window", "-t", "=build:1"]);
    assert_eq!(world.sessions().iter().filter(|name| !name.starts_with('_')).count(), 2);
}

#[test]
fn a_roll_lets_go_while_it_only_waits_and_its_recording_still_plays() {
    let world = World::deployed();
    let [idle, busy] = world.fleet();
    world.tell(&busy, "/work");
    world.rotate(NEW);
    let roll = world.background("restart --stale --format json --record roll.jsonl");
    world.wait_until_holds(&idle, NEW);
    wait_for_eq(|| control_clients(&world), 0);
    world.assert_untouched(&busy);
    world.tell(&busy, "/rest");
    roll.finish().exits(0).gives(&busy, "restarted");
    let [before, after] = [idle, busy].map(|agent| format!("> respawn-pane -t \"{}\"", agent.pane));
    let replay = world.ok("replay roll.jsonl").mentions(&before).mentions(&after).stdout;
    // tmux refuses a respawn until it has noticed the death, and is then asked again.
    let refused = replay.matches("still active").count();
    assert_eq!(replay.matches("> respawn-pane").count() - refused, 2);
}

#[test]
fn a_roll_that_never_waits_attaches_once() {
    let world = World::new();
    for name in ["a", "b", "c"] {
        world.by_hand(name, "claude");
    }
    count_attachments(&world);
    world.rotate(NEW);
    assert_eq!(world.restart("--stale --adopt", 0).outcomes(), ["restarted"; 3]);
    assert_eq!(attachments(&world), 1);
}

#[test]
fn a_roll_heeds_an_option_that_was_set_while_it_waited() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.tell(&agent, "/work");
    world.rotate(NEW);
    let roll = world.background("restart --stale");
    wait_for("the wait", || roll.stdout().contains("working"));
    world.tmux(&["set-option", "-s", "command-alias[99]", "respawn-pane=kill-pane"]);
    world.tell(&agent, "/rest");
    roll.finish().exits(1).mentions("redefines `respawn-pane`");
    world.assert_untouched(&agent);
}

#[test]
fn an_attached_watcher_that_must_connect_again_heeds_a_manual_window_size_and_works_on() {
    let world = World::new();
    world.adopted("mine", "claude");
    let (server, watcher) = (world.server_pid().unwrap(), watching(&world, "--attach"));
    world.tmux(&["set-option", "-gw", "window-size", "manual"]);
    let client = world.tmux(&["list-clients", "-F", "#{client_name}"]);
    world.tmux(&["detach-client", "-t", &client]);
    if world.tmux_is_at_least(3, 3) && !world.tmux_is_at_least(3, 7) {
        wait_for("the refusal", || watcher.stderr().contains("window-size manual"));
    }
    world.rotate(NEW);
    wait_for_eq(|| status_line(&world), "1/1 stale");
    assert!(process::alive(server));
}
