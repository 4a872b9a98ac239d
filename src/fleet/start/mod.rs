//! `start`: a new session, or one that is down brought back on its conversation.

mod fallback;
mod request;

use std::{collections::HashSet, ffi::OsString, path::PathBuf};

use tokio_util::sync::CancellationToken;

use super::{
    Fleet, Observer,
    panes::TAG,
    plan::{Options, Skip},
    report::{Outcome, Report, Row},
    roll::{Daemons, Setting, Task, checks::unless_cancelled, seat::Seat},
    sources::Sources,
    survey::{Place, Seen, Survey},
    tmux::{Tmux, set_pane_option},
    wanted::Wanted,
};
use crate::{
    control::Command,
    env::RESERVED,
    failure::{Failure, Result},
    process::Process,
};

pub enum Request {
    /// Every session that died with its server.
    All,
    One {
        name: String,
        cwd: Option<PathBuf>,
        harness: Option<String>,
        command: Vec<OsString>,
    },
}

impl Fleet {
    pub async fn start(
        &self,
        request: Request,
        options: &Options,
        observer: &dyn Observer,
        cancel: &CancellationToken,
    ) -> Result<Report> {
        let _lock = self.lock().await?;
        let mut survey = self.settled_survey().await?;
        survey.warnings.iter().for_each(|warning| observer.warn(warning.clone()));
        let is_one = matches!(request, Request::One { .. });
        let (names, typed) = match request {
            Request::All => (
                survey
                    .sessions
                    .iter()
                    .filter(|seen| survey.died_with_server(seen))
                    .map(|seen| seen.name().to_owned())
                    .collect(),
                None,
            ),
            Request::One { name, cwd, harness, command } => {
                let (name, typed) =
                    self.admit(&mut survey, &name, cwd, harness, command, observer)?;
                (HashSet::from([name]), typed)
            }
        };
        let chosen: Vec<_> =
            survey.sessions.iter().filter(|seen| names.contains(seen.name())).collect();
        self.check_override(chosen.iter().map(|seen| &seen.session))?;
        let mut sources = Sources::default();
        for seen in &chosen {
            unless_cancelled(cancel, self.read_for_record(&seen.session, &mut sources)).await?;
        }
        sources.warnings().into_iter().for_each(|warning| observer.warn(warning));

        let setting = Setting { fleet: self, survey: &survey, options, observer, cancel };
        let (mut report, mut tasks) =
            (Report { must_finish: true, ..Report::default() }, Vec::new());
        for seen in chosen {
            let wanted = sources
                .wanted(self, &seen.session, None)
                .unwrap_or_else(|| Wanted::new(&seen.session, None, None));
            report.fingerprints.extend(wanted.values.fingerprints());
            let task = seat(seen, &survey).and_then(|seat| match &typed {
                Some(line) => self.first_task(seen, wanted, seat, line),
                None => setting.task(seen, wanted, seat, Vec::new()),
            });
            match task {
                Ok(task) => tasks.push(task),
                Err(skip) if is_one => {
                    return Err(Failure::refusal(
                        format!("{} cannot be started", seen.name()),
                        skip,
                    ));
                }
                Err(skip) => report.rows.push(Row::of(seen, Outcome::Skipped).skipped(skip)),
            }
        }
        setting.announce(&tasks, &report.rows);
        if !tasks.is_empty() {
            self.bring_up(setting, tasks, &mut report).await?;
        }
        setting.conclude(&mut report, &sources);
        Ok(report)
    }

    async fn bring_up(
        &self,
        setting: Setting<'_>,
        tasks: Vec<Task<'_>>,
        report: &mut Report,
    ) -> Result<()> {
        unless_cancelled(setting.cancel, setting.verify(&tasks)).await?;
        self.state.claim()?;
        let connection = match &setting.survey.facts {
            Some(facts) => {
                setting.check_server(facts, false)?;
                self.connect(facts).await?.0
            }
            None => {
                // A server hands its environment to every pane for ever, so it is given no value.
                let mut env = self.caller.env.clone();
                let declared = tasks
                    .iter()
                    .flat_map(|task| task.wanted.handed.iter().chain(&task.wanted.absent))
                    .map(String::as_str);
                declared
                    .chain(RESERVED)
                    .filter(|name| !["PATH", "HOME"].contains(name))
                    .for_each(|name| env.remove(name));
                self.start_server(&env).await?
            }
        };
        let tmux = Tmux::of(&connection);
        let work = async {
            // A session that moves to a pane of its own gives up the one it was adopted in.
            for task in tasks.iter().filter(|task| task.seat.pane().is_none()) {
                if let Some(pane) = task.seen.pane() {
                    tmux.undo(pane.id, task.seen.session.record.intent.as_ref()).await?;
                    tmux.run(set_pane_option(pane.id, TAG, None)).await?;
                }
            }
            let pid = tmux
                .run(Command::new("display-message").word("-p").word("#{pid}").public_reply())
                .await?
                .text();
            setting
                .roll(
                    tasks,
                    &tmux,
                    pid.parse().ok().and_then(Process::find),
                    &Daemons::default(),
                    report,
                )
                .await
        };
        let result = work.await;
        connection.close().await;
        result
    }
}

/// Its own pane where that is dead or a roll left its shell waiting, and otherwise a new tmux session.
fn seat(seen: &Seen, survey: &Survey) -> Result<Seat, Skip> {
    let target = seen.session.tmux_target();
    let flaw = seen
        .session
        .registration
        .as_ref()
        .and_then(|registration| registration.flaw)
        .or(target.is_empty().then_some("it has no tmuxTarget"));
    match &seen.place {
        Place::Vacant(pane) if pane.pid.is_none() => Ok(Seat::Pane { pane: pane.id, ended: None }),
        _ if let Ok(seat @ Seat::Shell { .. }) = Seat::of(seen, survey) => Ok(seat),
        _ if let Some(flaw) = flaw => Err(Skip::Flawed(flaw)),
        _ if survey.panes.iter().any(|pane| pane.sessions.contains(&target)) => {
            Err(Skip::NameTaken(target))
        }
        _ => Ok(Seat::New),
    }
}
