//! `stop`: ends sessions as a roll does, and starts nothing.

use std::{collections::HashSet, rc::Rc, time::Duration};

use futures_util::{StreamExt, stream};
use tokio::sync::Mutex;

use super::{
    Fleet, Observer,
    panes::TAG,
    plan::Skip,
    preflight::{facts::runs_loop, remember},
    report::{Outcome, Report, Row},
    roll::{keyboards::Keyboards, leftovers, seat, shell},
    sources::Sources,
    survey::{Place, Seen, Survey},
    tmux::{Tmux, set_pane_option},
};
use crate::{
    control::Command,
    failure::Result,
    harness::Doubt,
    process::{Census, stop},
    store::{
        events::Event,
        record::{Intent, Record},
    },
};

const REMAIN: &str = "remain-on-exit";

struct Stopping<'a> {
    fleet: &'a Fleet,
    survey: &'a Survey,
    census: Census,
    grace: Duration,
    forget: bool,
    sources: Sources,
    /// Before tmux 3.8, two windows of a session that close together kill the server while a
    /// control client is attached. So panes outlive their processes, and close one at a time.
    closing: Mutex<()>,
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
        self.state.claim()?;
        // Only a source tells which words of a command may be stored, but that is worth no prompt.
        let mut sources = Sources::default();
        sources
            .read(
                chosen
                    .iter()
                    .filter_map(|seen| self.source_of(&seen.session))
                    .filter(|source| !source.is_on_demand()),
            )
            .await;
        let stopping = Stopping {
            sources,
            closing: Mutex::new(()),
            fleet: self,
            survey: &survey,
            census: Census::new(Rc::clone(&survey.table), survey.taken),
            grace,
            forget,
        };
        observer.expect(&chosen.iter().map(|seen| seen.name()).collect::<Vec<_>>());
        let all = async |tmux: Option<&Tmux>| {
            let keyboards = tmux.map(|tmux| Keyboards::new(&self.server, tmux));
            let rows = stream::iter(&chosen)
                .map(|seen| stopping.session(seen, tmux.zip(keyboards.as_ref())))
                .buffered(32);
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
    async fn session(&self, seen: &Seen, tmux: Option<(&Tmux, &Keyboards<'_>)>) -> Row {
        let mut row = Row::of(seen, Outcome::Stopped);
        if let Place::Disputed(skip) = &seen.place {
            return row.skipped(skip.clone());
        } else if seen.running().is_some_and(|running| runs_loop(running, self.survey)) {
            let detail = "loop itself runs under it; stop it from another pane".into();
            return Row { detail, ..row.skipped(Skip::Own(seen.name().to_owned())) };
        }
        row.previous_pid = row.pid;
        if let Err(why) = self.end(seen, tmux, &mut row).await {
            row.outcome = Outcome::Failed;
            row.note(why);
        }
        row
    }

    async fn end(
        &self,
        seen: &Seen,
        tmux: Option<(&Tmux, &Keyboards<'_>)>,
        row: &mut Row,
    ) -> Result<(), String> {
        let (session, state) = (&seen.session, &self.fleet.state);
        let current = seen.conversation(self.survey);
        if current == Some(Err(Doubt::Unsure)) {
            row.note("nothing shows which conversation it was on, so resume that by hand");
        }
        let conversation = current.map_or_else(|| session.record.conversation.clone(), Result::ok);
        let wanted = self.sources.wanted(
            self.fleet,
            session,
            seen.running().and_then(|running| running.env.as_ref()),
        );
        let mut record = Record {
            stopped: true,
            intent: None,
            ..remember::record(
                self.fleet,
                &self.survey.table,
                session,
                seen.running(),
                wanted.as_ref(),
                conversation.as_deref(),
            )
        };
        let before = session.record.intent.clone().unwrap_or_default();
        let mut undo = Intent { restore: before.restore, muted: before.muted, ..Intent::default() };
        if let Some((running, (tmux, keyboards))) = seen.running().zip(tmux) {
            let pane = &running.pane;
            let before =
                tmux.pane_option(pane.id, REMAIN).await.map_err(|error| error.to_string())?;
            undo.restore.entry(REMAIN.into()).or_insert(before);
            undo.muted |= running.job.shell.is_some() && !pane.input_off;
            // Stored first, so that however this ends the conversation is found and the pane put right.
            let marked = Record { intent: Some(undo.clone()), ..record.clone() };
            state.save(&marked).await.map_err(|failure| failure.to_string())?;
            tmux.run(set_pane_option(pane.id, REMAIN, Some("on")))
                .await
                .map_err(|error| error.to_string())?;
            if let Some(shell) = running.job.shell {
                shell::silence(keyboards, pane.id, shell, &pane.terminal)
                    .await
                    .map_err(|skip| skip.to_string())?;
            }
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
        if let Some((tmux, keyboards)) = tmux {
            self.leave_pane(seen, tmux, keyboards, &undo).await;
        }
        if self.forget { state.forget(seen.name()) } else { state.save(&record).await }
            .map_err(|failure| failure.to_string())
    }

    /// tmux's refusals are ignored here: they mean that the pane has gone.
    async fn leave_pane(&self, seen: &Seen, tmux: &Tmux, keyboards: &Keyboards<'_>, undo: &Intent) {
        let Some(pane) = seen.pane() else { return };
        let shell = seen.running().and_then(|running| running.job.shell);
        let is_empty = pane.pid.is_none() || (seen.running().is_some() && shell.is_none());
        let _turn = self.closing.lock().await;
        let _ = tmux.undo(pane.id, Some(undo)).await;
        // It would have closed by itself, had it not been kept open for the stop.
        let was_kept = undo.restore.contains_key(REMAIN)
            && !tmux.remains_on_exit(pane.id).await.unwrap_or(true);
        if is_empty && (seen.session.record.owns_pane || was_kept) {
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
        keyboards.turn_on(pane.id).await;
        let _ = tmux.run_all(self.forget.then(|| set_pane_option(pane.id, TAG, None))).await;
    }
}
