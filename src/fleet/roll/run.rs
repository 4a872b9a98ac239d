//! One session's step: mark, stop, start, probe, perhaps roll back, and settle.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    Roll, Task,
    canary::Evidence,
    launch::{Miss, Values},
    leftovers,
    probe::Alive,
    seat::{Seat, scope_of, scope_of_job},
    shell::shell_line,
};
use crate::{
    env::Environment,
    fleet::{
        report::{Outcome, Phase, Row},
        secrets::Secrets,
        tmux::save_screen,
        wanted::handed_before,
    },
    harness::Opening,
    process::{Process, Scope, Stat, Stopped, stop},
    store::record::Intent,
};

/// A death later than this is as likely to be a person quitting, and is not undone.
const LATE_ROLLBACK: Duration = Duration::from_secs(60);

pub struct Run<'r, 'a> {
    pub(super) roll: &'r Roll<'a>,
    pub(super) task: Task<'a>,
    pub row: Row,
    /// The process that was left running, and since when.
    pub(super) alive: Option<(Stat, Process, Instant)>,
    /// As it was last stored.
    pub(super) intent: Intent,
}

impl<'r, 'a> Run<'r, 'a> {
    pub fn new(roll: &'r Roll<'a>, task: Task<'a>) -> Self {
        let row = task.row(Outcome::Failed);
        let intent = task.seen.session.record.intent.clone().unwrap_or_default();
        Self { roll, row: Row { previous_pid: row.pid, ..row }, task, alive: None, intent }
    }

    pub async fn carry_out(&mut self) -> Evidence {
        let scope = self.scope();
        if let Err(skip) = self.mark(&scope).await {
            self.unmark().await;
            self.row = self.task.row(Outcome::Skipped).skipped(skip);
            return Evidence::None;
        }
        let evidence = match self.stop_old(&scope).await {
            Err(survivor) => self.fail(
                format!("process {} survived KILL, so no second copy was started", survivor.pid),
                Evidence::Broken,
            ),
            Ok(stopped) => {
                let evidence = match self.attempt(Values::New).await {
                    Ok(alive) => self.succeed(alive).await,
                    Err(miss) => self.recover(miss).await,
                };
                self.note_cost_of(stopped);
                evidence
            }
        };
        self.settle().await;
        evidence
    }

