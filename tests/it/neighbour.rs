//! The watcher stays out of the way of people, and of tmux-resurrect.

use crate::{
    reboot::{reboot, restored},
    support::{NEW, Running, World, checkout, loop_program, wait_for, wait_for_eq},
};

fn private_session(world: &World) -> Option<String> {
    world.sessions().into_iter().find(|name| name.starts_with("_loop-"))
}

/// Starts a watcher, and waits until it has published what it sees.
fn watching(world: &World) -> Running {
    let agent = world.adopted("stale", "TOKEN=other claude");
    let watcher = world.background("watch --attach");
    wait_for_eq(|| world.show(&agent.pane, "#{@loop-status}"), "1/1 stale");
    watcher
}

/// As tmux-resurrect does it.
fn run_hook(world: &World, name: &str, argument: &str) {
    let hook = world.tmux(&["show-options", "-gqv", &format!("@resurrect-hook-{name}")]);
    world.run_command(world.command("bash").args(["-c", &format!("{hook} {argument}")])).exits(0);
}

#[test]
fn nothing_of_it_is_saved_and_the_operators_hook_runs_once_and_is_put_back() {
    let world = World::new();
    let own = "echo '#S' >>ran; cat >copy";
    world.tmux(&["set", "-g", "@resurrect-hook-post-save-layout", own]);
    let before = world.tmux(&["show-options", "-g"]);
    let watcher = watching(&world);
    let ours = private_session(&world).unwrap();
    world.write("my layout", format!("pane\t{ours}\t0\npane\twork\t0\nstate\t{ours}\twork\n"));
    run_hook(&world, "post-save-layout", "'my layout'");
    assert_eq!([world.read("copy"), world.read("ran")], ["pane\twork\t0\nstate\t\twork\n", "#S\n"]);
    world.ok("watch --stop");
    watcher.finish().exits(0);
    assert_eq!(world.tmux(&["show-options", "-g"]), before);
}

#[test]
fn it_steps_aside_for_a_restore_and_then_brings_the_fleet_back() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    reboot(&world, &[&agent]);
    world.tmux(&["set", "-g", "@loop-restore", "on"]);
    let _watcher = world.background("watch --attach");
    wait_for("the watcher", || private_session(&world));
    run_hook(&world, "pre-restore-all", "");
    assert_eq!(world.sessions(), ["operator"]);
    let pane = restored(&world, "mine", &["bash", "--norc", "-i"]);
    run_hook(&world, "post-restore-all", "");
    assert_eq!(world.wait_until_holds(&agent, NEW).pane, pane);
    wait_for("its return", || private_session(&world));
}

#[test]
fn a_command_with_no_target_and_a_person_who_strays_end_up_in_a_session_of_the_operators() {
    let world = World::new();
    let _watcher = watching(&world);
    assert!(!world.tmux(&["new-window", "-dP", "-F", "#S", "sleep 600"]).starts_with("_loop-"));
    let _terminal = world.attach_person(&private_session(&world).unwrap());
    wait_for("the person to be moved", || {
        let people =
            world.tmux(&["list-clients", "-F", "#{?client_control_mode,,#{client_session}}"]);
        people.lines().any(|session| ["operator", "stale"].contains(&session))
    });
}

#[test]
fn the_plugin_takes_a_bound_key_only_when_it_is_named() {
    let world = World::new();
    std::os::unix::fs::symlink(loop_program(), world.bin().join("loop")).unwrap();
    let is_taken_by_loading = || {
        world.run_command(&mut world.command(checkout().join("loop.tmux"))).exits(0);
        world.tmux(&["list-keys", "-T", "prefix"]).contains("loop refresh --background")
    };
    world.tmux(&["bind-key", "R", "display-message", "mine"]);
    assert!(!is_taken_by_loading());
    world.tmux(&["set", "-g", "@loop-key", "R"]);
    assert!(is_taken_by_loading());
}
