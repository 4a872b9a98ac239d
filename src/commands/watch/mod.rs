//! `watch`: keeps drift in tmux's status line for days, and under `--auto` rolls it away.
//!
//! The watcher ticks four times a second. A tick looks at the fleet only if something says that it
//! should: a file changed, a process died, tmux sent news, or a timer ran out. One more look always
//! follows, because the first may have caught a program between fork and exec. A roll runs beside
//! the ticks, under the same lock as any other, and is always let finish.

mod auto;
mod bedtime;

mod neighbour;
mod post;
mod publish;

mod attempts;
pub mod resurrect;
mod triggers;
mod versions;

use std::time::Duration;

pub use post::{Watch, WatchOptions, dismiss};
use tokio::{
    sync::mpsc::{UnboundedSender, unbounded_channel},
    time::{Instant, MissedTickBehavior, interval},
};

use self::{
    attempts::Attempts,
    auto::Rolling,
    neighbour::Neighbour,
    post::TICK,
    publish::Publisher,
    triggers::{Triggers, news, pane_digest},
    versions::Versions,
};
use crate::{
    control::Facts,
    failure::{Failure, Result},
    observe::{Fleet, Observed, Wanted, look_with},
    process::poll_until,
    roll::{Context, step::upkeep},
    store::Role,
    tmux::panes,
};

/// For whatever changed without any sign.
const SLOW_LOOK: Duration = Duration::from_secs(60);
const REATTACH: Duration = Duration::from_secs(2);
/// Started from `tmux.conf`, the watcher is there before the operator's first session.
const FIRST_SESSION_PATIENCE: Duration = Duration::from_secs(10);

struct Watcher<'a> {
    watch: &'a Watch<'a>,

    versions: Versions,
    attempts: Attempts,
    bedtime: bedtime::Bedtime,
    triggers: Triggers,
    digest: Option<String>,
    children: Vec<i32>,
    publisher: Publisher,
    neighbour: Neighbour,
    next_hooks: Instant,
    rolls: UnboundedSender<Rolling<'a>>,
    is_rolling: bool,
    next_look: Instant,
    next_attach: Instant,
}

impl<'a> Watch<'a> {
    /// Runs until cancelled, or until the operator's last session has gone.
    pub async fn run(&'a self) -> Result<()> {
        let Context { site, cancel, .. } = self.cx;
        // Connecting first would make our private session the one that `tmux attach` picks.
        let is_empty = async || matches!(panes::list(&site.tmux).await, Ok((Some(_), panes)) if panes.is_empty());
        poll_until(FIRST_SESSION_PATIENCE, async || cancel.is_cancelled() || !is_empty().await)
            .await;
        let ((rolls, mut inbox), (outbox, mut rolled)) =
            (unbounded_channel::<Rolling>(), unbounded_channel());
        let mut watcher = Watcher {
            watch: self,

            versions: Versions::new(self.options.interval),
            attempts: Attempts::default(),
            bedtime: Default::default(),
            triggers: Triggers::default(),
            digest: None,
            children: Vec::new(),
            publisher: Publisher::default(),
            neighbour: Neighbour::default(),
            next_hooks: Instant::now(),
            rolls,
            is_rolling: false,
            next_look: Instant::now(),
            next_attach: Instant::now(),
        };
        let rolling = async move {
            while let Some(roll) = inbox.recv().await {
                let _ = outbox.send(roll.await);
            }
        };
        let watching = async move {
            let (mut ticks, mut count, mut looks_owed) = (interval(TICK), 0, 2);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            let mut server_ended = std::pin::pin!(self.server.exited());
            loop {
                tokio::select! {
                    () = cancel.cancelled() => break,
                    () = &mut server_ended => break,
                    () = news(&site.tmux) => {}
                    () = watcher.triggers.death() => {}
                    cause = watcher.versions.answered() => watcher.warn_unusable(cause),
                    Some(roll) = rolled.recv() => {
                        watcher.is_rolling = false;
                        if let Some((batch, report)) = roll {
                            auto::learn(self, &mut watcher.versions, &mut watcher.attempts, batch, report);
                        }
                    }
                    _ = ticks.tick() => {
                        count += 1;
                        if watcher.tick(count, &mut looks_owed).await { continue } else { break }
                    }
                }
                looks_owed = 2;
            }
            if watcher.is_rolling {
                rolled.recv().await;
            }
            publish::take_back(&site.tmux, self.server).await;
            if self.server.is_alive() {
                resurrect::uninstall(site).await;
            }
        };
        tokio::join!(watching, rolling);
        Ok(())
    }
}

