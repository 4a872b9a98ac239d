//! Bringing a fleet back after its server died.

use crate::support::{
    Agent, CONFIG, FATAL, Habit, NEW, OLD, Signal, World, process, wait_for, wait_for_eq,
};

fn lose_the_server(world: &World, fleet: &[&Agent]) {
    world.kill_server();
    wait_for("the agents to end", || fleet.iter().all(|agent| !process::alive(agent.pid)));
}

#[test]
fn start_all_brings_back_what_died_with_the_server_and_nothing_that_was_stopped() {
    let world = World::new();
    let started = world.started("api", "-- claude");
    let own_tools = world.folder("tools");
    let adopted =
        world.adopted("mine", &format!("PATH={}:$PATH claude --model opus", own_tools.display()));
    world.started("retired", "-- claude");
    world.ok("stop retired");
    lose_the_server(&world, &[&started, &adopted]);
    world.rotate(NEW);
    world.ok("start --all");
    assert_eq!(world.sessions(), ["loop-api", "loop-mine"]);
    assert!(world.assert_holds(&started, NEW).start.resumed);
    let live = world.assert_holds(&adopted, NEW);
    assert!(live.start.resumed && live.has_args(&["--model", "opus"]));
    assert!(live.var("PATH").unwrap().starts_with(own_tools.to_str().unwrap()));
    world.ok("status --check");
}

#[test]
fn start_all_sends_a_canary_first_and_can_be_run_again() {
    let world = World::new();
    let fleet = ["a", "b", "c", "d"].map(|name| world.started(name, "-- claude"));
    lose_the_server(&world, &fleet.each_ref());
    world.rotate(FATAL);
    world.run("start --all").exits(1);
    assert!(fleet.iter().filter(|agent| world.starts(agent).len() > 1).count() <= 2);
    world.rotate(NEW);
    world.ok("start --all");
    for agent in &fleet {
        world.assert_holds(agent, NEW);
    }
}

#[test]
fn stop_ends_an_agent_that_ignores_term() {
    let world = World::new();
    world.write(CONFIG, "[restart]\nprobe = 0.3\ngrace = 0.3\n");
    world.set_common_habits(&[Habit::IgnoresTerm]);
    let agent = world.started("api", "-- claude");
    world.ok("stop api");
    assert!(!process::alive(agent.pid));
}

#[test]
fn stopping_every_window_of_a_tmux_session_does_not_crash_the_server() {
    let world = World::new();
    let server = world.server_pid();
    for round in 0..6 {
        let name = format!("work{round}");
        let first = world.open(&name, &world.work(), &["sleep", "600"]).0;
        let window =
            || world.tmux(&["new-window", "-P", "-F", "#{pane_id}", "-t", &name, "sleep", "600"]);
        let panes = [first, window(), window()];
        for pane in &panes {
            wait_for_eq(|| world.show(pane, "#{pane_current_command}"), "sleep");
        }
        world.ok(&format!("adopt {}", panes.join(" ")));
        world.ok(&format!("stop --forget {}", panes.join(" ")));
        assert_eq!((world.server_pid(), world.sessions()), (server, vec!["operator".into()]));
    }
}

#[test]
fn a_stopped_session_returns_on_the_command_that_it_last_ran() {
    let world = World::new();
    let first = world.adopted("mine", "claude --dangerously-skip-permissions");
    world.tell(&first, "/exit");
    world.wait_for_shell(&first.pane, "true");
    let second = Agent { id: uuid::Uuid::new_v4().to_string(), ..first };
    world.type_line(&second.pane, &format!("claude --session-id {} --model opus", second.id));
    world.live(&second);
    world.ok("stop mine");
    world.ok("start mine");
    assert_eq!(world.live(&second).start.args, ["--resume", &second.id, "--model", "opus"]);
}

#[test]
fn a_pane_respawned_by_hand_waits_for_its_old_agent_and_resumes() {
    let world = World::new();
    world.set_common_habits(&[Habit::SlowExit]);
    let agent = world.started("api", "-- claude");
    world.rotate(NEW);
    world.tmux(&["respawn-pane", "-k", "-t", &agent.pane]);
    assert!(world.wait_until_holds(&agent, NEW).start.resumed);
}

#[test]
fn a_file_that_is_named_after_an_agent_does_not_make_a_command_one() {
    let world = World::new();
    let log = world.write("work/claude", "");
    world.install_script("follow", "while :; do sleep 600; done");
    world.ok(&format!("start logs -- follow {}", log.display()));
    assert_eq!(
        process::command_line(world.pane_pid("=loop-logs:")).last().unwrap(),
        log.to_str().unwrap()
    );
}

#[test]
fn an_agent_that_was_killed_after_clear_returns_on_the_conversation_in_its_pid_file() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    let cleared = world.tell(&agent, "/clear");
    process::signal(agent.pid, Signal::KILL);
    lose_the_server(&world, &[&agent]);
    world.ok("start --all");
    world.assert_holds(&cleared, OLD);
}

#[test]
fn a_restart_notes_the_conversation_of_sessions_that_it_leaves_alone() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    let cleared = world.tell(&agent, "/clear");
    world.restart("--stale", 0);
    lose_the_server(&world, &[&agent]);
    world.ok("start --all");
    world.assert_holds(&cleared, OLD);
}
