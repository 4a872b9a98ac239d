//! Watching a new agent until it is ready, or a person must see to it.

use std::{rc::Rc, time::Duration};

use tokio::time::{Instant, sleep};

use super::key_question::KeyAnswer;
use crate::{
    argv::Arguments,
    env::Environment,
    harness::{Agent, Choices, Harness, Known, Sign, at_one_moment},
    model::{Activity, Behind, Readiness, Trouble, Work},
    observe::{StartFiles, agents, stale_causes, work_shown},
    plan::Step,
    process::{Process, Stat},
    roll::tools::{Tools, typing},
    store::Baseline,
    tmux::Pane,
};

/// How long after its start an agent may take to announce that it is ready.
pub const READY_PATIENCE: Duration = Duration::from_secs(10);
const SLOW_READY_PATIENCE: Duration = Duration::from_secs(60);
pub const POLL: Duration = Duration::from_millis(25);

/// What was read from a new process.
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

pub struct Vigil<'a> {
    pub tools: &'a Tools<'a>,
    pub step: &'a Step<'a>,
    pub harness: &'a Harness,
    pub root: &'a Stat,
    pub main: Process,
    pub processes: Vec<Process>,
    pub arguments: Arguments,
    pub env: Environment,
}

/// The agent at one moment. With no probe window, this is empty.
#[derive(Default)]
struct Glance {
    pane: Option<Rc<Pane>>,
    work: Work,
    has_announced: bool,
    /// At its question about a new key, whether yes is selected.
    key_question: Option<bool>,
    conversation: Option<String>,
    is_asking: bool,
    /// Whether its screen was understood before, and does not yet show its history.
    is_blank: bool,
}

impl Glance {
    fn is_unready(&self) -> bool {
        self.work.readiness == Readiness::NotYet
    }

    fn has_come_to_rest(&self) -> bool {
        self.is_asking || !(self.is_unready() || self.is_blank)
    }

    fn waiting(&self) -> Option<Trouble> {
        let waits = self.is_unready() || self.is_asking || (self.is_blank && self.work.is_legible);
        waits.then(|| self.key_question.map_or(Trouble::AtPrompt, |_| Trouble::AtKeyQuestion))
    }
}

