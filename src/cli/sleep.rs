//! `sleep` and `wake`.

use std::time::Duration;

use super::{
    console::{BOLD, Console},
    context::App,
    report::Live,
    selectors::Selectors,
    signals, summary,
};
use crate::{
    commands,
    failure::Result,
    model::{Goal, Options, Pick, megabytes},
};

#[derive(clap::Args)]
pub struct WakeArgs {
    /// Agents, by name or pane id
    #[arg(value_name = "AGENT")]
    names: Vec<String>,
    /// Every agent
    #[arg(long, conflicts_with = "names")]
    all: bool,
    #[command(flatten)]
    selectors: Selectors,
    /// Make every check, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct SleepArgs {
    #[command(flatten)]
    which: WakeArgs,
    /// Only those with no turn and no key press for this long, such as 90s, 30m or 2h
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    idle: Option<Duration>,
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let span = humantime::parse_duration(text).ok().filter(|span| *span <= YEAR);
    span.ok_or("expected a duration such as 90s, 30m or 2h, of up to a year")
}

impl WakeArgs {
    fn read(&self, goal: Goal, app: &App) -> Result<(Pick, Options)> {
        let options = Options { goal, dry_run: self.dry_run, ..app.options(Default::default()) };
        Ok((self.selectors.pick_some(&self.names, self.all, app)?, options))
    }
}

pub async fn sleep(args: &SleepArgs, app: &App, console: &Console) -> Result<u8> {
    let ((pick, options), cancel) = (args.which.read(Goal::Sleep, app)?, signals::cancellation()?);
    let live = Live::new(console, Some(&cancel), "asleep");
    let report = commands::sleep::sleep(
        app.context(&options, &live, &cancel),
        Pick { idle: args.idle, ..pick },
    )
    .await?;
    let freed = Some(report.rows.iter().map(|row| row.freed).sum()).filter(|bytes| *bytes > 0);
    let freed = freed.map(|bytes| format!(" Freed {}.", megabytes(bytes))).unwrap_or_default();
    console.say_in(BOLD, &format!("{}.{freed}", summary::done(&live, &report)));
    Ok(summary::finish(&live, console, &report, &options))
}

pub async fn wake(args: &WakeArgs, app: &App, console: &Console) -> Result<u8> {
    let ((pick, options), cancel) = (args.read(Goal::Wake, app)?, signals::cancellation()?);
    let live = Live::new(console, Some(&cancel), "woken");
    let report = commands::sleep::wake(app.context(&options, &live, &cancel), pick).await?;
    console.say_in(BOLD, &format!("{}.", summary::done(&live, &report)));
    Ok(summary::finish(&live, console, &report, &options))
}
