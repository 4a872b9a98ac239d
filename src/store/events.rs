//! The event log, in the-loop's format, and the `on_event` command.

use std::{
    cell::RefCell,
    io::{
        Seek, Write, {self},
    },
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    process::Stdio,
    time::SystemTime,
};

use rustix::fs::{MemfdFlags, memfd_create};
use serde_json::{Value, json};

use super::files::append_private;
use crate::secrecy::withhold_json;

/// Every event, with what it adds to the common keys.
#[derive(Debug, Clone)]
pub enum Event<'a> {
    Spawned,
    Adopted,
    Forgotten,
    Stopped,
    Slept,
    Woke,
    Limited { until: Option<u64> },
    Restarted { outcome: &'a str, stale: &'a [String] },
    RestartFailed { error: &'a str, rolled_back: bool },
    VariablesLost { names: &'a [String] },
    Halted { error: &'a str },
    Delivered { id: Option<&'a str> },
    DeliveryFailed { id: Option<&'a str>, attempt: u32, error: &'a str },
    DeliveryAbandoned { id: Option<&'a str>, error: &'a str },
    DriftChanged { stale: usize, running: usize },
}

/// The session that an event is about.
pub struct Subject<'a> {
    pub name: &'a str,
    pub harness: &'a str,
    pub tmux_target: &'a str,
    pub is_registered: bool,
}

impl Event<'_> {
    fn parts(&self) -> (&'static str, &'static str, Value) {
        match *self {
            Self::Spawned => ("session.spawned", "info", json!({})),
            Self::Adopted => ("session.adopted", "info", json!({})),
            Self::Forgotten => ("session.forgotten", "info", json!({})),
            Self::Slept => ("session.slept", "info", json!({})),
            Self::Woke => ("session.woke", "info", json!({})),
            Self::Limited { until } => ("session.limited", "warning", json!({"until": until})),
            Self::Stopped => ("session.stopped", "info", json!({})),
            Self::Restarted { outcome, stale: [] } => (
                "session.restarted",
                if outcome == "waiting" { "warning" } else { "info" },
                json!({"outcome": outcome}),
            ),
            Self::Restarted { outcome, stale } => (
                "session.restarted",
                "warning",
                json!({"outcome": outcome, "stale": stale.join(", ")}),
            ),
            Self::RestartFailed { error, rolled_back } => (
                "session.restart_failed",
                "error",
                json!({"error": error, "rolled_back": rolled_back}),
            ),
            Self::VariablesLost { names } => {
                ("session.variables_lost", "warning", json!({"names": names.join(", ")}))
            }
            Self::Halted { error } => ("roll.halted", "error", json!({"error": error})),
            Self::Delivered { id } => ("delivery.sent", "info", json!({"delivery_id": id})),
            Self::DeliveryFailed { id, attempt, error } => (
                "delivery.failed",
                "warning",
                json!({"delivery_id": id, "attempt": attempt, "error": error}),
            ),
            Self::DeliveryAbandoned { id, error } => {
                ("delivery.abandoned", "error", json!({"delivery_id": id, "error": error}))
            }
            Self::DriftChanged { stale, running } => (
                "drift.changed",
                if stale > 0 { "warning" } else { "info" },
                json!({"stale_sessions": stale, "running": running}),
            ),
        }
    }
}

pub struct Events {
    /// `None` where a the-loop deployment has turned its log off.
    path: Option<PathBuf>,
    /// The log of the-loop's own sessions.
    registered_path: Option<PathBuf>,
    on_event: Option<String>,
    failure: RefCell<Option<String>>,
}

impl Events {
    pub fn new(
        path: Option<PathBuf>,
        registered_path: Option<PathBuf>,
        on_event: Option<String>,
    ) -> Self {
        Self { path, registered_path, on_event, failure: RefCell::default() }
    }

    /// The same, with the log at `old` moved to `new`.
    pub fn moved(&self, old: &Path, new: &Path) -> Self {
        let moved = |path: &Option<PathBuf>| {
            Some(if path.as_ref()? == old { new.into() } else { path.clone()? })
        };
        Self::new(moved(&self.path), moved(&self.registered_path), self.on_event.clone())
    }

    pub fn paths(&self) -> Vec<&Path> {
        let mut paths: Vec<_> =
            self.path.iter().chain(&self.registered_path).map(|path| &**path).collect();
        paths.dedup();
        paths
    }

    /// Never fails: a full disk must not stop a roll half way. See [`Self::take_failure`].
    pub fn log(&self, event: Event, subject: Option<Subject>) {
        let (name, level, mut line) = event.parts();
        line["ts"] = humantime::format_rfc3339_millis(SystemTime::now()).to_string().into();
        line["source"] = "sessions".into();
        line["event"] = name.into();
        line["level"] = level.into();
        line["pid"] = std::process::id().into();
        let is_registered = subject.as_ref().is_some_and(|subject| subject.is_registered);
        if let Some(subject) = subject {
            line["work_item"] = subject.name.into();
            line["harness"] = subject.harness.into();
            line["tmux_target"] = subject.tmux_target.into();
        }
        let line = format!("{}\n", withhold_json(line));
        if let Some(path) = if is_registered { &self.registered_path } else { &self.path }
            && let Err(error) = append(path, &line)
        {
            self.failure.replace(Some(format!(
                "events were not logged to {}: {error}; check its permissions and free space",
                path.display()
            )));
        }
        if let Some(script) = &self.on_event
            && let Err(error) = notify(script, &line)
        {
            self.failure.replace(Some(format!("cannot run the on_event command: {error}")));
        }
    }

    /// A warning, if an event went unlogged since this was last asked.
    pub fn take_failure(&self) -> Option<String> {
        self.failure.take()
    }
}

fn append(path: &Path, line: &str) -> io::Result<()> {
    let (mut file, mut last) = (append_private(path)?, *b"\n");
    // A full disk or an editor may have left the last line without its end.
    if let Some(end) = file.metadata()?.len().checked_sub(1) {
        file.read_at(&mut last, end)?;
    }
    let gap = if last == *b"\n" { "" } else { "\n" };
    file.write_all([gap, line].concat().as_bytes())
}

/// Starts the command and does not wait for it; the runtime reaps it.
fn notify(script: &str, line: &str) -> io::Result<()> {
    // Unlike a pipe, a file in memory cannot block on a command that does not read.
    let mut input = std::fs::File::from(memfd_create("event", MemfdFlags::CLOEXEC)?);
    input.write_all(line.as_bytes())?;
    input.rewind()?;
    let mut command = tokio::process::Command::new("/bin/sh");
    command
        .args(["-c", script])
        .stdin(input)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0);
    command.spawn().map(drop)
}
