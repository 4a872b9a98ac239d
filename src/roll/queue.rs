//! When each step of a roll gets its turn.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
    time::Duration,
};

use futures_util::future::join_all;
use tokio::{
    sync::{Mutex, Semaphore},
    time::{Instant, sleep},
};

use super::{
    canary::Canary,
    daemons::Daemons,
    step::{Evidence, Run},
    tools::{BUSY_POLL, Core, Cores, Tools},
};
use crate::{
    failure::{Failure, Result},
    model::{Phase, Report, Row, Skip, Work},
    plan::Step,
    process::descriptor_limit,
    store::Event,
};

const LOOK_COST: Duration = Duration::from_millis(20);

pub struct Queue<'r, 'a> {
    tools: &'r Tools<'a>,
    daemons: Daemons,
    places: Semaphore,
    cores: Cores,
    began: Instant,
    /// How many steps wait for their agents.
    waiting: Cell<u32>,
}

/// The sessions of one source and harness, or those that one harness's upgrade moves.
struct Group {
    canary: RefCell<Canary>,
    /// Held by the one that goes first.
    alone: Mutex<()>,
}

impl Group {
    fn new(canary: Canary) -> Rc<Self> {
        Rc::new(Self { canary: canary.into(), alone: Mutex::new(()) })
    }
}

enum Turn<'r, 'a> {
    /// The agent has become busy, and goes back to waiting.
    NotYet(Box<Step<'a>>),
    Ran(Box<Run<'r, 'a>>, Evidence),
}

enum Ended<'r, 'a> {
    Skipped(Box<Row>),
    Ran(Box<Run<'r, 'a>>),
}

impl<'r, 'a> Queue<'r, 'a> {
    pub fn new(tools: &'r Tools<'a>, daemons: Daemons, steps: &[Step]) -> Self {
        // A session in flight holds a pidfd, a socket and perhaps a terminal and a paste.
        let affordable = descriptor_limit().saturating_sub(64) / 8;
        let places =
            tools.cx.options.tuning.parallel().min(affordable).clamp(1, Semaphore::MAX_PERMITS);
        let (places, cores) = (Semaphore::new(places), Cores::new(steps));
        Self { tools, daemons, places, cores, began: Instant::now(), waiting: Cell::new(0) }
    }

    /// Runs the steps, and adds their rows to `report`.
    pub async fn run(&self, steps: Vec<Step<'a>>, report: &mut Report) {
        // The panes of a fleet that is being started do not exist yet.
        self.tools.tmux.pace_for(self.tools.fleet.scene.panes.len().max(steps.len()));
        let (mut groups, mut upgrades, canary) =
            (HashMap::new(), HashMap::new(), self.tools.cx.options.tuning.canary());
        let new = || Group::new(Canary::new(canary));
        let sessions = steps.into_iter().map(|step| {
            let (record, source) = (&step.observed.session.record, step.observed.expected.source());
            let mut own = Vec::new();
            if step.observed.behind.has_program() {
                own.push(Rc::clone(
                    upgrades
                        .entry(&record.harness)
                        .or_insert_with(|| Group::new(Canary::of_upgrade(canary))),
                ));
            }
            // What an earlier roll left down or half stopped waits for nobody, and proves nothing.
            own.push(if step.observed.life.is_unsettled() {
                new()
            } else {
                Rc::clone(groups.entry((source, &record.harness)).or_insert_with(new))
            });
            self.session(Box::new(step), own)
        });
        let work = async {
            join_all(join_all(sessions).await.into_iter().map(|ended| self.check_again(ended)))
                .await
        };
        tokio::select! {
            rows = work => report.rows.extend(rows),
            never = self.tools.channel.serve() => match never {},
        }
        let halt = |group: &Rc<Group>| group.canary.borrow().halt().map(String::from);
        report.halts.extend(upgrades.values().chain(groups.values()).filter_map(halt));
        report.halts.dedup();
        report.broken_programs.extend(
            upgrades
                .iter()
                .filter(|(_, group)| halt(group).is_some())
                .map(|(harness, _)| harness.to_string()),
        );
        report
            .halts
            .iter()
            .for_each(|halt| self.tools.cx.site.events.log(Event::Halted { error: halt }, None));
        report.failure = self.breakdown();
    }

