//! Looking at an agent again while a roll is under way, since plans age.

use std::time::Duration;

use tokio::time::Instant;

use super::{Tools, typing};
use crate::{
    harness::{Doubt, at_one_moment},
    model::{Activity, Skip, Work},
    observe::{Observed, WayBack, look_again},
    plan::{Step, may_stop},
};

pub const BUSY_POLL: Duration = Duration::from_millis(200);

impl<'a> Tools<'a> {
    /// What the agent is doing, if it must not be stopped in that.
    pub fn obstacle(&self, step: &Step) -> Option<Activity> {
        step.work.filter(|work| !may_stop(*work, self.cx.options)).map(Work::activity)
    }

    pub async fn look_again(&self, observed: &Observed) -> Result<Observed, Skip> {
        // An editor that is younger than a poll was opened by a key, which counts by itself. Nothing
        // else would show that an agent which was down has just come back.
        let age = if observed.running().is_some() { BUSY_POLL } else { Duration::ZERO };
        look_again(observed, self.tmux, self.census.since(Instant::now() - age).await).await
    }

    /// A message from `send` is a draft too, until the agent has had time to take it up.
    pub fn with_messages(&self, observed: &Observed, work: Work) -> Work {
        Work {
            draft: work.draft
                || (!work.turn
                    && !self.cx.options.now
                    && self.cx.site.state.is_being_sent_to(observed.name())),
            ..work
        }
    }

    pub async fn work_shown_by(&self, observed: &Observed) -> Result<Work, Skip> {
        let again = self.look_again(observed).await?;
        Ok(at_one_moment(|| again.work()))
    }

    /// The look just before the stop. The intent is stored by now, so `send` begins nothing new.
    pub async fn look_once_more(&self, step: &mut Step<'_>) -> Result<(), Skip> {
        let is_alive = step.observed.running().map(|running| running.main.process.is_alive());
        if is_alive == Some(false) && step.work.is_some() && !step.observed.life.is_unsettled() {
            return Err(Skip::NotRunning);
        } else if !self.cx.options.now && is_alive == Some(true) {
            step.work =
                Some(self.with_messages(step.observed, self.work_shown_by(step.observed).await?));
            return self.obstacle(step).map_or(Ok(()), |activity| Err(Skip::Busy(activity)));
        }
        Ok(())
    }

    /// An agent whose screen is not understood is not typed at, and its other signs decide.
    pub async fn ask(&self, observed: &Observed, work: Work) -> Result<String, Doubt> {
        let ((_, harness), pane) = observed.agent().zip(observed.pane()).ok_or(Doubt::Unsure)?;
        let question = harness.ask.as_ref().ok_or(Doubt::Unsure)?;
        let answer = if work.question || work.draft {
            None
        } else {
            typing::ask(self.tmux, pane.id, harness, question).await
        };
        let presumed = || observed.conversation().filter(|_| !work.is_legible);
        answer.or_else(presumed).unwrap_or(Err(Doubt::Unsure))
    }

    /// `answer` is its conversation, if it has just been asked for that.
    pub async fn replan(
        &self,
        step: &mut Step<'a>,
        answer: Option<Result<String, Doubt>>,
    ) -> Result<(), Skip> {
        let again = match step.seat.pane() {
            Some(_) => self.look_again(step.observed).await?,
            None => step.observed.clone(),
        };
        let way = at_one_moment(|| WayBack::read(self.cx.settings, &again, answer)).map(|way| {
            WayBack { work: way.work.map(|work| self.with_messages(&again, work)), ..way }
        });
        *step = Step {
            pane: again.pane.clone(),
            is_key_accepted: step.is_key_accepted,
            ..Step::new(step.observed, way, self.cx.options)?
        };
        Ok(())
    }
}
