//! An existing the-loop deployment works with no migration.

use std::fs;

use serde_json::json;

use crate::support::{
    Agent, DEPLOYMENT_CONFIG, ENV_FILE, Event, Habit, NEW, OLD, REGISTRY, World, checkout,
    fingerprint, tmux_target,
};

fn fixture(name: &str) -> String {
    fs::read_to_string(checkout().join("fixtures/the-loop").join(name)).unwrap()
}

#[test]
fn every_session_that_is_not_closed_rolls_and_the_registry_is_never_written() {
    let world = World::deployed();
    let files = [
        "github-acme-shop-10.json",
        "github-acme-shop-20.json",
        "jira-acme.atlassian.net-SHOP-30.json",
        "standing/triage.json",
        "notes.json",
    ];
    for file in files {
        let text = fixture(&format!("local/{file}")).replace("@WORK@", &world.text_path("work"));
        world.write(format!("{REGISTRY}/{file}"), text);
    }
    let launch = |(name, number): (&str, u32)| {
        let id = format!("00000000-0000-4000-8000-0000000000{number}");
        let agent = Agent { name: name.into(), id, ..Agent::default() };
        world.launch(agent, &tmux_target(name).replace('.', "_"), &world.work())
    };
    let open = [
        ("github:acme/shop#10", 10),
        ("github:acme/shop#11", 11),
        ("github:acme/shop#20", 20),
        ("github:acme/shop#21", 21),
        ("jira:acme.atlassian.net/SHOP-30", 30),
        ("standing:triage", 40),
    ]
    .map(launch);
    let others = [("github:acme/shop#12", 12), ("github:acme/shop#50", 50)].map(launch);
    for agent in open.iter().chain(&others) {
        world.live(agent);
    }
    let registry = || {
        let paths = world.find(&format!("{REGISTRY}/**/*")).into_iter();
        paths.map(|path| (path.metadata().unwrap().modified().unwrap(), path)).collect::<Vec<_>>()
    };
    let before = registry();
    world.rotate(NEW);
    world.restart("--all", 0);
    for agent in &open {
        let work_item = Some(agent.name.clone()).filter(|name| !name.starts_with("standing:"));
        assert_eq!(world.assert_holds(agent, NEW).var("THE_LOOP_WORK_ITEM"), work_item);
    }
    others.iter().for_each(|agent| world.assert_untouched(agent));
    assert_eq!(registry(), before);
}

#[test]
fn a_pane_gets_the_deployments_names_last_and_a_relaunch_notice() {
    let world = World::deployed();
    world.deploy("instance: {name: staging}");
    let [agent] = world.fleet();
    world.declare("THE_LOOP_WORK_ITEM=x\nTHE_LOOP_INSTANCE=x\nTHE_LOOP_CLI_CONFIG=x\nGH_TOKEN=g\n");
    world.restart("--all", 0);
    let live = world.live(&agent);
    assert_eq!(live.var("THE_LOOP_WORK_ITEM").unwrap(), agent.name);
    assert_eq!(live.var("THE_LOOP_INSTANCE").unwrap(), "staging");
    assert_eq!(live.var("THE_LOOP_CLI_CONFIG").unwrap(), world.text_path(DEPLOYMENT_CONFIG));
    assert_eq!(live.var("GH_TOKEN").unwrap(), "g", "19.x hands over the whole file");
    assert!(live.start.prompt.is_some_and(|notice| notice != "fix the build"));
}

#[test]
fn the_notice_is_not_swallowed_by_a_flag_with_many_values() {
    let world = World::deployed();
    let arguments = ["--model", "opus", "--add-dir", "/srv"];
    let agent = world.register(1, json!({"harnessArgs": arguments}));
    let mut command =
        vec!["claude", "--session-id", &agent.id, "--disallowedTools=AskUserQuestion"];
    command.extend(arguments);
    world.open(&tmux_target(&agent.name), &world.work(), &command);
    world.live(&agent);
    world.restart("--all", 0).gives(&agent, "restarted");
    let live = world.live(&agent);
    assert!(live.start.prompt.is_some() && live.has_args(&["--add-dir", "/srv"]), "{live:?}");
    assert!(live.has_args(&["--disallowedTools=AskUserQuestion"]), "{live:?}");
}

