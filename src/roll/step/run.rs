//! One session's step: mark, stop, start, probe, perhaps roll back, and settle.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    Evidence,
    launch::{OnValues, launch},
    mark::{mark, unmark},
    probe::{Alive, probe},
    scope::{scope_of, scope_of_job},
    shell::shell_line,
    typed::Typed,
    verdict::{Miss, judge},
};
use crate::{
    harness::{Agent, Opening},
    model::{Activity, Behind, Note, Outcome, Phase, Row, Seat, Skip, Trouble},
    observe::{handed_before, leftovers, place_of},
    plan::Step,
    process::{Process, Scope, Stat, Stopped, Table, poll_until, stop},
    roll::tools::{Core, Tools},
    store::{Event, Intent, Record},
    tmux::save_screen,
};

/// How long tmux may take to learn how a process ended.
const EXIT_STATUS_PATIENCE: Duration = Duration::from_millis(200);
/// A death later than this is unlikely to be the values' doing, and is not undone.
const LATE_ROLLBACK: Duration = Duration::from_secs(60);

pub struct Run<'r, 'a> {
    tools: &'r Tools<'a>,
    pub step: Step<'a>,
    pub row: Row,
    /// The process that was left running, and since when.
    alive: Option<(Stat, Process, Instant)>,
    /// As it was last stored.
    intent: Intent,
    was_told_by_paste: bool,
    typed: Typed,
}

impl<'r, 'a> Run<'r, 'a> {
    pub fn new(tools: &'r Tools<'a>, step: Step<'a>) -> Self {
        let row = step.observed.row(Outcome::Failed);
        let intent = step.observed.session.record.intent.clone().unwrap_or_default();
        Self {
            tools,
            row: Row { previous_pid: row.pid, ..row },
            step,
            alive: None,
            intent,
            was_told_by_paste: false,
            typed: Typed::default(),
        }
    }

    /// A skip means that nothing was stopped, and that all is as it was.
    pub async fn carry_out(&mut self, core: &Core<'_>) -> Result<Evidence, Skip> {
        let (scope, observed, _hold) = (self.scope(), self.step.observed, self.tools.tmux.hold());
        let marked = async {
            self.typed.catch(self.tools, &self.step).await?;
            mark(self.tools, &mut self.step, &mut self.intent, &scope).await
        };
        if let Err(skip) = marked.await {
            if self.step.record.intent.is_some() && observed.session.record.intent.is_none() {
                let intent = unmark(self.tools, &self.step.seat, &mut self.intent).await;
                let _ = self
                    .tools
                    .cx
                    .site
                    .state
                    .save(&Record { intent, ..observed.session.record.clone() })
                    .await;
            }
            if let Some(pane) = self.step.seat.pane() {
                self.tools.keyboards.turn_on(pane).await;
            }
            let is_there =
                observed.running().is_some_and(|running| running.main.process.is_alive());
            self.typed
                .hand_over(
                    self.tools.tmux,
                    self.step
                        .seat
                        .pane()
                        .filter(|_| is_there && skip != Skip::Busy(Activity::Asking)),
                )
                .await;
            return Err(skip);
        }
        let _debt = self.tools.tmux.owe();
        let evidence = match self.stop_old(&scope).await {
            Err(survivor) => self.fail(Trouble::Survived(survivor.pid), None, Evidence::Broken),
            Ok(stopped) => {
                let evidence = match self.attempt(OnValues::New, Some(core)).await {
                    Ok(alive) => self.succeed(alive).await,
                    Err(miss) => self.recover(miss).await,
                };
                stopped.iter().for_each(|stopped| self.note_cost_of(stopped));
                evidence
            }
        };
        self.settle().await;
        Ok(evidence)
    }

    fn phase(&self, phase: Phase) {
        tracing::debug!(name = self.row.name, ?phase);
        self.tools.cx.progress.phase(&self.row.name, phase);
    }

    /// The old process, and whatever an unfinished roll was still stopping.
    fn scope(&self) -> Scope {
        let mut scope = self.step.observed.running().map(scope_of).unwrap_or_default();
        if self.intent.shell.is_none() {
            scope.sessions.extend(self.intent.stopping.first());
        }
        scope.required.extend(self.intent.stopping.iter().filter(|process| process.is_alive()));
        scope
    }

    async fn stop(&self, scope: &Scope) -> Result<Stopped, Process> {
        stop(scope, self.step.timing.grace, &self.tools.census).await
    }