impl Watcher<'_> {
    /// Gives whether there is still anything to watch.
    async fn tick(&mut self, count: u64, looks_owed: &mut u8) -> bool {
        // tmux announces neither a respawn nor a split, and asking it costs a process. But each
        // changes its children.
        let children = std::mem::replace(&mut self.children, self.watch.server.children());
        let polls_panes = children != self.children || count.is_multiple_of(12);
        if self.triggers.has_changed(count.is_multiple_of(4))
            || (polls_panes
                && pane_digest(&self.watch.cx.site.tmux, self.watch.options.sleep_after.is_some())
                    .await
                    != self.digest)
        {
            *looks_owed = 2;
        }
        if *looks_owed == 0 && Instant::now() < self.next_look && !self.versions.is_due() {
            return true;
        }
        *looks_owed = looks_owed.saturating_sub(1);
        self.next_look = Instant::now() + SLOW_LOOK;
        self.look().await.unwrap_or_else(|failure| {
            self.watch.cx.progress.warn(failure.to_string());
            self.look_again_in(Duration::from_secs(5));
            true
        })
    }

    fn look_again_in(&mut self, pause: Duration) {
        self.next_look = self.next_look.min(Instant::now() + pause);
    }

    async fn look(&mut self) -> Result<bool> {
        if resurrect::is_restoring(self.watch.cx.site) && !self.is_rolling {
            self.watch.cx.site.tmux.detach().await;
            self.look_again_in(TICK);
            return Ok(true);
        }
        let watch = self.watch;
        let (mut urgent, mut unusable) = Default::default();
        let read = async |wanted: Wanted| {
            urgent = Triggers::urgent_paths(watch.cx, wanted.keys().copied());
            unusable = self.versions.refresh(wanted.into_keys().collect()).await;
            self.versions.sources()
        };
        let now = look_with(watch.cx.site, watch.cx.settings, &watch.request, read).await?;
        self.warn_unusable(unusable);
        let is_watched =
            |facts: &&Facts| facts.pid == watch.server.pid && !now.scene.panes.is_empty();
        if now.facts.as_ref().filter(is_watched).is_none() {
            return Ok(false);
        } else if !self.is_rolling {
            self.see_to_attachment().await;
        }
        // A later line of tmux.conf, or a reload of it, may have set a hook over ours.
        if Instant::now() >= self.next_hooks {
            self.next_hooks = Instant::now() + SLOW_LOOK / 2;
            resurrect::install(watch.cx.site, watch.cx.settings).await;
        }
        self.triggers = Triggers::after(&now, urgent);
        self.digest =
            pane_digest(&self.watch.cx.site.tmux, self.watch.options.sleep_after.is_some()).await;
        if self.triggers.has_young_job {
            self.look_again_in(Duration::from_secs(1));
        }
        if self.awaits_newer_values(&now) {
            return Ok(true);
        }
        self.publisher.publish(watch.cx.site, &now, &self.versions, &self.attempts).await?;
        if !self.is_rolling {
            if !self.keep_records(&now).await? {
                self.look_again_in(Duration::from_secs(1));
            }
            if watch.options.auto {
                let (roll, pause) =
                    auto::consider(watch, &mut self.versions, &mut self.attempts, &now).await;
                self.is_rolling = roll.is_some_and(|roll| self.rolls.send(roll).is_ok());
                self.look_again_in(pause.unwrap_or(SLOW_LOOK));
            }
            if let Some(after) = watch.options.sleep_after.filter(|_| !self.is_rolling) {
                let (sleep, pause) = self.bedtime.consider(watch, &now, after);
                self.is_rolling = sleep.is_some_and(|sleep| self.rolls.send(sleep).is_ok());
                self.look_again_in(pause);
            }
        }
        watch.cx.progress.warn_all(watch.cx.site.events.take_failure().as_slice());
        Ok(true)
    }

    /// Gives false if another command has the lock.
    async fn keep_records(&self, fleet: &Fleet) -> Result<bool> {
        let (cx, request) = (self.watch.cx, &self.watch.request);
        // Only once its source is read can an agent's names be recorded.
        let is_early = |it: &Observed| it.is_new() && it.is_blind();
        if !upkeep::has_new_values(fleet)
            && !fleet.sessions().any(|it| !is_early(it) && upkeep::is_due(cx.settings, it))
        {
            upkeep::note_quits(cx.site, fleet).await;
            return Ok(true);
        }
        let Some(_lock) = cx.site.try_lock(Role::Roll)? else { return Ok(false) };
        // Another command may have changed something since the look.
        let fleet =
            look_with(cx.site, cx.settings, request, async |_| fleet.sources().clone()).await?;
        upkeep::upkeep(cx, &fleet, is_early).await.map(|()| true)
    }

    /// Its jobs get done by plain calls too, so a connection that cannot be made holds none up.
    async fn see_to_attachment(&mut self) {
        let (cx, tmux) = (self.watch.cx, &self.watch.cx.site.tmux);
        if !self.watch.stays_attached {
            return tmux.detach().await;
        }
        let mut result = Ok(());
        // Whoever threw the last connection out is not fought in a tight loop.
        if !tmux.is_attached() && Instant::now() >= self.next_attach {
            result = tmux.stay().await.map_err(Failure::from);
            self.next_attach = Instant::now() + result.as_ref().map_or(SLOW_LOOK, |()| REATTACH);
            self.neighbour.has_attached();
        }
        if tmux.is_attached() {
            result = self.neighbour.give_way(tmux).await;
        } else {
            self.next_look = self.next_look.min(self.next_attach);
        }
        cx.progress.warn_all(result.err().map(|failure| failure.to_string()).as_slice());
    }

    /// A process that is younger than a command's answer may hold newer values than that, not older.
    fn awaits_newer_values(&mut self, now: &Fleet) -> bool {
        let stale = now.sessions().filter(|observed| observed.behind.is_stale());
        let sourced =
            stale.filter_map(|observed| observed.running().zip(observed.session.source.as_ref()));
        sourced
            .filter(|(running, source)| {
                self.versions.renew_if_asked_before(source, running.main.process)
            })
            .count()
            > 0
    }

    fn warn_unusable(&self, causes: impl IntoIterator<Item = String>) {
        for cause in causes {
            self.watch.cx.progress.warn(format!("{cause}; nothing is done until that is fixed"));
        }
    }
}
