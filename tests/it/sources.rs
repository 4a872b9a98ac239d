//! Where values come from, and what a bad source does.

use std::fs;

use serde_json::json;

use crate::support::{DEPLOYMENT_CONFIG, ENV_FILE, NEW, NEWER, OLD, World, fingerprint, wait_for};

#[test]
fn the_source_is_read_afresh_and_loops_own_environment_never_stands_in() {
    let mut world = World::deployed();
    let [agent] = world.fleet();
    world.set_env("TOKEN", "from-the-operators-shell");
    world.set_env("PRIVATE_TO_LOOP", "1");
    for token in [NEW, NEWER] {
        world.rotate(token);
        world.restart("--all", 0);
        assert_eq!(world.assert_holds(&agent, token).var("PRIVATE_TO_LOOP"), None);
    }
}

#[test]
fn no_source_an_empty_one_and_a_missing_one_are_three_different_refusals() {
    let mut world = World::deployed();
    let [agent] = world.fleet();
    world.set_env("TOKEN", NEW);
    world.declare("# nothing yet\n");
    let empty = world.run("restart --all").exits(2).mentions("app.env").stderr;
    fs::remove_file(world.path(ENV_FILE)).unwrap();
    let missing = world.run("restart --all").exits(2).mentions("app.env").stderr;
    world.write(DEPLOYMENT_CONFIG, "env: {file: \"\"}\n");
    let none = world.run("restart --all").exits(2).omits("app.env").stderr;
    assert!(empty != missing && !none.is_empty());
    world.assert_untouched(&agent);
}

#[test]
fn a_broken_file_gets_its_line_number_and_nothing_is_touched() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.declare(format!("A=1\n\nTOKEN=\"{NEW}\n"));
    for command in ["restart --all", "env", "start api -- sleep 600", "exec -- touch ran"] {
        world.run(command).exits(2).mentions("line 3").omits(NEW);
    }
    world.ok("status").mentions("line 3");
    assert_eq!(world.drift()["stale"], 0);
    world.assert_untouched(&agent);
    assert!(world.sessions().len() == 2 && !world.path("ran").exists());
}

#[test]
fn env_gives_names_fingerprints_and_warnings() {
    let world = World::new();
    world.declare(format!("TOKEN={NEW}\nwords that are no assignment\nBLANK=\n"));
    let report = world.ok("env --format json").omits("words that").json();
    assert_eq!(report["fingerprints"]["TOKEN"], json!(fingerprint(NEW)));
    assert_eq!(report["fingerprints"]["BLANK"].as_str().map(str::len), Some(8));
    assert_eq!(report["warnings"][0]["line"], 2);
    assert!(report["warnings"][0]["reason"].is_string());
    assert!(report["source"].to_string().contains("app.env"));
    world.ok("env").mentions("TOKEN").mentions(&fingerprint(NEW)).omits(NEW);
}

#[test]
fn env_accepts_an_empty_source_and_refuses_one_that_cannot_be_read() {
    let world = World::new();
    world.declare("");
    assert_eq!(world.ok("env --format json").json()["fingerprints"], json!({}));
    world.run("env --env-file nowhere.env").exits(2).mentions("nowhere.env");
    world.run("env --env-file work").exits(2);
    world.run("env --env-command 'echo A=1; exit 3'").exits(2);
}

#[test]
fn a_source_over_one_mebibyte_is_refused_even_if_it_never_ends() {
    let world = World::new();
    world.declare("# padding\n".repeat(110_000) + "A=1\n");
    world.run("env").exits(2);
    world.run("env --env-command 'yes A=1'").exits(2);
}

#[test]
fn later_files_win_and_the_layers_are_remembered() {
    let world = World::new();
    world.write("secrets/base.env", format!("TOKEN={OLD}\nREGION=north\n"));
    world.write("secrets/local.env", format!("TOKEN={NEW}\n"));
    let layers = "--env-file secrets/base.env --env-file secrets/local.env";
    let agent = world.started("api", &format!("{layers} -- claude"));
    assert_eq!(world.assert_holds(&agent, NEW).var("REGION").unwrap(), "north");
    world.write("secrets/base.env", "REGION=south\n");
    world.run_command(world.loop_command("restart --stale").current_dir(world.home())).exits(0);
    assert_eq!(world.assert_holds(&agent, NEW).var("REGION").unwrap(), "south");
}

