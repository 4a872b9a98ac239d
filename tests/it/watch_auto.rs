//! `watch --auto` rolls by itself, once per version of the source.

use std::fs;
use std::time::Duration;

use crate::support::{
    Agent, CONFIG, ENV_FILE, FATAL, Habit, NEW, NEWER, OLD, World, lag, process, wait_for,
    wait_for_eq, wait_up_to,
};
use crate::watch::{status_line, watching};

fn starts(world: &World, fleet: &[Agent]) -> usize {
    fleet.iter().map(|agent| world.starts(agent).len()).sum()
}

/// A roll that must not happen has no outcome to wait for. This gives it several settle periods.
#[track_caller]
fn assert_never(what: &str, happens: impl FnMut() -> bool) {
    assert!(wait_up_to(Duration::from_secs(2) + lag(), happens).is_none(), "{what}");
}

#[test]
fn stale_sessions_roll_by_themselves_attached_or_not() {
    for flags in ["--attach", "--no-attach"] {
        let world = World::deployed();
        let fleet = world.fleet::<2>();
        let _watcher = world.background(&format!("watch --auto --settle 0.2 {flags}"));
        world.rotate(NEW);
        for agent in &fleet {
            world.wait_until_holds(agent, NEW);
        }
        wait_for_eq(|| status_line(&world), "");
        assert_eq!(starts(&world, &fleet), 4);
    }
}

#[test]
fn nothing_rolls_before_the_source_has_settled() {
    let world = World::deployed();
    let [agent] = world.fleet();
    let _watcher = watching(&world, "--auto --settle 600");
    world.rotate(NEW);
    wait_for("the drift", || status_line(&world).contains("1/1"));
    assert_never("it rolled at once", || !world.is_untouched(&agent));
}

#[test]
fn a_busy_agent_is_rolled_once_it_is_idle() {
    let world = World::deployed();
    let [busy, idle] = world.fleet();
    world.tell(&busy, "/work");
    let _watcher = watching(&world, "--auto --settle 0.2");
    world.rotate(NEW);
    world.wait_until_holds(&idle, NEW);
    wait_for("the drift", || status_line(&world).contains("1/2"));
    world.assert_untouched(&busy);
    world.tell(&busy, "/rest");
    world.wait_until_holds(&busy, NEW);
}

#[test]
fn a_halted_roll_is_shown_and_not_tried_again_until_the_source_changes() {
    let world = World::deployed();
    let fleet = world.fleet::<3>();
    let _watcher = watching(&world, "--auto --settle 0.2");
    world.rotate(FATAL);
    wait_for("the halt", || status_line(&world).contains("halted"));
    for agent in &fleet {
        world.assert_holds(agent, OLD);
    }
    world.rotate(FATAL);
    assert_never("it flapped", || starts(&world, &fleet) != 5);
    world.rotate(NEW);
    for agent in &fleet {
        world.wait_until_holds(agent, NEW);
    }
    wait_for_eq(|| status_line(&world), "");
    world.assert_no_leak(&[OLD, FATAL, NEW]);
}

#[test]
fn an_empty_broken_or_missing_file_is_never_acted_on() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    let _watcher = watching(&world, "--auto --settle 0.1");
    world.declare("");
    assert_never("an empty file was acted on", || !world.is_untouched(&agent));
    world.declare(format!("A=1\nTOKEN=\"{NEW}"));
    assert_never("a broken file was acted on", || !world.is_untouched(&agent));
    fs::remove_file(world.path(ENV_FILE)).unwrap();
    assert_never("a missing file was acted on", || !world.is_untouched(&agent));
    world.rotate(NEWER);
    world.wait_until_holds(&agent, NEWER);
}

#[test]
fn values_that_fail_verify_are_tried_once_and_stop_nothing() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    let verify = format!("verify = 'echo >>{}; false'\n", world.text_path("tries"));
    world.write(CONFIG, world.read(CONFIG) + &verify);
    let _watcher = watching(&world, "--auto --settle 0.2");
    world.rotate(NEW);
    wait_for("the check", || world.path("tries").exists());
    assert_never("it was tried again", || world.read("tries").len() > 1);
    world.assert_untouched(&agent);
}

