//! What a step writes down before it stops anything, and clears up afterwards.

use super::{Task, run::Run, seat::Seat, shell::silence};
use crate::{
    control,
    fleet::{
        panes::TAG,
        plan::Skip,
        report::Outcome,
        sources::spelled_out,
        tmux::{save_screen, set_pane_option},
    },
    process::Scope,
    store::{
        events::Event,
        record::{Intent, Record},
    },
};

impl Run<'_, '_> {
    /// Stores the intent, and readies the pane to outlive its process. Nothing is stopped yet.
    pub(super) async fn mark(&mut self, scope: &Scope) -> Result<(), Skip> {
        let tmux = self.roll.tmux;
        let refused = |error| match error {
            control::Error::Refused(why) if why.contains("pane") => Skip::NotRunning,
            error => Skip::Halted(error.to_string()),
        };
        let mut commands = Vec::new();
        if let Some(pane) =
            self.task.pane.clone().filter(|pane| self.task.seat.pane() == Some(pane.id))
        {
            let respawns = self.task.seat.shell().is_none();
            let needed = [
                // Even where it is inherited: the pane may yet be moved to another window.
                ("remain-on-exit", true),
                ("scroll-on-clear", respawns && !pane.scrolls_on_clear),
            ];
            for (option, _) in needed.into_iter().filter(|(_, needed)| *needed) {
                let before = tmux.pane_option(pane.id, option).await.map_err(refused)?;
                self.intent.restore.entry(option.to_owned()).or_insert(before);
                commands.push(set_pane_option(pane.id, option, Some("on")));
            }
            commands.extend(
                (pane.tag != self.task.seen.name())
                    .then(|| set_pane_option(pane.id, TAG, Some(self.task.seen.name()))),
            );
            commands.extend(respawns.then(|| save_screen(pane.id)));
        } else {
            // What an earlier roll changed was on a pane that it now leaves.
            self.intent.restore.clear();
        }
        let Task { step, wanted, seat, .. } = &mut self.task;
        self.intent = Intent {
            source: wanted
                .source
                .clone()
                .filter(|source| spelled_out(source, &wanted.values).is_none()),
            restore: std::mem::take(&mut self.intent.restore),
            stopping: if scope.required.is_empty() {
                std::mem::take(&mut self.intent.stopping)
            } else {
                scope.required.clone()
            },
            shell: seat.shell(),
            muted: seat.shell().is_some(),
            fresh: step.is_fresh,
            mid_turn: step.mid_turn,
            failed: false,
        };
        // Whoever finishes this on tmux's environment must know every name that is to go.
        step.record.names = wanted.handed.iter().chain(&wanted.absent).cloned().collect();
        step.record.intent = Some(self.intent.clone());
        if let Err(failure) = self.roll.setting.fleet.state.save(&step.record).await {
            return Err(Skip::Halted(self.roll.failure.get_or_init(|| failure).cause.clone()));
        }
        tmux.run_all(commands).await.map_err(refused)?;
        match &self.task.seat {
            Seat::Shell { pane, shell, terminal, .. } => {
                silence(&self.roll.keyboards, *pane, *shell, terminal).await
            }
            _ => Ok(()),
        }
    }

    /// Leaves a session that was marked, and not stopped, as it was.
    pub(super) async fn unmark(&mut self) {
        let before = &self.task.seen.session.record;
        self.unmute().await;
        if self.task.step.record.intent.is_some() && before.intent.is_none() {
            let intent = self.restore_options().await.then(|| self.intent.clone());
            let _ = self.roll.setting.fleet.state.save(&Record { intent, ..before.clone() }).await;
        }
    }

    pub(super) async fn unmute(&mut self) {
        if let Some(pane) = self.task.seat.pane() {
            self.roll.keyboards.turn_on(pane).await;
        }
        self.intent.muted = false;
    }

    /// Gives whether any option is still to be put back.
    async fn restore_options(&mut self) -> bool {
        self.unmute().await;
        if let Some(pane) = self.task.seat.pane()
            && self.roll.tmux.undo(pane, Some(&self.intent)).await.is_ok()
        {
            self.intent.restore.clear();
        }
        !self.intent.restore.is_empty()
    }

    /// Puts the pane's options back, and stores and logs how the step ended.
    pub(super) async fn settle(&mut self) {
        let has_options_left = self.restore_options().await;
        let is_cut_off = self.roll.tmux.client.failure().is_some();
        let is_revival = self.is_revival();
        let record = &mut self.task.step.record;
        record.leftovers.retain(|process| process.is_alive());
        record.intent = match &self.alive {
            Some((root, ..)) => {
                (record.process, record.server, record.stopped) =
                    (Some(root.process), self.roll.server, false);
                has_options_left
                    .then(|| Intent { restore: self.intent.restore.clone(), ..Intent::default() })
            }
            None if is_cut_off => Some(self.intent.clone()),
            None if is_revival => None,
            None => Some(Intent { failed: true, source: None, ..self.intent.clone() }),
        };
        let fleet = self.roll.setting.fleet;
        if let Err(failure) = fleet.state.save(record).await {
            self.row.note("its record could not be updated");
            let _ = self.roll.failure.set(failure);
        }
        let event = match self.row.outcome {
            Outcome::Failed => {
                Event::RestartFailed { error: &self.row.detail, rolled_back: self.row.rolled_back }
            }
            _ if is_revival => Event::Spawned,
            outcome => Event::Restarted { outcome: outcome.into(), stale: &self.row.stale },
        };
        fleet.log(event, &self.task.seen.session, &self.row.tmux_target);
    }
}
