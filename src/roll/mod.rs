//! Carrying a plan out. Start, restart, rollback and recovery are all one kind of step.
//!
//! Every step is a future on one thread. It waits until its agent may be stopped, then for its
//! group's canary, then for one of `--parallel` places and a core; is planned once more; and becomes
//! a [`Run`](run::Run). Cancellation, a halt and a lost connection are all looked at only before
//! that point: a step that has begun always runs to its end.

pub mod canary;
mod checks;
mod context;
mod daemons;
mod enrol;
mod key_question;
mod keyboards;
mod launch;
pub mod launcher;
mod lookout;
mod mark;
pub mod own_program;
mod pace;
mod probe;
mod queue;
mod run;
mod scope;
mod shell;
pub mod stop;
pub mod typing;
pub mod unattended;
mod verdict;

use std::collections::HashMap;

pub use self::{
    context::Context,
    enrol::{enrol, release},
};
use self::{daemons::Daemons, queue::Roll};
use crate::{
    env::{Environment, RESERVED},
    failure::Result,
    model::{Note, Options, Outcome, Report, Row},
    observe::{Observation, Observed, remember, work},
    plan::{Plan, Step, may_stop},
    process::Process,
    store::record::Record,
    tmux::{panes::TAG, screens, set_pane_option},
};

/// Checks the server and the values, and runs the plan unless it is a dry run.
pub async fn carry_out(cx: Context<'_>, now: &Observation, plan: Plan<'_>) -> Result<Report> {
    let Plan { steps, skipped, adopted, finished } = plan;
    let has_work =
        !steps.is_empty() || (now.facts.is_some() && !(adopted.is_empty() && finished.is_empty()));
    if let Some(facts) = now.facts.as_ref().filter(|_| has_work) {
        checks::server(cx, now, facts).await?;
    }
    cx.unless_cancelled(checks::keys(cx, &steps)).await?;
    cx.unless_cancelled(checks::verify(cx, &steps)).await?;
    let daemons = Daemons::plan(cx, now, &steps);
    let names =
        steps.iter().map(|step| step.observed.name()).chain(skipped.iter().map(|row| &*row.name));
    cx.progress.expect(&names.collect::<Vec<_>>());
    skipped.iter().for_each(|row| cx.progress.row(row));
    let mut report = Report { rows: skipped, ..Report::default() };
    if cx.options.dry_run {
        let panes: Vec<_> = steps.iter().filter_map(|step| step.pane.clone()).collect();
        screens::read(&cx.site.tmux, &panes).await;
        report.rows.extend(
            steps
                .into_iter()
                .map(|step| preview(now, step, cx.options))
                .inspect(|row| cx.progress.row(row)),
        );
    } else if has_work {
        cx.site.state.claim()?;
        let server = match now.facts {
            Some(_) => now.server,
            None => Process::find(cx.site.tmux.start(&server_environment(cx, &steps)).await?),
        };
        enrol(cx, &adopted).await?;
        prepare(cx, now, &steps, &finished).await?;
        Roll::new(cx, now, server, daemons)?.run(steps, &mut report).await;
    }
    let order: HashMap<_, _> = now.sessions.iter().map(Observed::name).zip(0..).collect();
    report.rows.sort_by_key(|row| order.get(&*row.name).copied().unwrap_or(usize::MAX));
    Ok(report)
}

/// Clears up after earlier rolls.
async fn prepare(
    cx: Context<'_>,
    now: &Observation,
    steps: &[Step<'_>],
    finished: &[&Observed],
) -> Result<()> {
    let tmux = &cx.site.tmux;
    for observed in finished {
        cx.progress.warn_all(observed.loss_in_killed_roll().as_slice());
        if let Some(pane) = observed.pane() {
            tmux.undo(pane.id, observed.session.intent()).await?;
        }
        let stored = || Record { intent: None, ..observed.session.record.clone() };
        cx.site
            .state
            .save(&remember::moved_on(cx.settings, now, observed).unwrap_or_else(stored))
            .await?;
    }
    // A session that moves to a pane of its own gives up the one that it was adopted in.
    for step in steps {
        if let Some(pane) = step.pane.as_ref().filter(|pane| step.seat.pane() != Some(pane.id)) {
            tmux.undo(pane.id, step.observed.session.intent()).await?;
            tmux.run(set_pane_option(pane.id, TAG, None)).await?;
        }
    }
    Ok(())
}

/// A server hands its environment to every pane for ever, so it is given no value.
fn server_environment(cx: Context, steps: &[Step]) -> Environment {
    let mut env = cx.settings.caller.env.clone();
    let declared = steps.iter().flat_map(|step| step.observed.expected.names_to_record());
    let names = declared.chain(RESERVED.map(String::from));
    names.filter(|name| name != "PATH" && name != "HOME").for_each(|name| env.remove(name));
    env
}

fn preview(now: &Observation, mut step: Step, options: &Options) -> Row {
    step.work = step.work.map(|_| work(now, step.observed, None));
    let mut row = Row { pane: step.seat.pane(), ..step.observed.row(Outcome::WouldRestart) };
    let changes: Vec<_> = row
        .stale
        .iter()
        .cloned()
        .chain(step.observed.outdated_by().iter().map(ToString::to_string))
        .collect();
    let changes = (!changes.is_empty()).then_some(Note::Changes(changes));
    let busy = match step.work.filter(|work| !may_stop(*work, options)) {
        Some(work) => [Some(Note::WouldWait(work.activity())), None],
        None => [step.mid_turn.then_some(Note::WouldInterrupt), step.losses()],
    };
    row.why
        .notes
        .extend([changes].into_iter().chain(busy).chain([step.launch.typed_right()]).flatten());
    row.why.notes.extend(step.notes.iter().cloned());
    row
}
