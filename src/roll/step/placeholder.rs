//! What stands in a sleeping agent's pane: its command, its variables and its screen.

use std::{ffi::OsString, io, time::UNIX_EPOCH};

use super::verdict::Miss;
use crate::{
    argv::ASLEEP,
    control::Command,
    env::{Environment, Secret},
    model::minute,
    observe::{Expected, TYPED_VARIABLE},
    plan::Step,
    process::{Process, Terminal},
    roll::tools::{Tools, own_program::runnable},
    secrecy::withhold,
};

pub(super) async fn argv(tools: &Tools<'_>, step: &Step<'_>) -> Result<Vec<OsString>, Miss> {
    let program = runnable(&tools.cx.settings.caller.program)
        .await
        .map_err(|error| Miss::Blocked(error.to_string()))?;
    let record = tools.cx.site.state.record_path(step.observed.name());
    Ok(vec![program.into(), ASLEEP.into(), record.into(), tools.tmux.server.socket().into()])
}

/// All that was set by hand, and no declared value but those without which nothing could wake it.
pub(super) fn environment(expected: &Expected, base: Environment, typed: &str) -> Environment {
    // Only what the source will give again, or has deleted, may go.
    let is_needed =
        |name: &str| ["HOME", "PATH"].contains(&name) || expected.kept.contains_key(name);
    let mut env = base.only(|name| is_needed(name) || !expected.covers(name));
    env.overlay(&expected.ours);
    env.set(TYPED_VARIABLE, Secret::new(typed));
    env
}

/// What an agent shows on the alternate screen, which would go with it.
pub(super) async fn last_screen(tools: &Tools<'_>, step: &Step<'_>) -> String {
    match step.seat.pane().filter(|_| step.to_sleep && step.work.is_some()) {
        Some(pane) if tools.tmux.is_on_alternate_screen(pane).await.unwrap_or(false) => {
            let capture = Command::new("capture-pane").word("-p").target(pane);
            tools.tmux.run(capture).await.map(|reply| reply.text()).unwrap_or_default()
        }
        _ => String::new(),
    }
}

/// Moves the agent's last screen into the pane's history, and says what sleeps there.
pub(super) fn announce(
    placeholder: Process,
    step: &Step,
    last_screen: &str,
    trouble: &str,
) -> io::Result<()> {
    let since = minute(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
    let (record, folder) = (&step.record, step.launch.cwd.display());
    let lines = [
        &*format!("{} ({}) is asleep, since {since}.", record.name, record.harness),
        &format!("It works in {folder}."),
        "Type to wake it. Ctrl-C quits it.",
        trouble,
    ];
    let text = lines.map(|line| withhold(line).replace(char::is_control, "?")).join("\r\n");
    let mut terminal = Terminal::open(format!("/proc/{}/fd/0", placeholder.pid).as_ref())?;
    terminal.turn_page(last_screen)?;
    terminal.print(&format!("{text}\r\n"))
}
