//! A roll that is interrupted, killed, or begun where it should not be.

use std::io::Write;
use std::os::{fd::AsRawFd, unix::fs::MetadataExt};
use std::process::Stdio;

use crate::support::{
    Agent, Habit, NEW, OLD, Running, Signal, World, loop_program, process, wait_for, wait_for_eq,
};

/// A roll that is held in the middle of stopping its first session.
fn roll_in_flight(world: &World, fleet: &[Agent]) -> Running {
    world.rotate(NEW);
    let roll = world.background("restart --all --grace 60 --format json");
    wait_for("a session to be stopping", || fleet.iter().any(|agent| world.was_signalled(agent)));
    roll
}

fn reluctant(world: World) -> World {
    world.set_common_habits(&[Habit::HeldExit]);
    world
}

fn only_the_step_in_flight_is_finished(signal: Signal, code: i32) {
    let world = reluctant(World::deployed());
    let fleet = world.fleet::<3>();
    let roll = roll_in_flight(&world, &fleet);
    roll.signal_group(signal);
    world.release_exits();
    let roll = roll.finish().exits(code);
    assert_eq!(roll.outcomes(), ["restarted", "skipped: halted", "skipped: halted"]);
    assert_eq!(roll.json()["exitCode"], code);
    for agent in &fleet {
        world.assert_holds(agent, if roll.row(agent)["outcome"] == "skipped" { OLD } else { NEW });
    }
    assert_eq!(world.sessions().len(), 4);
}

#[test]
fn ctrl_c_finishes_the_session_in_flight_and_exits_130() {
    only_the_step_in_flight_is_finished(Signal::INT, 130);
}

#[test]
fn a_dropped_link_is_as_safe() {
    only_the_step_in_flight_is_finished(Signal::HUP, 129);
}

#[test]
fn so_is_a_term() {
    only_the_step_in_flight_is_finished(Signal::TERM, 143);
}

#[test]
fn a_closed_stdout_loses_no_session() {
    let world = reluctant(World::deployed());
    let fleet = world.fleet::<3>();
    world.rotate(NEW);
    let mut command = world.loop_command("restart --all --grace 60 --parallel 1");
    let mut roll = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait_for("a session to be stopping", || fleet.iter().any(|agent| world.was_signalled(agent)));
    drop(roll.stdout.take());
    world.release_exits();
    let code = roll.wait().unwrap().code();
    assert!(code.is_some_and(|code| code != 101), "{code:?}");
    let tokens = fleet.each_ref().map(|agent| world.live(agent).var("TOKEN").unwrap());
    assert!(tokens.contains(&NEW.into()) && tokens.contains(&OLD.into()), "{tokens:?}");
}

#[test]
fn ctrl_c_ends_the_wait_for_a_busy_agent() {
    let world = World::deployed();
    let [idle, busy] = world.fleet();
    world.tell(&busy, "/work");
    world.rotate(NEW);
    let roll = world.background("restart --all --format json");
    world.wait_until_holds(&idle, NEW);
    roll.signal_group(Signal::INT);
    roll.finish().exits(130).skips(&busy, "halted");
    world.assert_untouched(&busy);
}

fn kill_a_roll_between_stop_and_start(world: &World, agent: &Agent) {
    let sessions = world.sessions();
    let roll = roll_in_flight(world, std::slice::from_ref(agent));
    roll.signal(Signal::KILL);
    roll.finish();
    world.release_exits();
    wait_for("the old process to exit", || !process::alive(agent.pid));
    wait_for_eq(|| world.sessions(), sessions);
}

#[test]
fn status_tells_of_a_killed_roll_and_the_next_restart_finishes_it() {
    let world = reluctant(World::deployed());
    let [agent] = world.fleet();
    kill_a_roll_between_stop_and_start(&world, &agent);
    world.assert_no_leak(&[OLD, NEW]);
    world.ok("status").mentions("`loop refresh`");
    world.refresh("", 0).gives(&agent, "restarted");
    assert!(world.assert_holds(&agent, NEW).start.resumed);
    world.ok("status").omits("Next:");
}

#[test]
fn a_killed_roll_is_finished_in_the_operators_shell_and_its_options_are_put_back() {
    let world = reluctant(World::new());
    let agent = world.adopted("mine", "claude --model opus");
    let shell = world.pane_pid(&agent.pane);
    kill_a_roll_between_stop_and_start(&world, &agent);
    world.restart("--all", 0).gives(&agent, "restarted");
    let live = world.assert_holds(&agent, NEW);
    assert!(live.has_args(&["--model", "opus"]) && process::parent(live.pid) == Some(shell));
    assert!(!world.tmux(&["show-options", "-p", "-t", &agent.pane]).contains("remain-on-exit"));
}

