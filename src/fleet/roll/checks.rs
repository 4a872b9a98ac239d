//! What must hold of the server and the values before any session is touched.

use std::{collections::BTreeMap, process::Stdio, time::Duration};

use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::{
    control::{Facts, PRIVATE_SESSION_PREFIX},
    failure::{Failure, Result},
    fleet::{
        roll::{Setting, Task},
        tmux::COMMANDS,
    },
    process::Process,
    store::config::Delivery,
};

const VERIFY_PATIENCE: Duration = Duration::from_secs(120);

impl Setting<'_> {
    pub fn check_server(&self, facts: &Facts, is_connected: bool) -> Result<()> {
        if !is_connected {
            facts.check(&COMMANDS)?;
        }
        let program = &self.fleet.caller.program;
        let seen_by_server = std::path::Path::new(&format!("/proc/{}/root", facts.pid))
            .join(program.strip_prefix("/").unwrap_or(program));
        let is_hidden = seen_by_server.try_exists().is_ok_and(|exists| !exists);
        if is_hidden
            || self
                .survey
                .server
                .zip(Process::own())
                .is_some_and(|(server, own)| !server.shares_network_with(own))
        {
            return Err(Failure::refusal(
                "loop runs in a sandbox that tmux's panes cannot reach",
                "run it outside the sandbox",
            ));
        }
        let has_stranger = facts
            .control_clients
            .iter()
            .any(|session| !session.starts_with(PRIVATE_SESSION_PREFIX));
        if has_stranger && facts.version.crashes_on_respawn_under_lagging_client() {
            self.observer.warn(format!("another control client (such as iTerm2) is attached, and tmux {} can crash if it lags behind a pane being respawned; detach it to be safe", facts.version));
        }
        if self.options.delivery == Delivery::Flags {
            self.observer.warn("--delivery flags puts the values into tmux's message log (show-messages); the default delivery does not".into());
        }
        Ok(())
    }

    /// Runs `--verify` once for each source. An agent lives on with a wrong key, so no canary can
    /// tell. Only the exit status is shown, since the command may print the key.
    pub async fn verify(&self, tasks: &[Task<'_>]) -> Result<()> {
        let Some(script) = &self.options.verify else { return Ok(()) };
        let sources: BTreeMap<_, _> = tasks
            .iter()
            .filter_map(|task| Some((task.wanted.source.as_ref()?, &task.wanted)))
            .collect();
        for (source, wanted) in sources {
            let env = wanted.declared_over(self.fleet.caller.env.clone());
            let mut command = tokio::process::Command::new("/bin/sh");
            command.args(["-c", script]).env_clear().envs(env.expose());
            command
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .kill_on_drop(true);
            let how = match timeout(VERIFY_PATIENCE, command.status()).await {
                Ok(Ok(status)) if status.success() => continue,
                Ok(Ok(status)) => status.to_string(),
                Ok(Err(error)) => error.to_string(),
                Err(_) => format!("no end after {} s", VERIFY_PATIENCE.as_secs()),
            };
            return Err(Failure::refusal(
                format!(
                    "--verify failed on the values of {source} ({how}), so nothing was stopped"
                ),
                "check them; `loop exec -- sh -c COMMAND` shows what it prints",
            ));
        }
        Ok(())
    }
}

/// For waits that come before anything is touched.
pub async fn unless_cancelled<T>(
    cancel: &CancellationToken,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    cancel
        .run_until_cancelled(work)
        .await
        .unwrap_or_else(|| Err(Failure::refusal("interrupted", "nothing was touched")))
}
