//! An agent comes back on the conversation, the model and the folder that it had moved to.

use std::{fs::File, io::Write};

use serde_json::{Value, json};

use crate::support::{Agent, NEW, World, wait_for};

fn append(world: &World, pattern: &str, records: &[Value]) {
    let mut file = File::options().append(true).open(&world.find(pattern)[0]).unwrap();
    records.iter().for_each(|record| writeln!(file, "{record}").unwrap());
}

#[test]
fn claude_returns_on_the_model_that_was_chosen_last() {
    let world = World::new();
    let agent = world.adopted("mine", "claude --model sonnet --init task");
    let answer = |model| json!({"type": "assistant", "message": {"model": model}});
    let choice = json!({"type": "user", "message": {"content": "<local-command-stdout>Set model to `Haiku 5.5`"}});
    for (record, model) in [
        (answer("claude-sonnet-5"), "sonnet"),
        (choice, "haiku"),
        (answer("claude-haiku-5"), "claude-haiku-5"),
    ] {
        append(&world, "home/.claude/projects/*/*.jsonl", &[record]);
        world.restart("--all", 0);
        let live = world.live(&agent);
        assert!(
            live.has_args(&["--model", model]) && !live.has_args(&["task"]),
            "{:?}",
            live.start.args
        );
    }
}

#[test]
fn a_parked_job_and_a_team_are_left_running() {
    let world = World::new();
    let [parked, lead] = ["parked", "lead"].map(|name| world.adopted(name, "claude"));
    let mate = world.adopted("mate", "claude --agent-id=helper");
    let file = format!("home/.claude/sessions/{}.json", parked.pid);
    world.write(&file, world.read(&file).replacen('{', r#"{"parkedJobId":"7","#, 1));
    world.write(
        "home/.claude/teams/a/config.json",
        json!({"leadProcess": {"pid": lead.pid}, "members": [{}, {}]}).to_string(),
    );
    world
        .restart("--all --now --allow-fresh", 0)
        .skips(&parked, "tied")
        .skips(&lead, "tied")
        .skips(&mate, "tied");
}

#[test]
fn codex_follows_a_change_of_folder_into_its_fork() {
    let world = World::new();
    let agent = world.adopted("mine", "codex task");
    let (own, fork) = (
        world.find("home/.codex/sessions/*/*/*/*.jsonl").remove(0),
        uuid::Uuid::new_v4().to_string(),
    );
    let meta = json!({"type": "session_meta", "payload": {"id": fork, "forked_from_id": agent.id, "cwd": world.folder("work/inner")}});
    // A file's time is coarser than a process's, so it is written until it is seen to be later.
    wait_for("the fork", || {
        world.write(own.to_str().unwrap().replace(&agent.id, &fork), format!("{meta}\n"));
        world.drift_of(&agent)["conversation"] == fork
    });
    world.restart("--all", 0);
    let moved = crate::support::Agent { id: fork, ..agent };
    assert!(world.live(&moved).has_args(&["-C", &world.text_path("work/inner")]));
}

#[test]
fn a_codex_with_a_profile_is_not_blamed_for_the_daemon() {
    let world = World::new();
    let agent = world.adopted("mine", "codex -p quick task");
    world.by_hand("served", "codex other");
    world.rotate(NEW);
    world.restart("mine", 0).gives(&agent, "restarted");
}

/// An agent that names its conversation only when asked, and has just moved to another.
fn talker() -> (World, Agent) {
    let world = World::new();
    world.install_agent_as("talker");
    world.configure("[harness.talker]\nresume = ['--resume={id}']\nask = { command = '/id', label = 'Chat:' }\nscreen = { frame = 'line', marks = ['>'] }");
    world.write("home/stand-in/screen", "> ");
    let first = world.adopted("mine", "talker");
    let agent = world.tell(&first, "/clear");
    world.tell(&agent, "/id");
    (world, agent)
}

#[test]
fn stop_asks_an_agent_for_its_conversation_so_that_start_resumes_that_one() {
    let (world, agent) = talker();
    world.ok("stop mine");
    world.ok("start mine");
    assert!(world.live(&agent).start.resumed);
}

#[test]
fn an_agent_is_asked_for_its_conversation_only_just_before_a_stop() {
    let (world, agent) = talker();
    world.rotate(NEW);
    world.ok("status");
    world.restart("--stale --dry-run", 0).mentions("asked");
    assert_eq!(world.inputs(&agent), ["/clear", "/id"]);
    world.restart("--stale", 0).gives(&agent, "restarted");
    assert!(world.assert_holds(&agent, NEW).start.resumed);
}

#[test]
fn a_file_of_its_pid_names_an_agents_conversation_and_a_shared_history_is_left_alone() {
    let world = World::new();
    for name in ["logger", "sharer"] {
        world.install_agent_as(name);
    }
    world.configure("[harness.logger]\nresume = ['--resume={id}']\nid_file = ['~/log-{pid}']\nid_label = 'now on'\n[harness.sharer]\nresume = ['--again']\none_per_folder = true");
    let agent = world.adopted("mine", "logger");
    wait_for("the log to count", || {
        world.write(
            format!("home/log-{}", agent.pid),
            format!("now on earlier\nnow on {}\nother news\n", agent.id),
        );
        world.drift_of(&agent)["conversation"] == agent.id
    });
    let sharers = ["one", "two"].map(|name| world.adopted(name, "sharer"));
    world.restart("--all", 0).gives(&agent, "restarted").skips(&sharers[0], "tied");
}