#[test]
fn from_20_on_a_pane_gets_only_what_is_passed_through() {
    let world = World::deployed();
    world.write(DEPLOYMENT_CONFIG, fixture("passthrough.yaml"));
    for name in ["GH_TOKEN", "GITHUB_TOKEN", "CHAT_BOT", "DAEMON_ONLY", "NOT_IN_THE_FILE"] {
        world.tmux(&["set-environment", "-g", name, "inherited"]);
    }
    let [agent] = world.fleet();
    world.declare(format!(
        "TOKEN={NEW}\nGH_TOKEN=g\nDAEMON_ONLY=d\nSHOP_DEPLOY_KEY=s\nBLOG_KEY=b\n"
    ));
    let drifted = ["CHAT_BOT", "DAEMON_ONLY", "DEPLOY_KEY", "GH_TOKEN", "GITHUB_TOKEN", "TOKEN"];
    assert_eq!(world.drift_of(&agent)["stale"], json!(drifted));
    world.ok("restart --all").mentions("GH_TOKEN");
    let live = world.assert_holds(&agent, NEW);
    assert_eq!(live.var("DEPLOY_KEY").unwrap(), "s");
    assert_eq!(live.var("NOT_IN_THE_FILE").unwrap(), "inherited");
    for name in
        ["GH_TOKEN", "GITHUB_TOKEN", "CHAT_BOT", "DAEMON_ONLY", "SHOP_DEPLOY_KEY", "BLOG_KEY"]
    {
        assert_eq!(live.var(name), None, "{name}");
    }
    assert_eq!(world.drift_of(&agent)["verdict"], "fresh");
}

#[test]
fn a_pane_shows_the_rule_where_the_config_does_not_and_a_restart_does_not_hide_it() {
    for (version, wrapper, handed) in
        [("version: 0.12.0", &[][..], Some("daemons")), ("", &["env", "-u", "GH_TOKEN"], None)]
    {
        let world = World::deployed();
        world.deploy(version);
        let registered = world.register(1, json!({}));
        let command = [wrapper, &["claude", "--session-id", &registered.id]].concat();
        let pane =
            world.open(&crate::support::tmux_target(&registered.name), &world.work(), &command).0;
        let agent = world.agent_in(&registered.name, &pane);
        world.declare("GH_TOKEN=daemons\n");
        for _ in 0..2 {
            world.restart("--all", 0).gives(&agent, "restarted");
            assert_eq!(world.live(&agent).var("GH_TOKEN").as_deref(), handed, "{version}");
        }
    }
}

#[test]
fn where_nothing_shows_the_rule_it_is_not_guessed() {
    let world = World::deployed();
    world.deploy("version: 0.12.0");
    let agent = world.adopted("mine", "claude");
    world.restart("--stale", 1).skips(&agent, "unknown-rule").mentions("the_loop_rule");
    world.run("status --check").exits(1);
    world.run("exec true").exits(2).mentions("the_loop_rule");
    world.write(crate::support::CONFIG, "the_loop_rule = 19\n");
    world.ok("status --check");
}

#[test]
fn the_20_rule_can_be_set_and_holds_even_under_env_file() {
    let world = World::deployed();
    world.write(crate::support::CONFIG, "the_loop_rule = 20\n");
    world.tmux(&["set-environment", "-g", "GH_TOKEN", "inherited"]);
    let [agent] = world.fleet();
    world.write("secrets/other.env", "TOKEN=t\nGH_TOKEN=g\n");
    world.ok("restart --all --env-file secrets/other.env");
    assert_eq!(world.live(&agent).var("GH_TOKEN"), None);
    assert_eq!(world.live(&agent).var("TOKEN"), None);
}

