//! `adopt`: takes on processes that were started by hand. It tags their panes, and no more.

use serde::Serialize;

use crate::{
    control::PaneId,
    failure::Result,
    model::{Account, Admission, Adoption, FlagUse, Pick, Reading, Request},
    observe::{Observed, WayBack},
    plan::Step,
    roll::{Context, step::upkeep::upkeep},
};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Adopted {
    #[serde(rename = "ref")]
    pub name: String,
    pub tmux_target: String,
    pub pane: PaneId,
    pub pid: i32,
    pub harness: String,
    /// The names that a restart would add, and those that it would change or remove.
    pub adds: Vec<String>,
    pub changes: Vec<String>,
    /// Those of `changes` that it would remove.
    pub removes: Vec<String>,
    /// What a restart would have to say, such as why it would skip this session.
    pub detail: String,
}

pub async fn adopt(cx: Context<'_>, pick: Pick, adoption: Adoption) -> Result<Vec<Adopted>> {
    let (admission, flag) = (Admission::Adopt(adoption), FlagUse::Given);
    let request =
        Request { pick, admission, flag, reading: Reading::Joining, ..Request::default() };
    let _lock = cx.lock().await?;
    let fleet = cx.look(&request).await?;
    let new = fleet.sessions().filter(|observed| observed.is_new());
    if new.clone().next().is_some() {
        fleet.require_some(new.clone(), &request.pick)?;
    }
    cx.progress.warn_all(fleet.apart_from(cx.settings.given_source.as_ref()).as_slice());
    if new.clone().any(|observed| observed.session.source.is_none()) {
        cx.progress.warn("no source of values is configured, so no drift can be seen; adopt again with --env-file or --env-command".into());
    }
    if !cx.options.dry_run {
        upkeep(cx, &fleet, |_| false).await?;
    }
    Ok(new.filter_map(|observed| describe(cx, observed)).collect())
}

/// What a restart would do.
fn describe(cx: Context, observed: &Observed) -> Option<Adopted> {
    let running = observed.running()?;
    let way = WayBack::read(cx.settings, observed, None);
    let detail = match Step::new(observed, way, cx.options) {
        Ok(step) => Account {
            notes: step.launch.typed_right().into_iter().chain(step.notes).collect(),
            ..Account::default()
        }
        .detail(),
        Err(skip) => format!("a restart would skip it for now: {skip}"),
    };
    let stale = observed.held().map(|held| observed.expected.stale(held)).unwrap_or_default();
    let (changes, adds): (Vec<_>, _) = stale
        .into_iter()
        .partition(|name| observed.held().is_some_and(|held| held.get(name).is_some()));
    let is_undeclared = |name: &&String| observed.expected.values.get(name).is_none();
    let removes = changes.iter().filter(is_undeclared).cloned().collect();
    Some(Adopted {
        name: observed.name().to_owned(),
        tmux_target: observed.tmux_target(),
        pane: observed.pane()?.id,
        pid: running.main.pid(),
        harness: observed.session.record.harness.clone(),
        adds,
        changes,
        removes,
        detail,
    })
}
