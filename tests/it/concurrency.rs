//! Sessions roll side by side, down one connection.

use std::collections::BTreeSet;

use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

use crate::support::{Agent, Event, Habit, NEW, Running, World, wait_for};

fn stopping(world: &World, fleet: &[Agent]) -> usize {
    fleet.iter().filter(|agent| world.was_signalled(agent)).count()
}

#[test]
fn twenty_sessions_are_in_flight_at_once() {
    let world = World::deployed();
    world.set_common_habits(&[Habit::HeldExit]);
    let fleet = world.fleet_of(20);
    world.rotate(NEW);
    let roll = world.background("restart --all --no-canary --grace 60 --format json");
    wait_for("all to be stopping while none has gone", || stopping(&world, &fleet) == 20);
    world.release_exits();
    assert_eq!(roll.finish().exits(0).outcomes(), ["restarted"; 20]);
    for agent in &fleet {
        world.assert_holds(agent, NEW);
    }
}

/// The most sessions that were ever between their signal and their next start.
fn most_in_flight(world: &World) -> usize {
    world.with_log(|log| {
        let mut down = BTreeSet::new();
        let counts = log.iter().map(|entry| {
            match entry.event {
                Event::Signalled => down.insert(&entry.conversation),
                Event::Started(_) => down.remove(&entry.conversation),
                _ => false,
            };
            down.len()
        });
        counts.max().unwrap()
    })
}

#[test]
fn parallel_bounds_the_sessions_in_flight() {
    let world = World::deployed();
    world.set_common_habits(&[Habit::SlowExit]);
    world.fleet_of(4);
    world.rotate(NEW);
    world.restart("--all --no-canary --parallel 2", 0);
    assert_eq!(most_in_flight(&world), 2);
}

/// A roll of `size` agents with these habits, which `loop` believes has one core to work with.
fn roll_on_one_core(size: usize, habits: &[Habit]) -> (World, Vec<Agent>, Running) {
    let world = World::deployed();
    world.set_common_habits(habits);
    let fleet = world.fleet_of(size);
    world.rotate(NEW);
    // A child inherits the affinity of the thread that starts it.
    let start = || {
        let mut one = CpuSet::new();
        one.set(sched_getcpu());
        sched_setaffinity(None, &one).unwrap();
        world.background("restart --all --no-canary --probe 60 --grace 60 --format json")
    };
    let roll = std::thread::scope(|scope| scope.spawn(start).join().unwrap());
    (world, fleet, roll)
}

#[test]
fn an_agent_is_not_stopped_until_there_is_a_core_to_start_it_on() {
    let (world, fleet, _roll) = roll_on_one_core(6, &[Habit::HeavyStart]);
    wait_for("the first to be back", || fleet.iter().any(|agent| world.starts(agent).len() == 2));
    let stopped_early = world.with_log(|log| {
        let roll = log.iter().skip_while(|entry| entry.event != Event::Signalled);
        let early = roll.take_while(|entry| !matches!(entry.event, Event::Started(_)));
        early.filter(|entry| entry.event == Event::Signalled).count()
    });
    assert!(stopped_early < 6, "all were stopped before any was back");
    // Nobody waits for another's probe window, which has not ended yet.
    for agent in &fleet {
        world.wait_until_holds(agent, NEW);
    }
}

#[test]
fn an_agent_that_only_waits_holds_no_core() {
    let (world, fleet, _roll) = roll_on_one_core(3, &[Habit::HeldExit]);
    wait_for("all to be stopping while none has gone", || stopping(&world, &fleet) == 3);
    world.release_exits();
    for agent in &fleet {
        world.wait_until_holds(agent, NEW);
    }
}

#[test]
fn the_canary_is_ready_before_any_other_is_stopped() {
    let world = World::deployed();
    world.fleet_of(3);
    let before = world.with_log(<[_]>::len);
    world.rotate(NEW);
    world.restart("--all", 0);
    let stopped_early = world.with_log(|log| {
        let early = log[before..].iter().take_while(|entry| entry.event != Event::Ready);
        early.filter(|entry| entry.event == Event::Signalled).count()
    });
    assert_eq!(stopped_early, 1);
}

/// The clients that ran a command, by tmux's own log.
fn clients_that_ran(log: &str, command: &str) -> BTreeSet<String> {
    let lines = log.lines().filter_map(|line| line.split_once(" command: "));
    let matching = lines.filter(|(_, line)| line.starts_with(command));
    // A hook's command has only the time before it.
    matching.filter_map(|(head, _)| Some(head.split_once(": ")?.1.to_owned())).collect()
}

#[test]
fn a_roll_uses_one_client_to_respawn_and_at_most_four_in_all() {
    let world = World::deployed();
    world.tmux(&["set-option", "-s", "message-limit", "100000"]);
    world.fleet_of(10);
    world.rotate(NEW);
    let mut others = clients_that_ran(&world.message_log(), "");
    world.restart("--all", 0);
    let log = world.message_log();
    others.extend(clients_that_ran(&log, "show-messages"));
    let used: Vec<_> = clients_that_ran(&log, "").difference(&others).cloned().collect();
    assert!(used.len() <= 4, "{used:?}");
    assert_eq!(clients_that_ran(&log, "respawn-pane").len(), 1);
}
