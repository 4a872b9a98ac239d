//! An idle agent gives way to a placeholder, and wakes as it was, on today's keys.

use crate::{
    reboot::reboot,
    support::{
        Agent, ENV_FILE, FATAL, Habit, NEW, NEWER, OLD, World, process, wait_for, wait_for_eq,
    },
};

/// One agent in a shell, and one that is its pane's own process.
fn sleepers() -> (World, [Agent; 2]) {
    let world = World::new();
    world.set_common_habits(&[Habit::ShowsPrompt]);
    let agents = [
        world.adopted("typed", "claude --model opus 'first task'"),
        world.started("made", "-- claude --model opus 'first task'"),
    ];
    assert_eq!(world.ok("sleep --all --json").outcomes(), ["asleep"; 2]);
    (world, agents)
}

#[track_caller]
pub fn assert_asleep(world: &World, agent: &Agent) {
    wait_for_eq(|| world.entry(agent)["life"].take(), "asleep");
    assert_eq!(world.copies(agent).len(), 0, "{} runs", agent.name);
}

fn press(world: &World, pane: &str, text: &str) {
    world.tmux(&["send-keys", "-t", pane, "-l", text]);
}

#[test]
fn typing_wakes_it_on_todays_key_and_the_words_arrive_unsent() {
    let (world, agents) = sleepers();
    world.rotate(NEW);
    for agent in &agents {
        assert_asleep(&world, agent);
        let shown = || world.tmux(&["capture-pane", "-p", "-t", &agent.pane]);
        wait_for("the placeholder", || shown().contains(&agent.name) && shown().contains("wake"));
        assert!(!shown().contains('❯') && world.screen(&agent.pane).contains("ready on"));
        press(&world, &agent.pane, "good morning\rall");
        let live = world.wait_until_holds(agent, NEW);
        world.assert_drafts(agent, "good morning all");
        assert!(live.has_args(&["--model", "opus"]) && live.start.prompt.is_none());
        assert_eq!((&live.pane, world.inputs(agent).len()), (&agent.pane, 0));
        wait_for_eq(|| world.entry(agent)["life"].take(), "running");
    }
}

#[test]
fn wake_and_send_wake_only_whom_they_name_and_it_can_sleep_again() {
    let (world, [typed, made]) = sleepers();
    world.ok("send typed 'run the tests'");
    wait_for_eq(|| world.inputs(&typed), ["run the tests"]);
    assert_asleep(&world, &made);
    for _ in 0..2 {
        world.ok("wake made --json").gives(&made, "restarted");
        assert_eq!(world.assert_holds(&made, OLD).pane, made.pane);
        world.ok("sleep made --json").gives(&made, "asleep");
    }
}

#[test]
fn a_sleeper_holds_no_declared_value_is_never_behind_and_is_left_asleep() {
    let (world, agents) = sleepers();
    world.rotate(NEW);
    world.ok("status --check --outdated").mentions("asleep");
    world.ok("refresh").mentions("Nothing to do");
    world.restart("typed", 1).skips(&agents[0], "asleep");
    let shell = world.pane_pid(&agents[0].pane);
    let foreground = process::stat_field(shell, 8).unwrap().parse().unwrap();
    for (agent, placeholder) in agents.iter().zip([foreground, world.pane_pid(&agents[1].pane)]) {
        assert_asleep(&world, agent);
        assert!(process::alive(placeholder));
        assert!(!process::environ(placeholder).values().any(|value| value.contains(OLD)));
    }
}

#[test]
fn a_variable_that_was_set_by_hand_outlasts_sleep_in_memory_only() {
    let world = World::new();
    world.write("secrets/own", format!("export DEPLOY_KEY={NEWER}"));
    let agent = world.by_hand("mine", "(. ../secrets/own; exec claude)");
    world.ok("sleep mine --json").gives(&agent, "asleep").mentions("MB");
    world.assert_no_leak(&[NEWER]);
    world.ok("wake mine");
    assert_eq!(world.live(&agent).var("DEPLOY_KEY").as_deref(), Some(NEWER));
}

