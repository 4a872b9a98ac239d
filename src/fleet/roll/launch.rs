//! Getting a process started in its seat, on the right environment.

use std::{ffi::OsString, time::Duration};

use tokio::time::{Instant, sleep, timeout};

use super::{Roll, Task, seat::Seat};
use crate::{
    control::{self, DEADLINE},
    env::{Environment, Secret},
    fleet::{
        launcher::{Launcher, Order, Ticket},
        preflight::remember,
        tmux::Spawn,
    },
    process::{Process, Stat},
    store::config::Delivery,
};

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

impl Roll<'_> {
    /// Starts the task's command, and gives its process once it has been exec'd.
    pub(super) async fn launch(&self, task: &mut Task<'_>, values: Values) -> Result<Stat, Miss> {
        while let Seat::Shell { pane, shell, leader, terminal } = task.seat.clone() {
            self.keyboards.turn_off(pane).await?;
            match self.type_into_shell(task, pane, shell, &terminal).await? {
                Some(launcher) => return self.hand_over(task, launcher, leader, values).await,
                // The shell has ended too, as one does under `set -e`.
                None if shell.pid == leader => task.seat = Seat::Pane { pane, ended: Some(leader) },
                None => {
                    let outer = self.shell_around(shell, leader);
                    let shell = outer.ok_or_else(|| {
                        Miss::Blocked("the shell that it ran in has ended".into())
                    })?;
                    task.seat = Seat::Shell { pane, shell, leader, terminal };
                }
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

    pub(super) fn ticket(&self, task: &Task) -> Ticket {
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
        let env = match values {
            Values::New => task.wanted.apply(self.base(task, given)),
            // tmux's `update-environment` may hold the very value that is at fault.
            Values::Old => self.base(task, &task.wanted.without_declared(given.clone())),
        };
        let (stat, order) = (
            launcher.stat.clone(),
            Order { cwd: task.step.cwd.clone(), env, argv: task.step.argv() },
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

    /// The plain form, on tmux's environment.
    async fn launch_with_flags(&self, task: &mut Task<'_>) -> Result<Stat, Miss> {
        let (wanted, cwd) = (task.wanted.clone(), task.step.cwd.clone());
        let removals = wanted.absent.iter().flat_map(|name| ["-u", name]);
        let prefix = ["env"].into_iter().chain(removals).chain(["--"]).map(OsString::from);
        let command = task.step.argv();
        let needs_env = !wanted.absent.is_empty() || command.len() == 1;
        let argv: Vec<_> = prefix.filter(|_| needs_env).chain(command).collect();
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
