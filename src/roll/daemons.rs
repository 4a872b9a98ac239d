//! Restarting a daemon that makes agents' requests, once, before the first of them is stopped.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsString,
    time::Duration,
};

use tokio::{process::Command, sync::OnceCell};

use super::{Context, tools::Tools};
use crate::{
    argv::Word,
    env::RESERVED,
    harness::Daemon,
    model::Request,
    observe::{Fleet, Observed, WayBack, look_elsewhere},
    plan::Step,
    process::{Process, run_quietly},
};

/// The stale daemons that this roll may restart.
pub struct Daemons(HashMap<Process, OnceCell<()>>);

fn daemon_of(observed: &Observed) -> Option<&Daemon> {
    observed.running()?.daemon.as_ref()
}

fn has_other_values(one: &Observed, other: &Observed) -> bool {
    let mut kept = one.expected.kept_names().into_iter().chain(other.expected.kept_names());
    kept.any(|name| one.expected.values.get(&name) != other.expected.values.get(&name))
}

/// The agent's program, with its interpreter. Any wrapper or shell code may do more than run it.
fn own_program<'a>(step: &'a Step) -> &'a [Word] {
    let head = &step.launch.line.head;
    let is_agent = |words: &&[Word]| {
        let argv: Vec<_> = words.iter().map(OsString::from).collect();
        step.observed.session.harness.iter().any(|harness| harness.recognise(&argv).is_some())
    };
    let live = || Some(&step.observed.running()?.line.as_ref()?.head[..]);
    (0..head.len()).map(|at| &head[at..]).find(is_agent).or_else(live).unwrap_or_default()
}

async fn others(cx: Context<'_>, fleet: &Fleet) -> Vec<Fleet> {
    let all = look_elsewhere(cx.site, cx.settings, fleet, &Request::default()).await;
    all.into_iter().filter_map(|(_, fleet)| fleet).collect()
}

impl Daemons {
    /// Decides on each stale daemon of these steps, and says so.
    pub async fn plan(cx: Context<'_>, fleet: &Fleet, steps: &[Step<'_>]) -> Self {
        let (mut daemons, mut told) = (HashMap::new(), HashSet::new());
        for step in steps.iter().filter(|step| !step.to_sleep && step.launch.is_locked_out()) {
            cx.progress.remark(format!(
                "{} will be down for a minute, until its daemon lets go of its conversation.",
                step.observed.name()
            ));
        }
        let steps = Vec::from_iter(
            steps.iter().filter(|step| !step.to_sleep && step.observed.session.switch.is_none()),
        );
        let is_needed = steps.iter().any(|step| step.observed.behind.daemon().is_some());
        let elsewhere = if is_needed { others(cx, fleet).await } else { Vec::new() };
        for observed in steps.iter().map(|step| step.observed) {
            let stale = daemon_of(observed)
                .filter(|_| observed.behind.only(cx.options.counted()).daemon().is_some());
            let Some(daemon) =
                stale.map(|daemon| daemon.process).filter(|daemon| told.insert(*daemon))
            else {
                continue;
            };
            // Sessions outside this roll are served by it too.
            let stranger =
                elsewhere.iter().chain([fleet]).flat_map(Fleet::everyone).find(|other| {
                    daemon_of(other).is_some_and(|own| own.process == daemon)
                        && ((other.session.source.is_some()
                            && other.session.source != observed.session.source)
                            || has_other_values(other, observed))
                });
            let subject = format!(
                "the {} daemon (pid {}) holds old values",
                observed.session.record.harness, daemon.pid
            );
            cx.progress.warn(match (stranger.map(|other| other.name()), cx.options.tuning.refresh_daemons()) {
                (Some(other), _) => format!("{subject}, but serves {} and {other}, whose sources differ, so it is left alone; give them one source, or move one with `loop switch`", observed.name()),
                _ if Process::own().is_some_and(|own| !fleet.scene.table.are_confined_alike(own, daemon)) => format!("{subject}, but runs in a sandbox, so it is left alone; restart it by hand"),
                (None, false) => format!("{subject}, and its agents send those; pass --refresh-daemons to restart it"),
                (None, true) => {
                    daemons.insert(daemon, OnceCell::new());
                    format!("{subject}, and is restarted first")
                }
            });
        }
        Self(daemons)
    }

    pub fn is_due_for(&self, step: &Step) -> bool {
        let once = daemon_of(step.observed)
            .filter(|_| step.observed.session.switch.is_none())
            .and_then(|daemon| self.0.get(&daemon.process));
        once.is_some_and(|once| !once.initialized())
    }

    /// Whether restarting this one's daemon would end work of any agent that it serves. Tasks are
    /// the daemon's children, whichever began them.
    pub async fn is_at_work(tools: &Tools<'_>, observed: &Observed) -> bool {
        let process = |observed: &Observed| daemon_of(observed).map(|daemon| daemon.process);
        let is_served = |other: &&Observed| process(other) == process(observed);
        for served in tools.fleet.everyone().filter(is_served) {
            if tools.work_shown_by(served).await.is_ok_and(|work| work.task) {
                return true;
            }
        }
        let elsewhere = others(tools.cx, tools.fleet).await;
        let mut works =
            elsewhere.iter().flat_map(Fleet::everyone).filter(is_served).map(|it| it.work());
        works.any(|work| work.task || work.turn)
    }

    pub async fn refresh_for(&self, cx: Context<'_>, step: &Step<'_>) {
        let Some(daemon) = daemon_of(step.observed) else { return };
        if let Some(once) = self.0.get(&daemon.process) {
            once.get_or_init(|| restart(cx, step, daemon)).await;
        }
    }
}

