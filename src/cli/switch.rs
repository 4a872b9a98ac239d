use super::{
    console::{BOLD, Console},
    context::App,
    report::Live,
    selectors::Selectors,
    signals, summary,
    tuning::TuningArgs,
};
use crate::{
    commands::switch::switch,
    failure::{Failure, Result},
    model::{Goal, Options, Pick},
};

#[derive(clap::Args)]
pub struct Args {
    /// Agents, by name or pane id
    #[arg(value_name = "AGENT")]
    names: Vec<String>,
    /// Every agent
    #[arg(long, conflicts_with = "names")]
    all: bool,
    /// Only those that are stopped at a usage limit; they are told to carry on
    #[arg(long)]
    limited: bool,
    #[command(flatten)]
    selectors: Selectors,
    /// Take the switch off again
    #[arg(long)]
    back: bool,
    /// Make every check, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not wait for busy agents; their unsent text, dialogs and background tasks are lost
    #[arg(long, help_heading = "Tuning", hide_short_help = true)]
    now: bool,
    #[command(flatten)]
    tuning: TuningArgs<true, true>,
}

pub async fn run(args: Args, app: &App, console: &Console) -> Result<u8> {
    if args.back == app.settings.given_source.is_some() {
        return Err(Failure::refusal(
            "a switch goes either to a source or back",
            "pass one of --env-file, --env-command and --back",
        ));
    }
    let pick = Pick {
        limited: args.limited,
        ..args.selectors.pick_some(&args.names, args.all || args.limited, app)?
    };
    let tuning = app.options(args.tuning.0).tuning.thorough();
    let options = Options {
        goal: Goal::Switch,
        dry_run: args.dry_run,
        now: args.now,
        tuning,
        ..Options::default()
    };
    let cancel = signals::cancellation()?;
    let live = Live::new(console, Some(&cancel), "switched");
    let report = switch(app.context(&options, &live, &cancel), pick).await?;
    console.say_in(BOLD, &format!("{}.", summary::done(&live, &report)));
    Ok(summary::finish(&live, console, &report, &options))
}
