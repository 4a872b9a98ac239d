//! Stopping an agent only when there is a core to start it on.
//!
//! Agents that start together share the cores, and each is down until nearly all are up. So a step
//! holds a [`Core`] from just before its stop until its new process is ready. It gives the core
//! back whenever its processes rest: an agent that ignores TERM, or a prompt that waits for the
//! network, holds nobody up.

use std::{cell::Cell, num::NonZero, time::Duration};

use tokio::{
    sync::{Mutex, MutexGuard, watch},
    time::{Instant, sleep},
};

use crate::{
    harness::Agent,
    observe::agents,
    plan::Step,
    process::{Census, Stat, Table},
};

/// How long a pane may rest between the stop and the start, while `loop` and tmux do their part.
const REST_BEFORE_START: Duration = Duration::from_millis(300);
/// A new process that rests for this long has finished starting, or waits for something else.
const REST_AFTER_START: Duration = Duration::from_millis(25);
/// How long a step has to itself, unless it reaches its start sooner. Claude Code writes a shared
/// file as it exits, and of two that exit together one takes 0.3 s or more longer.
const HEAD_START: Duration = Duration::from_millis(150);
const POLL: Duration = Duration::from_millis(10);

pub struct Cores {
    /// `None` if steps are not paced.
    total: Option<usize>,
    held: watch::Sender<usize>,
    /// Keeps the waiting steps in order. The first holds it through its [`HEAD_START`].
    line: Mutex<()>,
}

impl Cores {
    pub fn new(steps: &[Step]) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        // With no probe window no start is watched, so there is nothing to pace by.
        let total = steps.iter().all(|step| !step.timing.probe.is_zero()).then_some(cores);
        Self { total, held: watch::Sender::new(0), line: Mutex::new(()) }
    }

    pub async fn wait_for_one<'r>(&'r self, census: &'r Census) -> Core<'r> {
        let mut first = None;
        if let Some(total) = self.total {
            first = Some(self.line.lock().await);
            let _ = self.held.subscribe().wait_for(|held| *held < total).await;
        }
        Core {
            cores: self,
            census,
            until_start: Some(Share::new(self)).into(),
            first: first.into(),
        }
    }
}

struct Share<'r>(&'r Cores);

impl<'r> Share<'r> {
    fn new(cores: &'r Cores) -> Self {
        cores.held.send_modify(|held| *held += 1);
        Self(cores)
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.0.held.send_modify(|held| *held -= 1);
    }
}

/// One step's share of the cores.
pub struct Core<'r> {
    cores: &'r Cores,
    census: &'r Census,
    until_start: Cell<Option<Share<'r>>>,
    first: Cell<Option<MutexGuard<'r, ()>>>,
}

impl Core<'_> {
    /// Runs a step's `work`. Until the start, the core is kept while `pane_pid` or a descendant runs.
    pub async fn during_step<T>(&self, pane_pid: Option<i32>, work: impl Future<Output = T>) -> T {
        let follow = async {
            self.until_rest(pane_pid, REST_BEFORE_START, |_| false).await;
            self.until_start.take();
        };
        let head_start = async {
            sleep(HEAD_START).await;
            self.first.take();
        };
        alongside(alongside(work, head_start), follow).await
    }

    /// Runs `probe`. The new job under `root` counts against the cores until it is ready or rests,
    /// even if the step had given its core back.
    pub async fn during_start<T>(
        &self,
        step: &Step<'_>,
        root: &Stat,
        probe: impl Future<Output = T>,
    ) -> T {
        self.first.take();
        let hold = self.until_start.take().unwrap_or_else(|| Share::new(self.cores));
        let follow = async {
            // Some agents give the sign of an idle one from their first moment.
            let mut was_silent = false;
            let is_ready = |table: &Table| {
                let has_announced = has_announced(step, root, table);
                was_silent |= !has_announced;
                was_silent && has_announced
            };
            self.until_rest(Some(root.pid()), REST_AFTER_START, is_ready).await;
            drop(hold);
        };
        alongside(probe, follow).await
    }

    /// Waits until neither `pid` nor a descendant has been seen running for `rest`, or `is_done`.
    async fn until_rest(
        &self,
        pid: Option<i32>,
        rest: Duration,
        mut is_done: impl FnMut(&Table) -> bool,
    ) {
        let (began, mut last_ran) = (Instant::now(), Instant::now());
        while last_ran.elapsed() < rest {
            sleep(POLL).await;
            let table = self.census.since(began.max(Instant::now() - rest)).await;
            let is_running = |row: &&Stat| row.process.stat().is_some_and(|now| now.is_running());
            if is_done(&table) {
                return;
            } else if pid.is_some_and(|pid| table.family(pid).iter().any(is_running)) {
                last_ran = Instant::now();
            }
        }
    }
}

/// Runs `side` too, but only until `main` is done.
async fn alongside<T>(main: impl Future<Output = T>, side: impl Future<Output = ()>) -> T {
    tokio::pin!(main);
    tokio::select! {
        biased;
        result = &mut main => result,
        () = side => main.await,
    }
}

/// Whether the agent says that it is ready. It may work on for a while, but a person can use it.
fn has_announced(step: &Step, root: &Stat, table: &Table) -> bool {
    agents(table, root.pid(), step.observed.session.harness.as_slice()).next().is_some_and(
        |found| {
            let agent = Agent {
                processes: &found.processes,
                arguments: &found.harness.flags.parse(&found.line.args),
                cwd: &step.launch.cwd,
                env: &step.launch.env,
                title: "",
                table,
            };
            found.harness.sign(&agent, &|| None).is_announced()
        },
    )
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;

    /// On the test's own clock, how long a second step waits behind a first that takes `first_takes`.
    async fn wait_with_a_core_free(first_takes: Duration) -> Duration {
        let cores = Cores { total: Some(2), ..Cores::new(&[]) };
        let (census, began) = (Census::new(Rc::default(), Instant::now()), Instant::now());
        let first = cores.wait_for_one(&census).await;
        let first = async move { first.during_step(None, sleep(first_takes)).await };
        let second = async {
            cores.wait_for_one(&census).await;
            began.elapsed()
        };
        tokio::join!(first, second).1
    }

    #[tokio::test(start_paused = true)]
    async fn a_step_has_a_head_start_unless_it_ends_sooner() {
        assert_eq!(wait_with_a_core_free(HEAD_START * 10).await, HEAD_START);
        assert_eq!(wait_with_a_core_free(HEAD_START / 3).await, HEAD_START / 3);
    }
}
