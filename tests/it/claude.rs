//! Claude Code: the conversation that it is on now, and the flags that it gets again.

use std::fs;

use crate::support::{NEW, World};

/// The arguments that an agent typed as `line` is resumed with, less `--resume ID`.
#[track_caller]
fn resumed_with(line: &str) -> Vec<String> {
    let world = World::new();
    let agent = world.adopted("mine", line);
    world.restart("--all", 0).gives(&agent, "restarted");
    let mut args = world.live(&agent).start.args;
    let at = args.iter().position(|word| word == "--resume").expect("it was resumed");
    assert_eq!(args.drain(at..at + 2).next_back().unwrap(), agent.id);
    args
}

#[test]
fn flags_are_kept_exactly_and_the_first_prompt_is_dropped() {
    let kept = "--add-dir 'a b' c --tools '' --dangerously-skip-permissions --model opus";
    assert_eq!(resumed_with(&format!("claude {kept} 'fix it'")), shlex::split(kept).unwrap());
}

#[test]
fn flags_that_begin_a_conversation_are_dropped() {
    let line = "claude --continue --fork-session --session-id 0b7e --worktree --tmux --model opus";
    assert_eq!(resumed_with(line), ["--model", "opus"]);
}

#[test]
fn the_permission_mode_last_chosen_returns_and_no_flag_widens_it() {
    let world = World::new();
    let cases = [
        ("", "--permission-mode plan"),
        ("--permission-mode bypassPermissions", "--permission-mode plan"),
        (
            "--dangerously-skip-permissions",
            "--allow-dangerously-skip-permissions --permission-mode plan",
        ),
    ];
    for (number, (typed, expected)) in cases.into_iter().enumerate() {
        let agent = world.adopted(&format!("a{number}"), &format!("claude {typed}"));
        world.tell(&agent, "/mode plan");
        world.restart(&agent.name, 0).gives(&agent, "restarted").omits("stricter");
        assert_eq!(world.live(&agent).start.args[2..].join(" "), expected);
    }
}

#[test]
fn the_permission_mode_that_was_typed_stays_where_the_transcript_names_none() {
    for mode in ["default", "bypassPermissions"] {
        assert_eq!(
            resumed_with(&format!("claude --permission-mode {mode}")),
            ["--permission-mode", mode]
        );
    }
}

#[test]
fn after_clear_each_agent_in_a_folder_resumes_the_conversation_that_it_is_on() {
    let world = World::deployed();
    let [first, second] = world.fleet();
    let cleared = world.tell(&first, "/clear");
    world.tell(&second, "this makes mine the newest transcript");
    world.rotate(NEW);
    world.restart("--all", 0);
    assert_eq!(world.assert_holds(&cleared, NEW).pane, first.pane);
    assert_eq!(world.assert_holds(&second, NEW).pane, second.pane);
    assert!(world.copies(&first).is_empty());
}

#[test]
fn its_folders_are_found_from_its_own_environment() {
    let world = World::new();
    let agent = world.adopted("mine", "CLAUDE_CONFIG_DIR=$HOME/second-account claude");
    world.rotate(NEW);
    world.restart("--all", 0);
    assert!(world.assert_holds(&agent, NEW).start.resumed);
}

#[test]
fn a_lost_transcript_is_noticed_before_the_stop() {
    let world = World::deployed();
    let [agent] = world.fleet();
    fs::remove_file(&world.find("home/.claude/projects/*/*.jsonl")[0]).unwrap();
    world.restart("--all", 0).skips(&agent, "not-resumable");
    world.assert_untouched(&agent);
}

#[test]
fn an_agent_that_saves_no_history_is_left_running() {
    let world = World::new();
    let agent = world.adopted("mine", "CLAUDE_CODE_SKIP_PROMPT_HISTORY=1 claude");
    world.restart("--all", 0).skips(&agent, "conversation-in-doubt");
    world.assert_untouched(&agent);
}

#[test]
fn a_pid_file_left_by_an_earlier_process_is_not_believed() {
    let world = World::deployed();
    let [agent, other] = world.fleet();
    let forged = serde_json::json!({"sessionId": other.id, "procStart": "1", "status": "idle"});
    world.write(format!("home/.claude/sessions/{}.json", agent.pid), forged.to_string());
    world.rotate(NEW);
    world.restart(&agent.name, 0);
    world.assert_holds(&agent, NEW);
}

#[test]
fn settings_that_override_a_declared_name_leave_it_stale_and_are_named() {
    let world = World::deployed();
    world.fleet_of(1);
    world.declare(format!("TOKEN={NEW}\nOVERRIDDEN=1\n"));
    world.write("home/.claude/settings.json", r#"{"env": {"OVERRIDDEN": "kept-in-settings"}}"#);
    let warnings = world.run("restart --all").exits(1).omits("kept-in-settings").text();
    let named = |line: &str| line.contains("OVERRIDDEN") && line.contains("settings");
    assert!(warnings.lines().any(named), "{warnings}");
}

#[test]
fn a_restart_reads_only_the_end_of_a_transcript() {
    let world = World::new();
    let agent = world.adopted("mine", "claude --model sonnet");
    // A terabyte of holes, and an answer. No search of that would end.
    let transcript = &world.find(&format!("home/.claude/projects/*/{}.jsonl", agent.id))[0];
    let file = std::fs::File::options().write(true).open(transcript).unwrap();
    let answer = "\n{\"type\":\"assistant\",\"message\":{\"model\":\"claude-sonnet-4\"}}";
    let tail = answer.repeat(40_000) + "\n";
    std::os::unix::fs::FileExt::write_all_at(&file, tail.as_bytes(), 1 << 40).unwrap();
    world.rotate(NEW);
    world.restart("--stale", 0);
    assert!(world.assert_holds(&agent, NEW).has_args(&["--model", "sonnet"]));
}
