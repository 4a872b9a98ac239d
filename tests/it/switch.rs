//! An agent moves to another key or account for good, with its conversation, and can move back.

use std::fs;

use serde_json::{Value, json};

use crate::{
    reboot::reboot,
    sleep::assert_asleep,
    support::{
        Agent, FATAL, Habit, NEW, NEWER, OLD, REJECTED, Run, Signal, World, loop_program, process,
        wait_for,
    },
};

const SECOND: &str = "second-57e1c09ab3d2f864";
const FOLDERS: [&str; 2] = ["home/.claude", "home/second"];

/// Switches to a source of these lines.
#[track_caller]
fn switch(world: &World, selector: &str, lines: &str, code: i32) -> Run {
    world.write("secrets/second.env", lines);
    world.run(&format!("switch {selector} --env-file secrets/second.env --json")).exits(code)
}

fn second_key() -> String {
    format!("TOKEN={SECOND}\n")
}

fn second_account(world: &World) -> String {
    format!("TOKEN={SECOND}\nCLAUDE_CONFIG_DIR={}\n", world.folder(FOLDERS[1]).display())
}

fn copy_conversations(world: &World) {
    world.folder(FOLDERS[1]);
    world
        .run_command(world.command("cp").args(["-r", "home/.claude/projects", FOLDERS[1]]))
        .exits(0);
}

fn histories(world: &World, agent: &Agent) -> [String; 2] {
    FOLDERS.map(|folder| world.read(world.transcript_in(folder, agent)))
}

#[test]
fn a_switch_lasts_through_a_refresh_the_watcher_and_a_reboot_while_other_names_rotate() {
    let world = World::new();
    let [moved, other] = ["moved", "other"].map(|name| world.by_hand(name, "claude"));
    switch(&world, "moved", &second_key(), 0).gives(&moved, "restarted");
    world.ok("status --check").mentions("second.env");
    world.declare(format!("TOKEN={NEW}\nREGION=eu\n"));
    world.refresh("", 0);
    assert_eq!(world.assert_holds(&moved, SECOND).var("REGION").as_deref(), Some("eu"));
    let watcher = world.background("watch --auto --settle 0");
    world.declare(format!("TOKEN={NEWER}\nREGION=us\n"));
    world.wait_until_holds(&other, NEWER);
    wait_for("the watcher's roll", || world.events("session.restarted").len() == 5);
    assert_eq!(world.assert_holds(&moved, SECOND).var("REGION").as_deref(), Some("us"));
    drop(watcher);
    reboot(&world, &[]);
    wait_for("their ends", || world.copies(&moved).len() + world.copies(&other).len() == 0);
    world.ok("start --all");
    world.assert_holds(&moved, SECOND);
    world.assert_holds(&other, NEW);
    world.assert_no_leak(&[SECOND]);
}

#[test]
fn back_takes_it_off_for_good_and_names_what_it_removes() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    switch(&world, "mine", &(second_key() + "ORGANISATION=blue\n"), 0);
    fs::remove_file(world.path("secrets/second.env")).unwrap();
    world.ok("switch mine --back").mentions("ORGANISATION");
    assert_eq!(world.assert_holds(&agent, OLD).var("ORGANISATION"), None);
    world.rotate(NEW);
    world.refresh("", 0);
    world.assert_holds(&agent, NEW);
}

#[test]
fn a_switch_that_is_rejected_skipped_or_rolled_back_is_not_remembered() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    let is_forgotten = || world.ok("status --check").omits("second.env");
    switch(&world, "mine", &format!("ANTHROPIC_API_KEY={REJECTED}\n"), 2).mentions("rejects");
    is_forgotten();
    world.tell(&agent, "/work");
    switch(&world, "mine --wait 0", &second_key(), 1).skips(&agent, "working");
    is_forgotten();
    world.assert_untouched(&agent);
    world.tell(&agent, "/rest");
    let run = switch(&world, "mine --probe 1", &format!("TOKEN={FATAL}\n"), 1);
    assert_eq!(run.ends(&agent, "failed", "died").row(&agent)["rolledBack"], true);
    is_forgotten();
    world.rotate(NEW);
    world.refresh("", 0);
    world.assert_holds(&agent, NEW);
}

