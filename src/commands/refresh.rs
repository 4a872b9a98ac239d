//! `refresh`: a restart for every cause, and all else that a new key needs.

use std::{collections::HashSet, time::Duration};

use tokio::time::{Instant, sleep};

use super::restart::roll;
use crate::{
    control::Command,
    failure::Result,
    model::{Admission, FlagUse, Options, Outcome, Purpose, Reading, Report, Request, Row},
    observe::{look, remembered_source},
    plan::may_stop,
    roll::Context,
    secrecy::withhold,
    site::Site,
    store::Role,
    tmux::{
        environments::{
            Inherited, {self},
        },
        {self},
    },
};

pub async fn refresh(cx: Context<'_>, request: &Request) -> Result<Report> {
    let _lock = cx.lock().await?;
    let fleet = cx.look(request).await?;
    let report = roll(cx, &fleet, request).await?;
    if !cx.options.dry_run && fleet.facts.is_some() && report.failure.is_none() {
        let inherited = environments::read(&cx.site.tmux, &fleet.scene.panes).await?;
        let retired = inherited.iter().filter(|it| fleet.is_retired(it));
        cx.site.tmux.call_each(retired.map(Inherited::removal)).await?;
    }
    Ok(report)
}

/// This server, and then each other one. One that refuses costs only its own agents.
pub async fn refresh_everywhere(cx: Context<'_>, request: &Request) -> Result<Report> {
    let mut report = refresh(cx, request).await?;
    cx.site.tmux.detach().await;
    let request = Request { fallback: remembered_source(cx.site, cx.settings), ..request.clone() };
    for site in &cx.site.others() {
        if site.tmux.look(None).await.is_ok_and(|server| server.is_none()) {
            continue;
        }
        match refresh(Context { site, ..cx }, &request).await {
            Ok(other) => {
                report.tally.elsewhere.retain(|server| server.name != site.name());
                report.add(other);
            }
            Err(failure) => {
                cx.progress.warn(format!("the tmux server {}: {failure}", site.name()));
                report.is_incomplete = true;
            }
        }
        site.tmux.detach().await;
    }
    Ok(report)
}

/// Refreshes the idle agents, and comes back to each busy one. In between it holds up no other command.
pub async fn follow(cx: Context<'_>, mut request: Request) -> Result<Report> {
    let deadline = cx.options.tuning.wait.map(|wait| Instant::now() + wait.0);
    let tuning = cx.options.tuning.clone().without_waiting();
    let (options, mut done) =
        (Options { tuning, is_patient: true, ..cx.options.clone() }, Vec::new());
    let is_over =
        || cx.cancel.is_cancelled() || deadline.is_some_and(|deadline| Instant::now() > deadline);
    loop {
        let mut report = refresh(Context { options: &options, ..cx }, &request).await?;
        cx.site.tmux.detach().await;
        let waits = |row: &Row| row.why.skip.as_ref().is_some_and(|skip| skip.will_pass());
        let waiting: HashSet<_> =
            report.rows.iter().filter(|row| waits(row)).map(|row| row.name.clone()).collect();
        if waiting.is_empty() || !report.halts.is_empty() || report.failure.is_some() || is_over() {
            report.rows.extend(done);
            return Ok(report);
        }
        show(cx.site, &format!("{} waiting to restart", waiting.len())).await;
        let is_stuck =
            !done.is_empty() && report.rows.iter().all(|row| row.outcome == Outcome::Skipped);
        done.extend(report.rows.into_iter().filter(|row| !waits(row)));
        request.pick.only = Some(waiting);
        let mut pause = Duration::from_secs(if is_stuck { 10 } else { 1 });
        while cx.cancel.run_until_cancelled(sleep(pause)).await.is_some()
            && !is_over()
            && are_all_busy(cx, &request).await
        {
            pause = Duration::from_secs(1);
        }
    }
}

async fn are_all_busy(cx: Context<'_>, request: &Request) -> bool {
    let glance = Request {
        purpose: Purpose::Show,
        pick: request.pick.clone(),
        admission: Admission::Nobody,
        flag: FlagUse::Ignored,
        reading: Reading::Nothing,
        ..Request::default()
    };
    let Ok(fleet) = look(cx.site, cx.settings, &glance).await else { return false };
    fleet.picked().next().is_some() && fleet.picked().all(|it| !may_stop(it.work(), cx.options))
}

/// A watcher keeps the status line by itself.
async fn show(site: &Site, text: &str) {
    if site.holder(Role::Watch).is_none() {
        let _ = site.tmux.call(tmux::set_status(text)).await;
    }
}

/// Tells the end of a refresh to whoever is attached.
pub async fn tell(site: &Site, text: &str) {
    if site.holder(Role::Watch).is_none() {
        let _ = site.tmux.call(tmux::clear_status()).await;
    }
    announce(site, text).await;
}

/// Shows a message to whoever is attached.
pub async fn announce(site: &Site, text: &str) {
    let list =
        Command::new("list-clients").word("-F").word("#{?client_control_mode,,#{client_name}}");
    // tmux takes `%` for part of a time's format.
    let text = format!("loop: {}", withhold(text).replace('%', "%%"));
    let message = || Command::new("display-message").word("-d").word("10000");
    for client in site.tmux.call(list).await.unwrap_or_default().lines().filter(|it| !it.is_empty())
    {
        // tmux 3.2 cannot be told which client.
        if site.tmux.call(message().word("-c").arg(client).literal(&text)).await.is_err() {
            let _ = site.tmux.call(message().literal(&text)).await;
        }
    }
}
