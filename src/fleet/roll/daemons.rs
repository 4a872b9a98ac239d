//! Restarting a daemon that makes agents' requests, once, before the first of them is stopped.

use std::{collections::HashMap, process::Stdio, time::Duration};

use tokio::{sync::OnceCell, time::timeout};

use super::{Setting, Task};
use crate::{env::RESERVED, harness::Daemon, process::Process};

/// The stale daemons that this roll may restart.
#[derive(Default)]
pub struct Daemons(HashMap<Process, OnceCell<()>>);

fn stale_daemon<'a>(task: &'a Task) -> Option<&'a Daemon> {
    let daemon = task.seen.running()?.daemon.as_ref()?;
    daemon
        .process
        .environment()
        .is_some_and(|held| !task.wanted.stale(&held).is_empty())
        .then_some(daemon)
}

impl Daemons {
    /// Decides on each stale daemon of these tasks, and tells the observer.
    pub fn plan(tasks: &[Task], setting: Setting) -> Self {
        let (mut daemons, mut told) = (Self::default(), std::collections::HashSet::new());
        for (task, daemon) in
            tasks.iter().filter_map(|task| Some((task, stale_daemon(task)?.process)))
        {
            if !told.insert(daemon) {
                continue;
            }
            // Sessions outside this roll are served by it too.
            let mut served = setting.survey.sessions.iter().filter(|seen| {
                seen.running()
                    .and_then(|running| running.daemon.as_ref())
                    .is_some_and(|own| own.process == daemon)
            });
            let stranger =
                served.find(|seen| seen.session.own_source != task.seen.session.own_source);
            let subject = format!(
                "the {} daemon (pid {}) holds old values",
                task.seen.session.record.harness, daemon.pid
            );
            setting.observer.warn(match (stranger, setting.options.refresh_daemons) {
                (Some(other), _) => format!(
                    "{subject}, but serves {} and {}, whose sources differ, so --refresh-daemons leaves it alone; give them one source, or a home each",
                    task.seen.name(),
                    other.name()
                ),
                (None, false) => format!("{subject}, and its agents send those; pass --refresh-daemons to restart it"),
                (None, true) => {
                    daemons.0.insert(daemon, OnceCell::new());
                    format!("{subject}; --refresh-daemons restarts it first")
                }
            });
        }
        daemons
    }

    pub(super) async fn refresh_for(&self, task: &Task<'_>, setting: Setting<'_>) {
        let Some(daemon) = task.seen.running().and_then(|running| running.daemon.as_ref()) else {
            return;
        };
        let Some(once) = self.0.get(&daemon.process) else { return };
        // Whether it worked is read from the new daemon's environment, with each session's own.
        once.get_or_init(async || {
            if let Err(why) = restart(daemon, task, setting.options.wait).await {
                setting.observer.warn(format!("restarting the daemon (pid {}) failed: {why}; restart it by hand with `loop exec`", daemon.process.pid));
            }
        })
        .await;
    }
}

async fn restart(daemon: &Daemon, task: &Task<'_>, wait: Duration) -> Result<(), String> {
    let mut env = task
        .wanted
        .declared_over(task.step.base.clone().ok_or("its agent's environment cannot be read")?);
    // It serves every session, so it is told of none.
    RESERVED.iter().for_each(|name| env.remove(name));
    let head = &task.step.line.head;
    let mut command = tokio::process::Command::new(&head[0]);
    command
        .args(&head[1..])
        .args(daemon.restart)
        .current_dir(&task.step.cwd)
        .env_clear()
        .envs(env.expose());
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .kill_on_drop(true);
    // It first lets the turns that are running finish.
    match timeout(wait + Duration::from_secs(30), command.status()).await {
        Ok(Ok(status)) if status.success() => Ok(()),
        Ok(Ok(status)) => Err(status.to_string()),
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err("it did not finish in time".into()),
    }
}
