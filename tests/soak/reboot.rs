//! The end of the server, and the fleet's return on a new one.

use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;

use crate::fleet::{Fleet, Kind, Member, boot};
use crate::support::{World, wait_for};
use crate::{checks, quitting, rights};

/// An agent that ends less than 10 seconds before its server is taken to have ended with it.
const SHUTDOWN: Duration = Duration::from_secs(11);

pub fn reboot(fleet: &mut Fleet, rng: &mut Rng, story: &mut Vec<String>) {
    if fleet.has_lost_one {
        // A command that writes notes who has quit.
        fleet.world.ok("refresh");
        sleep(SHUTDOWN);
        fleet.world.ok("refresh");
    }
    // Starting these again is the-loop's own job.
    let is_registered = |member: &&Member| member.kind == Kind::Registered;
    let registered = fleet.members.iter().find(is_registered).map(|member| member.agent.clone());
    let vacancy = registered.map(|agent| fleet.strike_off(&agent));
    fleet.has_lost_one = false;
    let sessions = Vec::from_iter(fleet.agents().map(|agent| fleet.session_of(agent)));
    if rng.bool() {
        fleet.world.kill_server()
    } else {
        fleet.world.crash_server()
    }
    wait_for("every process to end", || fleet.world.processes().is_empty());
    fleet.rotate(rng);
    fleet.server = boot(&fleet.world);
    for (member, session) in fleet.members.iter_mut().zip(&sessions) {
        restore_shell(&fleet.world, member, session);
    }
    let run = fleet.world.run("start --all --in-place");
    story.push(format!("a reboot\n$ loop start --all --in-place\n{}", run.text()));
    run.exits(0);
    for Member { agent, .. } in &mut fleet.members {
        agent.pane = fleet.world.live(agent).pane;
    }
    checks::each_runs_once(fleet, fleet.tokens.last());
    use_up_pane_ids(&fleet.world);
    vacancy.into_iter().for_each(|kind| fleet.add(kind, rng));
    checks::none_ever_ran_twice(fleet);
    quitting::none_came_back(fleet);
    rights::none_are_wider(&fleet.world);
}

/// As tmux-resurrect does. An agent that was moved out of its own session gets no shell.
fn restore_shell(world: &World, member: &mut Member, session: &str) {
    let Some(shell) = member.shell() else { return };
    if session != member.agent.name {
        member.kind = Kind::OwnPane;
        return;
    }
    let (pane, pid) = world.open(session, &world.work(), shell.command);
    world.type_line(&pane, &shell.line_for(&format!("touch ~/restored-{pid}")));
    wait_for("the restored shell", || world.home().join(format!("restored-{pid}")).exists());
}

/// The log knows a new agent by its pane, so no later one may get an id of the last server's.
fn use_up_pane_ids(world: &World) {
    let number = |pane: &str| pane.trim_start_matches('%').parse::<u32>().unwrap();
    let last = world.with_log(|log| log.iter().map(|entry| number(&entry.pane)).max());
    let open = ["new-window", "-d", "-P", "-F", "#{pane_id}", "-t", "=operator:", "sleep", "86400"];
    loop {
        let pane = world.tmux(&open);
        world.tmux(&["kill-pane", "-t", &pane]);
        if Some(number(&pane)) >= last {
            return;
        }
    }
}
