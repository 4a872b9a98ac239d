//! Finding a seat, after a reboot, for a session that is down.

use std::collections::HashSet;

use super::{Observation, Observed};
use crate::{
    argv::is_interactive_shell, control::PaneId, model::Seat, store::record::Place, tmux::Pane,
};

pub fn place_of(pane: &Pane) -> Place {
    Place {
        session: pane.session().to_owned(),
        window: pane.index.0,
        pane: pane.index.1,
        window_name: pane.window.clone(),
    }
}

/// The pane that is now where the session's was. One that was never seen elsewhere was in a tmux session of its own.
pub fn restored_pane<'a>(now: &'a Observation, observed: &Observed) -> Option<&'a Pane> {
    let is_there = |pane: &&Pane| match &observed.session.record.place {
        Some(place) => {
            pane.sessions.contains(&place.session) && pane.index == (place.window, place.pane)
        }
        None => pane.sessions.contains(&observed.session.tmux_target()),
    };
    now.panes.iter().map(|pane| &**pane).find(is_there)
}

/// The seat at a pane's prompt, if it holds an idle shell and is no other session's.
pub fn idle_shell(now: &Observation, pane: &Pane, name: &str) -> Option<Seat> {
    let leader = now.table.get(pane.pid?)?;
    let shell = now
        .table
        .get(leader.foreground)
        .filter(|front| is_interactive_shell(&front.process.argv()))?;
    let is_free = !pane.input_off && (pane.tag.is_empty() || pane.tag == name);
    is_free.then(|| Seat::Shell {
        pane: pane.id,
        shell: shell.process,
        leader: leader.pid(),
        terminal: pane.terminal.clone(),
    })
}

/// The restored shell if that is idle and not `taken`, and else a window of the old names.
pub fn old_seat(
    now: &Observation,
    observed: &Observed,
    taken: &mut HashSet<PaneId>,
) -> Option<Seat> {
    let shell = restored_pane(now, observed)
        .and_then(|pane| idle_shell(now, pane, observed.name()).filter(|_| taken.insert(pane.id)));
    let place = observed.session.record.place.as_ref();
    let name = place
        .map(|place| &*place.window_name)
        .filter(|name| !name.is_empty())
        .unwrap_or(observed.name());
    let window = || Seat::Window {
        session: place
            .map_or_else(|| observed.session.tmux_target(), |place| place.session.clone()),
        name: name.into(),
    };
    // A dead pane that is still tagged as its own is better than either.
    observed.pane().is_none_or(|pane| pane.pid.is_some()).then(|| shell.unwrap_or_else(window))
}
