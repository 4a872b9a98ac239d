//! Making a session of what runs in a pane.

use std::{
    collections::{BTreeSet, HashSet},
    rc::Rc,
};

use super::{
    Observation, Observed, Running,
    locate::{Job, agent_in},
    sessions,
};
use crate::{
    argv::{CommandLine, is_interactive_shell},
    env::Source,
    failure::{Failure, Result},
    harness::COMMAND,
    model::{Session, Settings, Skip},
    store::{
        ClearedCommand, Secrets,
        record::{Origin, Record, is_name_character},
    },
    tmux::Pane,
};

/// Known agents in panes that no session runs in, or is to come back to.
pub(super) fn find(settings: &Settings, now: &Observation) -> Vec<Observed> {
    let (mut owned, mut disputed) = (HashSet::new(), HashSet::new());
    for observed @ Observed { session, .. } in &now.sessions {
        if observed.dispute() == Some(&Skip::AmbiguousPane) {
            disputed.insert(observed.tmux_target());
        } else if observed.running().is_some()
            || session.registration.is_some()
            || session.intent().is_some()
        {
            owned.extend(observed.pane().map(|pane| pane.id));
        }
    }
    let free = now
        .panes
        .iter()
        .filter(|pane| !owned.contains(&pane.id) && !disputed.contains(pane.session()));
    let panes: Vec<_> = free
        .filter(|pane| agent_in(&now.table, pane, settings.harnesses.all(), None).is_some())
        .cloned()
        .collect();
    let recorded: BTreeSet<_> = now
        .sessions
        .iter()
        .filter_map(|observed| observed.session.record.source.as_ref())
        .collect();
    let inherited =
        recorded.first().filter(|_| recorded.len() == 1 && settings.default_source().is_none());
    let mut namer = Namer::new(now, &panes);
    let found = panes.iter().filter_map(|pane| {
        as_session(settings, now, pane, None, |running| namer.name(running)).ok()
    });
    let share = |mut found: Observed| {
        if let Some(source) = settings
            .given_source
            .as_ref()
            .or(inherited.copied().filter(|_| found.session.own_source.is_none()))
        {
            share_source(settings, &mut found, source);
        }
        found
    };
    found.map(share).collect()
}

/// Records a source that stands in for the default.
pub fn share_source(settings: &Settings, observed: &mut Observed, source: &Source) {
    let record = Record {
        source: Some(source.clone()),
        source_is_shared: true,
        ..observed.session.record.clone()
    };
    (observed.session, observed.is_new) = (sessions::of_record(settings, record), true);
    if let Some(folder) = observed.running().map(|running| running.cwd.clone()) {
        sessions::place(settings, &mut observed.session, &folder);
    }
}

/// Makes sessions of the found agents that `pick` accepts. One whose record is merely elsewhere may
/// have a source of its own, and is left.
pub fn take_found(now: &mut Observation, pick: impl Fn(&Observed) -> bool) {
    let unrecorded: HashSet<_> = now.unrecorded.iter().map(|pane| pane.id).collect();
    let is_free =
        |found: &Observed| found.pane().is_some_and(|pane| !unrecorded.contains(&pane.id));
    let taken: Vec<_> = now.found.extract_if(.., |found| is_free(found) && pick(found)).collect();
    let names: HashSet<_> = taken.iter().map(Observed::name).collect();
    now.sessions.retain(|old| !names.contains(old.name()));
    now.sessions.extend(taken);
}

/// `--adopt`: takes every found agent on, and lets the source that a flag gives take the default's
/// place. Gives a warning if some sessions keep another.
pub fn take_all(now: &mut Observation, settings: &Settings) -> Result<Option<String>> {
    take_found(now, |_| true);
    let Some(given) = &settings.given_source else { return Ok(None) };
    let has_other =
        |observed: &Observed| observed.session.own_source.as_ref().is_some_and(|own| own != given);
    now.override_source(Some(given), |observed| {
        has_other(observed) && observed.session.follows_default()
    })?;
    for observed in &mut now.sessions {
        let Session { own_source, record, registration, .. } = &observed.session;
        if registration.is_some() && own_source.is_none() {
            observed.session.put_on(Some(given));
        } else if own_source.is_none() || (record.source_is_shared && has_other(observed)) {
            share_source(settings, observed, given);
        }
    }
    let apart = now
        .sessions
        .iter()
        .filter(|observed| has_other(observed) && !observed.session.follows_default());
    let names: Vec<_> = apart.map(Observed::name).collect();
    Ok((!names.is_empty()).then(|| format!("these have a source of their own, and are not compared with {given}: {}; to change that, adopt each again with it", names.join(", "))))
}

