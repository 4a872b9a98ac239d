//! Records are found by every run on their machine, and by no other machine.

use std::fs;

use crate::support::{NEW, Run, STATE, World};

fn with_a_state_folder_of_its_own() -> World {
    let mut world = World::new();
    let folder = world.path("elsewhere");
    world.set_env("XDG_STATE_HOME", folder);
    world
}

fn from_cron(world: &World, line: &str) -> Run {
    world.run_command(world.loop_command(line).env_remove("XDG_STATE_HOME"))
}

#[test]
fn a_run_without_xdg_state_home_finds_the_records() {
    let world = with_a_state_folder_of_its_own();
    let agent = world.adopted("mine", "claude");
    world.rotate(NEW);
    from_cron(&world, "restart --stale").exits(0);
    world.assert_holds(&agent, NEW);
}

#[test]
fn a_run_that_cannot_find_a_tagged_panes_record_says_so_and_fails() {
    let world = with_a_state_folder_of_its_own();
    let agent = world.adopted("mine", "claude");
    fs::remove_file(world.socket().with_added_extension("loop-state")).unwrap();
    for line in ["restart --stale", "restart --all", "status --check"] {
        from_cron(&world, line).exits(1).mentions("XDG_STATE_HOME");
    }
    world.assert_untouched(&agent);
}

#[test]
fn the_records_of_another_machine_are_left_to_it_and_those_of_no_machine_are_taken() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    world.kill_server();
    fs::remove_file(world.socket().with_added_extension("loop-state")).unwrap();
    let owner = world.write(&world.find(&format!("{STATE}/*/machine"))[0], "0a1b2c3d");
    world.ok("start --all").mentions("Nothing to do");
    assert_eq!(world.starts(&agent).len(), 1);

    fs::remove_file(owner).unwrap();
    world.ok("start --all");
    assert!(world.live(&agent).start.resumed);
}
