//! Restarting a daemon that makes agents' requests, once, before the first of them is stopped.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsString,
    time::Duration,
};

use tokio::{process::Command, sync::OnceCell};

use super::Context;
use crate::{
    argv::Word,
    env::RESERVED,
    harness::Daemon,
    observe::{Fleet, Observed},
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

impl Daemons {
    /// Decides on each stale daemon of these steps, and says so.
    pub fn plan(cx: Context, fleet: &Fleet, steps: &[Step]) -> Self {
        let (mut daemons, mut told) = (HashMap::new(), HashSet::new());
        for observed in steps.iter().map(|step| step.observed) {
            let stale = daemon_of(observed)
                .filter(|_| observed.behind.only(cx.options.counted()).daemon().is_some());
            let Some(daemon) =
                stale.map(|daemon| daemon.process).filter(|daemon| told.insert(*daemon))
            else {
                continue;
            };
            // Sessions outside this roll are served by it too.
            let stranger = fleet.everyone().find(|other| {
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
                (Some(other), _) => format!("{subject}, but serves {} and {other}, whose sources differ, so --refresh-daemons leaves it alone; give them one source, or a home each", observed.name()),
                _ if Process::own().is_some_and(|own| !fleet.scene.table.are_confined_alike(own, daemon)) => format!("{subject}, but runs in a sandbox, so --refresh-daemons leaves it alone; restart it by hand"),
                (None, false) => format!("{subject}, and its agents send those; pass --refresh-daemons to restart it"),
                (None, true) => {
                    daemons.insert(daemon, OnceCell::new());
                    format!("{subject}; --refresh-daemons restarts it first")
                }
            });
        }
        Self(daemons)
    }

    pub fn is_due_for(&self, step: &Step) -> bool {
        let once = daemon_of(step.observed).and_then(|daemon| self.0.get(&daemon.process));
        once.is_some_and(|once| !once.initialized())
    }

    /// Every agent that shares this one's daemon, managed or not.
    pub fn served_with<'a>(
        &self,
        fleet: &'a Fleet,
        observed: &'a Observed,
    ) -> impl Iterator<Item = &'a Observed> {
        let process = |observed| daemon_of(observed).map(|daemon| daemon.process);
        fleet.everyone().filter(move |other| process(other) == process(observed))
    }

    pub async fn refresh_for(&self, cx: Context<'_>, step: &Step<'_>) {
        let Some(daemon) = daemon_of(step.observed) else { return };
        let head = own_program(step);
        let (Some(once), [program, words @ ..]) = (self.0.get(&daemon.process), head) else {
            return;
        };
        // Whether it worked is read from the new daemon's environment, with each session's own.
        once.get_or_init(async || {
            let (mut command, mut env) = (Command::new(program), step.observed.expected.apply(step.observed.held().unwrap_or(&step.launch.env).clone()));
            command.args(words).args(step.observed.session.harness.iter().flat_map(|harness| &harness.daemon.restart)).current_dir(&step.launch.cwd).process_group(0);
            // It serves every session, so it is told of none.
            RESERVED.iter().for_each(|name| env.remove(name));
            // It first lets the turns that are running finish.
            if let Err(why) = run_quietly(&mut command, &env, cx.options.tuning.wait() + Duration::from_secs(30)).await {
                cx.progress.warn(format!("restarting the daemon (pid {}) failed: {why}; restart it by hand, on the new values", daemon.process.pid));
            }
        })
        .await;
    }
}
