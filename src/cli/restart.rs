use super::{
    console::Console,
    context,
    context::App,
    global::{AdoptArgs, Global},
    next::Ran,
    offer,
    report::Live,
    selectors::Selectors,
    signals, summary,
    tuning::TuningArgs,
};
use crate::{
    commands::restart::restart,
    env::{RESERVED, is_name},
    failure::{Failure, Result},
    model::{Admission, Filter, FlagUse, Goal, Options, Pick, Purpose, Reading, Request},
};

#[derive(clap::Args)]
pub struct Args {
    /// Agents, by name or pane id
    #[arg(value_name = "AGENT")]
    names: Vec<String>,
    /// Every managed agent that is running
    #[arg(long, conflicts_with_all = ["names", "work_item", "stale", "outdated"])]
    all: bool,
    #[command(flatten)]
    selectors: Selectors,
    /// Leave each agent's variables as they are, and read no env file
    #[arg(long, conflicts_with = "stale")]
    #[arg(help_heading = "Environment", hide_short_help = true)]
    keep_env: bool,
    /// A session of the-loop, by its ref; may be repeated
    #[arg(long, value_name = "REF")]
    #[arg(help_heading = "Selection", hide_short_help = true)]
    work_item: Vec<String>,
    /// Leave this agent out; may be repeated
    #[arg(long, value_name = "AGENT")]
    #[arg(help_heading = "Selection", hide_short_help = true)]
    except: Vec<String>,
    #[command(flatten)]
    adopt: AdoptArgs,
    /// Make every check, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not wait for busy agents; their unsent text, dialogs and background tasks are lost
    #[arg(long)]
    now: bool,
    /// Remove this variable too; may be repeated
    #[arg(long, value_name = "NAME")]
    #[arg(help_heading = "Environment", hide_short_help = true)]
    unset: Vec<String>,
    #[command(flatten)]
    tuning: TuningArgs<true, true>,
}

pub async fn run(args: Args, app: &App, global: &Global, console: &Console) -> Result<u8> {
    let filter = args.selectors.filter();
    if !args.all && args.names.is_empty() && args.work_item.is_empty() && args.selectors.is_empty()
    {
        let failure = super::selectors::nothing_selected();
        return Err(Failure {
            cure: format!("{}; the-loop's go by --work-item", failure.cure),
            ..failure
        });
    }
    let pick = args.selectors.pick(&args.names, app)?;
    let pick = Pick { work_items: args.work_item, except: args.except, behind: None, ..pick };
    if args.keep_env && app.settings.given_source.is_some() {
        return Err(Failure::refusal(
            "--keep-env reads no source, and one was given",
            "drop one of the two flags",
        ));
    }
    // The word is not repeated: `--unset NAME=value` is an easy slip.
    if args.unset.iter().any(|name| !is_name(name) || RESERVED.contains(&name.as_str())) {
        return Err(Failure::refusal(
            "--unset takes the bare name of a variable that loop and tmux do not set",
            "write it as --unset NAME",
        ));
    }
    let goal = filter.map_or(Goal::Restart, Goal::Cure);
    let options = Options {
        goal,
        dry_run: args.dry_run,
        keep_env: args.keep_env,
        now: args.now,
        ..app.options(args.tuning.0)
    };
    let adopt = args.adopt.or(app.settings.config.adopt);
    let request = Request {
        purpose: Purpose::Stop,
        admission: if adopt || !pick.names.is_empty() {
            Admission::Picked
        } else {
            Admission::Nobody
        },
        flag: if adopt && !pick.is_by_name() { FlagUse::Given } else { FlagUse::Lent },
        reading: match goal {
            _ if args.keep_env => Reading::Nothing,
            Goal::Cure(Filter::OUTDATED) => Reading::Outdated,
            _ => Reading::Picked,
        },
        unset: args.unset,
        replaces_logins: pick.is_by_name(),
        pick,
        fallback: None,
    };
    let cancel = signals::cancellation()?;
    let mut progress = Live::new(console, Some(&cancel), "restarted");
    // Under --adopt the flag is recorded where it belongs.
    progress.source_flags = offer::source_flags(global).filter(|_| !adopt).unwrap_or_default();
    let report = restart(app.context(&options, &progress, &cancel), &request).await?;
    context::announce_rule(app, report.rule, console);
    if app.settings.given_source.is_some()
        && !request.pick.names.is_empty()
        && report.rows.iter().any(|row| row.previous_pid.is_some())
    {
        let flags = offer::source_flags(global).unwrap_or_default();
        console.say(&format!(
            "That source holds until the next restart; loop switch{}{flags} makes it last.",
            super::selectors::words(&request.pick)
        ));
    }
    Ok(summary::conclude(&progress, console, &report, &options, Ran::Restart(&request), global))
}
