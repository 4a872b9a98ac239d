//! Nothing is printed, logged or stored but through the one door that withholds secrets.

use crate::{
    layers::sources,
    reboot::reboot,
    support::{ENV_FILE, Habit, NEW, OLD, World, fingerprint, wait_for},
};

/// No source declares it.
const KEY: &str = "q8ZrL0xV5bN2cYd7Hk3mWp9T";

/// Each way out, and the files that may take it. Each of those passes `secrecy` first, or writes
/// only `loop`'s own words, or copies an agent's files among its own folders.
const WAYS_OUT: [(&[&str], &[&str]); 6] = [
    (&["println!", "print!", "dbg!"], &[]),
    (
        &["io::stdout", "io::stderr", "anstream::std"],
        &["cli/console.rs", "cli/spool.rs", "cli/mod.rs", "cli/detach.rs", "env/source.rs"],
    ),
    (&["spool::stdout(", "spool::run("], &["cli/console.rs"]),
    (
        &["write_generated("],
        &["cli/console.rs", "cli/completions.rs", "cli/init.rs", "cli/report.rs"],
    ),
    (
        &["append_private(", "NamedTempFile"],
        &[
            "store/files.rs",
            "store/state.rs",
            "store/events.rs",
            "store/ledger.rs",
            "store/locks.rs",
            "harness/files.rs",
        ],
    ),
    (
        &["fs::write(", "File::create(", ".write(true)", ".append(true)"],
        &[
            "store/files.rs",
            "cli/context.rs",
            "cli/detach.rs",
            "harness/files.rs",
            "harness/trial.rs",
            "commands/watch/resurrect.rs",
        ],
    ),
];

#[test]
fn no_file_of_the_source_goes_round_the_door() {
    for (file, source) in sources() {
        let product = source.split("#[cfg(test)]").next().unwrap();
        for line in product.lines().filter(|line| !line.trim_start().starts_with("//")) {
            for (signs, allowed) in WAYS_OUT {
                let is_way_out = signs.iter().any(|sign| line.contains(sign));
                assert!(!is_way_out || allowed.contains(&&*file), "{file}: {line}");
            }
        }
    }
}

fn stored(world: &World) -> String {
    let records = world.records();
    records.iter().map(|path| format!("{path:?} {}", world.read(path))).collect()
}

#[test]
fn a_failed_restart_shows_logs_and_announces_no_key_from_the_command_line() {
    let world = World::new();
    world.configure("on_event = 'cat >>hooked'");
    let agent = world.adopted("mine", &format!("claude --settings '{{\"a\":\"Bearer {KEY}\"}}'"));
    world.set_habits(&agent, &[Habit::CannotResume]);
    world.rotate(NEW);
    world.restart("--stale -vvv --record roll.jsonl --probe 1", 1).gives(&agent, "failed");
    wait_for("the hook", || world.read("hooked").contains("restart_failed"));
    // The stand-in logs its arguments, and tmux the keys that this test typed.
    assert_eq!(world.leaks(&[KEY]), ["home/stand-in/log.jsonl", "tmux's log"]);
}

#[test]
fn no_undeclared_key_is_stored_and_status_says_what_a_reboot_would_lose() {
    let world = World::new();
    let lost = [
        world.adopted("flag", "claude --api-key hunter2"),
        world.adopted("slash", &format!("claude --settings /{KEY}")),
        world.adopted("short", "DB_PASSWORD=hunter2 claude --settings db=hunter2"),
    ];
    let url =
        world.adopted("url", &format!("ANTHROPIC_BASE_URL=https://gw.example/{KEY}/v1 claude"));
    assert!(!stored(&world).contains(KEY) && !stored(&world).contains("hunter2"));
    for agent in &lost {
        assert_eq!(world.drift_of(agent)["detail"], "a reboot would lose it");
    }
    assert_eq!(world.drift_of(&url)["detail"], "");
}

