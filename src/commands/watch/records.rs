//! Keeping each record's conversation current, and clearing up after a roll that was killed.

use super::link::Link;
use crate::{
    observe::{Observation, remember},
    roll::Context,
    store::{State, locks::Role},
    tmux::undoing,
};

/// Gives false if another command has the lock, so that this must be tried again.
pub async fn keep_current(cx: Context<'_>, link: &Link<'_>, now: &Observation) -> bool {
    let state = &cx.site.state;
    for observed in &now.sessions {
        let Some(record) = remember::moved_on(cx.settings, now, observed) else { continue };
        let Ok(Some(_lock)) = cx.site.try_lock(Role::Roll) else { return false };
        // Another command may have changed it since the look.
        if State::read(&state.record_path(&record.name)).as_ref() != Ok(&observed.session.record) {
            continue;
        }
        let undo = observed
            .pane()
            .zip(observed.session.intent())
            .and_then(|(pane, intent)| undoing(pane.id, intent));
        if let Some(undo) = undo
            && link.run(undo).await.is_err()
        {
            continue;
        }
        if let Err(failure) = state.claim().and(state.save(&record).await) {
            cx.progress.warn(failure.to_string());
        }
    }
    true
}
