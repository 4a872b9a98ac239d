//! Starting sessions, and stopping them.

use std::os::unix::fs::PermissionsExt;

use crate::support::{CONFIG, ENV_FILE, NEW, OLD, STATE, World, loop_program, process, wait_for};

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

#[test]
fn stop_takes_no_delivered_message_for_an_unsent_draft() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    world.ok("send api hello");
    world.ok("stop api --json").gives(&agent, "stopped").omits("draft");
}

#[test]
fn stop_does_not_end_the_job_that_it_runs_in() {
    let world = World::new();
    let script = "read go; \"$0\" stop host >draft; mv draft report; sleep 600";
    world.ok(&format!("start host -- sh -c '{script}' {}", loop_program().display()));
    world.type_line("=loop-host:", "go");
    let report = wait_for("the report", || Some(world.read("report")).filter(|r| !r.is_empty()));
    assert!(report.contains("skipped") && report.contains("loop stop host"), "{report}");
}