    async fn session(&self, mut step: Box<Step<'a>>, groups: Vec<Rc<Group>>) -> Ended<'r, 'a> {
        let observed = step.observed;
        let skip = loop {
            if let Err(skip) = self.wait_until_idle(&mut step, &groups).await {
                break skip;
            }
            let mut canaries = Vec::new();
            for group in &groups {
                let canary = group.alone.lock().await;
                canaries.extend(group.canary.borrow().needs_canary().then_some(canary));
            }
            let _place = self.places.acquire().await;
            let core = self.cores.wait_for_one(&self.tools.census).await;
            let pane_pid = step.pane.as_ref().and_then(|pane| pane.pid);
            let turn = Box::pin(self.take_turn(step, &groups, &core));
            let (run, evidence) = match core.during_step(pane_pid, turn).await {
                Ok(Turn::Ran(run, evidence)) => (run, evidence),
                Ok(Turn::NotYet(waiting)) => {
                    step = waiting;
                    continue;
                }
                Err(skip) => break skip,
            };
            groups
                .iter()
                .for_each(|group| group.canary.borrow_mut().learn(observed.name(), evidence));
            tracing::info!(name = observed.name(), ?evidence, "step ended");
            self.tools.cx.progress.row(&run.row);
            return Ended::Ran(run);
        };
        let row = observed.skipped(skip);
        self.tools.cx.progress.row(&row);
        Ended::Skipped(Box::new(row))
    }

    async fn take_turn(
        &self,
        mut step: Box<Step<'a>>,
        groups: &[Rc<Group>],
        core: &Core<'_>,
    ) -> Result<Turn<'r, 'a>, Skip> {
        self.last_check(&mut step, groups).await?;
        if self.tools.obstacle(&step).is_some() || step.must_ask {
            return Ok(Turn::NotYet(step));
        }
        let mut run = Box::new(Run::new(self.tools, *step));
        match run.carry_out(core).await {
            Ok(evidence) => Ok(Turn::Ran(run, evidence)),
            Err(Skip::Busy(_)) => Ok(Turn::NotYet(Box::new(run.step))),
            Err(skip) => Err(skip),
        }
    }

    async fn wait_until_idle(&self, step: &mut Step<'a>, groups: &[Rc<Group>]) -> Result<(), Skip> {
        while let Some(activity) = self.tools.obstacle(step) {
            self.may_begin(groups)?;
            if self.began.elapsed() >= self.tools.cx.options.tuning.wait() {
                return Err(Skip::Busy(activity));
            }
            self.tools.cx.progress.phase(step.observed.name(), Phase::Busy(activity));
            // Each look is a call of tmux, so the more that wait, the more rarely each looks.
            self.waiting.update(|waiting| waiting + 1);
            self.tools.tmux.while_idle(sleep(BUSY_POLL.max(LOOK_COST * self.waiting.get()))).await;
            self.waiting.update(|waiting| waiting - 1);
            Box::pin(self.tools.replan(step, None)).await?;
        }
        Ok(())
    }

    async fn last_check(&self, step: &mut Step<'a>, groups: &[Rc<Group>]) -> Result<(), Skip> {
        self.may_begin(groups)?;
        self.tools.tmux.connect().await.map_err(|error| Skip::Halted(error.to_string()))?;
        self.tools.replan(step, None).await?;
        if self.tools.obstacle(step).is_none() && self.daemons.is_due_for(step) {
            if !self.tools.cx.options.now && Daemons::is_at_work(self.tools, step.observed).await {
                step.work = Some(Work { task: true, ..Work::default() });
                return Ok(());
            }
            self.tools.tmux.while_idle(self.daemons.refresh_for(self.tools.cx, step)).await;
            self.tools.replan(step, None).await?;
        }
        if step.must_ask && self.tools.obstacle(step).is_none() {
            let _hold = self.tools.tmux.hold();
            let answer = self.tools.ask(step.observed, step.work.unwrap_or_default()).await;
            self.tools.replan(step, Some(answer)).await?;
        }
        // None is stopped unless the launcher is known to run.
        self.tools.ticket(step.observed.name()).await.map_err(Skip::Halted)?;
        self.may_begin(groups)
    }

    fn breakdown(&self) -> Option<Failure> {
        self.tools.failure.get().cloned().or_else(|| self.tools.tmux.failure().map(Failure::from))
    }

    fn may_begin(&self, groups: &[Rc<Group>]) -> Result<(), Skip> {
        let cancelled = self.tools.cx.cancel.is_cancelled().then(|| "interrupted".to_owned());
        let broken = || Some(self.breakdown()?.cause);
        let halted =
            || groups.iter().find_map(|group| group.canary.borrow().halt().map(String::from));
        cancelled.or_else(broken).or_else(halted).map_or(Ok(()), |why| Err(Skip::Halted(why)))
    }

    /// A process can outlive its probe window and still be dead by the end of the roll.
    async fn check_again(&self, ended: Ended<'_, 'a>) -> Row {
        match ended {
            Ended::Skipped(row) => *row,
            Ended::Ran(mut run) => {
                if run.has_died_since() {
                    let _place = self.places.acquire().await;
                    Box::pin(run.after_late_death()).await;
                    self.tools.cx.progress.row(&run.row);
                }
                run.row
            }
        }
    }
}
