//! What a person types at an agent while it is down.

use crate::support::{
    Agent, DIALOG, Habit, Running, Sandbox, Signal, World, wait_for, wait_for_eq,
};

fn world() -> World {
    let world = World::new();
    world.set_common_habits(&[Habit::ShowsPrompt, Habit::HeldExit]);
    world
}

/// Begins a restart, and types while the old process is on its way out.
fn type_during_restart(world: &World, agent: &Agent, keys: &str) -> (Running, Sandbox) {
    let person = world.attach_person(&agent.pane);
    let shows = |text: &str| person.tmux(&["capture-pane", "-p"]).contains(text);
    wait_for("the client", || shows("ready on"));
    let roll = world.background(&format!("restart {} --grace 60 --json", agent.name));
    wait_for("the stop", || world.was_signalled(agent));
    person.tmux(&["send-keys", "-l", keys]);
    wait_for("the echo", || shows(keys.rsplit('\r').next().unwrap()));
    (roll, person)
}

/// The name and the text of each buffer that holds such keys.
fn saved(world: &World) -> Vec<(String, String)> {
    let names = world.tmux(&["list-buffers", "-F", "#{buffer_name}"]);
    let names = names.lines().filter(|name| name.starts_with("loop-typed-"));
    names.map(|name| (name.into(), world.tmux(&["show-buffer", "-b", name]))).collect()
}

#[test]
fn keys_that_a_person_types_during_the_restart_reach_the_new_prompt_unsent() {
    for is_in_shell in [true, false] {
        let world = world();
        let agent = match is_in_shell {
            true => world.adopted("mine", "claude"),
            false => world.started("mine", "-- claude"),
        };
        let (roll, _person) = type_during_restart(&world, &agent, "touch ran\rmore");
        world.release_exits();
        roll.finish().exits(0).gives(&agent, "restarted");
        world.assert_drafts(&agent, "touch ran more");
        assert_eq!((world.inputs(&agent).len(), world.path("work/ran").exists()), (0, false));
        assert_eq!(saved(&world), []);
    }
}

#[test]
fn keys_answer_no_dialog_and_wait_in_a_buffer_that_the_row_names() {
    let world = world();
    let agent = world.adopted("mine", "claude");
    world.rotate(DIALOG);
    let (roll, _person) = type_during_restart(&world, &agent, "yes please");
    world.release_exits();
    let run = roll.finish().exits(1).ends(&agent, "waiting", "at-prompt");
    let [(buffer, text)] = saved(&world).try_into().unwrap();
    run.mentions(&buffer);
    assert_eq!((&*text, world.inputs(&agent).len()), ("yes please", 0));
}

#[test]
fn a_kill_of_loop_leaves_each_persons_keys_in_a_buffer_and_the_pane_in_its_place() {
    let world = world();
    for (name, keys) in [("one", "touch 'first' $HOME"), ("two", "touch second")] {
        let agent = world.adopted(name, "claude");
        let (roll, _person) = type_during_restart(&world, &agent, keys);
        roll.signal(Signal::KILL);
        wait_for("the buffer", || saved(&world).iter().any(|(_, text)| text == keys));
        let panes = ["list-panes", "-s", "-t", name, "-F", "#{window_index} #{pane_id}"];
        wait_for_eq(|| world.tmux(&panes), format!("0 {}", agent.pane));
    }
    assert_eq!(saved(&world).len(), 2);
}
