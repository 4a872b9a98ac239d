//! `restart`: from a selection to a report.

use std::collections::{BTreeSet, HashSet};

use tokio_util::sync::CancellationToken;

use super::{
    Fleet, Observer,
    plan::{Options, Skip},
    preflight::remember,
    report::{Outcome, Report, Row},
    roll::{Daemons, Setting, Task, checks::unless_cancelled, seat::Seat},
    select::{Reason, Selected, Selection},
    sources::{Sources, no_source},
    status::Drift,
    survey::{Place, Seen, Survey},
    tmux::Tmux,
    wanted::Wanted,
};
use crate::{
    failure::{Failure, Result},
    store::record::Record,
};

/// What is to be done, before anything is.
#[derive(Default)]
struct Plan<'a> {
    tasks: Vec<Task<'a>>,
    skipped: Vec<Row>,
    /// Sessions whose interrupted roll needs no more than clearing up.
    finished: Vec<&'a Seen>,
}

impl Fleet {
    pub async fn restart(
        &self,
        selection: &Selection,
        options: &Options,
        observer: &dyn Observer,
        cancel: &CancellationToken,
    ) -> Result<Report> {
        let _lock = if options.dry_run { None } else { Some(self.lock().await?) };
        let survey = self.settled_survey().await?;
        survey.warnings.iter().for_each(|warning| observer.warn(warning.clone()));
        let setting = Setting { fleet: self, survey: &survey, options, observer, cancel };
        let selected = selection.apply(&survey)?;
        let sources = unless_cancelled(cancel, self.read_sources(&survey, &selected)).await?;
        sources.warnings().into_iter().for_each(|warning| observer.warn(warning));
        setting.restart(selected, selection.is_by_drift(), &sources, None).await
    }

    async fn read_sources(&self, survey: &Survey, selected: &Selected<'_>) -> Result<Sources> {
        let live = || {
            selected.sessions.iter().filter(|(seen, _)| {
                seen.running().is_some()
                    || (seen.pane().is_some() && seen.session.record.intent.is_some())
            })
        };
        self.check_override(live().map(|(seen, _)| &seen.session))?;
        if let Some((seen, _)) = live().find(|(seen, reason)| {
            *reason == Reason::Named && self.source_of(&seen.session).is_none()
        }) {
            return Err(Failure::refusal(
                format!("no source of values is configured for {}", seen.name()),
                no_source().cure,
            ));
        }
        let mut needed: Vec<_> =
            live().filter_map(|(seen, _)| self.source_of(&seen.session)).collect();
        if needed.is_empty() {
            needed.extend(self.given_source.as_ref().or(self.default_source()));
        }
        if needed.is_empty()
            && survey.sessions.iter().all(|seen| seen.session.own_source.is_none())
            && survey.unrecorded(self).is_empty()
        {
            return Err(no_source());
        }
        // The others are read only for the closing count, which is not worth a password prompt.
        let others: BTreeSet<_> =
            survey.sessions.iter().filter_map(|seen| seen.session.own_source.as_ref()).collect();
        let mut sources = Sources::default();
        sources
            .read(
                needed
                    .iter()
                    .copied()
                    .chain(others.into_iter().filter(|source| !source.is_on_demand())),
            )
            .await;
        needed.iter().try_for_each(|source| sources.require(source))?;
        Ok(sources)
    }
}

impl<'a> Setting<'a> {
    /// `tmux` is the watcher's connection; without one, this makes its own.
    pub(super) async fn restart(
        self,
        selected: Selected<'a>,
        by_drift: bool,
        sources: &Sources,
        tmux: Option<&Tmux>,
    ) -> Result<Report> {
        let Self { fleet, survey, options, observer, .. } = self;
        let mut report = Report { must_finish: by_drift, ..Report::default() };
        let Plan { tasks, skipped, finished } = self.plan(selected, sources, &mut report)?;
        let facts = survey.facts.as_ref().filter(|_| !tasks.is_empty() || !finished.is_empty());
        if let Some(facts) = facts {
            self.check_server(facts, tmux.is_some())?;
        }
        unless_cancelled(self.cancel, self.verify(&tasks)).await?;
        let daemons = Daemons::plan(&tasks, self);
        self.announce(&tasks, &skipped);
        report.rows = skipped;
        if !options.dry_run {
            let rolled: HashSet<_> = tasks.iter().map(|task| task.seen.name()).collect();
            let others = survey.sessions.iter().filter(|seen| {
                !rolled.contains(seen.name()) && seen.session.record.intent.is_none()
            });
            for record in others.filter_map(|seen| remember::moved_on(fleet, survey, seen, sources))
            {
                fleet.state.save(&record).await?;
            }
        }
        if options.dry_run {
            report.rows.extend(
                tasks.iter().map(|task| preview(task, options)).inspect(|row| observer.row(row)),
            );
        } else if let Some(facts) = facts {
            fleet.state.claim()?;
            let work = async |tmux: &Tmux| {
                for seen in &finished {
                    self.clear_up(seen, sources, tmux).await?;
                }
                self.roll(tasks, tmux, survey.server, &daemons, &mut report).await
            };
            match tmux {
                Some(tmux) => work(tmux).await?,
                None => fleet.connected(facts, work).await??,
            }
        }
        if report.fingerprints.is_empty()
            && !survey.sessions.iter().any(|seen| seen.session.passthrough().is_some())
        {
            let declared = sources.iter().filter_map(|(_, result)| result.as_ref().ok());
            report
                .fingerprints
                .extend(declared.flat_map(|declared| declared.values.fingerprints()));
        }
        self.conclude(&mut report, sources);
        Ok(report)
    }

