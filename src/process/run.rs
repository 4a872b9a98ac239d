//! Running a helper whose output is never shown, since it may print a key.

use std::{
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

/// Runs it on `env` alone, and gives what it printed on its standard output.
pub async fn run_quietly(
    command: &mut Command,
    env: &Environment,
    patience: Duration,
) -> Result<Vec<u8>, RunError> {
    // Not a pipe, which a daemon that it leaves behind would hold open.
    let mut output = std::fs::File::from(
        rustix::fs::memfd_create("output", rustix::fs::MemfdFlags::CLOEXEC)
            .map_err(io::Error::from)?,
    );
    command.env_clear().envs(env.expose()).kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(Stdio::null());
    let status =
        timeout(patience, command.status()).await.map_err(|_| RunError::TimedOut(patience))??;
    let mut printed = Vec::new();
    io::Seek::rewind(&mut output)?;
    io::Read::read_to_end(&mut io::Read::take(output, 8 << 20), &mut printed)?;
    if status.success() { Ok(printed) } else { Err(RunError::Failed(status)) }
}
