use std::num::NonZeroUsize;

use super::{
    console::Console,
    context,
    context::App,
    global::{AdoptArgs, Global},
    offer,
    report::Live,
    signals, summary,
};
use crate::{
    commands::restart::restart,
    env::{RESERVED, is_name},
    failure::{Failure, Result},
    model::Options,
    plan::{Behind, Selection, Selector},
    store::config::{Delivery, Seconds},
};

#[derive(clap::Args)]
pub struct Args {
    /// Managed agents, by name or pane id
    #[arg(value_name = "SESSION")]
    names: Vec<String>,
    /// Every managed agent that is running
    #[arg(long, conflicts_with_all = ["names", "work_item", "stale", "outdated"])]
    all: bool,
    /// Those whose keys or other variables are out of date
    #[arg(long, conflicts_with_all = ["names", "work_item"])]
    stale: bool,
    /// Those whose program, login or settings have changed
    #[arg(long, conflicts_with_all = ["names", "work_item"])]
    outdated: bool,
    /// Leave each agent's variables as they are, and read no env file
    #[arg(long, conflicts_with = "stale")]
    #[arg(help_heading = "Environment", hide_short_help = true)]
    keep_env: bool,
    /// A session of the-loop, by its ref; may be repeated
    #[arg(long, value_name = "REF")]
    #[arg(help_heading = "Selection", hide_short_help = true)]
    work_item: Vec<String>,
    /// Leave this agent out; may be repeated
    #[arg(long, value_name = "SESSION")]
    #[arg(help_heading = "Selection", hide_short_help = true)]
    except: Vec<String>,
    #[command(flatten)]
    adopt: AdoptArgs,
    /// Make every check, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// How long to wait for busy agents [default: 600]
    #[arg(long, value_name = "SECS")]
    #[arg(help_heading = "Timing", hide_short_help = true)]
    wait: Option<Seconds>,
    /// Do not wait for busy agents; their unsent text, dialogs and background tasks are lost
    #[arg(long)]
    now: bool,
    /// How long a process gets between TERM and KILL [default: 5]
    #[arg(long, value_name = "SECS")]
    #[arg(help_heading = "Timing", hide_short_help = true)]
    grace: Option<Seconds>,
    /// If an agent dies on the new keys, do not bring it back on the old
    #[arg(long)]
    #[arg(help_heading = "Safeguards", hide_short_help = true)]
    no_rollback: bool,
    /// Remove this variable too; may be repeated
    #[arg(long, value_name = "NAME")]
    #[arg(help_heading = "Environment", hide_short_help = true)]
    unset: Vec<String>,
    /// End an agent's detached child processes if they hold an old key
    #[arg(long)]
    #[arg(help_heading = "Environment", hide_short_help = true)]
    kill_leftovers: bool,
    /// Restart Codex's shared daemon if its keys or its login are old
    #[arg(long)]
    #[arg(help_heading = "Environment", hide_short_help = true)]
    refresh_daemons: bool,
    #[command(flatten)]
    launch: LaunchArgs,
}

/// The flags that `restart` and `start` share.
#[derive(clap::Args)]
pub struct LaunchArgs {
    /// First run this shell command with the new keys, and go on only if it succeeds
    #[arg(long, value_name = "CMD")]
    verify: Option<String>,
    /// First try Anthropic, OpenAI, Gemini and GitHub keys, and go on unless one is rejected
    #[arg(long)]
    check_keys: bool,
    /// Say yes to Claude Code's question about a new API key
    #[arg(long)]
    accept_key: bool,
    /// How long a new process must stay alive; with 0, no start is watched [default: 2]
    #[arg(long, value_name = "SECS")]
    #[arg(help_heading = "Timing", hide_short_help = true)]
    probe: Option<Seconds>,
    /// The most agents to restart at a time [default: 32]
    #[arg(long, value_name = "N")]
    #[arg(help_heading = "Timing", hide_short_help = true)]
    parallel: Option<NonZeroUsize>,
    /// Do not try one agent before the others
    #[arg(long)]
    #[arg(help_heading = "Safeguards", hide_short_help = true)]
    no_canary: bool,
    /// Begin a new conversation if an agent has no saved one
    #[arg(long)]
    #[arg(help_heading = "Safeguards", hide_short_help = true)]
    allow_fresh: bool,
    /// How the keys reach the new process [default: launcher]
    #[arg(long, value_name = "HOW")]
    #[arg(help_heading = "Environment", hide_short_help = true)]
    delivery: Option<Delivery>,
}

impl LaunchArgs {
    pub fn options(self, app: &App) -> Options {
        let default = context::roll_defaults(app).with_timing(self.probe, None);
        Options {
            verify: self.verify.or(default.verify.clone()),

            parallel: self.parallel.map_or(default.parallel, usize::from),
            check_keys: default.check_keys || self.check_keys,
            accept_key: default.accept_key || self.accept_key,
            canary: default.canary && !self.no_canary,
            allow_fresh: default.allow_fresh || self.allow_fresh,
            delivery: self.delivery.unwrap_or(default.delivery),
            ..default
        }
    }
}

pub async fn run(args: Args, app: &App, global: &Global, console: &Console) -> Result<u8> {
    let selector = match (args.all, args.stale || args.outdated) {
        (true, _) => Selector::All,
        (_, true) => Selector::Behind(Behind { stale: args.stale, outdated: args.outdated }),
        _ if args.names.is_empty() && args.work_item.is_empty() => {
            return Err(Failure::refusal(
                "no session is selected",
                "pass --all, --stale or --outdated, or pick sessions by NAME or with --work-item REF",
            ));
        }
        _ => Selector::Named { names: args.names, work_items: args.work_item },
    };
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
    let base = args.launch.options(app).with_timing(None, args.grace);
    let options = Options {
        dry_run: args.dry_run,
        outdated: args.outdated,
        keep_env: args.keep_env,
        adopt: args.adopt.or(app.settings.config.adopt),
        wait: args.wait.map_or(base.wait, |seconds| seconds.0),
        now: args.now,

        rollback: base.rollback && !args.no_rollback,
        unset: args.unset,
        kill_leftovers: base.kill_leftovers || args.kill_leftovers,
        refresh_daemons: base.refresh_daemons || args.refresh_daemons,
        ..base
    };
    let cancel = signals::cancellation()?;
    let mut progress = Live::new(console, Some(&cancel), "restarted");
    // Under --adopt the flag is recorded where it belongs.
    progress.source_flags =
        offer::source_flags(global).filter(|_| !options.adopt).unwrap_or_default();
    let selection = Selection { selector, except: args.except };
    let report = restart(app.context(&options, &progress, &cancel), &selection).await?;
    context::announce_rule(app, console);
    summary::sum_up(&progress, console, &report, &options);
    console
        .say(&format!("Next: {}", summary::next_step(&report, &options, Some(&selection), global)));
    Ok(summary::finish(&progress, console, &report, options.dry_run))
}