    fn plan(
        &self,
        selected: Selected<'a>,
        sources: &Sources,
        report: &mut Report,
    ) -> Result<Plan<'a>> {
        let mut plan = Plan {
            skipped: selected.unregistered.iter().map(|name| Row::unknown(name)).collect(),
            ..Plan::default()
        };
        for pane in self.survey.unrecorded(self.fleet).iter().filter(|_| selected.is_whole) {
            let row = Row {
                pane: Some(pane.id),
                tmux_target: pane.session().into(),
                ..Row::unknown(&pane.tag)
            };
            plan.skipped.push(row.skipped(Skip::NoRecord(self.fleet.state.sessions())));
            report.unchecked += 1;
        }
        for (seen, reason) in selected.sessions {
            let (record, held) =
                (&seen.session.record, seen.running().and_then(|running| running.env.as_ref()));
            let mut wanted = sources.wanted(self.fleet, &seen.session, held);
            if let Some(wanted) = &mut wanted {
                self.add_unset(wanted)?;
                report.fingerprints.extend(wanted.values.fingerprints());
                report.removed.extend(wanted.absent.iter().cloned());
            }
            let drift = seen
                .running()
                .zip(wanted.as_ref())
                .and_then(|(running, wanted)| Drift::of(running, wanted))
                .unwrap_or_default();
            // The process that a killed roll sent TERM may be about to die, however fresh it is.
            let is_in_doubt = record.intent.as_ref().is_some_and(|intent| match seen.running() {
                Some(running) => intent.stopping.contains(&running.job.root.process),
                None => {
                    seen.pane().is_some()
                        && (intent.failed || intent.source.is_some() || !intent.stopping.is_empty())
                }
            });
            let is_disputed = matches!(seen.place, Place::Disputed(_));
            let is_wanted = match reason {
                Reason::Named | Reason::All => true,
                Reason::IfStale => is_in_doubt || is_disputed || !drift.names().is_empty(),
                Reason::Unfinished => is_in_doubt || !drift.own.is_empty(),
            };
            let task = || {
                if seen.running().is_none() && !is_in_doubt {
                    return Err(seen.why_not_running());
                }
                let is_futile = reason == Reason::IfStale
                    && drift.own.is_empty()
                    && !is_in_doubt
                    && !self.options.refresh_daemons;
                if let Some((pid, _)) = drift.daemon.as_ref().filter(|_| is_futile) {
                    return Err(Skip::OnlyDaemon(*pid));
                }
                self.task(
                    seen,
                    wanted.ok_or(Skip::NoSource)?,
                    Seat::of(seen, self.survey)?,
                    drift.names(),
                )
            };
            match is_wanted.then(task) {
                Some(Ok(task)) => {
                    plan.tasks.push(task);
                    continue;
                }
                Some(Err(skip)) => plan.skipped.push(
                    Row { stale: drift.names(), ..Row::of(seen, Outcome::Skipped) }.skipped(skip),
                ),
                None => {}
            }
            if record.intent.is_some() && !is_in_doubt && !is_disputed {
                plan.finished.push(seen);
            }
        }
        Ok(plan)
    }

    fn add_unset(&self, wanted: &mut Wanted) -> Result<()> {
        if let Some(name) = self.options.unset.iter().find(|name| wanted.values.get(name).is_some())
        {
            return Err(Failure::refusal(
                format!("--unset {name} names a variable that the source declares"),
                "delete it from the source instead",
            ));
        }
        wanted.absent.extend(self.options.unset.iter().cloned());
        Ok(())
    }

    /// Ends an interrupted roll whose session is running again, or whose pane has been closed.
    async fn clear_up(&self, seen: &Seen, sources: &Sources, tmux: &Tmux) -> Result<()> {
        let stored = &seen.session.record;
        if let Some(pane) = seen.pane() {
            tmux.undo(pane.id, stored.intent.as_ref()).await?;
        }
        let current = remember::moved_on(self.fleet, self.survey, seen, sources);
        self.fleet
            .state
            .save(&current.unwrap_or_else(|| Record { intent: None, ..stored.clone() }))
            .await
    }
}

fn preview(task: &Task, options: &Options) -> Row {
    let mut row = task.row(Outcome::WouldRestart);
    if !task.stale.is_empty() {
        row.note(format!("changes {}", task.stale.join(", ")));
    }
    if task.step.mid_turn {
        row.note(if options.now {
            "it is busy, and would be interrupted"
        } else {
            "it is busy, and would finish its turn first"
        });
    }
    task.step.all_notes().iter().for_each(|note| row.note(note));
    row
}
