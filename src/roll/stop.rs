//! Ending sessions as a roll does, and starting nothing.

use std::rc::Rc;

use tokio::sync::Mutex;

use super::{
    Context,
    keyboards::Keyboards,
    lookout::Lookout,
    mark::{REMAIN, turn_on},
    scope::scope_of,
    shell,
};
use crate::{
    control::Command,
    harness::Doubt,
    model::{Note, Outcome, Row, Skip, Trouble},
    observe::{Observation, Observed, leftovers, remember},
    process::{Census, stop},
    store::{
        events::Event,
        record::{Intent, Record},
    },
    tmux::{Tmux, panes::TAG, set_pane_option},
};

pub struct Stopper<'a> {
    cx: Context<'a>,
    now: &'a Observation,
    tmux: &'a Tmux,
    keyboards: Keyboards<'a>,
    census: Census,
    forget: bool,
    /// Before tmux 3.8, two windows of a session that close together kill the server while a
    /// control client is attached. So panes outlive their processes, and close one at a time.
    closing: Mutex<()>,
}

fn blocked(why: impl ToString) -> Trouble {
    Trouble::Blocked(why.to_string())
}

impl<'a> Stopper<'a> {
    pub fn new(cx: Context<'a>, now: &'a Observation, forget: bool) -> Self {
        let (tmux, keyboards) = (&cx.site.tmux, Keyboards::new(&cx.site.tmux));
        let census = Census::new(Rc::clone(&now.table), now.taken);
        Self { cx, now, tmux, keyboards, census, forget, closing: Mutex::new(()) }
    }

    pub async fn stop(&self, observed: &Observed) -> Row {
        if let Some(skip) = observed.dispute() {
            return observed.skipped(skip.clone());
        } else if observed.running().is_some_and(|running| self.now.runs_loop(&running.job)) {
            return observed
                .skipped(Skip::RunsLoop { verb: "stop", name: observed.session.quoted_name() });
        }
        let row = observed.row(Outcome::Stopped);
        let mut row = Row { previous_pid: row.pid, stale: Vec::new(), ..row };
        if let Err(trouble) = self.end(observed, &mut row).await {
            row.end_in(Outcome::Failed, trouble);
        }
        row
    }

    /// `None` unless it is a running agent. One that tells only when asked is asked.
    async fn conversation(&self, observed: &Observed) -> Option<Result<String, Doubt>> {
        let must_ask = observed.agent().is_some_and(|(_, harness)| harness.ask.is_some());
        if !must_ask {
            return observed.conversation(self.now);
        }
        let lookout = Lookout { cx: self.cx, now: self.now, tmux: self.tmux, census: &self.census };
        Some(match lookout.work_of(observed).await {
            Ok(work) => lookout.ask(observed, work).await,
            Err(_) => Err(Doubt::Unsure),
        })
    }

    async fn end(&self, observed: &Observed, row: &mut Row) -> Result<(), Trouble> {
        let (session, site) = (&observed.session, self.cx.site);
        let current = self.conversation(observed).await;
        if current == Some(Err(Doubt::Unsure)) {
            row.note(Note::ConversationUnknown);
        }
        let conversation = current.map_or_else(|| session.record.conversation.clone(), Result::ok);
        let record = remember::record(self.cx.settings, self.now, observed, conversation);
        let mut record = Record { stopped: true, intent: None, ..record };
        let mut undo = session.intent().map(Intent::changes_to_pane).unwrap_or_default();
        if let Some(running) = observed.running() {
            let (pane, tmux, keyboards) = (&running.pane, self.tmux, &self.keyboards);
            let keep_open = turn_on(tmux, pane, REMAIN, &mut undo).await.map_err(blocked)?;
            undo.muted |= running.job.shell.is_some() && !pane.input_off;
            // Stored first, so that however this ends the conversation is found and the pane put right.
            site.state
                .save(&Record { intent: Some(undo.clone()), ..record.clone() })
                .await
                .map_err(blocked)?;
            tmux.run(keep_open).await.map_err(blocked)?;
            if let Some(shell) = running.job.shell {
                shell::silence(keyboards, pane.id, shell, &pane.terminal, false)
                    .await
                    .map_err(blocked)?;
            }
            let stopped =
                stop(&scope_of(running), self.cx.options.timing_of(session).grace, &self.census)
                    .await;
            let left = stopped.map_err(|survivor| Trouble::Survived(survivor.pid))?.left;
            (row.pid, row.leftovers) = (None, leftovers::name(&left));
            if !row.leftovers.is_empty() {
                row.note(Note::Leftovers(leftovers::describe(&row.leftovers)));
            }
            record.leftovers.extend(left);
            site.log(Event::Stopped, session, &row.tmux_target);
        } else {
            row.note(Note::WasNotRunning);
        }
        self.leave_pane(observed, &undo).await;
        if self.forget { site.state.forget(session.name()) } else { site.state.save(&record).await }
            .map_err(blocked)
    }

    /// tmux's refusals are ignored here: they mean that the pane has gone.
    async fn leave_pane(&self, observed: &Observed, undo: &Intent) {
        let Some(pane) = observed.pane() else { return };
        let (tmux, keyboards) = (self.tmux, &self.keyboards);
        let shell = observed.running().and_then(|running| running.job.shell);
        let is_empty = pane.pid.is_none() || (observed.running().is_some() && shell.is_none());
        let _turn = self.closing.lock().await;
        if let Some(shell) = shell {
            let _ = shell::tidy(
                shell,
                &pane.terminal,
                tmux.is_on_alternate_screen(pane.id).await.unwrap_or(false),
            );
        }
        keyboards.turn_on(pane.id).await;
        let _ = tmux.undo(pane.id, Some(undo)).await;
        // It would have closed by itself, had it not been kept open for the stop.
        let was_kept = undo.restore.contains_key(REMAIN)
            && !tmux.remains_on_exit(pane.id).await.unwrap_or(true);
        if is_empty && (observed.session.record.owns_pane || was_kept) {
            let _ = tmux.run(Command::new("kill-pane").target(pane.id)).await;
        } else if self.forget {
            let _ = tmux.run(set_pane_option(pane.id, TAG, None)).await;
        }
    }
}
