//! The tmux options in which the watcher shows drift.

use std::{collections::HashSet, rc::Rc};

use super::{attempts::Attempts, versions::Versions};
use crate::{
    control::PaneId,
    failure::Result,
    observe::{Fleet, Life, Observed},
    process::Process,
    site::Site,
    store::{Event, Role},
    tmux::{DRIFT, Pane, Tmux, clear_status, panes, set_pane_option, set_status},
};

/// The text of the status line, and the count of stale sessions, as last published.
#[derive(Default)]
pub struct Publisher {
    shown: Option<(String, usize)>,
    /// The agents whose limit has been logged.
    limited: HashSet<String>,
}

impl Publisher {
    pub async fn publish(
        &mut self,
        site: &Site,
        now: &Fleet,
        versions: &Versions,
        attempts: &Attempts,
    ) -> Result<()> {
        let Site { tmux, events, .. } = site;
        let count = |pick: &dyn Fn(&Observed) -> bool| {
            now.sessions().filter(|observed| pick(observed)).count()
        };
        let (stale, running) =
            (count(&|it| it.behind.is_stale()), count(&|observed| observed.running().is_some()));
        let down = count(&|observed| matches!(observed.life, Life::Failed(_)));
        let held_up = count(&|observed| {
            let version = observed.session.source.as_ref().and_then(|source| versions.get(source));
            attempts.is_halted(observed)
                || ((observed.behind.is_stale() || observed.life.is_unsettled())
                    && version.is_some_and(|version| version.halted))
        });
        let found = now.found().filter(|found| found.behind.is_stale()).count();
        let outdated = now.everyone().filter(|observed| observed.behind.is_outdated()).count();
        let limited = Vec::from_iter(now.everyone().filter_map(|it| Some((it, it.limit()?))));
        for (new, limit) in limited.iter().filter(|(it, _)| !self.limited.contains(it.name())) {
            site.log(Event::Limited { until: limit.until }, &new.session, &new.tmux_target());
        }
        self.limited = limited.iter().map(|(it, _)| it.name().to_owned()).collect();
        let asleep = count(&|it| it.is_asleep());
        let parts = [
            (!limited.is_empty()).then(|| format!("{} limited", limited.len())),
            (stale > 0).then(|| format!("{stale}/{running} stale")),
            (found > 0).then(|| format!("{found} unmanaged stale")),
            (outdated > 0).then(|| format!("{outdated} outdated")),
            (site.holder(Role::Refresh).is_some() && stale + outdated > 0)
                .then(|| "refreshing".to_owned()),
            (asleep > 0).then(|| format!("{asleep} asleep")),
            (down > 0).then(|| format!("{down} down")),
            (held_up > 0).then(|| "restarts halted".to_owned()),
            versions.has_broken().then(|| "source unusable".to_owned()),
        ];
        let text = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let stale_ones = now.sessions().filter(|observed| observed.behind.is_stale());
        mark_panes(
            tmux,
            &now.scene.panes,
            &stale_ones.filter_map(|observed| Some(observed.pane()?.id)).collect(),
        )
        .await;
        if self.shown.as_ref().is_none_or(|(shown, _)| *shown != text) {
            tmux.call_each([set_status(&text)]).await?;
        }
        if self.shown.replace((text, stale)).map_or(0, |(_, before)| before) != stale {
            events.log(Event::DriftChanged { stale, running }, None);
        }
        Ok(())
    }
}

async fn mark_panes(tmux: &Tmux, panes: &[Rc<Pane>], stale: &HashSet<PaneId>) {
    let wrong = panes.iter().filter(|pane| stale.contains(&pane.id) == pane.drift.is_empty());
    let set = |pane: &Rc<Pane>| {
        set_pane_option(pane.id, DRIFT, stale.contains(&pane.id).then_some("stale"))
    };
    // The next look sets what was missed.
    let _ = tmux.call_each(wrong.map(set)).await;
}

pub async fn take_back(tmux: &Tmux, server: Process) {
    if let Ok((Some(facts), panes)) = panes::list(tmux).await
        && facts.pid == server.pid
    {
        mark_panes(tmux, &panes, &HashSet::new()).await;
        let _ = tmux.call(clear_status()).await;
    }
}
