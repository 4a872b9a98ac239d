//! The two hidden subcommands of a sleeping agent's pane.
//!
//! The placeholder never reads its terminal, so the keys stay there until the wake takes them. It
//! leaves that wake to a process of its own, which outlives it.

use std::{
    io,
    path::Path,
    process::{ExitCode, Stdio},
};

use tokio::{
    process::Command,
    signal::unix::{SignalKind, signal},
};

use super::{console::Console, context::block_on, global::Format, launch::app_of_record};
use crate::{
    argv::WAKING,
    commands::{refresh::announce, sleep::wake},
    failure::{Failure, Result},
    model::{Outcome, Pick, Progress},
    process::{Process, Stat, Terminal},
};

/// As a shell reports a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

/// Returns at Ctrl-C, at the wake, or when its terminal has gone.
pub fn wait(record: &Path, socket: &Path) -> ExitCode {
    let waiting = async {
        // A shell would print "Terminated" if TERM were not handled.
        let (mut interrupts, mut stops) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let terminal = Terminal::open("/proc/self/fd/0".as_ref())?;
        let (restore, watch) = (terminal.await_keys()?, terminal.watch()?);
        let wake_at_each_key = async {
            loop {
                terminal.new_keys(&watch).await?;
                // This very program, even if its file has been replaced or moved.
                let mut waker = Command::new("/proc/self/exe");
                waker.arg0(std::env::args_os().next().unwrap_or_default());
                waker.arg(WAKING).args([record, socket]).stdin(Stdio::null());
                waker.status().await?;
            }
        };
        let ended: io::Result<()> = tokio::select! {
            _ = interrupts.recv() => Ok(()),
            _ = stops.recv() => Ok(()),
            failed = wake_at_each_key => failed,
        };
        restore(&terminal);
        ended
    };
    let unusable = |error| {
        Failure::fault(
            format!("the placeholder cannot wait for keys: {error}"),
            "run `loop start` on this agent",
        )
    };
    match block_on(async { waiting.await.map_err(unusable) }) {
        Ok(()) => INTERRUPTED.into(),
        Err(failure) => Console::new(Format::Text, "loop").fail(&failure, false).into(),
    }
}

/// Writes into the pane for as long as the placeholder is there. After that the screen is the agent's.
struct Bedside(Option<Process>);

impl Progress for Bedside {
    fn warn(&self, _: String) {}

    fn remark(&self, text: String) {
        if self.0.is_some_and(Process::is_alive) {
            Console::new(Format::Text, "loop").say(&format!(" {text}"));
        }
    }
}

pub fn wake_at_key(record: &Path, socket: &Path) -> ExitCode {
    let bedside = Bedside(
        Process::own()
            .and_then(Process::stat)
            .and_then(|own| Stat::read(own.parent))
            .map(|it| it.process),
    );
    // Or the end of the placeholder's job would be this one's too.
    let _ = rustix::process::setsid();
    let woken: Result<()> = block_on(async {
        let ((app, name), (options, cancel)) =
            (app_of_record(record, Some(socket))?, Default::default());
        let report =
            wake(app.context(&options, &bedside, &cancel), Pick::named(vec![name.clone()])).await;
        app.site.tmux.detach().await;
        for row in report?.rows {
            match row.outcome {
                Outcome::Skipped => {
                    return Err(Failure::refusal(row.why.detail(), "then press a key"));
                }
                Outcome::Restarted if row.why.notes.is_empty() => {}
                _ => announce(&app.site, &format!("{name}: {}", row.why.detail())).await,
            }
        }
        Ok(())
    });
    woken
        .inspect_err(|failure| bedside.remark(format!("It cannot wake: {failure}.")))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
