//! `watch`: keeps drift in tmux's status line for days, and under `--auto` rolls it away.
//!
//! The watcher ticks four times a second. A tick surveys only if something says that it should: a
//! file changed, a process died, tmux sent news, or a timer ran out. One more survey always follows,
//! because the first may have caught a program between fork and exec. A roll runs beside the ticks,
//! under the same lock as any other, and is always let finish.

mod auto;
mod changes;
mod link;
mod publish;
mod records;
mod versions;

use std::time::Duration;

use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::{auto::Roller, changes::Changes, link::Link, versions::Versions};
use super::{
    Fleet, Observer,
    plan::Options,
    status::{Environments, Verdict},
    survey::Survey,
};
use crate::{
    control::{DEADLINE, Facts},
    failure::{Failure, Result},
    process::Process,
    store::locks::{Lock, Role},
};

const TICK: Duration = Duration::from_millis(250);
/// For whatever changed without any sign.
const SLOW_SURVEY: Duration = Duration::from_secs(60);
/// Started from `tmux.conf`, the watcher is there before the operator's first session.
const FIRST_SESSION_PATIENCE: Duration = Duration::from_secs(10);

pub struct Request {
    pub auto: bool,
    pub attach: bool,
    pub settle: Duration,
    pub interval: Duration,
    pub roll: Options,
}

/// The right to be this server's one watcher.
pub struct Post {
    _lock: Lock,
    /// The pid of that server.
    server: i32,
}

struct Watcher<'a> {
    fleet: &'a Fleet,
    request: &'a Request,
    observer: &'a dyn Observer,
    cancel: &'a CancellationToken,
    server: i32,
    link: Link,
    versions: Versions,
    changes: Changes,
    digest: Option<Vec<u8>>,
    /// The text of the status line, and the count of stale sessions, as last published.
    shown: Option<(String, usize)>,
    roller: Roller,
    next_survey: Instant,
    next_attach: Instant,
}

impl Fleet {
    /// Checks all that can refuse a watcher, so that one about to detach can still say so.
    pub async fn take_post(&self, request: &Request, observer: &dyn Observer) -> Result<Post> {
        let no_server = || {
            Failure::refusal(
                "no tmux server is running",
                "start tmux first, or start the watcher from tmux.conf",
            )
        };
        let facts = self.server.look(None).await?.ok_or_else(no_server)?.facts;
        let lock = self.watch_lock(facts.pid).await?;
        self.check_override(self.sessions().0.iter())?;
        if request.attach {
            facts.check(&super::tmux::COMMANDS)?;
            if facts.version.crashes_on_session_death_while_attached() {
                observer.warn(format!(
                    "before 3.8, tmux (this is {}) can crash when two windows of a session close at once while any control client is attached; --no-attach avoids that",
                    facts.version
                ));
            }
        }
        Ok(Post { _lock: lock, server: facts.pid })
    }

    /// Waits for a holder that is on its way out: the watcher of an earlier server on this socket,
    /// or one that has already taken its name off the lock.
    async fn watch_lock(&self, server: i32) -> Result<Lock> {
        let (socket, deadline) = (self.server.socket(), Instant::now() + DEADLINE);
        let predates_server = |holder: Process| {
            Process::find(server).is_some_and(|server| holder.start < server.start)
        };
        loop {
            if let Some(lock) = Lock::try_take(socket, Role::Watch)? {
                return Ok(lock);
            }
            let is_leaving = Lock::holder(socket, Role::Watch).is_none_or(predates_server);
            if !is_leaving || Instant::now() > deadline {
                return Err(Failure::refusal(
                    "another watcher is running on this server",
                    "end it with `loop watch --stop`",
                ));
            }
            sleep(TICK).await;
        }
    }

    /// Asks this server's watcher to end, and waits until it has. Gives whether there was one.
    pub async fn stop_watcher(&self) -> Result<bool> {
        let Some(watcher) = Lock::holder(self.server.socket(), Role::Watch) else {
            return Ok(false);
        };
        watcher.dismiss().map_err(|error| {
            Failure::fault(format!("cannot signal the watcher: {error}"), "run this as its user")
        })?;
        let overdue = |_| {
            Failure::fault(
                format!("the watcher (pid {}) is still finishing a roll", watcher.pid),
                "it ends when that does",
            )
        };
        timeout(Duration::from_secs(60), watcher.exited()).await.map_err(overdue)?;
        Ok(true)
    }

