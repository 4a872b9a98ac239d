//! A session's live process.

use std::{collections::HashSet, path::PathBuf, rc::Rc, sync::LazyLock};

use super::locate::{Job, Sighting, agent_in, agents, was_started_as};
use crate::{
    argv::{ASLEEP, Arguments, Code, CommandLine, is_interactive_shell, sleeper_arguments},
    env::Environment,
    harness::{Agent, Daemon, Doubt, Harness, Known, is_conversation_id},
    model::Session,
    process::{Process, Stat, Table},
    tmux::Pane,
};

/// Holds the name of the session that a process was launched as.
pub const SESSION_VARIABLE: &str = "LOOP_SESSION";
/// In a placeholder, holds what was typed at a wake that failed.
pub const TYPED_VARIABLE: &str = "LOOP_TYPED";

pub struct Running {
    pub terminal: PathBuf,

    pub job: Job,
    /// The process whose environment counts: the agent, or else the root.
    pub main: Stat,
    pub processes: Vec<Process>,
    /// `None` for a plain command, and for an agent that its command line does not give away.
    pub line: Option<CommandLine>,
    pub arguments: Arguments,
    pub cwd: PathBuf,
    /// `None` where it cannot be read.
    pub env: Option<Environment>,
    pub daemon: Option<Daemon>,
    /// The shell code that its job is, and the process that this started for the agent.
    pub code: Option<(Code, Process)>,
    /// A known agent inside what was taken for a plain command.
    pub inner: Option<(Box<Running>, Rc<Harness>)>,
    pub is_placeholder: bool,
}

impl Running {
    /// The process of `session` in `pane`, if it has one there.
    pub(super) fn find(table: &Table, pane: &Pane, session: &Session) -> Option<Self> {
        // A placeholder's child may be running the agent's program, to restart its daemon.
        let sleeps =
            session.record.asleep && session.record.process.is_some_and(|it| table.has(it));
        if !sleeps
            && let Some((found, job)) =
                agent_in(table, pane, session.harness.as_slice(), session.record.process)
        {
            return Some(Self::of_agent(table, pane, found, job));
        }
        let leader = table.get(pane.pid?)?;
        let whole_pane = Job { leader: leader.process, shell: None, root: leader.clone() };
        let candidates = [Some(whole_pane), Job::foreground(table, pane)];
        candidates
            .into_iter()
            .flatten()
            .map(|job| Self::of_job(pane, job))
            .find(|running| running.belongs_to(session, pane))
    }

    pub fn of_agent(table: &Table, pane: &Pane, found: Sighting, job: Job) -> Self {
        let Sighting { harness, stat, line, processes } = found;
        let code = (job.root.process != stat.process)
            .then(|| Code::of(&job.root.process.argv(), &harness.programs))
            .flatten();
        let mut lineage = std::iter::successors(Some(stat.clone()), |stat| Stat::read(stat.parent));
        let code = code.and_then(|code| {
            Some((code, lineage.find(|stat| stat.parent == job.root.pid())?.process))
        });
        let mut running = Self {
            terminal: pane.terminal.clone(),
            job,
            processes,
            arguments: harness.flags.parse(&line.args),
            line: Some(line),
            cwd: table.invocation(stat.process).cwd.clone().unwrap_or_default(),
            env: stat.process.environment(),
            main: stat,
            code,
            daemon: None,
            inner: None,
            is_placeholder: false,
        };
        running.daemon = harness.daemon_of(&running.agent(&Table::default(), ""));
        running
    }

    pub fn of_job(pane: &Pane, job: Job) -> Self {
        let process = job.root.process;
        Self {
            terminal: pane.terminal.clone(),
            main: job.root.clone(),
            job,
            processes: vec![process],
            line: None,
            arguments: Arguments::default(),
            cwd: process.cwd().unwrap_or_default(),
            env: process.environment(),
            code: None,
            daemon: None,
            inner: None,
            is_placeholder: sleeper_arguments(&process.argv(), ASLEEP).is_some(),
        }
    }

