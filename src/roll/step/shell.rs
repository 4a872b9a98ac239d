//! Starting a process again in the interactive shell that it was typed into.

use std::{
    convert::Infallible, ffi::OsString, os::unix::ffi::OsStrExt, path::Path, time::Duration,
};

use tokio::time::sleep;

use super::verdict::Miss;
use crate::{
    argv::{base_name, is_interactive_shell},
    control::PaneId,
    model::{Seat, Skip},
    plan::Step,
    process::{Process, Terminal},
    roll::tools::{
        Keyboards, Tools,
        launcher::{Launcher, Ticket},
        own_program,
    },
    tmux::paste_alone,
};

/// How long a shell gets to return to its prompt, and then to run the launcher. Giving up loses
/// the old environment, so a slow prompt is awaited.
const SHELL_PATIENCE: Duration = Duration::from_secs(120);
/// Empties the line in any editor. `S` leaves vi's command mode, Ctrl-U takes it away again in the
/// other modes, and the space keeps the line out of most histories.
const CLEAR_LINE: &[u8] = b"S\x15 ";

/// The interactive shell that `shell` was started from, in the terminal session of `leader`.
pub(super) fn shell_around(tools: &Tools<'_>, shell: Process, leader: i32) -> Option<Process> {
    let outer = tools
        .fleet
        .scene
        .table
        .lineage(shell.pid)
        .skip(1)
        .take_while(|stat| stat.session == leader);
    outer.map(|stat| stat.process).find(|process| is_interactive_shell(&process.argv()))
}

/// Gives the launcher that the shell ran, or `None` if the shell has ended.
pub(super) async fn type_into_shell(
    tools: &Tools<'_>,
    step: &Step<'_>,
    pane: PaneId,
    shell: Process,
    terminal: &Path,
) -> Result<Option<Launcher>, Miss> {
    let stays_busy = || Miss::Blocked("its shell did not return to the prompt".into());
    // Between two commands of a list the shell has the keyboard too, but not for two looks.
    let at_rest = async {
        let mut looks_at_rest = 0;
        while looks_at_rest < 2 {
            sleep(Duration::from_millis(10)).await;
            let stat = shell.stat()?;
            looks_at_rest =
                if stat.is_foreground() && stat.is_asleep() { looks_at_rest + 1 } else { 0 };
        }
        Some(())
    };
    if tools.tmux.within(SHELL_PATIENCE, at_rest).await.ok_or_else(stays_busy)?.is_none() {
        return Ok(None);
    }
    if !shell.argv().is_empty() && !is_interactive_shell(&shell.argv()) {
        return Err(Miss::Blocked("its shell has become another program".into()));
    }
    // A terminal that cannot be tidied may still take the line.
    let _ = tidy(shell, terminal, tools.tmux.is_on_alternate_screen(pane).await?);
    let Ticket { argv, arrival } =
        tools.ticket(step.observed.name()).await.map_err(Miss::Blocked)?;
    paste_alone(tools.tmux, pane, &[CLEAR_LINE, typeable(&argv).as_bytes(), b"\n"].concat())
        .await?;
    tokio::select! {
        biased;
        arrival = tools.tmux.within(SHELL_PATIENCE, arrival) => arrival.and_then(Result::ok).map(Some).ok_or_else(stays_busy),
        () = shell.exited() => Ok(None),
    }
}

/// Lets keys in again once the new process has taken its terminal out of line mode. Until then
/// they would lie unread, and its shell would run them if it died. One that stays in line mode
/// gets its keys when its step ends.
pub(super) async fn hand_keyboard_over(
    keyboards: &Keyboards<'_>,
    seat: &Seat,
    job: Process,
) -> Infallible {
    if let Seat::Shell { terminal, .. } = seat
        && let Ok(terminal) = Terminal::open(terminal)
    {
        // In this order, since the shell leaves line mode too once the process has died.
        while terminal.is_line_buffered().unwrap_or(false) || !job.is_alive() {
            sleep(Duration::from_millis(10)).await;
        }
    }
    if let Some(pane) = seat.pane() {
        keyboards.turn_on(pane).await;
    }
    std::future::pending().await
}

/// The launcher's line. A line editor may take anything but plain ASCII for a key, so such a path
/// gives way to one that serves for as long as this roll lives.
fn typeable(argv: &[OsString]) -> String {
    let word = |(at, word): (usize, &OsString)| {
        let is_plain =
            |word: &&str| word.len() < 1000 && word.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        match word.to_str().filter(is_plain).and_then(|word| shlex::try_quote(word).ok()) {
            Some(word) => word.into_owned(),
            None if at == 0 => {
                own_program::this_program().unwrap_or_default().display().to_string()
            }
            None => "/dev/null".into(),
        }
    };
    argv.iter().enumerate().map(word).collect::<Vec<_>>().join(" ")
}

/// A command as one line that sh, bash, zsh and fish all read alike.
pub fn shell_line(argv: &[OsString]) -> Option<String> {
    let line = shlex::bytes::try_join(argv.iter().map(|word| word.as_bytes())).ok()?;
    // A line editor would take a control character for a key.
    (!line.iter().any(u8::is_ascii_control)).then(|| String::from_utf8_lossy(&line).into())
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

/// Sees to it that a shell runs nothing when its agent ends: no key that was meant for the agent,
/// and not the rest of the line, as in `claude; make` or `while true; do claude; done`. An idle shell that
/// `is_taken_over` drops what was half typed there.
pub async fn silence(
    keyboards: &Keyboards<'_>,
    pane: PaneId,
    shell: Process,
    terminal: &Path,
    is_taken_over: bool,
) -> Result<(), Skip> {
    keyboards.turn_off(pane).await.map_err(|error| Skip::Halted(error.to_string()))?;
    let mut is_editing = false;
    if let Ok(terminal) = Terminal::open(terminal) {
        // In line mode it may still be reading its start-up files, which INT would cut short.
        is_editing =
            is_taken_over && terminal.is_line_buffered().is_ok_and(|is_buffered| !is_buffered);
        // Paused, it could not print its last words, and would have to be killed.
        let _ = terminal.resume_output();
        if !terminal.drain_input().await.unwrap_or(true) {
            return Err(Skip::TextArriving);
        }
    }
    if is_editing || shell.stat().is_some_and(|shell| !shell.is_foreground()) {
        shell.interrupt().map_err(|_| Skip::Unreachable)?;
    }
    Ok(())
}