#[test]
fn a_line_that_a_killed_roll_typed_at_a_slow_prompt_is_left_to_bring_its_agent_back() {
    let world = World::new();
    let agent = world.adopted("mine", "PS1='$(sleep 4)> '; claude");
    world.rotate(NEW);
    let roll = world.background("restart --all");
    wait_for("the launcher's line", || world.screen(&agent.pane).contains(" launch "));
    drop(roll);
    assert_eq!(world.restart("--stale", 0).outcomes(), [""; 0]);
    world.assert_holds(&agent, NEW);
    assert!(is_as_it_was(&world, &agent));
}

#[test]
fn an_agent_that_was_down_and_is_resumed_by_hand_during_the_roll_is_left_to_run() {
    let world = reluctant(World::new());
    let agent = world.adopted("mine", "claude");
    kill_a_roll_between_stop_and_start(&world, &agent);
    let (planned, resumed) = (world.text_path("planned"), world.text_path("resumed"));
    let hold = format!("touch {planned}; until test -e {resumed}; do sleep 0.05; done");
    let roll = world.background(&format!("restart --stale --format json --verify '{hold}'"));
    wait_for("the roll to be planned", || world.path("planned").exists());
    wait_for_eq(|| world.show(&agent.pane, "#{pane_input_off}"), "0");
    world.type_line(&agent.pane, &format!("claude --resume {}", agent.id));
    let by_hand = world.live(&agent);
    std::fs::write(resumed, "").unwrap();
    roll.finish().exits(1).skips(&agent, "occupied");
    assert_eq!(world.live(&agent).pid, by_hand.pid);
}

#[test]
fn the_buffer_of_a_paste_that_was_cut_off_goes_with_the_next_roll_and_no_other_does() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    // A paste that is still under way, from a file that this test holds open.
    let file = tempfile::tempfile_in(world.root()).unwrap();
    let (fd, inode) = (file.as_raw_fd(), file.metadata().unwrap().ino());
    let under_way = format!("loop-paste-{}-{fd}-{inode}", std::process::id());
    for name in ["loop-paste-notes", &under_way] {
        world.tmux(&["set-buffer", "-b", name, "text"]);
    }
    let buffers = || world.tmux(&["list-buffers", "-F", "#{buffer_name}"]);
    let before = buffers();

    let client = "#{client_pid}";
    let kill = format!("kill -KILL {client}; while test -e /proc/{client}; do sleep 0.05; done");
    world.tmux(&["set-hook", "-g", "after-load-buffer", &format!("run-shell '{kill}'")]);
    world.rotate(NEW);
    world.restart("--all", 1).gives(&agent, "failed");

    world.tmux(&["set-hook", "-gu", "after-load-buffer"]);
    world.restart("--stale", 0).gives(&agent, "restarted");
    assert_eq!(buffers(), before);
}

#[test]
fn a_killed_rolls_buffer_is_cleared_even_by_a_run_with_nothing_to_restart() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    world.rotate(NEW);
    let roll = world.background("restart api --probe 600");
    world.wait_until_holds(&agent, NEW);
    world.tmux(&["set-buffer", "-b", &format!("loop-paste-{}-9-9", roll.pid()), "text"]);
    drop(roll);
    world.ok("refresh").mentions("Nothing to do");
    assert_eq!(world.tmux(&["list-buffers"]), "");
}

#[test]
fn a_roll_killed_while_the_old_process_lives_never_leads_to_two_copies() {
    let world = reluctant(World::deployed());
    let fleet = world.fleet::<1>();
    drop(roll_in_flight(&world, &fleet));
    world.restart("--all --grace 0.3", 0);
    world.assert_holds(&fleet[0], NEW);
}

#[test]
fn a_roll_killed_in_the_probe_window_leaves_one_process_on_the_new_value() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.rotate(NEW);
    let roll = world.background("restart --all --probe 60");
    world.wait_until_holds(&agent, NEW);
    drop(roll);
    world.restart("--stale", 0);
    world.assert_holds(&agent, NEW);
    world.ok("status --check").omits("loop restart");
}

#[test]
fn stop_drops_the_intent_of_a_killed_roll() {
    let world = reluctant(World::new());
    let agent = world.started("api", "-- claude");
    kill_a_roll_between_stop_and_start(&world, &agent);
    world.ok("stop api");
    world.restart("--all", 0);
    assert_eq!(world.drift_of(&agent)["verdict"], "not-running");
}

