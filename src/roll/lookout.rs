//! Looking at an agent again while a roll is under way, since plans age.

use std::time::Duration;

use tokio::time::Instant;

use super::{Context, typing};
use crate::{
    control::PaneId,
    harness::Doubt,
    model::{Activity, Skip, Work},
    observe::{Glance, Observation, Observed, WayBack, work},
    plan::{Step, may_stop},
    process::Census,
    tmux::Tmux,
};

pub const BUSY_POLL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub struct Lookout<'r, 'a> {
    pub cx: Context<'a>,
    pub now: &'a Observation,
    pub tmux: &'a Tmux,
    pub census: &'r Census,
}

impl<'a> Lookout<'_, 'a> {
    /// What the agent is doing, if it must not be stopped in that.
    pub fn obstacle(self, step: &Step) -> Option<Activity> {
        step.work.filter(|work| !may_stop(*work, self.cx.options)).map(Work::activity)
    }

    async fn glance(self, observed: &Observed, pane: PaneId) -> Result<Glance, Skip> {
        // An editor that is younger than a poll was opened by a key, which counts by itself. Nothing
        // else would show that an agent which was down has just come back.
        let age = if observed.running().is_some() { BUSY_POLL } else { Duration::ZERO };
        let table = self.census.since(Instant::now() - age).await;
        let pane = self
            .tmux
            .pane_with_screen(pane)
            .await
            .map_err(|error| Skip::Halted(error.to_string()))?;
        Ok(Glance { pane: pane.ok_or(Skip::NotRunning)?, table, answer: None })
    }

    /// A message from `send` is a draft too, until the agent has had time to take it up.
    fn with_messages(self, observed: &Observed, work: Work) -> Work {
        Work {
            draft: work.draft
                || (!work.turn
                    && !self.cx.options.now
                    && self.cx.site.state.is_being_sent_to(observed.name())),
            ..work
        }
    }

    pub async fn work_of(self, observed: &Observed) -> Result<Work, Skip> {
        let glance = self.glance(observed, observed.pane().ok_or(Skip::NotRunning)?.id).await?;
        Ok(self.with_messages(observed, work(self.now, observed, Some(&glance))))
    }

    /// The look just before the stop. The intent is stored by now, so `send` begins nothing new.
    pub async fn look_once_more(self, step: &mut Step<'_>) -> Result<(), Skip> {
        let is_alive = step.observed.running().map(|running| running.main.process.is_alive());
        if is_alive == Some(false)
            && step.work.is_some()
            && step.observed.session.intent().is_none()
        {
            return Err(Skip::NotRunning);
        } else if !self.cx.options.now && is_alive == Some(true) {
            step.work = Some(self.work_of(step.observed).await?);
            return self.obstacle(step).map_or(Ok(()), |activity| Err(Skip::Busy(activity)));
        }
        Ok(())
    }

    /// An agent whose screen is not understood is not typed at, and its other signs decide.
    pub async fn ask(self, observed: &Observed, work: Work) -> Result<String, Doubt> {
        let (running, harness) = observed.agent().ok_or(Doubt::Unsure)?;
        let question = harness.ask.as_ref().ok_or(Doubt::Unsure)?;
        let answer = if work.question || work.draft {
            None
        } else {
            typing::ask(self.tmux, running.pane.id, harness, question).await
        };
        let presumed = || observed.conversation(self.now).filter(|_| !work.is_legible);
        answer.or_else(presumed).unwrap_or(Err(Doubt::Unsure))
    }

    pub async fn replan(self, step: &mut Step<'a>) -> Result<(), Skip> {
        self.replan_with(step, None).await
    }

    pub async fn replan_with(
        self,
        step: &mut Step<'a>,
        answer: Option<Result<String, Doubt>>,
    ) -> Result<(), Skip> {
        let glance = match step.seat.pane() {
            Some(pane) => Some(Glance { answer, ..self.glance(step.observed, pane).await? }),
            None => None,
        };
        let mut way = WayBack::read(self.cx.settings, self.now, step.observed, glance.as_ref())?;
        way.work = way.work.map(|work| self.with_messages(step.observed, work));
        *step = Step {
            pane: glance.map(|glance| glance.pane),
            ..Step::new(step.observed, way, self.cx.options)?
        };
        Ok(())
    }
}
