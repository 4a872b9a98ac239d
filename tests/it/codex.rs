//! Codex: conversations that no pid points to, and a daemon that keeps the old key.

use serde_json::json;

use crate::support::{Agent, NEW, OLD, World, process, wait_for};

/// Its title has reached tmux, which is what tells it from the others in its folder.
fn titled(world: &World, name: &str, task: &str) -> Agent {
    let agent = world.adopted(name, &format!("codex --model big '{task}'"));
    wait_for("the title", || world.show(&agent.pane, "#{pane_title}").starts_with(&task[..5]));
    agent
}

#[test]
fn an_agent_resumes_with_its_flags_and_without_its_first_prompt() {
    let world = World::new();
    let agent = world.adopted("mine", "codex --no-daemon --model big 'fix the build'");
    for token in [NEW, OLD] {
        world.rotate(token);
        world.restart("--stale", 0).gives(&agent, "restarted");
        let live = world.assert_holds(&agent, token);
        assert!(live.start.resumed && live.has_args(&["--model", "big"]), "{live:?}");
        assert!(live.start.prompt.is_none() && live.has_args(&["--no-daemon"]), "{live:?}");
    }
}

#[test]
fn a_stale_daemon_is_drift_that_only_refresh_daemons_cures() {
    let world = World::new();
    let agent = titled(&world, "mine", "fix the build");
    let daemon = world.codex_daemon();
    world.rotate(NEW);
    world.run("restart --all --dry-run").mentions("--refresh-daemons");
    let roll = world.restart("--all --kill-leftovers", 1).mentions("--refresh-daemons");
    assert_eq!(roll.ends(&agent, "stale", "daemon-stale").row(&agent)["leftovers"], json!([]));
    world.assert_holds(&agent, NEW);
    assert!(process::alive(daemon));
    world.run("status --check").exits(1).mentions("in its daemon").mentions("`loop refresh`");
    world.run("doctor").mentions("sends old values").mentions("`loop refresh`");

    world.restart("--stale --refresh-daemons", 0).gives(&agent, "restarted");
    assert_eq!(process::environ(world.codex_daemon())["TOKEN"], NEW);
    world.ok("status --check");
}

#[test]
fn a_daemon_that_serves_different_sources_is_never_refreshed() {
    let world = World::new();
    titled(&world, "ours", "first task");
    let theirs = titled(&world, "theirs", "second task");
    world.write("secrets/other.env", "TOKEN=other\n");
    world.ok(&format!("adopt {} --env-file secrets/other.env", theirs.pane));
    let daemon = world.codex_daemon();
    world.rotate(NEW);
    assert_ne!(world.run("restart --all --refresh-daemons").code, 0);
    assert!(process::alive(daemon));
}

#[test]
fn agents_in_one_folder_are_told_apart_by_their_titles() {
    let world = World::new();
    let long = "a task whose name is too long for the title of a pane to hold";
    let fleet = [("a", "fix the build"), ("b", "write the docs"), ("c", long)]
        .map(|(name, task)| titled(&world, name, task));
    world.rotate(NEW);
    assert_eq!(world.restart("--all --refresh-daemons", 0).outcomes(), ["restarted"; 3]);
    for agent in &fleet {
        assert_eq!(world.assert_holds(agent, NEW).pane, agent.pane);
    }
}

#[test]
fn an_agent_that_cannot_be_told_from_another_is_left_running() {
    let world = World::new();
    let [first, second] = ["a", "b"].map(|name| world.by_hand(name, "codex 'the same task'"));
    world.ok("adopt --all");
    world.rotate(NEW);
    let roll = world.run("restart --all --format json").skips(&first, "conversation-in-doubt");
    assert_ne!(roll.row(&first)["detail"], "");
    world.assert_untouched(&first);
    assert_eq!(world.live(&second).pane, second.pane);
}

#[test]
fn after_new_the_earlier_conversation_is_never_resumed() {
    let world = World::new();
    let first = titled(&world, "mine", "fix the build");
    let second = world.tell(&first, "/new");
    wait_for("the title", || world.show(&first.pane, "#{pane_title}").starts_with("/new"));
    world.rotate(NEW);
    world.restart("--all --refresh-daemons", 0);
    world.assert_holds(&second, NEW);
}

