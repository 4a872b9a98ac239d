//! `loop refresh` cures every cause with no flags, and says only what is true.

use serde_json::json;

use crate::{
    outdated::{program_of, upgrade},
    support::{
        Agent, CONFIG, ENV_FILE, Habit, NEW, NEWER, OLD, World, loop_program, process, wait_for,
        wait_for_eq,
    },
};

const ALL_CLEAR: &str = "0 sessions still hold a retired value.";

fn unconfigured() -> World {
    let world = World::bare();
    world.write(CONFIG, "[restart]\nprobe = 0.3\n");
    world.boot();
    world
}

#[test]
fn one_run_cures_a_key_a_program_a_setting_and_a_daemon_of_found_agents() {
    let world = World::new();
    let (current, bash) = (format!("TOKEN={NEW} claude"), ["bash", "--norc", "-i"]);
    upgrade(&world, 1);
    let upgraded = world.by_hand("upgraded", &current);
    let program = upgrade(&world, 2);
    let (keyed, fine) = (world.by_hand("keyed", "claude"), world.by_hand("fine", &current));
    let set = world.by_hand_in("set", &world.folder("shop"), &bash, &current);
    let served = world.by_hand("served", "codex 'fix the build'");
    world.ok("adopt set");
    world.write("shop/.mcp.json", r#"{"mcpServers": {"notes": {"command": "notes"}}}"#);
    world.rotate(NEW);
    let run = world.refresh("", 0).mentions(ALL_CLEAR).omits("Next:");
    assert_eq!(run.outcomes(), ["restarted"; 4]);
    assert_eq!(
        json!([&upgraded, &keyed, &set, &served].map(|agent| run.row(agent)["causes"].take())),
        json!([["program"], ["environment"], ["settings"], ["environment", "daemon"]])
    );
    assert_eq!(program_of(&world, &upgraded), program);
    world.assert_holds(&keyed, NEW);
    assert_eq!(process::environ(world.codex_daemon())["TOKEN"], NEW);
    world.assert_untouched(&fine);
    world.ok("status --check --outdated --adopt");
}

#[test]
fn a_dry_run_adopts_stops_and_cleans_nothing() {
    let world = World::new();
    let agent = world.by_hand("mine", "claude");
    world.rotate(NEW);
    let run = world.refresh("--dry-run", 0).gives(&agent, "would-restart");
    run.mentions("changes TOKEN").mentions("without --dry-run");
    world.assert_untouched(&agent);
    assert_eq!(world.records().len(), 0);
    assert_eq!(world.tmux(&["show-environment", "-g", "TOKEN"]), format!("TOKEN={OLD}"));
}

#[test]
fn with_nothing_to_do_it_offers_nothing_and_never_attaches() {
    let world = World::new();
    let agents = [world.adopted("managed", "claude"), world.by_hand("found", "claude")];
    world.tmux(&["set-hook", "-g", "client-session-changed", "set-option -g @attached yes"]);
    let attached = || world.tmux(&["show-options", "-gqv", "@attached"]);
    world.ok("refresh").mentions("Nothing to do").mentions(ALL_CLEAR).omits("Next:");
    agents.iter().for_each(|agent| world.assert_untouched(agent));
    assert_eq!(attached(), "");
    world.restart("managed", 0);
    assert_eq!(attached(), "yes");
}

#[test]
fn a_source_flag_is_remembered_even_for_later_agents() {
    let world = unconfigured();
    let first = world.by_hand("first", "claude");
    world.rotate(NEW);
    world.refresh(&format!("--env-file {ENV_FILE}"), 0).gives(&first, "restarted");
    let later = world.by_hand("later", "claude");
    world.rotate(NEWER);
    world.refresh("", 0);
    world.assert_holds(&first, NEWER);
    world.assert_holds(&later, NEWER);
}

#[test]
fn with_no_source_it_cures_an_upgrade_and_gives_no_all_clear() {
    let world = unconfigured();
    upgrade(&world, 1);
    let agent = world.by_hand("mine", "claude");
    let program = upgrade(&world, 2);
    world
        .ok("refresh")
        .mentions("No values were compared")
        .mentions("--from-shell")
        .omits(ALL_CLEAR);
    world.assert_holds(&agent, OLD);
    assert_eq!(program_of(&world, &agent), program);
}

#[test]
fn from_shell_takes_agents_keys_from_the_start_up_files_and_none_from_its_caller() {
    let mut world = unconfigured();
    let agent = world.by_hand("mine", &format!("ANTHROPIC_API_KEY={OLD} EDITOR=ed claude"));
    let zsh = world.bin().join("zsh");
    world.set_env("SHELL", zsh);
    world.set_env("OPENAI_API_KEY", OLD);
    world.write("home/.zshenv", "unsetopt global_rcs\n");
    for (key, flag) in [(NEW, "--from-shell"), (NEWER, "")] {
        world.write(
            "home/.zshrc",
            format!("echo hello\nexport EDITOR=vi ANTHROPIC_API_KEY={key}\n"),
        );
        world.refresh(flag, 0).gives(&agent, "restarted").omits(key);
        let live = world.live(&agent);
        let held = ["ANTHROPIC_API_KEY", "EDITOR", "OPENAI_API_KEY"].map(|name| live.var(name));
        assert_eq!(held, [Some(key.into()), Some("ed".into()), None]);
    }
}

#[test]
fn on_a_terminal_it_shows_its_plan_and_goes_ahead_only_on_yes() {
    let world = World::new();
    let agent = world.by_hand("mine", "claude");
    world.declare(format!("TOKEN={NEW}\nREGION=eu\n"));
    for (answer, code) in [("n", 2), ("y", 0)] {
        world.assert_untouched(&agent);
        assert_eq!(world.records().len(), 0);
        let line = format!("{} refresh; echo exit=$?; sleep 600", loop_program().display());
        let (pane, _) = world.open(answer, world.root(), &[&line]);
        wait_for("the question", || world.screen(&pane).to_lowercase().contains("[y/n]"));
        let plan = world.screen(&pane);
        assert!(plan.contains("adds REGION") && plan.contains("changes TOKEN"), "{plan}");
        world.type_line(&pane, answer);
        wait_for("the end", || world.screen(&pane).contains("exit="));
        assert!(world.screen(&pane).contains(&format!("exit={code}")), "{}", world.screen(&pane));
    }
    world.assert_holds(&agent, NEW);
}

#[test]
fn in_the_background_a_busy_agent_follows_once_it_is_idle_and_the_end_is_told() {
    let world = World::new();
    let [busy, idle] = ["busy", "idle"].map(|name| world.by_hand(name, "claude"));
    world.tell(&busy, "/work");
    let person = world.attach_person("operator");
    world.rotate(NEW);
    world.ok("refresh --background");
    world.wait_until_holds(&idle, NEW);
    let status = || world.tmux(&["show-options", "-gqv", "@loop-status"]);
    wait_for_eq(status, "1 waiting to restart");
    world.assert_untouched(&busy);
    world.run("refresh --background").exits(2).mentions("already");
    world.refresh("--wait 0", 1).skips(&busy, "working").mentions("`loop refresh --background`");
    world.tell(&busy, "/rest");
    wait_for("the report", || person.tmux(&["capture-pane", "-p"]).contains("loop: 2 restarted"));
    world.assert_holds(&busy, NEW);
    assert_eq!(status(), "");
}

#[test]
fn another_server_is_named_and_only_all_servers_reaches_it() {
    let world = World::new();
    world.adopted("mine", "claude");
    for (server, token) in [("clients", OLD), ("hobby", NEW)] {
        let mut tmux = world.command("tmux");
        tmux.env("TOKEN", token).args(["-f", "/dev/null", "-L", server, "new-session", "-d"]);
        world.run_command(tmux.args(["claude", "--session-id", server])).exits(0);
    }
    let [behind, current] = ["clients", "hobby"].map(|id| {
        let agent = Agent { id: id.into(), ..Default::default() };
        Agent { pid: world.live(&agent).pid, ..agent }
    });
    world.rotate(NEW);
    for line in ["restart --stale", "refresh", "status"] {
        let run = world.run(line).mentions("clients, has 1 agent behind").omits("hobby");
        run.mentions("`loop refresh --all-servers`");
    }
    world.assert_untouched(&behind);
    world.ok("refresh --all-servers").mentions(ALL_CLEAR).omits("Another");
    world.assert_holds(&behind, NEW);
    world.assert_untouched(&current);
}

#[test]
fn a_key_that_would_replace_a_login_is_withheld_until_the_agent_is_named() {
    let world = World::new();
    world.write("home/.claude/.credentials.json", "{}");
    let subscriber = world.by_hand("subscriber", "claude");
    let payer = world.by_hand("payer", &format!("ANTHROPIC_API_KEY={OLD} claude"));
    let key = |agent| world.assert_holds(agent, NEW).var("ANTHROPIC_API_KEY");
    world.declare(format!("TOKEN={NEW}\nANTHROPIC_API_KEY={NEWER}\n"));
    let run = world.refresh("", 0).mentions("who is billed");
    assert_eq!(run.row(&subscriber)["kept"], json!(["ANTHROPIC_API_KEY"]));
    assert_eq!([key(&subscriber), key(&payer)], [None, Some(NEWER.into())]);
    world.ok("refresh").mentions("Nothing to do");
    world.refresh("subscriber", 0).gives(&subscriber, "restarted");
    assert_eq!(key(&subscriber).as_deref(), Some(NEWER));
}

#[test]
fn it_answers_the_question_about_the_new_key() {
    let world = World::new();
    let agent = world.started("asked", "-- claude");
    world.set_habits(&agent, &[Habit::AsksAboutKey]);
    world.rotate(NEW);
    world.refresh("", 0).gives(&agent, "restarted");
    assert_eq!(world.inputs(&agent), ["yes"]);
}

#[test]
fn retired_values_leave_tmuxs_environments_and_the_new_one_never_enters() {
    let world = World::new();
    world.by_hand("mine", "claude");
    world.tmux(&["set-environment", "-t", "=mine", "TOKEN", OLD]);
    world.tmux(&["set-environment", "-g", "UNDECLARED", "stays"]);
    world.rotate(NEW);
    world.refresh("", 0);
    let shown = world.tmux(&["show-environment", "-g", ";", "show-environment", "-t", "=mine"]);
    assert!(!shown.contains("TOKEN=") && shown.contains("UNDECLARED=stays"), "{shown}");
    world.assert_no_leak(&[NEW]);
}

#[test]
fn an_agent_that_lacks_a_name_is_not_said_to_hold_a_retired_value() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.tell(&agent, "/work");
    world.declare(format!("TOKEN={OLD}\nREGION=eu\n"));
    world.ok("status").mentions("lacks REGION").omits("holds a retired");
    world.refresh("--wait 0", 1).mentions("0 sessions still hold a retired value; 1 agent lacks");
}