#[test]
fn the_watcher_and_a_shell_never_roll_at_once() {
    let world = World::deployed();
    let agent = world.spawn(1, &[Habit::HeldExit]);
    world.write(CONFIG, "[restart]\ngrace = 60\n");
    let _watcher = watching(&world, "--auto --settle 0.2");
    world.rotate(NEW);
    wait_for("the watcher's roll", || world.was_signalled(&agent));
    world.run("restart --all").exits(2);
    world.release_exits();
    world.wait_until_holds(&agent, NEW);
}

#[test]
fn a_program_with_no_busy_signal_is_rolled_once_its_window_is_quiet() {
    let world = World::new();
    world.ok(
        "start job -- sh -c 'while [ ! -e quiet ]; do echo working; sleep 0.2; done; sleep 600'",
    );
    let first = world.pane_pid("=loop-job:");
    let _watcher = watching(&world, "--auto --settle 0.1");
    world.rotate(NEW);
    assert_never("it was rolled while it printed", || !process::alive(first));
    world.write("quiet", "");
    let token = || process::environ(world.pane_pid("=loop-job:")).remove("TOKEN");
    wait_for("the roll", || token().as_deref() == Some(NEW));
}

#[test]
fn a_watchers_override_never_reaches_a_later_session_with_another_source() {
    let world = World::new();
    let first = world.started("first", "-- claude");
    let ours = world.write("secrets/ours.env", format!("TOKEN={NEW}\n"));
    let theirs = world.write("secrets/theirs.env", format!("TOKEN={OLD}\n"));
    let _watcher =
        world.background(&format!("watch --auto --settle 0 --env-file {}", ours.display()));
    world.wait_until_holds(&first, NEW);
    wait_for("the roll to end", || !world.ok("status").stdout.contains("under way"));
    let second = world.started("second", &format!("--env-file {} -- claude", theirs.display()));
    world.write("secrets/theirs.env", format!("TOKEN={NEWER}\n"));
    world.wait_until_holds(&second, NEWER);
    assert_eq!(world.starts(&second).len(), 2);
}

#[test]
fn a_roll_from_a_shell_is_not_undone_from_a_commands_earlier_answer() {
    let world = World::new();
    let agent = world.started("api", "--env-command 'cat secrets/app.env; echo >>calls' -- claude");
    world.write("calls", "");
    let _watcher = watching(&world, "--auto --settle 0.1");
    wait_for("the watcher's reading", || !world.read("calls").is_empty());
    world.rotate(NEW);
    world.restart("--stale", 0);
    wait_for("its second reading", || world.read("calls").len() > 2);
    assert_never("it was undone", || {
        world.starts(&agent).len() > 2 || !status_line(&world).is_empty()
    });
}

#[test]
fn two_sessions_that_stay_down_halt_it_though_they_turn_idle_one_by_one() {
    let world = World::deployed();
    let fleet = world.fleet::<3>();
    world.set_common_habits(&[Habit::CannotResume]);
    for agent in &fleet {
        world.tell(agent, "/work");
    }
    let _watcher = watching(&world, "--auto --settle 0.1");
    world.rotate(NEW);
    world.tell(&fleet[0], "/rest");
    wait_for_eq(|| status_line(&world), "2/2 stale, 1 down");
    world.tell(&fleet[1], "/rest");
    wait_for_eq(|| status_line(&world), "1/1 stale, 2 down, restarts halted");
    world.tell(&fleet[2], "/rest");
    assert_never("the third was stopped too", || !world.is_untouched(&fleet[2]));
}

#[test]
fn a_layer_that_is_emptied_is_never_acted_on() {
    let world = World::new();
    world.write("secrets/base.env", "TOKEN=placeholder\n");
    let agent = world
        .started("api", &format!("--env-file secrets/base.env --env-file {ENV_FILE} -- claude"));
    let _watcher = watching(&world, "--auto --settle 0.1");
    world.rotate(NEW);
    world.wait_until_holds(&agent, NEW);
    world.declare("");
    wait_for("the complaint", || status_line(&world).contains("unusable"));
    assert_never("it was acted on", || world.starts(&agent).len() > 2);
}
