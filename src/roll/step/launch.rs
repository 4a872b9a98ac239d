//! Getting a process started in its seat, on the right environment.

use std::ffi::OsString;

use tokio::time::timeout;

use super::{
    placeholder,
    shell::{shell_around, type_into_shell},
    verdict::Miss,
};
use crate::{
    control::{Command, DEADLINE},
    env::{Environment, Secret},
    model::{Seat, Trouble},
    plan::Step,
    process::{Process, Stat, poll_until},
    roll::tools::{
        Tools,
        launcher::{Launcher, Order, Ticket},
    },
    store::Delivery,
    tmux::Spawn,
};

/// Which environment a launch is on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnValues<'a> {
    New,
    Old,
    /// A placeholder's, which has no declared value. It keeps this text for the agent's prompt.
    None(&'a str),
}

/// Starts the step's command, and gives its process once it has been exec'd.
pub(super) async fn launch(
    tools: &Tools<'_>,
    step: &mut Step<'_>,
    values: OnValues<'_>,
) -> Result<Stat, Miss> {
    while let Seat::Shell { pane, shell, leader, terminal } = step.seat.clone() {
        tools.keyboards.turn_off(pane).await?;
        match type_into_shell(tools, step, pane, shell, &terminal).await? {
            Some(launcher) => return hand_over(tools, step, launcher, leader, values).await,
            // The shell has ended too, as one does under `set -e`.
            None if shell.pid == leader => step.seat = Seat::Pane { pane, ended: Some(leader) },
            None => {
                let outer = shell_around(tools, shell, leader);
                let shell = outer
                    .ok_or_else(|| Miss::Blocked("the shell that it ran in has ended".into()))?;
                step.seat = Seat::Shell { pane, shell, leader, terminal };
            }
        }
    }
    if tools.cx.options.tuning.delivery() == Delivery::Flags && values == OnValues::New {
        return launch_with_flags(tools, step).await;
    }
    let Ticket { argv, arrival } =
        tools.ticket(step.observed.name()).await.map_err(Miss::Blocked)?;
    let cwd = step.launch.cwd.clone();
    let pid =
        spawn(tools, step, &Spawn { cwd: &cwd, argv: &argv, variables: &[], is_private: false })
            .await?;
    let gone = async {
        if let Some(process) = Process::find(pid) {
            process.exited().await;
        }
    };
    let launcher = tokio::select! {
        biased;
        arrival = tools.tmux.within(DEADLINE, arrival) => arrival.and_then(Result::ok),
        () = gone => None,
    };
    let launcher = launcher
        .ok_or_else(|| Miss::Blocked("loop's launcher did not report from the pane".into()))?;
    hand_over(tools, step, launcher, pid, values).await
}

async fn spawn(tools: &Tools<'_>, step: &mut Step<'_>, spawn: &Spawn<'_>) -> Result<i32, Miss> {
    let (pane, pid) = match &step.seat {
        &Seat::Pane { pane, ended } => (pane, tools.tmux.respawn(pane, ended, spawn).await?),
        Seat::Window { session, name, index } => {
            step.record.owns_pane = true;
            tools.tmux.new_window(session, (name, *index), step.observed.name(), spawn).await?
        }
        _ => {
            step.record.owns_pane = true;
            tools
                .tmux
                .new_session(
                    &step.observed.session.tmux_target(),
                    None,
                    step.observed.name(),
                    spawn,
                )
                .await?
        }
    };
    step.seat = Seat::Pane { pane, ended: Some(pid) };
    Ok(pid)
}

async fn hand_over(
    tools: &Tools<'_>,
    step: &Step<'_>,
    launcher: Launcher,
    leader: i32,
    values: OnValues<'_>,
) -> Result<Stat, Miss> {
    let Some(given) = &launcher.env else {
        return Err(Miss::Blocked(
            "loop was upgraded meanwhile, so the pane starts from its record, unverified".into(),
        ));
    };
    if launcher.stat.session != leader {
        return Err(Miss::Blocked(
            "a launcher reported from outside the pane, and was given nothing".into(),
        ));
    }
    let expected = &step.observed.expected;
    let mut env = match values {
        OnValues::New => expected.apply(base(tools, step, given)),
        // tmux's `update-environment` may hold the very value that is at fault.
        OnValues::Old => base(tools, step, &expected.without_declared(given.clone())),
        OnValues::None(typed) => {
            placeholder::environment(expected, base(tools, step, given), typed)
        }
    };
    choose_ssh_socket(tools, step, &mut env).await;
    let argv = if let OnValues::None(_) = values {
        placeholder::argv(tools, step).await?
    } else {
        let argv = step.launch.argv();
        step.launch
            .prepare()
            .map_err(|error| Miss::Blocked(format!("its history could not be readied: {error}")))?;
        argv
    };
    let (stat, order) = (
        launcher.stat.clone(),
        Order { cwd: step.launch.cwd.clone(), env, argv, umask: step.record.umask },
    );
    match timeout(DEADLINE, launcher.order(&order)).await {
        Ok(Ok(())) => Ok(stat),
        Ok(Err(why)) => Err(Miss::Died { why: Trouble::NotRunnable(why), job: Some(stat) }),
        Err(_) => Err(Miss::Blocked("loop's launcher stopped answering".into())),
    }
}

