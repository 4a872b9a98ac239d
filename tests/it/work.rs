//! Drafts, editors, dialogs and background tasks outlive a roll, and take no message.

use crate::support::{Agent, Habit, NEW, World, wait_for, wait_for_eq};

#[track_caller]
fn assert_spared(world: &World, agent: &Agent, activity: &str) {
    assert_eq!(world.drift_of(agent)["activity"], activity);
    world.restart(&format!("{} --dry-run", agent.name), 0).mentions(activity);
    world.restart(&format!("{} --wait 0", agent.name), 1).skips(agent, activity);
    world.assert_untouched(agent);
}

#[test]
fn what_only_the_screen_shows_is_waited_for_and_only_an_empty_prompt_takes_a_message() {
    let world = World::new();
    let agents = ["claude", "codex"].map(|name| world.adopted(name, name));
    for agent in &agents {
        for (capture, activity, code) in
            [("typed", "drafting", 1), ("model", "asking", 1), ("background", "background", 0)]
        {
            world.draw(agent, &format!("{}/{capture}", agent.name));
            assert_spared(&world, agent, activity);
            world.run(&format!("send {} {capture} --retries 0", agent.name)).exits(code);
        }
        wait_for_eq(|| world.inputs(agent), ["background"]);
    }
    assert_eq!(world.tmux(&["list-buffers"]), "");
}

#[test]
fn a_placeholder_a_narrow_pane_and_an_mcp_server_are_no_work() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.tell(&agent, "/serve");
    world.draw(&agent, "claude/placeholder-30x24");
    world.draw_at_start("claude/history");
    world.rotate(NEW);
    assert_eq!(world.drift_of(&agent)["activity"], "idle");
    world.restart("--stale --wait 0", 0).gives(&agent, "restarted");
}

#[test]
fn an_editor_and_a_task_that_the_pid_file_names_are_work() {
    let world = World::new();
    let [editing, tasked] = ["editing", "tasked"].map(|name| world.adopted(name, "claude"));
    world.tell(&editing, "/edit");
    assert_spared(&world, &editing, "drafting");
    world.run("send editing hello --retries 0").exits(1).mentions("editor");
    world.announce(&tasked, "shell");
    assert_spared(&world, &tasked, "background");
    world.restart("--all --now", 0).mentions("an unsent draft").mentions("a background task");
}

#[test]
fn an_agent_rolls_once_its_draft_has_gone() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    world.draw(&agent, "claude/typed");
    world.draw_at_start("claude/history");
    world.rotate(NEW);
    let roll = world.background("restart --stale");
    wait_for("the progress line", || roll.stdout().contains("drafting"));
    world.draw(&agent, "claude/history");
    roll.finish().exits(0);
    world.assert_holds(&agent, NEW);
}

#[test]
fn a_turn_that_begins_at_the_last_moment_is_seen_and_the_pane_is_put_back() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    let file = format!("home/.claude/sessions/{}.json", agent.pid);
    let busy = world.write("busy.json", world.read(&file).replace("idle", "busy"));
    // The roll sets this option after it has planned for the last time.
    let hook = format!(
        "if -F -t {} '#{{==:#{{remain-on-exit}},on}}' 'run-shell \"cat {} >{}\"'",
        agent.pane,
        busy.display(),
        world.text_path(&file)
    );
    world.tmux(&["set-hook", "-g", "after-set-option", &hook]);
    world.restart("--all --wait 0", 1).skips(&agent, "working");
    world.assert_untouched(&agent);
    assert_eq!(world.show(&agent.pane, "#{remain-on-exit} #{pane_input_off}"), "off 0");
}

#[test]
fn a_key_that_was_just_pressed_in_its_pane_counts_as_a_draft() {
    let world = World::new();
    let [watched, other] = ["watched", "other"].map(|name| world.adopted(name, "claude"));
    let terminal = world.attach_person("=watched");
    wait_for("a draft", || {
        terminal.tmux(&["send-keys", "x"]);
        world.drift_of(&watched)["activity"] == "drafting"
    });
    assert_eq!(world.drift_of(&other)["activity"], "idle");
    wait_for("the keys to age", || world.drift_of(&watched)["activity"] == "idle");
}

#[test]
fn any_agent_that_returns_at_a_dialog_is_waiting() {
    for (name, capture) in
        [("codex", "codex/update"), ("claude", "claude/model"), ("gemini", "claude/trust")]
    {
        let world = World::new();
        let agent = world.started("api", &format!("-- {name}"));
        world.enlarge(&agent);
        world.draw_at_start(capture);
        world.restart("api --probe 1", 1).gives(&agent, "waiting");
    }
}

#[test]
fn the_watcher_leaves_a_draft_alone_and_rolls_its_neighbour() {
    let world = World::new();
    let [drafting, idle] = ["drafting", "idle"].map(|name| world.adopted(name, "claude"));
    world.draw(&drafting, "claude/typed");
    let _watcher = world.background("watch --auto --settle 0");
    world.rotate(NEW);
    world.wait_until_holds(&idle, NEW);
    wait_for_eq(|| world.show(&idle.pane, "#{@loop-status}"), "1/2 stale");
    world.assert_untouched(&drafting);
}

#[test]
fn a_daemon_is_not_restarted_under_the_background_task_of_a_neighbour() {
    let world = World::new();
    let agent = world.adopted("mine", "codex");
    let other =
        world.by_hand_in("other", &world.folder("other"), &["bash", "--norc", "-i"], "codex");
    world.draw(&other, "codex/background");
    world.rotate(NEW);
    let daemon = world.codex_daemon();
    world.restart("mine --refresh-daemons --wait 0", 1).skips(&agent, "background");
    assert_eq!(world.codex_daemon(), daemon);
}

#[test]
fn nothing_of_a_screen_is_shown_or_recorded() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    world.tell(&agent, "words-on-the-screen");
    let run = world.restart("--all -vvv --record roll.jsonl", 0).omits("words-on-the-screen");
    assert!(world.read("roll.jsonl").contains("capture-pane"), "{}", run.text());
    assert!(!world.read("roll.jsonl").contains("words-on-the-screen"));
}

#[test]
fn a_message_sent_during_a_roll_reaches_the_new_process() {
    let world = World::new();
    world.set_common_habits(&[Habit::HeldExit]);
    let agent = world.adopted("mine", "claude");
    let roll = world.background("restart --all --grace 60");
    wait_for("the stop", || world.was_signalled(&agent));
    let sender = world.background("send --all hello --retries 8");
    wait_for("a failed attempt", || sender.stderr().contains("being restarted"));
    world.release_exits();
    roll.finish().exits(0);
    sender.finish().exits(0);
    wait_for_eq(|| world.inputs(&agent), ["hello"]);
}
