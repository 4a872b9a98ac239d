//! tmux's own copies of declared names, where they differ from every source.

use std::collections::HashSet;

use super::findings::{Findings, Level};
use crate::{
    failure::Result,
    observe::Fleet,
    site::Site,
    tmux::environments::{
        Inherited, {self},
    },
};

pub(super) async fn check(
    findings: &mut Findings,
    site: &Site,
    fleet: &Fleet,
    fix: bool,
) -> Result<()> {
    if fleet.facts.is_none() {
        return Ok(());
    } else if fleet.sources().failures().next().is_some() {
        // What looks retired may be the current value of a source that cannot be read.
        findings.note(
            "server-environment",
            "tmux's own environments were not checked",
            "run this again once every source can be read",
        );
        return Ok(());
    }
    let mut found = environments::read(&site.tmux, &fleet.scene.panes).await?;
    found.retain(|it| fleet.is_unlike_sources(it) || fleet.is_retired(it));
    // Another value in a tmux session that is not ours may be its owner's only copy.
    let ours: HashSet<_> =
        fleet.sessions().filter_map(|observed| Some(observed.pane()?.session())).collect();
    let is_global =
        |it: &Inherited| found.iter().any(|own| own.session.is_none() && own.shown == it.shown);
    let is_removable = |it: &&Inherited| {
        is_global(it) || it.session.iter().any(|(name, _)| ours.contains(&**name))
    };
    if fix {
        site.tmux.call_each(found.iter().filter(is_removable).map(Inherited::removal)).await?;
    }
    for it @ Inherited { name, .. } in &found {
        let (level, cure) = match (is_removable(&it), fix) {
            (true, true) => (Level::Fixed, "removed it there".into()),
            (true, false) => (Level::Problem, "remove it with `loop doctor --fix`".into()),
            (false, _) => (
                Level::Problem,
                format!(
                    "unless that is meant, run `tmux set-environment -u {name}` in that session"
                ),
            ),
        };
        findings.add(
            "server-environment",
            level,
            format!("{} holds a retired value of {name}, which new panes inherit", it.place()),
            cure,
        );
    }
    Ok(())
}
