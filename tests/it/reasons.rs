//! Every `reason` of a row is a promise to users, so some test must assert it. The rarer ones are
//! brought about here.

use std::fs;

use regex_lite::Regex;
use serde_json::json;

use crate::{
    manual::reasons,
    outdated::upgrade,
    support::{
        Agent, Habit, NEW, OLD, Signal, World, cannot_run, checkout, loop_program, process,
        wait_for,
    },
};

#[test]
fn each_reason_is_asserted_by_some_test() {
    let files = glob::glob(checkout().join("tests/it/**/*.rs").to_str().unwrap()).unwrap();
    let text: String = files.flatten().map(|file| fs::read_to_string(file).unwrap()).collect();
    let assertion =
        r#"(?:\.(?:skips|ends)\([^;)]*"|left_alone\([^;)]*"|"skipped(?:: |", "))([a-z-]+)""#;
    let assertion = Regex::new(assertion).unwrap();
    let mut unasserted = reasons();
    for found in assertion.captures_iter(&text) {
        unasserted.remove(&found[1]);
    }
    assert!(unasserted.is_empty(), "assert {unasserted:?} with `skips` or `ends`");
}

fn named(name: &str) -> Agent {
    Agent { name: name.into(), ..Agent::default() }
}

#[test]
fn a_command_line_that_a_restart_would_change_is_left_running() {
    let world = World::new();
    let piped = world.adopted("piped", "claude >log");
    let unclear = world.adopted("unclear", "claude --novel 'some words'");
    world.restart("piped unclear", 1).skips(&piped, "redirected").skips(&unclear, "ambiguous-flag");
    world.assert_untouched(&piped);
    world.assert_untouched(&unclear);
}

#[test]
fn a_strangers_tmux_session_of_the_same_name_is_not_taken_over() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    world.started("web", "-- claude");
    world.ok("stop api web");
    let (_, stranger) = world.open("loop-api", &world.work(), &["sleep", "600"]);
    world.run("start api").exits(2).mentions("already has a session");
    world.run("start api web --json").exits(1).skips(&agent, "name-taken");
    assert!(process::alive(stranger));
}

#[test]
fn a_record_of_the_loop_with_an_id_that_it_would_never_write_is_not_obeyed() {
    let world = World::deployed();
    let agent = world.spawn_with(1, &[], json!({"harnessSessionId": "--help"}));
    world.restart(&agent.name, 1).skips(&agent, "invalid-record");
    world.assert_untouched(&agent);
}

#[test]
fn an_agent_whose_table_has_left_the_config_is_left_running() {
    let world = World::new();
    world.install_agent_as("scribe");
    world.configure("[harness.scribe]\nstart = ['--session-id={id}']\nresume = ['--resume={id}']");
    let agent = world.started("notes", "-- scribe");
    world.configure("");
    world.restart("notes", 1).skips(&agent, "unknown-harness");
    world.assert_untouched(&agent);
}

#[test]
fn a_tagged_pane_whose_record_is_gone_is_no_all_clear() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.adopted("other", "claude");
    fs::remove_file(&world.records()[0]).unwrap();
    world.restart("--all", 1).skips(&agent, "no-record");
    world.assert_untouched(&agent);
}

#[test]
fn more_names_than_tmux_can_parse_stop_nothing() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    world.declare((0..1001).map(|at| format!("NAME_{at}=x\n")).collect::<String>());
    world.restart("api --delivery flags", 1).skips(&agent, "too-many-names");
    world.assert_untouched(&agent);
}

#[test]
fn a_process_that_may_not_be_signalled_is_left_running() {
    if !rustix::process::getuid().is_root() {
        return cannot_run("only root can start a process as another user");
    }
    let world = World::new();
    world.ok("start other --cwd work -- setpriv --reuid=65534 sleep 600");
    let pid = world.pane_pid("=loop-other:");
    wait_for("the change of user", || process::command_line(pid) == ["sleep", "600"]);
    let weakened = |command| {
        let mut setpriv = world.command("setpriv");
        setpriv.args(["--bounding-set=-kill", "--inh-caps=-all"]).arg(loop_program());
        world.run_command(setpriv.args([command, "other", "--json"])).exits(1)
    };
    let other = named("other");
    weakened("restart").skips(&other, "unreachable");
    weakened("stop").ends(&other, "failed", "survived");
    assert!(process::alive(pid));
}

#[test]
fn a_program_whose_interpreter_is_gone_fails_as_not_runnable() {
    let world = World::new();
    world.run_command(world.command("cp").args(["-L", "bin/sh", "interpreter"])).exits(0);
    world.write("draft", format!("#!{}\nread -r _\n", world.text_path("interpreter")));
    world.run_command(world.command("sh").args(["-c", "cp draft bin/job; chmod +x bin/job"]));
    world.ok("start job --cwd work -- job");
    fs::remove_file(world.path("interpreter")).unwrap();
    let job = named("job");
    world.restart("job", 1).ends(&job, "failed", "not-runnable");
}

#[test]
fn a_death_after_the_probe_and_before_the_end_of_the_roll_is_rolled_back() {
    let world = World::new();
    let first = world.started("a", "-- claude");
    world.set_common_habits(&[Habit::HeldExit]);
    let second = world.started("b", "-- claude");
    world.set_common_habits(&[]);
    world.rotate(NEW);
    let roll = world.background("restart --all --grace 60 --json");
    wait_for("the canary to pass", || world.was_signalled(&second));
    let canary = world.assert_holds(&first, NEW).pid;
    process::signal(canary, Signal::KILL);
    wait_for("its death", || !process::alive(canary));
    world.release_exits();
    let roll = roll.finish().exits(1).ends(&first, "failed", "died-later");
    assert_eq!(roll.row(&first)["rolledBack"], true);
    world.assert_holds(&first, OLD);
}

#[test]
fn an_upgrade_that_lands_during_the_restart_leaves_the_agent_outdated() {
    let world = World::new();
    upgrade(&world, 1);
    let agent = world.adopted("mine", "claude");
    upgrade(&world, 2);
    let roll = world.background("restart --outdated --probe 5 --json");
    wait_for("the new process", || world.starts(&agent).len() == 2);
    upgrade(&world, 3);
    roll.finish().exits(1).ends(&agent, "stale", "still-outdated");
}

#[test]
fn a_paste_that_is_still_arriving_is_not_left_to_the_shell() {
    let world = World::new();
    world.set_common_habits(&[Habit::HeldExit]);
    let agent = world.adopted("mine", "claude");
    // It reads nothing once it has been told to exit.
    process::signal(agent.pid, Signal::TERM);
    wait_for("the signal", || world.was_signalled(&agent));
    let text = world.write("tmp/paste", "x".repeat(64 << 20));
    world.tmux(&["load-buffer", text.to_str().unwrap(), ";", "paste-buffer", "-t", &agent.pane]);
    world.restart("mine --now", 1).skips(&agent, "text-arriving");
    assert!(process::alive(agent.pid));
}