#[test]
fn nothing_else_may_change_sessions_during_a_roll_but_anyone_may_look() {
    let world = reluctant(World::deployed());
    let fleet = world.fleet::<2>();
    let roll = roll_in_flight(&world, &fleet);
    world.run("restart --all").exits(2);
    world.run("start api -- sleep 600").exits(2);
    world.ok("status");
    world.release_exits();
    assert_eq!(roll.finish().exits(0).outcomes(), ["restarted"; 2]);
    assert_eq!(fleet.map(|agent| world.starts(&agent).len()), [2, 2]);
}

#[test]
fn a_roll_begun_inside_a_managed_pane_rolls_the_others_and_says_how_to_roll_that_one() {
    let world = World::new();
    let other = world.started("other", "-- claude");
    let script = "read go; \"$0\" restart --all --format json >draft; mv draft report; sleep 600";
    world.ok(&format!("start host -- sh -c '{script}' {}", loop_program().display()));
    let host = world.pane_pid("=loop-host:");
    world.rotate(NEW);
    world.type_line("=loop-host:", "go");
    let report = wait_for("the report", || Some(world.read("report")).filter(|r| !r.is_empty()));
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    let row = report["sessions"].as_array().unwrap().iter().find(|row| row["ref"] == "host");
    assert_eq!([&row.unwrap()["outcome"], &row.unwrap()["reason"]], ["skipped", "runs-loop"]);
    assert!(report.to_string().contains("loop restart host"), "{report:#}");
    assert!(process::alive(host));
    world.assert_holds(&other, NEW);
}

#[test]
fn ctrl_z_does_not_leave_the_session_in_flight_down() {
    only_the_step_in_flight_is_finished(Signal::TSTP, 148);
}

#[test]
fn output_that_nobody_reads_holds_no_agent_up() {
    let world = World::deployed();
    let fleet = world.fleet::<3>();
    world.rotate(NEW);
    let (mut reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(&vec![b'\n'; rustix::pipe::fcntl_getpipe_size(&writer).unwrap()]).unwrap();
    let mut roll = {
        let mut command = world.loop_command("-vv --record /dev/stdout restart --all");
        command.stderr(writer.try_clone().unwrap()).stdout(writer).spawn().unwrap()
    };
    fleet.iter().for_each(|agent| drop(world.wait_until_holds(agent, NEW)));
    assert!(std::io::read_to_string(&mut reader).unwrap().contains("3 restarted"));
    assert!(roll.wait().unwrap().success());
}

fn is_as_it_was(world: &World, agent: &Agent) -> bool {
    world.show(&agent.pane, "#{pane_input_off}") == "0"
        && !world.tmux(&["show-options", "-p", "-t", &agent.pane]).contains("remain-on-exit")
}

#[test]
fn a_pane_takes_keys_again_as_soon_as_its_roll_is_killed() {
    let world = reluctant(World::new());
    let agent = world.adopted("mine", "claude");
    kill_a_roll_between_stop_and_start(&world, &agent);
    wait_for_eq(|| world.show(&agent.pane, "#{pane_input_off}"), "0");
}

#[test]
fn start_finishes_a_killed_roll_in_its_shell_and_puts_the_pane_right() {
    let world = reluctant(World::new());
    let agent = world.adopted("mine", "claude");
    kill_a_roll_between_stop_and_start(&world, &agent);
    world.ok("start mine");
    assert_eq!(world.assert_holds(&agent, NEW).pane, agent.pane);
    assert!(is_as_it_was(&world, &agent));
}

#[test]
fn what_a_killed_stop_changed_is_put_back_and_the_agent_stays_down() {
    let world = reluctant(World::new());
    let agent = world.adopted("mine", "claude");
    let stop = world.background("stop mine --grace 60");
    wait_for("the agent to be stopping", || world.was_signalled(&agent));
    drop(stop);
    world.release_exits();
    wait_for("the agent to end", || !process::alive(agent.pid));
    world.restart("--stale", 0);
    assert!(is_as_it_was(&world, &agent));
    assert_eq!(world.starts(&agent).len(), 1);
}

#[test]
fn the_watcher_clears_up_after_a_killed_roll_and_follows_the_conversation_again() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.rotate(NEW);
    let roll = world.background("restart --all --probe 60");
    world.wait_until_holds(&agent, NEW);
    drop(roll);
    wait_for_eq(|| world.tmux(&["list-clients"]), "");
    let _watcher = world.background("watch");
    wait_for("the pane to be put right", || is_as_it_was(&world, &agent));
    let cleared = world.tell(&agent, "/clear");
    wait_for("the record", || world.read(&world.records()[0]).contains(&cleared.id));
}
