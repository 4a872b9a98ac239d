//! Agents that nobody adopted are shown and counted, and touched only under `--adopt`.

use serde_json::json;

use crate::support::{ENV_FILE, NEW, NEWER, OLD, Run, World, loop_program, wait_for, wait_for_eq};

/// A server with no config, source or record.
fn from_nothing() -> World {
    let world = World::bare();
    world.boot();
    std::os::unix::fs::symlink(loop_program(), world.bin().join("loop")).unwrap();
    world
}

/// Pastes the last command that a run offered into a shell.
#[track_caller]
fn follow(world: &World, run: &Run) -> Run {
    let offered = run.stdout.rsplit('`').nth(1).expect("a command is offered");
    world.run_command(world.command("sh").args(["-c", offered]))
}

#[test]
fn status_needs_no_set_up_and_records_nothing() {
    let world = from_nothing();
    let agent = world.by_hand("mine", "claude");
    world.tell(&agent, "/work");
    world
        .ok("status")
        .mentions("working")
        .mentions(&world.text_path("work"))
        .omits("current values");
    world.rotate(NEW);
    let status = world.ok(&format!("status --check --env-file {ENV_FILE} --format json")).json();
    let row = &status["unmanaged"][0];
    assert_eq!(
        json!([row["verdict"], row["causes"], row["conversation"]]),
        json!(["stale", ["environment"], agent.id])
    );
    world.run(&format!("status --check --adopt --env-file {ENV_FILE}")).exits(1);
    assert!(world.records().is_empty());
}

#[test]
fn a_roll_that_leaves_found_agents_gives_no_all_clear_and_offers_the_whole_job() {
    let world = from_nothing();
    let agents = ["one", "two"].map(|name| world.by_hand(name, "claude"));
    world.write("secrets/my keys.env", format!("TOKEN={NEW}\n"));
    let run = world
        .ok("restart --all --env-file 'secrets/my keys.env'")
        .mentions("2 unmanaged agents still hold");
    world.ok("restart --all --adopt --dry-run --env-file 'secrets/my keys.env'");
    assert!(world.records().is_empty() && agents.iter().all(|agent| world.is_untouched(agent)));
    follow(&world, &run).exits(0).mentions("2 restarted. 0 sessions still hold");
    agents.iter().for_each(|agent| drop(world.assert_holds(agent, NEW)));
    world.ok("status --check").mentions("all on current values");
}

#[test]
fn the_config_can_adopt_and_a_flag_undoes_that() {
    let world = World::new();
    world.configure("adopt = true");
    let agent = world.by_hand("mine", "claude");
    world.rotate(NEW);
    world.restart("--stale --no-adopt", 0);
    world.assert_untouched(&agent);
    world.restart("--stale", 0).gives(&agent, "restarted");
}

#[test]
fn a_second_rotation_during_the_wait_is_counted() {
    let world = World::new();
    let [busy, idle] = ["busy", "idle"].map(|name| world.adopted(name, "claude"));
    world.tell(&busy, "/work");
    world.rotate(NEW);
    let roll = world.background("restart --stale");
    world.wait_until_holds(&idle, NEW);
    world.rotate(NEWER);
    world.tell(&busy, "/rest");
    roll.finish().exits(1).mentions("2 agents still hold");
}

#[test]
fn the_command_offered_after_one_sessions_source_does_not_spread_it() {
    let world = World::new();
    std::os::unix::fs::symlink(loop_program(), world.bin().join("loop")).unwrap();
    let [one, other] = ["one", "other"].map(|name| world.adopted(name, "claude"));
    world.write("secrets/one.env", format!("TOKEN={NEW}\n"));
    world.tell(&one, "/work");
    let run = world.run("refresh one --wait 0 --env-file secrets/one.env").exits(1);
    world.tell(&one, "/rest");
    follow(&world, &run).exits(0);
    world.wait_until_holds(&one, NEW);
    world.assert_untouched(&other);
}

#[test]
fn the_watcher_counts_found_agents_and_under_adopt_rolls_those_that_come_later() {
    let world = World::new();
    let first = world.by_hand("first", "claude");
    world.rotate(NEW);
    let watcher = world.background("watch --auto --settle 0");
    wait_for_eq(|| world.show(&first.pane, "#{@loop-status}"), "1 unmanaged stale");
    world.ok("watch --stop");
    watcher.finish().exits(0);
    world.assert_untouched(&first);
    let _watcher = world.background("watch --auto --adopt --settle 0");
    world.wait_until_holds(&first, NEW);
    world.wait_until_holds(&world.by_hand("later", "claude"), NEW);
}

#[test]
fn forget_lets_go_and_stop_all_ends_only_what_is_managed() {
    let world = World::new();
    let [kept, gone] = ["kept", "gone"].map(|name| world.adopted(name, "claude"));
    world.ok("forget gone");
    assert_eq!((world.records().len(), &*world.show(&gone.pane, "#{@loop-session}")), (1, ""));
    world.ok("stop --all --format json").gives(&kept, "stopped");
    world.assert_untouched(&gone);
}

#[test]
fn adopt_all_names_by_the_window_and_gives_a_source_to_sessions_that_have_none_of_their_own() {
    let world = from_nothing();
    let agent = world.by_hand("mine", "claude");
    world.tmux(&["rename-window", "-t", &agent.pane, "billing"]);
    world.ok("adopt --all").mentions("billing");
    world.ok(&format!("adopt --all --env-file {ENV_FILE}"));
    assert_eq!(world.drift()["sessions"][0]["verdict"], "fresh");
    world.write("other.env", "TOKEN=other");
    let other = world.text_path("other.env");
    world.ok(&format!("adopt --all --env-file {other}"));
    assert_eq!(world.drift()["sessions"][0]["source"], other);
    world.ok(&format!("adopt billing --env-file {other}"));
    world.ok(&format!("adopt --all --env-file {ENV_FILE}")).mentions("a source of their own");
    assert_eq!(world.drift()["sessions"][0]["source"], other);
}

#[test]
fn after_init_an_agent_is_born_on_current_values_or_with_a_warning() {
    let shells: [(&[&str], _); 3] = [
        (&["bash", "--norc", "-i"], "eval \"$(loop init bash)\""),
        (&["zsh", "-f", "-i"], "eval \"$(loop init zsh)\""),
        (&["fish", "--no-config", "-i"], "loop init fish | source"),
    ];
    let world = from_nothing();
    world.configure("");
    world.rotate(NEW);
    for (shell, init) in shells {
        world.ok(&format!("init {}", shell[0])).omits(NEW);
        let agent = world.by_hand_in(
            shell[0],
            &world.work(),
            shell,
            &format!("{init}; claude --add-dir 'a b'"),
        );
        assert!(world.assert_holds(&agent, NEW).has_args(&["--add-dir", "a b"]));
    }
    std::fs::remove_file(world.path(ENV_FILE)).unwrap();
    let agent = world.by_hand("late", &format!("{}; claude", shells[0].1));
    world.assert_holds(&agent, OLD);
    wait_for("the warning", || world.screen(&agent.pane).contains("warning"));
}
