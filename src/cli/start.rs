//! `start`, and its counterpart `stop`.

use std::{ffi::OsString, path::PathBuf};

use super::{
    args::Global, console::Console, context, report::Progress, restart::LaunchArgs, signals,
};
use crate::{
    failure::Result,
    fleet::{Fleet, start::Request},
    store::config::Seconds,
};

#[derive(clap::Args)]
pub struct StartArgs {
    /// Letters, digits, _ and -; its tmux session is called loop-SESSION
    #[arg(value_name = "SESSION", required_unless_present = "all")]
    name: Option<String>,
    /// Resume every session that died with its tmux server
    #[arg(long, conflicts_with_all = ["name", "cwd", "harness", "command"])]
    all: bool,
    /// Its working folder [default: this one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// How it resumes [default: by the command]
    #[arg(long, value_name = "HARNESS")]
    harness: Option<String>,
    #[command(flatten)]
    launch: LaunchArgs,
    /// What to run; without it, the session is resumed
    #[arg(last = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct StopArgs {
    /// Sessions, by name or pane id
    #[arg(value_name = "SESSION", required = true)]
    names: Vec<String>,
    /// Drop their records too
    #[arg(long)]
    forget: bool,
    /// How long a process gets between TERM and KILL [default: 5]
    #[arg(long, value_name = "SECS")]
    grace: Option<Seconds>,
}

pub async fn start(
    args: StartArgs,
    fleet: &Fleet,
    global: &Global,
    console: &Console,
) -> Result<u8> {
    let StartArgs { name, cwd, harness, command, launch, .. } = args;
    let request = name.map_or(Request::All, |name| Request::One { name, cwd, harness, command });
    let cancel = signals::cancellation()?;
    let progress = Progress::new(console, Some(&cancel), "started");
    let report = fleet.start(request, &launch.options(fleet), &progress, &cancel).await?;
    Ok(progress.conclude(&report, false, Some(&global.invocation(false))))
}

pub async fn stop(args: &StopArgs, fleet: &Fleet, console: &Console) -> Result<u8> {
    let grace = args.grace.map_or(context::roll_defaults(fleet).grace, |seconds| seconds.0);
    // All of them are stopped at once, so a signal changes only the exit code.
    signals::cancellation()?;
    let progress = Progress::new(console, None, "stopped");
    let report = fleet.stop(&args.names, args.forget, grace, &progress).await?;
    Ok(progress.conclude(&report, false, None))
}
