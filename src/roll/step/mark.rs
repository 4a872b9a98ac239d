//! What a step writes down before it stops anything, and clears up afterwards.

use super::shell::silence;
use crate::{
    control::{
        PaneId, {self},
    },
    model::{Seat, Skip},
    observe::{remember, spelled_out},
    plan::Step,
    process::Scope,
    roll::tools::Tools,
    store::{Intent, Record},
    tmux::{TAG, save_screen, set_pane_option},
};

pub const REMAIN: &str = "remain-on-exit";

pub fn refused(error: control::Error) -> Skip {
    match error {
        control::Error::Refused(why) if why.contains("pane") => Skip::NotRunning,
        error => Skip::Halted(error.to_string()),
    }
}

/// Stores `record` with `intent`, and then turns these options of a pane on. What they were before
/// goes into the intent, so that however this ends the pane can be put right.
pub async fn store_and_hold(
    tools: &Tools<'_>,
    record: &mut Record,
    intent: &mut Intent,
    options: &[(PaneId, &str)],
) -> Result<(), Skip> {
    for &(pane, option) in options {
        let before = tools.tmux.pane_option(pane, option).await.map_err(refused)?;
        intent.restore.entry(option.to_owned()).or_insert(before);
    }
    record.intent = Some(intent.clone());
    if let Err(failure) = tools.cx.site.state.save(record).await {
        return Err(Skip::Halted(tools.failure.get_or_init(|| failure).cause.clone()));
    }
    let tag = options.first().map(|(pane, _)| set_pane_option(pane, TAG, Some(&record.name)));
    let commands = options.iter().map(|(pane, option)| set_pane_option(pane, option, Some("on")));
    tools.tmux.run_all(commands.chain(tag)).await.map_err(refused)
}

/// Stores the intent, and readies the pane to outlive its process. Nothing is stopped yet.
pub async fn mark(
    tools: &Tools<'_>,
    step: &mut Step<'_>,
    intent: &mut Intent,
    scope: &Scope,
) -> Result<(), Skip> {
    let (expected, mut options) = (&step.observed.expected, Vec::new());
    let own = step.observed.pane().filter(|pane| step.seat.pane() != Some(pane.id));
    if let Some(pane) = own {
        // It moves out of the pane that it was adopted in.
        tools.tmux.undo(pane.id, Some(&std::mem::take(intent))).await.map_err(refused)?;
        let _ = tools.tmux.run(set_pane_option(pane.id, TAG, None)).await;
    }
    if let Some(pane) = step.pane.as_ref().filter(|pane| step.seat.pane() == Some(pane.id)) {
        // Even where it is inherited: the pane may yet be moved to another window.
        options.push((pane.id, REMAIN));
        options.extend(
            (step.seat.shell().is_none() && !pane.scrolls_on_clear)
                .then_some((pane.id, "scroll-on-clear")),
        );
    } else {
        intent.restore.clear();
    }
    if !scope.required.is_empty() {
        intent.stopping.clone_from(&scope.required);
    }
    *intent = Intent {
        source: expected
            .source()
            .filter(|source| spelled_out(source, &expected.values).is_none())
            .cloned(),
        shell: step.seat.shell(),
        muted: step.seat.shell().is_some(),
        fresh: step.is_fresh,
        mid_turn: step.mid_turn,
        failed: false,
        ..std::mem::take(intent)
    };
    step.record.names = expected.names_to_record();
    // The run that finishes a killed switch must leave it in force.
    if step.observed.session.switch.is_some() {
        remember::switch(&mut step.record, step.observed);
    }
    store_and_hold(tools, &mut step.record, intent, &options).await?;
    tools.look_once_more(step).await?;
    match &step.seat {
        Seat::Shell { pane, shell, terminal, .. } => {
            silence(&tools.keyboards, *pane, *shell, terminal, step.observed.wanted_seat.is_some())
                .await
        }
        Seat::Pane { pane, .. } => {
            tools.tmux.run(save_screen(*pane)).await.map(drop).map_err(refused)
        }
        Seat::New | Seat::Window { .. } => Ok(()),
    }
}

/// Puts the pane back as it was. Gives what is still to be put back, if tmux did not answer.
pub async fn unmark(tools: &Tools<'_>, seat: &Seat, intent: &mut Intent) -> Option<Intent> {
    let pane = seat.pane()?;
    tools.keyboards.turn_on(pane).await;
    intent.muted = false;
    if tools.tmux.undo(pane, Some(intent)).await.is_ok() {
        intent.restore.clear();
    }
    (!intent.restore.is_empty()).then(|| intent.changes_to_pane())
}
