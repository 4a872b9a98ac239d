//! `watch --auto`: each session is tried once for each version of its source, so it never flaps.

use std::{collections::HashSet, time::Duration};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

use super::{TICK, Watcher, versions::Version};
use crate::{
    env::Source,
    failure::Result,
    fleet::{
        Fleet, Observer,
        plan::{Options, Skip},
        report::{Outcome, Report, Row},
        roll::{Setting, canary},
        select::{Selection, Selector},
        sources::Sources,
        status::{Environments, Verdict},
        survey::{Seen, Survey},
        tmux::Tmux,
    },
    harness::Activity,
    store::{
        events::Event,
        locks::{Lock, Role},
    },
};

/// How long a window must be still for an agent with no busy signal to count as idle.
const QUIET_SECONDS: i64 = 5;
/// For how long after it has settled a command's answer may still be rolled out.
const ANSWER_LIFE: Duration = Duration::from_secs(5);

/// Sessions of one source, to be rolled onto the values that it settled on.
pub struct Batch {
    source: Source,
    sources: Sources,
    names: HashSet<String>,
}

/// Runs one roll at a time, beside the watcher's ticks.
pub struct Roller {
    orders: UnboundedSender<(Batch, Lock, Option<Tmux>)>,
    pub results: UnboundedReceiver<(Batch, Result<Report>)>,
    pub is_busy: bool,
}

impl Roller {
    /// The future does the rolling, and ends when the `Roller` is dropped.
    pub fn new(
        fleet: &Fleet,
        options: &Options,
        observer: &dyn Observer,
        cancel: &CancellationToken,
    ) -> (Self, impl Future<Output = ()>) {
        let ((orders, mut inbox), (outbox, results)) =
            (unbounded_channel::<(Batch, Lock, Option<Tmux>)>(), unbounded_channel());
        let work = async move {
            while let Some((batch, lock, tmux)) = inbox.recv().await {
                let selection = Selection {
                    selector: Selector::StaleAmong(batch.names.clone()),
                    except: Vec::new(),
                };
                let roll = async {
                    // Surveyed again, now that nobody else can be rolling.
                    let survey = fleet.settled_survey().await?;
                    let setting = Setting { fleet, survey: &survey, options, observer, cancel };
                    setting
                        .restart(selection.apply(&survey)?, true, &batch.sources, tmux.as_ref())
                        .await
                };
                let report = roll.await;
                drop(lock);
                let _ = outbox.send((batch, report));
            }
        };
        (Self { orders, results, is_busy: false }, work)
    }
}

impl Watcher<'_> {
    /// Begins a roll of the idle, stale and untried sessions of one settled source.
    pub(super) fn consider_rolling(
        &mut self,
        survey: &Survey,
        environments: &Environments,
        sources: Sources,
    ) {
        let fleet = self.fleet;
        let due: Vec<_> = survey
            .sessions
            .iter()
            .zip(&environments.sessions)
            .filter_map(|(seen, standing)| {
                let source = fleet.source_of(&seen.session)?;
                let version =
                    self.versions.get(source).filter(|version| version.may_try(seen.name()))?;
                let is_due =
                    standing.verdict == Verdict::Stale || seen.session.record.is_interrupted();
                is_due.then(|| (seen, source, version.is_settled(self.request.settle)))
            })
            .collect();
        if due.is_empty() {
            return;
        }
        self.look_again_in(if due.iter().all(|(.., is_settled)| *is_settled) {
            Duration::from_secs(1)
        } else {
            TICK
        });
        let ready: Vec<_> = due
            .into_iter()
            .filter(|(seen, _, is_settled)| *is_settled && is_idle(seen, survey))
            .collect();
        let Some(source) = ready.first().map(|(_, source, _)| Source::clone(source)) else {
            return;
        };
        let Ok(Some(lock)) = Lock::try_take(fleet.server.socket(), Role::Roll) else { return };
        if self.versions.renew_if_older_than(&source, self.request.settle + ANSWER_LIFE) {
            return;
        }
        // After one that did not come back, the next decides whether the program itself is broken.
        let goes_alone = self.versions.get(&source).is_some_and(|version| version.last_was_broken);
        let names = ready
            .iter()
            .filter(|(_, own, _)| **own == source)
            .take(if goes_alone { 1 } else { usize::MAX })
            .map(|(seen, ..)| seen.name().to_owned())
            .collect();
        self.roller.is_busy = self
            .roller
            .orders
            .send((Batch { source, sources, names }, lock, self.link.tmux()))
            .is_ok();
    }

    pub(super) fn learn(
        &mut self,
        (Batch { source, sources, mut names }, report): (Batch, Result<Report>),
    ) {
        self.roller.is_busy = false;
        let mut version = self.versions.still_at(&source, &sources);
        let log_halt = |why: &String| self.fleet.events.log(Event::Halted { error: why }, None);
        let halt = match report {
            Ok(report) => {
                for row in report.rows.iter().filter(|row| row.skip == Some(Skip::Busy)) {
                    names.remove(&row.name);
                }
                // Agents turn idle one by one, so two in a row are seldom in one roll.
                let second =
                    version.as_mut().and_then(|version| second_broken(version, &report.rows));
                let failure = report.failure.map(|failure| failure.cause);
                report.halts.into_iter().next().or(failure).or_else(|| second.inspect(log_halt))
            }
            Err(failure) => Some(failure.cause).inspect(log_halt),
        };
        if let Some(version) = version {
            version.tried.extend(names);
            version.halted = halt.is_some();
        }
        if let Some(why) = halt {
            self.observer
                .warn(format!("roll halted: {why}; the next is tried when {source} changes"));
        }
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

fn is_idle(seen: &Seen, survey: &Survey) -> bool {
    let Some(running) = seen.running() else { return true };
    let agent = running.agent(&survey.table, &running.pane.title);
    match seen.session.harness.as_ref().map(|harness| harness.activity(&agent, None)) {
        Some(Activity::Idle) => true,
        Some(Activity::Busy | Activity::Asking) => false,
        Some(Activity::NotReady | Activity::Unseen | Activity::Unknown) | None => {
            jiff::Timestamp::now().as_second() - running.pane.activity >= QUIET_SECONDS
        }
    }
}
