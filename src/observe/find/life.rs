//! The state of an agent, worked out here and matched everywhere else.

use std::rc::Rc;

use super::Running;
use crate::{
    model::Skip,
    process::Process,
    store::{Intent, Record},
};

#[derive(Clone)]
pub enum Life {
    Running(Rc<Running>),
    /// The process is its placeholder.
    Asleep(Rc<Running>),
    /// A roll has begun on it and not ended. The process is the old one, the new one, or neither.
    Restarting(Option<Rc<Running>>, Intent),
    /// A roll ran to its end, and no process lived.
    Failed(Intent),
    /// By `loop stop`.
    Stopped,
    /// It ended, and its server lived on.
    Quit,
    /// It ended with its server, perhaps during a roll.
    Lost(Option<Intent>),
    /// A pane may be its own, but that cannot be relied on, for this reason.
    Disputed(Skip),
}

impl Life {
    /// `server` is the one that runs now. `has_quit` says whether the recorded one outlived the agent.
    pub fn of(
        record: &Record,
        running: Option<Rc<Running>>,
        server: Option<Process>,
        has_quit: impl FnOnce() -> bool,
    ) -> Self {
        let has_lost_server = record.server.map_or(server.is_none(), |own| Some(own) != server);
        match (running, record.intent.clone()) {
            (Some(running), _) if running.is_placeholder => Self::Asleep(running),
            (running @ Some(_), Some(intent)) if !intent.failed => {
                Self::Restarting(running, intent)
            }
            (Some(running), _) => Self::Running(running),
            (None, None) if record.stopped => Self::Stopped,
            (None, None) if !has_lost_server || has_quit() => Self::Quit,
            (None, intent) if has_lost_server && !record.stopped => Self::Lost(intent),
            (None, Some(intent)) if !intent.failed => Self::Restarting(None, intent),
            (None, intent) => Self::Failed(intent.unwrap_or_default()),
        }
    }

    /// A restart that no roll is working on any more has come to one end or the other.
    pub fn word(&self, is_rolling: bool) -> &'static str {
        match self {
            Self::Restarting(..) if is_rolling => "restarting",
            Self::Running(_) | Self::Restarting(Some(_), _) | Self::Disputed(_) => "running",
            Self::Failed(_) | Self::Restarting(None, _) => "failed",
            Self::Asleep(_) => "asleep",
            Self::Stopped => "stopped",
            Self::Quit => "quit",
            Self::Lost(_) => "lost",
        }
    }

    pub fn running(&self) -> Option<&Running> {
        match self {
            Self::Running(running) | Self::Restarting(Some(running), _) => Some(running),
            Self::Restarting(None, _)
            | Self::Asleep(_)
            | Self::Failed(_)
            | Self::Stopped
            | Self::Quit
            | Self::Lost(_)
            | Self::Disputed(_) => None,
        }
    }

    pub fn placeholder(&self) -> Option<&Running> {
        if let Self::Asleep(placeholder) = self { Some(placeholder) } else { None }
    }

    /// What must end before its next process can start: the agent, or its placeholder.
    pub fn occupant(&self) -> Option<&Running> {
        self.running().or(self.placeholder())
    }

    pub fn dispute(&self) -> Option<&Skip> {
        if let Self::Disputed(skip) = self { Some(skip) } else { None }
    }

    /// Whether it ended with no roll to note what it last was.
    pub fn ended_unseen(&self) -> bool {
        matches!(self, Self::Quit | Self::Lost(None))
    }

    pub fn is_restarting(&self) -> bool {
        matches!(self, Self::Restarting(..))
    }

    /// Whether a roll of it is under way, was cut off or failed.
    pub fn is_unsettled(&self) -> bool {
        matches!(self, Self::Restarting(..) | Self::Failed(_))
    }

    fn intent(&self) -> Option<&Intent> {
        match self {
            Self::Restarting(_, intent) | Self::Failed(intent) => Some(intent),
            Self::Lost(intent) => intent.as_ref(),
            Self::Running(_) | Self::Asleep(_) | Self::Stopped | Self::Quit | Self::Disputed(_) => {
                None
            }
        }
    }

    /// Whether a roll left it down, or sent its process TERM. That may be about to die, however fresh it is.
    pub fn is_owed(&self) -> bool {
        match self {
            Self::Restarting(Some(running), intent) => {
                intent.stopping.contains(&running.job.root.process)
            }
            Self::Restarting(None, intent) => {
                intent.source.is_some() || !intent.stopping.is_empty()
            }
            Self::Failed(_) => true,
            Self::Running(_)
            | Self::Asleep(_)
            | Self::Stopped
            | Self::Quit
            | Self::Lost(_)
            | Self::Disputed(_) => false,
        }
    }

    /// The processes that a roll was stopping.
    pub fn stopping(&self) -> &[Process] {
        self.intent().map_or(&[], |intent| &intent.stopping)
    }

    /// The shell that those ran under.
    pub fn shell(&self) -> Option<Process> {
        self.intent()?.shell
    }

    /// Whether a roll has turned its pane's input off.
    pub fn is_muted(&self) -> bool {
        self.intent().is_some_and(|intent| intent.muted)
    }

    pub fn was_stopped_mid_turn(&self) -> bool {
        self.intent().is_some_and(|intent| intent.mid_turn)
    }

    /// A roll's leave to begin a new conversation does not pass to an agent that was started since.
    pub fn may_begin_anew(&self) -> bool {
        self.intent().is_some_and(|intent| intent.fresh)
            && (self.running().is_none() || self.is_owed())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Origin;

    #[test]
    fn an_agent_that_is_down_has_the_life_that_its_record_and_its_server_show() {
        let (own, other) = (Some(Process::new(7, 1)), Some(Process::new(7, 2)));
        let (begun, failed) =
            (Some(Intent::default()), Some(Intent { failed: true, ..Intent::default() }));
        // Stopped, its intent, the server now, whether it was noted as quit, and its life.
        for (stopped, intent, server, has_quit, word) in [
            (false, None, own, false, "quit"),
            (false, None, None, false, "lost"),
            (false, None, other, false, "lost"),
            (false, None, other, true, "quit"),
            (true, None, own, false, "stopped"),
            (true, None, None, false, "stopped"),
            (false, begun.clone(), own, false, "restarting"),
            (true, begun.clone(), own, false, "restarting"),
            (false, begun, other, false, "lost"),
            (false, failed.clone(), own, false, "failed"),
            (false, failed, None, false, "lost"),
        ] {
            let record = Record {
                stopped,
                intent,
                server: own,
                ..Record::new("api", Origin::Adopted, "", "")
            };
            assert_eq!(
                Life::of(&record, None, server, || has_quit).word(true),
                word,
                "{record:?} {server:?}"
            );
        }
    }
}
