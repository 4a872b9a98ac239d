//! Watching a new process, and reading back what it holds.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{
    shell::hand_keyboard_over,
    verdict::Miss,
    vigil::{POLL, READY_PATIENCE, Seen, Vigil, agent_under},
};
use crate::{
    argv::Word,
    env::Environment,
    model::{Behind, Trouble},
    observe::{agents, stale_causes},
    plan::Step,
    process::{Process, Stat},
    roll::tools::Tools,
};

/// How long an environment may read as empty, as it does between two execs.
const EXEC_PATIENCE: Duration = Duration::from_secs(1);

/// A process that lived through the probe window.
pub struct Alive {
    pub root: Stat,
    /// The agent, or else the root.
    pub main: Process,
    pub seen: Seen,
}

pub(super) async fn probe(tools: &Tools<'_>, step: &Step<'_>, root: Stat) -> Result<Alive, Miss> {
    let began = Instant::now();
    // With its key accepted, all that is left to wait for is its own word that it is ready.
    let is_vouched_for = step.is_key_accepted && step.record.announces && step.timing.is_default;
    // A wake waits out the window later.
    let is_awaited = step.observed.is_asleep() && (step.record.announces || step.record.is_legible);
    let window =
        if is_vouched_for || is_awaited { step.timing.probe / 8 } else { step.timing.probe };
    let watched = async {
        if !window.is_zero() {
            sleep(window).await;
        }
        inspect(tools, step, &root, began).await
    };
    let alive = tokio::select! {
        biased;
        alive = watched => alive,
        () = root.process.exited() => None,
        never = hand_keyboard_over(&tools.keyboards, &step.seat, root.process) => match never {},
    };
    let why = Trouble::Died(began.elapsed().as_secs_f32());
    alive.filter(|alive| alive.main.is_alive()).ok_or(Miss::Died { why, job: Some(root) })
}

/// `None` if the agent has died under a wrapper that lives on.
async fn inspect(tools: &Tools<'_>, step: &Step<'_>, root: &Stat, began: Instant) -> Option<Alive> {
    let alive = |main, seen| Some(Alive { root: root.clone(), main, seen });
    let Some(harness) = &step.observed.session.harness else {
        return alive(root.process, inspect_command(tools, step, root).await);
    };
    let (argv, head) = (step.launch.argv(), step.launch.line.head.len());
    let (mut main, mut processes) = (root.process, vec![root.process]);
    if harness.recognise(&argv).is_none() && head > 1 {
        match await_agent(tools, step, root, began).await {
            Some(found) => (main, processes) = (*found.first()?, found),
            // It had an agent under it before.
            None if step.observed.running().is_some_and(|old| old.is_wrapped()) => return None,
            None => return alive(main, Seen::default()),
        }
    } else if !step.timing.probe.is_zero() {
        processes = agent_under(tools, step, root).await.unwrap_or(processes);
    }
    let Some(env) = settled_environment(main, step).await else {
        return alive(main, Seen::default());
    };
    let arguments = harness.flags.parse(&Vec::from_iter(argv[head..].iter().map(Word::new)));
    let vigil = Vigil { tools, step, harness, root, main, processes, arguments, env };
    alive(main, vigil.keep(began).await)
}

async fn inspect_command(tools: &Tools<'_>, step: &Step<'_>, root: &Stat) -> Seen {
    let env = settled_environment(root.process, step).await;
    let causes = |held| stale_causes(&step.observed.expected, &tools.fleet.retired, held, None);
    let (behind, mut inner_agent) = (env.as_ref().map(causes).map(Behind), None);
    if !step.timing.probe.is_zero() && step.observed.session.is_presumed_plain() {
        let table = tools.census.since(Instant::now() - POLL).await;
        let found = agents(&table, root.pid(), tools.cx.settings.harnesses.all()).next();
        inner_agent = found.map(|found| found.harness.name.clone());
    }
    Seen { env, behind, inner_agent, ..Seen::default() }
}

/// Waits for a wrapper to start its agent.
async fn await_agent(
    tools: &Tools<'_>,
    step: &Step<'_>,
    root: &Stat,
    began: Instant,
) -> Option<Vec<Process>> {
    loop {
        match agent_under(tools, step, root).await {
            None if began.elapsed() < READY_PATIENCE => sleep(POLL).await,
            found => return found,
        }
    }
}

/// A script's interpreter or `env` execs again, and a read in that instant is empty or cut short.
/// So a difference counts only once it has been read twice.
async fn settled_environment(process: Process, step: &Step<'_>) -> Option<Environment> {
    let (began, mut last) = (Instant::now(), None);
    loop {
        let held = process.environment();
        let is_settled = held.as_ref().is_some_and(|held| {
            step.observed.expected.stale(held).is_empty() || last.as_ref() == Some(held)
        });
        if is_settled || began.elapsed() > EXEC_PATIENCE || !process.is_alive() {
            return held;
        }
        sleep(if held.is_some() { POLL } else { Duration::from_millis(1) }).await;
        last = held;
    }
}
