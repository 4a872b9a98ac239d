//! What an operator does around a roll, and the choice of acts for one round.

use std::fmt;
use std::time::Duration;

use clap::ValueEnum;
use fastrand::Rng;

use crate::fault::Fault;
use crate::fleet::{Fleet, Kind, Member};
use crate::moment::Moment;
use crate::support::Agent;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Act {
    /// Moves an agent's pane to another session
    MovePane,
    /// Closes an agent's pane before the roll; the fault close-pane does it during one
    ClosePane,
    /// Types lines at an agent under a shell, each with its Enter
    TypeLines,
    /// Types at an agent through an attached client, and submits that only after the roll
    LeaveDraft,
    /// Starts an agent in a shell, on the retired value, and does not adopt it
    StartByHand,
    /// Runs `loop send`
    Send,
    /// Installs another release of the agents' program
    Upgrade,
    /// Rotates a second time
    RotateAgain,
    /// Blocks loop's output, as Ctrl-S does, until the roll's work is done
    PauseTerminal,
    /// Has `loop watch` running
    Watch,
    /// Leaves it to `loop watch --auto` to finish what the roll did not
    WatchAuto,
    /// Leaves that to `loop refresh --background`
    Background,
    /// Quits an agent
    Quit,
    /// Takes rights from an agent, by a change of its permission mode
    Narrow,
    /// Puts an agent to sleep before the roll, and wakes it afterwards by typing
    Sleep,
    /// Switches an agent to another source before the roll, and back afterwards
    Switch,
    /// Closes two panes at once, while a watcher runs and a refresh waits for a busy agent
    CloseTwo,
    /// Ends the server, and brings the fleet back on a new one
    Reboot,
}

#[derive(Debug, Clone, Copy)]
pub enum Cue {
    Before,
    At(Moment),
    /// So long after its own agent was told to stop.
    AtStop(Duration),
    After,
}

/// An act that is going to be done.
pub struct Plan {
    pub act: Act,
    pub cue: Cue,
    /// Some acts need none, and ignore it.
    pub agent: Agent,
}

const MOST_IN_A_ROUND: usize = 3;

impl Plan {
    /// No two acts have the same agent, and none has the fault's victim.
    pub fn draw(
        rng: &mut Rng,
        acts: &[Act],
        fault: Fault,
        victim: &Agent,
        fleet: &Fleet,
    ) -> Vec<Self> {
        let mut free: Vec<_> = fleet.members.iter().filter(|m| m.agent.id != victim.id).collect();
        let (mut acts, mut plans) = (acts.to_vec(), Vec::<Self>::new());
        rng.shuffle(&mut free);
        rng.shuffle(&mut acts);
        for act in acts.into_iter().take(rng.usize(1..=MOST_IN_A_ROUND)) {
            // Each of these faults is a rotation of its own.
            let is_excluded = act == Act::RotateAgain
                && matches!(fault, Fault::BadValue | Fault::RejectedKey | Fault::Rewrite);
            let at = free.iter().position(|member| act.suits(member, fleet));
            if let Some(at) = at.filter(|_| !is_excluded) {
                let cue = act.draw_cue(rng, fault, fleet.members.len());
                plans.push(Self { act, cue, agent: free.remove(at).agent.clone() });
            }
        }
        plans
    }
}

impl Act {
    fn suits(self, member: &Member, fleet: &Fleet) -> bool {
        match self {
            Self::TypeLines => member.shell().is_some(),
            // Until its first roll, only the name of its tmux session ties one of the-loop's to it.
            Self::MovePane => !fleet.world.show(&member.agent.pane, "#{@loop-session}").is_empty(),
            // A client of that session would change what a storm switches between.
            Self::LeaveDraft => fleet.session_of(&member.agent) != "operator",
            // the-loop starts its own sessions again, on its own source.
            Self::Sleep | Self::Switch => member.kind != Kind::Registered,
            _ => true,
        }
    }

    fn draw_cue(self, rng: &mut Rng, fault: Fault, agents: usize) -> Cue {
        let at_any_moment = Cue::At(Moment::draw(rng, agents));
        let at_stop = Cue::AtStop(Duration::from_micros(rng.u64(..20_000)));
        let cues: &[Cue] = match self {
            Self::ClosePane | Self::Watch | Self::Narrow | Self::Sleep | Self::Switch => {
                &[Cue::Before]
            }
            Self::WatchAuto | Self::Background | Self::CloseTwo | Self::Reboot => &[Cue::After],
            Self::RotateAgain | Self::PauseTerminal => &[at_any_moment],
            Self::StartByHand | Self::Upgrade | Self::Quit => {
                &[Cue::Before, at_any_moment, at_any_moment]
            }
            // A roll that is cut off may leave a shell, which rightly runs the lines that follow.
            Self::TypeLines if fault.cuts_the_roll_off() => &[Cue::Before],
            Self::LeaveDraft => &[Cue::Before, at_any_moment, at_any_moment, at_stop, at_stop],
            Self::TypeLines => &[at_any_moment, at_stop, at_stop],
            Self::MovePane | Self::Send => &[Cue::Before, at_any_moment, at_any_moment, at_stop],
        };
        *rng.choice(cues).unwrap()
    }

    /// Whether it can be a reason for a roll to leave something undone, and exit 1.
    pub fn may_fail_a_roll(self) -> bool {
        matches!(self, Self::LeaveDraft | Self::StartByHand | Self::Upgrade | Self::RotateAgain)
    }
}

impl fmt::Display for Act {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.to_possible_value().unwrap().get_name())
    }
}
