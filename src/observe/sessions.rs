//! Sessions, from `loop`'s records and the-loop's registry.

use std::{collections::HashMap, rc::Rc};

use crate::{
    env::Source,
    failure::{Failure, Result},
    model::{Session, Settings},
    store::{
        State, Text,
        record::{Origin, Record},
        the_loop::{Deployment, Registration},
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
    // A deployment is found from the working folder, and another project's must not take over.
    let deployment = match (&recorded, &record.deployment, &settings.deployment) {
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
    let unfinished = record.intent.as_ref().and_then(|intent| intent.source.clone());
    Session {
        source: unfinished.or_else(|| own_source.clone()),
        own_source,
        harness: settings.harnesses.get(&record.harness).cloned(),
        registration: None,
        first_command: None,
        deployment,
        record,
    }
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
