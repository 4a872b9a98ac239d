//! Carrying steps out. Start, restart, rollback and recovery are all one kind of step.
//!
//! Every session is a future on one thread. It waits until its agent is idle, then for its group's
//! canary, then for one of `--parallel` places; checks its plan once more; and becomes a
//! [`Run`](run::Run). Cancellation, a halt and a lost connection are all looked at only before
//! that point: a step that has begun always runs to its end.

pub mod canary;
pub mod checks;
mod daemons;
pub mod keyboards;
mod launch;
pub mod leftovers;
mod mark;
mod probe;
mod run;
pub mod seat;
pub mod shell;
mod tally;

use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    rc::Rc,
    time::Duration,
};

use futures_util::future::join_all;
use tokio::{
    sync::{Mutex, Semaphore},
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

pub use self::daemons::Daemons;
use self::{canary::Trial, keyboards::Keyboards, run::Run, seat::Seat};
use super::{
    Fleet, Observer,
    launcher::Channel,
    panes::Pane,
    plan::{Options, Skip},
    preflight::{Preflight, Step},
    report::{Outcome, Phase, Report, Row},
    survey::{Seen, Survey},
    tmux::Tmux,
    wanted::Wanted,
};
use crate::{
    control,
    failure::{Failure, Result},
    process::{Census, Process},
    store::events::Event,
};

const BUSY_POLL: Duration = Duration::from_millis(200);

/// A session that the plan lets through.
pub struct Task<'a> {
    pub seen: &'a Seen,
    pub wanted: Wanted,
    pub seat: Seat,
    /// Its pane, as it was last seen.
    pub pane: Option<Rc<Pane>>,
    pub step: Step,
    /// A first start, whose command was typed rather than worked out.
    pub is_first: bool,
    /// The names in which it is stale before the roll.
    pub stale: Vec<String>,
}

/// All that a roll needs besides its tasks and its connection.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub fleet: &'a Fleet,
    pub survey: &'a Survey,
    pub options: &'a Options,
    pub observer: &'a dyn Observer,
    pub cancel: &'a CancellationToken,
}

struct Roll<'a> {
    setting: Setting<'a>,
    tmux: &'a Tmux,
    server: Option<Process>,
    channel: Channel,
    keyboards: Keyboards<'a>,
    census: Census,
    daemons: &'a Daemons,
    places: Semaphore,
    began: Instant,
    /// A failure of the disk, after which no session may be stopped.
    failure: OnceCell<Failure>,
}

struct Group {
    trial: RefCell<Trial>,
    canary: Mutex<()>,
}

impl Task<'_> {
    pub fn row(&self, outcome: Outcome) -> Row {
        Row { stale: self.stale.clone(), ..Row::of(self.seen, outcome) }
    }
}

impl<'a> Setting<'a> {
    /// Plans one session.
    pub fn task(
        &self,
        seen: &'a Seen,
        wanted: Wanted,
        seat: Seat,
        stale: Vec<String>,
    ) -> Result<Task<'a>, Skip> {
        let step = self.preflight(seen, &wanted).step(None)?;
        Ok(Task { seen, wanted, seat, pane: seen.pane().cloned(), step, is_first: false, stale })
    }

    fn preflight<'b>(&'b self, seen: &'b Seen, wanted: &'b Wanted) -> Preflight<'b> {
        Preflight { fleet: self.fleet, survey: self.survey, options: self.options, seen, wanted }
    }

    /// Tells the observer of the plan.
    pub fn announce(&self, tasks: &[Task], skipped: &[Row]) {
        let names: Vec<_> = tasks
            .iter()
            .map(|task| task.seen.name())
            .chain(skipped.iter().map(|row| &*row.name))
            .collect();
        self.observer.expect(&names);
        skipped.iter().for_each(|row| self.observer.row(row));
    }

    /// Runs the tasks, and adds their rows to `report`.
    pub async fn roll(
        self,
        tasks: Vec<Task<'a>>,
        tmux: &Tmux,
        server: Option<Process>,
        daemons: &Daemons,
        report: &mut Report,
    ) -> Result<()> {
        // A session in flight holds a pidfd, a socket and perhaps a terminal and a paste.
        let descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile)
            .current
            .unwrap_or(u64::MAX);
        let affordable = usize::try_from(descriptors.saturating_sub(64) / 8).unwrap_or(usize::MAX);
        // The panes of a fleet that is being started do not exist yet.
        tmux.pace_for(self.survey.panes.len().max(tasks.len()));
        let roll = Roll {
            setting: self,
            tmux,
            server,
            channel: Channel::open().map_err(|error| {
                Failure::refusal(
                    format!("cannot open the launcher's socket: {error}"),
                    "check the limit on open files",
                )
            })?,
            keyboards: Keyboards::new(&self.fleet.server, tmux),
            census: Census::new(Rc::clone(&self.survey.table), self.survey.taken),
            daemons,
            places: Semaphore::new(
                self.options.parallel.min(affordable).clamp(1, Semaphore::MAX_PERMITS),
            ),
            began: Instant::now(),
            failure: OnceCell::new(),
        };
        let mut groups = HashMap::new();
        let sessions: Vec<_> = tasks
            .into_iter()
            .map(|task| {
                let new = || {
                    Rc::new(Group {
                        trial: RefCell::new(Trial::new(self.options.canary)),
                        canary: Mutex::new(()),
                    })
                };
                let record = &task.seen.session.record;
                // What an earlier roll left down or half stopped waits for nobody, and proves nothing.
                let group = match record.intent {
                    Some(_) => new(),
                    None => Rc::clone(
                        groups
                            .entry((task.wanted.source.clone(), record.harness.clone()))
                            .or_insert_with(new),
                    ),
                };
                roll.session(Box::new(task), group)
            })
            .collect();
        let work = async {
            join_all(join_all(sessions).await.into_iter().map(|ended| roll.check_again(ended)))
                .await
        };
        tokio::select! {
            rows = work => report.rows.extend(rows),
            never = roll.channel.serve() => match never {},
        }
        for halt in
            groups.values().filter_map(|group| group.trial.borrow().halt().map(String::from))
        {
            self.fleet.events.log(Event::Halted { error: &halt }, None);
            report.halts.push(halt);
        }
        report.failure = roll
            .failure
            .get()
            .cloned()
            .or_else(|| tmux.client.failure().cloned().map(Failure::from));
        Ok(())
    }
}