/// The session that a pane would become. `name` is asked only if it is not one already.
pub fn as_session(
    settings: &Settings,
    now: &Observation,
    pane: &Rc<Pane>,
    harness: Option<&String>,
    name: impl FnOnce(&Running) -> String,
) -> Result<Observed> {
    let old = now.sessions.iter().find(|old| old.pane().is_some_and(|own| own.id == pane.id));
    if let Some(old) = old.filter(|old| old.session.registration.is_some()) {
        return Err(Failure::refusal(
            format!("{} is the-loop's session {}", pane.id, old.name()),
            "it is managed already; change its source in the-loop's config",
        ));
    }
    // Naming a running session again changes its source, and nothing else unless asked.
    let kept = old.filter(|old| old.running().is_some() && harness.is_none());
    let harness_name = harness.or(kept.map(|old| &old.session.record.harness));
    let chosen = harness_name.map(|name| settings.harness_named(name)).transpose()?;
    let candidates = chosen.as_ref().map_or(settings.harnesses.all(), Option::as_slice);
    let found =
        agent_in(&now.table, pane, candidates, old.and_then(|old| old.session.record.process));
    let recognised = found.as_ref().map(|(found, _)| found.harness.name.clone());
    let job = || {
        kept.and_then(Observed::running)
            .map(|running| running.job.clone())
            .or_else(|| Job::foreground(&now.table, pane))
    };
    let idle = || {
        Failure::refusal(
            format!("nothing runs in {}, or only a shell", pane.id),
            "start the program there, then adopt it",
        )
    };
    let running = match found {
        Some((found, job)) => Running::of_agent(&now.table, pane, found, job),
        None => Running::of_job(pane, job().ok_or_else(idle)?),
    };
    let harness_name = recognised.as_ref().or(harness_name).map_or(COMMAND, |name| name);
    let new = || Record::new("", Origin::Adopted, harness_name, &running.cwd);
    let mut record = kept.map_or_else(new, |old| old.session.record.clone());
    record.name = old.map_or_else(|| name(&running), |old| old.name().to_owned());
    record.harness_chosen |= harness.is_some();
    record.source = settings.given_source.clone().or_else(|| old?.session.record.source.clone());
    record.source_is_shared = settings.given_source.is_none()
        && old.is_some_and(|old| old.session.record.source_is_shared);
    let unknown =
        running.line.is_none().then(|| CommandLine::of_unknown(&running.main.process.argv()));
    let session = sessions::of_record(settings, record);
    let whereabouts = running.with_inner(&now.table, &session, settings.harnesses.all());
    let mut observed = Observed::new(session, whereabouts).placed(settings);
    observed.is_new = true;
    if let Some(line) = unknown.filter(|_| observed.session.record.command.is_none()) {
        // It is checked again, against the source's values, before it is stored.
        observed.session.record.command = ClearedCommand::new(&line, &observed.secrets(None));
    }
    Ok(observed)
}

/// Gives sessions their default names.
pub struct Namer<'a> {
    taken: HashSet<String>,
    /// The tmux session of each pane that is managed, or is about to be.
    panes: Vec<&'a Pane>,
}

impl<'a> Namer<'a> {
    pub fn new(now: &'a Observation, adopting: &'a [Rc<Pane>]) -> Self {
        let managed = now.sessions.iter().filter_map(Observed::pane);
        Self {
            taken: now.sessions.iter().map(|observed| observed.name().to_owned()).collect(),
            panes: managed.chain(adopting).map(Rc::as_ref).collect(),
        }
    }

    /// The window's name if the operator chose one; else the tmux session's, or the folder's where
    /// that is a number or is shared. It is made unique.
    pub fn name(&mut self, running: &Running) -> String {
        let session = running.pane.session();
        let is_shared = self
            .panes
            .iter()
            .any(|other| other.id != running.pane.id && other.session() == session);
        let folder = running.cwd.file_name().unwrap_or_default().to_string_lossy();
        let says_nothing =
            |name: &str| name.bytes().all(|byte| byte.is_ascii_digit() || byte == b' ');
        // With `automatic-rename` off for all, a window stays named after its first program.
        let window = &running.pane.window;
        let is_program = *window == running.job.root.name || is_interactive_shell(&[window.into()]);
        let wishes = [
            Some(&**window).filter(|_| !says_nothing(window) && !is_program),
            Some(session).filter(|_| !is_shared && !says_nothing(session)),
            Some(&*folder),
        ];
        // A program can put anything into a window's name.
        let secrets = Secrets::new(running.env.iter(), |_| false, &[]);
        let is_clear = |wish: &&str| !secrets.are_in(wish);
        let wish = wishes.into_iter().flatten().find(is_clear).unwrap_or_default();
        let pieces: Vec<_> =
            wish.split(|c| !is_name_character(c)).filter(|piece| !piece.is_empty()).collect();
        let clean = pieces.join("-");
        let stem = format!(
            "{:.80}",
            Some(clean.trim_start_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("agent")
        );
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        [stem.clone()]
            .into_iter()
            .chain(numbered)
            .find(|name| self.taken.insert(name.clone()))
            .unwrap_or_default()
    }
}
