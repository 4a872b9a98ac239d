//! A server that hangs or dies, and a state folder that fails.

use std::fs;
use {crate::support::wait_up_to, loop_tmux::control::DEADLINE, std::time::Duration};

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

use crate::support::{
    Agent, Habit, NEW, REGISTRY, Running, STATE, Signal, World, loop_program, process, wait_for,
};

fn held_roll(world: &World) -> ([Agent; 2], Running) {
    world.set_common_habits(&[Habit::HeldExit]);
    let fleet = world.fleet::<2>();
    world.rotate(NEW);
    let roll = world.background("restart --all --grace 60 --format json");
    wait_for("a session to be stopping", || fleet.iter().any(|agent| world.was_signalled(agent)));
    (fleet, roll)
}

#[test]
fn a_stopped_agent_comes_back_however_long_the_server_stalls() {
    let world = World::deployed();
    let server = world.server_pid().unwrap();
    let (fleet, roll) = held_roll(&world);
    process::signal(server, Signal::STOP);
    world.release_exits();
    let has_given_up = wait_up_to(DEADLINE + Duration::from_secs(3), || !roll.is_running());
    process::signal(server, Signal::CONT);
    assert!(has_given_up.is_none(), "{}", roll.stdout());
    assert_eq!(roll.finish().exits(0).outcomes(), ["restarted"; 2]);
    fleet.iter().for_each(|agent| drop(world.assert_holds(agent, NEW)));
}

#[test]
fn a_stopped_agent_comes_back_over_a_new_connection_and_no_other_is_stopped() {
    let world = World::deployed();
    let (fleet, roll) = held_roll(&world);
    let client = world.tmux(&["list-clients", "-F", "#{client_pid}"]).parse().unwrap();
    process::signal(client, Signal::KILL);
    wait_for("the client to go", || world.tmux(&["list-clients"]).is_empty());
    world.release_exits();
    assert_eq!(roll.finish().exits(1).outcomes(), ["restarted", "skipped: halted"]);
    assert_eq!(fleet.iter().filter(|agent| world.is_untouched(agent)).count(), 1);
}

#[test]
fn a_server_whose_socket_was_removed_makes_it_again_and_its_agents_count() {
    let world = World::new();
    let agent = world.by_hand("mine", "claude");
    world.rotate(NEW);
    fs::remove_dir_all(world.socket().parent().unwrap()).unwrap();
    world.restart("--stale --adopt", 0).gives(&agent, "restarted");
    world.assert_holds(&agent, NEW);
}

#[test]
fn an_agent_whose_server_has_lost_its_socket_to_another_is_no_all_clear_and_is_not_started_twice() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.rotate(NEW);
    fs::remove_file(world.socket()).unwrap();
    world.boot();
    world.restart("--stale", 1).skips(&agent, "other-server").mentions("1 could not be checked");
    assert_eq!(world.ok("start --all --format json").outcomes(), [""; 0]);
    world.assert_untouched(&agent);
}

#[test]
fn a_server_that_dies_gives_a_row_for_each_session_and_claims_no_success() {
    let world = World::deployed();
    let (_, roll) = held_roll(&world);
    process::signal(world.server_pid().unwrap(), Signal::KILL);
    world.release_exits();
    let outcomes = roll.finish().exits(1).outcomes();
    assert!(outcomes == ["failed", "skipped: halted"] || outcomes == ["failed"; 2], "{outcomes:?}");
}

#[test]
fn a_pane_that_the_operator_closes_mid_roll_fails_alone() {
    let world = World::deployed();
    let (mut fleet, roll) = held_roll(&world);
    fleet.sort_by_key(|agent| world.was_signalled(agent));
    let [other, closed] = fleet;
    world.tmux(&["kill-pane", "-t", &closed.pane]);
    world.release_exits();
    roll.finish().exits(1).gives(&closed, "failed").gives(&other, "restarted");
}