#[test]
fn a_neighbour_that_the_roll_has_already_stopped_does_not_lend_its_conversation() {
    let world = World::new();
    let ours = titled(&world, "z", "the same task");
    let theirs = world.by_hand("other", "codex 'the same task'");
    world.tell(&theirs, "/exit");
    world.by_hand("a", &format!("codex resume {}", theirs.id));
    world.ok("adopt a");
    // Only its command line is left to say whose conversation that is.
    let record = world.records().into_iter().find(|path| path.ends_with("a.json")).unwrap();
    world.write(&record, world.read(&record).replace(&format!("\"{}\"", theirs.id), "null"));
    world.rotate(NEW);
    assert_eq!(world.restart("--all --refresh-daemons", 0).outcomes(), ["restarted"; 2]);
    assert_eq!(world.assert_holds(&ours, NEW).pane, ours.pane);
}

#[test]
fn a_later_conversation_that_is_another_sessions_or_was_left_behind_is_not_taken() {
    let world = World::new();
    let ours = titled(&world, "ours", "the same task");
    let passing = world.by_hand("passing", "codex 'the same task'");
    world.tell(&passing, "/exit");
    world.tell(&ours, "more work");
    titled(&world, "stopped", "the same task");
    world.ok("stop stopped");
    world.rotate(NEW);
    world.restart("ours --refresh-daemons", 0);
    assert_eq!(world.assert_holds(&ours, NEW).pane, ours.pane);
}

#[test]
fn a_title_names_a_conversation_that_has_not_been_written_since_it_was_resumed() {
    let world = World::new();
    let earlier = world.by_hand("earlier", "codex 'fix the build'");
    world.tell(&earlier, "/exit");
    let agent = titled(&world, "mine", "write the docs");
    let rollout = &world.find(&format!("home/.codex/sessions/*/*/*/*{}.jsonl", earlier.id))[0];
    std::fs::File::open(rollout).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    world.tmux(&["select-pane", "-t", &agent.pane, "-T", "fix the build | work"]);
    world.rotate(NEW);
    world.restart("--all --refresh-daemons", 0);
    assert_eq!(world.assert_holds(&earlier, NEW).pane, agent.pane);
}

#[test]
fn an_agent_that_was_stopped_on_an_unknown_conversation_is_not_started_on_an_earlier_one() {
    let world = World::new();
    let agent = titled(&world, "mine", "fix the build");
    world.tell(&agent, "/new");
    world.tell(&agent, "/new");
    wait_for("the title", || world.show(&agent.pane, "#{pane_title}").starts_with("/new"));
    world.ok("stop mine").mentions("by hand");
    world.run("start mine").exits(2).mentions("no conversation");
}

#[test]
fn a_spinner_in_the_title_means_busy() {
    let world = World::new();
    let agent = world.adopted("mine", "codex --no-daemon task");
    world.tell(&agent, "/work");
    wait_for("the spinner", || world.show(&agent.pane, "#{pane_title}").starts_with('\u{280b}'));
    world.restart("--all --wait 0.3", 1).skips(&agent, "working");
    world.assert_untouched(&agent);
}

#[test]
fn its_own_env_file_overriding_a_declared_name_leaves_it_stale() {
    let world = World::new();
    world.adopted("mine", "codex --no-daemon task");
    world.write("home/.codex/.env", "TOKEN=kept-by-codex\n");
    let warnings = world.run("restart --all").exits(1).omits("kept-by-codex").text();
    let named = |line: &str| line.contains("TOKEN") && line.contains(".codex/.env");
    assert!(warnings.lines().any(named), "{warnings}");
}

#[test]
fn a_daemon_that_only_a_sleeper_would_use_is_refreshed_and_the_sleeper_left_asleep() {
    let world = World::new();
    let agent = titled(&world, "mine", "fix the build");
    world.ok("sleep mine");
    world.rotate(NEW);
    world.refresh("", 0);
    assert_eq!(process::environ(world.codex_daemon())["TOKEN"], NEW);
    assert_eq!(world.entry(&agent)["life"], "asleep");
}
