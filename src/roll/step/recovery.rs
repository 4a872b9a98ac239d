//! What a step does when its new process dies.

use std::time::Duration;

use super::{Evidence, Run, launch::OnValues, mark::mark, scope::scope_of_job, verdict::Miss};
use crate::{
    failure::Failure,
    harness::{Agent, Opening},
    model::{Note, Seat, Trouble},
    observe::handed_before,
    plan::Step,
    process::{Stat, Table, poll_until},
    tmux::save_screen,
};

/// How long tmux may take to learn how a process ended.
const EXIT_STATUS_PATIENCE: Duration = Duration::from_millis(200);
/// A death later than this is unlikely to be the values' doing, and is not undone.
const LATE_ROLLBACK: Duration = Duration::from_secs(60);

impl Run<'_, '_> {
    /// Puts a session whose new process died back on its old environment.
    pub(super) async fn recover(&mut self, miss: Miss) -> Evidence {
        let observed = self.step.observed;
        let (why, job) = match miss {
            Miss::Blocked(why) => {
                // The next agent would be stopped for nothing too.
                if why.contains("fork failed") {
                    let cure =
                        "raise tmux's limits on open files and processes, then run this again";
                    let _ =
                        self.tools.failure.set(Failure::fault("tmux cannot start a process", cure));
                }
                return self.fail(Trouble::Blocked(why), None, Evidence::Broken);
            }
            Miss::Died { why, job } => (why, job),
        };
        let is_clear = self.clear_remains(job.as_ref()).await;
        if observed.is_asleep() && is_clear {
            self.typed.gather().await;
            let is_asleep = self.lay_down("", &format!("It could not wake: {why}.")).await.is_ok();
            return self.fail(why, is_asleep.then_some(Note::StaysAsleep), Evidence::None);
        } else if self.step.base.is_none() || !self.tools.cx.options.tuning.rollback() || !is_clear
        {
            // With nothing stopped for it, nothing was lost by trying.
            let evidence =
                if observed.running().is_some() { Evidence::Unexplained } else { Evidence::Broken };
            return self.fail(why, None, evidence);
        }
        if let Seat::Pane { pane, .. } = self.step.seat {
            let _ = self.tools.tmux.run(save_screen(pane)).await;
        }
        // What it last chose is read from the folder that it returns to.
        (self.step.launch.env, self.step.to_sleep) =
            (self.step.base.clone().unwrap_or_default(), false);
        self.step
            .launch
            .resume
            .iter_mut()
            .for_each(|resume| resume.is_apart = observed.session.record.switch.is_some());
        self.resume_if_begun();
        let (note, evidence) = match self.attempt(OnValues::Old, None).await {
            Ok(alive) => {
                self.step.record.names = handed_before(&observed.session, observed.held());
                self.row.stale =
                    alive.seen.env.map(|held| observed.expected.stale(&held)).unwrap_or_default();
                self.row.rolled_back = true;
                (Note::RolledBack, Evidence::ValuesAtFault)
            }
            Err(Miss::Died { job, .. }) => {
                self.clear_remains(job.as_ref()).await;
                (Note::DiedOnOldValues, Evidence::Broken)
            }
            Err(Miss::Blocked(why)) => {
                (Note::NotRolledBack(Trouble::Blocked(why)), Evidence::Broken)
            }
        };
        self.fail(why, Some(note), evidence)
    }

    /// A new conversation that the dead process did begin cannot be begun again.
    fn resume_if_begun(&mut self) {
        let Step { launch, base, .. } = &mut self.step;
        if let (Some(resume), Some(env)) = (&mut launch.resume, base)
            && let Opening::Fresh(Some(id)) = &resume.opening
            && resume
                .harness
                .check_resumable(id, &Agent::next(&launch.cwd, env, &Table::default()), None)
                .is_ok()
        {
            resume.opening = Opening::Resume(id.clone());
        }
    }

    /// Ends what a process that died has left in the pane, such as its wrapper.
    async fn clear_remains(&self, job: Option<&Stat>) -> bool {
        let Some(job) = job else { return true };
        self.stop(&scope_of_job(job, self.step.seat.shell().is_some())).await.is_ok()
    }

    pub fn has_died_since(&self) -> bool {
        !self.step.to_sleep && self.alive.as_ref().is_some_and(|(_, main, _)| !main.is_alive())
    }

    pub async fn after_late_death(&mut self) {
        let Some((root, _, since)) = self.alive.take() else { return };
        // In a shell nothing tells a death from a person's quitting.
        let pane = self.step.seat.pane().filter(|_| self.step.seat.shell().is_none());
        let has_crashed = async || match pane {
            Some(pane) => self.tools.tmux.has_crashed(pane).await,
            None => false,
        };
        if !poll_until(EXIT_STATUS_PATIENCE, has_crashed).await {
            (self.row.pid, self.row.stale) = Default::default();
            return self.row.note(Note::EndedSince(self.step.observed.session.quoted_name()));
        }
        let _debt = self.tools.tmux.owe();
        let was_rolled_back = std::mem::take(&mut self.row.rolled_back);
        (self.row.pid, self.row.stale, self.row.why) = Default::default();
        let may_undo = !was_rolled_back
            && since.elapsed() < LATE_ROLLBACK
            && !self.step.timing.probe.is_zero();
        let scope = scope_of_job(&root, self.step.seat.shell().is_some());
        // That was the first process's, whose absence would now be taken for a quit.
        self.step.work = None;
        if may_undo && mark(self.tools, &mut self.step, &mut self.intent, &scope).await.is_ok() {
            self.recover(Miss::Died { why: Trouble::DiedLater, job: Some(root) }).await;
        } else {
            self.fail(Trouble::DiedLater, None, Evidence::None);
        }
        self.settle().await;
    }
}
