//! The tmux options in which the watcher shows drift.

use std::collections::HashSet;

use super::{upgrades::Upgrades, versions::Versions};
use crate::{
    control::Command,
    failure::Result,
    observe::{Observation, Observed, observe},
    process::Process,
    roll::Context,
    store::events::{Event, Events},
    tmux::{Tmux, panes::DRIFT, set_pane_option},
};

const STATUS: &str = "@loop-status";

/// The text of the status line, and the count of stale sessions, as last published.
#[derive(Default)]
pub struct Publisher(Option<(String, usize)>);

impl Publisher {
    pub async fn publish(
        &mut self,
        tmux: &Tmux,
        events: &Events,
        now: &Observation,
        versions: &Versions,
        upgrades: &Upgrades,
    ) -> Result<()> {
        let count = |pick: &dyn Fn(&Observed) -> bool| {
            now.sessions.iter().filter(|observed| pick(observed)).count()
        };
        let (stale, running) =
            (count(&Observed::is_stale), count(&|observed| observed.running().is_some()));
        let down = count(&|observed| {
            observed.running().is_none()
                && observed.session.intent().is_some_and(|intent| intent.failed)
        });
        let held_up = count(&|observed| {
            let version = observed.session.source.as_ref().and_then(|source| versions.get(source));
            upgrades.is_halted(observed)
                || ((observed.is_stale() || observed.session.intent().is_some())
                    && version.is_some_and(|version| version.halted))
        });
        let found = now.found.iter().filter(|found| found.is_stale()).count();
        let outdated = now.everyone().filter(|observed| observed.is_outdated()).count();
        let parts = [
            (stale > 0).then(|| format!("{stale}/{running} stale")),
            (found > 0).then(|| format!("{found} unmanaged stale")),
            (outdated > 0).then(|| format!("{outdated} outdated")),
            (down > 0).then(|| format!("{down} down")),
            (held_up > 0).then(|| "roll halted".to_owned()),
            versions.has_broken().then(|| "source unusable".to_owned()),
        ];
        let text = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let stale_ones = now.sessions.iter().filter(|observed| observed.is_stale());
        mark_panes(
            tmux,
            now,
            &stale_ones.filter_map(|observed| Some(observed.pane()?.id)).collect(),
        )
        .await;
        if self.0.as_ref().is_none_or(|(shown, _)| *shown != text) {
            tmux.call(Command::new("set-option").word("-g").word(STATUS).arg(&text)).await?;
        }
        if self.0.replace((text, stale)).map_or(0, |(_, before)| before) != stale {
            events.log(Event::DriftChanged { stale, running }, None);
        }
        Ok(())
    }
}

/// A pane may close meanwhile; the next look then sets what was skipped.
async fn mark_panes(tmux: &Tmux, now: &Observation, stale: &HashSet<crate::control::PaneId>) {
    let wrong = now.panes.iter().filter(|pane| stale.contains(&pane.id) == pane.drift.is_empty());
    let commands: Vec<_> = wrong
        .map(|pane| set_pane_option(pane.id, DRIFT, stale.contains(&pane.id).then_some("stale")))
        .collect();
    for line in commands.chunks(20).filter_map(|chunk| chunk.iter().cloned().reduce(Command::then))
    {
        let _ = tmux.call(line).await;
    }
}

pub async fn take_back(cx: Context<'_>, server: Process) {
    let tmux = &cx.site.tmux;
    if let Ok(now) = observe(cx.site, cx.settings).await
        && now.server == Some(server)
    {
        mark_panes(tmux, &now, &HashSet::new()).await;
        let _ = tmux.call(Command::new("set-option").word("-gu").word(STATUS)).await;
    }
}
