//! Harnesses that are data: gemini, cursor, and one from the config.

use std::fs;

use crate::support::{NEW, World, wait_for};

const COPILOT: &str = r#"
[harness.copilot]
programs = ["copilot"]
start = ["--session-id={id}"]
resume = ["--resume={id}"]
transcript = ["~/.copilot/session-state/{id}"]
value_flags = ["--model"]
busy_title = ["thinking"]
"#;

#[test]
fn gemini_is_started_under_an_id_and_resumed_on_it() {
    let world = World::new();
    let agent = world.started("g", "-- gemini --model pro");
    world.rotate(NEW);
    world.restart("--all", 0);
    let live = world.assert_holds(&agent, NEW);
    assert!(live.has_args(&["--resume", &agent.id]) && live.has_args(&["--model", "pro"]));
}

#[test]
fn gemini_says_that_it_is_busy_in_its_title() {
    let world = World::new();
    let agent = world.started("g", "-- gemini");
    world.tell(&agent, "/work");
    wait_for("the title", || world.show(&agent.pane, "#{pane_title}").starts_with('\u{2726}'));
    world.restart("--all --wait 0.3", 1).skips(&agent, "working");
    world.assert_untouched(&agent);
}

#[test]
fn an_agent_whose_conversation_is_unknown_is_never_given_the_newest() {
    let world = World::new();
    let agent = world.adopted("mine", "gemini");
    world.restart("--all --allow-fresh", 0).skips(&agent, "conversation-in-doubt");
    world.assert_untouched(&agent);
}

#[test]
fn cursor_is_resumed_only_while_its_chat_exists() {
    let world = World::new();
    let agent = world.adopted("mine", "cursor-agent --resume 5d1c0a9e-chat");
    world.rotate(NEW);
    world.restart("--all", 0);
    let pid = world.assert_holds(&agent, NEW).pid;
    fs::remove_dir_all(world.path("home/.cursor/chats")).unwrap();
    world.restart("--all", 0).skips(&agent, "not-resumable");
    assert_eq!(world.live(&agent).pid, pid);
}

#[test]
fn a_harness_from_the_config_starts_adopts_and_resumes() {
    let world = World::new();
    world.configure(COPILOT);
    let started = world.started("ours", "-- copilot --model big");
    let by_hand = world.by_hand("mine", "copilot --session-id=4f2a --model big");
    world.ok("adopt --all");
    world.rotate(NEW);
    world.restart("--stale", 0);
    for agent in [&started, &by_hand] {
        let mut args = world.assert_holds(agent, NEW).start.args;
        args.sort();
        assert_eq!(args, ["--model", &format!("--resume={}", agent.id), "big"]);
    }
}

#[test]
fn a_harness_from_the_config_is_checked_before_the_stop() {
    let world = World::new();
    world.configure(COPILOT);
    let [busy, lost] = ["busy", "lost"].map(|name| world.started(name, "-- copilot"));
    world.tell(&busy, "/work");
    wait_for("the title", || world.show(&busy.pane, "#{pane_title}") == "thinking");
    fs::remove_dir_all(world.path("home/.copilot/session-state").join(&lost.id)).unwrap();
    assert_eq!(
        world.restart("--all --wait 0.3", 1).outcomes(),
        ["skipped: not-resumable", "skipped: working"]
    );
    world.assert_untouched(&busy);
    world.assert_untouched(&lost);
}

#[test]
fn gemini_is_never_given_a_prompt_beside_resume() {
    let world = World::new();
    let agent = world.started("g", "-- gemini --session-id 5d1c0a9e -i 'first task'");
    world.tell(&agent, "/work");
    wait_for("the title", || world.show(&agent.pane, "#{pane_title}").starts_with('\u{2726}'));
    world.restart("--all --now", 0).mentions("interrupted");
    assert_eq!(world.live(&agent).start.args, ["--resume", &agent.id]);
}

#[test]
fn a_transcript_of_gemini_that_has_lost_its_first_line_is_not_resumed() {
    let world = World::new();
    let agent = world.started("g", "-- gemini");
    fs::write(&world.find("home/.gemini/tmp/*/chats/*")[0], "{\"type\":\"gemini\"}\n").unwrap();
    world
        .restart("--all", 0)
        .skips(&agent, "conversation-in-doubt")
        .mentions("could not read back");
    world.assert_untouched(&agent);
}
