//! Recording sessions that are adopted.

use std::collections::HashMap;

use super::Context;
use crate::{
    failure::Result,
    observe::{Observation, Observed, remember},
    store::{events::Event, record::Record},
    tmux::{Tmux, panes::TAG, set_pane_option},
};

/// Tags each session's pane, and stores its record.
pub async fn enrol(
    cx: Context<'_>,
    now: &Observation,
    sessions: &[Observed],
    tmux: &Tmux,
) -> Result<()> {
    let state = &cx.site.state;
    state.claim()?;
    let before: HashMap<_, _> =
        now.sessions.iter().filter_map(|old| Some((old.pane()?.id, old))).collect();
    for (observed, pane) in
        sessions.iter().filter_map(|observed| Some((observed, observed.pane()?)))
    {
        let old = before.get(&pane.id);
        // A tag without a record is only noticed, so the tag goes first.
        tmux.run(set_pane_option(pane.id, TAG, Some(observed.name()))).await?;
        if observed.session.intent().is_none() {
            tmux.undo(pane.id, old.and_then(|old| old.session.intent())).await?;
        }
        let record = remember::record(
            cx.settings,
            now,
            observed,
            observed.conversation(now).and_then(Result::ok),
        );
        state.save(&Record { names: observed.expected.names_to_record(), ..record }).await?;
        if let Some(old) = old.filter(|old| old.name() != observed.name()) {
            state.hand_on(old.name(), observed.name())?;
        }
        cx.site.log(Event::Adopted, &observed.session, pane.session());
    }
    Ok(())
}
