//! `stop`: ends sessions as a roll does, and starts nothing.

use std::{collections::HashSet, rc::Rc, time::Duration};

use futures_util::{StreamExt, stream};

use super::{
    Fleet, Observer,
    panes::TAG,
    plan::Skip,
    preflight::{remember, runs_loop},
    report::{Outcome, Report, Row},
    roll::{leftovers, seat, shell},
    survey::{Place, Seen, Survey},
    tmux::{Tmux, set_pane_option},
};
use crate::{
    control::Command,
    failure::Result,
    process::{Census, stop},
    store::{events::Event, record::Record},
};

struct Stopping<'a> {
    fleet: &'a Fleet,
    survey: &'a Survey,
    census: Census,
    grace: Duration,
    forget: bool,
}

impl Fleet {
    pub async fn stop(
        &self,
        names: &[String],
        forget: bool,
        grace: Duration,
        observer: &dyn Observer,
    ) -> Result<Report> {
        let _lock = self.lock().await?;
        let survey = self.settled_survey().await?;
        let mut chosen = names.iter().map(|name| survey.named(name)).collect::<Result<Vec<_>>>()?;
        let mut unique = HashSet::new();
        chosen.retain(|seen| unique.insert(seen.name()));
        self.state.check_writable()?;
        let stopping = Stopping {
            fleet: self,
            survey: &survey,
            census: Census::new(Rc::clone(&survey.table), survey.taken),
            grace,
            forget,
        };
        let all = async |tmux: Option<&Tmux>| {
            let rows = stream::iter(&chosen).map(|seen| stopping.session(seen, tmux)).buffered(32);
            rows.inspect(|row| observer.row(row)).collect().await
        };
        let rows =
            match survey.facts.as_ref().filter(|_| chosen.iter().any(|seen| seen.pane().is_some()))
            {
                Some(facts) => self.connected(facts, async |tmux| all(Some(tmux)).await).await?,
                None => all(None).await,
            };
        Ok(Report { rows, must_finish: true, ..Report::default() })
    }
}

impl Stopping<'_> {
    async fn session(&self, seen: &Seen, tmux: Option<&Tmux>) -> Row {
        let mut row = Row::of(seen, Outcome::Stopped);
        if matches!(seen.place, Place::Ambiguous) {
            return row.skipped(Skip::Ambiguous);
        } else if seen.running().is_some_and(|running| runs_loop(running, self.survey)) {
            return row.skipped(Skip::Own(seen.name().to_owned()));
        }
        row.previous_pid = row.pid;
        if let Err(why) = self.end(seen, tmux, &mut row).await {
            row.outcome = Outcome::Failed;
            row.note(why);
        }
        row
    }

    async fn end(&self, seen: &Seen, tmux: Option<&Tmux>, row: &mut Row) -> Result<(), String> {
        let (session, state) = (&seen.session, &self.fleet.state);
        let current =
            seen.running().zip(session.harness.as_deref()).and_then(|(running, harness)| {
                running
                    .conversation(
                        session,
                        harness,
                        &running.agent(&self.survey.table, &running.pane.title),
                    )
                    .ok()
            });
        let conversation = current.as_deref().or(session.record.conversation.as_deref());
        // Stored first, so that `start` finds the conversation however this ends.
        let mut record = Record {
            stopped: true,
            intent: None,
            ..remember::record(self.fleet, session, seen.running(), None, conversation)
        };
        state.save(&record).map_err(|failure| failure.to_string())?;
        if let Some(running) = seen.running() {
            let stopped = stop(&seat::scope_of(running), self.grace, &self.census).await;
            let left =
                stopped.map_err(|survivor| format!("process {} survived KILL", survivor.pid))?.left;
            (row.pid, row.leftovers) = (None, leftovers::name(&left));
            if !row.leftovers.is_empty() {
                row.note(format!("left running: {}", leftovers::describe(&row.leftovers)));
            }
            record.leftovers.extend(left);
            self.fleet.log(Event::Stopped, session, &row.tmux_target);
        } else {
            row.note("it was not running");
        }
        if let Some(tmux) = tmux {
            self.leave_pane(seen, tmux).await;
        }
        if self.forget { state.forget(seen.name()) } else { state.save(&record) }
            .map_err(|failure| failure.to_string())
    }

    /// tmux's refusals are ignored here: they mean that the pane closed by itself.
    async fn leave_pane(&self, seen: &Seen, tmux: &Tmux) {
        let (Some(pane), record) = (seen.pane(), &seen.session.record) else { return };
        let shell = seen.running().and_then(|running| running.job.shell);
        let is_empty = pane.pid.is_none() || (seen.running().is_some() && shell.is_none());
        if record.owns_pane && is_empty {
            let _ = tmux.run(Command::new("kill-pane").target(pane.id)).await;
            return;
        }
        if let Some(shell) = shell {
            let _ = shell::tidy(
                shell,
                &pane.terminal,
                tmux.is_on_alternate_screen(pane.id).await.unwrap_or(false),
            );
        }
        let restore = record
            .intent
            .iter()
            .flat_map(|intent| &intent.restore)
            .map(|(option, value)| set_pane_option(pane.id, option, value.as_deref()));
        let _ = tmux
            .run_all(restore.chain(self.forget.then(|| set_pane_option(pane.id, TAG, None))))
            .await;
    }
}
