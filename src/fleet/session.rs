//! A managed session: a record of ours, an entry in the-loop's registry, or both.

use std::{collections::HashMap, rc::Rc};

use super::Fleet;
use crate::{
    env::Source,
    failure::{Failure, Result},
    harness::{COMMAND, Harness, Word},
    store::{
        events::{Event, Subject},
        record::{Origin, Record},
        the_loop::{Deployment, Passthrough, Registration},
    },
};

#[derive(Clone)]
pub struct Session {
    /// For a registered session this may not have been saved yet.
    pub record: Record,
    pub registration: Option<Registration>,
    /// The deployment that supplies its values, if one does.
    pub deployment: Option<Rc<Deployment>>,
    /// `None` for a plain command, and for a harness that the config no longer defines.
    pub harness: Option<Rc<dyn Harness>>,
    /// Its source when no flag overrides it.
    pub own_source: Option<Source>,
}

impl Session {
    pub fn name(&self) -> &str {
        &self.record.name
    }

    /// The tmux session that it is given when it has no pane.
    pub fn tmux_target(&self) -> String {
        match &self.registration {
            Some(registration) => registration.tmux_target.clone(),
            None => format!("loop-{}", self.name()),
        }
    }

    pub fn work_item(&self) -> Option<&str> {
        self.registration.as_ref()?.work_item()
    }

    pub fn passthrough(&self) -> Option<&Passthrough> {
        self.deployment.as_ref()?.passthrough.as_ref()
    }

    /// Whether it is a plain command only because its command line showed no agent.
    pub fn is_presumed_plain(&self) -> bool {
        self.harness.is_none() && !self.record.harness_chosen
    }

    pub fn should_be_running(&self) -> bool {
        !self.record.stopped
            && self.registration.as_ref().is_none_or(|registration| registration.is_active)
    }
}

impl Fleet {
    /// Every session, and a warning for each record that cannot be read.
    pub fn sessions(&self) -> (Vec<Session>, Vec<String>) {
        let (records, mut warnings) = self.state.records();
        let (rolled, own): (Vec<_>, Vec<_>) =
            records.into_iter().partition(|record| record.origin == Origin::Registered);
        let mut sessions: Vec<_> = own.into_iter().map(|record| self.session(record)).collect();
        if let Some(deployment) = &self.deployment {
            let (registrations, unreadable) = deployment.registrations();
            let mut rolled: HashMap<_, _> =
                rolled.into_iter().map(|record| (record.name.clone(), record)).collect();
            warnings.extend(unreadable);
            sessions.extend(registrations.into_iter().map(|registration| {
                let blank =
                    || Record::new(&registration.name, Origin::Registered, "", Word::default());
                let stored = rolled.remove(&registration.name).unwrap_or_else(blank);
                Session {
                    record: Record {
                        harness: registration.harness.clone(),
                        cwd: Word::new(&registration.cwd),
                        ..stored
                    },
                    harness: self.harnesses.get(&registration.harness).cloned(),
                    registration: Some(registration),
                    deployment: Some(Rc::clone(deployment)),
                    own_source: deployment.source.clone(),
                }
            }));
        }
        (sessions, warnings)
    }

    /// A session that was started or adopted.
    pub(super) fn session(&self, record: Record) -> Session {
        let recorded = record.source.clone().or_else(|| self.config.source.clone());
        // A deployment is found from the working folder, and another project's must not take over.
        let deployment = match (&recorded, &record.deployment) {
            (Some(_), _) => None,
            (None, Some(path))
                if self.deployment.as_ref().is_none_or(|found| found.given_path != *path) =>
            {
                Deployment::load(path, &self.caller.cwd, &self.caller.home).ok().map(Rc::new)
            }
            (None, _) => self.deployment.clone(),
        };
        Session {
            own_source: recorded.or_else(|| deployment.as_ref()?.source.clone()),
            harness: self.harnesses.get(&record.harness).cloned(),
            registration: None,
            deployment,
            record,
        }
    }

    /// The source that this run uses for a session.
    pub fn source_of<'a>(&'a self, session: &'a Session) -> Option<&'a Source> {
        let unfinished = || session.record.intent.as_ref()?.source.as_ref();
        // A watcher outlives its check, and may meet another project's session later.
        let is_replaced = session.own_source.is_none()
            || self.replaced_source.get().is_none_or(|replaced| *replaced == session.own_source);
        self.given_source
            .as_ref()
            .filter(|_| is_replaced)
            .or_else(unfinished)
            .or(session.own_source.as_ref())
    }

    /// Refuses to hand one project's values to another's sessions.
    pub(super) fn check_override<'a>(
        &self,
        mut sessions: impl Iterator<Item = &'a Session>,
    ) -> Result<()> {
        let first = sessions.next();
        let _ = self.replaced_source.set(first.and_then(|first| first.own_source.clone()));
        let Some(first) = first.filter(|_| self.given_source.is_some()) else { return Ok(()) };
        match sessions.find(|other| other.own_source != first.own_source) {
            Some(other) => Err(Failure::refusal(
                format!(
                    "{} and {} have different sources, so one flag cannot override both",
                    first.name(),
                    other.name()
                ),
                "drop --env-file or --env-command, or name sessions that share a source",
            )),
            None => Ok(()),
        }
    }

    /// `None` is [`COMMAND`].
    pub(super) fn harness_named(&self, name: &str) -> Result<Option<Rc<dyn Harness>>> {
        let found = self.harnesses.get(name).cloned();
        if found.is_none() && name != COMMAND {
            let known: Vec<_> = self
                .harnesses
                .all()
                .iter()
                .map(|harness| harness.name())
                .chain([COMMAND])
                .collect();
            return Err(Failure::refusal(
                format!("no harness is called {name}"),
                format!("use one of {}, or define it in the config", known.join(", ")),
            ));
        }
        Ok(found)
    }

    pub(super) fn log(&self, event: Event, session: &Session, tmux_target: &str) {
        self.events.log(
            event,
            Some(Subject { name: session.name(), harness: &session.record.harness, tmux_target }),
        );
    }
}