#[test]
fn a_wake_that_fails_leaves_it_asleep_and_keeps_what_was_typed() {
    let (world, agents) = sleepers();
    std::fs::remove_file(world.path(ENV_FILE)).unwrap();
    for agent in &agents {
        press(&world, &agent.pane, "touch ran");
        wait_for("the pane to say why", || world.screen(&agent.pane).contains("app.env"));
        assert_asleep(&world, agent);
    }
    world.rotate(FATAL);
    for agent in &agents {
        let wake = world.run(&format!("wake {} --json", agent.name));
        wake.exits(1).ends(agent, "failed", "died");
        assert_asleep(&world, agent);
    }
    world.rotate(NEW);
    assert_eq!(world.ok("wake --all --json").outcomes(), ["restarted"; 2]);
    agents.iter().for_each(|agent| world.assert_drafts(agent, "touch ran"));
}

#[test]
fn a_message_to_one_that_cannot_wake_is_not_called_delivered() {
    let (world, [agent, _]) = sleepers();
    world.rotate(FATAL);
    world.run("send typed --retries 0 'touch ran'").exits(1);
    assert_asleep(&world, &agent);
    world.rotate(NEW);
    world.ok("wake typed");
    world.tell(&agent, "hello");
    assert_eq!(world.inputs(&agent), ["hello"]);
    assert!(!world.path("work/ran").exists());
}

#[test]
fn wakes_that_come_at_once_start_one_process() {
    let (world, [agent, _]) = sleepers();
    let wakes = ["wake typed", "wake --all"].map(|line| world.background(line));
    press(&world, &agent.pane, "hello");
    wakes.into_iter().for_each(|wake| drop(wake.finish()));
    world.assert_drafts(&agent, "hello");
    assert_eq!(world.starts(&agent).len(), 2);
}

#[test]
fn it_does_not_wake_beside_another_process_on_its_conversation() {
    let (world, [agent, _]) = sleepers();
    let twin = world.by_hand("twin", &format!("claude --resume {}", agent.id));
    world.run("wake typed --json").exits(1).skips(&agent, "in-use");
    assert_eq!(world.live(&agent).pid, twin.pid);
}

#[test]
fn an_agent_that_a_restart_would_spare_stays_awake_and_idle_passes_over_the_recent() {
    let world = World::new();
    let [busy, asking, idle] = ["busy", "asking", "idle"].map(|it| world.adopted(it, "claude"));
    world.tell(&busy, "/work");
    world.announce(&asking, "waiting");
    assert_eq!(world.ok("sleep --all --idle 2h --json").outcomes().len(), 0);
    world.run("sleep --all --idle soon").exits(2).mentions("soon");
    let run = world.run("sleep busy asking idle --json").exits(1);
    run.skips(&busy, "working").skips(&asking, "asking").gives(&idle, "asleep");
    world.assert_untouched(&busy);
    world.assert_untouched(&asking);
}

#[test]
fn ctrl_c_gives_the_shell_back_as_quitting_would() {
    let (world, [agent, _]) = sleepers();
    world.tmux(&["send-keys", "-t", &agent.pane, "C-c"]);
    world.wait_for_shell(&agent.pane, "true");
    assert_eq!(world.entry(&agent)["life"], "quit");
    assert_eq!(world.ok("wake --all --json").outcomes(), ["restarted"]);
    assert_eq!(world.starts(&agent).len(), 1);
    world.ok("start typed --json").gives(&agent, "restarted");
}

#[test]
fn stop_ends_a_placeholder_too() {
    let (world, [typed, made]) = sleepers();
    world.ok("stop typed made --json").gives(&typed, "stopped").gives(&made, "stopped");
    world.wait_for_shell(&typed.pane, "true");
    assert_eq!(world.sessions(), ["operator", "typed"]);
    assert_eq!(world.entry(&typed)["life"], "stopped");
}

