//! Bringing records and panes in line with what a look found. Every command that writes does this:
//! it adopts, follows conversations, clears up after a killed roll, and notes who has quit.

use crate::{
    control::Command,
    failure::Result,
    model::{Outcome, Row, Settings},
    observe::{Fleet, Life, Observed, remember},
    roll::tools::Context,
    site::Site,
    store::{Event, Record},
    tmux::{TAG, set_pane_option, undoing},
};

/// An agent that ends with less than this to go before its server does was part of a shutdown.
const QUIT_SECONDS: &str = "10";

/// Whether a roll of it has come to an end, and nobody has cleared up.
fn has_ended_roll(observed: &Observed) -> bool {
    let is_settled = matches!(
        observed.life,
        Life::Running(_) | Life::Asleep(_) | Life::Restarting(..) | Life::Failed(_)
    );
    observed.session.record.intent.is_some() && is_settled && !observed.is_owed()
}

/// The record as it is to be stored, if that is not as it is.
fn update(settings: &Settings, observed: &Observed) -> Option<Record> {
    let (stored, has_ended) = (&observed.session.record, has_ended_roll(observed));
    let may_move = !observed.is_new() && (has_ended || stored.intent.is_none());
    let moved = may_move.then(|| remember::moved_on(settings, observed)).flatten();
    let record = moved
        .or_else(|| remember::asleep(observed).filter(|_| may_move))
        .or_else(|| (observed.is_new() || has_ended).then(|| stored.clone()))?;
    Some(Record { intent: record.intent.clone().filter(|_| !has_ended), ..record })
}

fn retag(observed: &Observed) -> Option<Command> {
    let is_ours = observed.running().is_some() && observed.session.registration.is_none();
    let pane = observed.pane().filter(|pane| is_ours && pane.tag != observed.name())?;
    Some(set_pane_option(pane.id, TAG, Some(observed.name())))
}

pub fn has_new_values(fleet: &Fleet) -> bool {
    fleet.retired.is_changed && fleet.stored_values.is_ok() && fleet.sessions().next().is_some()
}

pub fn is_due(settings: &Settings, observed: &Observed) -> bool {
    retag(observed).is_some() || update(settings, observed).is_some()
}

/// The caller holds the lock, and sees to the `spared` sessions itself.
pub async fn upkeep(
    cx: Context<'_>,
    fleet: &Fleet,
    is_spared: impl Fn(&Observed) -> bool,
) -> Result<()> {
    let (site, sessions) = (cx.site, fleet.sessions().filter(|it| !is_spared(it)));
    if fleet.sessions().any(|it| it.is_new() || it.session.record.process.is_some()) {
        site.state.claim()?;
    }
    if has_new_values(fleet) {
        site.state.save_known_values(&fleet.retired.known)?;
    }
    sessions
        .clone()
        .filter(|it| it.is_new())
        .try_for_each(|it| site.state.check_replaceable(it.name()))?;
    for observed in sessions.clone() {
        let Some(record) = update(cx.settings, observed) else { continue };
        if has_ended_roll(observed) {
            cx.progress.warn_all(observed.loss_in_killed_roll().as_slice());
            site.tmux.call_each(undo(observed)).await?;
        }
        site.state.save(&record).await?;
        observed.former_name.iter().try_for_each(|old| site.state.hand_on(old, &record.name))?;
        if observed.is_new() {
            site.log(Event::Adopted, &observed.session, &observed.tmux_target());
        }
    }
    if sessions.clone().any(has_ended_roll) {
        let _ = site.tmux.discard_abandoned_buffers().await;
    }
    // A record finds its pane by the process too, so a kill before this leaves no harm.
    site.tmux.call_each(sessions.filter_map(retag)).await?;
    note_quits(site, fleet).await;
    Ok(())
}

/// Has tmux itself note each agent that has just ended as quit, should it outlive that for a while.
pub async fn note_quits(site: &Site, fleet: &Fleet) {
    let ended = fleet
        .sessions()
        .filter(|it| matches!(it.life, Life::Quit) && it.session.registration.is_none());
    let unnoted = ended.map(|it| &it.session.record).filter(|record| !site.state.has_quit(record));
    let later =
        |script| Command::new("run-shell").word("-b").word("-d").word(QUIT_SECONDS).literal(script);
    // Without the note it counts as lost after a reboot, which loses nothing.
    let _ =
        site.tmux.call_each(unnoted.filter_map(|it| site.state.quit_script(it)).map(later)).await;
}

/// A sleeper needs no restart: it will wake on what its record says.
pub async fn switch_sleeper(cx: Context<'_>, observed: &Observed) -> Result<Row> {
    let mut record = observed.session.record.clone();
    remember::switch(&mut record, observed);
    if !cx.options.dry_run {
        cx.site.state.save(&record).await?;
    }
    Ok(observed.row(Outcome::Asleep))
}

fn undo(observed: &Observed) -> Option<Command> {
    undoing(observed.pane()?.id, observed.session.record.intent.as_ref()?)
}

/// Leaves a session's pane as it was before the adoption, and drops its record.
pub async fn release(site: &Site, observed: &Observed) -> Result<()> {
    let untag = observed.pane().map(|pane| set_pane_option(pane.id, TAG, None));
    site.tmux.call_each(undo(observed).into_iter().chain(untag)).await?;
    site.state.forget(observed.name())?;
    site.log(Event::Forgotten, &observed.session, &observed.tmux_target());
    Ok(())
}