    /// `None` if there was nothing to stop.
    async fn stop_old(&mut self, scope: &Scope) -> Result<Option<Stopped>, Process> {
        if scope.required.is_empty() && scope.sessions.is_empty() {
            return Ok(None);
        }
        self.phase(Phase::Stopping);
        let stopped = self.stop(scope).await?;
        (self.row.pid, self.row.stale) = (None, Vec::new());
        self.step.record.leftovers.extend(&stopped.left);
        Ok(Some(stopped))
    }

    fn note_cost_of(&mut self, stopped: &Stopped) {
        if self.step.mid_turn {
            self.row.note(Note::Interrupted {
                was_told: (self.was_told_by_paste || self.step.launch.prompts())
                    && self.alive.is_some(),
            });
        }
        self.row.why.notes.extend(self.step.losses());
        if stopped.killed {
            let harness = self.step.observed.session.harness.as_ref();
            self.row.note(Note::Killed {
                cost: harness.and_then(|harness| harness.cost_of_kill.clone()),
            });
        }
    }

    async fn attempt(&mut self, values: OnValues, core: Option<&Core<'_>>) -> Result<Alive, Miss> {
        self.phase(if values == OnValues::New { Phase::Starting } else { Phase::RollingBack });
        let launched = launch(self.tools, &mut self.step, values).await;
        self.row.pane = self.step.seat.pane();
        if values == OnValues::New {
            self.phase(Phase::Probing);
        }
        let root = launched?;
        let probed = probe(self.tools, &self.step, root.clone());
        let alive = match core {
            Some(core) => core.during_start(&self.step, &root, probed).await?,
            None => probed.await?,
        };
        self.alive = Some((alive.root.clone(), alive.main, Instant::now()));
        (self.row.pid, self.was_told_by_paste) = (Some(alive.main.pid), alive.seen.was_told);
        self.step.record.is_legible = alive.seen.is_legible;
        self.step.record.baseline.clone_from(&alive.seen.baseline);
        Ok(alive)
    }

    async fn succeed(&mut self, mut alive: Alive) -> Evidence {
        let missed = self.step.missed(alive.seen.conversation.as_deref()).map(String::from);
        let (expected, record) = (&self.step.observed.expected, &mut self.step.record);
        record.names.clone_from(&expected.handed);
        record.announces |= alive.seen.has_announced;
        record.inner_agent = record.inner_agent.take().or(alive.seen.inner_agent.take());
        record.conversation = alive.seen.conversation.take().or(record.conversation.take());
        if let Some(meant) = missed {
            return self.fail(Trouble::OtherConversation(meant), None, Evidence::Broken);
        }
        let row = &mut self.row;
        (row.outcome, row.why.trouble) =
            judge(alive.seen.behind.as_ref(), alive.seen.waiting.clone());
        row.stale = alive.seen.behind.iter().flat_map(Behind::names).collect();
        if let Some(held) = alive.seen.env.as_ref().filter(|_| self.step.base.is_none()) {
            let lost = self.step.record.lacking_in(held);
            self.step.record.unstored.clear();
            row.why.notes.extend((!lost.is_empty()).then_some(Note::Lost(lost)));
        }
        for (what, before) in &self.step.record.choices {
            let after = alive.seen.choices.get(what).filter(|after| *after != before);
            row.why.notes.extend(after.map(|after| {
                Note::NotKept(format!("its {what} was \"{before}\", and is now \"{after}\""))
            }));
        }
        row.why.notes.extend(alive.seen.accepted_key.then_some(Note::KeyAccepted));
        row.why
            .notes
            .extend(self.step.launch.typed_right().into_iter().chain(self.step.notes.drain(..)));
        self.see_to_leftovers().await;
        match alive.seen.waiting {
            Some(_) if alive.seen.is_at_own_dialog => Evidence::None,
            Some(_) => Evidence::Waiting,
            None => Evidence::Lived,
        }
    }

    async fn see_to_leftovers(&mut self) {
        let observed = self.step.observed;
        let holding = leftovers::holding_retired(
            &self.step.record.leftovers,
            &observed.expected,
            observed.held(),
        );
        if self.tools.cx.options.tuning.kill_leftovers() && !holding.is_empty() {
            let mut ended = leftovers::name(&holding);
            // Whoever survives is still named, so the result adds nothing.
            let _ = self.stop(&Scope { required: holding.clone(), ..Scope::default() }).await;
            ended.retain(|named| {
                !holding.iter().any(|process| process.pid == named.pid && process.is_alive())
            });
            self.row.note(Note::EndedLeftovers(leftovers::describe(&ended)));
        }
        self.row.leftovers = leftovers::name(&holding);
        if !self.row.leftovers.is_empty() {
            self.row.note(Note::StaleLeftovers(leftovers::describe(&self.row.leftovers)));
        }
    }

