//! `doctor` finds what makes rotations go wrong, and `--fix` loses nothing.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::{
    CONFIG, ENV_FILE, Habit, NEW, OLD, Signal, World, process, tmux_program, wait_for,
};

#[test]
fn a_healthy_machine_passes_and_its_tmux_is_named() {
    let world = World::new();
    world.started("api", "-- claude");
    world.ok("doctor").mentions(&world.show("=operator:", "#{version}")).omits("--fix");
    assert!(world.ok("doctor --format json").json().is_object());
}

#[test]
fn a_source_that_others_can_read_is_found_and_fixed() {
    let world = World::new();
    let mode = || world.path(ENV_FILE).metadata().unwrap().permissions().mode() & 0o777;
    fs::set_permissions(world.path(ENV_FILE), Permissions::from_mode(0o644)).unwrap();
    world.run("doctor").mentions("app.env").mentions("chmod");
    assert_eq!(mode(), 0o644);
    world.run("doctor --fix").mentions("app.env");
    assert_eq!(mode(), 0o600);
}

#[test]
fn a_source_that_git_tracks_is_found_and_left_to_its_owner() {
    let world = World::new();
    let git = |args: &[&str]| world.run_command(world.command("git").args(args)).exits(0);
    git(&["init", "secrets"]);
    world.run("doctor").omits("git rm");
    git(&["-C", "secrets", "add", "app.env"]);
    world.run("doctor --fix").mentions("git rm");
    git(&["-C", "secrets", "ls-files"]).mentions("app.env");
}

#[test]
fn retired_values_in_the_servers_environments_are_found_and_removed() {
    let world = World::new();
    world.tmux(&["set-environment", "-t", "=operator:", "TOKEN", OLD]);
    world.tmux(&["set-environment", "-g", "UNRELATED", "kept"]);
    world.rotate(NEW);
    let held =
        || world.tmux(&["show-environment", "-g", ";", "show-environment", "-t", "=operator:"]);
    world.run("doctor").mentions("TOKEN").mentions("operator").omits(OLD);
    assert_eq!(held().matches(OLD).count(), 2);
    world.run("doctor --fix").mentions("TOKEN").omits(OLD);
    assert!(!held().contains(OLD) && !held().contains(NEW) && held().contains("UNRELATED=kept"));
}

#[test]
fn a_client_of_another_version_than_the_server_is_found() {
    let world = World::new();
    let real = tmux_program();
    let script = format!("[ \"$1\" = -V ] && echo 'tmux 2.9z' || exec {} \"$@\"", real.display());
    world.install_script("tmux", &script);
    world.run("doctor").mentions("2.9z");
}

#[test]
fn a_session_whose_environment_cannot_be_read_is_found() {
    let world = World::deployed();
    let agent = world.spawn(1, &[Habit::ClearsEnviron]);
    world.run("doctor").mentions(&agent.name);
}

#[test]
fn an_agent_that_was_lost_with_its_server_is_found_and_never_deleted() {
    let world = World::new();
    let agent = world.started("orphan", "-- claude");
    world.kill_server();
    wait_for("the agent to end", || !process::alive(agent.pid));
    world.run("doctor --fix").mentions("orphan").mentions("loop start");
    assert_eq!(world.records().len(), 1);
}

#[test]
fn fix_leaves_another_value_in_a_tmux_session_that_is_not_managed() {
    let world = World::new();
    world.rotate(NEW);
    world.tmux(&["set-environment", "-t", "=operator:", "TOKEN", "another-projects-own"]);
    world.run("doctor --fix").exits(1).mentions("tmux session operator");
    assert_eq!(
        world.tmux(&["show-environment", "-t", "=operator:", "TOKEN"]),
        "TOKEN=another-projects-own"
    );
}

#[test]
fn a_name_that_was_deleted_from_the_source_is_found_in_the_server() {
    let world = World::new();
    world.started("api", "-- claude");
    world.declare("OTHER=1\n");
    world.run("doctor").exits(1).mentions("retired value of TOKEN");
}

#[test]
fn no_value_is_called_retired_while_a_source_cannot_be_read() {
    let world = World::new();
    world.started("locked", "--env-command 'cat secrets/app.env && test ! -e locked' -- claude");
    world.write("secrets/other.env", format!("TOKEN={NEW}\n"));
    world.started("other", "--env-file secrets/other.env -- claude");
    world.write(CONFIG, "");
    world.write("locked", "");
    world.run("doctor --fix").exits(1).omits("retired");
    assert!(world.tmux(&["show-environment", "-g"]).contains(OLD));
}

#[test]
fn a_server_that_does_not_answer_is_not_taken_for_one_without_panes() {
    let world = World::new();
    world.started("api", "-- claude");
    let server = world.server_pid().unwrap();
    process::signal(server, Signal::STOP);
    let run = world.run("doctor");
    process::signal(server, Signal::CONT);
    run.exits(1).omits("no pane");
}