enum Ended<'r, 'a> {
    Skipped(Box<Row>),
    Ran(Box<Run<'r, 'a>>),
}

impl<'a> Roll<'a> {
    async fn session<'r>(&'r self, mut task: Box<Task<'a>>, group: Rc<Group>) -> Ended<'r, 'a> {
        let skip = loop {
            if let Err(skip) = self.wait_until_idle(&mut task, &group).await {
                break skip;
            }
            let canary = group.canary.lock().await;
            let _canary = group.trial.borrow().needs_canary().then_some(canary);
            let _place = self.places.acquire().await;
            if let Err(skip) = Box::pin(self.last_check(&mut task, &group)).await {
                break skip;
            }
            if self.must_wait(&task) {
                continue;
            }
            let name = task.seen.name();
            let mut run = Box::new(Run::new(self, *task));
            let evidence = Box::pin(run.carry_out()).await;
            group.trial.borrow_mut().learn(name, evidence);
            tracing::info!(name, ?evidence, "step ended");
            self.setting.observer.row(&run.row);
            return Ended::Ran(run);
        };
        let row = task.row(Outcome::Skipped).skipped(skip);
        self.setting.observer.row(&row);
        Ended::Skipped(Box::new(row))
    }

    fn must_wait(&self, task: &Task) -> bool {
        task.step.mid_turn
            && !self.setting.options.now
            && task.seen.running().is_some_and(|running| running.main.process.is_alive())
    }

    async fn wait_until_idle(&self, task: &mut Task<'a>, group: &Group) -> Result<(), Skip> {
        while self.must_wait(task) {
            self.may_begin(group)?;
            if self.began.elapsed() >= self.setting.options.wait {
                return Err(Skip::Busy);
            }
            self.setting.observer.phase(task.seen.name(), Phase::Busy);
            sleep(BUSY_POLL).await;
            Box::pin(self.replan(task)).await?;
        }
        Ok(())
    }

    async fn last_check(&self, task: &mut Task<'a>, group: &Group) -> Result<(), Skip> {
        self.may_begin(group)?;
        self.daemons.refresh_for(task, self.setting).await;
        if !task.is_first {
            self.replan(task).await?;
        }
        if !self.setting.fleet.caller.program.is_file() {
            return Err(Skip::Halted("loop's own program was removed; install it again".into()));
        }
        self.may_begin(group)
    }

    fn may_begin(&self, group: &Group) -> Result<(), Skip> {
        let cancelled = self.setting.cancel.is_cancelled().then(|| "interrupted".to_owned());
        let broken = || {
            self.failure
                .get()
                .map(|failure| failure.cause.clone())
                .or_else(|| self.tmux.client.failure().map(control::Error::to_string))
        };
        let halted = || group.trial.borrow().halt().map(String::from);
        cancelled.or_else(broken).or_else(halted).map_or(Ok(()), |why| Err(Skip::Halted(why)))
    }

    async fn replan(&self, task: &mut Task<'a>) -> Result<(), Skip> {
        if let Some(id) = task.seat.pane() {
            let pane = self.tmux.pane(id).await.map_err(|error| Skip::Halted(error.to_string()))?;
            task.pane = Some(pane.ok_or(Skip::NotRunning)?);
        }
        task.step = self.setting.preflight(task.seen, &task.wanted).step(task.pane.as_deref())?;
        Ok(())
    }

    /// A process can outlive its probe window and still be dead by the end of the roll.
    async fn check_again(&self, ended: Ended<'_, 'a>) -> Row {
        match ended {
            Ended::Skipped(row) => *row,
            Ended::Ran(mut run) => {
                if run.has_died_since() {
                    let _place = self.places.acquire().await;
                    Box::pin(run.after_late_death()).await;
                    self.setting.observer.row(&run.row);
                }
                run.row
            }
        }
    }
}
