//! Quitting an agent, and checking that it stays quit.

use crate::checks::intents;
use crate::fleet::Fleet;
use crate::moment::Watched;
use crate::support::{Agent, Event, Signal, World, process, wait_for};

pub fn quit(world: &World, agent: &Agent) {
    let pid = world.live(agent).pid;
    world.tell(agent, "/exit");
    wait_for("the agent to exit", || !process::alive(pid));
}

/// Quits it at the first instant at which the roll does not have it in hand, since an exit between
/// the stop and the end of the probe is a failed restart. The roll is held still meanwhile, which
/// is how that instant is known. Gives whether there was one.
pub fn quit_beside(world: &World, agent: &Agent, watched: &Watched) -> bool {
    let name = format!("of {:?}:", agent.name);
    let is_in_hand = || intents(world).iter().any(|intent| intent.contains(&name));
    let attempt = || {
        watched.roll.signal(Signal::STOP);
        wait_for("the roll to stand still", || {
            !watched.roll.is_running()
                || process::stat_field(watched.roll.pid(), 3).is_some_and(|state| state == "T")
        });
        let done = (!is_in_hand()).then(|| quit(world, agent));
        watched.roll.signal(Signal::CONT);
        done
    };
    watched.poll(|| if is_in_hand() { None } else { attempt() }).or_else(attempt).is_some()
}

/// A pane that is still there must take the operator's keys.
pub fn close_its_pane(world: &World, agent: &Agent) {
    let panes = world.tmux(&["list-panes", "-a", "-F", "#{pane_id} #{pane_input_off}"]);
    let is_off = panes.lines().any(|line| line == format!("{} 1", agent.pane));
    assert!(!is_off, "the pane of {}, which was quit, has its input off", agent.name);
    world.try_tmux(&["kill-pane", "-t", &agent.pane]);
}

pub fn none_came_back(fleet: &Fleet) {
    for agent in &fleet.closed {
        let events = fleet.world.logged(agent, |event| Some(event.clone()));
        let mut later = events.iter().skip_while(|&event| *event != Event::Input("/exit".into()));
        let has_started = later.any(|event| matches!(event, Event::Started(_)));
        let runs = !fleet.world.copies(agent).is_empty();
        assert!(!has_started && !runs, "{} was ended by the operator, and came back", agent.name);
    }
}
