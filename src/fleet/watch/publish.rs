//! The tmux options in which the watcher shows drift.

use std::collections::HashSet;

use super::Watcher;
use crate::{
    control::Command,
    failure::Result,
    fleet::{
        panes::DRIFT,
        status::{Environments, Verdict},
        survey::{Seen, Survey},
        tmux::set_pane_option,
    },
    store::events::Event,
};

const STATUS: &str = "@loop-status";

impl Watcher<'_> {
    pub(super) async fn publish(
        &mut self,
        survey: &Survey,
        environments: &Environments,
    ) -> Result<()> {
        let Environments { stale, running, sessions, .. } = environments;
        let stale_ones = || {
            survey
                .sessions
                .iter()
                .zip(sessions)
                .filter(|(_, standing)| standing.verdict == Verdict::Stale)
                .map(|(seen, _)| seen)
        };
        let is_behind_halt = |seen: &Seen| {
            self.fleet
                .source_of(&seen.session)
                .and_then(|source| self.versions.get(source))
                .is_some_and(|version| version.halted)
        };
        let is_down = |seen: &&Seen| seen.session.record.intent.is_some();
        let has_failed = |seen: &&Seen| {
            seen.running().is_none()
                && seen.session.record.intent.as_ref().is_some_and(|intent| intent.failed)
        };
        let down = survey.sessions.iter().filter(has_failed).count();
        let parts = [
            (*stale > 0).then(|| format!("{stale}/{running} stale")),
            (down > 0).then(|| format!("{down} down")),
            stale_ones()
                .chain(survey.sessions.iter().filter(is_down))
                .any(is_behind_halt)
                .then(|| "roll halted".to_owned()),
            self.versions.has_broken().then(|| "source unusable".to_owned()),
        ];
        let text = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let marked: HashSet<_> = stale_ones().filter_map(|seen| Some(seen.pane()?.id)).collect();
        let wrong =
            survey.panes.iter().filter(|pane| marked.contains(&pane.id) == pane.drift.is_empty());
        self.set_options(wrong.map(|pane| {
            set_pane_option(pane.id, DRIFT, marked.contains(&pane.id).then_some("stale"))
        }))
        .await;
        if self.shown.as_ref().is_none_or(|(shown, _)| *shown != text) {
            self.link
                .run(self.fleet, Command::new("set-option").word("-g").word(STATUS).arg(&text))
                .await?;
        }
        if self.shown.replace((text, *stale)).map_or(0, |(_, before)| before) != *stale {
            self.fleet.events.log(Event::DriftChanged { stale: *stale, running: *running }, None);
        }
        Ok(())
    }

    /// A pane may close meanwhile; the next survey then sets what was skipped.
    async fn set_options(&self, commands: impl Iterator<Item = Command>) {
        let commands: Vec<_> = commands.collect();
        for line in
            commands.chunks(20).filter_map(|chunk| chunk.iter().cloned().reduce(Command::then))
        {
            let _ = self.link.run(self.fleet, line).await;
        }
    }

    pub(super) async fn unpublish(&mut self) {
        if let Ok(survey) = self.link.survey(self.fleet).await
            && survey.facts.as_ref().is_some_and(|facts| facts.pid == self.server)
        {
            let marked = survey.panes.iter().filter(|pane| !pane.drift.is_empty());
            self.set_options(marked.map(|pane| set_pane_option(pane.id, DRIFT, None))).await;
            let _ = self
                .link
                .run(self.fleet, Command::new("set-option").word("-gu").word(STATUS))
                .await;
        }
    }
}
