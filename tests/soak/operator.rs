//! Doing the operator's acts.

use std::thread::sleep;

use fastrand::Rng;

use crate::act::{Act, Cue, Plan};
use crate::fleet::{Fleet, Shell};
use crate::moment::{Pace, Watched};
use crate::support::{Agent, Sandbox, World};
use crate::terminal::Terminal;
use crate::{errands, quitting, rights, typing};

/// Where an act fell, as the roll turned out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum When {
    Before,
    During,
    After,
}

/// An act with all that it needs, and then with how it went.
pub struct Deed {
    pub act: Act,
    pub cue: Cue,
    pub agent: Agent,
    /// What it types, sends or declares, or the pane beside which it puts the agent's.
    pub text: String,
    pub when: When,
    /// How long the agents' log was once it was done.
    pub logged: usize,
    /// Whether `send` said that it delivered, or the agent was quit.
    pub has_arrived: bool,
    pub output: String,
    /// The terminal of the client through which it types.
    pub person: Option<Sandbox>,
}

impl Deed {
    /// Makes the panes that the act needs, so that they are in the baseline.
    pub fn prepare(Plan { act, cue, mut agent }: Plan, fleet: &mut Fleet, rng: &mut Rng) -> Self {
        let text = match act {
            Act::TypeLines | Act::LeaveDraft | Act::Send | Act::Sleep => {
                typing::new_line(fleet, act)
            }
            Act::Switch => fleet.mint_other("switched", rng),
            Act::RotateAgain => fleet.mint("again", rng),
            Act::MovePane if rng.bool() => {
                let window = ["new-window", "-d", "-P", "-F", "#{pane_id}", "-t", "=operator:"];
                fleet.world.tmux(&[&window[..], &["sleep", "86400"]].concat())
            }
            Act::StartByHand => {
                let (name, shell) = (fleet.new_name(rng), Shell::draw(rng));
                let (pane, pid) = fleet.world.open(&name, &fleet.world.work(), shell.command);
                agent = Agent { name, id: uuid::Uuid::new_v4().to_string(), pane, pid };
                shell.line_for(&format!("claude --session-id {}", agent.id))
            }
            _ => String::new(),
        };
        let when = if matches!(cue, Cue::After) { When::After } else { When::Before };
        let person = (act == Act::LeaveDraft).then(|| typing::face(&fleet.world, &agent));
        let (logged, has_arrived, output) = Default::default();
        Self { act, cue, agent, text, when, logged, has_arrived, output, person }
    }

    pub fn do_on_cue(
        &mut self,
        fleet: &Fleet,
        watched: &Watched,
        pace: &Pace,
        terminal: Option<&Terminal>,
    ) {
        match self.cue {
            Cue::Before | Cue::After => return,
            Cue::At(moment) => watched.wait_for(moment, pace),
            Cue::AtStop(delay) => {
                watched.wait_for_stop_of(&self.agent);
                sleep(delay);
            }
        }
        self.when = if watched.roll.is_running() { When::During } else { When::After };
        match terminal.filter(|_| self.act == Act::PauseTerminal) {
            Some(terminal) => terminal.pause(&fleet.world, watched),
            None if self.act == Act::Quit => {
                self.has_arrived = quitting::quit_beside(&fleet.world, &self.agent, watched)
            }
            None => self.do_now(fleet),
        }
    }

    pub fn do_now(&mut self, fleet: &Fleet) {
        let (world, agent, text) = (&fleet.world, &self.agent, &self.text);
        match self.act {
            Act::MovePane => move_pane(world, &agent.pane, text),
            Act::ClosePane => drop(world.tmux(&["kill-pane", "-t", &agent.pane])),
            Act::TypeLines => typing::type_lines(world, agent, text),
            Act::LeaveDraft => typing::press(self.person.as_ref().unwrap(), text),
            Act::Quit => {
                quitting::quit(world, agent);
                self.has_arrived = true;
            }
            Act::Narrow => rights::narrow(world, agent),
            Act::Sleep => errands::put_to_sleep(world, agent),
            Act::Switch => errands::switch(world, agent, text),
            Act::StartByHand => {
                world.type_line(&agent.pane, text);
                world.agent_in(&agent.name, &agent.pane);
            }
            Act::Send => {
                let run = world.run(&format!("send {} '{text}' --retries 1", agent.name));
                assert!([0, 1].contains(&run.code), "send gave {}: {}", run.code, run.text());
                (self.has_arrived, self.output) = (run.code == 0, run.text());
            }
            Act::Upgrade => fleet.releases.upgrade(world),
            Act::RotateAgain => world.rotate(text),
            // These last a while, so the roll and the round see to them.
            Act::PauseTerminal
            | Act::Watch
            | Act::WatchAuto
            | Act::Background
            | Act::CloseTwo
            | Act::Reboot => {}
        }
        self.logged = world.with_log(<[_]>::len);
    }

    pub fn describe(&self) -> String {
        let Self { act, cue, agent: Agent { name, pane, .. }, text, when, output, .. } = self;
        format!("{act} at {cue:?}, {when:?}; {name} in {pane}; {text:?} {output}")
    }
}

/// Beside another pane if one is given, and else into a window of its own.
fn move_pane(world: &World, pane: &str, beside: &str) {
    match beside {
        "" => world.tmux(&["break-pane", "-d", "-s", pane, "-t", "=operator:"]),
        _ => world.tmux(&["join-pane", "-d", "-h", "-s", pane, "-t", beside]),
    };
}
