use std::time::Duration;

use serde_json::json;

use super::{
    console::Console,
    context::App,
    global::{AdoptArgs, Format, Global},
    offer,
    report::Live,
    signals,
};
use crate::{
    commands::watch::{Watch, WatchOptions, dismiss, resurrect},
    failure::Result,
    model::{Filter, Goal, Options},
    store::{Seconds, Tuning},
};

#[derive(clap::Args)]
pub struct Args {
    /// Restart agents that have old keys, once they are idle
    #[arg(long)]
    auto: bool,
    /// With --auto, also restart agents whose program, login or settings have changed
    #[arg(long)]
    outdated: bool,
    #[command(flatten)]
    adopt: AdoptArgs,
    /// How long after the last change --auto waits to act [default: 2]
    #[arg(long, value_name = "SECS")]
    #[arg(help_heading = "Tuning", hide_short_help = true)]
    settle: Option<Seconds>,
    /// Put agents to sleep that have been idle this long and are out of view, such as 30m
    #[arg(long, value_name = "DURATION", value_parser = super::sleep::duration)]
    sleep_after: Option<Duration>,
    /// Run in the background
    #[arg(long)]
    pub detach: bool,
    /// End the `loop watch` that runs for this tmux server
    #[arg(long, conflicts_with_all = ["auto", "settle", "detach", "attach", "no_attach"])]
    stop: bool,
    /// Stay attached to tmux, though before 3.8 that can crash it [default: from 3.8]
    #[arg(long, overrides_with = "no_attach")]
    #[arg(help_heading = "Tuning", hide_short_help = true)]
    attach: bool,
    /// Attach to tmux only while restarting agents [default: before 3.8]
    #[arg(long)]
    #[arg(help_heading = "Tuning", hide_short_help = true)]
    no_attach: bool,
    /// Given by --detach to the watcher that it starts
    #[arg(long, hide = true)]
    detached: bool,
}

#[derive(clap::Args)]
pub struct HookArgs {
    hook: resurrect::Hook,
    file: Option<std::ffi::OsString>,
}

/// The operator's own hook runs even where ours has failed.
pub async fn resurrect_hook(args: &HookArgs, app: &App, console: &Console) -> Result<u8> {
    let (done, code) =
        resurrect::run(&app.site, &app.settings, args.hook, args.file.as_deref()).await;
    if let Err(failure) = &done {
        console.error(failure);
    }
    let status = std::process::Command::new("bash").args(["-c", &code]).status();
    Ok((done.is_err() || !status.is_ok_and(|status| status.success())).into())
}

pub async fn run(args: &Args, app: &App, global: &Global, console: &Console) -> Result<u8> {
    if args.stop {
        let stopped = dismiss(&app.site).await?;
        console.say(if stopped { "The watcher has ended." } else { "No watcher is running." });
        return Ok(console.finish(|| json!({"stopped": stopped}), 0));
    }
    let config = &app.settings.config.watch;
    let watching = WatchOptions {
        auto: args.auto,
        adopt: args.adopt.or(app.settings.config.adopt),
        attach: (args.attach || args.no_attach).then_some(args.attach),
        settle: Seconds::or(args.settle.or(config.settle), 2),
        interval: Seconds::or(config.interval, 300),
        sleep_after: args.sleep_after,
    };
    // A busy agent is come back to, rather than waited for with the lock held.
    let tuning = Tuning::default().without_waiting();
    let goal = Goal::Cure(Filter { stale: true, outdated: args.outdated });
    let options = Options { goal, ..app.options(tuning) };
    let cancel = signals::cancellation()?;
    // It runs for days, so it says things as they happen, and keeps none for a JSON document.
    let log = Console::new(Format::Text, &offer::invocation(global));
    let progress = Live::new(&log, None, "restarted");
    let watch = Watch::begin(app.context(&options, &progress, &cancel), watching).await?;
    if args.detached {
        super::detach::leave_terminal()?;
    }
    watch.run().await?;
    Ok(signals::exit_code().filter(|_| !signals::was_dismissed()).unwrap_or(0))
}