#[test]
fn the_config_is_found_as_the_loop_finds_it() {
    let mut world = World::deployed();
    let deploy = |folder: &str, token: &str| {
        world.write(format!("{folder}/own.env"), format!("TOKEN={token}\n"));
        world.write(
            format!("{folder}/cli-config.yaml"),
            "env: {file: ignored}\nenv: {file: own.env}\n",
        )
    };
    world.ok("env").mentions(&fingerprint(OLD));
    deploy(".the-loop", "working-folder");
    let by_variable = deploy("variable", "variable");
    deploy("flag", "flag");
    world.ok("env").mentions(&fingerprint(OLD));
    world.set_env("THE_LOOP_CLI_CONFIG", by_variable);
    world.ok("env").mentions("variable/own.env");
    world.ok("env -c flag/cli-config.yaml").mentions("flag/own.env");
}

#[test]
fn the_state_root_and_the_registry_can_be_moved() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.folder("home/elsewhere");
    fs::rename(world.path(REGISTRY), world.path("home/elsewhere/local")).unwrap();
    let plan =
        |flags: &str| world.ok(&format!("sessions restart --all --dry-run --format json {flags}"));
    assert!(plan("").outcomes().is_empty());
    plan("--registry-dir home/elsewhere/local --portable-dir x").gives(&agent, "would-restart");
    world.deploy("state: {root: elsewhere}");
    plan("").gives(&agent, "would-restart");
}

#[test]
fn a_tilde_in_the_env_files_path_is_the_home() {
    let world = World::deployed();
    world.write(DEPLOYMENT_CONFIG, format!("env: {{file: ~/../{ENV_FILE}}}\n"));
    world.ok("env").mentions(&fingerprint(OLD));
}

#[test]
fn the_grace_period_is_the_deployments() {
    let world = World::deployed();
    let config =
        world.read(DEPLOYMENT_CONFIG).replace("0.3}", "0.3, harnessKillGraceSeconds: 0.1}");
    world.write(DEPLOYMENT_CONFIG, config);
    let agent = world.spawn(1, &[Habit::SlowExit]);
    world.restart("--all", 0).gives(&agent, "restarted");
    let exits = world.logged(&agent, |event| (*event == Event::Exited).then_some(()));
    assert!(exits.is_empty(), "it was given the default five seconds");
}

#[test]
fn a_record_with_a_foreign_target_or_a_strange_id_is_never_acted_on() {
    let world = World::deployed();
    let foreign = world.register(1, json!({"tmuxTarget": "private"}));
    let foreign = world.launch(foreign, "private", &world.work());
    world.live(&foreign);
    let strange = world.spawn_with(2, &[], json!({"harnessSessionId": "--dangerous"}));
    world.rotate(NEW);
    let sound = world.spawn(3, &[]);
    world.restart("--all", 0).gives(&sound, "restarted");
    world.assert_untouched(&foreign);
    assert!(!world.live(&strange).has_args(&["--dangerous"]));
}

#[test]
fn an_unregistered_work_item_is_a_skipped_row_and_github_com_is_dropped() {
    let world = World::deployed();
    let [agent] = world.fleet();
    let items = "--work-item github:acme/shop#99 --work-item github:github.com/acme/shop#1";
    let roll = world.restart(items, 0).gives(&agent, "restarted");
    assert_eq!(roll.outcomes(), ["restarted", "skipped: unregistered"]);
}

#[test]
fn events_go_to_the_deployments_log_in_its_format_unless_it_is_off() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.restart("--all", 0);
    assert_eq!(world.find("**/events.jsonl"), [world.path("home/.the-loop/logs/events.jsonl")]);
    let event = &world.events("session.restarted")[0];
    let wanted = json!({
        "source": "sessions", "level": "info", "outcome": "restarted", "work_item": agent.name,
        "harness": "claude", "tmux_target": tmux_target(&agent.name),
    });
    for (key, value) in wanted.as_object().unwrap() {
        assert_eq!(&event[key], value, "{key} in {event}");
    }
    let shape = event["ts"].as_str().unwrap().replace(|c: char| c.is_ascii_digit(), "0");
    assert!(shape == "0000-00-00T00:00:00.000Z" && event["pid"].is_u64(), "{event}");
    world.deploy("eventLog: {enabled: false}");
    world.restart("--all", 0);
    assert_eq!(
        world.read("home/.the-loop/logs/events.jsonl").matches("session.restarted").count(),
        1
    );
}

