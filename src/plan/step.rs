use std::rc::Rc;

use super::{decide::decide, may_stop};
use crate::{
    env::Environment,
    harness::{Doubt, Opening},
    model::{Activity, Goal, Note, Options, Outcome, Picked, Row, Seat, Skip, Timing, Work},
    observe::{Conversation, Launch, Observed, Resume, WayBack},
    store::Record,
    tmux::Pane,
};

const RELAUNCH_NOTICE: &str = "This session was relaunched to give it a refreshed environment. Pick up your work where you left off.";
const CARRY_ON: &str = "You were restarted in the middle of a turn. Carry on where you left off.";

/// One session's start or restart, ready to be carried out.
pub struct Step<'a> {
    pub observed: &'a Observed,
    pub seat: Seat,
    /// Its pane, as it was last seen.
    pub pane: Option<Rc<Pane>>,
    pub launch: Launch,
    pub timing: Timing,
    /// What the next environment is built on. `None` builds on the one that tmux gives.
    pub base: Option<Environment>,
    /// The record as it is to be stored.
    pub record: Record,
    /// `None` unless its process lives.
    pub work: Option<Work>,
    /// Its conversation is yet to be asked for, so it must be planned again before the stop.
    pub must_ask: bool,
    pub is_fresh: bool,
    /// Whether a placeholder is started, and not the agent.
    pub to_sleep: bool,
    /// Whether its provider has accepted the key that it is to get.
    pub is_key_accepted: bool,
    /// In the middle of a turn, now or when an unfinished roll stopped it.
    pub mid_turn: bool,
    /// What the row should say even if all goes well.
    pub notes: Vec<Note>,
}

impl<'a> Step<'a> {
    pub fn new(
        observed: &'a Observed,
        way: Result<WayBack, Skip>,
        options: &Options,
    ) -> Result<Self, Skip> {
        let way = match way {
            // Only `start` moves a session out of its pane.
            Ok(WayBack { seat: Seat::New, .. }) | Err(Skip::NameTaken(_))
                if options.goal != Goal::Start =>
            {
                Err(Skip::Occupied)
            }
            way => way,
        }?;
        let WayBack { mut facts, seat, mut launch, base, mut record, work, mut notes } = way;
        // Its screen is read again once it has come to rest.
        facts.unseen_right.take_if(|_| work.is_some_and(|work| !may_stop(work, options)));
        let (session, is_first) =
            (&observed.session, matches!(facts.conversation, Conversation::AsTyped(_)));
        let must_ask = matches!(facts.conversation, Conversation::ToBeAsked);
        let (has_schedule, is_switch) = (facts.has_schedule, options.goal == Goal::Switch);
        let opening = decide(facts, options)?;
        let can_sleep = session
            .harness
            .as_ref()
            .is_some_and(|it| must_ask || !it.needs_ids() || matches!(opening, Opening::Resume(_)));
        let was_asleep =
            session.record.asleep && observed.is_lost() && observed.picked != Picked::ByName;
        let to_sleep =
            options.goal == Goal::Sleep || (can_sleep && (options.starts_asleep || was_asleep));
        if options.goal == Goal::Sleep {
            // It will wake from its record alone.
            let obstacles = [
                (!can_sleep).then_some(Skip::NotResumable(Doubt::NoConversation)),
                (record.command.is_none() && session.registration.is_none())
                    .then(|| Skip::UnknownCommand(String::new())),
                has_schedule.then_some(Skip::Busy(Activity::Background)),
            ];
            obstacles.into_iter().flatten().next().map_or(Ok(()), Err)?;
            record.is_legible = work.is_some_and(|work| work.is_legible);
        }
        record.conversation = opening.id().map(String::from);
        let was_mid_turn = observed.life.was_stopped_mid_turn();
        let mid_turn =
            work.map_or(was_mid_turn, |work| work.turn || (is_switch && work.is_limited));
        let mut is_fresh = true;
        if let Some(harness) = session.harness.clone().filter(|_| !is_first) {
            is_fresh = matches!(opening, Opening::Fresh(_)) && harness.needs_ids() && !must_ask;
            notes.extend(must_ask.then_some(Note::WillAsk));
            notes.extend(is_fresh.then_some(Note::NewConversation));
            let notice = session.registration.is_some().then_some(RELAUNCH_NOTICE);
            let prompt = notice.or((mid_turn && !is_fresh).then_some(CARRY_ON));
            launch.resume = Some(Resume {
                harness,
                opening,
                prompt,
                choices: record.choices.clone(),
                is_apart: session.switch.is_some(),
            });
        }
        let pane = observed.pane().cloned();
        Ok(Self {
            observed,
            seat,
            pane,
            launch,
            timing: options.timing_of(session),
            base,
            record,
            work,
            must_ask,
            is_fresh,
            to_sleep,
            is_key_accepted: false,
            mid_turn,
            notes,
        })
    }

    /// The row of a dry run.
    pub fn preview(&self, options: &Options) -> Row {
        let mut row = Row { pane: self.seat.pane(), ..self.observed.row(Outcome::WouldRestart) };
        let changes =
            Some(self.observed.behind.changes()).filter(|it| !it.is_empty()).map(Note::Changes);
        let busy = match self.work.filter(|work| !may_stop(*work, options)) {
            Some(work) => [Some(Note::WouldWait(work.activity())), None],
            None => [
                (self.mid_turn && !self.work.is_some_and(|it| it.is_limited))
                    .then_some(Note::WouldInterrupt),
                self.losses(),
            ],
        };
        row.why.notes.extend([changes].into_iter().chain(busy).flatten());
        row
    }

    /// What stopping it now gives up.
    pub fn losses(&self) -> Option<Note> {
        let is_switch = self.observed.session.switch != self.observed.session.record.switch;
        Some(if is_switch { self.work?.past_limit() } else { self.work? }.losses())
            .filter(|losses| !losses.is_empty())
            .map(Note::GivenUp)
    }

    pub fn is_first(&self) -> bool {
        self.observed.session.first_command.is_some()
    }

    /// The conversation that was to be resumed, if the new process names another.
    pub fn missed(&self, named: Option<&str>) -> Option<&str> {
        let meant = self.record.conversation.as_deref().filter(|_| !self.is_fresh)?;
        (named? != meant).then_some(meant)
    }
}
