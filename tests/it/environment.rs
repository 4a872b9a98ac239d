//! What the new process's environment is made of, by either delivery.

use serde_json::json;

use crate::support::{NEW, NEWER, OLD, World, wait_for};

fn awkward_values_arrive_whole(delivery: &str) {
    let world = World::deployed();
    let cwd = world.folder("work/#{pid} #[x] $HOME é;");
    let agent = world.spawn_with(1, &[], json!({"cwd": world.folder("work/a b é")}));
    let oddly_placed = world.register(2, json!({"cwd": cwd}));
    let (pane, _) = world.open("loop-github-acme-shop-2", &world.work(), &["sleep", "600"]);
    let script = format!("cd \"$0\" && exec claude --session-id {}", oddly_placed.id);
    world.tmux(&[
        "respawn-pane",
        "-k",
        "-t",
        &pane,
        "sh",
        "-c",
        &script,
        &format!("{}/", cwd.display()),
    ]);
    world.live(&oddly_placed);
    // More than one read of `environ` takes.
    let long = "0123456789".repeat(4_000);
    let values = [
        ("ENDS_A_COMMAND", "x ; kill-server ;"),
        ("EXPANDS", "${HOME} ~root #(touch ran) #{session_name} $(touch ran) \\"),
        ("LOOKS_LIKE_A_FLAG", "--help"),
        ("LINES", "one\n\n%end 1 2 1\n\ttwo\n"),
        ("BLANK", ""),
        ("WIDE", "鍵 🔑 \"q\""),
        ("LONG", &long),
    ];
    world.declare(values.map(|(name, value)| format!("{name}='{value}'\n")).concat());
    world.restart(&format!("--all --delivery {delivery}"), 0);
    let live = world.live(&agent);
    for (name, value) in values {
        assert_eq!(live.var(name).as_deref(), Some(value), "{name}");
    }
    let moved = world.live(&oddly_placed).start;
    assert!(moved.resumed && moved.cwd == cwd.to_str().unwrap(), "{moved:?}");
    assert!(world.find("**/ran").is_empty());
}

#[test]
fn awkward_values_and_folders_survive_the_launcher() {
    awkward_values_arrive_whole("launcher");
}

#[test]
fn awkward_values_and_folders_survive_flags() {
    awkward_values_arrive_whole("flags");
}

fn a_deleted_name_is_drift_until_it_has_left(delivery: &str) {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.declare(format!("TOKEN={NEW}\nREGION=north\n"));
    world.restart(&format!("--all --delivery {delivery}"), 0);
    world.declare("REGION=north\n");
    assert_eq!(world.drift_of(&agent)["stale"], json!(["TOKEN"]));
    let roll = world.restart(&format!("--stale --delivery {delivery}"), 0);
    assert_eq!(roll.gives(&agent, "restarted").json()["removed"], json!(["TOKEN"]));
    assert_eq!(world.live(&agent).var("TOKEN"), None, "the server's copy came back");
    assert_eq!(world.drift_of(&agent)["verdict"], "fresh");
}

#[test]
fn a_deleted_name_leaves_through_the_launcher() {
    a_deleted_name_is_drift_until_it_has_left("launcher");
}

#[test]
fn a_deleted_name_leaves_through_flags() {
    a_deleted_name_is_drift_until_it_has_left("flags");
}

#[test]
fn a_name_deleted_before_the_first_roll_is_known_from_the_adoption() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.declare("REGION=north\n");
    assert_eq!(world.drift_of(&agent)["stale"], json!(["REGION", "TOKEN"]));
    world.restart("--stale", 0);
    assert_eq!(world.live(&agent).var("TOKEN"), None);
}

#[test]
fn nothing_counts_as_deleted_while_a_line_is_skipped() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    world.declare(format!("TOKEN {NEW}\nREGION=north\n"));
    world.restart("--all", 0);
    assert_eq!(world.assert_holds(&agent, OLD).var("REGION").unwrap(), "north");
}

#[test]
fn unset_removes_a_name_that_no_source_ever_declared() {
    let world = World::new();
    let agent = world.adopted("mine", "FORGOTTEN=1 claude");
    world.restart("--all --unset FORGOTTEN", 0);
    assert_eq!(world.assert_holds(&agent, OLD).var("FORGOTTEN"), None);
}

#[test]
fn the_file_cannot_redefine_our_own_names_or_tmuxs() {
    let world = World::new();
    let names = ["TMUX", "TMUX_PANE", "LOOP_SESSION", "LOOP_ENV_NAMES", "THE_LOOP_WORK_ITEM"];
    world
        .declare(names.map(|name| format!("{name}=forged\n")).concat() + "TOKEN=t\nSHELL=/my/sh\n");
    assert_eq!(world.ok("env --format json").json()["warnings"].as_array().unwrap().len(), 5);
    let agent = world.started("api", "-- claude");
    let live = world.live(&agent);
    for name in names {
        assert_ne!(live.var(name).as_deref(), Some("forged"), "{name}");
    }
    assert_eq!(live.var("LOOP_SESSION").unwrap(), "api");
    assert_eq!(live.var("TMUX_PANE").unwrap(), agent.pane);
    assert_eq!(live.var("SHELL").unwrap(), "/my/sh");
    assert_eq!(world.drift_of(&agent)["verdict"], "fresh");
}

#[test]
fn names_that_tmux_updates_follow_the_session() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.tmux(&["set-environment", "-t", &agent.pane, "SSH_AUTH_SOCK", "/run/reattached.sock"]);
    world.tmux(&["set-environment", "-t", &agent.pane, "UNRELATED", "1"]);
    world.restart("--all", 0);
    let live = world.live(&agent);
    assert_eq!(live.var("SSH_AUTH_SOCK").unwrap(), "/run/reattached.sock");
    assert_eq!(live.var("UNRELATED"), None);
}

#[test]
fn flags_warn_that_tmux_will_log_the_values() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.rotate(NEW);
    let warning = world.ok("restart --all --delivery flags").omits(NEW).stderr;
    assert!(warning.contains("flags"), "{warning}");
    world.assert_holds(&agent, NEW);
}

#[test]
fn a_pane_respawned_by_hand_comes_back_from_its_record_on_current_values() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    world.rotate(NEW);
    world.restart("api", 0);
    world.rotate(NEWER);
    world.tmux(&["respawn-pane", "-k", "-t", &agent.pane]);
    let back = || {
        world.copies(&agent).into_iter().find(|live| live.var("TOKEN").as_deref() == Some(NEWER))
    };
    assert!(wait_for("the agent to come back", back).start.resumed);
}
