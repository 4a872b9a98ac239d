//! What a new interactive login shell exports, for keys that are kept in its start-up files.

use std::{
    fs::File,
    io::{
        Read, Seek, {self},
    },
    path::Path,
    process::{ExitStatus, Stdio},
};

use rustix::fs::{MemfdFlags, memfd_create};

/// All that it inherits. Anything more could be an old key, or tell a start-up file that it has run.
const INHERITED: &str = "HOME USER LOGNAME PATH LANG ZDOTDIR XDG_CONFIG_HOME XDG_DATA_HOME
    XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS SSH_AUTH_SOCK DISPLAY";
/// Every shell reads this alike. The NUL parts the variables from a greeting.
const PRINT: &str = r#"/bin/sh -c 'printf "\000"; exec /usr/bin/env -0'"#;

/// Gives at most `limit` bytes in the form of `/proc/PID/environ`.
pub async fn exported(program: &Path, limit: u64) -> io::Result<(Vec<u8>, ExitStatus)> {
    // Not a pipe, which whatever a start-up file leaves running would hold open.
    let mut output = File::from(memfd_create("exported", MemfdFlags::CLOEXEC)?);
    // On a terminal of its own, an interactive shell cannot take ours.
    let (_terminal, far_end) = pty_process::open().map_err(io::Error::other)?;
    let inherited =
        INHERITED.split_whitespace().filter_map(|name| Some((name, std::env::var_os(name)?)));
    let mut shell = pty_process::Command::new(program)
        .args(["-l", "-i", "-c", PRINT])
        .env_clear()
        .envs(inherited)
        // As in a pane, so that no start-up file attaches to tmux.
        .envs([("TMUX", "/dev/null,0,0"), ("TERM", "dumb")])
        .env("SHELL", program)
        .current_dir(std::env::home_dir().unwrap_or_else(|| "/".into()))
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn(far_end)
        .map_err(io::Error::other)?;
    let (status, mut bytes) = (shell.wait().await?, Vec::new());
    output.rewind()?;
    output.take(limit).read_to_end(&mut bytes)?;
    bytes.drain(..memchr::memchr(0, &bytes).unwrap_or(bytes.len()));
    Ok((bytes, status))
}