    /// Puts a session whose new process died back on its old environment.
    async fn recover(&mut self, miss: Miss) -> Evidence {
        let observed = self.step.observed;
        let (why, job) = match miss {
            Miss::Blocked(why) => return self.fail(Trouble::Blocked(why), None, Evidence::Broken),
            Miss::Died { why, job } => (why, job),
        };
        let is_clear = self.clear_remains(job.as_ref()).await;
        if self.step.base.is_none() || !self.tools.cx.options.tuning.rollback() || !is_clear {
            // With nothing stopped for it, nothing was lost by trying.
            let evidence =
                if observed.running().is_some() { Evidence::Unexplained } else { Evidence::Broken };
            return self.fail(why, None, evidence);
        }
        if let Seat::Pane { pane, .. } = self.step.seat {
            let _ = self.tools.tmux.run(save_screen(pane)).await;
        }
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

    fn fail(&mut self, trouble: Trouble, note: Option<Note>, evidence: Evidence) -> Evidence {
        self.row.end_in(Outcome::Failed, trouble);
        self.row.why.notes.extend(note);
        if self.row.pid.is_none() && !self.step.is_first() {
            let verb = if self.is_revival() { "start" } else { "restart" };
            self.row.note(Note::Down { verb, name: self.step.observed.session.quoted_name() });
            let (argv, secrets) = (self.step.launch.argv(), self.step.observed.secrets(None));
            let is_showable = self.step.seat.shell().is_some()
                && !secrets.are_among(argv.iter().map(|word| &**word));
            self.row.why.notes.extend(shell_line(&argv).filter(|_| is_showable).map(Note::ByHand));
        }
        evidence
    }

    /// Whether `start` began this, for a session that no roll had stopped.
    fn is_revival(&self) -> bool {
        let observed = self.step.observed;
        observed.running().is_none()
            && observed
                .session
                .record
                .intent
                .as_ref()
                .is_none_or(|intent| intent.stopping.is_empty())
    }

    /// Puts the pane back, and stores and logs how the step ended.
    async fn settle(&mut self) {
        let (tools, is_revival) = (self.tools, self.is_revival());
        let left_to_undo = unmark(tools, &self.step.seat, &mut self.intent).await;
        let is_at_prompt = self.alive.as_ref().is_some_and(|(_, main, _)| main.is_alive())
            && self.row.outcome != Outcome::Waiting;
        self.row.why.notes.extend(
            self.typed.hand_over(tools.tmux, self.step.seat.pane().filter(|_| is_at_prompt)).await,
        );
        if let Some(pane) = self.step.seat.pane().filter(|_| is_revival && self.alive.is_some()) {
            let pane = tools.tmux.pane(pane).await.ok().flatten();
            self.row.tmux_target = pane
                .as_ref()
                .map_or(std::mem::take(&mut self.row.tmux_target), |pane| pane.session().into());
            self.row.why.notes.extend(pane.as_ref().map(|pane| Note::Where(pane.address())));
            self.step.record.place = pane.map(|pane| place_of(&pane));
            self.step.record.owns_pane &= self.step.seat.shell().is_none();
        }
        let record = &mut self.step.record;
        record.leftovers.retain(|process| process.is_alive());
        record.intent = match &self.alive {
            Some((root, ..)) => {
                record.set_running(root.process, tools.server);
                left_to_undo
            }
            None if tools.tmux.failure().is_some() => Some(self.intent.clone()),
            None if is_revival => None,
            None => Some(Intent { failed: true, source: None, ..self.intent.clone() }),
        };
        if let Err(failure) = tools.cx.site.state.save(record).await {
            self.row.note(Note::NotRecorded);
            let _ = tools.failure.set(failure);
        }
        let detail = self.row.why.detail();
        let event = match self.row.outcome {
            Outcome::Failed => {
                Event::RestartFailed { error: &detail, rolled_back: self.row.rolled_back }
            }
            _ if is_revival => Event::Spawned,
            outcome => Event::Restarted { outcome: outcome.into(), stale: &self.row.stale },
        };
        tools.cx.site.log(event, &self.step.observed.session, &self.row.tmux_target);
    }

    pub fn has_died_since(&self) -> bool {
        self.alive.as_ref().is_some_and(|(_, main, _)| !main.is_alive())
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
        if may_undo && mark(self.tools, &mut self.step, &mut self.intent, &scope).await.is_ok() {
            self.recover(Miss::Died { why: Trouble::DiedLater, job: Some(root) }).await;
        } else {
            self.fail(Trouble::DiedLater, None, Evidence::None);
        }
        self.settle().await;
    }
}
