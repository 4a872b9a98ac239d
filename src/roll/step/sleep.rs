//! The two ends of a step that has to do with sleep.

use tokio::time::{Instant, timeout_at};

use super::{
    Run,
    launch::{OnValues, launch},
    placeholder::announce,
    probe::Alive,
    typed::text_of,
    verdict::Miss,
};
use crate::model::{Note, Trouble};

impl Run<'_, '_> {
    /// Starts a placeholder, which says why if the agent was to wake.
    pub(super) async fn lay_down(&mut self, last_screen: &str, trouble: &str) -> Result<(), Miss> {
        let typed = text_of(&self.typed.keys);
        let root = launch(self.tools, &mut self.step, OnValues::None(&typed)).await?;
        self.typed.keys.clear();
        // It sleeps as well without the words.
        let _ = announce(root.process, &self.step, last_screen, trouble);
        let lost = if self.step.base.is_none() {
            std::mem::take(&mut self.step.record.unstored)
        } else {
            Vec::new()
        };
        self.row.why.notes.extend((!lost.is_empty()).then_some(Note::Lost(lost)));
        (self.row.pane, self.step.to_sleep) = (self.step.seat.pane(), true);
        self.alive = Some((root.clone(), root.process, Instant::now()));
        Ok(())
    }

    /// Somebody is waiting, so a woken agent gets their keys at once. It is watched for the rest of
    /// the probe window, and should it die they are kept again.
    pub(super) async fn finish_waking(
        &mut self,
        alive: &Alive,
        began: Instant,
    ) -> Result<(), Miss> {
        let (tools, pane) = (self.tools, self.step.seat.pane());
        if let Some(pane) = pane {
            tools.keyboards.turn_on(pane).await;
        }
        let note = self.typed.hand_over(tools.tmux, pane).await;
        self.step.notes.extend(note);
        if timeout_at(began + self.step.timing.probe, alive.main.exited()).await.is_err() {
            return Ok(());
        }
        self.typed.take_back();
        Err(Miss::Died {
            why: Trouble::Died(began.elapsed().as_secs_f32()),
            job: Some(alive.root.clone()),
        })
    }
}