#[test]
fn ids_hashes_paths_and_models_return_after_a_reboot() {
    let world = World::new();
    let words = [
        "--add-dir",
        "/nix/store/0c7kq2lmzx9rs4vbn7cyw1hdj6sp3a5g-notes",
        "--model",
        "us.anthropic.claude-3-7-sonnet-20250219-v1:0",
        "--settings",
        "9fceb02d0ae598e95dc970b74767f19372d61af8,22d75426-c14c-47cd-a04f-ee39de37342f",
    ];
    let agent = world.adopted("mine", &format!("claude {}", words.join(" ")));
    reboot(&world, &[&agent]);
    world.ok("start --all");
    assert!(world.live(&agent).has_args(&words));
}

#[test]
fn a_secret_in_the_name_of_a_window_or_a_tmux_session_names_no_agent() {
    let world = World::new();
    let agent = world.by_hand(KEY, "claude");
    world.tmux(&["rename-window", "-t", &agent.pane, &format!("TOKEN={OLD} claude")]);
    world.ok("adopt --all --format json").omits(OLD).omits(KEY).mentions(r#""ref":"work""#);
    assert!(!stored(&world).contains(OLD) && !stored(&world).contains(KEY));
    world.run(&format!("adopt {} --name {KEY}", agent.pane)).exits(2).omits(KEY);
}

#[test]
fn an_env_command_with_a_token_is_refused_where_it_would_be_stored_and_serves_in_the_config() {
    let world = World::new();
    let agent = world.by_hand("mine", "claude");
    let script = format!("VAULT_TOKEN={KEY} cat {}", world.text_path(ENV_FILE));
    world
        .run(&format!("adopt --all --env-command '{script}'"))
        .exits(2)
        .mentions("would be stored");
    world.write(crate::support::CONFIG, format!("env_command = {script:?}"));
    world.rotate(NEW);
    let _roll = world.background("restart --stale --adopt --probe 60");
    world.wait_until_holds(&agent, NEW);
    assert!(stored(&world).contains("stopping") && !stored(&world).contains(KEY));
}

#[test]
fn a_record_with_secrets_from_an_earlier_release_opens_and_loses_them_when_it_is_written() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    let mut record: serde_json::Value =
        serde_json::from_str(&world.read(&world.records()[0])).unwrap();
    let script = format!("VAULT_TOKEN={KEY} cat {}", world.text_path(ENV_FILE));
    record["source"] = serde_json::json!({"command": {"script": script, "cwd": "/"}});
    record["command"]["args"] = serde_json::json!(["--api-key", KEY]);
    record["variables"]["ANTHROPIC_BASE_URL"] = format!("https://gw.example/{KEY}").into();
    world.write(&world.records()[0], record.to_string());
    world.rotate(NEW);
    world.restart("--stale", 0).gives(&agent, "restarted");
    assert!(!stored(&world).contains(KEY));
    world.ok("status").mentions("no longer stored");
}

#[test]
fn a_bare_secret_in_base64_is_no_name() {
    let world = World::new();
    world.declare(format!("{KEY}=\n"));
    world.ok("env").mentions("declares 0 names").omits(KEY);
}

#[test]
fn a_value_that_could_be_guessed_has_a_keyed_fingerprint_that_stays_the_same() {
    let shown = |world: &World| {
        world.declare(format!("TOKEN={OLD}\nPASSWORD=hunter2\n"));
        world.ok("env --format json").json()["fingerprints"].take()
    };
    let (here, elsewhere) = (World::new(), World::new());
    assert_eq!(shown(&here), shown(&here));
    assert_eq!(shown(&here)["TOKEN"], fingerprint(OLD));
    assert_ne!(shown(&here)["PASSWORD"], fingerprint("hunter2"));
    assert_ne!(shown(&here)["PASSWORD"], shown(&elsewhere)["PASSWORD"]);
}
