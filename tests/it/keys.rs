//! Keys are accepted after a roll, and never called current while they go unused.

use serde_json::json;

use crate::support::{Habit, NEW, OLD, World};

#[test]
fn a_verify_command_that_cannot_run_is_blamed_itself() {
    let world = World::new();
    world.adopted("mine", "claude");
    world
        .restart("--all --verify no-such-tool", 2)
        .mentions("could not be run")
        .omits("on the values");
}

#[test]
fn accept_key_answers_the_question_about_a_key_and_no_other() {
    let world = World::new();
    let [asked, other] = ["asked", "other"].map(|name| world.started(name, "-- claude"));
    world.set_habits(&asked, &[Habit::AsksAboutKey]);
    world
        .restart("asked --probe 1", 1)
        .ends(&asked, "waiting", "at-prompt")
        .mentions("--accept-key");
    world.restart("asked --now --accept-key --probe 1", 0).mentions("answered with yes");
    assert_eq!(world.inputs(&asked), ["yes"]);
    world.enlarge(&other);
    world.draw_at_start("claude/mcp");
    world.restart("other --accept-key --probe 1", 1).gives(&other, "waiting");
    world.tell(&other, "end");
    assert_eq!(world.inputs(&other), ["end"]);
}

#[test]
fn a_key_that_was_refused_is_stale_and_nothing_is_started_on_it() {
    let world = World::new();
    let holder = world.adopted("holder", &format!("ANTHROPIC_API_KEY={NEW} claude"));
    let old = world.adopted("old", "claude");
    world.declare(format!("TOKEN={OLD}\nANTHROPIC_API_KEY={NEW}\n"));
    world.write(
        "home/.claude.json",
        json!({"customApiKeyResponses": {"rejected": [NEW[NEW.len() - 20..]]}}).to_string(),
    );
    assert_eq!(world.drift_of(&holder)["stale"], json!(["ANTHROPIC_API_KEY"]));
    world
        .restart("--stale --accept-key", 1)
        .skips(&holder, "value-ignored")
        .skips(&old, "value-ignored");
}

#[test]
fn a_key_that_settings_override_is_stale_and_is_not_restarted_for() {
    let world = World::new();
    world.folder("work/.git");
    let agent =
        world.by_hand_in("mine", &world.folder("work/inner"), &["bash", "--norc", "-i"], "claude");
    world.ok("adopt --all");
    for file in
        ["home/.claude.json", "home/.claude/settings.json", "work/.claude/settings.local.json"]
    {
        world.write(file, json!({"env": {"TOKEN": NEW}}).to_string());
        let row = world.drift_of(&agent);
        assert!(
            row["verdict"] == "stale" && row["detail"].as_str().unwrap().contains(file),
            "{row}"
        );
        world.restart("--stale", 1).skips(&agent, "value-ignored").omits(NEW);
    }
    world.write("work/.claude/settings.local.json", json!({"env": {"TOKEN": OLD}}).to_string());
    assert_eq!(world.drift_of(&agent)["verdict"], "fresh", "the nearest file wins");
}
