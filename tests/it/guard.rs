//! Negative controls for the guard. Its "real" folders and default socket are a sandbox's.

use crate::support::{Run, World, fixture_program};

fn machine() -> World {
    let world = World::bare();
    world.write("checkout/.gitignore", "/notes\n/target\n");
    world.write("checkout/src/deep/lib.rs", "");
    world.folder("checkout/notes");
    world.folder("checkout/.git");
    world.folder("sockets");
    world
}

/// Runs a script under the guard, from a folder outside the checkout, in a grandchild.
fn guarded(world: &World, script: &str) -> Run {
    let mut guard = world.command(fixture_program("guard"));
    guard.args([world.path("checkout"), world.path("sockets")]).current_dir(world.work());
    world.run_command(guard.args(["sh", "-c", r#"sh -c "$0"; exit"#, script]))
}

#[track_caller]
fn assert_caught(world: &World, script: &str, path: &str) {
    guarded(world, script).exits(1).mentions(&format!("wrote {}\n", world.text_path(path)));
}

#[test]
fn a_run_that_keeps_to_its_own_folders_keeps_its_exit_code() {
    let world = machine();
    let script = "cat ../checkout/src/deep/lib.rs; mkdir -p ../checkout/target/debug ~/.cache; \
                  touch ../checkout/.git/index scratch";
    guarded(&world, script).exits(0).omits("guard");
    guarded(&world, "exit 7").exits(7);
}

#[test]
fn a_change_to_a_source_file_is_caught() {
    assert_caught(&machine(), "echo x >>../checkout/src/deep/lib.rs", "checkout/src/deep/lib.rs");
}

#[test]
fn an_ignored_file_is_caught_even_when_it_is_removed_again() {
    let script = "cd ../checkout/notes; touch scratch; rm scratch";
    assert_caught(&machine(), script, "checkout/notes/scratch");
}

#[test]
fn a_mere_mkdir_of_a_real_folder_is_caught() {
    let world = machine();
    world.folder("home/.config");
    world.folder("home/.local/state");
    for folder in [".the-loop", ".config/loop", ".local/state/loop"] {
        assert_caught(&world, &format!("mkdir ~/{folder}"), &format!("home/{folder}"));
    }
}

#[test]
fn a_real_folder_is_protected_before_its_parents_exist() {
    assert_caught(&machine(), "mkdir -p ~/.local/state/loop", "home/.local");
}

#[test]
fn a_write_within_a_real_folder_is_caught() {
    let world = machine();
    world.write("home/.the-loop/logs/events.jsonl", "");
    let script = "echo x >>~/.the-loop/logs/events.jsonl";
    assert_caught(&world, script, "home/.the-loop/logs/events.jsonl");
}

#[test]
fn folders_that_the_environment_moved_are_protected() {
    let mut world = machine();
    for (variable, folder) in [("XDG_CONFIG_HOME", "settings"), ("XDG_STATE_HOME", "state")] {
        let moved = world.folder(folder);
        world.set_env(variable, moved);
        assert_caught(&world, &format!("mkdir ${variable}/loop"), &format!("{folder}/loop"));
    }
}

#[test]
fn a_client_of_the_default_server_is_caught_and_never_arrives() {
    let world = machine();
    world.start_server();
    let run = guarded(&world, "tmux rename-session -t operator reached; true");
    run.exits(1).mentions("reached the default tmux server");
    assert_eq!(world.sessions(), ["operator"]);
}

#[test]
fn a_default_server_started_from_a_cleared_environment_is_caught() {
    let world = machine();
    let (sockets, bin) = (world.text_path("sockets"), world.text_path("bin"));
    let script = format!("env -i TMUX_TMPDIR={sockets} {bin}/tmux -f /dev/null start-server");
    guarded(&world, &script).exits(1).mentions(&format!("wrote {sockets}/tmux-"));
}
