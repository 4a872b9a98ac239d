//! A restart that cannot succeed is not begun.

use std::fs;

use serde_json::json;

use crate::support::{Agent, Habit, NEW, Run, Signal, World, process, wait_for};

#[track_caller]
fn assert_left_alone(world: &World, agent: &Agent, reason: &str) {
    for flags in ["--dry-run", ""] {
        let row = world.restart(&format!("--all {flags}"), 0).skips(agent, reason).row(agent);
        assert_ne!(row["detail"], "", "the row gives no reason");
    }
    world.assert_untouched(agent);
}

#[test]
fn a_session_whose_folder_is_gone_is_left_alone_while_others_roll() {
    let world = World::deployed();
    let [other] = world.fleet();
    let agent = world.spawn_with(2, &[], json!({"cwd": world.folder("worktree")}));
    fs::remove_dir(world.path("worktree")).unwrap();
    world.rotate(NEW);
    assert_left_alone(&world, &agent, "folder-gone");
    world.assert_holds(&other, NEW);
}

#[test]
fn a_program_that_was_uninstalled_is_left_running() {
    let world = World::deployed();
    let [agent] = world.fleet();
    fs::remove_file(world.bin().join("claude")).unwrap();
    assert_left_alone(&world, &agent, "program-gone");
}

#[test]
fn a_program_that_is_not_on_the_new_path_is_left_running() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.declare(format!("PATH={}\n", world.folder("empty").display()));
    assert_left_alone(&world, &agent, "program-gone");
}

#[test]
fn a_conversation_that_the_new_environment_would_not_find_is_left_running() {
    let world = World::new();
    // Its table does not say what a conversation is made of, so none can be copied.
    let agent = world.adopted("mine", "cursor-agent --resume 5d1c0a9e-chat");
    world.declare(format!("CURSOR_CONFIG_DIR={}\n", world.folder("other-account").display()));
    assert_left_alone(&world, &agent, "conversation-in-doubt");
}

#[test]
fn two_agents_in_a_sessions_panes_are_ambiguous() {
    let world = World::deployed();
    let [agent] = world.fleet();
    let split =
        ["split-window", "-P", "-F", "#{pane_id}", "-t", &agent.pane, "claude", "--model", "opus"];
    let twin = world.agent_in("twin", &world.tmux(&split));
    assert_left_alone(&world, &agent, "ambiguous-pane");
    world.assert_untouched(&twin);
}

#[test]
fn a_suspended_agent_is_left_as_it_is() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    process::signal(agent.pid, Signal::STOP);
    wait_for("the shell to take over", || world.screen(&agent.pane).contains("Stopped"));
    assert_left_alone(&world, &agent, "not-in-front");
    assert_eq!(process::stat_field(agent.pid, 3).unwrap(), "T");
}

#[test]
fn verify_tries_the_new_values_once_before_anything_is_stopped() {
    let world = World::deployed();
    let fleet = world.fleet::<2>();
    world.write("secrets/right", NEW);
    let verify = r#"--all --verify 'echo >>tries; [ "$TOKEN" = "$(cat secrets/right)" ]'"#;
    world.rotate("mistyped");
    world.restart(verify, 2);
    world.restart(&format!("{verify} --dry-run"), 2);
    fleet.iter().for_each(|agent| world.assert_untouched(agent));
    world.rotate(NEW);
    assert_eq!(world.restart(verify, 0).outcomes(), ["restarted"; 2]);
    assert_eq!(world.read("tries").lines().count(), 3);
}

#[test]
fn a_plan_that_has_aged_is_checked_again_before_the_stop() {
    let world = World::deployed();
    let [other] = world.fleet();
    let agent = world.spawn_with(2, &[], json!({"cwd": world.folder("worktree")}));
    world.tell(&agent, "/work");
    world.rotate(NEW);
    let roll = world.background("restart --all --format json");
    world.wait_until_holds(&other, NEW);
    fs::remove_dir(world.path("worktree")).unwrap();
    world.tell(&agent, "/rest");
    roll.finish().skips(&agent, "folder-gone");
    world.assert_untouched(&agent);
}

#[test]
fn a_conversation_that_was_never_saved_needs_allow_fresh() {
    let world = World::deployed();
    world.spawn(1, &[]);
    let agent = world.spawn(2, &[Habit::NeverPrompted]);
    world.rotate(NEW);
    assert_left_alone(&world, &agent, "not-resumable");
    world.restart(&format!("{} --allow-fresh", agent.name), 0).gives(&agent, "restarted");
    assert!(world.assert_holds(&agent, NEW).has_args(&["--session-id", &agent.id]));
}

#[test]
fn an_agent_whose_environment_cannot_be_read_is_left_running() {
    let world = World::deployed();
    let agent = world.spawn(1, &[Habit::ClearsEnviron]);
    assert_left_alone(&world, &agent, "unreadable");
}

/// Runs `change` while a roll that has made its plan waits for the agent's turn to end.
fn roll_around(world: &World, agent: &Agent, change: &[&str]) -> Run {
    world.tell(agent, "/work");
    world.rotate(NEW);
    let roll = world.background("restart --all --format json --verify 'touch planned'");
    wait_for("the plan", || world.path("planned").exists());
    world.tmux(change);
    let pid_file = format!("home/.claude/sessions/{}.json", agent.pid);
    world.write(&pid_file, world.read(&pid_file).replace("busy", "idle"));
    roll.finish()
}

#[test]
fn a_pane_that_is_moved_during_the_wait_outlives_its_process() {
    let world = World::deployed();
    let [agent] = world.fleet();
    roll_around(&world, &agent, &["join-pane", "-d", "-s", &agent.pane, "-t", "=operator:"])
        .exits(0);
    assert_eq!(world.assert_holds(&agent, NEW).pane, agent.pane);
    assert!(!world.tmux(&["show-options", "-p", "-t", &agent.pane]).contains("remain-on-exit"));
}

#[test]
fn an_agent_whose_pane_loses_its_input_during_the_wait_is_left_running() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    roll_around(&world, &agent, &["select-pane", "-d", "-t", &agent.pane])
        .skips(&agent, "input-off")
        .mentions("takes no input");
    world.assert_untouched(&agent);
}
