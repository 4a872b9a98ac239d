//! Ending sessions as a roll does, and starting nothing.

use tokio::sync::Mutex;

use super::{
    mark::{REMAIN, store_and_hold},
    scope::scope_of,
    shell,
};
use crate::{
    control::Command,
    harness::Doubt,
    model::{Note, Outcome, Row, Skip, Trouble, Work},
    observe::{Fleet, Observed, leftovers, remember},
    process::stop,
    roll::tools::{Context, Tools},
    store::{Event, Intent, Record},
    tmux::{TAG, set_pane_option},
};

pub struct Stopper<'a> {
    tools: Tools<'a>,
    forget: bool,
    /// Before tmux 3.8, two windows of a session that close together kill the server while a
    /// control client is attached. So panes outlive their processes, and close one at a time.
    closing: Mutex<()>,
}

fn blocked(why: impl ToString) -> Trouble {
    Trouble::Blocked(why.to_string())
}

impl<'a> Stopper<'a> {
    pub fn new(cx: Context<'a>, fleet: &'a Fleet, forget: bool) -> crate::failure::Result<Self> {
        Ok(Self { tools: Tools::new(cx, fleet)?, forget, closing: Mutex::new(()) })
    }

    pub async fn stop(&self, observed: &Observed) -> Row {
        if let Some(skip) = observed.life.dispute() {
            return observed.skipped(skip.clone());
        } else if observed.running().is_some_and(|running| observed.scene.runs_loop(&running.job)) {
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

    async fn end(&self, observed: &Observed, row: &mut Row) -> Result<(), Trouble> {
        let (session, tools, site) = (&observed.session, &self.tools, self.tools.cx.site);
        let (mut current, mut work) = (observed.conversation(), Work::default());
        let mut choices = session.record.choices.clone();
        if let Some((running, harness)) = observed.agent() {
            let again = tools.look_again(observed).await.ok();
            work = again.as_ref().map(|it| it.work()).unwrap_or_default();
            choices = again.and_then(|it| it.choices_shown()).unwrap_or_default();
            choices.extend(harness.unseen_rights(&running.arguments, &choices));
            if harness.ask.is_some() {
                current = Some(tools.ask(observed, tools.with_messages(observed, work)).await);
            }
        }
        if current == Some(Err(Doubt::Unsure)) {
            row.note(Note::ConversationUnknown);
        }
        let conversation = current.map_or_else(|| session.record.conversation.clone(), Result::ok);
        let record = remember::record(tools.cx.settings, observed, conversation);
        let mut record = Record { stopped: true, asleep: false, intent: None, choices, ..record };
        let mut undo =
            session.record.intent.as_ref().map(Intent::changes_to_pane).unwrap_or_default();
        if let Some((running, pane)) = observed.life.occupant().zip(observed.pane()) {
            undo.muted |= running.job.shell.is_some() && !pane.input_off;
            store_and_hold(tools, &mut record.clone(), &mut undo, &[(pane.id, REMAIN)])
                .await
                .map_err(blocked)?;
            if let Some(shell) = running.job.shell {
                shell::silence(&tools.keyboards, pane.id, shell, &pane.terminal, false)
                    .await
                    .map_err(blocked)?;
            }
            let stopped =
                stop(&scope_of(running), tools.cx.options.timing_of(session).grace, &tools.census)
                    .await;
            let left = stopped.map_err(|survivor| Trouble::Survived(survivor.pid))?.left;
            (row.pid, row.leftovers) = (None, leftovers::name(&left));
            let cut: Vec<_> =
                work.turn.then_some("a turn").into_iter().chain(work.losses()).collect();
            row.why.notes.extend((!cut.is_empty()).then_some(Note::CutShort(cut)));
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
        let (tmux, keyboards) = (self.tools.tmux, &self.tools.keyboards);
        let shell = observed.life.occupant().and_then(|running| running.job.shell);
        let is_empty =
            pane.pid.is_none() || (observed.life.occupant().is_some() && shell.is_none());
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
