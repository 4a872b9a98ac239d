//! `watch --auto`: each session is tried once for each version of its source, so it never flaps.

use std::{collections::HashMap, time::Duration};

use futures_util::{FutureExt, future::LocalBoxFuture};

use super::{
    attempts::{Attempts, pid},
    post::{TICK, Watch},
    versions::{Edition, Versions},
};
use crate::{
    env::Source,
    failure::Result,
    model::{Filter, Outcome, Pick, Report, Row, Skip},
    observe::{Fleet, Observed, Sources},
    plan::may_stop_unasked,
    process::seconds_from,
    roll::{Context, canary, carry_out},
    site::Held,
    store::{Event, Role},
    tmux::screens,
};

/// For how long after it has settled a command's answer may still be rolled out.
const ANSWER_LIFE: Duration = Duration::from_secs(5);

/// Sessions of one source, to be rolled onto the values that it settled on.
pub struct Batch {
    source: Option<Source>,
    sources: Sources,
    /// Each with its process.
    names: HashMap<String, Option<i32>>,
}

pub type Rolling<'a> = LocalBoxFuture<'a, Option<(Batch, Result<Report>)>>;

/// A roll of the idle, stale and untried sessions of one settled source, if there are any; and how
/// soon to look again.
pub async fn consider<'a>(
    watch: &'a Watch<'_>,
    versions: &mut Versions,
    attempts: &mut Attempts,
    now: &Fleet,
) -> (Option<Rolling<'a>>, Option<Duration>) {
    let settle = watch.options.settle;
    attempts.refresh(now);
    let due: Vec<_> = (now.sessions())
        .filter_map(|observed| {
            let source = observed.session.source.as_ref();
            let version = source.and_then(|source| versions.get(source));
            let wants_values = attempts.is_untried(observed, Filter::STALE)
                && version.is_some_and(|version| version.is_usable() && !version.halted);
            // An upgrade hands over the source's values too, so it waits for ones that work.
            let wants_upgrade = watch.cx.options.counted().outdated
                && attempts.is_untried(observed, Filter::OUTDATED)
                && version.is_none_or(|version| {
                    version.is_usable() && !(version.halted && observed.behind.is_stale())
                });
            let is_settled = version.is_none_or(|version| version.is_settled(settle))
                && attempts.is_settled(observed, settle);
            ((wants_values || wants_upgrade) && !attempts.is_halted(observed))
                .then_some((observed, source, is_settled))
        })
        .collect();
    let pause = due
        .iter()
        .map(|(.., is_settled)| if *is_settled { Duration::from_secs(1) } else { TICK })
        .min();
    let mut ready = due;
    ready.retain(|(observed, _, is_settled)| *is_settled && is_idle(observed));
    // Screens cost more, so they are read only where all else says idle.
    let panes: Vec<_> =
        ready.iter().filter_map(|(observed, ..)| observed.pane().cloned()).collect();
    screens::read(&watch.cx.site.tmux, &panes).await;
    ready.retain(|(observed, ..)| is_idle(observed));
    let rolling = ready.first().and_then(|&(_, source, _)| {
        let lock = watch.cx.site.try_lock(Role::Roll).ok()??;
        if source.is_some_and(|source| versions.renew_if_older_than(source, settle + ANSWER_LIFE)) {
            return None;
        }
        // After one that did not come back, the next decides whether the program itself is broken.
        let most = if source
            .and_then(|source| versions.get(source))
            .is_some_and(|version| version.last_was_broken)
        {
            1
        } else {
            usize::MAX
        };
        let own = ready.iter().filter(|(_, own, _)| *own == source).take(most);
        let names = own.map(|(observed, ..)| (observed.name().to_owned(), pid(observed))).collect();
        let batch = Batch { source: source.cloned(), sources: versions.sources(), names };
        Some(roll(watch, lock, batch).boxed_local())
    });
    (rolling, pause)
}

async fn roll(watch: &Watch<'_>, lock: Held<'_>, batch: Batch) -> Option<(Batch, Result<Report>)> {
    let pick = Pick { only: Some(batch.names.keys().cloned().collect()), ..Pick::default() };
    // Another command may have restarted one before the lock was taken, on values newer than these.
    let is_as_seen = |it: &Observed| batch.names.get(it.name()) == Some(&pid(it));
    let restart = async |cx: Context<'_>, fleet: &Fleet| {
        if !fleet.picked().all(is_as_seen) {
            return Ok(None);
        }
        carry_out(cx, fleet, Vec::new()).await.map(Some)
    };
    let report = watch.act(lock, pick, batch.sources.clone(), restart).await.transpose()?;
    Some((batch, report))
}

pub fn learn(
    watch: &Watch,
    versions: &mut Versions,
    attempts: &mut Attempts,
    Batch { source, sources, mut names }: Batch,
    report: Result<Report>,
) {
    let mut version = source.as_ref().and_then(|source| versions.still_at(source, &sources));
    let broken_programs =
        report.as_ref().map(|report| report.broken_programs.clone()).unwrap_or_default();
    let log_halt = |why: &String| watch.cx.site.events.log(Event::Halted { error: why }, None);
    let halt = match &report {
        Ok(report) => {
            for row in
                report.rows.iter().filter(|row| row.why.skip.as_ref().is_some_and(Skip::will_pass))
            {
                names.remove(&row.name);
            }
            // Agents turn idle one by one, so two in a row are seldom in one roll.
            let second = version.as_mut().and_then(|version| second_broken(version, &report.rows));
            let failure = report.failure.clone().map(|failure| failure.cause);
            report.halts.first().cloned().or(failure).or_else(|| second.inspect(log_halt))
        }
        Err(failure) => Some(failure.cause.clone()).inspect(log_halt),
    };
    attempts.learn(&names, &report.map(|report| report.rows).unwrap_or_default(), &broken_programs);
    if let Some(version) = version.filter(|_| broken_programs.is_empty()) {
        version.halted = halt.is_some();
    }
    if let Some(why) = halt {
        let what = source
            .filter(|_| broken_programs.is_empty())
            .map_or("the program".into(), |source| source.to_string());
        watch
            .cx
            .progress
            .warn(format!("restarts halted: {why}; the next is tried when {what} changes"));
    }
}

/// Gives the reason to halt, if a roll's first session stayed down as the last one before it did.
fn second_broken(version: &mut Edition, rows: &[Row]) -> Option<String> {
    let is_broken = |row: &&Row| row.outcome == Outcome::Failed && !row.rolled_back;
    let mut tried = rows.iter().filter(|row| row.outcome != Outcome::Skipped);
    let second = tried.clone().next().filter(|row| version.last_was_broken && is_broken(row));
    version.last_was_broken = is_broken(&tried.next_back()?);
    second.map(|row| canary::second_in_a_row(&row.name))
}

fn is_idle(observed: &Observed) -> bool {
    observed
        .running()
        .and(observed.pane())
        .is_none_or(|pane| may_stop_unasked(observed.work(), seconds_from(pane.activity)))
}
