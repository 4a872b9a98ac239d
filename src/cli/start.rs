//! `start`, and its counterparts `stop` and `forget`.

use std::{ffi::OsString, path::PathBuf};

use serde_json::json;

use super::{
    console::Console, context::App, global::Global, next::Ran, offer, report::Live,
    selectors::Selectors, signals, summary, tuning::TuningArgs,
};
use crate::{
    commands::{self},
    failure::{Failure, Result},
    model::{Goal, NewCommand, Options, Pick, Placing},
};

#[derive(clap::Args)]
pub struct StartArgs {
    /// Agents to bring back, or the name of a new one: letters, digits, _ and -
    #[arg(value_name = "AGENT", required_unless_present = "all")]
    names: Vec<String>,
    /// Bring back every managed agent that ended with its tmux server, as in a reboot
    #[arg(long, conflicts_with_all = ["names", "cwd", "harness", "command"])]
    all: bool,
    /// Put each in its old tmux session and window
    #[arg(long, conflicts_with_all = ["pane", "command"])]
    in_place: bool,
    /// Bring them back asleep, so that each starts only when you type at it
    #[arg(long, conflicts_with = "command")]
    asleep: bool,
    /// Start it at the prompt of this pane's idle shell
    #[arg(long, value_name = "PANE", conflicts_with = "all")]
    #[arg(help_heading = "Special cases", hide_short_help = true)]
    pane: Option<String>,
    /// Make every check, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Its working folder [default: this one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Which kind of agent it is, such as claude [default: from the command]
    #[arg(long, value_name = "HARNESS")]
    #[arg(help_heading = "Special cases", hide_short_help = true)]
    harness: Option<String>,
    #[command(flatten)]
    tuning: TuningArgs<true, false>,
    /// What to run; without it, the agent resumes its conversation
    #[arg(last = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct StopArgs {
    /// Agents, by name or pane id
    #[arg(value_name = "AGENT")]
    names: Vec<String>,
    #[command(flatten)]
    selectors: Selectors,
    /// Every managed agent
    #[arg(long, conflicts_with = "names")]
    all: bool,
    /// Stop managing them too
    #[arg(long)]
    forget: bool,
    #[command(flatten)]
    tuning: TuningArgs<false, true>,
}

#[derive(clap::Args)]
pub struct ForgetArgs {
    /// Managed agents, by name or pane id
    #[arg(value_name = "AGENT", required_unless_present = "all")]
    names: Vec<String>,
    /// Every managed agent
    #[arg(long, conflicts_with = "names")]
    all: bool,
}

pub async fn forget(args: &ForgetArgs, app: &App, console: &Console) -> Result<u8> {
    let (options, cancel) = Default::default();
    let names = commands::forget::forget(
        app.context(&options, console, &cancel),
        Pick::named(args.names.clone()),
    )
    .await?;
    names
        .iter()
        .for_each(|name| console.say(&format!("Forgot {name}, and left its process alone.")));
    let rows: Vec<_> = names.iter().map(|name| json!({"ref": name})).collect();
    Ok(console.finish(|| json!({"sessions": rows}), 0))
}

pub async fn start(args: StartArgs, app: &App, global: &Global, console: &Console) -> Result<u8> {
    let StartArgs { names, cwd, harness, command, tuning, in_place, pane, dry_run, asleep, .. } =
        args;
    if names.len() > 1
        && (!command.is_empty() || cwd.is_some() || harness.is_some() || pane.is_some())
    {
        return Err(Failure::refusal(
            "a command, a folder or a pane is for one agent",
            "start them one at a time",
        ));
    }
    let placing =
        pane.map_or(if in_place { Placing::InPlace } else { Placing::Apart }, Placing::Pane);
    let options =
        Options { goal: Goal::Start, dry_run, starts_asleep: asleep, ..app.options(tuning.0) };
    let (pick, command) = (Pick::named(names), NewCommand { cwd, harness, words: command });
    let cancel = signals::cancellation()?;
    let mut progress = Live::new(console, Some(&cancel), "started");
    progress.source_flags = offer::source_flags(global).unwrap_or_default();
    let report =
        commands::start::start(app.context(&options, &progress, &cancel), pick, command, placing)
            .await?;
    Ok(summary::conclude(&progress, console, &report, &options, Ran::Other, global))
}

pub async fn stop(args: &StopArgs, app: &App, console: &Console) -> Result<u8> {
    // All of them are stopped at once, so a signal changes only the exit code.
    let (cancel, options) = (signals::cancellation()?, app.options(args.tuning.0.clone()));
    let progress = Live::new(console, None, "stopped");
    let report = commands::stop::stop(
        app.context(&options, &progress, &cancel),
        args.selectors.pick_some(&args.names, args.all, app)?,
        args.forget,
    )
    .await?;
    Ok(summary::finish(&progress, console, &report, &options))
}
