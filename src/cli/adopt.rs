use serde_json::json;

use super::{
    args::Global,
    console::{Console, GOOD, PLAIN, count},
};
use crate::{
    failure::Result,
    fleet::{Fleet, adopt::Request},
};

#[derive(clap::Args)]
pub struct Args {
    /// Panes, such as %3; each may run any program
    #[arg(value_name = "PANE", required_unless_present = "all")]
    panes: Vec<String>,
    /// Every known agent that is not managed yet
    #[arg(long, conflicts_with_all = ["panes", "harness"])]
    all: bool,
    /// The session's name [default: its tmux session's, or its folder's]
    #[arg(long)]
    name: Option<String>,
    /// How it resumes [default: by its command]
    #[arg(long)]
    harness: Option<String>,
    /// Show what would be adopted, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args, fleet: &Fleet, global: &Global, console: &Console) -> Result<u8> {
    let request = Request {
        panes: args.panes,
        name: args.name,
        harness: args.harness,
        dry_run: args.dry_run,
    };
    let adopted = fleet.adopt(&request, console).await?;
    let (style, verb) = if request.dry_run { (PLAIN, "Would adopt") } else { (GOOD, "Adopted") };
    for session in &adopted {
        console.say_in(
            style,
            &format!(
                "{verb} {}: {} in {}, pid {}",
                session.name, session.harness, session.pane, session.pid
            ),
        );
        for (what, names) in [("add", &session.adds), ("change", &session.changes)]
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
    let invocation = global.invocation(false);
    console.say(&match (adopted.len(), drifted) {
        (0, _) => format!("No unmanaged agent was found. For another program, name its pane: `{invocation} adopt %3`"),
        _ if request.dry_run => "Next: the same command without --dry-run".into(),
        (_, 0) => format!("Next: after a rotation, `{invocation} restart --stale`"),
        _ => format!("Next: `{invocation} restart --stale` updates {}", count(drifted, "session")),
    });
    Ok(console.finish(|| json!({"sessions": adopted, "dryRun": request.dry_run}), 0))
}