#[test]
fn a_codex_session_is_found_by_the_marker_in_its_first_message() {
    let world = World::deployed();
    let fleet = [1, 2].map(|number| {
        let record = world.register(number, json!({"harness": "codex"}));
        let prompt = format!("same task\n\n[the-loop conversation: {}]", record.id);
        let command = ["codex", "--model", "opus", &prompt];
        let (pane, _) = world.open(&tmux_target(&record.name), &world.work(), &command);
        world.agent_in(&record.name, &pane)
    });
    world.rotate(NEW);
    assert_eq!(world.restart("--all --refresh-daemons", 0).outcomes(), ["restarted"; 2]);
    for agent in &fleet {
        let live = world.assert_holds(agent, NEW);
        assert!(live.pane == agent.pane && live.start.prompt.is_some(), "{live:?}");
    }
}

#[test]
fn a_session_that_20_wrapped_in_env_rolls_and_the_rule_is_named() {
    let world = World::deployed();
    world.deploy("  sessionPassthrough: [TOKEN]");
    let agent = world.register(1, json!({}));
    let command = ["env", "-u", "GH_TOKEN", "claude", "--session-id", &agent.id, "--model", "opus"];
    world.open(&tmux_target(&agent.name), &world.work(), &command);
    world.live(&agent);
    world.rotate(NEW);
    let said = world.ok("restart --all").text().to_lowercase();
    assert!(said.contains("passthrough"), "{said}");
    world.assert_holds(&agent, NEW);
}

#[test]
fn a_target_that_the_loop_would_not_give_is_neither_stopped_nor_written_to() {
    let world = World::deployed();
    let registered = world.register(1, json!({"tmuxTarget": "mine"}));
    let strangers = world.by_hand("mine", "claude");
    world.run(&format!("send --retries 0 '{}' hello", registered.name)).exits(1);
    world.run(&format!("stop '{}'", registered.name)).exits(1);
    world.assert_untouched(&strangers);
}

#[test]
fn a_symlinked_config_keeps_the_folder_in_which_it_was_found() {
    let world = World::deployed();
    let [agent] = world.fleet();
    let real = world.write("home/dotfiles/loop.yaml", world.read(DEPLOYMENT_CONFIG));
    std::fs::remove_file(world.path(DEPLOYMENT_CONFIG)).unwrap();
    std::os::unix::fs::symlink(&real, world.path(DEPLOYMENT_CONFIG)).unwrap();
    world.rotate(NEW);
    world.restart("--all", 0).gives(&agent, "restarted");
    assert_eq!(world.live(&agent).var("THE_LOOP_CLI_CONFIG").as_deref(), real.to_str());
}

#[test]
fn a_session_with_two_possible_panes_is_not_counted_as_clean() {
    let world = World::deployed();
    let [agent] = world.fleet();
    let twin = world.tmux(&[
        "split-window",
        "-P",
        "-F",
        "#{pane_id}",
        "-t",
        &agent.pane,
        "claude",
        "--verbose",
    ]);
    world.agent_in("twin", &twin);
    world.rotate(NEW);
    world.restart("--stale", 1).skips(&agent, "ambiguous-pane").mentions("1 could not be checked");
}

#[test]
fn a_config_in_the_working_folder_gives_nothing_to_anyone_but_its_own_sessions() {
    let world = World::deployed();
    let [registered] = world.fleet();
    let mine = world.by_hand("mine", "claude");
    std::fs::rename(world.path("home/.the-loop"), world.folder("cloned").join(".the-loop"))
        .unwrap();
    let run = |line| world.run_command(world.loop_command(line).current_dir(world.path("cloned")));
    world.rotate(NEW);
    run("exec --anyway -- env").exits(0).omits(NEW);
    run("restart --all --adopt --format json")
        .gives(&registered, "restarted")
        .skips(&mine, "no-source");
    world.assert_untouched(&mine);
    let log = world.read("cloned/.the-loop/logs/events.jsonl");
    assert!(log.contains(&registered.name) && !log.contains("session.adopted"), "{log}");
    run("events").mentions("session.adopted").mentions("session.restarted");
}
