//! `watch --auto`: each session is tried once for each version of its source, so it never flaps.

use std::{collections::HashSet, time::Duration};

use futures_util::{FutureExt, future::LocalBoxFuture};

use super::{
    TICK, Watch,
    upgrades::Upgrades,
    versions::{Version, Versions},
};
use crate::{
    commands::restart::roll_chosen,
    env::Source,
    failure::Result,
    model::{Outcome, Report, Row, Skip},
    observe::{Observation, Observed, Sources, observe_settled, work},
    plan::{Behind, Choice, Why, may_stop_unasked},
    roll::canary,
    store::{events::Event, locks::Role},
    tmux::screens,
};

/// For how long after it has settled a command's answer may still be rolled out.
const ANSWER_LIFE: Duration = Duration::from_secs(5);

/// Sessions of one source, to be rolled onto the values that it settled on.
pub struct Batch {
    source: Option<Source>,
    sources: Sources,
    names: HashSet<String>,
}

pub type Rolling<'a> = LocalBoxFuture<'a, (Batch, Result<Report>)>;

/// A roll of the idle, stale and untried sessions of one settled source, if there are any; and how
/// soon to look again.
pub async fn consider<'a>(
    watch: &'a Watch<'_>,
    versions: &mut Versions,
    upgrades: &mut Upgrades,
    now: &Observation,
) -> (Option<Rolling<'a>>, Option<Duration>) {
    let settle = watch.options.settle;
    let wants_values = |observed: &Observed| {
        let version = observed.session.source.as_ref().and_then(|source| versions.get(source));
        (observed.is_stale() || observed.session.record.is_interrupted())
            && version.is_some_and(|version| version.may_try(observed.name()))
    };
    for observed in now.sessions.iter().filter(|observed| wants_values(observed)) {
        observed.read_changes(watch.cx.settings, &now.table);
    }
    upgrades.refresh(now);
    let due: Vec<_> = (now.sessions.iter())
        .filter_map(|observed| {
            let source = observed.session.source.as_ref();
            let version = source.and_then(|source| versions.get(source));
            // An upgrade hands over the source's values too, so it waits for ones that work.
            let wants_upgrade = watch.cx.options.outdated
                && upgrades.is_untried(observed)
                && version.is_none_or(|version| {
                    version.is_usable() && !(version.halted && observed.is_stale())
                });
            let is_settled = version.is_none_or(|version| version.is_settled(settle))
                && upgrades.is_settled(observed, settle);
            ((wants_values(observed) || wants_upgrade) && !upgrades.is_halted(observed))
                .then_some((observed, source, is_settled))
        })
        .collect();
    let pause = due
        .iter()
        .map(|(.., is_settled)| if *is_settled { Duration::from_secs(1) } else { TICK })
        .min();
    let mut ready = due;
    ready.retain(|(observed, _, is_settled)| *is_settled && is_idle(now, observed));
    // Screens cost more, so they are read only where all else says idle.
    let panes: Vec<_> =
        ready.iter().filter_map(|(observed, ..)| observed.pane().cloned()).collect();
    screens::read(&watch.cx.site.tmux, &panes).await;
    ready.retain(|(observed, ..)| is_idle(now, observed));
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
        let names = own.map(|(observed, ..)| observed.name().to_owned()).collect();
        let batch = Batch { source: source.cloned(), sources: versions.sources(), names };
        Some(
            async move {
                let report = roll(watch, &batch).await;
                watch.cx.site.tmux.let_go().await;
                drop(lock);
                (batch, report)
            }
            .boxed_local(),
        )
    });
    (rolling, pause)
}

async fn roll(watch: &Watch<'_>, batch: &Batch) -> Result<Report> {
    // Observed again, now that nobody else can be rolling.
    let mut now = observe_settled(watch.cx.site, watch.cx.settings).await?;
    watch.apply_flags(&mut now);
    let choice = Choice::of(
        batch.names.clone(),
        Why::If(Behind { stale: true, outdated: watch.cx.options.outdated }),
    );
    roll_chosen(watch.cx, &mut now, &choice, &batch.sources, Vec::new()).await
}

pub fn learn(
    watch: &Watch,
    versions: &mut Versions,
    upgrades: &mut Upgrades,
    Batch { source, sources, mut names }: Batch,
    report: Result<Report>,
) {
    let mut version = source.as_ref().and_then(|source| versions.still_at(source, &sources));
    let broken_programs =
        report.as_ref().map(|report| report.broken_programs.clone()).unwrap_or_default();
    let log_halt = |why: &String| watch.cx.site.events.log(Event::Halted { error: why }, None);
    let halt = match report {
        Ok(report) => {
            for row in report.rows.iter().filter(|row| {
                matches!(
                    row.why.skip,
                    Some(Skip::Busy(_) | Skip::TextArriving | Skip::HalfInstalled)
                )
            }) {
                names.remove(&row.name);
            }
            // Agents turn idle one by one, so two in a row are seldom in one roll.
            let second = version.as_mut().and_then(|version| second_broken(version, &report.rows));
            let failure = report.failure.map(|failure| failure.cause);
            report.halts.into_iter().next().or(failure).or_else(|| second.inspect(log_halt))
        }
        Err(failure) => Some(failure.cause).inspect(log_halt),
    };
    upgrades.learn(names.iter(), &broken_programs);
    // The values are not to blame for a program, and are tried again once that has changed.
    if let Some(version) = version.filter(|_| broken_programs.is_empty()) {
        version.tried.extend(names);
        version.halted = halt.is_some();
    }
    if let Some(why) = halt {
        let what = source
            .filter(|_| broken_programs.is_empty())
            .map_or("the program".into(), |source| source.to_string());
        watch
            .cx
            .progress
            .warn(format!("roll halted: {why}; the next is tried when {what} changes"));
    }
}

/// Gives the reason to halt, if a roll's first session stayed down as the last one before it did.
fn second_broken(version: &mut Version, rows: &[Row]) -> Option<String> {
    let is_broken = |row: &&Row| row.outcome == Outcome::Failed && !row.rolled_back;
    let mut tried = rows.iter().filter(|row| row.outcome != Outcome::Skipped);
    let second = tried.clone().next().filter(|row| version.last_was_broken && is_broken(row));
    version.last_was_broken = is_broken(&tried.next_back()?);
    second.map(|row| canary::second_in_a_row(&row.name))
}

fn is_idle(now: &Observation, observed: &Observed) -> bool {
    observed.running().is_none_or(|running| {
        let quiet = jiff::Timestamp::now().as_second().abs_diff(running.pane.activity);
        may_stop_unasked(work(now, observed, None), quiet)
    })
}
