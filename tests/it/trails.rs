//! An agent that tells its conversation only when asked is found by its own files after a reboot.

use serde_json::{Value, json};

use crate::{
    reboot::reboot,
    shipped::shipped,
    support::{Agent, World},
};

fn now() -> String {
    jiff::Timestamp::now().to_string()
}

/// The agent on its first conversation, and on the one that it went to unseen.
fn moved_on(world: &World, name: &str) -> [Agent; 2] {
    let first = world.adopted(name, name);
    [first.clone(), world.tell(&first, "/clear")]
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

#[track_caller]
fn assert_returns_on(world: &World, agent: &Agent, flag: &str) {
    reboot(world, &[agent]);
    world.run("start --all --json").exits(0).gives(agent, "restarted");
    assert!(world.live(agent).has_args(&[flag, &agent.id]));
}

#[test]
fn gemini_returns_on_the_transcript_that_got_its_last_logged_message() {
    let world = shipped("gemini");
    let [first, second] = moved_on(&world, "gemini");
    let (project, sent) = ("home/.gemini/tmp/x", now());
    world.write(format!("{project}/.project_root"), world.text_path("work"));
    let log = json!([{"sessionId": first.id, "message": "hello", "timestamp": sent}]);
    world.write(format!("{project}/logs.json"), log.to_string());
    for (agent, time) in [(&first, "2026-01-01T00:00:00Z"), (&second, &sent)] {
        let records = [
            json!({"sessionId": agent.id, "startTime": sent}),
            json!({"type": "user", "timestamp": time}),
            json!({"type": "gemini"}),
        ];
        world.write(format!("{project}/chats/session-x-{:.8}.jsonl", agent.id), lines(&records));
    }
    assert_returns_on(&world, &second, "--resume");
}

#[test]
fn opencode_returns_on_the_last_conversation_that_its_process_logged() {
    let world = shipped("opencode");
    let [first, second] = moved_on(&world, "opencode");
    let (time, work) = (now(), world.text_path("work"));
    let turn = |run, id: &str| format!("run={run} message=stream session.id={id} mode=primary\n");
    let log = [
        format!("timestamp={time} run=own message=\"creating instance\" directory={work}\n"),
        turn("own", &first.id),
        turn("own", &second.id),
        turn("other", "a-strangers"),
    ];
    world.write("home/.local/share/opencode/log/opencode.log", log.concat());
    assert_returns_on(&world, &second, "--session");
}

#[test]
fn pi_returns_on_its_last_transcript_only_if_it_had_its_folder_to_itself() {
    for is_alone in [true, false] {
        let world = shipped("pi");
        let [_, second] = moved_on(&world, "pi");
        let head = json!({"id": second.id, "cwd": world.work()});
        world.write(format!("home/.pi/agent/sessions/x/x_{}.jsonl", second.id), lines(&[head]));
        if is_alone {
            assert_returns_on(&world, &second, "--session");
        } else {
            let neighbour = world.adopted("neighbour", "pi");
            reboot(&world, &[&second, &neighbour]);
            world.run("start --all --json").exits(1).skips(&second, "conversation-in-doubt");
        }
    }
}
