//! Keeping each record's conversation current.

use std::time::Duration;

use super::Watcher;
use crate::{
    fleet::{preflight::remember, sources::Sources, survey::Survey, tmux::undoing},
    store::{
        State,
        locks::{Lock, Role},
    },
};

impl Watcher<'_> {
    pub(super) async fn keep_records_current(&mut self, survey: &Survey, sources: &Sources) {
        let (fleet, state) = (self.fleet, &self.fleet.state);
        let updates = survey
            .sessions
            .iter()
            .filter_map(|seen| Some((seen, remember::moved_on(fleet, survey, seen, sources)?)));
        for (seen, record) in updates {
            let Ok(Some(_lock)) = Lock::try_take(self.fleet.server.socket(), Role::Roll) else {
                return self.look_again_in(Duration::from_secs(1));
            };
            // Another command may have changed it since the survey.
            let before = &seen.session.record;
            if State::read(&state.record_path(&record.name)).as_ref() != Ok(before) {
                continue;
            }
            let undo = seen
                .pane()
                .zip(before.intent.as_ref())
                .and_then(|(pane, intent)| undoing(pane.id, intent));
            if let Some(undo) = undo
                && self.link.run(fleet, undo).await.is_err()
            {
                continue;
            }
            if let Err(failure) = state.claim().and(state.save(&record).await) {
                self.observer.warn(failure.to_string());
            }
        }
    }
}