impl Vigil<'_> {
    pub async fn keep(mut self, mut began: Instant) -> Seen {
        let Self { tools, step, harness, .. } = self;
        if step.timing.probe.is_zero() {
            return at_one_moment(|| self.conclude(Glance::default()));
        }
        let is_slow = !harness.starts_fast && self.was_legible();
        let patience = if is_slow { SLOW_READY_PATIENCE } else { READY_PATIENCE };
        let may_accept =
            tools.cx.options.tuning.accept_key() && step.observed.expected.source().is_some();
        let mut answer = KeyAnswer::default();
        loop {
            // This comes first: a busy tmux may answer so late that what was read has aged.
            let is_overdue = began.elapsed() > patience;
            let glance = self.glance().await;
            let question = glance.key_question.zip(step.seat.pane()).filter(|_| may_accept);
            if let Some((is_on_yes, pane)) = question.filter(|_| !answer.is_given) {
                tools.keyboards.turn_on(pane).await;
                answer.advance(tools.tmux, pane, is_on_yes).await;
                began = if answer.is_given { Instant::now() } else { began };
            }
            let is_settled = question.is_none()
                && glance.has_come_to_rest()
                && step.missed(glance.conversation.as_deref()).is_none();
            if is_settled || is_overdue || !self.main.is_alive() {
                let was_told = is_settled && self.paste_prompt(glance.work).await;
                let seen = at_one_moment(|| self.conclude(glance));
                return Seen { was_told, accepted_key: answer.is_given, ..seen };
            }
            // A slow start needs the cores more than a quick answer is needed.
            sleep(if harness.starts_fast { POLL } else { POLL * 6 }).await;
            self.processes = agent_under(tools, step, self.root).await.unwrap_or(self.processes);
        }
    }

    fn agent(&self) -> Agent<'_> {
        let next = Agent::next(&self.step.launch.cwd, &self.env, &self.tools.fleet.scene.table);
        Agent { processes: &self.processes, arguments: &self.arguments, ..next }
    }

    fn was_legible(&self) -> bool {
        self.step.work.map_or(self.step.record.is_legible, |old| old.is_legible)
    }

    async fn glance(&self) -> Glance {
        let (&Self { tools, step, harness, .. }, agent) = (self, self.agent());
        let pane = match step.seat.pane() {
            Some(pane) => tools.tmux.pane_with_screen(pane).await.ok().flatten(),
            None => None,
        };
        // Only an agent that has announced itself before is expected to again.
        let is_expected = step.record.announces || step.is_first();
        let sign = match harness.sign(&agent, &|| None) {
            sign if sign.is_announced() || (is_expected && sign == Sign::NotReady) => sign,
            _ => Sign::Unknown,
        };
        let work = pane.as_ref().map(|pane| work_shown(harness, sign, pane)).unwrap_or_default();
        let resumed = step.record.conversation.as_deref().filter(|_| !step.is_fresh);
        let is_loaded =
            || work.is_legible && resumed.is_none_or(|id| harness.has_loaded(&agent, id));
        // Of agents that take no id, the conversation could only be guessed.
        let named =
            || harness.conversation(&agent, Known::Nothing, &tools.fleet.scene.conversations).ok();
        Glance {
            has_announced: is_expected && sign.is_announced(),
            key_question: pane.as_ref().and_then(|it| harness.hooks.key_question(it.screen.get()?)),
            conversation: harness.names_conversation().then(named).flatten(),
            // A turn that was taken up again may come to a question, as it would have before.
            is_asking: work.question && !(work.turn && step.launch.prompts()),
            is_blank: self.was_legible() && !is_loaded(),
            work,
            pane,
        }
    }

    /// Tells an agent to carry on that takes no prompt beside a resume. Gives whether it was told.
    async fn paste_prompt(&self, work: Work) -> bool {
        let prompt = self.step.launch.resume.as_ref().and_then(|resume| resume.prompt);
        let listens =
            self.harness.paste_prompt && work.is_legible && work.activity() == Activity::Idle;
        let Some((prompt, pane)) = prompt.zip(self.step.seat.pane()).filter(|_| listens) else {
            return false;
        };
        self.tools.keyboards.turn_on(pane).await;
        typing::say(self.tools.tmux, pane, self.harness, prompt).await.is_ok()
    }

    fn conclude(self, glance: Glance) -> Seen {
        let (Self { tools, step, harness, .. }, agent) = (&self, self.agent());
        let (line, known) = (Some(&step.launch.line), &step.record.baseline);
        let files = StartFiles::read(tools.cx.settings, harness, &agent, line, known);
        let (expected, retired) = (&step.observed.expected, &tools.fleet.retired);
        let stale = stale_causes(expected, retired, &self.env, Some((agent, harness)));
        let screen = glance.pane.as_ref().and_then(|pane| pane.screen.get());
        Seen {
            behind: Some(Behind([stale, files.causes].concat()).only(tools.cx.options.counted())),
            baseline: files.baseline,
            waiting: glance.waiting(),
            is_at_own_dialog: screen.is_some_and(|it| harness.screen.shows_own_dialog(it)),
            choices: screen.map(|it| harness.choices_shown(it)).unwrap_or_default(),
            has_announced: glance.has_announced,
            is_legible: glance.work.is_legible,
            conversation: glance.conversation,
            env: Some(self.env),
            ..Seen::default()
        }
    }
}

pub async fn agent_under(tools: &Tools<'_>, step: &Step<'_>, root: &Stat) -> Option<Vec<Process>> {
    let table = tools.census.since(Instant::now() - POLL).await;
    let (harness, processes) = (step.observed.session.harness.as_slice(), vec![root.process]);
    // Under a name that is not its own, only its pid file gives it away.
    let alone =
        Agent { processes: &processes, ..Agent::next(&step.launch.cwd, &step.launch.env, &table) };
    let found = agents(&table, root.pid(), harness).next().map(|found| found.processes);
    found.or_else(|| harness.first()?.pid_file(&alone)?.is_proof.then(|| processes.clone()))
}
