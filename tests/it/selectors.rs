//! Picking agents by name, pane, kind and folder, in each command that takes them.

use crate::support::{Agent, NEW, Run, World, process, wait_for_eq};

fn fleet(world: &World) -> [Agent; 4] {
    let places = [
        ("top", "shop", "claude"),
        ("deep", "shop/api", "claude"),
        ("beside", "shop-old", "claude"),
        ("other", "shop", "codex --no-daemon task"),
    ];
    places.map(|(name, folder, line)| {
        world.by_hand_in(name, &world.folder(folder), &["bash", "--norc", "-i"], line)
    })
}

fn names(run: Run, list: &str) -> String {
    let report = run.json();
    let rows = report[list].as_array().unwrap().iter();
    let mut names = Vec::from_iter(rows.map(|row| row["ref"].as_str().unwrap()));
    names.sort_unstable();
    names.join(" ")
}

#[test]
fn selectors_of_different_kinds_narrow_each_other() {
    let world = World::new();
    let [top, ..] = fleet(&world);
    world.ok("adopt --all");
    world.rotate(NEW);
    for (selectors, picked) in [
        ("--in shop", "deep other top"),
        ("--in shop/api", "deep"),
        ("--agent codex", "other"),
        ("--agent codex --agent claude --in shop", "deep other top"),
        ("--agent claude --in shop --stale", "deep top"),
        ("beside other --agent claude", "beside"),
        ("--outdated", ""),
        ("--outdated --stale --in shop-old", "beside"),
        (&top.pane, "top"),
    ] {
        for command in ["refresh", "restart"] {
            let run = world.ok(&format!("{command} {selectors} --dry-run --json"));
            assert_eq!(names(run, "sessions"), picked, "{command} {selectors}");
        }
        let status = world.ok(&format!("status {selectors} --json"));
        assert_eq!(names(status, "agents"), picked, "status {selectors}");
    }
    world.run("refresh --in nowhere").exits(2).mentions("nowhere");
    world.run("refresh --agent clade").exits(2).mentions("clade");
}

#[test]
fn send_and_stop_take_selectors_and_start_takes_several_names() {
    let world = World::new();
    let agents = fleet(&world);
    world.ok("adopt --all");
    world.ok("send --in shop/api hello");
    wait_for_eq(|| agents.each_ref().map(|agent| world.inputs(agent).len()), [0, 1, 0, 0]);
    world.ok("stop --agent claude --in shop");
    assert_eq!(agents.each_ref().map(|it| process::alive(it.pid)), [false, false, true, true]);
    assert_eq!(names(world.ok("start top deep --json"), "sessions"), "deep top");
}

#[test]
fn naming_a_found_agent_adopts_that_one_alone() {
    let world = World::new();
    let [top, deep, beside, _] = fleet(&world);
    world.rotate(NEW);
    world.restart("top", 0).gives(&top, "restarted");
    world.refresh(&deep.pane, 0).gives(&deep, "restarted").mentions("`loop refresh`");
    assert_eq!(world.records().len(), 2);
    world.assert_untouched(&beside);
}

#[test]
fn bare_loop_is_status_and_its_short_help_fits_a_screen_and_begins_with_refresh() {
    let world = World::new();
    world.adopted("mine", "claude");
    world.rotate(NEW);
    world.ok("").mentions("mine").mentions("`loop refresh`");
    assert_eq!(names(world.ok("--json"), "agents"), "mine");
    let help = world.ok("-h").stdout;
    let first = help.lines().find(|line| line.starts_with("  ")).unwrap();
    assert!(first.starts_with("  refresh") && help.lines().count() <= 40, "{help}");
}

#[test]
fn forget_all_releases_every_agent_and_stops_none() {
    let world = World::new();
    let agents = [world.started("made", "-- claude"), world.adopted("typed", "claude")];
    world.adopted("stopped", "claude");
    world.ok("stop stopped");
    world.ok("forget --all");
    assert_eq!(world.records().len(), 0);
    agents.iter().for_each(|agent| world.assert_untouched(agent));
    assert_eq!(world.ok("status --json").json()["unmanaged"].as_array().unwrap().len(), 2);
}
