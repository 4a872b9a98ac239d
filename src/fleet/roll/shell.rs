//! Starting a process again in the interactive shell that it was typed into.

use std::{ffi::OsString, os::unix::ffi::OsStrExt, path::Path, time::Duration};

use tokio::time::{Instant, sleep, timeout};

use super::{Roll, Task, launch::Miss};
use crate::{
    control::{DEADLINE, PaneId},
    fleet::{
        launcher::{Launcher, Ticket},
        plan::Skip,
    },
    harness::{base_name, is_interactive_shell},
    process::{Process, Terminal},
};

/// How long a shell gets to return to its prompt, and then to run the launcher.
const SHELL_PATIENCE: Duration = Duration::from_secs(5);

impl Roll<'_> {
    /// The interactive shell that `shell` was started from, in the terminal session of `leader`.
    pub(super) fn shell_around(&self, shell: Process, leader: i32) -> Option<Process> {
        let outer = self
            .setting
            .survey
            .table
            .lineage(shell.pid)
            .skip(1)
            .take_while(|stat| stat.session == leader);
        outer.map(|stat| stat.process).find(|process| is_interactive_shell(&process.argv()))
    }

    /// Gives the launcher that the shell ran, or `None` if the shell has ended.
    pub(super) async fn type_into_shell(
        &self,
        task: &Task<'_>,
        pane: PaneId,
        shell: Process,
        terminal: &Path,
    ) -> Result<Option<Launcher>, Miss> {
        let stays_busy = || Miss::Blocked("its shell did not return to the prompt".into());
        // Between two commands of a list the shell has the keyboard too, but not for two looks.
        let (mut looks_at_rest, deadline) = (0, Instant::now() + SHELL_PATIENCE);
        while looks_at_rest < 2 {
            sleep(Duration::from_millis(10)).await;
            let Some(stat) = shell.stat() else { return Ok(None) };
            looks_at_rest =
                if stat.is_foreground() && stat.is_asleep() { looks_at_rest + 1 } else { 0 };
            if Instant::now() > deadline {
                return Err(stays_busy());
            }
        }
        if !shell.argv().is_empty() && !is_interactive_shell(&shell.argv()) {
            return Err(Miss::Blocked("its shell has become another program".into()));
        }
        // A terminal that cannot be tidied may still take the line.
        let _ = tidy(shell, terminal, self.tmux.is_on_alternate_screen(pane).await?);
        let Ticket { argv, arrival } = self.ticket(task);
        let line = shell_line(&argv).ok_or_else(|| {
            Miss::Blocked("the path of loop or its state cannot be typed into a shell".into())
        })?;
        // Ctrl-U clears the line, and the space keeps this one out of most histories.
        self.tmux.paste(pane, &[b"\x15 ", &line[..], b"\n"].concat(), false).await?;
        tokio::select! {
            biased;
            arrival = timeout(DEADLINE, arrival) => arrival.ok().and_then(Result::ok).map(Some).ok_or_else(stays_busy),
            () = shell.exited() => Ok(None),
        }
    }
}

/// A command as one line that sh, bash, zsh and fish all read alike.
pub fn shell_line(argv: &[OsString]) -> Option<Vec<u8>> {
    let line = shlex::bytes::try_join(argv.iter().map(|word| word.as_bytes())).ok()?;
    // A line editor would take a control character for a key.
    (!line.iter().any(u8::is_ascii_control)).then_some(line)
}

/// Undoes what an agent that was ended leaves in the terminal of its shell.
pub fn tidy(shell: Process, terminal: &Path, is_alternate: bool) -> std::io::Result<()> {
    let mut terminal = Terminal::open(terminal)?;
    terminal.discard_input()?;
    terminal.resume_output()?;
    // Shells with a line editor set their own modes; the others read whatever they are left.
    if shell
        .argv()
        .first()
        .is_some_and(|program| matches!(base_name(program), "sh" | "dash" | "ash"))
    {
        terminal.restore_line_editing()?;
    }
    terminal.restore_screen(is_alternate)
}

/// Drops what an agent has not read, which its shell would run as soon as the agent has gone.
pub async fn discard_typing(terminal: &Path) -> Result<(), Skip> {
    let Ok(terminal) = Terminal::open(terminal) else { return Ok(()) };
    // Paused, it could not print its last words, and would have to be killed.
    let _ = terminal.resume_output();
    if terminal.drain_input().await.unwrap_or(true) { Ok(()) } else { Err(Skip::Busy) }
}
