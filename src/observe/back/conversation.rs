//! The conversation that a session would come back on.

use std::time::{Duration, UNIX_EPOCH};

use super::Conversation;
use crate::{
    harness::{Agent, Doubt, Harness, Lifetime, Removal},
    observe::observed::Observed,
};

/// `answer` is what it has just said, if it was asked. `removal` is set if it must be copied first.
pub fn of(
    observed: &Observed,
    is_alive: bool,
    answer: Option<Result<String, Doubt>>,
    next: &Agent,
    removal: &mut Option<Removal>,
) -> Conversation {
    let Some(harness) = observed.session.harness.as_deref().filter(|harness| harness.needs_ids())
    else {
        return Conversation::NotNeeded;
    };
    if harness.ask.is_some() && is_alive && answer.is_none() {
        return Conversation::ToBeAsked;
    }
    let agent = observed.as_agent().filter(|_| is_alive).map(|(agent, _)| agent);
    let id = match agent {
        Some(agent) if harness.is_home_in_memory(&agent) => Err(Doubt::InMemory),
        _ => answer
            .or_else(|| agent.and_then(|_| observed.conversation()))
            .unwrap_or_else(|| last(observed, harness, next)),
    };
    let home = agent.and_then(|agent| harness.home(&agent)).or(observed
        .session
        .record
        .home
        .as_ref()
        .map(|it| it.as_path().into()));
    let mut check = |id: String| {
        *removal = home.as_ref().map_or(Ok(None), |home| harness.removal(&id, home, next))?;
        if removal.is_none() {
            harness.check_resumable(&id, next, agent.as_ref())?;
        }
        Ok(id)
    };
    let parent = || harness.forked_conversation(agent?.arguments);
    match id.and_then(&mut check) {
        Ok(id) => Conversation::Resumable(id),
        Err(Doubt::NoTranscript(_)) if let Some(Ok(parent)) = parent().map(check) => {
            Conversation::Forked(parent)
        }
        Err(doubt) => {
            let fresh_id = match &doubt {
                Doubt::NoTranscript(id) => id.clone(),
                _ => uuid::Uuid::new_v4().to_string(),
            };
            Conversation::Doubtful { doubt, fresh_id: harness.assigns_ids().then_some(fresh_id) }
        }
    }
}

/// For one that is down. If it ended unobserved, its record may be from before a `/clear`.
fn last(observed: &Observed, harness: &Harness, next: &Agent) -> Result<String, Doubt> {
    let (session, record) = (&observed.session, &observed.session.record);
    // KILL leaves a pid file behind.
    let file = harness.pid_file(&Agent { processes: record.process.as_slice(), ..*next });
    let filed = file.filter(|file| file.is_proof).and_then(|file| file.conversation);
    let known =
        record.conversation.clone().or_else(|| session.registration.as_ref()?.conversation.clone());
    let is_unobserved = observed.life.ended_unseen();
    let trail = || {
        let began = UNIX_EPOCH + Duration::from_millis(record.born.filter(|_| is_unobserved)?);
        let crowd =
            observed.scene.crowds.get(&(record.harness.clone(), record.cwd.as_path().to_owned()));
        // Since it was quit, any other may have run there.
        let was_alone = crowd == Some(&1) && observed.is_lost();
        harness.hooks.trail(harness, next, &Lifetime { began, known: known.as_deref(), was_alone })
    };
    let none =
        if harness.ask.is_some() && is_unobserved { Doubt::Unsure } else { Doubt::NoConversation };
    filed.map(Ok).or_else(trail).unwrap_or_else(|| known.clone().ok_or(none))
}
