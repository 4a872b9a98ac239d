//! Reads what restarting one session depends on, has [`plan`](super::plan) decide, and builds the
//! step. It touches nothing, and runs again just before the stop because plans age.

pub mod command;
pub mod facts;
pub mod remember;

use std::{ffi::OsString, path::PathBuf, rc::Rc};

use super::{
    Fleet,
    locate::Running,
    panes::Pane,
    plan::{Conversation, Options, Skip, decide},
    survey::{Seen, Survey},
    wanted::Wanted,
};
use crate::{
    env::Environment,
    harness::{Activity, Agent, Arguments, COMMAND, CommandLine, Harness, Opening},
    store::record::Record,
};

const RELAUNCH_NOTICE: &str = "This session was relaunched to give it a refreshed environment. Pick up your work where you left off.";
const CARRY_ON: &str = "You were restarted in the middle of a turn, to give you new credentials. Carry on where you left off.";

/// One session's restart, ready to be carried out.
#[derive(Clone)]
pub struct Step {
    pub cwd: PathBuf,
    /// What it runs, before any conversation is chosen.
    pub line: CommandLine,
    /// `None` runs `line` as it is.
    pub resume: Option<Resume>,
    /// What the next environment is built on. `None` builds on the one that tmux gives.
    pub base: Option<Environment>,
    /// The record as it is to be stored.
    pub record: Record,
    pub is_fresh: bool,
    /// In the middle of a turn, now or when an unfinished roll stopped it.
    pub mid_turn: bool,
    pub notes: Vec<String>,
}

/// How an agent's arguments are made.
#[derive(Clone)]
pub struct Resume {
    pub harness: Rc<dyn Harness>,
    pub opening: Opening,
    pub prompt: Option<&'static str>,
    /// The environment by which its transcript is found.
    pub env: Environment,
}

impl Step {
    /// The flags that an agent gets again.
    fn kept(&self, resume: &Resume) -> Arguments {
        let flags = resume.harness.flags();
        let mut kept = flags.parse(&self.line.args).without(|flag| flags.is_dropped(&flag.name));
        if let Opening::Resume(id) = &resume.opening {
            resume.harness.carry_over(&mut kept, id, &self.cwd, &resume.env);
        }
        kept
    }

    /// The whole command. It is made anew each time, since an agent that exits may write down
    /// what it needs.
    pub fn argv(&self) -> Vec<OsString> {
        let Some(resume) = &self.resume else {
            return self.line.words().map(OsString::from).collect();
        };
        let arguments =
            resume.harness.arguments(&self.kept(resume), &resume.opening, resume.prompt);
        self.line.head.iter().map(OsString::from).chain(arguments).collect()
    }

    /// Whether the command tells the agent to carry on.
    pub fn prompts(&self) -> bool {
        let prompt = self.resume.as_ref().and_then(|resume| resume.prompt);
        prompt.is_some_and(|prompt| {
            self.argv().iter().any(|word| word.to_string_lossy().contains(prompt))
        })
    }

    /// What the row should say even if all goes well.
    pub fn all_notes(&self) -> Vec<String> {
        let rights = self.resume.as_ref().and_then(|resume| {
            let flag = resume.harness.flags().typed_right(&self.kept(resume))?.to_owned();
            Some(format!("it comes back with {flag}, as it was started, even if a stricter mode was chosen since"))
        });
        rights.into_iter().chain(self.notes.iter().cloned()).collect()
    }
    /// The conversation that was to be resumed, if the new process names another.
    pub fn missed(&self, named: Option<&str>) -> Option<&str> {
        let meant = self.record.conversation.as_deref().filter(|_| !self.is_fresh)?;
        (named? != meant).then_some(meant)
    }
}

pub struct Preflight<'a> {
    pub fleet: &'a Fleet,
    pub survey: &'a Survey,
    pub options: &'a Options,
    pub seen: &'a Seen,
    pub wanted: &'a Wanted,
}

