//! Getting a process started in its place: a new pane, a dead one, or a shell that lives on.

use std::{ffi::OsString, os::unix::ffi::OsStrExt, path::PathBuf, time::Duration};

use tokio::time::{Instant, sleep, timeout};

use super::{Roll, Task};
use crate::{
    control::{self, DEADLINE, PaneId},
    env::{Environment, Secret},
    fleet::{
        launcher::{Launcher, Order, Ticket},
        locate::Running,
        plan::Skip,
        preflight::remember,
        survey::{Place, Seen, Survey},
        tmux::Spawn,
    },
    harness::{base_name, is_interactive_shell},
    process::{Process, Scope, Stat, Terminal},
    store::config::Delivery,
};

/// How long a shell gets to return to its prompt, and then to run the launcher.
const SHELL_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone)]
pub enum Seat {
    New,
    /// `ended` is the pid that tmux may still take for the pane's.
    Pane {
        pane: PaneId,
        ended: Option<i32>,
    },
    Shell {
        pane: PaneId,
        shell: Process,
        leader: i32,
        terminal: PathBuf,
    },
}

/// Why no process is running after a launch.
pub enum Miss {
    /// The program was reached, so the values may be at fault. The job is what may be left of it.
    Died { why: String, job: Option<Stat> },
    /// tmux, the shell or the launcher stood in the way.
    Blocked(String),
}

impl From<control::Error> for Miss {
    fn from(error: control::Error) -> Self {
        Self::Blocked(error.to_string())
    }
}

/// Which environment a launch is on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Values {
    New,
    Old,
}

impl Seat {
    /// Where a session that has a pane is started again.
    pub fn of(seen: &Seen, survey: &Survey) -> Result<Self, Skip> {
        let (pane, shell) = match &seen.place {
            Place::Absent => return Err(Skip::NotRunning),
            Place::Ambiguous => return Err(Skip::Ambiguous),
            Place::Running(running) => (&running.pane, running.job.shell),
            Place::Vacant(pane) => {
                let intent = seen.session.record.intent.as_ref();
                let was_stopping = |process: &Process| {
                    intent.is_some_and(|intent| intent.stopping.contains(process))
                };
                let occupant = pane
                    .pid
                    .and_then(|pid| survey.table.get(pid))
                    .map(|stat| stat.process)
                    .filter(|process| !was_stopping(process));
                let shell = intent
                    .and_then(|intent| intent.shell)
                    .filter(|shell| is_interactive_shell(&shell.argv()) && shell.is_alive());
                if occupant.is_some() && shell.is_none() {
                    return Err(Skip::Occupied);
                }
                (pane, shell)
            }
        };
        Ok(match shell.zip(pane.pid) {
            Some((shell, leader)) => {
                Self::Shell { pane: pane.id, shell, leader, terminal: pane.terminal.clone() }
            }
            None => Self::Pane { pane: pane.id, ended: pane.pid },
        })
    }

    pub fn pane(&self) -> Option<PaneId> {
        match self {
            Self::New => None,
            Self::Pane { pane, .. } | Self::Shell { pane, .. } => Some(*pane),
        }
    }

    pub fn shell(&self) -> Option<Process> {
        if let Self::Shell { shell, .. } = self { Some(*shell) } else { None }
    }

    /// Keys that the agent has not read would be run by the shell as soon as it has gone.
    pub fn discard_typing(&self) {
        if let Self::Shell { terminal, .. } = self {
            let _ = Terminal::open(terminal).and_then(|terminal| terminal.discard_input());
        }
    }
}

/// Under a shell only the job ends; otherwise everything in the pane's terminal session does.
pub fn scope_of_job(root: &Stat, under_shell: bool) -> Scope {
    Scope {
        required: vec![root.process],
        sessions: if under_shell { Vec::new() } else { vec![root.process] },
        job: under_shell.then(|| root.clone()),
        spared: Vec::new(),
    }
}

pub fn scope_of(running: &Running) -> Scope {
    let mut scope = scope_of_job(&running.job.root, running.job.shell.is_some());
    scope
        .required
        .extend(running.processes.iter().filter(|process| **process != running.job.root.process));
    // A sandbox may give the agent a terminal session of its own.
    if running.main.session != running.job.root.session {
        scope.sessions.extend(Process::find(running.main.session));
    }
    scope.spared.extend(
        running.daemon.iter().flat_map(|daemon| daemon.companions.iter().chain([&daemon.process])),
    );
    scope
}

