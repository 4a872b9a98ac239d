//! Finding the seat in which a session is to start.

use std::{collections::HashSet, rc::Rc, time::Duration};

use crate::{
    argv::is_interactive_shell,
    control::PaneId,
    failure::{Failure, Result},
    model::{Placing, Seat, Skip},
    observe::{Observed, find::Located},
    process::{Process, Stat},
    store::Place,
    tmux::Pane,
};

pub fn place_of(pane: &Pane) -> Place {
    Place {
        session: pane.session().to_owned(),
        window: pane.index.0,
        pane: pane.index.1,
        window_name: pane.window.clone(),
    }
}

/// A restored shell that is younger than this may only be busy starting.
const SHELL_START: Duration = Duration::from_secs(5);

/// The pane that is now where the session's was. One that was never seen elsewhere was in a tmux session of its own.
fn restored_pane(located: &Located) -> Option<&Rc<Pane>> {
    located.scene.panes.iter().find(|pane| match &located.session.record.place {
        Some(place) => {
            pane.sessions.contains(&place.session) && pane.index == (place.window, place.pane)
        }
        None => pane.sessions.contains(&located.session.tmux_target()),
    })
}

pub fn awaits_shell(located: &Located) -> bool {
    let busy = located
        .is_lost()
        .then(|| restored_pane(located))
        .flatten()
        .filter(|pane| idle_shell(located, pane).is_none());
    let leader = busy.and_then(|pane| located.scene.table.get(pane.pid?));
    leader.is_some_and(|leader| leader.process.age() < SHELL_START)
}

fn seat_in(pane: &Pane, shell: Option<Process>) -> Seat {
    match shell.zip(pane.pid) {
        Some((shell, leader)) => {
            Seat::Shell { pane: pane.id, shell, leader, terminal: pane.terminal.clone() }
        }
        None => Seat::Pane { pane: pane.id, ended: pane.pid },
    }
}

/// The seat at a pane's prompt, if it holds an idle shell and is no other session's.
fn idle_shell(located: &Located, pane: &Pane) -> Option<Seat> {
    let table = &located.scene.table;
    let front = table.get(table.get(pane.pid?)?.foreground)?.process;
    let is_free = !pane.input_off && (pane.tag.is_empty() || pane.tag == located.name());
    (is_free && is_interactive_shell(&front.argv())).then(|| seat_in(pane, Some(front)))
}

/// Where `start` is to put a session, unless that is where [`seat`] would. A shell is `taken` once.
pub fn wanted_seat(
    located: &Located,
    placing: &Placing,
    taken: &mut HashSet<PaneId>,
) -> Result<Option<Seat>> {
    let own = located.pane();
    let mut shell = |pane: &Rc<Pane>| idle_shell(located, pane).filter(|_| taken.insert(pane.id));
    Ok(match placing {
        Placing::Pane(id) => {
            let unknown = || {
                Failure::refusal(
                    format!("{id:.100} is no pane"),
                    "give an id such as %3; `tmux list-panes -a` lists them",
                )
            };
            let busy = || {
                Failure::refusal(
                    format!("{id} holds no idle shell, or is another agent's"),
                    "choose another pane",
                )
            };
            Some(shell(located.scene.pane(id).ok_or_else(unknown)?).ok_or_else(busy)?)
        }
        // A dead pane that is still tagged as its own is better than any other.
        _ if own.is_some_and(|pane| pane.pid.is_none()) => None,
        Placing::Apart => own.filter(|_| !located.life.is_unsettled()).and_then(shell),
        Placing::InPlace => {
            own.into_iter().chain(restored_pane(located)).find_map(shell).or_else(|| {
                let place = located.session.record.place.as_ref();
                let name = place.map(|place| &*place.window_name).filter(|name| !name.is_empty());
                let session = place
                    .map_or_else(|| located.session.tmux_target(), |place| place.session.clone());
                Some(Seat::Window {
                    session,
                    name: name.unwrap_or(located.name()).into(),
                    index: place.map(|place| place.window),
                })
            })
        }
    })
}

/// Where it ran, if that is free for it; otherwise a new tmux session.
pub(super) fn seat(observed: &Observed) -> Result<Seat, Skip> {
    let (session, scene, life) = (&observed.session, &observed.scene, &observed.life);
    if let Some(seat) = observed.wanted_seat.clone() {
        let is_busy =
            seat.shell().is_some_and(|shell| shell.stat().is_none_or(|stat| !stat.is_foreground()));
        return if is_busy { Err(Skip::Occupied) } else { Ok(seat) };
    } else if let Some(skip) = life.dispute() {
        return Err(skip.clone());
    } else if let Some((running, pane)) = life.occupant().zip(observed.pane()) {
        return Ok(seat_in(pane, running.job.shell));
    } else if let Some(pane) = observed.pane() {
        let occupant = pane.pid.and_then(|pid| scene.table.get(pid));
        let shell =
            life.shell().filter(|shell| is_interactive_shell(&shell.argv()) && shell.is_alive());
        let has_gone_on =
            |shell: Stat| !shell.is_foreground() && !life.stopping().iter().any(|it| it.is_alive());
        if scene.own_lineage().any(|stat| Some(stat.process) == shell) {
            return Err(Skip::RunsLoop { verb: "restart", name: session.quoted_name() });
        } else if shell.and_then(Process::stat).is_some_and(has_gone_on) {
            return Err(Skip::Occupied);
        } else if shell.is_some() || occupant.is_none_or(|it| life.stopping().contains(&it.process))
        {
            return Ok(seat_in(pane, shell));
        }
    }
    let target = session.tmux_target();
    let flaw = session.registration.as_ref().and_then(|registration| registration.flaw);
    match flaw.or(target.is_empty().then_some("it has no tmuxTarget")) {
        Some(flaw) => Err(Skip::InvalidRecord(flaw)),
        None if scene.panes.iter().any(|pane| pane.sessions.contains(&target)) => {
            Err(Skip::NameTaken(target))
        }
        None => Ok(Seat::New),
    }
}