/// The session as it is at this moment.
struct Present<'a> {
    /// `None` once its process has ended.
    running: Option<&'a Running>,
    agent: Option<Agent<'a>>,
    pane: Option<&'a Pane>,
    base: Option<Environment>,
    /// The next process's environment, as far as it is known before the launch.
    env: Environment,
    cwd: PathBuf,
    line: Result<CommandLine, Skip>,
    conversation: Conversation,
}

impl Preflight<'_> {
    /// `pane` is the session's, where it was looked at since the survey.
    pub fn step(&self, pane: Option<&Pane>) -> Result<Step, Skip> {
        let present = self.present(pane)?;
        let opening = decide(self.facts(&present), self.options)?;
        self.build(present, &opening)
    }

    fn present<'b>(&'b self, pane: Option<&'b Pane>) -> Result<Present<'b>, Skip> {
        let session = &self.seen.session;
        if session.harness.is_none() && session.record.harness != COMMAND {
            return Err(Skip::UnknownHarness(session.record.harness.clone()));
        }
        let surveyed = self.seen.running();
        let running = surveyed.filter(|running| running.main.process.is_alive());
        // Only a process that a roll was stopping is brought back; others ended by themselves.
        if surveyed.is_some() && running.is_none() && session.record.intent.is_none() {
            return Err(Skip::NotRunning);
        }
        let table = &self.survey.table;
        let agent =
            running.map(|running| running.agent(table, &pane.unwrap_or(&running.pane).title));
        let base = surveyed.and_then(Running::root_environment);
        let recorded = || remember::recorded_environment(self.fleet, &session.record);
        let env = self.wanted.apply(base.clone().unwrap_or_else(recorded));
        let cwd = remember::folder(session, running);
        let conversation = self.conversation(running.zip(agent.as_ref()), &cwd, &env);
        let line = command::resolve(table, session, running);
        Ok(Present { running, agent, pane, base, env, cwd, line, conversation })
    }

    fn build(&self, present: Present, opening: &Opening) -> Result<Step, Skip> {
        let Present { running, agent, base, env, cwd, line, .. } = present;
        let (session, line, table) = (&self.seen.session, line?, &self.survey.table);
        let was_mid_turn = session.record.intent.as_ref().is_some_and(|intent| intent.mid_turn);
        let mut step = Step {
            record: remember::record(
                self.fleet,
                table,
                session,
                running,
                Some(self.wanted),
                opening.id(),
            ),
            line,
            resume: None,
            is_fresh: true,
            mid_turn: false,
            notes: Vec::new(),
            base,
            cwd,
        };
        let Some(harness) = &session.harness else { return Ok(step) };
        step.is_fresh = matches!(opening, Opening::Fresh(_)) && harness.needs_ids();
        step.mid_turn = agent.as_ref().map_or(was_mid_turn, |agent| {
            matches!(harness.activity(agent, opening.id()), Activity::Busy | Activity::Asking)
        });

        let prompt = match session.registration {
            Some(_) => Some(RELAUNCH_NOTICE),
            None => (step.mid_turn && !step.is_fresh).then_some(CARRY_ON),
        };
        step.resume =
            Some(Resume { harness: Rc::clone(harness), opening: opening.clone(), prompt, env });
        step.notes.extend(step.is_fresh.then(|| "it begins a new conversation".into()));
        step.notes.extend(agent.iter().flat_map(|agent| overrides(&**harness, agent, self.wanted)));
        Ok(step)
    }
}

/// A warning for each declared name that the agent's own settings set too.
pub fn overrides(harness: &dyn Harness, agent: &Agent, wanted: &Wanted) -> Vec<String> {
    let declared = harness
        .overridden(agent)
        .into_iter()
        .filter(|(name, _)| wanted.values.get(name).is_some() || wanted.absent.contains(name));
    declared
        .map(|(name, file)| {
            format!(
                "{name} is also set in {}, which overrides the environment; remove it there",
                file.display()
            )
        })
        .collect()
}
