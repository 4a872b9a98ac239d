//! An agent is fresh only if its own files hold no retired value that it would use.

use serde_json::json;

use crate::{
    shipped::shipped,
    support::{NEW, NEWER, OLD, World},
};

#[test]
fn a_retired_value_in_a_file_that_the_agent_takes_settings_from_keeps_it_stale() {
    for (line, file) in [
        ("claude", "home/.claude/settings.json"),
        ("claude", "home/.claude/session-env/{id}/hook-1.sh"),
        ("codex --no-daemon task", "home/.codex/auth.json"),
        ("opencode", "work/opencode.json"),
        ("pi", "home/.pi/agent/models.json"),
        ("qwen", "home/.qwen/settings.json"),
        ("aider", "work/.aider.conf.yml"),
    ] {
        let is_coded = line.starts_with('c');
        let world = if is_coded { World::new() } else { shipped(line) };
        let agent = world.adopted("mine", line);
        let file = file.replace("{id}", &agent.id);
        world.write(&file, json!({"url": format!("https://gate.invalid/{OLD}/v1")}).to_string());
        world.rotate(NEW);
        let run = world.refresh("", 1).ends(&agent, "stale", "value-ignored").mentions(&file);
        run.omits(OLD).omits("0 sessions still hold");
        world.assert_holds(&agent, NEW);
        // By now no process holds the value, so it is known from what was stored.
        assert_eq!(world.entry(&agent)["verdict"], "stale", "{file}");
        world.write(&file, "{}");
        assert_eq!(world.entry(&agent)["verdict"], "fresh", "{file}");
        world.assert_no_leak(&[OLD, NEW]);
    }
}

#[test]
fn one_that_is_only_in_a_transcript_or_another_conversations_file_does_not() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.tell(&agent, &format!("why is {OLD} refused?"));
    world.write("home/.claude/session-env/another/hook-1.sh", format!("export TOKEN={OLD}"));
    world.rotate(NEW);
    world.refresh("", 0).gives(&agent, "restarted");
    world.ok("status --check");
}

#[test]
fn a_value_stays_retired_through_later_rotations_until_a_source_gives_it_again() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    for token in [NEW, NEWER] {
        world.rotate(token);
        world.refresh("", 0);
    }
    world.write("home/.claude/settings.json", json!({"apiKeyHelper": OLD}).to_string());
    world.run("status --check").exits(1).mentions("settings.json");
    world.rotate(OLD);
    world.refresh("", 0).gives(&agent, "restarted");
}

#[test]
fn a_roll_points_to_audit_only_while_a_shell_holds_a_retired_value() {
    let world = World::new();
    world.started("alone", "-- claude");
    world.rotate(NEW);
    world.ok("restart --stale").omits("loop audit");
    world.adopted("typed", "claude");
    world.ok("restart --stale").mentions("loop audit");
}
