//! An agent's life, and the record that belongs to it and not to its pane.

use serde_json::json;

use crate::{
    reboot::reboot,
    support::{NEW, NEWER, OLD, STATE, World, process, wait_for, wait_for_eq},
};

#[test]
fn a_reboot_brings_back_the_lost_and_neither_the_quit_nor_the_stopped() {
    let world = World::new();
    let [lost, quit, stopped] =
        ["lost", "quit", "stopped"].map(|name| world.adopted(name, "claude"));
    world.tell(&quit, "/exit");
    wait_for_eq(|| world.entry(&quit)["life"].take(), "quit");
    world.ok("stop stopped");
    world.ok("status --check");
    world.ok("doctor").omits("lost with");
    wait_for("the quitting to be noted", || {
        !world.find(&format!("{STATE}/*/quit/quit")).is_empty()
    });
    reboot(&world, &[&lost]);
    assert_eq!(
        [&lost, &quit, &stopped].map(|it| world.entry(it)["life"].take()),
        ["lost", "quit", "stopped"]
    );
    assert_eq!(world.ok("start --all --json").gives(&lost, "restarted").outcomes().len(), 1);
    world.ok("start quit stopped --json").gives(&quit, "restarted").gives(&stopped, "restarted");
}

#[test]
fn an_agent_in_a_used_pane_and_another_folder_gets_nothing_of_the_last_one() {
    let world = World::new();
    let first = world.by_hand("client", "claude");
    world.write("secrets/client.env", format!("TOKEN={NEWER}\n"));
    world.ok(&format!("adopt {} --env-file secrets/client.env", first.pane));
    world.tell(&first, "/exit");
    world.wait_for_shell(&first.pane, &format!("cd {}", world.folder("other").display()));
    let second = world.type_agent(&first.pane, "claude");
    world.rotate(NEW);
    world.ok("restart --stale --adopt");
    world.assert_holds(&second, NEW);
}

#[test]
fn the_watcher_rolls_the_second_agent_in_a_pane_too() {
    let world = World::new();
    let first = world.adopted("mine", "claude");
    world.rotate(NEW);
    let _watcher = world.background("watch --auto --settle 0");
    world.wait_until_holds(&first, NEW);
    wait_for("the roll to end", || !world.events("session.restarted").is_empty());
    world.tell(&first, "/exit");
    world.wait_for_shell(&first.pane, "true");
    world.wait_until_holds(&world.type_agent(&first.pane, "claude"), NEW);
}

#[test]
fn however_it_was_adopted_it_returns_after_a_reboot() {
    for line in ["restart --all --adopt --keep-env", "restart --outdated --adopt"] {
        let world = World::new();
        world.write(
            crate::support::CONFIG,
            format!("env_command = 'cat {}'", world.text_path(crate::support::ENV_FILE)),
        );
        let agent = world.by_hand("mine", "claude --model opus");
        world.ok(line);
        reboot(&world, &[&agent]);
        world.ok("start --all");
        assert!(world.live(&agent).has_args(&["--model", "opus"]), "{line}");
    }
}

#[test]
fn a_broken_source_costs_only_its_own_agents() {
    let world = World::new();
    let own = world.write("secrets/own.env", format!("TOKEN={OLD}\n"));
    let (broken, whole) = (
        world.started("broken", "--env-file secrets/own.env -- claude"),
        world.started("whole", "-- claude"),
    );
    std::fs::remove_file(own).unwrap();
    reboot(&world, &[&broken, &whole]);
    world
        .run("start --all --json")
        .exits(1)
        .skips(&broken, "source-unusable")
        .gives(&whole, "restarted");
    world.run("start broken").exits(2).mentions("own.env");
}

#[test]
fn stop_says_what_it_cut_short_and_start_returns_to_the_idle_pane() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.tell(&agent, "/work");
    world.ok("stop mine").mentions("cut short a turn");
    assert!(!process::alive(agent.pid));
    world.wait_for_shell(&agent.pane, "true");
    world.ok("start mine").mentions("it is in mine:0.0");
    assert_eq!(world.live(&agent).pane, agent.pane);
}

#[test]
fn a_flag_undoes_a_switch_of_the_config_and_a_named_skip_is_no_success() {
    let world = World::new();
    world.set_common_habits(&[crate::support::Habit::NeverPrompted]);
    let agent = world.adopted("mine", "claude");
    world.folder("home/.claude/projects");
    world
        .write(crate::support::CONFIG, world.read(crate::support::CONFIG) + "allow_fresh = true\n");
    world.restart("mine --no-allow-fresh", 1).skips(&agent, "not-resumable");
    world.restart("mine", 0).gives(&agent, "restarted");
}

#[test]
fn the_list_of_agents_has_managed_and_found_ones_with_their_places() {
    let world = World::new();
    let (managed, found) = (world.adopted("managed", "claude"), world.by_hand("found", "claude"));
    world.tell(&found, "/work");
    let facts = |agent| {
        let row = world.entry(agent);
        json!([row["managed"], row["where"], row["idleSeconds"].is_u64(), row["memory"]])
    };
    assert_eq!(
        [facts(&managed), facts(&found)],
        [json!([true, "managed:0.0", true, null]), json!([false, "found:0.0", false, null])]
    );
    assert!(
        world.ok("status --memory --json").json()["agents"][0]["memory"].as_u64() > Some(100_000)
    );
}
