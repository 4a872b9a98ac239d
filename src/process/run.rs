//! Running a helper whose output is never shown, since it may print a key.

use std::{
    fs::File,
    io,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use tokio::{process::Command, time::timeout};

use crate::env::Environment;

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("{0}")]
    Failed(ExitStatus),
    #[error("{0}")]
    NotRun(#[from] io::Error),
    #[error("no end after {} s", .0.as_secs())]
    TimedOut(Duration),
}

/// No helper has more to say.
const MAX_OUTPUT: u64 = 8 << 20;

/// Not a pipe, which a daemon that the helper leaves behind would hold open.
fn prepare(command: &mut Command, env: &Environment) -> io::Result<File> {
    let output = File::from(rustix::fs::memfd_create("output", rustix::fs::MemfdFlags::CLOEXEC)?);
    command.env_clear().envs(env.expose()).kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(Stdio::null());
    Ok(output)
}

fn printed(output: &File) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; output.metadata()?.len().min(MAX_OUTPUT) as usize];
    std::os::unix::fs::FileExt::read_exact_at(output, &mut bytes, 0).map(|()| bytes)
}

/// Runs it on `env` alone, and gives what it printed on its standard output.
pub async fn run_quietly(
    command: &mut Command,
    env: &Environment,
    patience: Duration,
) -> Result<Vec<u8>, RunError> {
    let output = prepare(command, env)?;
    let status =
        timeout(patience, command.status()).await.map_err(|_| RunError::TimedOut(patience))??;
    if status.success() { Ok(printed(&output)?) } else { Err(RunError::Failed(status)) }
}

/// A helper and all that it has started. Dropping this kills them.
struct ProcessGroup(Option<rustix::process::Pid>);

impl ProcessGroup {
    fn send(&self, signal: rustix::process::Signal) {
        let _ = self.0.map(|group| rustix::process::kill_process_group(group, signal));
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.send(rustix::process::Signal::KILL);
    }
}

/// Runs it until `judge` makes something of both its outputs, and then ends it. `None` is a
/// successful exit without that.
pub async fn run_until<T>(
    command: &mut Command,
    env: &Environment,
    patience: Duration,
    judge: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, RunError> {
    let output = prepare(command, env)?;
    let mut child = command.stderr(output.try_clone()?).process_group(0).spawn()?;
    let group =
        ProcessGroup(child.id().and_then(|pid| rustix::process::Pid::from_raw(pid.cast_signed())));
    let watch = async {
        loop {
            let status = timeout(Duration::from_millis(25), child.wait()).await.ok().transpose()?;
            match (judge(&String::from_utf8_lossy(&printed(&output)?)), status) {
                (None, None) => {}
                (None, Some(status)) if !status.success() => break Err(RunError::Failed(status)),
                (verdict, _) => break Ok(verdict),
            }
        }
    };
    let verdict = timeout(patience, watch).await.unwrap_or(Err(RunError::TimedOut(patience)));
    // It may be writing a file of the agent's.
    group.send(rustix::process::Signal::TERM);
    let _ = timeout(Duration::from_secs(2), child.wait()).await;
    verdict
}
