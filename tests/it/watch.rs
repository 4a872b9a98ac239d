//! The watcher puts drift in the status line, and lives well with others.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::{
    ENV_FILE, NEW, OLD, Running, Signal, World, loop_program, process, wait_for, wait_for_eq,
};

pub fn status_line(world: &World) -> String {
    world.show("=operator:", "#{@loop-status}")
}

pub fn control_clients(world: &World) -> usize {
    world.tmux(&["list-clients", "-F", "#{client_control_mode}"]).matches('1').count()
}

/// Starts a watcher, and waits until it has published what it sees.
pub fn watching(world: &World, flags: &str) -> Running {
    let watcher = world.background(&format!("watch {flags}"));
    await_status(world, &watcher);
    if flags.contains("--attach") {
        wait_for_eq(|| control_clients(world), 1);
    }
    watcher
}

fn await_status(world: &World, watcher: &Running) {
    let has_published = || world.tmux(&["show-options", "-g"]).contains("@loop-status");
    wait_for("the status", || has_published() || !watcher.is_running());
    assert!(watcher.is_running(), "{}", watcher.stderr());
}

#[test]
fn the_status_line_and_the_pane_option_follow_a_roll_from_a_shell() {
    let world = World::deployed();
    let [first, second] = world.fleet();
    let _watcher = watching(&world, "");
    let look = || {
        let [first, second] = [&first, &second].map(|a| world.show(&a.pane, "#{@loop-drift}"));
        [status_line(&world), first, second]
    };
    world.rotate(NEW);
    wait_for_eq(look, ["2/2 stale", "stale", "stale"]);
    world.restart(&first.name, 0);
    wait_for_eq(look, ["1/2 stale", "", "stale"]);
    world.restart("--stale", 0);
    wait_for_eq(look, ["", "", ""]);
}

#[test]
fn a_write_in_place_a_rename_and_a_swapped_link_are_all_seen() {
    let world = World::deployed();
    world.fleet_of(1);
    let _watcher = watching(&world, "--attach");
    fs::write(world.path(ENV_FILE), format!("TOKEN={NEW}\n")).unwrap();
    wait_for_eq(|| status_line(&world), "1/1 stale");
    world.rotate(OLD);
    wait_for_eq(|| status_line(&world), "");

    let point = |link: &str, target: &str| {
        symlink(target, world.path("secrets/link")).unwrap();
        fs::rename(world.path("secrets/link"), world.path(link)).unwrap();
    };
    world.write("secrets/v1/app.env", format!("TOKEN={NEW}\n"));
    world.write("secrets/v2/app.env", format!("TOKEN={OLD}\n"));
    point("secrets/current", "v1");
    point(ENV_FILE, "current/app.env");
    wait_for_eq(|| status_line(&world), "1/1 stale");
    point("secrets/current", "v2");
    wait_for_eq(|| status_line(&world), "");
}

fn sessions_that_come_die_and_go_are_seen(flags: &str) {
    let world = World::deployed();
    let [dying, closed, _] = world.fleet();
    world.rotate(NEW);
    let _watcher = watching(&world, flags);
    wait_for_eq(|| status_line(&world), "3/3 stale");
    world.spawn(4, &[]);
    wait_for_eq(|| status_line(&world), "4/4 stale");
    process::signal(dying.pid, Signal::KILL);
    wait_for_eq(|| status_line(&world), "3/3 stale");
    world.tmux(&["kill-session", "-t", &closed.pane]);
    wait_for_eq(|| status_line(&world), "2/2 stale");
}

#[test]
fn an_attached_watcher_follows_sessions() {
    sessions_that_come_die_and_go_are_seen("--attach");
}

#[test]
fn an_unattached_watcher_follows_sessions() {
    sessions_that_come_die_and_go_are_seen("--no-attach");
}

#[test]
fn a_command_is_run_again_at_the_configured_interval() {
    let world = World::new();
    world.configure("[watch]\ninterval = 1");
    world.started("api", "--env-command 'echo >>calls; cat secrets/app.env' -- claude");
    world.write("calls", "");
    let _watcher = watching(&world, "");
    wait_for("a second reading", || world.read("calls").len() >= 2);
    world.rotate(NEW);
    wait_for_eq(|| status_line(&world), "1/1 stale");
}

#[test]
fn the_conversation_is_kept_current_for_start_all() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    let watcher = watching(&world, "");
    let cleared = world.tell(&agent, "/clear");
    wait_for("the record", || world.read(&world.records()[0]).contains(&cleared.id));
    world.kill_server();
    watcher.finish();
    wait_for("the agent to end", || !process::alive(agent.pid));
    world.ok("start --all");
    assert!(world.live(&cleared).start.resumed);
}

#[test]
fn a_watcher_that_stops_leaves_the_server_as_it_found_it() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.rotate(NEW);
    let looks: [&[&str]; 4] =
        [&["show-options", "-g"], &["list-keys"], &["show-hooks", "-g"], &["list-clients"]];
    let look =
        || (looks.map(|look| world.tmux(look).replace("@loop-status ''\n", "")), world.sessions());
    let before = look();
    let watcher = watching(&world, "--attach");
    wait_for_eq(|| status_line(&world), "1/1 stale");
    watcher.signal(Signal::TERM);
    watcher.finish();
    wait_for_eq(look, before);
    assert_eq!(world.show(&agent.pane, "#{@loop-status}#{@loop-drift}"), "");
}