#[test]
fn sleepers_return_asleep_after_a_reboot_and_everyone_does_on_request() {
    let (world, [sleeper, awake]) = sleepers();
    world.ok("wake made");
    let awake = Agent { pid: world.live(&awake).pid, ..awake };
    reboot(&world, &[&awake]);
    world.ok("start --all --json").gives(&sleeper, "asleep").gives(&awake, "restarted");
    reboot(&world, &[&Agent { pid: world.live(&awake).pid, ..awake.clone() }]);
    let run = world.ok("start --all --asleep --json");
    assert_eq!(run.outcomes(), ["asleep"; 2]);
    assert_eq!([&sleeper, &awake].map(|agent| world.starts(agent).len()), [1, 3]);
    press(&world, run.row(&sleeper)["pane"].as_str().unwrap(), "hello");
    world.assert_drafts(&sleeper, "hello");
    assert!(world.assert_holds(&sleeper, NEW).has_args(&["--model", "opus"]));
}

#[test]
fn the_watcher_spares_the_busy_the_found_and_the_pane_that_a_client_shows() {
    let world = World::new();
    let [shown, busy] = ["shown", "busy"].map(|name| world.adopted(name, "claude"));
    let found = world.by_hand("found", "claude");
    world.tell(&busy, "/work");
    let person = world.attach_person("shown");
    wait_for("the client", || person.tmux(&["capture-pane", "-p"]).contains("ready on"));
    // The youngest, so the others have been idle for longer when its turn comes.
    let unseen = world.adopted("unseen", "claude");
    let _watcher = world.background("watch --sleep-after 3s");
    assert_asleep(&world, &unseen);
    wait_for("the status line", || {
        world.show(&unseen.pane, "#{@loop-status}").contains("1 asleep")
    });
    [&shown, &busy, &found].iter().for_each(|agent| world.assert_untouched(agent));
    world.tmux(&["detach-client", "-s", "=shown"]);
    assert_asleep(&world, &shown);
    [&busy, &found].iter().for_each(|agent| world.assert_untouched(agent));
}

#[test]
fn an_agent_that_must_be_asked_for_its_conversation_wakes_on_it() {
    let world = crate::shipped::shipped("gemini");
    let agent = world.tell(&world.by_hand("gemini", "gemini --yolo"), "/clear");
    world.ok("sleep gemini --json").gives(&agent, "asleep");
    world.ok("wake gemini --json").gives(&agent, "restarted");
    assert!(world.live(&agent).has_args(&["--resume", &agent.id, "--approval-mode", "default"]));
}

#[test]
fn idle_picks_an_agent_once_it_has_rested_that_long_and_passes_over_a_busy_one() {
    let world = World::new();
    let [busy, idle] = ["busy", "idle"].map(|name| world.by_hand(name, "claude"));
    world.tell(&busy, "/work");
    world.ok("adopt idle");
    wait_for("two idle seconds", || world.entry(&idle)["idleSeconds"].as_u64() >= Some(2));
    assert_eq!(world.ok("sleep --all --idle 1s --json").gives(&idle, "asleep").outcomes().len(), 1);
    world.assert_untouched(&busy);
}

#[test]
fn a_sleep_that_is_killed_after_the_stop_loses_no_agent() {
    let world = World::new();
    world.set_common_habits(&[Habit::HeldExit]);
    let agent = world.adopted("mine", "claude");
    let sleep = world.background("sleep mine");
    wait_for("the stop", || world.was_signalled(&agent));
    drop(sleep);
    world.release_exits();
    wait_for("its end", || !process::alive(agent.pid));
    world.ok("status").mentions("`loop refresh`");
    world.refresh("", 0).gives(&agent, "restarted");
    assert!(world.assert_holds(&agent, OLD).start.resumed);
}

#[test]
fn a_key_wakes_a_sleeper_while_a_refresh_waits_for_a_busy_agent() {
    let (world, [sleeper, _]) = sleepers();
    let [busy, idle] = ["busy", "idle"].map(|name| world.adopted(name, "claude"));
    world.tell(&busy, "/work");
    world.rotate(NEW);
    let refresh = world.background("refresh --json");
    world.wait_until_holds(&idle, NEW);
    press(&world, &sleeper.pane, "hello");
    world.assert_drafts(&sleeper, "hello");
    world.assert_untouched(&busy);
    world.tell(&busy, "/rest");
    refresh.finish().exits(0).gives(&busy, "restarted");
    assert_eq!(world.starts(&sleeper).len(), 2);
}
