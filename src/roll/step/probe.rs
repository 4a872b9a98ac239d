//! Watching a new process, and reading back what it holds.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::{key_question::KeyAnswer, shell::hand_keyboard_over, verdict::Miss};
use crate::{
    argv::Word,
    env::Environment,
    harness::{Agent, Choices, Known, Sign},
    model::{Activity, Behind, Readiness, Trouble},
    observe::{StartFiles, agents, stale_causes, work_shown},
    plan::Step,
    process::{Process, Stat},
    roll::tools::{Tools, typing},
    store::Baseline,
};

/// How long after its start an agent may take to announce that it is ready.
const READY_PATIENCE: Duration = Duration::from_secs(10);
const SLOW_READY_PATIENCE: Duration = Duration::from_secs(60);
/// How long an environment may read as empty, as it does between two execs.
const EXEC_PATIENCE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(25);

/// A process that lived through the probe window.
pub struct Alive {
    pub root: Stat,
    /// The agent, or else the root.
    pub main: Process,
    pub seen: Seen,
}

/// What was read from it.
#[derive(Default)]
pub struct Seen {
    /// `None` where it cannot be read, or the agent was not seen under its wrapper.
    pub env: Option<Environment>,
    /// `None` unless its environment was read.
    pub behind: Option<Behind>,
    pub baseline: Baseline,
    /// Why a person must see to it.
    pub waiting: Option<Trouble>,
    pub is_at_own_dialog: bool,
    pub choices: Choices,
    pub accepted_key: bool,
    /// Whether "carry on" was pasted into it.
    pub was_told: bool,
    pub has_announced: bool,
    pub is_legible: bool,

