//! The old process and its children are really gone before the new one starts.

use serde_json::json;

use crate::support::{Agent, Event, Habit, NEW, OLD, World, process};

/// The first process's children: the one in its terminal session, and the one that detached.
fn children(world: &World, agent: &Agent) -> (u32, u32) {
    world.set_common_habits(&[]);
    world.set_habits(agent, &[]);
    world.logged(agent, |event| match *event {
        Event::Children { attached, detached } => Some((attached, detached)),
        _ => None,
    })[0]
}

fn exits(world: &World, agent: &Agent) -> usize {
    world.logged(agent, |event| (*event == Event::Exited).then_some(())).len()
}

#[test]
fn a_slow_agent_gets_its_time_to_exit() {
    let world = World::deployed();
    let agent = world.spawn(1, &[Habit::SlowExit]);
    world.rotate(NEW);
    world.restart("--all --grace 30", 0);
    world.assert_holds(&agent, NEW);
    assert_eq!(exits(&world, &agent), 1);
}

#[test]
fn an_agent_that_ignores_term_is_killed_after_the_grace_period() {
    let world = World::deployed();
    let agent = world.spawn(1, &[Habit::IgnoresTerm]);
    world.rotate(NEW);
    world.restart("--all --grace 1", 0);
    world.assert_holds(&agent, NEW);
    assert!(world.was_signalled(&agent) && !process::alive(agent.pid));
}

#[test]
fn children_in_the_terminal_session_end_and_detached_ones_are_named() {
    let world = World::deployed();
    let agent = world.spawn(1, &[Habit::Children]);
    let (attached, detached) = children(&world, &agent);
    world.rotate(NEW);
    let row = world.restart("--all", 0).row(&agent);
    assert_eq!(row["leftovers"], json!([{"pid": detached, "name": "sleep"}]));
    assert!(!process::alive(attached) && process::alive(detached));
    world
        .run("status")
        .mentions(&format!("(pid {detached}), left over"))
        .mentions("--kill-leftovers");

    world.restart("--all --kill-leftovers", 0);
    assert!(!process::alive(detached), "a recorded leftover was forgotten");
}

#[test]
fn kill_leftovers_ends_a_detached_child_that_holds_a_retired_value() {
    let world = World::deployed();
    let agent = world.spawn(1, &[Habit::Children]);
    let (_, detached) = children(&world, &agent);
    world.rotate(NEW);
    world.restart("--all --kill-leftovers", 0);
    assert!(!process::alive(detached));
}

#[test]
fn a_detached_child_that_holds_nothing_retired_is_no_leftover() {
    let world = World::deployed();
    let agent = world.spawn(1, &[Habit::Children]);
    let (_, detached) = children(&world, &agent);
    world.rotate(OLD);
    assert_eq!(world.restart("--all --kill-leftovers", 0).row(&agent)["leftovers"], json!([]));
    assert!(process::alive(detached));
}

#[test]
fn under_a_shell_the_agents_children_end_and_the_shells_other_jobs_do_not() {
    let world = World::new();
    world.set_common_habits(&[Habit::Children]);
    let agent = world.adopted("mine", "sleep 600 & echo $! >job; claude");
    let (attached, _) = children(&world, &agent);
    world.rotate(NEW);
    world.restart("--all --kill-leftovers", 0);
    world.assert_holds(&agent, NEW);
    assert!(!process::alive(attached));
    assert!(process::alive(world.read("work/job").trim().parse().unwrap()));
}