#[test]
fn nothing_is_stopped_when_the_state_folder_cannot_be_made() {
    let world = World::deployed();
    let [agent] = world.fleet();
    // Permissions would not hold back root; a file in the folder's place holds back anyone.
    world.write(STATE, "");
    world.rotate(NEW);
    assert_ne!(world.run("restart --all").mentions(STATE).code, 0);
    world.assert_untouched(&agent);
}

#[test]
fn nothing_is_stopped_and_no_record_is_lost_when_the_disk_is_full() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    let record = world.read(&world.records()[0]);
    world.rotate(NEW);
    let mut full = world.command("sh");
    full.args(["-c", "trap '' XFSZ; ulimit -f 0; exec \"$0\" restart --all"]).arg(loop_program());
    let output = full.output().unwrap();
    assert!(matches!(output.status.code(), Some(1 | 2)), "{output:?}");
    world.assert_untouched(&agent);
    assert_eq!(world.read(&world.records()[0]), record);
}

#[test]
fn an_event_log_that_cannot_be_written_does_not_stop_a_roll() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.folder("home/.the-loop/logs/events.jsonl");
    world.rotate(NEW);
    world.restart("--all", 0).gives(&agent, "restarted");
}

#[test]
fn a_damaged_record_is_named_and_hides_no_other() {
    let world = World::deployed();
    let [registered] = world.fleet();
    let started = world.started("api", "-- claude");
    let folder = world.records()[0].parent().unwrap().to_owned();
    fs::write(folder.join("torn.json"), "{\"version\": 1, \"na").unwrap();
    fs::write(folder.join("future.json"), "{\"version\": 9999}").unwrap();
    world.write(format!("{REGISTRY}/github-acme-shop-9.json"), b"\xff\0");
    world.rotate(NEW);
    world.run("status").mentions("torn").mentions("future").mentions("github-acme-shop-9");
    world.restart("--all", 1).gives(&registered, "restarted").gives(&started, "restarted");
}

#[test]
fn a_server_out_of_descriptors_survives_this_roll_and_the_next() {
    let world = World::deployed();
    let server = world.server_pid().unwrap();
    let (fleet, roll) = held_roll(&world);
    let target = Pid::from_raw(server.try_into().unwrap());
    let usual = getrlimit(Resource::Nofile);
    // The pane's death frees one descriptor, and a new terminal takes two.
    let first_free = (0..).find(|fd| fs::read_link(format!("/proc/{server}/fd/{fd}")).is_err());
    let exhausted = Rlimit { current: first_free, ..usual };
    prlimit(target, Resource::Nofile, exhausted).unwrap();
    world.release_exits();
    roll.finish().exits(1).mentions("fork failed").mentions("halted: tmux cannot start");
    prlimit(target, Resource::Nofile, usual).unwrap();
    world.run("restart --all");
    assert!(process::alive(server), "the pane whose fork failed was respawned again");
    for agent in &fleet {
        if world.copies(agent).is_empty() {
            world.ok(&format!("start {}", agent.name));
        }
        world.assert_holds(agent, NEW);
    }
}

#[test]
fn a_tmux_client_that_is_killed_as_it_looks_does_not_make_an_agent_look_gone() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.tell(&agent, "/work");
    world.rotate(NEW);
    let roll = world.background("restart --all");
    wait_for("the wait", || roll.stdout().contains("working"));
    let server = world.server_pid().unwrap();
    wait_for("the roll to let go of tmux", || world.tmux(&["list-clients"]).is_empty());
    process::signal(server, Signal::STOP);
    let is_look = |&pid: &u32| {
        process::parent(pid) == Some(roll.pid())
            && process::command_line(pid).contains(&"display-message".into())
    };
    let client = wait_for("a look at the agent", || world.processes().into_iter().find(is_look));
    process::signal(client, Signal::KILL);
    process::signal(server, Signal::CONT);
    roll.finish().exits(1).mentions("halted: the connection to tmux closed").omits("not running");
    world.assert_untouched(&agent);
}
