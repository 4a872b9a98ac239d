//! What must hold of the server and the values before any session is touched.

use std::{collections::BTreeMap, path::Path, time::Duration};

use tokio::process::Command;

use super::Context;
use crate::{
    control::Facts,
    failure::{Failure, Result},
    model::Goal,
    observe::Fleet,
    plan::Step,
    process::{Process, RunError, run_quietly},
    store::Delivery,
    tmux::{COMMANDS, has_risky_client},
};

const VERIFY_PATIENCE: Duration = Duration::from_secs(120);

pub async fn server(cx: Context<'_>, fleet: &Fleet, facts: &Facts) -> Result<()> {
    facts.check(&COMMANDS)?;
    let program =
        super::tools::own_program::runnable(&cx.settings.caller.program).await.unwrap_or_default();
    let seen_by_server = format!("/proc/{}/root{}", facts.pid, program.display());
    let is_hidden = Path::new(&seen_by_server).try_exists().is_ok_and(|exists| !exists);
    let is_apart = fleet
        .scene
        .server
        .zip(Process::own())
        .is_some_and(|(server, own)| !server.shares_network_with(own));
    if is_hidden || is_apart {
        return Err(Failure::refusal(
            "loop runs in a sandbox that tmux's panes cannot reach",
            "run it outside the sandbox",
        ));
    }
    if has_risky_client(facts) {
        cx.progress.warn(format!("another control client (such as iTerm2) is attached, and tmux {} can crash if it lags behind a pane being respawned; detach it to be safe", facts.version));
    }
    if cx.options.tuning.delivery() == Delivery::Flags {
        cx.progress.warn("--delivery flags puts the values into tmux's message log (show-messages); the default delivery does not".into());
    }
    Ok(())
}

/// Runs `--verify` once for each source. An agent lives on with a wrong key, so no canary can tell.
pub async fn verify(cx: Context<'_>, steps: &[Step<'_>]) -> Result<()> {
    let Some(script) = &cx.options.tuning.verify else { return Ok(()) };
    let all = steps
        .iter()
        .filter(|step| !step.to_sleep && cx.options.goal != Goal::Wake)
        .map(|step| &step.observed.expected);
    let sources: BTreeMap<_, _> = all
        .filter_map(|expected| Some(((expected.source()?, expected.kept_names()), expected)))
        .collect();
    for ((source, _), expected) in sources {
        let env = expected.declared_over(cx.settings.caller.env.clone());
        run_quietly(Command::new("/bin/sh").args(["-c", script]), &env, VERIFY_PATIENCE)
            .await
            .map_err(|how| {
                if matches!(&how, RunError::Failed(status) if matches!(status.code(), Some(126 | 127))) {
                    return Failure::refusal(format!("the --verify command could not be run ({how}), so nothing was stopped"), "check its name, and that it is executable and on PATH");
                }
                Failure::refusal(
                    format!(
                        "--verify failed on the values of {source} ({how}), so nothing was stopped"
                    ),
                    "check them; to see what the command prints, run it under loop's exec command",
                )
            })?;
    }
    Ok(())
}