/// A command as one line that sh, bash, zsh and fish all read alike.
pub fn shell_line(argv: &[OsString]) -> Option<Vec<u8>> {
    let line = shlex::bytes::try_join(argv.iter().map(|word| word.as_bytes())).ok()?;
    // A line editor would take a control character for a key.
    (!line.iter().any(u8::is_ascii_control)).then_some(line)
}

impl Roll<'_> {
    /// Starts the task's command, and gives its process once it has been exec'd.
    pub(super) async fn launch(&self, task: &mut Task<'_>, values: Values) -> Result<Stat, Miss> {
        if let Seat::Shell { pane, shell, leader, terminal } = task.seat.clone() {
            match self.type_into_shell(task, pane, shell, &terminal).await? {
                Some(launcher) => return self.hand_over(task, launcher, leader, values).await,
                // `claude; exit` takes the shell along.
                None if shell.pid == leader => task.seat = Seat::Pane { pane, ended: Some(leader) },
                None => return Err(Miss::Blocked("the shell that it ran in has ended".into())),
            }
        }
        if self.setting.options.delivery == Delivery::Flags && values == Values::New {
            return self.launch_with_flags(task).await;
        }
        let Ticket { argv, arrival } = self.ticket(task);
        let cwd = task.step.cwd.clone();
        let pid = self
            .spawn(task, &Spawn { cwd: &cwd, argv: &argv, variables: &[], is_private: false })
            .await?;
        let gone = async {
            if let Some(process) = Process::find(pid) {
                process.exited().await;
            }
        };
        let launcher = tokio::select! {
            biased;
            arrival = timeout(DEADLINE, arrival) => arrival.ok().and_then(Result::ok),
            () = gone => None,
        };
        let launcher = launcher
            .ok_or_else(|| Miss::Blocked("loop's launcher did not report from the pane".into()))?;
        self.hand_over(task, launcher, pid, values).await
    }

    fn ticket(&self, task: &Task) -> Ticket {
        let fleet = self.setting.fleet;
        self.channel.issue(&fleet.caller.program, &fleet.state.record_path(task.seen.name()))
    }

    async fn spawn(&self, task: &mut Task<'_>, spawn: &Spawn<'_>) -> Result<i32, Miss> {
        let (pane, pid) = match task.seat {
            Seat::Pane { pane, ended } => (pane, self.tmux.respawn(pane, ended, spawn).await?),
            _ => {
                task.step.record.owns_pane = true;
                self.tmux
                    .new_session(&task.seen.session.tmux_target(), task.seen.name(), spawn)
                    .await?
            }
        };
        task.seat = Seat::Pane { pane, ended: Some(pid) };
        Ok(pid)
    }

    async fn hand_over(
        &self,
        task: &Task<'_>,
        launcher: Launcher,
        leader: i32,
        values: Values,
    ) -> Result<Stat, Miss> {
        let Some(given) = &launcher.env else {
            return Err(Miss::Blocked(
                "loop was upgraded meanwhile, so the pane starts from its record, unverified"
                    .into(),
            ));
        };
        if launcher.stat.session != leader {
            return Err(Miss::Blocked(
                "a launcher reported from outside the pane, and was given nothing".into(),
            ));
        }
        let base = self.base(task, given);
        let env = if values == Values::New { task.wanted.apply(base) } else { base };
        let (stat, order) = (
            launcher.stat.clone(),
            Order { cwd: task.step.cwd.clone(), env, argv: task.step.argv.clone() },
        );
        match timeout(DEADLINE, launcher.order(&order)).await {
            Ok(Ok(())) => Ok(stat),
            Ok(Err(why)) => Err(Miss::Died {
                why: format!("its program could not be run: {why}"),
                job: Some(stat),
            }),
            Err(_) => Err(Miss::Blocked("loop's launcher stopped answering".into())),
        }
    }

    /// The old process's environment with what tmux renews, or else tmux's with what was recorded.
    fn base(&self, task: &Task, given: &Environment) -> Environment {
        let fleet = self.setting.fleet;
        let renewed =
            self.setting.survey.facts.as_ref().map_or(&[][..], |facts| &facts.update_environment);
        let is_renewed = |name: &str| {
            renewed.iter().any(|pattern| {
                glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(name))
            })
        };
        let copy = |to: &mut Environment, from: &Environment, wanted: &dyn Fn(&str) -> bool| {
            for (name, value) in from.iter().filter(|(name, _)| name.to_str().is_some_and(wanted)) {
                to.set(name, value.clone());
            }
        };
        let Some(mut env) = task.step.base.clone() else {
            let mut env = given.clone();
            if task.seen.pane().is_none() {
                // As `tmux new-session` would, typed where `loop` was.
                copy(&mut env, &fleet.caller.env, &is_renewed);
            }
            env.overlay(&remember::recorded_environment(fleet, &task.step.record));
            env.set("PWD", Secret::new(&task.step.cwd));
            return env;
        };
        // A shell's copy is no newer than the agent's, and would undo what was set by hand.
        if task.seat.shell().is_none() {
            copy(&mut env, given, &|name| {
                name.starts_with("TMUX") || name.starts_with("TERM") || is_renewed(name)
            });
        }
        env
    }

    /// Gives the launcher that the shell ran, or `None` if the shell has ended.
    async fn type_into_shell(
        &self,
        task: &Task<'_>,
        pane: PaneId,
        shell: Process,
        terminal: &std::path::Path,
    ) -> Result<Option<Launcher>, Miss> {
        let stays_busy = || Miss::Blocked("its shell did not return to the prompt".into());
        // Between two commands of a list the shell has the keyboard too, but not for two looks.
        let (mut looks_at_rest, deadline) = (0, Instant::now() + SHELL_PATIENCE);
        while looks_at_rest < 2 {
            sleep(Duration::from_millis(10)).await;
            let Some(stat) = shell.stat() else { return Ok(None) };
            looks_at_rest =
                if stat.is_foreground() && stat.is_asleep() { looks_at_rest + 1 } else { 0 };
            if Instant::now() > deadline {
                return Err(stays_busy());
            }
        }
        if !shell.argv().is_empty() && !is_interactive_shell(&shell.argv()) {
            return Err(Miss::Blocked("its shell has become another program".into()));
        }
        self.tidy_terminal(pane, shell, terminal).await?;
        let Ticket { argv, arrival } = self.ticket(task);
        let line = shell_line(&argv).ok_or_else(|| {
            Miss::Blocked("the path of loop or its state cannot be typed into a shell".into())
        })?;
        // Ctrl-U clears the line, and the space keeps this one out of most histories.
        self.tmux.paste(pane, &[b"\x15 ", &line[..], b"\n"].concat(), false).await?;
        tokio::select! {
            biased;
            arrival = timeout(DEADLINE, arrival) => arrival.ok().and_then(Result::ok).map(Some).ok_or_else(stays_busy),
            () = shell.exited() => Ok(None),
        }
    }

    async fn tidy_terminal(
        &self,
        pane: PaneId,
        shell: Process,
        terminal: &std::path::Path,
    ) -> Result<(), Miss> {
        let is_alternate = self.tmux.is_on_alternate_screen(pane).await?;
        let _ = tidy(shell, terminal, is_alternate);
        Ok(())
    }

    /// The plain form, on tmux's environment.
    async fn launch_with_flags(&self, task: &mut Task<'_>) -> Result<Stat, Miss> {
        let (wanted, cwd) = (task.wanted.clone(), task.step.cwd.clone());
        let removals = wanted.absent.iter().flat_map(|name| ["-u", name]);
        let prefix = ["env"].into_iter().chain(removals).chain(["--"]).map(OsString::from);
        let needs_env = !wanted.absent.is_empty() || task.step.argv.len() == 1;
        let argv: Vec<_> =
            prefix.filter(|_| needs_env).chain(task.step.argv.iter().cloned()).collect();
        // The plan found the program and the conversation by these.
        let recorded = remember::recorded_environment(self.setting.fleet, &task.step.record);
        let takes_flags =
            task.seat.pane().is_some() || self.tmux.version.has_new_session_environment();
        let variables =
            if takes_flags { &[&recorded, &wanted.values, &wanted.ours][..] } else { &[] };
        let pid = self
            .spawn(task, &Spawn { cwd: &cwd, argv: &argv, variables, is_private: true })
            .await?;
        let deadline = Instant::now() + DEADLINE;
        loop {
            let stat = Stat::read(pid)
                .ok_or_else(|| Miss::Died { why: "it died at once".into(), job: None })?;
            if (stat.has_execed && !(needs_env && stat.name == "env")) || Instant::now() > deadline
            {
                return Ok(stat);
            }
            sleep(Duration::from_millis(1)).await;
        }
    }
}

/// Undoes what an agent that was ended leaves in the terminal of its shell.
pub fn tidy(shell: Process, terminal: &std::path::Path, is_alternate: bool) -> std::io::Result<()> {
    let mut terminal = Terminal::open(terminal)?;
    terminal.discard_input()?;
    // Shells with a line editor set their own modes; the others read whatever they are left.
    if shell
        .argv()
        .first()
        .is_some_and(|program| matches!(base_name(program), "sh" | "dash" | "ash"))
    {
        terminal.restore_line_editing()?;
    }
    terminal.restore_screen(is_alternate)
}
