use std::io::IsTerminal;

use super::{
    console::Console,
    context::{
        App, {self},
    },
    detach,
    global::Global,
    next::Ran,
    report::Live,
    selectors::Selectors,
    signals, summary,
    tuning::TuningArgs,
};
use crate::{
    commands::refresh::{follow, refresh, refresh_everywhere, tell},
    failure::{Failure, Result},
    model::{Admission, Filter, FlagUse, Goal, Options, Pick, Purpose, Reading, Request},
    store::Role,
};

#[derive(clap::Args)]
pub struct Args {
    /// Only these agents, by name or pane id
    #[arg(value_name = "AGENT")]
    names: Vec<String>,
    #[command(flatten)]
    selectors: Selectors,
    /// Leave this agent out; may be repeated
    #[arg(long, value_name = "AGENT", help_heading = "Selection", hide_short_help = true)]
    except: Vec<String>,
    /// Go on to every other tmux server in tmux's socket folder
    #[arg(long, conflicts_with_all = ["names", "except", "background"])]
    #[arg(help_heading = "Selection", hide_short_help = true)]
    all_servers: bool,
    /// Do not show the plan and ask first
    #[arg(short, long)]
    yes: bool,
    /// Make every check, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Return at once; each agent follows when it is idle, and tmux tells of the end
    #[arg(long, conflicts_with = "dry_run")]
    pub background: bool,
    /// Do not wait for busy agents; their unsent text, dialogs and background tasks are lost
    #[arg(long)]
    now: bool,
    #[arg(long, hide = true)]
    detached: bool,
    #[command(flatten)]
    tuning: TuningArgs<true, true>,
}

pub async fn run(args: Args, app: &App, global: &Global, console: &Console) -> Result<u8> {
    let pick = Pick { except: args.except, behind: None, ..args.selectors.pick(&args.names, app)? };
    let mut options = app.options(args.tuning.0);
    options = Options {
        goal: Goal::Cure(args.selectors.filter().unwrap_or(Filter::ANY)),
        dry_run: args.dry_run,
        now: args.now,
        tuning: options.tuning.thorough(),
        ..options
    };
    let request = Request {
        purpose: Purpose::Stop,
        admission: Admission::Picked,
        flag: FlagUse::Given,
        reading: Reading::Picked,
        replaces_logins: pick.is_by_name(),
        pick,
        ..Request::default()
    };
    let cancel = signals::cancellation()?;
    let mut progress = Live::new(console, Some(&cancel).filter(|_| !args.detached), "restarted");
    progress.asks = !args.yes
        && !console.is_json()
        && console.columns.is_some()
        && std::io::stdin().is_terminal();
    let (cx, ran) = (app.context(&options, &progress, &cancel), Ran::Refresh(&request.pick));
    if args.detached {
        let taken = || {
            Failure::refusal(
                "a refresh is waiting in the background already",
                "it will come to each busy agent",
            )
        };
        let _post = app.site.try_lock(Role::Refresh)?.ok_or_else(taken)?;
        detach::leave_terminal()?;
        let text = match follow(cx, request.clone()).await {
            Ok(report) => summary::sentence(&progress, &report, &options, ran),
            Err(failure) => failure.to_string(),
        };
        tell(&app.site, &text).await;
        return Ok(0);
    }
    let report = if args.all_servers {
        refresh_everywhere(cx, &request).await?
    } else {
        refresh(cx, &request).await?
    };
    context::announce_rule(app, report.rule, console);
    Ok(summary::conclude(&progress, console, &report, &options, ran, global))
}
