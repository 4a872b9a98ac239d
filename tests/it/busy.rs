//! An agent in the middle of a turn finishes it first, unless the key has leaked.

use crate::support::{FATAL, NEW, World, wait_for};

#[test]
fn the_others_roll_while_a_busy_agent_finishes_its_turn() {
    let world = World::deployed();
    let [busy, idle] = world.fleet();
    world.tell(&busy, "/work");
    world.rotate(NEW);
    let roll = world.background("restart --all --format json");
    world.wait_until_holds(&idle, NEW);
    world.assert_untouched(&busy);
    world.tell(&busy, "/rest");
    assert_eq!(roll.finish().exits(0).outcomes(), ["restarted"; 2]);
    world.assert_holds(&busy, NEW);
}

#[test]
fn an_agent_that_is_still_busy_after_the_wait_is_skipped_and_fails_the_run() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.tell(&agent, "/work");
    world.restart("--all --wait 0.3", 1).skips(&agent, "working");
    world.assert_untouched(&agent);
}

#[test]
fn a_conversation_changed_during_the_wait_is_the_one_resumed() {
    let world = World::deployed();
    let [busy, idle] = world.fleet();
    world.tell(&busy, "/work");
    world.rotate(NEW);
    let roll = world.background("restart --all");
    world.wait_until_holds(&idle, NEW);
    let cleared = world.tell(&busy, "/clear");
    roll.finish().exits(0);
    world.assert_holds(&cleared, NEW);
}

#[test]
fn now_interrupts_and_tells_only_the_interrupted_to_carry_on() {
    let world = World::new();
    let [busy, idle] = ["busy", "idle"].map(|name| world.adopted(name, "claude --add-dir /srv"));
    world.tell(&busy, "/work");
    world.rotate(NEW);
    let roll = world.restart("--all --now", 0);
    assert_ne!(roll.row(&busy)["detail"], roll.row(&idle)["detail"]);
    let told = world.assert_holds(&busy, NEW).start.prompt.is_some();
    wait_for("a word to carry on", || told || world.inputs(&busy).len() > 1);
    assert_eq!(world.assert_holds(&idle, NEW).start.prompt, None);

    world.restart("busy", 0);
    assert_eq!(world.live(&busy).start.prompt, None, "it was told a second time");
}

#[test]
fn an_interrupted_agent_is_named_even_if_it_was_rolled_back() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    world.tell(&agent, "/work");
    world.rotate(FATAL);
    world.restart("--all --now --probe 1", 1).mentions("interrupted").mentions("told to carry on");
}

#[test]
fn an_agent_that_begins_anew_is_not_said_to_have_been_told_to_carry_on() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    world.tell(&agent, "/work");
    std::fs::remove_file(&world.find("home/.claude/projects/*/*.jsonl")[0]).unwrap();
    world.restart("--all --now --allow-fresh", 0).mentions("interrupted").omits("carry on");
}
