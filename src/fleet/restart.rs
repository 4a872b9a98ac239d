//! `restart`: from a selection to a report.

use std::{
    collections::{BTreeMap, HashMap},
    process::Stdio,
    time::Duration,
};

use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    Fleet, Observer, launcher,
    plan::{Options, Skip},
    preflight::remember,
    report::{Outcome, Report, Row},
    roll::{Daemons, Setting, Task, seat::Seat},
    select::{Reason, Selected, Selection},
    status::Drift,
    survey::{Place, Seen, Survey},
    tmux::{COMMANDS, Tmux, set_pane_option},
    wanted::{Sources, Wanted, no_source},
};
use crate::{
    control::{DEADLINE, Facts, PRIVATE_SESSION_PREFIX},
    failure::{Failure, Result},
    process::Process,
    store::{config::Delivery, record::Record},
};

const VERIFY_PATIENCE: Duration = Duration::from_secs(120);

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

    /// A survey, once the launchers that a killed roll left have started their sessions.
    pub(super) async fn settled_survey(&self) -> Result<Survey> {
        let deadline = Instant::now() + DEADLINE;
        loop {
            let survey = self.survey().await?;
            let is_launching = |seen: &Seen| {
                let family = seen
                    .pane()
                    .and_then(|pane| pane.pid)
                    .map(|pid| survey.table.family(pid))
                    .unwrap_or_default();
                let is_launcher = |process: Process| {
                    process.argv().get(1).is_none_or(|word| word == launcher::SUBCOMMAND)
                };
                let is_unborn = |stat: &&crate::process::Stat| {
                    (stat.pid() == stat.group && !stat.has_execed)
                        || (stat.name == self.own_name() && is_launcher(stat.process))
                };
                seen.session.record.is_interrupted()
                    && matches!(seen.place, Place::Vacant(_))
                    && family.iter().any(is_unborn)
            };
            if !survey.sessions.iter().any(is_launching) || Instant::now() > deadline {
                return Ok(survey);
            }
            sleep(Duration::from_millis(100)).await;
        }
    }

    /// The kernel's name for a process that runs `loop`.
    fn own_name(&self) -> String {
        format!("{:.15}", self.caller.program.file_name().unwrap_or_default().to_string_lossy())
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
        if needed.is_empty() && survey.sessions.iter().all(|seen| seen.session.own_source.is_none())
        {
            return Err(no_source());
        }
        // The others are read only for the closing count, which is not worth a password prompt.
        let others: std::collections::BTreeSet<_> =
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

/// For waits that come before anything is touched.
pub(super) async fn unless_cancelled<T>(
    cancel: &CancellationToken,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    cancel
        .run_until_cancelled(work)
        .await
        .unwrap_or_else(|| Err(Failure::refusal("interrupted", "nothing was touched")))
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
        skipped.iter().for_each(|row| observer.row(row));
        report.rows = skipped;
        if options.dry_run {
            report.rows.extend(
                tasks.iter().map(|task| preview(task, options)).inspect(|row| observer.row(row)),
            );
        } else if let Some(facts) = facts {
            fleet.state.check_writable()?;
            let work = async |tmux: &Tmux| {
                for seen in &finished {
                    self.clear_up(seen, tmux).await?;
                }
                self.roll(tasks, tmux, survey.server, &daemons, &mut report).await
            };
            match tmux {
                Some(tmux) => work(tmux).await?,
                None => fleet.connected(facts, work).await??,
            }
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
            let is_wanted = match reason {
                Reason::Named | Reason::All => true,
                Reason::IfStale => is_in_doubt || !drift.names().is_empty(),
                Reason::Unfinished => is_in_doubt || !drift.own.is_empty(),
            };
            let task = || {
                if seen.running().is_none() && !is_in_doubt {
                    return Err(if matches!(seen.place, Place::Ambiguous) {
                        Skip::Ambiguous
                    } else {
                        Skip::NotRunning
                    });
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
            if record.intent.is_some() && !is_in_doubt && !matches!(seen.place, Place::Ambiguous) {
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

    pub(super) fn check_server(&self, facts: &Facts, is_connected: bool) -> Result<()> {
        if !is_connected {
            facts.check(&COMMANDS)?;
        }
        let program = &self.fleet.caller.program;
        let seen_by_server = std::path::Path::new(&format!("/proc/{}/root", facts.pid))
            .join(program.strip_prefix("/").unwrap_or(program));
        let is_hidden = seen_by_server.try_exists().is_ok_and(|exists| !exists);
        if is_hidden
            || self
                .survey
                .server
                .zip(Process::own())
                .is_some_and(|(server, own)| !server.shares_network_with(own))
        {
            return Err(Failure::refusal(
                "loop runs in a sandbox that tmux's panes cannot reach",
                "run it outside the sandbox",
            ));
        }
        let has_stranger = facts
            .control_clients
            .iter()
            .any(|session| !session.starts_with(PRIVATE_SESSION_PREFIX));
        if has_stranger && facts.version.crashes_on_respawn_under_lagging_client() {
            self.observer.warn(format!("another control client (such as iTerm2) is attached, and tmux {} can crash if it lags behind a pane being respawned; detach it to be safe", facts.version));
        }
        if self.options.delivery == Delivery::Flags {
            self.observer.warn("--delivery flags puts the values into tmux's message log (show-messages); the default delivery does not".into());
        }
        Ok(())
    }

    /// Runs `--verify` once for each source. An agent lives on with a wrong key, so no canary can
    /// tell. Only the exit status is shown, since the command may print the key.
    pub(super) async fn verify(&self, tasks: &[Task<'_>]) -> Result<()> {
        let Some(script) = &self.options.verify else { return Ok(()) };
        let sources: BTreeMap<_, _> = tasks
            .iter()
            .filter_map(|task| Some((task.wanted.source.as_ref()?, &task.wanted)))
            .collect();
        for (source, wanted) in sources {
            let env = wanted.declared_over(self.fleet.caller.env.clone());
            let mut command = tokio::process::Command::new("/bin/sh");
            command.args(["-c", script]).env_clear().envs(env.expose());
            command
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .kill_on_drop(true);
            let how = match timeout(VERIFY_PATIENCE, command.status()).await {
                Ok(Ok(status)) if status.success() => continue,
                Ok(Ok(status)) => status.to_string(),
                Ok(Err(error)) => error.to_string(),
                Err(_) => format!("no end after {} s", VERIFY_PATIENCE.as_secs()),
            };
            return Err(Failure::refusal(
                format!(
                    "--verify failed on the values of {source} ({how}), so nothing was stopped"
                ),
                "check them; `loop exec -- sh -c COMMAND` shows what it prints",
            ));
        }
        Ok(())
    }

    /// Ends an interrupted roll whose session is running again, or whose pane has been closed.
    async fn clear_up(&self, seen: &Seen, tmux: &Tmux) -> Result<()> {
        let session = &seen.session;
        if let Some((pane, intent)) = seen.pane().zip(session.record.intent.as_ref()) {
            tmux.run_all(
                intent
                    .restore
                    .iter()
                    .map(|(option, value)| set_pane_option(pane.id, option, value.as_deref())),
            )
            .await?;
        }
        let record = remember::record(
            self.fleet,
            session,
            seen.running(),
            None,
            session.record.conversation.as_deref(),
        );
        let server = seen.running().and(self.survey.server).or(record.server);
        self.fleet.state.save(&Record { intent: None, server, ..record })
    }

    /// Puts the rows in the fleet's order, and counts who is still stale, in this roll or not.
    pub(super) fn conclude(&self, report: &mut Report, sources: &Sources) {
        let mut rows: HashMap<_, _> =
            report.rows.drain(..).map(|row| (row.name.clone(), row)).collect();
        for seen in &self.survey.sessions {
            let row = rows.remove(seen.name());
            let is_stale = match &row {
                Some(row) if !matches!(row.outcome, Outcome::Skipped | Outcome::WouldRestart) => {
                    (row.outcome != Outcome::Unverified).then_some(!row.stale.is_empty())
                }
                _ => match seen.running().filter(|running| running.main.process.is_alive()) {
                    Some(running) => {
                        let own = seen.session.own_source.as_ref().filter(|_| row.is_none());
                        let source = own.or_else(|| self.fleet.source_of(&seen.session));
                        let declared = source
                            .and_then(|source| Some((source, sources.get(source)?.as_ref().ok()?)));
                        let wanted = declared.map(|declared| {
                            Wanted::new(&seen.session, Some(declared), running.env.as_ref())
                        });
                        wanted
                            .and_then(|wanted| Drift::of(running, &wanted))
                            .map(|drift| !drift.names().is_empty())
                    }
                    None => Some(false),
                },
            };
            report.still_stale += usize::from(is_stale == Some(true));
            report.unchecked += usize::from(is_stale.is_none());
            report.rows.extend(row);
        }
        let mut unknown: Vec<_> = rows.into_values().collect();
        unknown.sort_by(|a, b| a.name.cmp(&b.name));
        report.rows.extend(unknown);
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
    task.step.notes.iter().for_each(|note| row.note(note));
    row
}