    /// The conversation that the agent itself names.
    pub conversation: Option<String>,
    /// The harness of an agent inside what was taken for a plain command.
    pub inner_agent: Option<String>,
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

async fn inspect(tools: &Tools<'_>, step: &Step<'_>, root: &Stat, began: Instant) -> Option<Alive> {
    let is_probed = !step.timing.probe.is_zero();
    let (mut alive, expected) = (
        Alive { root: root.clone(), main: root.process, seen: Seen::default() },
        &step.observed.expected,
    );
    let Some(harness) = &step.observed.session.harness else {
        alive.seen.env = settled_environment(root.process, step).await;
        alive.seen.behind = alive
            .seen
            .env
            .as_ref()
            .map(|held| Behind(stale_causes(expected, &tools.fleet.retired, held, None)));
        if is_probed && step.observed.session.is_presumed_plain() {
            let table = tools.census.since(Instant::now() - POLL).await;
            let found = agents(&table, root.pid(), tools.cx.settings.harnesses.all()).next();
            alive.seen.inner_agent = found.map(|found| found.harness.name.clone());
        }
        return Some(alive);
    };
    let mut processes = vec![root.process];
    let (argv, head) = (step.launch.argv(), step.launch.line.head.len());
    if harness.recognise(&argv).is_none() && head > 1 {
        let found = async {
            loop {
                match agent_under(tools, step, root).await {
                    Some(processes) => break processes,
                    None => sleep(POLL).await,
                }
            }
        };
        match timeout(READY_PATIENCE.saturating_sub(began.elapsed()), found).await {
            Ok(found) => processes = found,
            // A wrapper that had an agent under it before, and now has none, outlived it.
            Err(_) if step.observed.running().is_some_and(|running| running.is_wrapped()) => {
                return None;
            }
            Err(_) => return Some(alive),
        }
        alive.main = *processes.first()?;
    } else if is_probed {
        processes = agent_under(tools, step, root).await.unwrap_or(processes);
    }
    alive.seen.env = settled_environment(alive.main, step).await;
    let Some(env) = &alive.seen.env else { return Some(alive) };

    let arguments = harness.flags.parse(&argv[head..].iter().map(Word::new).collect::<Vec<_>>());
    let awaits_readiness = (step.record.announces || step.is_first()) && is_probed;
    let (mut answer, mut began) = (KeyAnswer::default(), began);
    let was_legible = step.work.map_or(step.record.is_legible, |old| old.is_legible);
    let patience =
        if !harness.starts_fast && was_legible { SLOW_READY_PATIENCE } else { READY_PATIENCE };
    loop {
        // Both come first: a busy tmux may answer so late that what was read before has aged.
        let is_overdue = began.elapsed() > patience;
        let pane = match step.seat.pane().filter(|_| is_probed) {
            Some(pane) => tools.tmux.pane_with_screen(pane).await.ok().flatten(),
            None => None,
        };
        let agent = Agent {
            processes: &processes,
            arguments: &arguments,
            cwd: &step.launch.cwd,
            env,
            title: "",
            table: &tools.fleet.scene.table,
        };
        let sign = if is_probed { harness.sign(&agent, &|| None) } else { Sign::Unknown };
        // Only an agent that has announced itself before is expected to again.
        let sign = if sign.is_announced() || (awaits_readiness && sign == Sign::NotReady) {
            sign
        } else {
            Sign::Unknown
        };
        let work = pane.as_ref().map(|pane| work_shown(harness, sign, pane)).unwrap_or_default();
        let key_question = pane
            .as_ref()
            .and_then(|pane| Some((pane.id, harness.hooks.key_question(pane.screen.get()?)?)));
        let is_answering = tools.cx.options.tuning.accept_key()
            && key_question.is_some()
            && step.observed.expected.source().is_some();
        if let Some((pane, is_on_yes)) = key_question.filter(|_| is_answering && !answer.is_given) {
            tools.keyboards.turn_on(pane).await;
            answer.advance(tools.tmux, pane, is_on_yes).await;
            began = if answer.is_given { Instant::now() } else { began };
        }
        let is_unready = work.readiness == Readiness::NotYet;
        // A turn that was taken up again may come to a question, as it would have before.
        let is_asking = work.question && !(work.turn && step.launch.prompts());
        let resumed = step.record.conversation.as_deref().filter(|_| !step.is_fresh);
        let is_loaded =
            || work.is_legible && resumed.is_none_or(|id| harness.has_loaded(&agent, id));
        let is_blank = is_probed && was_legible && !is_loaded();
        // Of agents that take no id, the conversation could only be guessed.
        let named =
            || harness.conversation(&agent, Known::Nothing, &tools.fleet.scene.conversations).ok();
        alive.seen.conversation = (harness.names_conversation() && is_probed).then(named).flatten();
        let is_settled = !is_answering
            && (is_asking || !(is_unready || is_blank))
            && step.missed(alive.seen.conversation.as_deref()).is_none();
        if is_settled || is_overdue || !alive.main.is_alive() {
            if let Some(screen) = pane.as_ref().and_then(|pane| pane.screen.get()) {
                alive.seen.is_at_own_dialog = harness.screen.shows_own_dialog(screen);
                alive.seen.choices = harness.choices_shown(screen);
            }
            let prompt = step
                .launch
                .resume
                .as_ref()
                .and_then(|resume| resume.prompt)
                .filter(|_| harness.paste_prompt);
            if let Some((prompt, pane)) = prompt
                .zip(pane)
                .filter(|_| is_settled && work.is_legible && work.activity() == Activity::Idle)
            {
                tools.keyboards.turn_on(pane.id).await;
                alive.seen.was_told =
                    typing::say(tools.tmux, pane.id, harness, prompt).await.is_ok();
            }
            alive.seen.is_legible = work.is_legible;
            let trouble =
                if key_question.is_some() { Trouble::AtKeyQuestion } else { Trouble::AtPrompt };
            alive.seen.waiting =
                (is_unready || is_asking || (is_blank && work.is_legible)).then_some(trouble);
            alive.seen.accepted_key = answer.is_given;
            let files = StartFiles::read(
                tools.cx.settings,
                harness,
                &agent,
                Some(&step.launch.line),
                &step.record.baseline,
            );
            let all = Behind(
                [
                    stale_causes(expected, &tools.fleet.retired, env, Some((agent, harness))),
                    files.causes,
                ]
                .concat(),
            );
            (alive.seen.behind, alive.seen.baseline) =
                (Some(all.only(tools.cx.options.counted())), files.baseline);
            alive.seen.has_announced = awaits_readiness && sign.is_announced();

            return Some(alive);
        }
        // A slow start needs the cores more than a quick answer is needed.
        sleep(if !harness.starts_fast { POLL * 6 } else { POLL }).await;
        processes = agent_under(tools, step, root).await.unwrap_or(processes);
    }
}

async fn agent_under(tools: &Tools<'_>, step: &Step<'_>, root: &Stat) -> Option<Vec<Process>> {
    let table = tools.census.since(Instant::now() - POLL).await;
    let (harness, processes) = (step.observed.session.harness.as_slice(), vec![root.process]);
    // Under a name that is not its own, only its pid file gives it away.
    let alone =
        Agent { processes: &processes, ..Agent::next(&step.launch.cwd, &step.launch.env, &table) };
    let found = agents(&table, root.pid(), harness).next().map(|found| found.processes);
    found.or_else(|| harness.first()?.pid_file(&alone)?.is_proof.then(|| processes.clone()))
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