#[test]
fn the_conversation_is_copied_there_and_back_and_no_login_is() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.tell(&agent, "monday");
    let project = world.work().to_string_lossy().replace(['/', '.'], "-");
    let parts = [
        format!("projects/{project}/{}/subagents/agent-1.jsonl", agent.id),
        format!("file-history/{}/a@v1", agent.id),
    ];
    for part in parts.iter().map(String::as_str).chain([".credentials.json"]) {
        world.write(format!("home/.claude/{part}"), "{}\n");
    }
    switch(&world, "mine", &second_account(&world), 0).gives(&agent, "restarted");
    for (folder, part) in FOLDERS.iter().flat_map(|it| parts.iter().map(move |part| (it, part))) {
        assert_eq!(world.read(format!("{folder}/{part}")), "{}\n", "{folder}/{part}");
    }
    assert!(!world.path("home/second/.credentials.json").exists());
    world.tell(&agent, "tuesday");
    let days = || histories(&world, &agent).map(|text| text.matches("day").count());
    assert_eq!(days(), [1, 2]);
    world.ok("switch mine --back --json").gives(&agent, "restarted");
    assert_eq!((world.assert_holds(&agent, OLD).var("CLAUDE_CONFIG_DIR"), days()), (None, [2, 2]));
}

#[test]
fn a_copy_that_has_gone_its_own_way_is_never_overwritten() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    copy_conversations(&world);
    let copy = world.transcript_in(FOLDERS[1], &agent);
    let own = json!({"type": "user", "message": {"role": "user", "content": "there"}});
    world.write(&copy, format!("{}{own}\n", world.read(&copy)));
    world.tell(&agent, &"only here ".repeat(30));
    let before = histories(&world, &agent);
    switch(&world, "mine", &second_account(&world), 1).skips(&agent, "conversation-in-doubt");
    world.declare(second_account(&world));
    world.refresh("", 1).skips(&agent, "conversation-in-doubt").mentions("messages of its own");
    world.assert_untouched(&agent);
    assert_eq!(histories(&world, &agent), before);
}

#[test]
fn a_refresh_that_moves_the_folder_replaces_an_older_copy() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    copy_conversations(&world);
    world.tell(&agent, "today");
    world.declare(second_account(&world));
    world.refresh("", 0).gives(&agent, "restarted");
    assert_eq!(histories(&world, &agent).map(|text| text.matches("today").count()), [1, 1]);
}

#[test]
fn two_folders_that_are_one_behind_a_link_lose_nothing() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    let (lines, link) = (second_account(&world), world.path("home/second/projects"));
    std::os::unix::fs::symlink(world.path("home/.claude/projects"), &link).unwrap();
    world.tell(&agent, "today");
    switch(&world, "mine", &lines, 0).gives(&agent, "restarted");
    assert!(link.is_symlink() && histories(&world, &agent)[0].matches("today").count() == 1);
}

#[test]
fn one_codex_moves_and_its_neighbour_and_their_daemon_stay() {
    let world = World::new();
    let [moved, other] = ["moved", "other"].map(|it| world.adopted(it, &format!("codex {it}")));
    let daemon = world.codex_daemon();
    switch(&world, "moved", &second_key(), 0).gives(&moved, "restarted");
    assert!(world.assert_holds(&moved, SECOND).has_args(&["--no-daemon"]));
    world.ok("refresh").mentions("Nothing to do");
    assert_eq!((world.is_untouched(&other), world.codex_daemon()), (true, daemon));
}

#[test]
fn a_sleeper_stays_asleep_and_wakes_on_the_new_source() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.ok("sleep mine");
    switch(&world, "mine", &format!("ANTHROPIC_API_KEY={REJECTED}\n"), 2).mentions("rejects");
    world.ok("status").omits("second.env");
    switch(&world, "mine", &second_account(&world), 0).gives(&agent, "asleep");
    assert_asleep(&world, &agent);
    world.ok("wake mine");
    world.assert_holds(&agent, SECOND);
}

fn answer(more: Value) -> Value {
    let content = json!([{"type": "text", "text": "You've hit your weekly limit"}]);
    let mut record =
        json!({"type": "assistant", "message": {"role": "assistant", "content": content}});
    record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    record
}

