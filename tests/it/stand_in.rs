//! The stand-in and the search for leaks can show the faults that other tests rule out.

use crate::support::{Habit, NEW, OLD, Signal, World, process, wait_for};

#[test]
fn a_second_copy_of_a_conversation_is_noticed() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.open("twin", &world.work(), &["claude", "--resume", &agent.id]);
    wait_for("both copies", || world.copies(&agent).len() == 2);
    let overlaps: Vec<_> = world.starts(&agent).iter().map(|start| start.overlapped).collect();
    assert_eq!(overlaps, [false, true]);
}

#[test]
fn a_signal_is_noticed_even_when_the_agent_lives_on() {
    let world = World::deployed();
    let agent = world.spawn(1, &[Habit::IgnoresTerm]);
    process::signal(agent.pid, Signal::TERM);
    wait_for("the signal to be noticed", || !world.is_untouched(&agent));
    world.tell(&agent, "still there?");
}

#[test]
fn a_flag_with_many_values_swallows_the_prompt() {
    let world = World::new();
    let agent = world.by_hand("mine", "claude --add-dir /srv 'carry on'");
    assert_eq!(world.live(&agent).start.prompt, None);
}

#[test]
fn the_codex_daemon_outlives_its_agent_and_keeps_its_token() {
    let world = World::new();
    let agent = world.by_hand("mine", "codex 'fix the build'");
    world.tell(&agent, "/exit");
    wait_for("the agent to exit", || !process::alive(agent.pid));
    assert_eq!(process::environ(world.codex_daemon())["TOKEN"], OLD);
}

#[test]
fn the_search_for_leaks_finds_planted_values() {
    let world = World::new();
    world.rotate(NEW);
    world.assert_no_leak(&[NEW]);
    world.write("home/note", NEW);
    world.open("careless", &world.work(), &["sh", "-c", "sleep 600; true", NEW]);
    let mut wanted = vec!["home/note", "command lines", "tmux's panes"];
    wanted.extend(world.tmux_is_at_least(3, 2).then_some("tmux's log"));
    wait_for("each leak", || world.leaks(&[NEW]) == wanted);
}