    /// Runs until cancelled, or until the operator's last session has gone.
    pub async fn watch(
        &self,
        post: Post,
        request: &Request,
        observer: &dyn Observer,
        cancel: &CancellationToken,
    ) -> Result<()> {
        // Connecting first would make our private session the one that `tmux attach` picks.
        let deadline = Instant::now() + FIRST_SESSION_PATIENCE;
        let is_empty = |survey: Survey| survey.facts.is_some() && survey.panes.is_empty();
        while is_empty(self.survey().await?) && Instant::now() < deadline && !cancel.is_cancelled()
        {
            sleep(TICK).await;
        }
        let (roller, rolls) = Roller::new(self, &request.roll, observer, cancel);
        let mut watcher = Watcher {
            fleet: self,
            request,
            observer,
            cancel,
            server: post.server,
            link: Link::default(),
            versions: Versions::new(request.interval),
            changes: Changes::default(),
            digest: None,
            shown: None,
            roller,
            next_survey: Instant::now(),
            next_attach: Instant::now(),
        };
        let ticks = async {
            watcher.run().await;
            watcher.leave().await;
        };
        tokio::join!(ticks, rolls);
        Ok(())
    }
}

impl Watcher<'_> {
    async fn run(&mut self) {
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut count, mut surveys_owed) = (0u64, 2);
        loop {
            tokio::select! {
                () = self.cancel.cancelled() => return,
                () = self.link.news() => surveys_owed = 2,
                () = self.changes.death() => surveys_owed = 2,
                cause = self.versions.answered() => {
                    self.warn_unusable(cause);
                    surveys_owed = 2;
                }
                Some(rolled) = self.roller.results.recv() => {
                    self.learn(rolled);
                    surveys_owed = 2;
                }
                _ = ticks.tick() => {
                    count += 1;
                    if !self.tick(count, &mut surveys_owed).await {
                        return;
                    }
                }
            }
        }
    }

    /// Gives whether there is still anything to watch.
    async fn tick(&mut self, count: u64, surveys_owed: &mut u8) -> bool {
        let polls_panes = count.is_multiple_of(3) && self.polls_panes();
        if self.changes.has_changed(count.is_multiple_of(4))
            || (polls_panes && self.link.pane_digest(self.fleet).await != self.digest)
        {
            *surveys_owed = 2;
        }
        if *surveys_owed == 0 && Instant::now() < self.next_survey && !self.versions.is_due() {
            return true;
        }
        *surveys_owed = surveys_owed.saturating_sub(1);
        self.next_survey = Instant::now() + SLOW_SURVEY;
        self.refresh().await.unwrap_or_else(|failure| {
            self.observer.warn(failure.to_string());
            self.look_again_in(Duration::from_secs(5));
            true
        })
    }

    fn polls_panes(&self) -> bool {
        self.changes.has_vacancy || self.link.tmux().is_none()
    }

    fn look_again_in(&mut self, pause: Duration) {
        self.next_survey = self.next_survey.min(Instant::now() + pause);
    }

    async fn refresh(&mut self) -> Result<bool> {
        let fleet = self.fleet;
        let survey = self.link.survey(fleet).await?;
        let is_watched = |facts: &&Facts| facts.pid == self.server && !survey.panes.is_empty();
        let Some(facts) = survey.facts.as_ref().filter(is_watched) else {
            return Ok(false);
        };
        if self.request.attach && self.link.tmux().is_none() {
            // Whoever threw the last connection out is not fought in a tight loop.
            if Instant::now() >= self.next_attach {
                self.next_attach = Instant::now() + Duration::from_secs(2);
                self.link.attach(fleet, facts).await?;
            }
            self.look_again_in(TICK);
        }
        self.changes = Changes::after(fleet, &survey);
        self.digest = if self.polls_panes() { self.link.pane_digest(fleet).await } else { None };
        let causes = self
            .versions
            .refresh(
                survey.sessions.iter().filter_map(|seen| fleet.source_of(&seen.session)).collect(),
            )
            .await;
        self.warn_unusable(causes);
        let sources = self.versions.sources();
        let environments = fleet.environments(&survey, &sources);
        if self.awaits_newer_values(&survey, &environments) {
            return Ok(true);
        }
        self.publish(&survey, &environments).await?;
        if !self.roller.is_busy {
            self.keep_records_current(&survey, &sources).await;
            if self.request.auto {
                self.consider_rolling(&survey, &environments, sources);
            }
        }
        fleet.events.take_failure().into_iter().for_each(|warning| self.observer.warn(warning));
        Ok(true)
    }

    /// A process that is younger than a command's answer may hold newer values than that, not older.
    fn awaits_newer_values(&mut self, survey: &Survey, environments: &Environments) -> bool {
        let mut awaits = false;
        for (seen, standing) in survey.sessions.iter().zip(&environments.sessions) {
            if standing.verdict == Verdict::Stale
                && let Some((running, source)) =
                    seen.running().zip(self.fleet.source_of(&seen.session))
            {
                awaits |=
                    self.versions.renew_if_asked_before(source, running.main.process.started_at());
            }
        }
        awaits
    }

    fn warn_unusable(&self, causes: impl IntoIterator<Item = String>) {
        causes.into_iter().for_each(|cause| {
            self.observer.warn(format!("{cause}; nothing is done until that is fixed"))
        });
    }

    /// Lets a roll finish, and takes back all that was published.
    async fn leave(mut self) {
        if self.roller.is_busy {
            self.roller.results.recv().await;
        }
        self.unpublish().await;
        self.link.detach().await;
    }
}
