//! The operator's tmux is as it was, and survives.

use std::io::Write;
use std::process::Stdio;

use crate::support::{NEW, World, process, wait_for, wait_for_eq};

fn settings(world: &World, pane: &str) -> Vec<String> {
    let layout = "#S #{window_id} #{window_name} #{window_layout} #{session_last_attached}";
    let looks: [&[&str]; 10] = [
        &["list-windows", "-a", "-F", layout],
        &["list-clients"],
        &["list-buffers"],
        &["show-options", "-s"],
        &["show-options", "-g"],
        &["show-options", "-gw"],
        &["show-hooks", "-g"],
        &["show-environment", "-g"],
        &["show-environment", "-t", pane],
        &["show-options", "-t", pane, ";", "show-options", "-w", "-t", pane],
    ];
    let own = world.tmux(&["show-options", "-p", "-t", pane]);
    let own = own.lines().filter(|line| !line.starts_with("@loop-session")).map(str::to_owned);
    looks.iter().map(|look| world.tmux(look)).chain(own).collect()
}

#[test]
fn sizes_options_hooks_variables_and_buffers_are_as_they_were() {
    let world = World::new();
    world.tmux(&["set-option", "-gw", "automatic-rename", "off"]);
    let under_shell = world.adopted("shell", "claude");
    let (pane, _) = world.open("direct", &world.work(), &["claude", "--model", "opus"]);
    let direct = world.agent_in("direct", &pane);
    world.ok("adopt --all");
    world.tmux(&["set-buffer", "-b", "clip", "the operator's clipboard"]);
    world.tmux(&["set-environment", "-t", &pane, "SSH_AUTH_SOCK", "/run/ssh.sock"]);
    world.tmux(&["set-option", "-p", "-t", &under_shell.pane, "remain-on-exit", "off"]);
    world.tmux(&["set-hook", "-g", "session-renamed", "set-option -gu @unused"]);
    let look = || [&under_shell, &direct].map(|agent| settings(&world, &agent.pane));
    let before = look();
    world.rotate(NEW);
    assert_eq!(world.restart("--all", 0).outcomes(), ["restarted"; 2]);
    wait_for_eq(look, before);
}

#[test]
fn a_split_beside_the_agent_is_left_alone_and_keeps_the_focus() {
    let world = World::deployed();
    let [agent] = world.fleet();
    let split = ["split-window", "-b", "-P", "-F", "#{pane_id}", "-t", &agent.pane, "sleep", "600"];
    let editor = world.tmux(&split);
    let pid = world.pane_pid(&editor);
    world.rotate(NEW);
    world.restart("--all", 0);
    assert_eq!(world.assert_holds(&agent, NEW).pane, agent.pane);
    assert!(process::alive(pid) && world.show(&editor, "#{pane_active}") == "1");
}

#[test]
fn what_was_on_the_screen_is_in_the_history() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.tell(&agent, "a line worth keeping");
    wait_for("the echo", || world.screen(&agent.pane).contains("a line worth keeping"));
    world.restart("--all", 0).gives(&agent, "restarted");
    assert!(world.screen(&agent.pane).contains("a line worth keeping"));
}

#[test]
fn a_tagged_pane_is_followed_when_the_operator_moves_it() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    world.tmux(&["join-pane", "-s", &agent.pane, "-t", "=operator:"]);
    world.rotate(NEW);
    world.restart("api", 0);
    assert_eq!(world.assert_holds(&agent, NEW).pane, agent.pane);
}

#[test]
fn hooks_that_print_and_fail_do_not_disturb_a_roll() {
    let world = World::deployed();
    let [agent] = world.fleet();
    let noise = "display-message -p '%%end 1 1 1' ; select-window -t nonesuch";
    for hook in ["after-set-option", "after-send-keys", "after-new-session", "client-attached"] {
        world.tmux(&["set-hook", "-g", hook, noise]);
    }
    world.rotate(NEW);
    world.restart("--all", 0);
    world.assert_holds(&agent, NEW);
}

#[test]
fn a_manual_window_size_never_crashes_the_server() {
    let world = World::deployed();
    let [agent] = world.fleet();
    let server = world.server_pid().unwrap();
    world.tmux(&["set-option", "-gw", "window-size", "manual"]);
    let roll = world.run("restart --all");
    if world.tmux_is_at_least(3, 3) && !world.tmux_is_at_least(3, 7) {
        roll.exits(2).mentions("window-size");
        world.assert_untouched(&agent);
    } else {
        roll.exits(0);
    }
    assert!(process::alive(server));
}

#[test]
fn destroy_unattached_does_not_take_the_connection_or_the_server() {
    let world = World::deployed();
    let [agent] = world.fleet();
    for session in world.sessions() {
        world.tmux(&["set-option", "-t", &format!("={session}:"), "destroy-unattached", "off"]);
    }
    world.tmux(&["set-option", "-g", "destroy-unattached", "on"]);
    world.rotate(NEW);
    world.restart("--all", 0);
    world.assert_holds(&agent, NEW);
}

#[test]
fn rolls_amid_another_clients_storm_of_notifications_warn_of_it_and_spare_the_server() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.tmux(&["split-window", "-t", "=operator:", "sleep", "600"]);
    let mut tmux = world.tmux_command();
    tmux.args(["-C", "attach-session", "-E", "-t", "=operator:"]);
    let mut client = tmux.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut commands = client.stdin.take().unwrap();
    wait_for("the other client", || !world.tmux(&["list-clients"]).is_empty());
    let storm = std::thread::spawn(move || {
        while commands.write_all(b"select-pane -t =operator:.+\n").is_ok() {
            std::thread::sleep(std::time::Duration::from_micros(300));
        }
    });
    for round in 0..10 {
        let token = format!("round-{round}");
        world.rotate(&token);
        world.ok("restart --all --probe 0").mentions("control");
        world.assert_holds(&agent, &token);
    }
    drop(world);
    client.wait().unwrap();
    storm.join().unwrap();
}
