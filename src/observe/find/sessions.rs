//! Sessions, from `loop`'s records and the-loop's registry. Their sources are chosen later.

use std::collections::HashMap;

use crate::{
    model::{Session, Settings},
    store::{Origin, Record, State, Text},
    the_loop::Registration,
};

#[derive(Default)]
pub struct Sessions {
    pub all: Vec<Session>,
    /// One for each record of ours that cannot be read, and for each of the-loop's.
    pub damaged: Vec<String>,
    pub unregistered: Vec<String>,
}

pub fn read(state: &State, settings: &Settings) -> Sessions {
    let (records, damaged) = state.records();
    let (rolled, own): (Vec<_>, Vec<_>) =
        records.into_iter().partition(|record| record.origin == Origin::Registered);
    let all = own.into_iter().map(|record| of_record(settings, record)).collect();
    let mut sessions = Sessions { all, damaged, ..Sessions::default() };
    let Some(deployment) = &settings.deployment else { return sessions };
    let (registrations, unregistered) = deployment.registrations();
    let mut rolled: HashMap<_, _> =
        rolled.into_iter().map(|record| (record.name.clone(), record)).collect();
    sessions.all.extend(registrations.into_iter().map(|registration| {
        let Registration { name, harness, cwd, .. } = &registration;
        let stored =
            rolled.remove(name).unwrap_or_else(|| Record::new(name, Origin::Registered, "", ""));
        let record = Record { harness: harness.clone(), cwd: Text::new(cwd), ..stored };
        Session { registration: Some(registration), ..of_record(settings, record) }
    }));
    Sessions { unregistered, ..sessions }
}

pub fn of_record(settings: &Settings, record: Record) -> Session {
    Session {
        harness: settings.harnesses.get(&record.harness).cloned(),
        switch: record.switch.clone(),
        record,
        registration: None,
        handover: None,
        own_source: None,
        source: None,
        first_command: None,
    }
}