    fn held(&self) -> Option<&'a Environment> {
        self.task.seen.running()?.env.as_ref()
    }

    fn phase(&self, phase: Phase) {
        tracing::debug!(name = self.task.seen.name(), ?phase);
        self.roll.setting.observer.phase(self.task.seen.name(), phase);
    }

    /// The old process, and whatever an unfinished roll was still stopping.
    fn scope(&self) -> Scope {
        let mut scope = self.task.seen.running().map(scope_of).unwrap_or_default();
        if self.intent.shell.is_none() {
            scope.sessions.extend(self.intent.stopping.first());
        }
        scope.required.extend(self.intent.stopping.iter().filter(|process| process.is_alive()));
        scope
    }

    /// `None` if there was nothing to stop.
    async fn stop_old(&mut self, scope: &Scope) -> Result<Option<Stopped>, Process> {
        if scope.required.is_empty() && scope.sessions.is_empty() {
            return Ok(None);
        }
        self.phase(Phase::Stopping);
        let stopped = stop(scope, self.roll.setting.options.grace, &self.roll.census).await?;
        (self.row.pid, self.row.stale) = (None, Vec::new());
        self.task.step.record.leftovers.extend(&stopped.left);
        Ok(Some(stopped))
    }

    fn note_cost_of(&mut self, stopped: Option<Stopped>) {
        let Some(stopped) = stopped else { return };
        if self.task.step.mid_turn {
            let was_told = self.task.step.prompts() && self.alive.is_some();
            let told = if was_told { ", and told to carry on" } else { "" };
            self.row.note(format!("interrupted in the middle of a turn{told}"));
        }
        if stopped.killed {
            let cost =
                self.task.seen.session.harness.as_ref().and_then(|harness| harness.cost_of_kill());
            self.row.note(format!(
                "it ignored TERM and was killed{}",
                cost.map(|cost| format!(", so {cost}")).unwrap_or_default()
            ));
        }
    }

    async fn attempt(&mut self, values: Values) -> Result<Alive, Miss> {
        self.phase(if values == Values::New { Phase::Starting } else { Phase::RollingBack });
        let launched = self.roll.launch(&mut self.task, values).await;
        self.unmute().await;
        self.row.pane = self.task.seat.pane();
        if values == Values::New {
            self.phase(Phase::Probing);
        }
        let result = self.roll.probe(&self.task, launched?).await;
        if let Ok(alive) = &result {
            self.alive = Some((alive.root.clone(), alive.main, Instant::now()));
            self.row.pid = Some(alive.main.pid);
        }
        result
    }

    async fn succeed(&mut self, alive: Alive) -> Evidence {
        let missed = self.task.step.missed(alive.conversation.as_deref()).map(|meant| {
            format!("it came back on another conversation, as if its arguments were dropped; resume {meant} by hand")
        });
        let (wanted, record) = (&self.task.wanted, &mut self.task.step.record);
        record.names = wanted.handed.clone();
        record.announces |= alive.has_announced;
        record.inner_agent = record.inner_agent.take().or(alive.inner_agent);
        record.conversation = alive.conversation.or(record.conversation.take());
        if let Some(why) = missed {
            return self.fail(why, Evidence::Broken);
        }
        self.row.outcome = Outcome::Restarted;
        let daemon = alive
            .daemon
            .and_then(|daemon| Some((daemon.process.pid, daemon.process.environment()?)));
        if let Some(held) = alive.env.as_ref().filter(|held| !wanted.stale(held).is_empty()) {
            (self.row.outcome, self.row.stale) = (Outcome::Stale, wanted.stale(held));
            self.row.note(format!(
                "the new process differs in {}; look for a wrapper or profile that sets it",
                wanted.describe(held)
            ));
        } else if let Some((pid, held)) = daemon.filter(|(_, held)| !wanted.stale(held).is_empty())
        {
            (self.row.outcome, self.row.stale) = (Outcome::Stale, wanted.stale(&held));
            self.row.has_stale_daemon = true;
            self.row.note(format!(
                "its daemon (pid {pid}) differs in {}; pass --refresh-daemons",
                wanted.describe(&held)
            ));
        } else if alive.env.is_none() {
            self.row.outcome = Outcome::Unverified;
            self.row.note("its environment cannot be read");
        } else if alive.is_waiting {
            self.row.outcome = Outcome::Waiting;
            self.row.note(
                "it has not become ready, and seems to sit at a prompt; answer that in its pane",
            );
        }
        self.task.step.all_notes().iter().for_each(|note| self.row.note(note));
        self.see_to_leftovers().await;
        if alive.is_waiting { Evidence::Waiting } else { Evidence::Lived }
    }

    async fn see_to_leftovers(&mut self) {
        let options = self.roll.setting.options;
        let holding = leftovers::holding_retired(
            &self.task.step.record.leftovers,
            &self.task.wanted,
            self.held(),
        );
        if options.kill_leftovers && !holding.is_empty() {
            let before = leftovers::name(&holding);
            leftovers::end(&holding, options.grace, &self.roll.census).await;
            let ended: Vec<_> = before
                .into_iter()
                .filter(|named| {
                    holding.iter().any(|process| process.pid == named.pid && !process.is_alive())
                })
                .collect();
            self.row.note(format!("ended its leftovers: {}", leftovers::describe(&ended)));
        }
        self.row.leftovers = leftovers::name(&holding);
        if !self.row.leftovers.is_empty() {
            self.row.note(format!(
                "left running with a retired value: {}; end them with --kill-leftovers",
                leftovers::describe(&self.row.leftovers)
            ));
        }
    }

    /// Puts a session whose new process died back on its old environment.
    async fn recover(&mut self, miss: Miss) -> Evidence {
        let (why, job) = match miss {
            Miss::Blocked(why) => {
                // A shell that ignores Ctrl-C goes on with its line, and may have started another.
                self.row.may_be_running = self
                    .task
                    .seat
                    .shell()
                    .and_then(Process::stat)
                    .is_some_and(|shell| !shell.is_foreground());
                return self.fail(why, Evidence::Broken);
            }
            Miss::Died { why, job } => (why, job),
        };
        let is_clear = self.clear_remains(job.as_ref()).await;
        if self.task.step.base.is_none() || !self.roll.setting.options.rollback || !is_clear {
            // With nothing stopped for it, nothing was lost by trying.
            return self.fail(
                why,
                if self.task.seen.running().is_some() {
                    Evidence::Unexplained
                } else {
                    Evidence::Broken
                },
            );
        }
        if let Seat::Pane { pane, .. } = self.task.seat {
            let _ = self.roll.tmux.run(save_screen(pane)).await;
        }
        self.resume_if_begun();
        match self.attempt(Values::Old).await {
            Ok(alive) => {
                self.task.step.record.names = handed_before(&self.task.seen.session, self.held());
                self.row.stale =
                    alive.env.map(|held| self.task.wanted.stale(&held)).unwrap_or_default();
                self.row.rolled_back = true;
                self.fail(
                    format!("{why}; it runs again on its old environment, so check the new values"),
                    Evidence::ValuesAtFault,
                )
            }
            Err(Miss::Died { job, .. }) => {
                self.clear_remains(job.as_ref()).await;
                self.fail(
                    format!("{why}, and it died on its old environment too"),
                    Evidence::Broken,
                )
            }
            Err(Miss::Blocked(blocked)) => self.fail(
                format!("{why}, and it could not be rolled back: {blocked}"),
                Evidence::Broken,
            ),
        }
    }

    /// A new conversation that the dead process did begin cannot be begun again.
    fn resume_if_begun(&mut self) {
        let step = &mut self.task.step;
        if let (Some(resume), Some(env)) = (&mut step.resume, &step.base)
            && let Opening::Fresh(Some(id)) = &resume.opening
            && resume.harness.check_resumable(id, &step.cwd, env, None).is_ok()
        {
            resume.opening = Opening::Resume(id.clone());
        }
    }

    /// Ends what a process that died has left in the pane, such as its wrapper.
    async fn clear_remains(&self, job: Option<&Stat>) -> bool {
        let Some(job) = job else { return true };
        stop(
            &scope_of_job(job, self.task.seat.shell().is_some()),
            self.roll.setting.options.grace,
            &self.roll.census,
        )
        .await
        .is_ok()
    }

    fn fail(&mut self, why: String, evidence: Evidence) -> Evidence {
        self.row.outcome = Outcome::Failed;
        self.row.note(why);
        if self.row.pid.is_none() && !self.task.is_first {
            let verb = if self.is_revival() { "start" } else { "restart" };
            let name = shlex::try_quote(self.task.seen.name()).unwrap_or_default();
            let state = if self.row.may_be_running {
                "its shell runs something else"
            } else {
                "it is not running"
            };
            self.row
                .note(format!("{state}: see its pane, then run `loop {verb} {name}` from another"));
            let (seen, argv) = (self.task.seen, self.task.step.argv());
            let secrets = Secrets::new(&seen.session, &self.task.wanted, &[self.held()]);
            let is_showable = self.task.step.record.command.is_some()
                && !argv.iter().any(|word| secrets.are_in(word));
            if let Some(line) =
                shell_line(&argv).filter(|_| is_showable && self.task.seat.shell().is_some())
            {
                self.row
                    .note(format!("by hand, it resumes with `{}`", String::from_utf8_lossy(&line)));
            }
        }
        evidence
    }

    /// Whether `start` began this, for a session that no roll had stopped.
    pub(super) fn is_revival(&self) -> bool {
        self.task.seen.running().is_none()
            && self
                .task
                .seen
                .session
                .record
                .intent
                .as_ref()
                .is_none_or(|intent| intent.stopping.is_empty())
    }

    pub fn has_died_since(&self) -> bool {
        self.alive.as_ref().is_some_and(|(_, main, _)| !main.is_alive())
    }

    pub async fn after_late_death(&mut self) {
        let Some((root, _, since)) = self.alive.take() else { return };
        let was_rolled_back = std::mem::take(&mut self.row.rolled_back);
        (self.row.pid, self.row.stale, self.row.detail) = (None, Vec::new(), String::new());
        let why = "it lived through the probe window, and died before the roll ended".to_owned();
        let may_undo = !was_rolled_back
            && since.elapsed() < LATE_ROLLBACK
            && !self.roll.setting.options.probe.is_zero();
        if may_undo
            && self.mark(&scope_of_job(&root, self.task.seat.shell().is_some())).await.is_ok()
        {
            self.recover(Miss::Died { why, job: Some(root) }).await;
        } else {
            self.fail(why, Evidence::None);
        }
        self.settle().await;
    }
}
