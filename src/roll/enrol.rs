//! Recording sessions that are adopted, and dropping those that are forgotten.

use super::Context;
use crate::{
    failure::Result,
    observe::Observed,
    store::events::Event,
    tmux::{panes::TAG, set_pane_option},
};

/// Stores each session's record, and tags its pane.
pub async fn enrol(cx: Context<'_>, sessions: &[&Observed]) -> Result<()> {
    for observed in sessions {
        cx.site.state.check_replaceable(observed.name())?;
        // A record finds its pane by the process too, so a kill between these two leaves no harm.
        cx.site.state.save(&observed.session.record).await?;
        cx.site.log(Event::Adopted, &observed.session, &observed.tmux_target());
        if let Some(pane) = observed.pane() {
            cx.site.tmux.run(set_pane_option(pane.id, TAG, Some(observed.name()))).await?;
        }
    }
    Ok(())
}

/// Leaves the session's pane as it was before the adoption, and drops its record.
pub async fn release(cx: Context<'_>, observed: &Observed) -> Result<()> {
    let tmux = &cx.site.tmux;
    if let Some(pane) = observed.pane() {
        tmux.undo(pane.id, observed.session.intent()).await?;
        tmux.run(set_pane_option(pane.id, TAG, None)).await?;
    }
    cx.site.state.forget(observed.name())?;
    cx.site.log(Event::Forgotten, &observed.session, &observed.tmux_target());
    Ok(())
}
