//! One session's step: mark, stop, start, probe, perhaps roll back, and settle.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    Evidence,
    launch::{OnValues, launch},
    mark::{mark, unmark},
    placeholder,
    probe::{Alive, probe},
    scope::scope_of,
    shell::shell_line,
    typed::Typed,
    verdict::{Miss, judge},
};
use crate::{
    model::{Activity, Behind, Goal, Note, Outcome, Phase, Row, Skip, Trouble},
    observe::{leftovers, place_of, remember},
    plan::Step,
    process::{Process, Scope, Stat, Stopped, poll_until, stop},
    roll::tools::{Core, Tools},
    store::{Event, Intent, Record, Text},
};

/// Codex's daemon keeps a conversation for a minute after its agent has ended.
const LOCK_PATIENCE: Duration = Duration::from_secs(90);

pub struct Run<'r, 'a> {
    pub(super) tools: &'r Tools<'a>,
    pub step: Step<'a>,
    pub row: Row,
    /// The process that was left running, and since when.
    pub(super) alive: Option<(Stat, Process, Instant)>,
    /// As it was last stored.
    pub(super) intent: Intent,
    was_told_by_paste: bool,
    pub(super) typed: Typed,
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
        let last_screen = placeholder::last_screen(self.tools, &self.step).await;
        let freed = self.step.to_sleep.then(|| observed.memory()).flatten();
        let marked = async {
            self.typed.catch(self.tools, &self.step).await?;
            if let Some(placeholder) = observed.life.placeholder() {
                self.typed.take_from(placeholder).await;
            }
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
            Ok(_) if self.step.to_sleep => match self.lay_down(&last_screen, "").await {
                Ok(()) => {
                    (self.row.outcome, self.row.freed) = (Outcome::Asleep, freed.unwrap_or(0));
                    Evidence::Lived
                }
                Err(miss) => self.recover(miss).await,
            },
            Ok(stopped) => {
                let started = async {
                    self.pave_way().await?;
                    self.attempt(OnValues::New, Some(core)).await
                };
                let evidence = match started.await {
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
        let mut scope = self.step.observed.life.occupant().map(scope_of).unwrap_or_default();
        if self.intent.shell.is_none() {
            scope.sessions.extend(self.intent.stopping.first());
        }
        scope.required.extend(self.intent.stopping.iter().filter(|process| process.is_alive()));
        scope
    }

    pub(super) async fn stop(&self, scope: &Scope) -> Result<Stopped, Process> {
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
            let was_told =
                (self.was_told_by_paste || self.step.launch.prompts()) && self.alive.is_some();
            let is_limited = self.step.work.is_some_and(|work| work.is_limited);
            self.row.note(if is_limited {
                Note::WasLimited { was_told }
            } else {
                Note::Interrupted { was_told }
            });
        }
        self.row.why.notes.extend(self.step.losses());
        if stopped.killed {
            // It costs nothing that the screen had shown.
            let harness = self
                .step
                .observed
                .session
                .harness
                .as_ref()
                .filter(|_| self.step.record.choices.is_empty());
            self.row.note(Note::Killed {
                cost: harness.and_then(|harness| harness.cost_of_kill.clone()),
            });
        }
    }

    /// Sees to it that the next process can open its conversation.
    async fn pave_way(&mut self) -> Result<(), Miss> {
        let launch = &self.step.launch;
        if let Some(removal) = &launch.removal {
            let uncopied = |error| Miss::Died {
                why: Trouble::Blocked(format!("its conversation could not be copied: {error}")),
                job: None,
            };
            removal.carry_out().map_err(uncopied)?;
            self.step.notes.push(Note::Copied(removal.to.clone()));
        }
        poll_until(LOCK_PATIENCE, async || !launch.is_locked_out()).await;
        Ok(())
    }

    pub(super) async fn attempt(
        &mut self,
        values: OnValues<'_>,
        core: Option<&Core<'_>>,
    ) -> Result<Alive, Miss> {
        self.phase(if values == OnValues::New { Phase::Starting } else { Phase::RollingBack });
        let launched = launch(self.tools, &mut self.step, values).await;
        self.row.pane = self.step.seat.pane();
        if values == OnValues::New {
            self.phase(Phase::Probing);
        }
        let (root, began) = (launched?, Instant::now());
        let probed = probe(self.tools, &self.step, root.clone());
        let alive = match core {
            Some(core) => core.during_start(&self.step, &root, probed).await?,
            None => probed.await?,
        };
        if self.step.observed.is_asleep() && alive.seen.waiting.is_none() {
            self.finish_waking(&alive, began).await?;
        }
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
        remember::switch(record, self.step.observed);
        if let Some(removal) = &self.step.launch.removal {
            record.home = Some(Text::new(&removal.to));
        }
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
        let removed =
            Vec::from_iter(self.step.observed.behind.removed().into_iter().map(String::from));
        let is_chosen = row.is_named || self.tools.cx.options.goal == Goal::Switch;
        row.why.notes.extend((is_chosen && !removed.is_empty()).then_some(Note::Removed(removed)));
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

    pub(super) fn fail(
        &mut self,
        trouble: Trouble,
        note: Option<Note>,
        evidence: Evidence,
    ) -> Evidence {
        self.row.end_in(Outcome::Failed, trouble);
        self.row.why.notes.extend(note);
        remember::no_switch(&mut self.step.record, self.step.observed);
        if self.alive.is_none() && self.row.pid.is_none() && !self.step.is_first() {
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
        observed.life.occupant().is_none()
            && observed
                .session
                .record
                .intent
                .as_ref()
                .is_none_or(|intent| intent.stopping.is_empty())
    }

    /// Puts the pane back, and stores and logs how the step ended.
    pub(super) async fn settle(&mut self) {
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
            Some((root, ..)) if self.step.to_sleep => {
                record.set_asleep(root.process, tools.server);
                left_to_undo
            }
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
            Outcome::Asleep => Event::Slept,
            _ if self.step.observed.is_asleep() => Event::Woke,
            _ if is_revival => Event::Spawned,
            outcome => Event::Restarted { outcome: outcome.into(), stale: &self.row.stale },
        };
        tools.cx.site.log(event, &self.step.observed.session, &self.row.tmux_target);
    }
}
