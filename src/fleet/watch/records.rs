//! Keeping each record's conversation current.

use std::time::Duration;

use super::Watcher;
use crate::{
    fleet::{
        preflight::remember,
        sources::Sources,
        survey::{Seen, Survey},
    },
    store::{
        State,
        locks::{Lock, Role},
        record::{Origin, Record},
    },
};

impl Watcher<'_> {
    /// After a crash, `start --all` has only the records to go by.
    pub(super) async fn keep_records_current(&mut self, survey: &Survey, sources: &Sources) {
        let updated = |seen: &Seen| {
            let (session, running) = (&seen.session, seen.running()?);
            let harness = session.harness.as_deref().filter(|_| {
                session.record.origin != Origin::Registered && session.record.intent.is_none()
            })?;
            let id = running
                .conversation(session, harness, &running.agent(&survey.table, &running.pane.title))
                .ok()?;
            let is_current = session.record.conversation.as_ref() == Some(&id)
                && session.record.process == Some(running.job.root.process);
            (!is_current).then(|| {
                let wanted = sources.wanted(self.fleet, session, running.env.as_ref());
                Record {
                    server: survey.server,
                    ..remember::record(
                        self.fleet,
                        &survey.table,
                        session,
                        Some(running),
                        wanted.as_ref(),
                        Some(&id),
                    )
                }
            })
        };
        let updates: Vec<_> = survey
            .sessions
            .iter()
            .filter_map(|seen| Some((&seen.session.record, updated(seen)?)))
            .collect();
        let state = &self.fleet.state;
        for (before, record) in updates {
            let Ok(Some(_lock)) = Lock::try_take(self.fleet.server.socket(), Role::Roll) else {
                return self.look_again_in(Duration::from_secs(1));
            };
            // Another command may have changed it since the survey.
            if State::read(&state.record_path(&record.name)).as_ref() == Ok(before)
                && let Err(failure) = state.save(&record).await
            {
                self.observer.warn(failure.to_string());
            }
        }
    }
}