#[test]
fn a_command_is_recorded_with_its_folder_and_run_once_per_roll() {
    let world = World::new();
    let source = "--env-command 'echo run >>calls; cat secrets/app.env'";
    let fleet = ["api", "web"].map(|name| world.started(name, &format!("{source} -- claude")));
    world.rotate(NEW);
    world.write("calls", "");
    world.run_command(world.loop_command("restart --all").current_dir(world.home())).exits(0);
    assert_eq!(world.read("calls"), "run\n");
    for agent in &fleet {
        world.assert_holds(agent, NEW);
    }
}

#[test]
fn a_commands_complaints_go_nowhere_without_a_terminal() {
    let world = World::new();
    world.rotate(NEW);
    world.run("-vvv env --env-command 'cat secrets/app.env >&2; exit 1'").exits(2);
    world.assert_no_leak(&[NEW]);
}

#[test]
fn a_named_pipe_is_a_source() {
    let world = World::new();
    let script = "mkfifo pipe; cat secrets/app.env >pipe";
    let _writer = world.background_command(world.command("sh").args(["-c", script]));
    wait_for("the pipe", || world.path("pipe").exists());
    world.ok("env --env-file pipe").mentions(&fingerprint(OLD));
}

#[test]
fn each_session_keeps_to_its_own_source_and_an_override_across_them_is_refused() {
    let world = World::new();
    world.write("secrets/other.env", "TOKEN=other-1\nOTHER_ONLY=1\n");
    let ours = world.started("ours", "-- claude");
    let theirs = world.started("theirs", "--env-file secrets/other.env -- claude");
    world.run(&format!("restart --all --env-file {ENV_FILE}")).exits(2);
    world.assert_untouched(&ours);
    world.assert_untouched(&theirs);
    world.rotate(NEW);
    world.write("secrets/other.env", "TOKEN=other-2\nOTHER_ONLY=1\n");
    world.restart("--all", 0);
    assert_eq!(world.assert_holds(&ours, NEW).var("OTHER_ONLY"), None);
    world.assert_holds(&theirs, "other-2");
}

#[test]
fn an_override_lasts_for_one_run() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    world.write("secrets/trial.env", format!("TOKEN={NEW}\n"));
    world.restart("api --env-file secrets/trial.env", 0);
    world.assert_holds(&agent, NEW);
    world.restart("--stale", 0);
    world.assert_holds(&agent, OLD);
}

#[test]
fn a_session_with_no_source_is_refused_by_name_and_skipped_among_others() {
    let world = World::bare();
    world.boot();
    let sourced = world.started("sourced", &format!("--env-file {ENV_FILE} -- claude"));
    let plain = world.started("plain", "-- claude");
    world.run("restart plain").exits(2);
    world.restart("--all --probe 0.3", 0).skips(&plain, "no-source").gives(&sourced, "restarted");
    world.assert_untouched(&plain);
}

#[test]
fn an_unresolved_reference_never_replaces_a_plain_value() {
    let world = World::deployed();
    let [agent] = world.fleet();
    for reference in ["op://vault/item/field", "ENC[AES256_GCM,data:abc]", "encrypted:BDqDBib"] {
        world.rotate(reference);
        let row = world.restart("--all", 0).skips(&agent, "unresolved").row(&agent);
        assert!(row["detail"].as_str().unwrap().contains("--env-command"), "{row}");
    }
    world.assert_untouched(&agent);
}

#[test]
fn exec_runs_a_command_on_the_current_values_and_passes_its_exit_code_on() {
    let mut world = World::new();
    world.set_env("TOKEN", OLD);
    world.set_env("INHERITED", "kept");
    world.rotate(NEW);
    let run = world.run("exec -- sh -c 'echo $TOKEN $INHERITED; exit 7'").exits(7);
    assert_eq!(run.stdout, format!("{NEW} kept\n"));
    assert_ne!(world.run("exec -- nonesuch").mentions("nonesuch").code, 0);
}

#[test]
fn an_empty_layer_is_warned_of_and_deletes_no_name() {
    let world = World::new();
    world.write("secrets/base.env", "REGION=north\n");
    let agent = world
        .started("api", &format!("--env-file secrets/base.env --env-file {ENV_FILE} -- claude"));
    world.declare("");
    world.restart("--all", 0).mentions("declares nothing");
    world.assert_holds(&agent, OLD);
}
