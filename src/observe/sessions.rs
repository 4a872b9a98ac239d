//! Sessions, from `loop`'s records and the-loop's registry.

use std::{collections::HashMap, path::Path, rc::Rc};

use super::Observed;
use crate::{
    env::Source,
    failure::{Failure, Result},
    model::{Session, Settings},
    store::{
        State, Text,
        record::{Origin, Record},
        the_loop::{Deployment, Registration, Rule},
    },
};

/// Every session, and a warning for each record that cannot be read.
pub fn all(state: &State, settings: &Settings) -> (Vec<Session>, Vec<String>) {
    let (records, mut warnings) = state.records();
    let (rolled, own): (Vec<_>, Vec<_>) =
        records.into_iter().partition(|record| record.origin == Origin::Registered);
    let mut sessions: Vec<_> = own.into_iter().map(|record| of_record(settings, record)).collect();
    if let Some(deployment) = &settings.deployment {
        let (registrations, unreadable) = deployment.registrations();
        let mut rolled: HashMap<_, _> =
            rolled.into_iter().map(|record| (record.name.clone(), record)).collect();
        warnings.extend(unreadable);
        sessions.extend(registrations.into_iter().map(|registration| {
            let Registration { name, harness, cwd, .. } = &registration;
            let stored = rolled
                .remove(name)
                .unwrap_or_else(|| Record::new(name, Origin::Registered, "", ""));
            let record = Record { harness: harness.clone(), cwd: Text::new(cwd), ..stored };
            let session = assemble(settings, record, Some(Rc::clone(deployment)), None);
            Session { registration: Some(registration), ..session }
        }));
    }
    (sessions, warnings)
}

/// A session that was started or adopted.
pub fn of_record(settings: &Settings, record: Record) -> Session {
    let recorded = record.source.clone().or_else(|| settings.config.source.clone());

    let deployment = match (&recorded, &record.deployment, &settings.own_deployment) {
        (Some(_), ..) => None,
        (None, Some(path), found)
            if found.as_ref().is_none_or(|found| found.given_path != *path) =>
        {
            Deployment::load(path, &settings.caller.cwd, &settings.caller.home).ok().map(Rc::new)
        }
        (None, _, found) => found.clone(),
    };
    assemble(settings, record, deployment, recorded)
}

fn assemble(
    settings: &Settings,
    record: Record,
    deployment: Option<Rc<Deployment>>,
    recorded: Option<Source>,
) -> Session {
    let own_source = recorded.or_else(|| deployment.as_ref()?.source.clone());
    if let Some((deployment, rule)) = deployment.as_ref().zip(settings.config.the_loop_rule) {
        deployment.settled.set(Some(rule));
    }
    let folder = record.cwd.as_path().to_owned();
    let mut session = Session {
        source: None,
        project: None,
        own_source,
        harness: settings.harnesses.get(&record.harness).cloned(),
        registration: None,
        first_command: None,
        deployment,
        record,
    };
    place(settings, &mut session, &folder);
    session
}

/// Gives a session the source that goes with this folder. A source that was chosen for it beats any project.
pub fn place(settings: &Settings, session: &mut Session, folder: &Path) {
    session.project =
        settings.config.project_of(folder).filter(|_| session.follows_default()).cloned();
    session.put_on(session.own_source.clone().as_ref());
    let unfinished = session.intent().and_then(|intent| intent.source.clone());
    session.source = unfinished.or(session.source.take());
}

/// The rule that the-loop's own panes show, or showed before `loop` restarted them. After an
/// upgrade there are panes of both kinds, and the later rule holds.
pub fn shown_rule(sessions: &[Observed]) -> Option<Rule> {
    let shown = |observed: &Observed| {
        let running = observed.running().filter(|running| {
            !running.was_launched_as(observed.name()) && running.job.shell.is_none()
        });
        let command = running
            .map(|running| &running.pane.start_command)
            .filter(|command| !command.is_empty());
        command
            .map(|command| Rule::of_start_command(command))
            .or(observed.session.record.the_loop_rule)
    };
    sessions
        .iter()
        .filter(|observed| observed.session.registration.is_some())
        .filter_map(shown)
        .max()
}

/// The one source that a flag would stand in for. It must not hand one project's values to another.
pub fn common_source<'a>(
    mut sessions: impl Iterator<Item = &'a Session>,
) -> Result<Option<Source>> {
    let Some(first) = sessions.next() else { return Ok(None) };
    let Some(other) = sessions.find(|other| other.own_source != first.own_source) else {
        return Ok(first.own_source.clone());
    };
    let (first, other) = (first.name(), other.name());
    Err(Failure::refusal(
        format!("{first} and {other} have different sources, so one flag cannot override both"),
        "drop --env-file or --env-command, or name sessions that share a source",
    ))
}
