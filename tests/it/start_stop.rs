//! Starting sessions, stopping them, and bringing a fleet back after its server died.

use std::os::unix::fs::PermissionsExt;

use crate::support::{
    Agent, CONFIG, ENV_FILE, FATAL, Habit, NEW, OLD, STATE, World, process, wait_for, wait_for_eq,
};

#[test]
fn a_session_is_born_on_the_sources_values_though_the_server_holds_old_ones() {
    let world = World::new();
    world.rotate(NEW);
    let agent = world.started("api", "-- claude --model opus 'fix the build'");
    let live = world.assert_holds(&agent, NEW);
    assert_eq!(live.start.cwd, world.text_path("work"));
    assert_eq!(live.start.prompt.as_deref(), Some("fix the build"));
    assert_eq!(world.sessions(), ["loop-api", "operator"]);
    assert_eq!(world.events("session.spawned").len(), 1);
}

#[test]
fn the_new_session_goes_down_the_connection() {
    let world = World::new();
    world.ok("--record start.jsonl start api -- sleep 600");
    let recording = world.read("start.jsonl");
    let spawn = |line: &str| line.contains(r#""sent":"new-session"#) && line.contains("loop-api");
    assert!(recording.lines().any(spawn), "{recording}");
}

#[test]
fn with_no_source_the_command_runs_as_it_is() {
    let world = World::bare();
    world.boot();
    world.ok("start nap -- sleep 600");
    assert_eq!(process::command_line(world.pane_pid("=loop-nap:")), ["sleep", "600"]);
}

#[test]
fn a_plain_command_simply_runs_again_with_every_argument_intact() {
    let world = World::new();
    world.ok("start job -- sh -c 'sleep 600; :' '' 'a b' '#{pid};'");
    let first = world.pane_pid("=loop-job:");
    world.rotate(NEW);
    assert_eq!(world.restart("job", 0).outcomes(), ["restarted"]);
    let second = world.pane_pid("=loop-job:");
    assert_eq!(process::command_line(second), ["sh", "-c", "sleep 600; :", "", "a b", "#{pid};"]);
    assert!(process::environ(second)["TOKEN"] == NEW && !process::alive(first));
}

#[test]
fn flags_start_a_session_too_and_give_a_tmux_below_3_2_no_e() {
    let world = World::new();
    world.rotate(NEW);
    world.write(
        CONFIG,
        format!(
            "env_file = {:?}\n[restart]\nprobe = 0.3\ndelivery = \"flags\"\n",
            world.path(ENV_FILE)
        ),
    );
    world.run("--record start.jsonl start api -- sleep 600");
    let pid = world.pane_pid("=loop-api:");
    assert_eq!(process::command_line(pid), ["sleep", "600"]);
    let recording = world.read("start.jsonl");
    let spawn = recording.lines().find(|line| line.contains("new-session")).unwrap();
    if world.tmux_is_at_least(3, 2) {
        assert_eq!(process::environ(pid)["TOKEN"], NEW);
    } else {
        assert!(!spawn.contains(" -e "), "{spawn}");
    }
}

#[test]
fn a_server_that_start_begins_holds_no_declared_name() {
    let mut world = World::bare();
    world.configure("");
    world.set_env("TOKEN", OLD);
    world.rotate(NEW);
    let agent = world.started("api", "-- claude");
    world.assert_holds(&agent, NEW);
    assert!(!process::environ(world.server_pid().unwrap()).contains_key("TOKEN"));
    assert!(!world.tmux(&["show-environment", "-g"]).contains("TOKEN"));
    assert_eq!(world.sessions(), ["loop-api"]);
    world.assert_no_leak(&[OLD, NEW]);
}

#[test]
fn a_start_that_cannot_work_is_refused() {
    let world = World::new();
    let taken = world.started("taken", "-- claude");
    for arguments in [
        "a.b -- sleep 600",
        "../up -- sleep 600",
        "api --cwd nowhere -- sleep 600",
        "api -- nonesuch",
        "api --harness nonesuch -- sleep 600",
        "never-started",
        "taken -- sleep 600",
    ] {
        world.run(&format!("start {arguments}")).exits(2);
    }
    assert_eq!(world.sessions(), ["loop-taken", "operator"]);
    world.assert_untouched(&taken);
}

#[test]
fn a_command_that_dies_at_once_fails_the_start() {
    let world = World::bare();
    world.boot();
    world.run("start api -- false").exits(1);
}

#[test]
fn a_stopped_session_keeps_its_record_and_resumes_on_current_values() {
    let world = World::new();
    let agent = world.started("api", "-- claude --model opus 'fix the build'");
    world.ok("stop api");
    assert!(!process::alive(agent.pid) && world.was_signalled(&agent));
    assert_eq!(world.sessions(), ["operator"]);
    assert_eq!(world.drift_of(&agent)["verdict"], "not-running");
    world.rotate(NEW);
    world.ok("start api");
    let live = world.assert_holds(&agent, NEW);
    assert!(live.start.resumed && live.has_args(&["--model", "opus"]));
    assert!(!live.has_args(&["fix the build"]));
}

#[test]
fn forget_removes_the_record() {
    let world = World::new();
    world.started("api", "-- claude");
    assert_eq!(world.records().len(), 1);
    world.ok("stop api --forget");
    assert!(world.records().is_empty());
    world.run("stop api").exits(2);
}

#[test]
fn stop_leaves_a_pane_that_loop_did_not_make() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    let shell = world.pane_pid(&agent.pane);
    world.ok("stop mine");
    assert!(!process::alive(agent.pid) && process::alive(shell));
}

#[test]
fn state_is_private_and_versioned() {
    let world = World::new();
    world.started("api", "-- claude");
    for path in world.find(&format!("{STATE}/**/*")).into_iter().chain([world.path(STATE)]) {
        let mode = path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if path.is_dir() { 0o700 } else { 0o600 }, "{}", path.display());
    }
    let record: serde_json::Value = serde_json::from_str(&world.read(&world.records()[0])).unwrap();
    assert!(record["version"].is_u64());
}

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
