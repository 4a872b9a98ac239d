//! One session goes first, and a bad value costs none.

use crate::support::{Agent, DIALOG, FATAL, Habit, NEW, OLD, World, process};

fn untouched(world: &World, fleet: &[Agent]) -> usize {
    fleet.iter().filter(|agent| world.is_untouched(agent)).count()
}

#[test]
fn a_canary_that_the_new_values_kill_comes_back_on_the_old_and_the_roll_halts() {
    let world = World::deployed();
    let fleet = world.fleet::<4>();
    world.declare(format!("TOKEN={FATAL}\nADDED=1\n"));
    let roll = world.restart("--all --probe 1", 1);
    assert_eq!(
        roll.outcomes(),
        ["failed", "skipped: halted", "skipped: halted", "skipped: halted"]
    );
    assert_eq!(untouched(&world, &fleet), 3);
    for agent in &fleet {
        assert_eq!(world.assert_holds(agent, OLD).var("ADDED"), None);
        assert_eq!(roll.row(agent)["rolledBack"], !world.is_untouched(agent));
    }
}

#[test]
fn a_canary_under_a_shell_is_rolled_back_into_the_same_shell() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    let shell = world.pane_pid(&agent.pane);
    world.rotate(FATAL);
    assert_eq!(world.restart("--all --probe 1", 1).row(&agent)["rolledBack"], true);
    assert_eq!(process::parent(world.assert_holds(&agent, OLD).pid), Some(shell));
}

#[test]
fn a_session_that_alone_is_broken_does_not_halt_the_others() {
    let world = World::deployed();
    let [broken, second, third] = world.fleet();
    world.set_habits(&broken, &[Habit::CannotResume]);
    world.rotate(NEW);
    let roll = world.restart("--all --probe 1", 1).gives(&broken, "failed");
    assert_eq!(roll.row(&broken)["rolledBack"], false);
    world.assert_holds(&second, NEW);
    world.assert_holds(&third, NEW);
}

#[test]
fn a_second_broken_session_in_a_row_halts_the_roll() {
    let world = World::deployed();
    let fleet = world.fleet::<4>();
    world.set_common_habits(&[Habit::CannotResume]);
    world.rotate(NEW);
    let roll = world.restart("--all --probe 10", 1);
    assert_eq!(roll.outcomes(), ["failed", "failed", "skipped: halted", "skipped: halted"]);
    assert_eq!(untouched(&world, &fleet), 2);
}

#[test]
fn without_a_canary_all_go_at_once_and_all_are_rolled_back() {
    let world = World::deployed();
    let fleet = world.fleet::<3>();
    world.rotate(FATAL);
    assert_eq!(world.restart("--all --probe 1 --no-canary", 1).outcomes(), ["failed"; 3]);
    for agent in &fleet {
        assert_ne!(world.assert_holds(agent, OLD).pid, agent.pid);
    }
}

#[test]
fn without_rollback_the_first_death_halts_and_its_pane_is_kept() {
    let world = World::deployed();
    let fleet = world.fleet::<3>();
    world.rotate(FATAL);
    let roll = world.restart("--all --probe 10 --no-rollback", 1);
    assert_eq!(roll.outcomes(), ["failed", "skipped: halted", "skipped: halted"]);
    let canary = fleet.iter().find(|agent| !world.is_untouched(agent)).unwrap();
    assert_eq!(roll.row(canary)["rolledBack"], false);
    assert_eq!(world.starts(canary).len(), 2);
    world.rotate(NEW);
    world.restart("--all", 0);
    world.assert_holds(canary, NEW);
}

#[test]
fn a_bad_source_halts_only_its_own_sessions() {
    let world = World::new();
    world.write("secrets/other.env", "TOKEN=other-1\n");
    let doomed = ["a", "b"].map(|name| world.started(name, "-- claude"));
    let other = world.started("c", "--env-file secrets/other.env -- claude");
    world.rotate(FATAL);
    world.write("secrets/other.env", "TOKEN=other-2\n");
    world.restart("--all --probe 1", 1).gives(&other, "restarted");
    assert_eq!(untouched(&world, &doomed), 1);
}

#[test]
fn a_canary_at_a_dialog_is_waiting_halts_the_roll_and_takes_no_message() {
    let world = World::deployed();
    let fleet = world.fleet::<3>();
    world.rotate(DIALOG);
    let key_end = &DIALOG[DIALOG.len() - 12..];
    let roll = world.restart("--all -vvv", 1).omits(key_end);
    assert_eq!(roll.outcomes(), ["skipped: halted", "skipped: halted", "waiting"]);
    assert_eq!(untouched(&world, &fleet), 2);
    let canary = fleet.iter().find(|agent| !world.is_untouched(agent)).unwrap();
    world.assert_holds(canary, DIALOG);
    assert!(world.screen(&canary.pane).contains(key_end));

    world.run(&format!("send {} yes --retries 0", canary.name)).exits(1);
    world.tell(canary, "answered by a person");
    assert_eq!(world.inputs(canary), ["answered by a person"]);
}

#[test]
fn a_rollback_does_not_take_the_bad_value_from_tmux() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.tmux(&["set-option", "-ga", "update-environment", "TOKEN"]);
    world.tmux(&["set-environment", "-t", &agent.pane, "TOKEN", FATAL]);
    world.rotate(FATAL);
    assert_eq!(world.restart("--all", 1).row(&agent)["rolledBack"], true);
    world.assert_holds(&agent, OLD);
}