fn refusal() -> Value {
    answer(
        json!({"isApiErrorMessage": true, "error": "rate_limit", "apiError": "usage_limit_reached"}),
    )
}

#[test]
fn limited_moves_only_those_that_are_stopped_at_a_limit_and_types_nothing_into_a_menu() {
    let world = World::new();
    let broke = answer(json!({"isApiErrorMessage": true, "error": "billing_error"}));
    let cases = [
        ("broke", vec![broke, json!({"type": "last-prompt"})]),
        ("menu", vec![refusal()]),
        ("quoting", vec![answer(json!({}))]),
        ("recovered", vec![refusal(), answer(json!({}))]),
    ];
    let agents = cases.map(|(name, records)| {
        let agent = world.adopted(name, "claude");
        world.add_to_transcript(&agent, &records);
        agent
    });
    world.announce(&agents[1], "waiting");
    let limited = agents.each_ref().map(|agent| world.entry(agent)["limited"].take());
    assert_eq!(limited, [true, true, false, false]);
    world.ok("status").mentions("limited");
    world.restart("menu --wait 0", 1).skips(&agents[1], "asking");
    assert_eq!(switch(&world, "--limited", &second_key(), 0).outcomes(), ["restarted"; 2]);
    for agent in &agents[..2] {
        assert!(world.assert_holds(agent, SECOND).start.prompt.is_some(), "it is told to carry on");
        assert_eq!(world.inputs(agent).len(), 0);
    }
    agents[2..].iter().for_each(|agent| world.assert_untouched(agent));
}

#[test]
fn the_watcher_tells_of_a_limit_and_switches_nobody() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    let _watcher = world.background("watch --auto --settle 0");
    world.add_to_transcript(&agent, &[refusal()]);
    wait_for("the event", || !world.events("session.limited").is_empty());
    wait_for("the status line", || world.show(&agent.pane, "#{@loop-status}").contains("limited"));
    world.assert_untouched(&agent);
}

#[test]
fn a_restart_on_another_source_says_that_only_a_switch_lasts() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.write("secrets/second.env", second_key());
    world.ok("restart mine --env-file secrets/second.env").mentions("loop switch mine --env-file");
    world.assert_holds(&agent, SECOND);
    world.refresh("", 0);
    world.assert_holds(&agent, OLD);
}

#[test]
fn a_copy_that_cannot_be_written_leaves_the_agent_on_its_old_account() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.write("home/second/file-history", "in the way");
    world.write(format!("home/.claude/file-history/{}/a@v1", agent.id), "{}");
    switch(&world, "mine", &second_account(&world), 1);
    assert_eq!(world.assert_holds(&agent, OLD).var("CLAUDE_CONFIG_DIR"), None);
    world.ok("status --check").omits("second.env");
    fs::remove_file(world.path("home/second/file-history")).unwrap();
    switch(&world, "mine", &second_account(&world), 0).gives(&agent, "restarted");
}

#[test]
fn a_kill_in_mid_copy_leaves_no_half_of_a_conversation_and_the_next_run_finishes_the_switch() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.add_to_transcript(&agent, &vec![json!({"type": "progress", "of": "x".repeat(999)}); 999]);
    copy_conversations(&world);
    world.tell(&agent, "today");
    let older = histories(&world, &agent)[1].clone();
    world.write("secrets/second.env", second_account(&world));
    // The kernel kills a process as its write passes the limit.
    let mut limited = world.command("prlimit");
    limited.args(["--fsize=500000", "--core=0"]).arg(loop_program());
    limited.args(["switch", "mine", "--env-file", "secrets/second.env"]);
    world.run_command(&mut limited).exits(-Signal::XFSZ.as_raw());
    assert!(!process::alive(agent.pid) && histories(&world, &agent)[1] == older);
    world.refresh("", 0);
    world.assert_holds(&agent, SECOND);
    world.ok("status --check").mentions("second.env");
    assert_eq!(histories(&world, &agent).map(|text| text.matches("today").count()), [1, 1]);
    assert_eq!(world.find("home/second/projects/*/*").len(), 1, "a draft is left behind");
}

