//! Finding the config and the server, and keeping servers apart.

use crate::support::{CONFIG, ENV_FILE, NEW, NEWER, OLD, World, fingerprint, wait_for};

fn config_declaring(world: &World, file: &str, token: &str) {
    let source = world.write(format!("secrets/{token}.env"), format!("TOKEN={token}\n"));
    world.write(file, format!("env_file = [{source:?}]\n"));
}

#[test]
fn the_flag_beats_the_variable_which_beats_the_usual_place() {
    let mut world = World::new();
    config_declaring(&world, "xdg/loop/config.toml", "xdg");
    config_declaring(&world, "variable.toml", NEW);
    config_declaring(&world, "flag.toml", NEWER);
    world.ok("env").mentions(&fingerprint(OLD));
    let (xdg, variable) = (world.path("xdg"), world.path("variable.toml"));
    world.set_env("XDG_CONFIG_HOME", xdg);
    world.ok("env").mentions("xdg.env");
    world.set_env("LOOP_CONFIG", variable);
    world.ok("env").mentions(&fingerprint(NEW));
    for line in ["-c flag.toml env", "env --config flag.toml"] {
        world.ok(line).mentions(&fingerprint(NEWER));
    }
}

#[test]
fn a_config_in_the_working_folder_is_never_picked_up() {
    let world = World::bare();
    for file in ["config.toml", "loop.toml", ".config/loop/config.toml", "loop/config.toml"] {
        world.write(file, "env_command = 'touch ran; echo A=1'\n");
    }
    world.run("env").exits(2);
    assert!(!world.path("ran").exists());
}

#[test]
fn an_unknown_key_is_an_error_that_names_it() {
    let world = World::new();
    for (text, key) in [("colour = 1", "colour"), ("[restart]\nprobes = 1", "probes")] {
        world.write(CONFIG, text);
        world.run("restart --all").exits(2).mentions(key);
    }
    world.run("env --config absent.toml").exits(2).mentions("absent.toml");
}

#[test]
fn a_broken_config_is_not_quoted() {
    let world = World::new();
    world.write("secrets/bad.toml", format!("env_command = \"echo TOKEN={NEW}\n"));
    world.write("secrets/bad.yaml", format!("env: [\"{NEW}\n"));
    for config in ["secrets/bad.toml", "secrets/bad.yaml"] {
        world.run(&format!("restart --all -c {config}")).exits(2).mentions(config).omits(NEW);
    }
}

#[test]
fn the_config_gives_defaults_that_flags_override() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    world.write(CONFIG, world.read(CONFIG) + "verify = 'false'\n");
    world.run("restart api").exits(2);
    world.restart("api --verify true", 0).gives(&agent, "restarted");
}

#[test]
fn the_default_source_may_be_a_command() {
    let world = World::bare();
    world.write(CONFIG, format!("env_command = 'cat {}'\n", world.text_path(ENV_FILE)));
    world.ok("env").mentions(&fingerprint(OLD));
}

#[test]
fn each_socket_has_a_fleet_of_its_own() {
    let world = World::new();
    let first = world.started("api", "-- claude");
    world.ok("-L second start api -- sleep 600");
    let second = world.socket().with_file_name("second");
    let pids =
        |report: serde_json::Value| report["sessionEnvironment"]["sessions"][0]["pids"].clone();
    let by_name = pids(world.ok("status --format json --socket-name second").json());
    assert!(by_name[0].is_u64() && by_name[0] != first.pid);
    let by_path = world.ok(&format!("status --format json -S {}", second.display()));
    assert_eq!(pids(by_path.json()), by_name);
    let mut inside = world.loop_command("status --format json");
    inside.env("TMUX", format!("{},1,0", second.display()));
    assert_eq!(pids(world.run_command(&mut inside).json()), by_name);
    world.ok("-L second stop api --forget");
    wait_for("the second server to exit", || {
        std::os::unix::net::UnixStream::connect(&second).is_err()
    });
    world.assert_untouched(&first);
    assert_eq!(world.records().len(), 1);
}

#[test]
fn state_follows_xdg_state_home() {
    let mut world = World::new();
    let state = world.path("state");
    world.set_env("XDG_STATE_HOME", state);
    world.ok("start api -- sleep 600");
    assert_eq!(world.find("state/loop/*/sessions/*.json").len(), 1);
    assert!(!world.path("home/.local").exists());
}

#[test]
fn a_temporary_folder_too_long_for_a_socket_does_not_stop_a_roll() {
    let mut world = World::deployed();
    let [agent] = world.fleet();
    let deep = world.folder(&"deep/".repeat(30));
    world.set_env("TMPDIR", deep);
    world.rotate(NEW);
    world.restart("--all", 0);
    world.assert_holds(&agent, NEW);
}

#[test]
fn seconds_given_as_text_are_refused_in_plain_words_whatever_the_case_of_the_files_ending() {
    let world = World::bare();
    world.write("Loop.TOML", "[restart]\nprobe = \"soon\"\n");
    world.run("status -c Loop.TOML").exits(2).mentions("line 2").mentions("seconds").omits("soon");
}

#[test]
fn a_command_of_several_lines_works_from_a_config_saved_with_crlf() {
    let world = World::bare();
    let source = world.text_path(ENV_FILE);
    world.rotate(NEW);
    world.write(CONFIG, format!("env_command = '''\r\ntrue\r\ncat {source}\r\n'''\r\n"));
    world.ok("env").mentions(&fingerprint(NEW));
}
