//! The main job: which sessions a roll takes, and what becomes of them.

use serde_json::json;

use crate::support::{
    ENV_FILE, Habit, NEW, NEWER, OLD, World, fingerprint, process, tmux_target, wait_for,
};

#[test]
fn every_session_comes_back_in_its_place_on_its_conversation_with_the_new_value() {
    let world = World::deployed();
    let fleet = world.fleet::<3>();
    let place = "#{session_name} #{window_id} #{pane_id}";
    let places = || fleet.each_ref().map(|agent| world.show(&agent.pane, place));
    let before = places();
    world.rotate(NEW);
    let roll = world.restart("--all", 0);
    assert_eq!(roll.outcomes(), ["restarted"; 3]);
    assert_eq!(places(), before);
    for agent in &fleet {
        let live = world.assert_holds(agent, NEW);
        assert!(live.start.resumed && live.has_args(&["--model", "opus"]), "{live:?}");
        assert_eq!(live.start.cwd, world.text_path("work"));
        assert_eq!(live.pid, world.pane_pid(&agent.pane));
        assert!(!process::alive(agent.pid));
    }
}

#[test]
fn the_report_holds_every_key_of_the_contract() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.rotate(NEW);
    let roll = world.ok("sessions restart --all --format json");
    assert_eq!(roll.stdout.lines().count(), 1);
    let (report, row) = (roll.json(), roll.row(&agent));
    assert_eq!(report["declared"], json!(["TOKEN"]));
    assert_eq!(report["removed"], json!([]));
    assert_eq!(report["fingerprints"], json!({"TOKEN": fingerprint(NEW)}));
    assert_eq!((&report["dryRun"], &report["exitCode"]), (&json!(false), &json!(0)));
    for message in report["messages"].as_array().unwrap() {
        assert!(
            message["text"].is_string()
                && ["out", "err"].map(Some).contains(&message["stream"].as_str())
        );
    }
    let wanted = json!({
        "tmuxTarget": tmux_target(&agent.name), "outcome": "restarted", "stale": [],
        "pane": agent.pane, "pid": world.live(&agent).pid, "previousPid": agent.pid,
        "rolledBack": false, "leftovers": [],
    });
    for (key, value) in wanted.as_object().unwrap() {
        assert_eq!(&row[key], value, "{key} in {row:#}");
    }
    assert!(row["detail"].is_string());
}

#[test]
fn a_ref_a_work_item_or_a_pane_id_rolls_that_session_alone() {
    let world = World::deployed();
    let [by_ref, by_item, by_pane, bystander] = world.fleet();
    world.rotate(NEW);
    let selectors = [
        (&by_ref, by_ref.name.clone()),
        (&by_item, format!("--work-item {}", by_item.name)),
        (&by_pane, by_pane.pane.clone()),
    ];
    for (agent, selector) in selectors {
        assert_eq!(world.restart(&selector, 0).outcomes(), ["restarted"]);
        world.assert_holds(agent, NEW);
    }
    world.assert_untouched(&bystander);
}

#[test]
fn stale_takes_only_the_sessions_that_drifted() {
    let world = World::deployed();
    let [fresh, stale] = world.fleet();
    world.rotate(NEW);
    world.restart(&fresh.name, 0);
    let pid = world.live(&fresh).pid;
    world.restart("--stale", 0).gives(&stale, "restarted");
    assert_eq!(world.live(&fresh).pid, pid);
    world.assert_holds(&stale, NEW);
}

#[test]
fn except_leaves_a_session_out() {
    let world = World::deployed();
    let [rolled, spared] = world.fleet();
    world.rotate(NEW);
    world.restart(&format!("--all --except {}", spared.name), 0).gives(&rolled, "restarted");
    world.assert_untouched(&spared);
}

#[test]
fn a_dry_run_selects_the_same_sessions_and_changes_nothing() {
    let world = World::deployed();
    let [agent] = world.fleet();
    let dead = world.register(2, json!({}));
    world.rotate(NEW);
    let files = || world.find("home/**/*");
    let before = files();
    let plan = world.restart("--all --dry-run", 0);
    assert_eq!(
        plan.gives(&agent, "would-restart").skips(&dead, "not-running").json()["dryRun"],
        true
    );
    world.assert_untouched(&agent);
    assert_eq!(files(), before);
    assert!(!world.message_log().contains("_loop"), "a dry run opened a connection");
    world.restart("--all", 0).gives(&agent, "restarted").skips(&dead, "not-running");
}

#[test]
fn a_dead_session_is_skipped_and_never_spawned() {
    let world = World::deployed();
    let [exited] = world.fleet();
    let absent = world.register(2, json!({}));
    world.tell(&exited, "/exit");
    wait_for("the pane to die", || world.show(&exited.pane, "#{pane_dead}") == "1");
    world.rotate(NEW);
    world.restart("--all", 0).skips(&exited, "not-running").skips(&absent, "not-running");
    assert_eq!(world.show(&exited.pane, "#{pane_dead}"), "1");
    assert_eq!(world.sessions(), [&tmux_target(&exited.name), "operator"]);
}

