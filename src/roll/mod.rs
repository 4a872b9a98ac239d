//! Carrying a plan out. Start, restart, rollback and recovery are all one kind of step.
//!
//! This folder decides whose turn it is, `step` does the work on one agent, and `tools` is what a
//! step is handed. Every step is a future on one thread. It waits until its agent may be stopped,
//! then for its group's canary, then for one of `--parallel` places and a core; is planned once more;
//! and runs. Cancellation, a halt and a lost connection are all looked at only before that point:
//! a step that has begun always runs to its end.

pub mod canary;
mod checks;
mod daemons;
mod keys;
mod queue;
pub mod step;
pub mod tools;

use std::collections::{HashMap, HashSet};

pub use self::tools::Context;
use self::{daemons::Daemons, queue::Queue, step::upkeep::upkeep, tools::Tools};
use crate::{
    env::{Environment, RESERVED},
    failure::{Failure, Result},
    harness::at_one_moment,
    model::{Goal, Outcome, Report, Row, Skip},
    observe::{Fleet, WayBack, remember},
    plan::{Step, wish},
    process::Process,
    secrecy::fingerprints,
    tmux::screens,
};

/// Plans for the picked agents, checks the server and the values, and acts unless it is a dry run.
/// `skipped` has a row for whatever was asked for and is no agent. The caller holds the lock.
pub async fn carry_out(cx: Context<'_>, fleet: &Fleet, mut skipped: Vec<Row>) -> Result<Report> {
    let Context { site, settings, options, progress, .. } = cx;
    let wishes: Vec<_> = fleet.sessions().filter_map(|it| Some((it, wish(it, options)?))).collect();
    if options.dry_run {
        let panes: Vec<_> = wishes.iter().filter_map(|(it, _)| it.pane.clone()).collect();
        screens::read(&site.tmux, &panes).await;
    }
    let mut steps = Vec::new();
    at_one_moment(|| {
        let twins = if wishes.is_empty() { HashMap::new() } else { fleet.twins() };
        for (observed, wish) in wishes {
            let wish =
                wish.and(twins.get(observed.name()).map_or(Ok(()), |pid| Err(Skip::InUse(*pid))));
            match wish.and_then(|()| {
                Step::new(observed, WayBack::read(settings, observed, None), options)
            }) {
                Ok(step) => steps.push(step),
                Err(skip) => skipped.push(observed.skipped(skip)),
            }
        }
    });
    // Windows are made in the order that they had.
    if options.goal == Goal::Start {
        steps
            .sort_by_key(|step| step.record.place.as_ref().map(|place| (place.window, place.pane)));
    }
    if let Some(row) = skipped
        .first()
        .filter(|row| row.is_named && options.goal == Goal::Start && steps.is_empty())
    {
        return Err(Failure::refusal(format!("{} cannot be started", row.name), row.why.detail()));
    }
    if let Some(facts) = fleet.facts.as_ref().filter(|_| !steps.is_empty()) {
        checks::server(cx, fleet, facts).await?;
    }
    if !steps.is_empty() && !options.dry_run {
        let plan: Vec<_> =
            steps.iter().map(|step| step.preview(options)).chain(skipped.clone()).collect();
        let declined = || Failure::refusal("the plan was declined", "nothing was touched");
        cx.unless_cancelled(async {
            progress.confirm(&plan).await.then_some(()).ok_or_else(declined)
        })
        .await?;
    }
    let rejections = cx.unless_cancelled(async { Ok(keys::try_new(cx, &mut steps).await) }).await?;
    let mut rejected = Vec::new();
    steps.retain(|step| {
        let skip = rejections.skip_for(step);
        let is_accepted = skip.is_none();
        rejected.extend(skip.map(|skip| (step.observed, skip)));
        is_accepted
    });
    if let Some((_, Skip::KeyRejected(names))) = rejected.first().filter(|_| steps.is_empty()) {
        let cause = format!("the provider rejects the new {names}, so nothing was stopped");
        return Err(Failure::refusal(cause, "correct it in the source"));
    }
    skipped.extend(rejected.into_iter().map(|(observed, skip)| observed.skipped(skip)));
    cx.unless_cancelled(checks::verify(cx, &steps)).await?;
    for sleeper in Vec::from_iter(
        steps.extract_if(.., |step| options.goal == Goal::Switch && step.observed.is_asleep()),
    ) {
        let (observed, mut record) = (sleeper.observed, sleeper.observed.session.record.clone());
        remember::switch(&mut record, observed);
        if !options.dry_run {
            site.state.save(&record).await?;
        }
        skipped.push(observed.row(Outcome::Asleep));
    }
    let daemons = Daemons::plan(cx, fleet, &steps).await;
    let names =
        steps.iter().map(|step| step.observed.name()).chain(skipped.iter().map(|row| &*row.name));
    progress.expect(&names.collect::<Vec<_>>());
    skipped.iter().for_each(|row| progress.row(row));
    let mut report = Report { rows: skipped, ..declared(fleet) };
    if options.dry_run {
        for step in steps {
            let mut row = step.preview(options);
            row.why.notes.extend(step.launch.typed_right().into_iter().chain(step.notes));
            progress.row(&row);
            report.rows.push(row);
        }
    } else {
        let rolled: HashSet<_> = steps.iter().map(|step| step.observed.name()).collect();
        // A wake may run beside a roll, whose records are not its business.
        if options.goal != Goal::Wake {
            upkeep(cx, fleet, |it| {
                (rolled.contains(it.name()) && !it.is_new())
                    || (it.is_asleep() && options.goal == Goal::Switch)
            })
            .await?;
        }
        if options.tuning.refresh_daemons() && options.goal != Goal::Switch {
            daemons::refresh_dormant(cx, fleet).await;
        }
        if !steps.is_empty() {
            if matches!(options.goal, Goal::Restart | Goal::Cure(_)) {
                site.let_sleepers_wake();
            }
            site.state.claim()?;
            let mut tools = Tools::new(cx, fleet)?;
            if fleet.facts.is_none() {
                tools.server =
                    Process::find(site.tmux.start(&server_environment(cx, &steps)).await?);
            }
            Queue::new(&tools, daemons, &steps).run(steps, &mut report).await;
        }
    }
    let order: HashMap<_, _> = fleet.sessions().map(|it| it.name()).zip(0..).collect();
    report.rows.sort_by_key(|row| order.get(&*row.name).copied().unwrap_or(usize::MAX));
    Ok(report)
}

/// A report that says what the picked agents' sources declare, or with no such agent what any does.
fn declared(fleet: &Fleet) -> Report {
    let mut report = Report { rule: fleet.rule, ..Report::default() };
    for expected in fleet.picked().map(|it| &it.expected).filter(|it| it.source().is_some()) {
        report.fingerprints.extend(expected.fingerprints());
        report.removed.extend(expected.absent.iter().cloned());
    }
    if report.fingerprints.is_empty()
        && fleet.sessions().all(|it| it.session.passthrough().is_none())
    {
        let read = fleet.sources().iter().filter_map(|(_, result)| result.as_ref().ok());
        report.fingerprints.extend(read.flat_map(|declared| fingerprints(&declared.values)));
    }
    report
}

/// A server hands its environment to every pane for ever, so it is given no value.
fn server_environment(cx: Context, steps: &[Step]) -> Environment {
    let mut env = cx.settings.caller.env.clone();
    let declared = steps.iter().flat_map(|step| step.observed.expected.names_to_record());
    let names = declared.chain(RESERVED.map(String::from));
    names.filter(|name| name != "PATH" && name != "HOME").for_each(|name| env.remove(name));
    env
}
