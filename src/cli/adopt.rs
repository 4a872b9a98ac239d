use serde_json::json;

use super::{
    console::{Console, GOOD, PLAIN, count},
    context::App,
};
use crate::{
    commands::adopt::adopt,
    env::is_name,
    failure::{Failure, Result},
    model::{Adoption, Options, Pick},
};

#[derive(clap::Args)]
pub struct Args {
    /// Panes, such as %3; each may run any program
    #[arg(value_name = "PANE", required_unless_present = "all")]
    panes: Vec<String>,
    /// Every known agent that is not managed yet
    #[arg(long, conflicts_with_all = ["panes", "harness"])]
    all: bool,
    /// What to call it [default: the name of its window, tmux session or folder]
    #[arg(long)]
    name: Option<String>,
    /// Which kind of agent it is, such as claude [default: from its command]
    #[arg(long)]
    #[arg(help_heading = "Special cases", hide_short_help = true)]
    harness: Option<String>,
    /// Never replace this variable's value, which is not stored; may be repeated
    #[arg(long, value_name = "NAME")]
    #[arg(help_heading = "Special cases", hide_short_help = true)]
    keep: Vec<String>,
    /// Show what would be adopted, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args, app: &App, console: &Console) -> Result<u8> {
    let Args { panes, name, harness, keep, dry_run, .. } = args;
    // The word is not repeated: `--keep NAME=value` is an easy slip.
    if !keep.iter().all(|name| is_name(name)) {
        return Err(Failure::refusal(
            "--keep takes the bare name of a variable",
            "write it as --keep NAME",
        ));
    }
    let (options, cancel) = (Options { dry_run, ..Options::default() }, Default::default());
    let adopted = adopt(
        app.context(&options, console, &cancel),
        Pick::named(panes),
        Adoption { name, harness, keep },
    )
    .await?;
    let (style, verb) = if dry_run { (PLAIN, "Would adopt") } else { (GOOD, "Adopted") };
    for session in &adopted {
        console.say_in(
            style,
            &format!(
                "{verb} {}: {} in {}, pid {}",
                session.name, session.harness, session.pane, session.pid
            ),
        );
        let mut changes = session.changes.clone();
        changes.retain(|name| !session.removes.contains(name));
        for (what, names) in
            [("add", &session.adds), ("change", &changes), ("remove", &session.removes)]
                .into_iter()
                .filter(|(_, names)| !names.is_empty())
        {
            console.say(&format!("  a restart would {what} {}", names.join(", ")));
        }
        if !session.detail.is_empty() {
            console.say(&format!("  {}", session.detail));
        }
    }
    let drifted = adopted
        .iter()
        .filter(|session| !session.adds.is_empty() || !session.changes.is_empty())
        .count();
    console.say(&match (adopted.len(), drifted) {
        (0, _) => "No unmanaged agent was found. To adopt another program, name its pane.".into(),
        _ if dry_run => "Next: the same command without --dry-run".into(),
        (_, 0) => "After a rotation or an upgrade, run `loop refresh`".into(),
        _ => format!("Next: `loop refresh` updates {}", count(drifted, "agent")),
    });
    Ok(console.finish(|| json!({"sessions": adopted, "dryRun": dry_run}), 0))
}
