//! The one definition of what an agent is doing.

use super::{Observation, Observed};
use crate::{harness::Sign, model::Activity, tmux::Pane};

/// `pane` is the session's, where it was looked at again since `now`.
pub fn activity(now: &Observation, observed: &Observed, pane: Option<&Pane>) -> Activity {
    let Some((running, harness)) = observed.agent() else { return Activity::Unknown };
    let agent = running.agent(&now.table, &pane.unwrap_or(&running.pane).title);
    let conversation =
        || running.conversation(&observed.session, harness, &agent, &now.conversations).ok();
    match harness.sign(&agent, &conversation) {
        Sign::Busy => Activity::Working,
        Sign::Asking => Activity::Asking,
        Sign::Idle => Activity::Idle,
        Sign::NotReady | Sign::Unseen => Activity::Unready,
        Sign::Unknown => Activity::Unknown,
    }
}
