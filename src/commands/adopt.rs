//! `adopt`: takes on processes that were started by hand. It tags their panes, and no more.

use std::{collections::HashSet, rc::Rc};

use serde::Serialize;

use crate::{
    control::PaneId,
    failure::{Failure, Result},
    model::{Account, Options},
    observe::{
        Observation, Observed, Sources, WayBack,
        adoption::{Namer, as_session},
        observe,
    },
    plan::Step,
    roll::{Context, enrol},
    store::record::check_session_name,
    tmux::Pane,
};

pub struct Adoption {
    /// Empty takes every known agent that is not yet managed.
    pub panes: Vec<String>,
    pub name: Option<String>,
    pub harness: Option<String>,
}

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
    /// What a restart would have to say, such as why it would skip this session.
    pub detail: String,
}

pub async fn adopt(cx: Context<'_>, adoption: &Adoption) -> Result<Vec<Adopted>> {
    let Context { site, settings, .. } = cx;
    let _lock = if cx.options.dry_run { None } else { Some(site.lock().await?) };
    let now = observe(site, settings).await?;
    cx.progress.warn_all(&now.warnings);
    let panes = panes(cx, adoption, &now)?;
    let (mut namer, mut sources, mut sessions) =
        (Namer::new(&now, &panes), Sources::default(), Vec::new());
    for pane in &panes {
        let mut observed =
            as_session(settings, &now, pane, adoption.harness.as_ref(), |running| {
                namer.name(running)
            })?;
        if let Some(name) = adoption.name.as_ref().filter(|name| *name != observed.name()) {
            check_session_name(name)?;
            if now.sessions.iter().any(|other| other.name() == name) {
                let cure = format!("choose another name, or run `loop stop {name} --forget`");
                return Err(Failure::refusal(format!("a session is already called {name}"), cure));
            }
            observed.session.record.name.clone_from(name);
        }
        site.state.check_replaceable(observed.name())?;
        sources.read_for_record(observed.session.source.as_ref()).await?;
        observed.compare(&sources, &[]);
        sessions.push(observed);
    }
    cx.progress.warn_all(&sources.warnings());
    if sessions.iter().any(|observed| observed.session.own_source.is_none()) {
        cx.progress.warn("no source of values is configured, so no drift can be seen; adopt the pane again with --env-file or --env-command".into());
    }
    if let Some(facts) = now.facts.as_ref().filter(|_| !cx.options.dry_run && !sessions.is_empty())
    {
        site.tmux.connected(facts, async |tmux| enrol(cx, &now, &sessions, tmux).await).await??;
    }
    Ok(sessions.iter().filter_map(|observed| describe(cx, &now, observed)).collect())
}

fn panes(cx: Context, adoption: &Adoption, now: &Observation) -> Result<Vec<Rc<Pane>>> {
    let named = |name: &String| {
        let by_id = now.panes.iter().find(|pane| name.parse() == Ok(pane.id));
        let in_session: Vec<_> =
            now.panes.iter().filter(|pane| pane.sessions.contains(name)).collect();
        let found = by_id
            .or_else(|| now.get(name)?.pane())
            .or((in_session.len() == 1).then(|| in_session[0]));
        found.cloned().ok_or_else(|| {
            Failure::refusal(
                format!("{name:.100} does not name one pane"),
                "give a pane id such as %3; `tmux list-panes -a` lists them",
            )
        })
    };
    let mut panes = match &adoption.panes[..] {
        [] => now.unmanaged(cx.settings).into_iter().map(|(pane, ..)| Rc::clone(pane)).collect(),
        names => names.iter().map(named).collect::<Result<Vec<_>>>()?,
    };
    let mut unique = HashSet::new();
    panes.retain(|pane| unique.insert(pane.id));
    if adoption.name.is_some() && panes.len() > 1 {
        return Err(Failure::refusal("--name can name only one pane", "adopt them one at a time"));
    }
    Ok(panes)
}

/// What a restart would do.
fn describe(cx: Context, now: &Observation, observed: &Observed) -> Option<Adopted> {
    let running = observed.running()?;
    let way = WayBack::read(cx.settings, now, observed, None);
    let detail = match way.and_then(|way| Step::new(observed, way, &Options::default())) {
        Ok(step) => Account {
            notes: step.launch.typed_right().into_iter().chain(step.notes).collect(),
            ..Account::default()
        }
        .detail(),
        Err(skip) => format!("a restart would skip it for now: {skip}"),
    };
    let stale = observed.held().map(|held| observed.expected.stale(held)).unwrap_or_default();
    let (changes, adds) = stale
        .into_iter()
        .partition(|name| observed.held().is_some_and(|held| held.get(name).is_some()));
    Some(Adopted {
        name: observed.name().to_owned(),
        tmux_target: observed.tmux_target(),
        pane: running.pane.id,
        pid: running.main.pid(),
        harness: observed.session.record.harness.clone(),
        adds,
        changes,
        detail,
    })
}
