//! Carrying a plan out. Start, restart, rollback and recovery are all one kind of step.
//!
//! This folder decides whose turn it is, `step` does the work on one agent, and `tools` is what a
//! step is handed. Every step is a future on one thread. It waits until its agent may be stopped,
//! then for its group's canary, then for one of `--parallel` places and a core; is planned once more;
//! and runs. Cancellation, a halt and a lost connection are all looked at only before that point:
//! a step that has begun always runs to its end.

mod agenda;
pub mod canary;
mod checks;
mod daemons;
mod keys;
mod queue;
pub mod step;
pub mod tools;

use std::collections::{HashMap, HashSet};

pub use self::tools::Context;
use self::{
    agenda::Agenda,
    daemons::Daemons,
    queue::Queue,
    step::upkeep::{switch_sleeper, upkeep},
    tools::Tools,
};
use crate::{
    env::{Environment, RESERVED},
    failure::Result,
    model::{Goal, Report, Row},
    observe::{Fleet, Observed},
    plan::Step,
    process::Process,
    secrecy::fingerprints,
};

/// Plans for the picked agents, checks the server and the values, and acts unless it is a dry run.
/// `strangers` has a row for whatever was asked for and is no agent. The caller holds the lock.
pub async fn carry_out(cx: Context<'_>, fleet: &Fleet, strangers: Vec<Row>) -> Result<Report> {
    let Context { options, progress, .. } = cx;
    let mut agenda = Agenda::of(cx, fleet, strangers).await?;
    cx.unless_cancelled(agenda.vet(cx, fleet)).await?;
    let stays_asleep = |step: &mut Step| options.goal == Goal::Switch && step.observed.is_asleep();
    for sleeper in agenda.steps.extract_if(.., stays_asleep) {
        agenda.rows.push(switch_sleeper(cx, sleeper.observed).await?);
    }
    let daemons = Daemons::plan(cx, fleet, &agenda.steps).await;
    progress.expect(&agenda.names());
    agenda.rows.iter().for_each(|row| progress.row(row));
    let mut report = Report { rows: agenda.rows, ..declared(fleet) };
    if options.dry_run {
        for step in agenda.steps {
            let mut row = step.preview(options);
            row.why.notes.extend(step.launch.typed_right().into_iter().chain(step.notes));
            progress.row(&row);
            report.rows.push(row);
        }
    } else {
        see_to_others(cx, fleet, &agenda.steps).await?;
        run(cx, fleet, agenda.steps, daemons, &mut report).await?;
    }
    let order: HashMap<_, _> = fleet.sessions().map(|it| it.name()).zip(0..).collect();
    report.rows.sort_by_key(|row| order.get(&*row.name).copied().unwrap_or(usize::MAX));
    Ok(report)
}

/// The records and the daemons that no step will come to.
async fn see_to_others(cx: Context<'_>, fleet: &Fleet, steps: &[Step<'_>]) -> Result<()> {
    let rolled: HashSet<_> = steps.iter().map(|step| step.observed.name()).collect();
    let is_rolled = |it: &Observed| rolled.contains(it.name()) && !it.is_new();
    match cx.options.goal {
        // It may run beside a roll, whose records are not its business.
        Goal::Wake => {}
        // The sleepers' records are newer than the fleet by now, and no daemon has their values.
        Goal::Switch => return upkeep(cx, fleet, |it| is_rolled(it) || it.is_asleep()).await,
        _ => upkeep(cx, fleet, is_rolled).await?,
    }
    if cx.options.tuning.refresh_daemons() {
        daemons::refresh_dormant(cx, fleet).await;
    }
    Ok(())
}

async fn run<'a>(
    cx: Context<'a>,
    fleet: &'a Fleet,
    steps: Vec<Step<'a>>,
    daemons: Daemons,
    report: &mut Report,
) -> Result<()> {
    if steps.is_empty() {
        return Ok(());
    }
    if matches!(cx.options.goal, Goal::Restart | Goal::Cure(_)) {
        cx.site.let_sleepers_wake();
    }
    cx.site.state.claim()?;
    let mut tools = Tools::new(cx, fleet)?;
    if fleet.facts.is_none() {
        tools.server = Process::find(cx.site.tmux.start(&server_environment(cx, &steps)).await?);
    }
    Queue::new(&tools, daemons, &steps).run(steps, report).await;
    Ok(())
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
