//! What a step writes down before it stops anything, and clears up afterwards.

use super::{queue::Roll, shell::silence};
use crate::{
    control::{
        Command, {self},
    },
    model::{Seat, Skip},
    observe::sources::spelled_out,
    plan::Step,
    process::Scope,
    store::record::Intent,
    tmux::{Pane, Tmux, panes::TAG, save_screen, set_pane_option},
};

pub const REMAIN: &str = "remain-on-exit";

pub fn refused(error: control::Error) -> Skip {
    match error {
        control::Error::Refused(why) if why.contains("pane") => Skip::NotRunning,
        error => Skip::Halted(error.to_string()),
    }
}

/// The command that turns a pane's option on. What it was before goes into `intent`.
pub async fn turn_on(
    tmux: &Tmux,
    pane: &Pane,
    option: &str,
    intent: &mut Intent,
) -> Result<Command, Skip> {
    let before = tmux.pane_option(pane.id, option).await.map_err(refused)?;
    intent.restore.entry(option.to_owned()).or_insert(before);
    Ok(set_pane_option(pane.id, option, Some("on")))
}

/// Stores the intent, and readies the pane to outlive its process. Nothing is stopped yet.
pub async fn mark(
    roll: &Roll<'_>,
    step: &mut Step<'_>,
    intent: &mut Intent,
    scope: &Scope,
) -> Result<(), Skip> {
    let (expected, name, mut commands) =
        (&step.observed.expected, step.observed.name(), Vec::new());
    if let Some(pane) = step.pane.as_ref().filter(|pane| step.seat.pane() == Some(pane.id)) {
        // Even where it is inherited: the pane may yet be moved to another window.
        commands.push(turn_on(roll.tmux, pane, REMAIN, intent).await?);
        commands.extend((pane.tag != name).then(|| set_pane_option(pane.id, TAG, Some(name))));
        if step.seat.shell().is_none() && !pane.scrolls_on_clear {
            commands.push(turn_on(roll.tmux, pane, "scroll-on-clear", intent).await?);
        }
    } else {
        // What an earlier roll changed was on a pane that it now leaves.
        intent.restore.clear();
    }
    if !scope.required.is_empty() {
        intent.stopping.clone_from(&scope.required);
    }
    *intent = Intent {
        source: expected
            .source
            .clone()
            .filter(|source| spelled_out(source, &expected.values).is_none()),
        shell: step.seat.shell(),
        muted: step.seat.shell().is_some(),
        fresh: step.is_fresh,
        mid_turn: step.mid_turn,
        failed: false,
        ..std::mem::take(intent)
    };
    (step.record.names, step.record.intent) = (expected.names_to_record(), Some(intent.clone()));
    if let Err(failure) = roll.cx.site.state.save(&step.record).await {
        return Err(Skip::Halted(roll.failure.get_or_init(|| failure).cause.clone()));
    }
    roll.tmux.run_all(commands).await.map_err(refused)?;
    roll.lookout().look_once_more(step).await?;
    match &step.seat {
        Seat::Shell { pane, shell, terminal, .. } => {
            silence(&roll.keyboards, *pane, *shell, terminal, step.observed.wanted_seat.is_some())
                .await
        }
        Seat::Pane { pane, .. } => {
            roll.tmux.run(save_screen(*pane)).await.map(drop).map_err(refused)
        }
        Seat::New | Seat::Window { .. } => Ok(()),
    }
}

/// Puts the pane back as it was. Gives what is still to be put back, if tmux did not answer.
pub async fn unmark(roll: &Roll<'_>, seat: &Seat, intent: &mut Intent) -> Option<Intent> {
    let pane = seat.pane()?;
    roll.keyboards.turn_on(pane).await;
    intent.muted = false;
    if roll.tmux.undo(pane, Some(intent)).await.is_ok() {
        intent.restore.clear();
    }
    (!intent.restore.is_empty()).then(|| intent.changes_to_pane())
}