#[test]
fn a_detached_watcher_refuses_a_second_and_ends_on_stop() {
    let world = World::deployed();
    world.fleet_of(1);
    world.rotate(NEW);
    let mut detach = world.loop_command("watch --detach");
    assert!(detach.output().unwrap().status.success(), "it must also let go of its pipes");
    wait_for_eq(|| status_line(&world), "1/1 stale");
    world.run("watch").exits(2);
    world.ok("watch --stop");
    wait_for_eq(|| (status_line(&world), control_clients(&world)), (String::new(), 0));
}

#[test]
fn a_killed_watcher_leaves_no_client_no_session_and_no_lock() {
    let world = World::new();
    drop(watching(&world, "--attach"));
    wait_for_eq(|| (control_clients(&world), world.sessions()), (0, vec!["operator".to_owned()]));
    watching(&world, "");
}

#[test]
fn the_watcher_exits_with_the_last_session_and_lets_the_server_go() {
    let world = World::new();
    let server = world.server_pid().unwrap();
    let watcher = watching(&world, "--attach");
    world.tmux(&["kill-session", "-t", "=operator:"]);
    watcher.finish().exits(0);
    wait_for("the server to exit", || !process::alive(server));
}

#[test]
fn the_risk_of_staying_attached_is_stated_once() {
    let world = World::deployed();
    world.fleet_of(1);
    world.rotate(NEW);
    let watcher = watching(&world, "--attach");
    wait_for_eq(|| status_line(&world), "1/1 stale");
    world.ok("watch --stop");
    let warnings = watcher.finish().text().matches("--attach").count();
    assert_eq!(warnings, usize::from(!world.tmux_is_at_least(3, 8)));
}

#[test]
fn no_attach_keeps_the_status_line_without_a_client() {
    let world = World::deployed();
    world.fleet_of(1);
    world.tmux(&["set-hook", "-g", "client-attached", "set-option -g @attached yes"]);
    let _watcher = world.background("watch --no-attach");
    world.rotate(NEW);
    wait_for_eq(|| status_line(&world), "1/1 stale");
    world.rotate(OLD);
    wait_for_eq(|| status_line(&world), "");
    assert_eq!(world.show("=operator:", "#{@attached}"), "");
}

#[test]
fn a_real_attached_client_shows_the_drift() {
    let world = World::deployed();
    world.fleet_of(1);
    world.tmux(&["set-option", "-g", "status-right", "[#{@loop-status}]"]);
    let attach_here =
        format!("TMUX= exec tmux -S {} attach -t =operator:", world.socket().display());
    let (terminal, _) = world.open("terminal", &world.work(), &[&attach_here]);
    wait_for("a status line", || world.screen(&terminal).contains("[]"));
    let _watcher = watching(&world, "");
    world.rotate(NEW);
    wait_for("the drift", || world.screen(&terminal).contains("[1/1 stale]"));
}

#[test]
fn a_window_that_lands_in_the_private_session_is_seen_and_outlives_the_watcher() {
    let world = World::new();
    let watcher = watching(&world, "--attach");
    let private = world.sessions().into_iter().find(|name| name.starts_with("_loop-")).unwrap();
    let pane =
        world.tmux(&["new-window", "-PF", "#{pane_id}", "-t", &format!("={private}:"), "claude"]);
    let agent = world.agent_in("guest", pane.trim());
    world.ok("adopt --all --name guest");
    world.ok("watch --stop");
    watcher.finish().exits(0);
    wait_for_eq(|| control_clients(&world), 0);
    world.tell(&agent, "still here");
    assert_eq!(world.drift()["running"], 1);
}

#[test]
fn a_watcher_from_tmux_conf_lives_on_when_loop_itself_starts_the_server() {
    let world = World::bare();
    world.configure("");
    let start =
        format!("run-shell '{} watch --detach >/dev/null 2>&1'\n", loop_program().display());
    world.write("home/.tmux.conf", world.read("home/.tmux.conf") + &start);
    world.started("api", "-- claude");
    world.rotate(NEW);
    wait_for_eq(|| world.show("=loop-api:", "#{@loop-status}"), "1/1 stale");
}

#[test]
fn the_watcher_of_an_earlier_server_gives_way() {
    let world = World::new();
    world.started("api", "-- claude");
    world.rotate(NEW);
    let old = world.background("watch --no-attach");
    wait_for_eq(|| status_line(&world), "1/1 stale");
    old.signal(Signal::STOP);
    // `kill-server` would wait for a connection that the watcher had open as it was stopped.
    world.crash_server();
    world.boot();
    let new = world.background("watch");
    old.signal(Signal::CONT);
    old.finish().exits(0);
    await_status(&world, &new);
}

#[test]
fn a_watcher_waits_for_one_that_is_letting_go_of_the_lock() {
    let world = World::new();
    let lock = fs::File::create(world.socket().with_added_extension("loop-watch.lock")).unwrap();
    lock.lock().unwrap();
    let watcher = world.background("watch");
    wait_for("its first look", || world.message_log().contains("update-environment"));
    lock.unlock().unwrap();
    await_status(&world, &watcher);
}
