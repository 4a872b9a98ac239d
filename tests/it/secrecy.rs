//! No value is shown or kept, on any path.

use crate::support::{DIALOG, FATAL, Habit, NEW, NEWER, OLD, Signal, World, process, wait_for};

const VALUES: &[&str] = &[OLD, NEW, NEWER, FATAL, DIALOG];

#[test]
fn no_value_is_left_anywhere_by_success_or_failure() {
    let world = World::deployed();
    world.tmux(&["set-option", "-s", "message-limit", "100000"]);
    let [registered] = world.fleet();
    world.started("api", "-- claude");
    let adopted = world.adopted("mine", "claude");
    let loudly = |command: &str, code| {
        world.run(&format!("-vvv --record roll.jsonl {command}")).exits(code);
    };
    world.rotate(NEW);
    for look in ["status", "env", "restart --all --dry-run", "adopt --all --dry-run"] {
        loudly(look, 0);
        loudly(&format!("{look} --format json"), 0);
    }
    world.run("-vvv doctor");
    loudly("restart --all --verify 'echo $TOKEN; echo $TOKEN >&2; false'", 2);
    world.declare(format!("{NEW}\nTOKEN='{NEW}'{NEWER}\n"));
    loudly("restart --all", 2);
    world.rotate(FATAL);
    loudly("restart --all --probe 1 --no-canary", 1);
    world.rotate(NEW);
    loudly("restart --all --format json", 0);
    world.set_habits(&registered, &[Habit::PinsValues]);
    world.rotate(NEWER);
    loudly("restart --all --probe 1 --no-canary", 1);
    loudly("events", 0);

    let places = world.places();
    for (place, proof) in [
        (".out", "restarted"),
        (".err", "respawn-pane"),
        ("events.jsonl", "session.restart_failed"),
        ("api.json", "claude"),
        ("command lines", "--resume"),
        ("tmux's panes", "launch"),
        ("tmux's log", "respawn-pane"),
    ] {
        let found = places.iter().any(|p| p.name.ends_with(place) && p.text.contains(proof));
        assert!(found, "the search saw no {proof:?} in {place}");
    }
    world.assert_no_leak(VALUES);
    let screen = world.screen(&adopted.pane);
    assert!(screen.contains("ready on") && VALUES.iter().all(|value| !screen.contains(value)));
}

#[test]
fn tmuxs_own_debug_log_and_environments_never_get_the_new_value() {
    let world = World::new();
    world.rotate(NEW);
    let server = world.server_pid().unwrap();
    process::signal(server, Signal::USR2);
    let log = format!("tmux-server-{server}.log");
    wait_for("tmux to log", || world.path(&log).exists());
    let agent = world.started("api", "-- claude");
    world.restart("api", 0);
    assert!(world.read(&log).contains("respawn-pane") && !world.read(&log).contains(NEW));
    assert!(!world.tmux(&["show-environment", "-g"]).contains(NEW));
    assert!(!world.tmux(&["show-environment", "-t", &agent.pane]).contains(NEW));
}

#[test]
fn a_command_line_that_holds_a_retired_value_is_neither_stored_nor_run_again() {
    let world = World::new();
    let agent = world.adopted("mine", "claude --append-system-prompt key=$TOKEN");
    world.rotate(NEW);
    world.restart("--all", 0).skips(&agent, "value-in-command");
    world.ok("-vvv status");
    world.assert_untouched(&agent);
    assert_eq!(world.leaks(VALUES), ["command lines"], "only the agent's own line may hold it");
}

#[test]
fn no_value_reaches_the_shells_history() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.rotate(NEW);
    world.restart("--all", 0);
    world.assert_holds(&agent, NEW);
    world.tell(&agent, "/exit");
    world.wait_for_shell(&agent.pane, "history -w history");
    assert!(world.read("work/history").contains("claude"));
    world.assert_no_leak(VALUES);
}

#[test]
fn a_source_command_that_spells_a_value_out_is_not_stored() {
    let world = World::new();
    world
        .run(&format!("start api --env-command \"printf 'TOKEN=%s' {NEW}\" -- claude"))
        .exits(2)
        .omits(NEW);
    assert!(world.records().is_empty());
}

#[test]
fn a_value_in_a_command_line_or_the_path_is_not_stored_once_it_is_retired() {
    let world = World::new();
    let argument =
        world.adopted("argument", r#"key=$TOKEN; unset TOKEN; claude --settings "k:$key""#);
    let path = world.adopted("path", r#"PATH="$PATH:/opt/$TOKEN" claude"#);
    for token in [NEW, NEWER] {
        world.rotate(token);
        world
            .restart("--all", 0)
            .skips(&argument, "value-in-command")
            .mentions("retired value of TOKEN");
        world.assert_holds(&path, token);
        assert!(!world.records().iter().any(|record| world.read(record).contains(OLD)));
    }
}

#[test]
fn a_stored_word_that_turns_out_to_be_a_value_leaves_the_record() {
    let world = World::new();
    world.adopted("mine", "claude --settings plain-but-private");
    assert!(world.read(&world.records()[0]).contains("plain-but-private"));
    world.adopted("other", "claude");
    world.declare(format!("TOKEN={OLD}\nLATER=plain-but-private\n"));
    world.restart("other", 0);
    assert!(!world.records().iter().any(|record| world.read(record).contains("plain-but-private")));
}

#[test]
fn a_value_in_the_wrong_place_is_not_repeated_in_the_refusal() {
    let world = World::new();
    for slip in [
        "start api -- TOKEN=@ claude",
        "start api -- @",
        "start api TOKEN=@ claude",
        "start TOKEN=@",
        "restart TOKEN=@",
        "exec -- TOKEN=@ true",
    ] {
        assert_ne!(world.run(&slip.replace('@', OLD)).omits(OLD).code, 0, "{slip}");
    }
}

#[test]
fn an_agent_is_not_named_after_a_window_whose_name_only_its_source_shows_to_be_a_value() {
    let world = World::new();
    let agent = world.by_hand("mine", "claude");
    world.tmux(&["new-window", "-d", "-t", "=mine:", "sleep", "600"]);
    world.tmux(&["rename-window", "-t", &agent.pane, "tulip-garden-gate"]);
    world.declare("PASSPHRASE=tulip-garden-gate\n");
    world.ok("status").omits("tulip");
    assert_eq!(world.refresh("", 0).omits("tulip").outcomes(), ["restarted"]);
    let [record] = &world.records()[..] else { panic!("{:?}", world.records()) };
    assert!(!format!("{record:?}{}", world.read(record)).contains("tulip"));
}
