//! Being a server's one watcher.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::resurrect;
use crate::{
    control::DEADLINE,
    failure::{Failure, Result},
    model::{Admission, FlagUse, Pick, Purpose, Request},
    observe::{Fleet, Sources, look_with, replaced_source},
    process::Process,
    roll::Context,
    site::{Held, Site},
    store::Role,
    tmux::COMMANDS,
};

pub const TICK: Duration = Duration::from_millis(250);

pub struct WatchOptions {
    pub auto: bool,
    pub adopt: bool,
    /// `None` stays attached only to a tmux that no attached client can crash.
    pub attach: Option<bool>,
    pub settle: Duration,
    pub interval: Duration,
    pub sleep_after: Option<Duration>,
}

/// The right to be this server's one watcher, and all that stays the same while it runs.
pub struct Watch<'a> {
    pub(super) cx: Context<'a>,
    pub(super) options: WatchOptions,
    pub(super) server: Process,
    pub(super) stays_attached: bool,
    /// What each of its looks asks.
    pub(super) request: Request,
    _post: Held<'a>,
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
        let _post = take(cx.site, server).await?;
        let admission = if options.adopt { Admission::Picked } else { Admission::Nobody };
        let mut request = Request { admission, ..Request::default() };
        if let Some(flag) = &cx.settings.given_source {
            request.flag = FlagUse::Over(replaced_source(cx.site, cx.settings, options.adopt)?);
            if options.adopt {
                Sources::default().check_storable(flag)?;
                Sources::default().with([(flag, true)].into()).await.check_storable(flag)?;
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
        Ok(Self { cx, options, server, stays_attached, request, _post })
    }

    /// Looks at these agents again, now that nobody else can be changing them, does `work` on them,
    /// and lets go of tmux and the lock.
    pub(super) async fn act<T>(
        &self,
        _lock: Held<'_>,
        pick: Pick,
        sources: Sources,
        work: impl AsyncFnOnce(Context, &Fleet) -> Result<T>,
    ) -> Result<T> {
        let (cx, purpose, admission) = (self.cx, Purpose::Stop, Admission::Nobody);
        let request = Request { purpose, pick, admission, ..self.request.clone() };
        let report = match look_with(cx.site, cx.settings, &request, async |_| sources).await {
            Ok(fleet) => work(cx, &fleet).await,
            Err(failure) => Err(failure),
        };
        cx.site.tmux.let_go().await;
        report
    }
}

/// Waits for a holder that is on its way out: the watcher of an earlier server on this socket, or
/// one that has already taken its name off the lock.
async fn take(site: &Site, server: Process) -> Result<Held<'_>> {
    let deadline = Instant::now() + DEADLINE;
    loop {
        if let Some(lock) = site.try_lock(Role::Watch)? {
            return Ok(lock);
        }
        let is_leaving = site.holder(Role::Watch).is_none_or(|holder| holder.start <= server.start);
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
pub async fn dismiss(site: &Site) -> Result<bool> {
    let Some(watcher) = site.holder(Role::Watch) else { return Ok(false) };
    watcher.prod().map_err(|error| {
        Failure::fault(format!("cannot signal the watcher: {error}"), "run this as its user")
    })?;
    let overdue = |_| {
        Failure::fault(
            format!("the watcher (pid {}) is still finishing a restart", watcher.pid),
            "it ends when that does",
        )
    };
    timeout(Duration::from_secs(60), watcher.exited()).await.map_err(overdue)?;
    Ok(true)
}
