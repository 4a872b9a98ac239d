//! An upgrade may replace, move or disable `loop`'s own file at any moment.

use crate::support::{Habit, NEW, World, loop_program, wait_for};

/// Runs shell code in which `$0` is the `loop` under test.
fn sh(world: &World, script: &str) {
    world.run_command(world.command("sh").args(["-c", script]).arg(loop_program())).exits(0);
}

fn a_stopped_agent_comes_back_after(upgrade: &str) {
    let world = World::new();
    world.set_common_habits(&[Habit::HeldExit]);
    let fleet = [world.adopted("typed", "claude"), world.started("direct", "-- claude")];
    sh(&world, r#"cp "$0" bin/loop"#);
    world.rotate(NEW);
    let roll =
        world.background_command(world.command("loop").args(["restart", "--all", "--grace", "60"]));
    wait_for("a stop", || fleet.iter().any(|agent| world.was_signalled(agent)));
    sh(&world, upgrade);
    world.release_exits();
    roll.finish().exits(0);
    fleet.iter().for_each(|agent| drop(world.assert_holds(agent, NEW)));
}

#[test]
fn a_roll_goes_on_when_loop_is_replaced() {
    a_stopped_agent_comes_back_after(r#"cp "$0" bin/draft && mv bin/draft bin/loop"#);
}

#[test]
fn a_roll_goes_on_when_loop_is_removed() {
    a_stopped_agent_comes_back_after("rm bin/loop");
}

#[test]
fn a_roll_goes_on_when_loop_is_not_executable() {
    a_stopped_agent_comes_back_after("chmod 644 bin/loop");
}

#[test]
fn a_roll_goes_on_when_loop_is_half_downloaded() {
    a_stopped_agent_comes_back_after(
        r#"rm bin/loop; head -c 9000 "$0" >bin/loop; chmod +x bin/loop"#,
    );
}

#[test]
fn a_detached_watcher_and_its_hooks_outlive_the_version_that_a_link_led_to() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    sh(&world, r#"mkdir 1 2; cp "$0" 1/loop; cp "$0" 2/loop; ln -s ../1/loop bin/loop"#);
    sh(&world, "loop watch --detach --auto --settle 0; ln -sf ../2/loop bin/loop; rm -r 1");
    world.rotate(NEW);
    world.wait_until_holds(&agent, NEW);
    assert!(world.screen(&agent.pane).contains("bin/loop launch"));
    sh(&world, &world.tmux(&["show-options", "-gqv", "@resurrect-hook-post-save-layout"]));
}

#[test]
fn a_key_wakes_a_sleeper_whose_loop_has_been_removed() {
    let world = World::new();
    world.set_common_habits(&[Habit::ShowsPrompt]);
    let fleet = [world.adopted("typed", "claude"), world.started("direct", "-- claude")];
    sh(&world, r#"cp "$0" bin/loop && loop sleep --all && rm bin/loop"#);
    world.rotate(NEW);
    for agent in &fleet {
        world.tmux(&["send-keys", "-t", &agent.pane, "-l", "hello"]);
        world.wait_until_holds(agent, NEW);
        world.assert_drafts(agent, "hello");
    }
}
