//! `adopt`: takes on processes that were started by hand. It tags their panes, and no more.

use std::{collections::HashSet, rc::Rc};

use serde::Serialize;

use crate::{
    control::PaneId,
    failure::{Failure, Result},
    model::{Account, Options, Settings},
    observe::{
        Observation, Observed, Sources, WayBack,
        adoption::{Namer, as_session, share_source},
        observe, remember,
    },
    plan::Step,
    roll::{Context, enrol},
    store::record::{Keeper, check_session_name},
    tmux::Pane,
};

pub struct Adoption {
    /// Empty takes every known agent that is not yet managed.
    pub panes: Vec<String>,
    pub name: Option<String>,
    pub harness: Option<String>,
    /// Names whose value is to stay as each process has it.
    pub keep: Vec<String>,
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
    /// Those of `changes` that it would remove.
    pub removes: Vec<String>,
    /// What a restart would have to say, such as why it would skip this session.
    pub detail: String,
}

pub async fn adopt(cx: Context<'_>, adoption: &Adoption) -> Result<Vec<Adopted>> {
    let Context { site, settings, .. } = cx;
    settings.check_storable()?;
    let _lock = if cx.options.dry_run { None } else { Some(site.lock().await?) };
    let mut now = observe(site, settings).await?;
    cx.progress.warn_all(&now.warnings);
    let mut chosen = if adoption.panes.is_empty() {
        all(cx, &mut now)
    } else {
        named(settings, &now, adoption)?
    };
    if let Some(name) = &adoption.name {
        rename(&now, &mut chosen, name)?;
    }
    for observed in &mut chosen {
        observed
            .session
            .record
            .kept
            .extend(adoption.keep.iter().map(|name| (name.clone(), Keeper::Hand)));
    }
    // Each takes the place of the session that had its name or its pane.
    let is_replaced = |old: &mut Observed| {
        chosen.iter().any(|new| {
            new.name() == old.name()
                || new.pane().zip(old.pane()).is_some_and(|(new, old)| new.id == old.id)
        })
    };
    let replaced: Vec<_> = now.sessions.extract_if(.., is_replaced).collect();
    now.sessions.extend(chosen);
    let mut sources = Sources::default();
    for observed in now.sessions.iter().filter(|observed| observed.is_new) {
        site.state.check_replaceable(observed.name())?;
        sources.read_for_record(observed.session.source.as_ref()).await?;
    }
    sources.follow_direnv(settings, now.sessions.iter().filter(|observed| observed.is_new)).await;
    cx.progress.warn_all(&sources.warnings());
    now.compare(&sources);
    remember::complete_new(settings, &mut now);
    let new: Vec<_> = now.sessions.iter().filter(|observed| observed.is_new).collect();
    if new.iter().any(|observed| observed.session.source.is_none()) {
        cx.progress.warn("no source of values is configured, so no drift can be seen; adopt again with --env-file or --env-command".into());
    }
    if !cx.options.dry_run && !new.is_empty() {
        site.state.claim()?;
        enrol(cx, &new).await?;
        for (old, pane) in replaced.iter().filter_map(|old| Some((old, old.pane()?.id))) {
            let Some(heir) = now.get(&pane.to_string()) else { continue };
            if heir.session.intent().is_none() {
                site.tmux.undo(pane, old.session.intent()).await?;
            }
            if old.name() != heir.name() {
                site.state.hand_on(old.name(), heir.name())?;
            }
        }
    }
    Ok(new.iter().filter_map(|observed| describe(cx, &now, observed)).collect())
}

/// The found agents. The sessions that have no source get the one that a flag gives.
fn all(cx: Context, now: &mut Observation) -> Vec<Observed> {
    let settings = cx.settings;
    let mut found = std::mem::take(&mut now.found);
    let is_bare = |observed: &&mut Observed| {
        observed.session.own_source.is_none() && observed.session.registration.is_none()
    };
    if let Some(given) = &settings.given_source {
        let has_other =
            |observed: &&Observed| observed.session.own_source.iter().any(|own| own != given);
        let apart: Vec<_> = now.sessions.iter().filter(has_other).map(Observed::name).collect();
        if !apart.is_empty() {
            cx.progress.warn(format!(
                "these keep the source that they have: {}; to change it, name them in place of --all",
                apart.join(", ")
            ));
        }
        now.sessions
            .iter_mut()
            .filter(is_bare)
            .for_each(|observed| share_source(settings, observed, given));
    } else if !now.sessions.iter().all(|observed| observed.session.follows_default()) {
        // A source that was chosen for one session is not recorded for others unasked.
        for observed in &mut found {
            let pane = observed.pane().cloned();
            let own = pane.and_then(|pane| {
                as_session(settings, now, &pane, None, |_| observed.name().into()).ok()
            });
            observed.session = own.map_or_else(|| observed.session.clone(), |own| own.session);
        }
    }
    found
}

fn rename(now: &Observation, chosen: &mut [Observed], name: &String) -> Result<()> {
    check_session_name(name)?;
    match chosen {
        [one] if one.name() != name && now.sessions.iter().any(|other| other.name() == name) => {
            Err(Failure::refusal(
                format!("a session is already called {name}"),
                format!("choose another name, or run `loop forget {name}`"),
            ))
        }
        [] | [_] => {
            chosen.iter_mut().for_each(|one| one.session.record.name.clone_from(name));
            Ok(())
        }
        _ => Err(Failure::refusal("--name can name only one pane", "adopt them one at a time")),
    }
}

fn named(settings: &Settings, now: &Observation, adoption: &Adoption) -> Result<Vec<Observed>> {
    let pane = |name: &String| {
        let by_id = now.panes.iter().find(|pane| name.parse() == Ok(pane.id));
        let in_session: Vec<_> =
            now.panes.iter().filter(|pane| pane.sessions.contains(name)).collect();
        let found = by_id
            .or_else(|| {
                now.get(name)
                    .or_else(|| now.found.iter().find(|found| found.answers_to(name)))?
                    .pane()
            })
            .or((in_session.len() == 1).then(|| in_session[0]));
        found.cloned().ok_or_else(|| {
            Failure::refusal(
                format!("{name:.100} does not name one pane"),
                "give a pane id such as %3; `tmux list-panes -a` lists them",
            )
        })
    };
    let (mut panes, mut unique) =
        (adoption.panes.iter().map(pane).collect::<Result<Vec<_>>>()?, HashSet::new());
    panes.retain(|pane| unique.insert(pane.id));
    let mut namer = Namer::new(now, &panes);
    let session = |pane: &Rc<Pane>| {
        as_session(settings, now, pane, adoption.harness.as_ref(), |running| namer.name(running))
    };
    panes.iter().map(session).collect()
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
    let (changes, adds): (Vec<_>, _) = stale
        .into_iter()
        .partition(|name| observed.held().is_some_and(|held| held.get(name).is_some()));
    let is_undeclared = |name: &&String| observed.expected.values.get(name).is_none();
    let removes = changes.iter().filter(is_undeclared).cloned().collect();
    Some(Adopted {
        name: observed.name().to_owned(),
        tmux_target: observed.tmux_target(),
        pane: running.pane.id,
        pid: running.main.pid(),
        harness: observed.session.record.harness.clone(),
        adds,
        changes,
        removes,
        detail,
    })
}
