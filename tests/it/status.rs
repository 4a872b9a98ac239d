//! What `status` says of drift, and what it leaves alone.

use serde_json::json;

use crate::support::{Habit, NEW, Signal, World, process, tmux_target};

#[test]
fn one_line_counts_the_stale_sessions_and_names_the_cure() {
    let world = World::deployed();
    let [first, ..] = world.fleet::<3>();
    world.register(4, json!({}));
    world.ok("status").omits("stale").mentions(&first.name);
    world.rotate(NEW);
    world.restart(&first.name, 0);
    let text = world.ok("status").stdout;
    let end = "2 of 3 running need a restart: 2 hold a retired value.\nNext: `loop refresh`\n";
    assert!(text.ends_with(end), "{text}");
    let rows = text.lines().filter_map(|line| line.strip_prefix("github:acme/shop#")?.get(..1));
    assert_eq!(rows.collect::<String>(), "2314", "those that are behind come first");
}

#[test]
fn json_gives_a_verdict_for_each_session() {
    let world = World::deployed();
    let [fresh, stale] = world.fleet();
    let (hidden, absent) = (world.spawn(3, &[Habit::ClearsEnviron]), world.register(4, json!({})));
    world.rotate(NEW);
    world.restart(&fresh.name, 0);
    let drift = world.drift();
    let counts = ["configured", "running", "stale", "unverified"].map(|key| drift[key].clone());
    assert_eq!(counts, [json!(true), json!(3), json!(1), json!(1)]);
    let verdicts = [&fresh, &stale, &hidden, &absent].map(|a| world.drift_of(a)["verdict"].take());
    assert_eq!(verdicts, ["fresh", "stale", "unverified", "not-running"]);
    let row = world.drift_of(&stale);
    assert_eq!((&row["stale"], &row["pids"]), (&json!(["TOKEN"]), &json!([stale.pid])));
    assert_eq!(row["tmuxTarget"], tmux_target(&stale.name));
}

#[test]
fn an_environment_that_cannot_be_read_claims_no_drift() {
    let world = World::deployed();
    world.spawn(1, &[Habit::ClearsEnviron]);
    world.rotate(NEW);
    world.ok("status --check").mentions("unverified").omits("stale");
}

#[test]
fn drift_moves_the_exit_code_only_under_check_and_never_moves_ok() {
    let world = World::deployed();
    world.fleet_of(1);
    world.ok("status --check");
    world.rotate(NEW);
    assert_eq!(world.ok("status --format json").json()["ok"], true);
    assert_eq!(world.run("status --check --format json").exits(1).json()["ok"], true);
}

#[test]
fn check_fails_when_sessions_should_be_running_and_no_server_is() {
    let world = World::new();
    world.started("api", "-- claude");
    world.kill_server();
    world.ok("status");
    world.run("status --check").exits(1);
}

#[test]
fn looking_writes_nothing_and_never_attaches() {
    let world = World::deployed();
    world.fleet_of(1);
    world.rotate(NEW);
    world.tmux(&["set-hook", "-g", "client-attached", "set-option -g @attached yes"]);
    let before = world.find("home/**/*");
    for command in ["status", "env", "restart --all --dry-run", "adopt --all --dry-run"] {
        assert_ne!(world.ok(command).text(), "");
    }
    assert_eq!(world.find("home/**/*"), before);
    assert_eq!(world.show("=operator:", "#{@attached}"), "");
}

#[test]
fn noisy_hooks_and_grouped_sessions_do_not_confuse_the_survey() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.tmux(&["new-session", "-d", "-s", "a-mirror", "-t", &tmux_target(&agent.name)]);
    let noise = "display-message -p 'hook\tnoise' ; select-window -t nonesuch";
    world.tmux(&["set-hook", "-g", "after-list-panes", noise]);
    world.rotate(NEW);
    let drift = world.drift();
    assert_eq!((&drift["running"], &drift["stale"]), (&json!(1), &json!(1)));
    assert_eq!(world.restart("--all", 0).outcomes(), ["restarted"]);
}

#[test]
fn a_server_that_does_not_answer_is_an_error_and_never_an_empty_fleet() {
    let world = World::deployed();
    let [agent] = world.fleet();
    process::signal(world.server_pid().unwrap(), Signal::STOP);
    let (status, roll) =
        (world.background("status --format json"), world.background("restart --all"));
    assert_eq!(status.finish().exits(1).json()["ok"], false);
    assert_ne!(roll.finish().code, 0);
    world.assert_untouched(&agent);
}

#[test]
fn known_agents_that_are_not_managed_are_mentioned_with_the_command_that_adopts_them() {
    let world = World::new();
    world.by_hand("mine", "claude");
    world.rotate(NEW);
    world.ok("status").mentions("not yet managed").mentions("`loop refresh`");
    world.ok("adopt --all");
    world.ok("status").omits("not yet managed");
}

#[test]
fn an_agent_behind_a_shim_of_its_own_name_is_judged_by_its_own_values() {
    let world = World::new();
    let real = world.folder("real").join("claude");
    std::fs::rename(world.bin().join("claude"), &real).unwrap();
    world.install_script("claude", &format!("TOKEN=pinned {} \"$@\"\nexit", real.display()));
    let agent = world.adopted("mine", "claude --model opus");
    assert_eq!(world.drift_of(&agent)["verdict"], "stale");
    world.restart("--all", 1).gives(&agent, "stale");
}
