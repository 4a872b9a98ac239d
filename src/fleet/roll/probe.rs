//! Watching a new process, and reading back what it holds.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::{Roll, Task, launch::Miss};
use crate::{
    env::Environment,
    fleet::locate::agents,
    harness::{Activity, Agent, Daemon, Known, Word},
    process::{Process, Stat},
};

/// How long after its start an agent may take to announce that it is ready.
const READY_PATIENCE: Duration = Duration::from_secs(10);
/// How long an environment may read as empty, as it does between two execs.
const EXEC_PATIENCE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(25);

/// A process that lived through the probe window.
pub struct Alive {
    pub root: Stat,
    /// The agent, or else the root.
    pub main: Process,
    /// `None` where it cannot be read, or the agent was not seen under its wrapper.
    pub env: Option<Environment>,
    pub is_waiting: bool,
    pub has_announced: bool,
    pub daemon: Option<Daemon>,
    /// The conversation that the agent itself names.
    pub conversation: Option<String>,
    /// The harness of an agent inside what was taken for a plain command.
    pub inner_agent: Option<String>,
}

impl Roll<'_> {
    pub(super) async fn probe(&self, task: &Task<'_>, root: Stat) -> Result<Alive, Miss> {
        let began = Instant::now();
        let window = self.setting.options.probe;
        let watched = async {
            if !window.is_zero() {
                sleep(window).await;
            }
            self.inspect(task, &root, began).await
        };
        let alive = tokio::select! {
            biased;
            alive = watched => alive,
            () = root.process.exited() => None,
        };
        let why = format!("the new process died after {:.1} s", began.elapsed().as_secs_f32());
        alive.filter(|alive| alive.main.is_alive()).ok_or(Miss::Died { why, job: Some(root) })
    }

    async fn inspect(&self, task: &Task<'_>, root: &Stat, began: Instant) -> Option<Alive> {
        let is_probed = !self.setting.options.probe.is_zero();
        let mut alive = Alive {
            root: root.clone(),
            main: root.process,
            env: None,
            is_waiting: false,
            has_announced: false,
            daemon: None,
            conversation: None,
            inner_agent: None,
        };
        let Some(harness) = &task.seen.session.harness else {
            alive.env = settled_environment(root.process, task).await;
            if is_probed {
                let table = self.census.since(Instant::now() - POLL).await;
                let found = self.setting.fleet.inner_agent(&task.seen.session, &table, root.pid());
                alive.inner_agent = found.map(|found| found.harness.name().to_owned());
            }
            return Some(alive);
        };
        let mut processes = vec![root.process];
        let (argv, head) = (task.step.argv(), task.step.line.head.len());
        if harness.recognise(&argv).is_none() && head > 1 {
            let found = async {
                loop {
                    match self.agent_under(task, root).await {
                        Some(processes) => break processes,
                        None => sleep(POLL).await,
                    }
                }
            };
            match timeout(READY_PATIENCE.saturating_sub(began.elapsed()), found).await {
                Ok(found) => processes = found,
                // A wrapper that had an agent under it before, and now has none, outlived it.
                Err(_) if task.seen.running().is_some_and(|running| running.is_wrapped()) => {
                    return None;
                }
                Err(_) => return Some(alive),
            }
            alive.main = *processes.first()?;
        } else if is_probed {
            processes = self.agent_under(task, root).await.unwrap_or(processes);
        }
        let held = settled_environment(alive.main, task).await;
        alive.env = task.wanted.stale_among(&processes[1..]).or(held);
        let Some(env) = &alive.env else { return Some(alive) };

        let arguments =
            harness.flags().parse(&argv[head..].iter().map(Word::new).collect::<Vec<_>>());
        let awaits_readiness = (task.step.record.announces || task.is_first) && is_probed;
        loop {
            let agent = Agent {
                processes: &processes,
                arguments: &arguments,
                cwd: &task.step.cwd,
                env,
                title: "",
                table: &self.setting.survey.table,
            };
            let activity = awaits_readiness.then(|| harness.activity(&agent, None));
            let is_unready = activity == Some(Activity::NotReady);
            // Of agents that take no id, the conversation could only be guessed.
            let named = || {
                harness
                    .conversation(&agent, Known::Nothing, &self.setting.survey.conversations)
                    .ok()
            };
            alive.conversation = (harness.assigns_ids() && is_probed).then(named).flatten();
            let is_settled =
                !is_unready && task.step.missed(alive.conversation.as_deref()).is_none();
            if is_settled || began.elapsed() > READY_PATIENCE || !alive.main.is_alive() {
                alive.is_waiting = is_unready;
                alive.has_announced = activity.is_some_and(Activity::is_announced);
                alive.daemon = harness.daemon(&agent);
                return Some(alive);
            }
            sleep(POLL).await;
            processes = self.agent_under(task, root).await.unwrap_or(processes);
        }
    }

    async fn agent_under(&self, task: &Task<'_>, root: &Stat) -> Option<Vec<Process>> {
        let table = self.census.since(Instant::now() - POLL).await;
        agents(&table, root.pid(), task.seen.session.harness.as_slice())
            .next()
            .map(|found| found.processes)
    }
}

/// A script's interpreter or `env` execs again, and a read in that instant is empty or cut short.
/// So a difference counts only once it has been read twice.
async fn settled_environment(process: Process, task: &Task<'_>) -> Option<Environment> {
    let (began, mut last) = (Instant::now(), None);
    loop {
        let held = process.environment();
        let is_settled = held
            .as_ref()
            .is_some_and(|held| task.wanted.stale(held).is_empty() || last.as_ref() == Some(held));
        if is_settled || began.elapsed() > EXEC_PATIENCE || !process.is_alive() {
            return held;
        }
        sleep(if held.is_some() { POLL } else { Duration::from_millis(1) }).await;
        last = held;
    }
}
