//! Adopting agents, keeping each record's conversation current, and clearing up after a killed roll.
//!
//! Each function gives false if another command has the lock, so that it must be tried again.

use super::Watch;
use crate::{
    failure::Result,
    observe::{Observation, Observed, Sources, observe, remember},
    roll::{Context, enrol},
    store::{State, locks::Role},
    tmux::undoing,
};

pub async fn adopt(watch: &Watch<'_>, now: &Observation, sources: &Sources) -> Result<bool> {
    // Until its source is read, nothing says which of its words may be stored.
    let is_ready = |new: &&Observed| new.is_new && new.session.source == new.expected.source;
    if !now.sessions.iter().any(|observed| is_ready(&observed)) {
        return Ok(true);
    }
    let (cx, Some(_lock)) = (watch.cx, watch.cx.site.try_lock(Role::Roll)?) else {
        return Ok(false);
    };
    // Another command may have adopted it since the look.
    let mut now = observe(cx.site, cx.settings).await?;
    watch.apply_flags(&mut now);
    now.compare(sources);
    remember::complete_new(cx.settings, &mut now);
    let new: Vec<_> = now.sessions.iter().filter(is_ready).collect();
    cx.site.state.claim()?;
    let enrolled = enrol(cx, &new).await;
    cx.site.tmux.let_go().await;
    enrolled?;
    Ok(true)
}

pub async fn keep_current(cx: Context<'_>, now: &Observation) -> bool {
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
            && cx.site.tmux.call(undo).await.is_err()
        {
            continue;
        }
        if let Err(failure) = state.claim().and(state.save(&record).await) {
            cx.progress.warn(failure.to_string());
        }
    }
    true
}