#[test]
fn a_session_with_no_conversation_is_skipped_and_stays_alive() {
    let world = World::deployed();
    world.spawn(1, &[]);
    let blank = world.spawn_with(2, &[Habit::NeverPrompted], json!({"harnessSessionId": ""}));
    world.rotate(NEW);
    world.restart("--all", 0).skips(&blank, "not-resumable");
    world.restart("--stale", 1).skips(&blank, "not-resumable");
    world.assert_untouched(&blank);
}

#[test]
fn a_process_that_still_differs_is_stale_with_its_names_in_order() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.set_habits(&agent, &[Habit::PinsValues]);
    world.declare(format!("TOKEN={NEW}\nSTEADY=1\nALPHA={NEWER}\n"));
    let roll = world.restart("--all --probe 1", 1).ends(&agent, "stale", "still-stale");
    assert_eq!(roll.row(&agent)["stale"], json!(["ALPHA", "TOKEN"]));
    let event = &world.events("session.restarted")[0];
    assert_eq!((&event["level"], &event["stale"]), (&json!("warning"), &json!("ALPHA, TOKEN")));
    let text = world.run("restart --all --probe 1").exits(1);
    text.mentions(&fingerprint(NEW)).mentions(&fingerprint(NEWER));
}

#[test]
fn a_process_whose_environment_cannot_be_read_is_unverified_and_no_failure() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.set_habits(&agent, &[Habit::ClearsEnviron]);
    world.rotate(NEW);
    world.restart("--all --probe 1", 0).ends(&agent, "unverified", "not-verified");
    assert_ne!(world.live(&agent).pid, agent.pid);
}

#[test]
fn death_late_in_the_probe_window_is_a_failure() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.set_habits(&agent, &[Habit::DiesOnceReady]);
    world.rotate(NEW);
    let roll = world.restart("--all --probe 10", 1).ends(&agent, "failed", "died");
    assert_eq!(roll.row(&agent)["rolledBack"], false);
    let event = &world.events("session.restart_failed")[0];
    assert!(event["level"] == "error" && event["error"].is_string(), "{event}");
}

#[test]
fn with_no_probe_window_the_value_is_still_verified() {
    let world = World::deployed();
    let fleet = world.fleet::<3>();
    world.rotate(NEW);
    assert_eq!(world.restart("--all --probe 0", 0).outcomes(), ["restarted"; 3]);
    for agent in &fleet {
        world.assert_holds(agent, NEW);
    }
}

#[test]
fn a_session_is_never_matched_by_the_prefix_of_another() {
    let world = World::deployed();
    let (absent, longer) = (world.register(4, json!({})), world.spawn(42, &[]));
    world.rotate(NEW);
    world.restart(&absent.name, 1).skips(&absent, "not-running");
    world.assert_untouched(&longer);
}

#[test]
fn with_no_server_the_fleet_is_empty_and_no_server_is_started() {
    let world = World::bare();
    world.configure("");
    assert!(world.restart("--all", 0).outcomes().is_empty());
    assert_eq!(world.drift()["running"], 0);
    assert_eq!(world.server_pid(), None);
}

#[test]
fn the_summary_names_the_next_command_while_a_retired_value_is_held() {
    let world = World::deployed();
    let [first, _, _] = world.fleet();
    world.rotate(NEW);
    let summary = world.ok(&format!("restart {}", first.name)).mentions("`loop refresh`").stdout;
    assert!(summary.split_whitespace().any(|word| word == "2"), "{summary}");
}

#[test]
fn a_refusal_in_json_has_no_rows_and_says_why() {
    let world = World::deployed();
    let [agent] = world.fleet();
    std::fs::remove_file(world.path(ENV_FILE)).unwrap();
    let report = world.restart("--all", 2).json();
    assert_eq!((&report["sessions"], &report["exitCode"]), (&json!([]), &json!(2)));
    let reason = report["messages"].as_array().unwrap().last().unwrap();
    assert!(reason["stream"] == "err" && reason["text"].as_str().unwrap().contains("app.env"));
    world.assert_holds(&agent, OLD);
}

#[test]
fn with_no_selector_restart_refuses_and_names_both_ways() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.run("restart").exits(2).mentions("--all");
    world.run("sessions restart").exits(2).mentions("--all").mentions("--work-item");
    world.assert_untouched(&agent);
}

#[test]
fn an_unknown_name_is_refused_with_the_nearest_and_stops_the_whole_roll() {
    let world = World::new();
    let agent = world.started("billing", "-- claude");
    world.run("restart biling").exits(2).mentions("billing");
    world.run("restart billing nonesuch").exits(2);
    world.assert_untouched(&agent);
}
