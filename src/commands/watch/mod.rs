//! `watch`: keeps drift in tmux's status line for days, and under `--auto` rolls it away.
//!
//! The watcher ticks four times a second. A tick looks at the fleet only if something says that it
//! should: a file changed, a process died, tmux sent news, or a timer ran out. One more look always
//! follows, because the first may have caught a program between fork and exec. A roll runs beside
//! the ticks, under the same lock as any other, and is always let finish.

mod auto;
mod changes;

mod neighbour;
mod post;
mod publish;
mod records;
pub mod resurrect;
mod upgrades;
mod versions;

use std::time::Duration;

pub use post::dismiss;
use tokio::{
    sync::mpsc::{UnboundedSender, unbounded_channel},
    time::{Instant, MissedTickBehavior, interval, sleep},
};

use self::{
    auto::Rolling,
    changes::{Changes, news, pane_digest},
    neighbour::Neighbour,
    publish::Publisher,
    upgrades::Upgrades,
    versions::Versions,
};
use crate::{
    control::Facts,
    env::Source,
    failure::{Failure, Result},
    model::Session,
    observe::{Observation, Sources, adoption, observe, sessions},
    process::Process,
    roll::Context,
    store::locks::Lock,
    tmux::COMMANDS,
};

const TICK: Duration = Duration::from_millis(250);
/// For whatever changed without any sign.
const SLOW_LOOK: Duration = Duration::from_secs(60);
const REATTACH: Duration = Duration::from_secs(2);
/// Started from `tmux.conf`, the watcher is there before the operator's first session.
const FIRST_SESSION_PATIENCE: Duration = Duration::from_secs(10);

pub struct WatchOptions {
    pub auto: bool,
    /// `None` stays attached only to a tmux that no attached client can crash.
    pub attach: Option<bool>,
    pub settle: Duration,
    pub interval: Duration,
}

/// The right to be this server's one watcher, and all that stays the same while it runs.
pub struct Watch<'a> {
    cx: Context<'a>,
    options: WatchOptions,
    server: Process,
    stays_attached: bool,
    /// The source that a flag stands in for. A session that comes later with another keeps that.
    replaced: Option<Source>,
    _post: Lock,
}

struct Watcher<'a> {
    watch: &'a Watch<'a>,

    versions: Versions,
    upgrades: Upgrades,
    changes: Changes,
    digest: Option<String>,
    publisher: Publisher,
    neighbour: Neighbour,
    next_hooks: Instant,
    rolls: UnboundedSender<Rolling<'a>>,
    is_rolling: bool,
    next_look: Instant,
    next_attach: Instant,
}

impl<'a> Watch<'a> {
    /// Checks all that can refuse a watcher, so that one about to detach can still say so.
    pub async fn begin(cx: Context<'a>, options: WatchOptions) -> Result<Self> {
        let no_server = || {
            Failure::refusal(
                "no tmux server is running",
                "start tmux first, or start the watcher from tmux.conf",
            )
        };
        let facts = cx.site.tmux.look(None).await?.ok_or_else(no_server)?.facts;
        let server = Process::find(facts.pid).ok_or_else(no_server)?;
        let _post = post::take(cx.site, server).await?;
        let mut replaced = None;
        if cx.settings.given_source.is_some() {
            replaced = {
                let all = sessions::all(&cx.site.state, cx.settings).0;
                let is_default =
                    |session: &&Session| session.follows_default() && session.own_source.is_some();
                sessions::common_source(
                    all.iter().filter(|session| !cx.options.adopt || is_default(session)),
                )?
            };
            if cx.options.adopt {
                cx.settings.check_storable()?;
                Sources::default().read_for_record(cx.settings.given_source.as_ref()).await?;
            }
        }
        let is_risky = facts.version.crashes_on_session_death_while_attached();
        let stays_attached = options.attach.unwrap_or(!is_risky);
        if stays_attached {
            facts.check(&COMMANDS)?;
        }
        if stays_attached && is_risky {
            cx.progress.warn(format!("before 3.8, tmux (this is {}) can crash when two panes or windows close at once while any control client is attached; leave out --attach to avoid that", facts.version));
        }
        resurrect::install(cx.site, cx.settings).await;
        Ok(Self { cx, options, server, stays_attached, replaced, _post })
    }