/// The old process's environment with what tmux renews, or else tmux's with what was recorded.
fn base(tools: &Tools<'_>, step: &Step, given: &Environment) -> Environment {
    let settings = tools.cx.settings;
    let renewed = tools.fleet.facts.as_ref().map_or(&[][..], |facts| &facts.update_environment);
    let is_renewed = |name: &str| {
        renewed
            .iter()
            .any(|pattern| glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(name)))
    };
    let copy = |to: &mut Environment, from: &Environment, pick: &dyn Fn(&str) -> bool| {
        for (name, value) in from.iter().filter(|(name, _)| name.to_str().is_some_and(pick)) {
            to.set(name, value.clone());
        }
    };
    let Some(mut env) = step.base.clone() else {
        let mut env = given.clone();
        if step.observed.pane().is_none() {
            // As `tmux new-session` would, typed where `loop` was.
            copy(&mut env, &settings.caller.env, &is_renewed);
        }
        env.overlay(&settings.recorded_environment(&step.record));
        env.set("PWD", Secret::new(&step.launch.cwd));
        return env;
    };
    // A shell's copy is no newer than the agent's, and would undo what was set by hand.
    if step.seat.shell().is_none() {
        copy(&mut env, given, &|name| {
            name.starts_with("TMUX") || name.starts_with("TERM") || is_renewed(name)
        });
    }
    env
}

/// A socket that answers stays. One that is dead gives way to that of the last attach.
async fn choose_ssh_socket(tools: &Tools<'_>, step: &Step<'_>, env: &mut Environment) {
    const NAME: &str = "SSH_AUTH_SOCK";
    let is_live = |path: &Secret| std::os::unix::net::UnixStream::connect(path.expose()).is_ok();
    let own = step
        .base
        .as_ref()
        .and_then(|base| base.get(NAME))
        .filter(|_| !step.observed.expected.covers(NAME));
    let Some((own, pane)) = own.zip(step.seat.pane()) else { return };
    let mut chosen = Some(own.clone()).filter(is_live);
    if chosen.is_none() {
        let shown = tools
            .tmux
            .call(Command::new("show-environment").target(pane).word(NAME))
            .await
            .unwrap_or_default();
        chosen =
            shown.trim_end().split_once('=').map(|(_, path)| Secret::new(path)).filter(is_live);
    }
    chosen.into_iter().for_each(|path| drop(env.set(NAME, path)));
}

/// The plain form, on tmux's environment.
async fn launch_with_flags(tools: &Tools<'_>, step: &mut Step<'_>) -> Result<Stat, Miss> {
    let (expected, cwd) = (&step.observed.expected, step.launch.cwd.clone());
    let removals = expected.absent.iter().flat_map(|name| ["-u", name]);
    let prefix = ["env"].into_iter().chain(removals).chain(["--"]).map(OsString::from);
    let command = step.launch.argv();
    let needs_env = !expected.absent.is_empty() || command.len() == 1;
    let argv: Vec<_> = prefix.filter(|_| needs_env).chain(command).collect();
    // The plan found the program and the conversation by these.
    let recorded = tools.cx.settings.recorded_environment(&step.record);
    let takes_flags =
        step.seat.pane().is_some() || tools.tmux.version().has_new_session_environment();
    let variables =
        if takes_flags { &[&recorded, &expected.values, &expected.ours][..] } else { &[] };
    let pid =
        spawn(tools, step, &Spawn { cwd: &cwd, argv: &argv, variables, is_private: true }).await?;
    let is_on_its_way = |stat: Stat| !stat.has_execed || (needs_env && stat.name == "env");
    poll_until(DEADLINE, async || !Stat::read(pid).is_some_and(is_on_its_way)).await;
    Stat::read(pid).ok_or(Miss::Died { why: Trouble::Died(0.0), job: None })
}
