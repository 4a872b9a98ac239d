//! What the operator ends during a roll stays ended, and what a kill cuts off is mended.

use crate::support::{
    Agent, Habit, NEW, Running, Signal, World, loop_program, process, wait_for, wait_for_eq,
};

/// A roll that has restarted `first`, and waits for the agent that is given back.
fn roll_past(world: &World, first: &Agent) -> (Running, Agent) {
    let busy = world.adopted("busy", "claude");
    world.tell(&busy, "/work");
    world.rotate(NEW);
    let roll = world.background("restart --stale --format json");
    wait_for("the first restart", || !world.events("session.restarted").is_empty());
    world.assert_holds(first, NEW);
    (roll, busy)
}

#[test]
fn an_agent_that_is_quit_in_its_shell_stays_quit_and_the_next_program_has_the_pane() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    let (roll, busy) = roll_past(&world, &agent);
    world.tell(&agent, "/exit");
    world.wait_for_shell(&agent.pane, ":");
    world.type_line(&agent.pane, "cat >heard");
    wait_for("the next program", || world.path("work/heard").exists());
    world.tell(&busy, "/rest");
    let roll = roll.finish().exits(0).mentions("it has ended since");
    assert!(roll.row(&agent)["pid"].is_null());
    world.type_line(&agent.pane, "mine");
    wait_for_eq(|| world.read("work/heard"), "mine\n");
    assert_eq!(world.starts(&agent).len(), 2);
}

#[test]
fn an_agent_that_is_quit_in_its_own_pane_stays_quit() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    let (roll, busy) = roll_past(&world, &agent);
    world.tell(&agent, "/exit");
    wait_for_eq(|| world.show(&agent.pane, "#{pane_dead}"), "1");
    world.tell(&busy, "/rest");
    roll.finish().exits(0).mentions("it has ended since");
    assert_eq!(world.starts(&agent).len(), 2);
}

#[test]
fn a_program_that_was_opened_in_the_shell_of_a_killed_roll_is_left_alone() {
    let world = World::new();
    world.set_common_habits(&[Habit::HeldExit]);
    let agent = world.adopted("mine", "claude");
    world.rotate(NEW);
    let roll = world.background("restart --all --grace 60");
    wait_for("the stop", || world.was_signalled(&agent));
    drop(roll);
    world.release_exits();
    wait_for_eq(|| world.show(&agent.pane, "#{pane_input_off}"), "0");
    world.wait_for_shell(&agent.pane, ":");
    world.type_line(&agent.pane, "cat >heard");
    wait_for("the next program", || world.path("work/heard").exists());
    world.restart("--stale", 1).skips(&agent, "occupied");
}

#[test]
fn a_daemons_restart_runs_nothing_else_of_the_panes_command() {
    let world = World::new();
    let (pane, _) = world.open("mine", &world.work(), &["codex && touch pushed; sleep 0"]);
    let agent = world.agent_in("mine", &pane);
    world.rotate(NEW);
    world.restart("--stale --adopt --refresh-daemons", 0).gives(&agent, "restarted");
    assert_eq!(process::environ(world.codex_daemon())["TOKEN"], NEW);
    assert!(!world.path("work/pushed").exists());
}

#[test]
fn an_adoption_that_is_killed_at_its_record_or_before_its_tag_is_mended_by_the_next() {
    for has_record in [false, true] {
        let world = World::new();
        let agent = world.by_hand("mine", "claude --append-system-prompt $(seq -s - 300)");
        if has_record {
            world.ok("adopt --all");
            world.tmux(&["set-option", "-pu", "-t", &agent.pane, "@loop-session"]);
        } else {
            let script = r#"ulimit -c 0; ulimit -f 1; exec "$0" adopt --all"#;
            world
                .run_command(world.command("sh").args(["-c", script]).arg(loop_program()))
                .exits(-Signal::XFSZ.as_raw());
        }
        assert_eq!(world.show(&agent.pane, "#{@loop-session}"), "");
        world.rotate(NEW);
        assert_eq!(world.restart("--stale --adopt", 0).outcomes(), ["restarted"]);
        assert_eq!(
            (world.show(&agent.pane, "#{@loop-session}"), world.records().len()),
            ("mine".into(), 1)
        );
    }
}

#[test]
fn a_variable_that_a_killed_roll_lost_is_named() {
    let world = World::new();
    let agent = world.adopted("mine", "PS1='$(sleep 2)> '; BY_HAND=1 claude");
    world.rotate(NEW);
    let roll = world.background("restart --all");
    wait_for("the launcher's line", || world.screen(&agent.pane).contains(" launch "));
    drop(roll);
    assert_eq!(world.wait_until_holds(&agent, NEW).var("BY_HAND"), None);
    world.ok("status").mentions("lost BY_HAND");
    world.ok("restart --stale").mentions("lost BY_HAND");
    assert_eq!(world.events("session.variables_lost")[0]["names"], "BY_HAND");
}