/// Whether it worked is read from the new daemon's environment, with each session's own.
async fn restart(cx: Context<'_>, step: &Step<'_>, daemon: &Daemon) {
    let (observed, [program, words @ ..]) = (step.observed, own_program(step)) else { return };
    let env = observed.expected.apply(observed.held().unwrap_or(&step.launch.env).clone());
    let mut command = Command::new(program);
    command
        .args(words)
        .args(observed.session.harness.iter().flat_map(|harness| &harness.daemon.restart));
    command.current_dir(&step.launch.cwd).process_group(0);
    // It serves every session, so it is told of none. It first lets the turns that are running finish.
    let (env, patience) = (
        env.only(|name| !RESERVED.contains(&name)),
        cx.options.tuning.wait() + Duration::from_secs(30),
    );
    if let Err(why) = run_quietly(&mut command, &env, patience).await {
        cx.progress.warn(format!(
            "restarting the daemon (pid {}) failed: {why}; restart it by hand, on the new values",
            daemon.process.pid
        ));
    }
}

/// Restarts each stale daemon that only sleepers would use.
pub async fn refresh_dormant(cx: Context<'_>, fleet: &Fleet) {
    let has_daemon = |it: &&Observed| {
        it.is_asleep()
            && it.session.harness.iter().any(|harness| !harness.daemon.restart.is_empty())
    };
    for observed in fleet.picked().filter(has_daemon) {
        let Ok(step) = Step::new(observed, WayBack::read(cx.settings, observed, None), cx.options)
        else {
            continue;
        };
        let is_stale = |daemon: &Daemon| {
            daemon
                .process
                .environment()
                .is_some_and(|held| !observed.expected.stale(&held).is_empty())
        };
        let Some(daemon) = step.launch.daemon().filter(is_stale) else { continue };
        let is_served =
            |other: &Observed| daemon_of(other).is_some_and(|own| own.process == daemon.process);
        let is_free = Process::own()
            .is_some_and(|own| fleet.scene.table.are_confined_alike(own, daemon.process))
            && !others(cx, fleet)
                .await
                .iter()
                .chain([fleet])
                .flat_map(Fleet::everyone)
                .any(is_served);
        if is_free {
            restart(cx, &step, &daemon).await;
        }
    }
}
