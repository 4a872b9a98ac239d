//! Going on in the background, once nothing can refuse any more.

use std::{
    fs::File,
    io::{
        Read, Write, {self},
    },
    process::{Command, Stdio},
};

use serde_json::json;

use super::{console::Console, context};
use crate::failure::{Failure, Result};

/// What the background process prints before it leaves the terminal.
const READY: &[u8] = b"ready";

fn failure(error: io::Error) -> Failure {
    Failure::fault(format!("cannot go into the background: {error}"), "run it in the foreground")
}

/// Runs this same command again, with `--detached` in place of `flag`.
pub fn again(flag: &str, console: &Console) -> Result<u8> {
    let start = || -> io::Result<u8> {
        let args = std::env::args_os()
            .skip(1)
            .map(|word| if word == flag { "--detached".into() } else { word });
        let mut child = Command::new(context::installed_program()?)
            .args(args)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut said = Vec::new();
        child.stdout.take().map(|mut stdout| stdout.read_to_end(&mut said)).transpose()?;
        if said == READY {
            // Nothing is said: tmux's `run-shell` would show it over a pane.
            return Ok(console.finish(|| json!({"pid": child.id()}), 0));
        }
        String::from_utf8_lossy(&said).lines().for_each(|line| console.print(line));
        Ok(child.wait()?.code().and_then(|code| code.try_into().ok()).unwrap_or(1))
    };
    start().map_err(failure)
}

pub fn leave_terminal() -> Result<()> {
    let leave = || {
        super::spool::finish();
        rustix::process::setsid()?;
        io::stdout().write_all(READY)?;
        io::stdout().flush()?;
        let null = File::options().write(true).open("/dev/null")?;
        rustix::stdio::dup2_stderr(&null)?;
        Ok(rustix::stdio::dup2_stdout(&null)?)
    };
    leave().map_err(failure)
}
