//! What a release stored opens in every later one. `fixtures/records/` holds a record of each
//! format version; add to it, and never edit it.

use crate::support::{ENV_FILE, NEW, World, checkout};

#[test]
fn a_version_1_record_from_before_a_reboot_brings_its_session_back() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    world.kill_server();
    let record = std::fs::read_to_string(checkout().join("fixtures/records/1/api.json"))
        .unwrap()
        .replace("@WORK@", &world.text_path("work"))
        .replace("@CLAUDE@", &world.text_path("home/.claude"))
        .replace("@SOURCE@", &world.text_path(ENV_FILE))
        .replace("@ID@", &agent.id);
    world.write(&world.records()[0], record);
    world.rotate(NEW);
    world.ok("start --all");
    let live = world.assert_holds(&agent, NEW);
    assert!(live.has_args(&["--resume", &agent.id, "--model", "opus"]));
    assert!(live.start.prompt.is_some(), "it was stopped mid-turn, and is told to carry on");
    assert_eq!(live.var("CLAUDE_CONFIG_DIR"), Some(world.text_path("home/.claude")));
}

#[test]
fn a_record_of_a_later_version_is_named_and_left_as_it_is() {
    let world = World::new();
    world.started("api", "-- claude");
    let later = r#"{"version": 2, "name": "api"}"#;
    let record = world.write(&world.records()[0], later);
    world.ok("status").mentions("upgrade loop");
    world.run("adopt --all --name api").exits(2);
    world.run("start api -- sleep 600").exits(2);
    assert_eq!(world.read(record), later);
}