    /// Looks for an agent inside it, if it is a plain command only by presumption.
    pub fn with_inner(
        mut self,
        table: &Table,
        pane: &Pane,
        session: &Session,
        harnesses: &[Rc<Harness>],
    ) -> Rc<Self> {
        if session.is_presumed_plain()
            && let Some(found) = agents(table, self.job.root.pid(), harnesses)
                .next()
                .or_else(|| self.disguised(table, harnesses))
        {
            let harness = Rc::clone(&found.harness);
            self.inner =
                Some((Box::new(Self::of_agent(table, pane, found, self.job.clone())), harness));
        }
        Rc::new(self)
    }

    /// An agent under a name that is not its own, which only its files give away.
    fn disguised(&self, table: &Table, harnesses: &[Rc<Harness>]) -> Option<Sighting> {
        table.family(self.job.root.pid()).into_iter().find_map(|stat| {
            let processes = vec![stat.process];
            let harness = harnesses.iter().find(|harness| {
                let agent = Agent { processes: &processes, ..self.agent(table, "") };
                harness.pid_file(&agent).is_some_and(|file| file.is_proof)
            })?;
            Some(Sighting {
                harness: Rc::clone(harness),
                stat: stat.clone(),
                line: CommandLine::of_unknown(&stat.process.argv()),
                processes,
            })
        })
    }

    /// The outermost process that a restart runs again. Shell code around that is no wrapper.
    pub fn outermost(&self) -> Process {
        self.code.as_ref().map_or(self.job.root.process, |(_, first)| *first)
    }

    pub fn inner_agent(&self) -> Option<String> {
        self.inner.as_ref().map(|(_, harness)| harness.name.clone())
    }

    /// For a process that is no recognised agent. Whatever else the operator runs in the pane is
    /// not ours to touch.
    fn belongs_to(&self, session: &Session, pane: &Pane) -> bool {
        let (record, argv) = (&session.record, self.main.process.argv());
        if session.harness.is_some() && is_interactive_shell(&argv) {
            return false;
        }
        record.process == Some(self.main.process)
            || self.was_launched_as(session.name())
            || record.command.as_ref().is_some_and(|command| command.line().words().eq(&argv))
            || (self.job.shell.is_none()
                && session.harness.as_ref().is_some_and(|harness| was_started_as(pane, harness)))
    }

    pub fn was_launched_as(&self, name: &str) -> bool {
        self.env
            .as_ref()
            .and_then(|env| env.get(SESSION_VARIABLE))
            .is_some_and(|value| value.expose() == name)
    }

    pub fn is_wrapped(&self) -> bool {
        self.job.root.process != self.main.process
    }

    /// The environment that it is started on again: its wrapper's, if it has one.
    pub fn root_environment(&self) -> Option<Environment> {
        if self.outermost() == self.main.process {
            self.env.clone()
        } else {
            self.outermost().environment()
        }
    }

    /// As a harness sees it.
    pub fn agent<'a>(&'a self, table: &'a Table, title: &'a str) -> Agent<'a> {
        static UNREADABLE: LazyLock<Environment> = LazyLock::new(Environment::default);
        let env = self.env.as_ref().unwrap_or(&UNREADABLE);
        Agent {
            processes: &self.processes,
            arguments: &self.arguments,
            cwd: &self.cwd,
            env,
            title,
            table,
        }
    }

    /// The conversation that it is on now.
    pub fn conversation(
        &self,
        session: &Session,
        harness: &Harness,
        agent: &Agent,
        all_recorded: &HashSet<String>,
    ) -> Result<String, Doubt> {
        let record = &session.record;
        // What was recorded says nothing of another agent that was since started in the pane.
        let recorded = record
            .conversation
            .as_deref()
            .filter(|_| record.process == Some(self.job.root.process));
        let named = harness.named_conversation(&self.arguments).filter(|id| is_conversation_id(id));
        let known = match &session.registration {
            Some(registration) if recorded.is_none() => {
                registration.conversation.as_deref().map(Known::Registered)
            }
            _ => recorded.or(named.as_deref()).map(Known::Id),
        };
        harness.conversation(agent, known.unwrap_or(Known::Nothing), all_recorded)
    }
}
