//! The operator's other uses of `loop`, around a faulted roll.

use crate::checks;
use crate::fleet::Fleet;
use crate::support::{Agent, Event, SECRETS, World, process, wait_for};
use crate::typing;
use crate::watcher::Watcher;

pub fn put_to_sleep(world: &World, agent: &Agent) {
    let pid = world.live(agent).pid;
    // The last round's `send` counts as a draft for a moment, and `sleep` waits for nobody.
    wait_for("the agent to be put to sleep", || {
        let run = world.run(&format!("sleep {}", agent.name));
        assert!(run.code == 0 || run.stdout.contains("busy (drafting)"), "{}", run.text());
        run.code == 0
    });
    assert!(!process::alive(pid), "{} is said to sleep, and runs", agent.name);
}

/// Nothing may have woken it since the log had this length.
pub fn wake_by_key(world: &World, agent: &Agent, draft: &str, since: usize) {
    let has_started = world.with_log(|log| {
        let mut own = log[since..].iter().filter(|entry| entry.conversation == agent.id);
        own.any(|entry| matches!(entry.event, Event::Started(_)))
    });
    assert!(!has_started, "a roll woke {}", agent.name);
    world.tmux(&["send-keys", "-l", "-t", &agent.pane, draft]);
    typing::submit_draft(world, agent, draft);
    wait_for("the wake to end", || {
        let is_waker =
            |&pid: &u32| process::command_line(pid).get(1).is_some_and(|word| word == "waking");
        !world.processes().iter().any(is_waker)
    });
}

pub fn switch(world: &World, agent: &Agent, token: &str) {
    let file = world.write(format!("{SECRETS}/other.env"), format!("TOKEN={token}\n"));
    world.ok(&format!("switch {} --env-file {}", agent.name, file.display()));
    world.assert_holds(agent, token);
}

/// No roll may have undone the switch.
pub fn switch_back(world: &World, agent: &Agent, token: &str) {
    world.assert_holds(agent, token);
    world.ok(&format!("switch {} --back", agent.name));
}

/// Gives its pid, once it has come to all but the agent that is busy.
pub fn refresh_in_background(fleet: &Fleet, busy: Option<&Agent>) -> u32 {
    let pid = fleet.world.ok("refresh --background --json").json()["pid"].as_u64();
    checks::all_are_rolled(fleet, "the refresh in the background", busy);
    pid.unwrap().try_into().unwrap()
}

pub fn await_refresh(fleet: &Fleet, pid: u32) {
    wait_for("the refresh in the background to end", || !process::alive(pid));
    checks::each_runs_once(fleet, fleet.tokens.last());
    let status = fleet.world.show("=operator:", "#{@loop-status}");
    assert!(!status.contains("waiting"), "the status line still says {status:?}");
}

/// Before tmux 3.8 this crashes a server that has a control client. Every agent must be stale.
pub fn close_two_panes(fleet: &Fleet, busy: &Agent) {
    let world = &fleet.world;
    let open = ["new-window", "-d", "-P", "-F", "#{pane_id}", "-t", "=operator:", "sleep", "86400"];
    let panes = [(); 2].map(|()| world.tmux(&open));
    world.tell(busy, "/work");
    let (watcher, refresh) = (Watcher::start(fleet, ""), world.background("refresh"));
    wait_for("the refresh to wait", || {
        assert!(refresh.is_running(), "the refresh ended: {}", refresh.stderr());
        (refresh.stdout() + &refresh.stderr()).contains(&busy.name)
    });
    checks::all_are_rolled(fleet, "the refresh", Some(busy));
    if !world.tmux_is_at_least(3, 8) {
        wait_for("a refresh that only waits to let go of tmux", || {
            !world.tmux(&["list-clients", "-F", "#{client_control_mode}"]).contains('1')
        });
    }
    world.try_tmux(&["kill-window", "-t", &panes[0], ";", "kill-window", "-t", &panes[1]]);
    checks::server_lives(fleet);
    world.tell(busy, "/rest");
    refresh.finish().exits(0);
    watcher.stop();
}