#[test]
fn a_switch_that_is_killed_in_its_probe_lasts_and_back_finds_the_first_folder() {
    let world = World::new();
    let first = world.folder("home/first").display().to_string();
    let agent = world.adopted("mine", &format!("CLAUDE_CONFIG_DIR={first} claude"));
    world.write("secrets/second.env", second_account(&world));
    let switching = world.background("switch mine --env-file secrets/second.env --probe 60");
    let moved = world.wait_until_holds(&agent, SECOND).pid;
    drop(switching);
    world.refresh("", 0);
    world.ok("status --check").mentions("second.env");
    assert_eq!(world.live(&agent).pid, moved);
    world.ok("switch mine --back");
    assert_eq!(world.assert_holds(&agent, OLD).var("CLAUDE_CONFIG_DIR"), Some(first));
}

#[test]
fn a_switch_that_is_rolled_back_after_its_probe_is_not_remembered() {
    let world = World::new();
    let first = world.started("a", "-- claude");
    world.set_common_habits(&[Habit::HeldExit]);
    let second = world.started("b", "-- claude");
    world.set_common_habits(&[]);
    world.write("secrets/second.env", second_key());
    let switching =
        world.background("switch a b --env-file secrets/second.env --grace 60 --probe 0.2 --json");
    wait_for("the canary to pass", || world.was_signalled(&second));
    let canary = world.assert_holds(&first, SECOND).pid;
    process::signal(canary, Signal::KILL);
    wait_for("its death", || !process::alive(canary));
    world.release_exits();
    let run = switching.finish().exits(1).ends(&first, "failed", "died-later");
    assert_eq!(run.row(&first)["rolledBack"], true);
    world.ok("status a --check").omits("second.env");
}

#[test]
fn an_agent_that_waits_to_go_on_by_itself_is_restarted_only_by_limited() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.add_to_transcript(&agent, &[refusal()]);
    fs::write(world.show(&agent.pane, "#{pane_tty}"), "Continuing automatically at 9am\n").unwrap();
    wait_for("the words", || world.screen(&agent.pane).contains("9am"));
    world.restart("mine --wait 0", 1).skips(&agent, "background");
    world.run("sleep mine --json").exits(1).skips(&agent, "background");
    switch(&world, "--limited", &second_key(), 0).gives(&agent, "restarted");
}

#[test]
fn a_limited_codex_moves_to_another_home_with_its_rollout_and_its_name() {
    let world = World::new();
    let agent = world.adopted("mine", "codex 'fix the build'");
    let rollout = world.find("home/.codex/sessions/*/*/*/*.jsonl").remove(0);
    let error = json!({"codex_error_info": "usage_limit_exceeded"});
    let end = json!({"type": "event_msg", "payload": {"type": "task_complete", "error": error}});
    world.write(&rollout, format!("{}{end}\n", world.read(&rollout)));
    world.write("home/.codex/auth.json", "{}");
    let lines = format!("TOKEN={SECOND}\nCODEX_HOME={}\n", world.folder(FOLDERS[1]).display());
    switch(&world, "--limited", &lines, 0).gives(&agent, "restarted");
    assert!(world.assert_holds(&agent, SECOND).start.resumed && rollout.exists());
    assert!(world.read("home/second/session_index.jsonl").contains("fix the build"));
    assert!(!world.path("home/second/auth.json").exists());
}

#[test]
fn a_codex_is_not_resumed_alone_while_its_daemon_holds_the_conversation() {
    let world = World::new();
    let agent = world.adopted("mine", "codex task");
    let lock = world.write(format!("home/.codex/thread-writer-locks/{}.lock", agent.id), "");
    world.run_command(world.command("codex").args(["app-server", "daemon", "restart"])).exits(0);
    world.write("secrets/second.env", second_key());
    let switch = world.background("switch mine --env-file secrets/second.env");
    wait_for("the stop", || world.copies(&agent).is_empty());
    assert!((switch.stdout() + &switch.stderr()).contains("minute"), "it says so beforehand");
    assert_eq!(world.entry(&agent)["life"], "restarting");
    fs::remove_file(lock).unwrap();
    switch.finish().exits(0);
    world.assert_holds(&agent, SECOND);
    assert_eq!(world.starts(&agent).len(), 2);
}