    /// Runs until cancelled, or until the operator's last session has gone.
    pub async fn run(&'a self) -> Result<()> {
        let Context { site, settings, cancel, .. } = self.cx;
        // Connecting first would make our private session the one that `tmux attach` picks.
        let deadline = Instant::now() + FIRST_SESSION_PATIENCE;
        let is_empty = |now: Observation| now.facts.is_some() && now.panes.is_empty();
        while is_empty(observe(site, settings).await?)
            && Instant::now() < deadline
            && !cancel.is_cancelled()
        {
            sleep(TICK).await;
        }
        let ((rolls, mut inbox), (outbox, mut rolled)) =
            (unbounded_channel::<Rolling>(), unbounded_channel());
        let mut watcher = Watcher {
            watch: self,

            versions: Versions::new(self.options.interval),
            upgrades: Upgrades::default(),
            changes: Changes::default(),
            digest: None,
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
                    () = watcher.changes.death() => {}
                    cause = watcher.versions.answered() => watcher.warn_unusable(cause),
                    Some((batch, report)) = rolled.recv() => {
                        watcher.is_rolling = false;
                        auto::learn(self, &mut watcher.versions, &mut watcher.upgrades, batch, report);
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
            publish::take_back(self.cx, self.server).await;
            if self.server.is_alive() {
                resurrect::uninstall(site).await;
            }
        };
        tokio::join!(watching, rolling);
        Ok(())
    }

    /// Applies `--adopt` and the source flag to what was observed.
    fn apply_flags(&self, now: &mut Observation) {
        let (settings, adopt) = (self.cx.settings, self.cx.options.adopt);
        adoption::take_found(now, |_| adopt);
        let Some(given) = &settings.given_source else { return };
        for observed in &mut now.sessions {
            if adopt
                && observed.session.own_source.is_none()
                && observed.session.registration.is_none()
            {
                adoption::share_source(settings, observed, given);
            }
        }
        let sessions = now.sessions.iter_mut().map(|observed| &mut observed.session);
        for session in sessions
            .filter(|session| session.own_source.is_none() || session.own_source == self.replaced)
        {
            session.put_on(Some(given));
        }
    }
}

impl Watcher<'_> {
    /// Gives whether there is still anything to watch.
    async fn tick(&mut self, count: u64, looks_owed: &mut u8) -> bool {
        // tmux announces neither a respawn nor a split.
        let polls_panes = count.is_multiple_of(
            if self.changes.has_vacancy || !self.watch.cx.site.tmux.is_attached() { 3 } else { 12 },
        );
        if self.changes.has_changed(count.is_multiple_of(4))
            || (polls_panes && pane_digest(&self.watch.cx.site.tmux).await != self.digest)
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
        let (watch, tmux) = (self.watch, &self.watch.cx.site.tmux);
        let mut now = observe(watch.cx.site, watch.cx.settings).await?;
        watch.apply_flags(&mut now);
        let is_watched = |facts: &&Facts| facts.pid == watch.server.pid && !now.panes.is_empty();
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
        if watch.cx.options.outdated {
            now.read_changes(watch.cx.settings);
        }
        self.changes = Changes::after(watch.cx, &now);
        self.digest = pane_digest(&self.watch.cx.site.tmux).await;
        if self.changes.has_young_job {
            self.look_again_in(Duration::from_secs(1));
        }
        let sources = now
            .sessions
            .iter()
            .chain(&now.found)
            .filter_map(|observed| observed.session.source.as_ref());
        let causes = self.versions.refresh(sources.collect()).await;
        self.warn_unusable(causes);
        let sources = self.versions.sources();
        // A roll keeps the values that it began with.
        let has_news =
            !self.is_rolling && sources.follow_direnv(watch.cx.settings, now.everyone()).await;
        self.changes.also_watch(sources.direnv.files());
        now.compare(&sources);
        for observed in
            now.sessions.iter().filter(|observed| has_news && !observed.expected.kept.is_empty())
        {
            self.versions.reopen(observed.name());
        }
        if self.awaits_newer_values(&now) {
            return Ok(true);
        }
        self.publisher
            .publish(tmux, &watch.cx.site.events, &now, &self.versions, &self.upgrades)
            .await?;
        if !self.is_rolling {
            let is_adopted = records::adopt(watch, &now, &self.versions.sources()).await?;
            if !is_adopted || !records::keep_current(watch.cx, &now).await {
                self.look_again_in(Duration::from_secs(1));
            }
            if watch.options.auto {
                let (roll, pause) =
                    auto::consider(watch, &mut self.versions, &mut self.upgrades, &now).await;
                self.is_rolling = roll.is_some_and(|roll| self.rolls.send(roll).is_ok());
                self.look_again_in(pause.unwrap_or(SLOW_LOOK));
            }
        }
        watch.cx.progress.warn_all(watch.cx.site.events.take_failure().as_slice());
        Ok(true)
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
    fn awaits_newer_values(&mut self, now: &Observation) -> bool {
        let stale = now.sessions.iter().filter(|observed| observed.is_stale());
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
