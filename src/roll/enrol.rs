//! Recording sessions that are adopted, and dropping those that are forgotten.

use super::Context;
use crate::{
    failure::Result,
    observe::Observed,
    store::events::Event,
    tmux::{Tmux, panes::TAG, set_pane_option},
};

/// Tags each session's pane, and stores its record. `tmux` is `None` where no server is running.
pub async fn enrol(cx: Context<'_>, sessions: &[&Observed], tmux: Option<&Tmux>) -> Result<()> {
    for observed in sessions {
        cx.site.state.check_replaceable(observed.name())?;
        // A tag without a record is only noticed, so the tag goes first.
        if let Some((pane, tmux)) = observed.pane().zip(tmux) {
            tmux.run(set_pane_option(pane.id, TAG, Some(observed.name()))).await?;
        }
        cx.site.state.save(&observed.session.record).await?;
        cx.site.log(Event::Adopted, &observed.session, &observed.tmux_target());
    }
    Ok(())
}

/// Leaves the session's pane as it was before the adoption, and drops its record.
pub async fn release(cx: Context<'_>, observed: &Observed, tmux: Option<&Tmux>) -> Result<()> {
    if let Some((pane, tmux)) = observed.pane().zip(tmux) {
        tmux.undo(pane.id, observed.session.intent()).await?;
        tmux.run(set_pane_option(pane.id, TAG, None)).await?;
    }
    cx.site.state.forget(observed.name())?;
    cx.site.log(Event::Forgotten, &observed.session, &observed.tmux_target());
    Ok(())
}
