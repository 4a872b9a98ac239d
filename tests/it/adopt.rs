//! Taking on agents that were started by hand.

use crate::support::{ENV_FILE, NEW, World, process, wait_for};

fn managed(world: &World) -> Vec<String> {
    let drift = world.drift();
    let rows = drift["sessions"].as_array().unwrap().iter();
    let mut names: Vec<_> = rows.map(|row| row["ref"].as_str().unwrap().to_owned()).collect();
    names.sort();
    names
}

#[test]
fn one_adopt_then_restart_stale_is_the_whole_product() {
    let world = World::bare();
    world.boot();
    let agent = world.by_hand("mine", "claude");
    world.ok(&format!("adopt --all --env-file {ENV_FILE}"));
    world.assert_untouched(&agent);
    assert!(world.inputs(&agent).is_empty());
    world.rotate(NEW);
    world.ok("restart --stale");
    world.assert_holds(&agent, NEW);
}

#[test]
fn adopt_says_which_variables_a_restart_would_add_change_and_remove() {
    let world = World::new();
    world.declare("CHANGED=after\nGONE=before\n");
    let agent = world.adopted("mine", "CHANGED=before GONE=before claude");
    world.declare("ADDED=after\nCHANGED=after\n");
    let adopt = format!("adopt {} --dry-run", agent.pane);
    world
        .ok(&adopt)
        .mentions("would add ADDED\n")
        .mentions("would change CHANGED\n")
        .mentions("would remove GONE\n");
    let row = &world.ok(&format!("{adopt} --format json")).json()["sessions"][0];
    assert_eq!(row["changes"], serde_json::json!(["CHANGED", "GONE"]));
    assert_eq!(row["removes"], serde_json::json!(["GONE"]));
}

#[test]
fn agents_are_found_behind_env_and_an_interpreter_and_other_programs_are_not() {
    let world = World::new();
    let script = world.write("lib/claude", "#!/usr/bin/env node\n");
    let behind_env = world.by_hand("behind-env", "env MODE=x claude");
    let interpreted =
        world.by_hand("interpreted", &format!("node {} --model opus", script.display()));
    world.open("pager", &world.work(), &["tail", "-F", "claude"]);
    world.ok("adopt --all");
    assert_eq!(managed(&world), ["behind-env", "interpreted"]);
    world.rotate(NEW);
    world.restart("--stale", 0);
    assert_eq!(world.assert_holds(&behind_env, NEW).var("MODE").unwrap(), "x");
    let line = process::command_line(world.assert_holds(&interpreted, NEW).pid);
    assert_eq!(line[..2], ["node", script.to_str().unwrap()]);
}

#[test]
fn the_name_is_the_tmux_sessions_or_the_folders_made_unique() {
    let world = World::new();
    let shell = ["bash", "--norc", "-i"];
    world.by_hand("named", "claude");
    world.by_hand_in("7", &world.folder("a/shop"), &shell, "claude");
    world.by_hand_in("8", &world.folder("b/shop"), &shell, "claude");
    world.ok("adopt --all");
    world.ok("adopt --all");
    let names = managed(&world);
    assert!(names.len() == 3 && names[..2] == ["named", "shop"], "{names:?}");
    assert!(names[2].starts_with("shop") && names[2] != "shop", "{names:?}");
}

#[test]
fn a_dry_run_shows_the_names_that_a_restart_would_change_and_records_nothing() {
    let world = World::new();
    world.by_hand("mine", "claude");
    world.declare(format!("TOKEN={NEW}\nADDED=1\n"));
    world.ok("adopt --all --dry-run").mentions("mine").mentions("TOKEN").mentions("ADDED");
    assert!(managed(&world).is_empty());
}

#[test]
fn a_named_pane_may_run_anything() {
    let world = World::new();
    let (pane, first) = world.open("job", &world.work(), &["sleep", "600"]);
    wait_for("the exec", || process::command_line(first) == ["sleep", "600"]);
    world.ok(&format!("adopt {pane} --name nap"));
    world.rotate(NEW);
    world.restart("nap", 0);
    assert_eq!(process::environ(world.pane_pid(&pane))["TOKEN"], NEW);
    world.run("adopt %999").exits(2);
}

#[test]
fn naming_a_pane_again_changes_its_source() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.write("secrets/other.env", "TOKEN=other\n");
    world.ok(&format!("adopt {} --env-file secrets/other.env", agent.pane));
    assert_eq!(managed(&world), ["mine"]);
    world.restart("--stale", 0);
    world.assert_holds(&agent, "other");
}

#[test]
fn a_registered_session_is_not_adopted_a_second_time() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.ok("adopt --all");
    assert_eq!(managed(&world), [agent.name]);
}

#[test]
fn a_wrapper_that_ends_with_the_agents_command_is_run_again() {
    let world = World::new();
    world.install_script("jail", "shift; INSIDE=${INSIDE}x \"$@\"; exit");
    let agent = world.adopted("mine", "jail --strict claude --model opus");
    world.rotate(NEW);
    world.restart("--all", 0).gives(&agent, "restarted");
    let live = world.assert_holds(&agent, NEW);
    let wrapper = process::command_line(process::parent(live.pid).unwrap());
    assert!(wrapper[1].ends_with("jail") && wrapper[2] == "--strict", "{wrapper:?}");
    assert_eq!(live.var("INSIDE").unwrap(), "x", "the wrapper ran on the agent's environment");
}

#[test]
fn an_agent_whose_wrapper_cannot_be_run_again_is_left_running() {
    let world = World::new();
    world.install_script("my-agent", "claude --model opus; exit");
    let agent = world.adopted("mine", "my-agent");
    world.rotate(NEW);
    world.restart("--all", 0).skips(&agent, "wrapped");
    world.assert_untouched(&agent);
}

#[test]
fn another_kind_of_agent_in_an_adopted_pane_is_mentioned_and_adopted() {
    let world = World::new();
    let first = world.adopted("mine", "claude");
    world.tell(&first, "/exit");
    world.wait_for_shell(&first.pane, "true");
    world.type_line(&first.pane, "gemini");
    wait_for("the mention", || world.ok("status").stdout.contains("not yet managed"));
    world.ok("adopt --all").mentions("gemini");
    assert_eq!(world.drift()["running"], 1);
}
