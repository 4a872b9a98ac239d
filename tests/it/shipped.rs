//! Each shipped table, on a stand-in that follows it and shows that agent's recorded screens.

use std::fs;

use crate::support::{Agent, NEW, World, capture, checkout, wait_for, wait_for_eq};

/// A world in which the program of this name behaves as its shipped table says.
pub fn shipped(name: &str) -> World {
    let (world, file) = (World::new(), format!("src/harness/shipped/{name}.toml"));
    world.install_replica(name, &fs::read_to_string(checkout().join(file)).unwrap());
    world
}

/// Lets the agent rest on its recorded screen, with some words changed.
pub fn show_changed(world: &World, agent: &Agent, from: &str, to: &str) {
    let recorded = capture(&format!("{}/history", agent.name));
    assert!(recorded.contains(from), "{} never shows {from:?}", agent.name);
    world.add_screen(&agent.name, "changed", &recorded.replace(from, to));
    if agent.name == "gemini" {
        // Its answer stays on the screen, above the same footer.
        world.add_screen("gemini", "answer", &capture("gemini/answer").replace(from, to));
    }
    world.tell(agent, "/show changed");
    wait_for("the changed screen", || world.screen(&agent.pane).contains(to));
}

/// It is left alone with a draft and in a turn, and otherwise returns on the conversation that it
/// is on, with the arguments `after`.
fn rolls(name: &str, typed: &str, after: &str) {
    let world = shipped(name);
    let mut agent = world.by_hand(name, &format!("{name} {typed}"));
    if after.contains("{id}") {
        agent = world.tell(&agent, "/clear");
    }
    world.rotate(NEW);
    let becomes = |activity| wait_for_eq(|| world.entry(&agent)["activity"].take(), activity);
    world.ok("adopt --all");
    becomes("idle");
    world.refresh("", 0).gives(&agent, "restarted");
    let live = world.assert_holds(&agent, NEW);
    assert!(live.start.resumed);
    assert_eq!(live.start.args.join(" "), after.replace("{id}", &agent.id));

    world.tmux(&["send-keys", "-t", &agent.pane, "-l", "/work"]);
    becomes("drafting");
    world.restart("--all --wait 0", 1).skips(&agent, "drafting");
    world.tmux(&["send-keys", "-t", &agent.pane, "Enter"]);
    becomes("working");
    world.restart("--all --wait 0", 1).skips(&agent, "working");
    assert_eq!(world.live(&agent).pid, live.pid);
}

#[test]
fn aider() {
    rolls("aider", "--model mock notes.py", "--restore-chat-history --model mock notes.py");
}

#[test]
fn copilot() {
    rolls("copilot", "--model mock --fleet -i task", "--resume={id} --model mock");
}

#[test]
fn gemini() {
    let after = "--resume {id} --approval-mode default --model gemini-2.5-flash";
    rolls("gemini", "--yolo --model gemini-2.5-pro -i task", after);
}

#[test]
fn opencode() {
    rolls("opencode", "--auto --agent plan --prompt task", "--session {id} --agent build");
}

#[test]
fn pi() {
    rolls("pi", "--model mock task", "--session {id} --model mock");
}

#[test]
fn qwen() {
    rolls("qwen", "--yolo -m large -i task", "--resume {id} --approval-mode auto --model mock");
}

#[test]
fn no_shipped_table_is_left_out() {
    let files = checkout().join("src/harness/shipped").read_dir().unwrap().flatten();
    let mut names = Vec::from_iter(files.map(|file| file.file_name().into_string().unwrap()));
    names.sort();
    // The stand-in has code of its own for Claude Code, Codex and Cursor, which other files roll.
    let rolled = "aider claude codex copilot cursor gemini opencode pi qwen";
    assert_eq!(names.join(" ").replace(".toml", ""), rolled);
}

#[test]
fn a_mode_that_the_screen_shows_returns_and_one_that_did_not_take_is_named() {
    for (name, from, to, flags) in [
        ("gemini", "Shift+Tab to accept edits", "plan", ["--approval-mode", "plan"]),
        ("qwen", "Auto mode", "Ask permissions", ["--approval-mode", "default"]),
        ("opencode", "Build", "Plan", ["--agent", "plan"]),
    ] {
        let world = shipped(name);
        let agent = world.adopted(name, name);
        show_changed(&world, &agent, from, to);
        let run = world.restart("--all", 0).gives(&agent, "restarted");
        assert!(world.live(&agent).has_args(&flags), "{:?}", world.live(&agent).start.args);
        // A replica always begins on its recorded screen.
        let told = format!("was \"{to}\", and is now \"{from}\"");
        assert!(run.row(&agent)["detail"].as_str().unwrap().contains(&told), "{}", run.text());
    }
}

#[test]
fn stop_and_start_give_back_no_right_that_was_given_up_or_is_out_of_sight() {
    for (shown, mode) in [("plan mode", "plan"), ("Some other words", "default")] {
        let world = shipped("qwen");
        let agent = world.adopted("qwen", "qwen --yolo");
        show_changed(&world, &agent, "Auto mode", shown);
        world.ok("stop qwen");
        world.ok("start qwen");
        let live = world.live(&agent);
        assert!(
            live.has_args(&["--approval-mode", mode]) && !live.has_args(&["--yolo"]),
            "{live:?}"
        );
    }
}

#[test]
fn an_agent_whose_screen_hides_a_mode_that_a_flag_would_widen_is_left_running() {
    let world = shipped("qwen");
    let agent = world.adopted("qwen", "qwen --yolo");
    show_changed(&world, &agent, "Auto mode", "Some other words");
    world.restart("qwen", 1).skips(&agent, "rights-in-doubt");
    world.assert_untouched(&agent);
}

#[test]
fn copilot_does_not_get_back_rights_that_were_taken_from_it() {
    let world = shipped("copilot");
    let agent = world.adopted("copilot", "copilot --yolo --autopilot --model small");
    let events = format!("home/.copilot/session-state/{}/events.jsonl", agent.id);
    let changes = r#"{"type":"session.permissions_changed","data":{"allowAllPermissions":false}}
        {"type":"session.mode_changed","data":{"newMode":"plan"}}
        {"type":"session.model_change","data":{"newModel":"large"}}
        "#;
    world.write(&events, world.read(&events) + changes);
    world.restart("--all", 0).gives(&agent, "restarted");
    let resume = format!("--resume={}", agent.id);
    assert_eq!(world.live(&agent).start.args, [&resume, "--mode", "plan", "--model", "large"]);
}

#[test]
fn aider_returns_with_the_model_and_the_files_of_its_chat() {
    let world = shipped("aider");
    let agent = world.adopted("aider", "aider --model small dropped.py");
    for file in ["dropped.py", "added.py"] {
        world.write(format!("work/{file}"), "");
    }
    let history = "# aider chat started at 2026-01-01 00:00:00\n> Model: large with diff\n\
        > Added dropped.py to the chat\n> Added added.py to the chat\n\
        > Removed dropped.py from the chat\n#### hello\n";
    world.write("work/.aider.chat.history.md", history);
    world.restart("--all", 0).gives(&agent, "restarted");
    let line = world.live(&agent).start.args.join(" ");
    assert!(line.contains("--model large") && line.contains("added.py"), "{line}");
    assert!(!line.contains("small") && !line.contains("dropped.py"), "{line}");
}
