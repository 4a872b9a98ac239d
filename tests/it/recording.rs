//! `--record` writes what is safe to share, and `replay` reads it back.

use serde_json::Value;

use crate::support::{NEW, OLD, World, wait_for};

fn recorded_roll(delivery: &str) -> World {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.tell(&agent, "words on the screen");
    world.tmux(&["select-pane", "-t", &agent.pane, "-T", "words in the title"]);
    world.declare(format!("TOKEN='\"{NEW}$;\\'\n"));
    world.ok(&format!("restart --all --record roll.jsonl --delivery {delivery}"));
    world
}

#[test]
fn a_recording_has_both_directions_and_neither_values_nor_pane_text() {
    for delivery in ["launcher", "flags"] {
        let recording = recorded_roll(delivery).read("roll.jsonl");
        let lines: Vec<Value> =
            recording.lines().map(|l| serde_json::from_str(l).unwrap()).collect();
        assert!(lines[0]["version"].is_u64());
        assert!(recording.contains("respawn-pane") && recording.contains("%begin"));
        for private in [NEW, OLD, "words on", "words in"] {
            assert!(!recording.contains(private), "{private:?} under {delivery}");
        }
    }
}

#[test]
fn a_recording_holds_no_message() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.ok(&format!("send {} confidential --record send.jsonl", agent.name));
    wait_for("the message", || world.inputs(&agent) == ["confidential"]);
    let recording = world.read("send.jsonl");
    assert!(recording.contains("paste-buffer") && !recording.contains("confidential"));
}

#[test]
fn replay_gives_a_dialogue_or_a_frame_a_line_with_no_tmux_installed() {
    let world = recorded_roll("launcher");
    std::fs::remove_file(world.bin().join("tmux")).unwrap();
    world.ok("replay roll.jsonl").mentions("respawn-pane");
    let frames = world.ok("replay roll.jsonl --format json").mentions("respawn-pane").stdout;
    assert!(frames.lines().count() > 2);
    for frame in frames.lines() {
        assert!(serde_json::from_str::<Value>(frame).unwrap().is_object());
    }
}

#[test]
fn a_damaged_or_cut_off_recording_gets_its_line_number() {
    let world = recorded_roll("launcher");
    let recording = world.read("roll.jsonl");
    let lines: Vec<_> = recording.lines().collect();
    let start = lines[..3].join("\n");
    for broken in
        [format!("{start}\nnonsense\n{}\n", lines[4]), format!("{start}\n{:.9}", lines[3])]
    {
        world.write("broken.jsonl", broken);
        assert_ne!(world.run("replay broken.jsonl").mentions("line 4").code, 0);
    }
    assert_ne!(world.run("replay secrets/app.env").mentions("line 1").omits(NEW).code, 0);
}

#[test]
fn a_recording_that_cannot_be_written_is_refused_before_the_roll() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.run("restart --all --record nowhere/roll.jsonl").exits(2).mentions("nowhere");
    world.assert_untouched(&agent);
}

#[test]
fn a_recording_in_progress_is_not_overwritten_and_exec_ends_its_own() {
    let world = World::new();
    let watcher = crate::watch::watching(&world, "--attach --record first.jsonl");
    world.run("watch --record first.jsonl").exits(2).mentions("recording");
    world.ok("watch --stop");
    watcher.finish();
    world.ok("replay first.jsonl").mentions("list-panes");
    world.ok("--record second.jsonl exec -- true");
    world.ok("replay second.jsonl");
}
