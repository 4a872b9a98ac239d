//! Noticing cheaply that another survey is due.

use std::{collections::HashSet, path::PathBuf, time::Duration};

use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};

use crate::{
    control::{Command, Frame, Notification},
    env::Source,
    harness::{Stamp, stamp},
    observe::Fleet,
    process::{Process, Stat, descriptor_limit},
    roll::Context,
    tmux::{Tmux, panes::SHOWN},
};

/// A wrapper such as `npx` can take this long to start its agent.
const YOUNG: Duration = Duration::from_secs(10);

/// Looking again, rather than subscribing, works on any file system.
#[derive(Default)]
pub struct Stamps(Vec<(PathBuf, Option<Stamp>)>);

impl Stamps {
    fn new(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let unique: std::collections::BTreeSet<_> = paths.into_iter().collect();
        Self(unique.into_iter().map(|path| (path.clone(), stamp(&path))).collect())
    }

    fn has_changed(&self) -> bool {
        self.0.iter().any(|(path, before)| stamp(path) != *before)
    }
}

/// Everything that one survey depended on.
#[derive(Default)]
pub struct Triggers {
    /// Sources, and the folders of records: few, and looked at on every tick.
    urgent: Stamps,
    /// A file or two for each session, looked at less often.
    many: Stamps,
    /// The processes of panes in which no session runs, each with the job that has its keyboard.
    shells: Vec<(Process, i32)>,
    deaths: FuturesUnordered<LocalBoxFuture<'static, ()>>,
    /// Whether a session has a pane and no process.
    has_vacancy: bool,
    /// Whether one of those jobs began so lately that it may yet turn out to be an agent.
    pub has_young_job: bool,
}

impl Triggers {
    /// This comes before the sources are read, so that no change falls between the two.
    pub fn urgent_paths<'a>(cx: Context, sources: impl Iterator<Item = &'a Source>) -> Stamps {
        let registry =
            cx.settings.deployment.iter().flat_map(|it| [it.registry.clone(), it.standing.clone()]);
        let files = sources.flat_map(Source::layers).flat_map(Source::files);
        let files = files.filter(|path| !path.exists() || path.is_file()).cloned();
        Stamps::new(files.chain(registry).chain([cx.site.state.sessions(), cx.site.restore_mark()]))
    }

    pub fn after(now: &Fleet, urgent: Stamps) -> Self {
        let running =
            || now.sessions().filter_map(|observed| Some((observed, observed.running()?)));
        let witnesses = running().filter_map(|(observed, running)| {
            observed.session.harness.as_ref()?.witness(&running.agent(&now.scene.table, ""))
        });
        let processes: Vec<_> = running()
            .flat_map(|(_, running)| {
                running.daemon.iter().map(|daemon| daemon.process).chain([running.main.process])
            })
            .collect();
        // A pidfd costs nothing while idle, but a roll needs descriptors too.
        let (awaited, polled) = processes.split_at(processes.len().min(descriptor_limit() / 3));
        let taken: HashSet<_> = running().filter_map(|(it, _)| Some(it.pane()?.id)).collect();
        let free = now.scene.panes.iter().filter(|pane| !taken.contains(&pane.id));
        let shells: Vec<_> = free
            .filter_map(|pane| now.scene.table.get(pane.pid?))
            .map(|stat| (stat.process, stat.foreground))
            .collect();
        let is_young = |job: &Stat| job.process.age() < YOUNG;
        Self {
            has_young_job: shells
                .iter()
                .filter_map(|(_, job)| now.scene.table.get(*job))
                .any(is_young),
            urgent,
            many: Stamps::new(
                (witnesses.chain(now.everyone().flat_map(|observed| observed.files.paths.clone())))
                    .chain(now.sources().tools.files())
                    .chain(
                        polled.iter().map(|process| format!("/proc/{}/exe", process.pid).into()),
                    ),
            ),
            shells,
            deaths: awaited.iter().map(|process| process.exited().boxed_local()).collect(),
            has_vacancy: now
                .sessions()
                .any(|observed| observed.life.occupant().is_none() && observed.pane().is_some()),
        }
    }

    pub fn has_changed(&self, thorough: bool) -> bool {
        let has_new_job =
            |(shell, job): &(Process, i32)| shell.stat().is_none_or(|stat| stat.foreground != *job);
        self.urgent.has_changed()
            || ((thorough || self.has_vacancy) && self.shells.iter().any(has_new_job))
            || (thorough && self.many.has_changed())
    }

    /// Waits until a session's process or daemon ends.
    pub async fn death(&mut self) {
        if self.deaths.next().await.is_none() {
            std::future::pending().await
        }
    }
}

/// Something that changes when a pane comes, goes, dies or is respawned, or comes into view.
pub async fn pane_digest(tmux: &Tmux, follows_view: bool) -> Option<String> {
    let view = if follows_view { format!(" #{{{SHOWN}}}") } else { String::new() };
    let list = Command::new("list-panes")
        .word("-a")
        .word("-F")
        .arg(format!("#{{pane_pid}}#{{pane_dead}}{view}"));
    tmux.call(list).await.ok()
}

/// Waits until tmux says that sessions or windows came or went, or the connection ends.
pub async fn news(tmux: &Tmux) {
    use Notification::*;
    while let Some(frame) = tmux.news().await {
        if let Frame::Notification(
            SessionsChanged
            | ClientSessionChanged { .. }
            | SessionRenamed { .. }
            | UnlinkedWindowAdd { .. }
            | UnlinkedWindowClose { .. },
        ) = frame
        {
            return;
        }
    }
}
