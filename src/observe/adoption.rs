//! Making a session of what runs in a pane.

use std::{collections::HashSet, rc::Rc};

use super::{
    Observation, Observed, Running,
    locate::{Job, agent_in},
    sessions,
};
use crate::{
    failure::{Failure, Result},
    harness::{COMMAND, CommandLine},
    model::Settings,
    store::{
        ClearedCommand,
        record::{Origin, Record, is_name_character},
    },
    tmux::Pane,
};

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
    let recognised = found.as_ref().map(|(found, _)| found.harness.name().to_owned());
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
        Some((found, job)) => Running::of_agent(pane, found, job),
        None => Running::of_job(pane, job().ok_or_else(idle)?),
    };
    let harness_name = recognised.as_ref().or(harness_name).map_or(COMMAND, |name| name);
    let new = || Record::new("", Origin::Adopted, harness_name, &running.cwd);
    let mut record = kept.map_or_else(new, |old| old.session.record.clone());
    record.name = old.map_or_else(|| name(&running), |old| old.name().to_owned());
    record.harness_chosen |= harness.is_some();
    record.source = settings.given_source.clone().or_else(|| old?.session.record.source.clone());
    let unknown =
        running.line.is_none().then(|| CommandLine::of_unknown(&running.main.process.argv()));
    let session = sessions::of_record(settings, record);
    let whereabouts = running.with_inner(&now.table, &session, settings.harnesses.all());
    let mut observed = Observed::new(session, whereabouts);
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

    /// The tmux session's name, or the folder's where that is a number or is shared, made unique.
    pub fn name(&mut self, running: &Running) -> String {
        let session = running.pane.session();
        let is_shared = self
            .panes
            .iter()
            .any(|other| other.id != running.pane.id && other.session() == session);
        let folder = running.cwd.file_name().unwrap_or_default().to_string_lossy();
        let wish = if is_shared || session.bytes().all(|byte| byte.is_ascii_digit()) {
            &*folder
        } else {
            session
        };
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
