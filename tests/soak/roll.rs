//! The roll that a fault strikes, with the operator acting beside it.

use std::fs;
use std::panic::resume_unwind;
use std::thread;
use std::time::Duration;

use fastrand::Rng;

use crate::act::Act;
use crate::fault::{Fault, Storm, draw_stall, stall};
use crate::fleet::Fleet;
use crate::moment::{Moment, Pace, Stage, Watched};
use crate::operator::Deed;
use crate::support::{Agent, ENV_FILE, Run, Signal, World, process};
use crate::terminal::Terminal;

pub struct FaultedRoll {
    pub fault: Fault,
    pub victim: Agent,
    pub line: String,
    /// `None` for a fault that is there from the start.
    pub moment: Option<Moment>,
    /// The value that [`Fault::Rewrite`] writes.
    rewritten: Option<String>,
    storm: Option<Storm>,
    stall: Duration,
    /// How long after a draft a kill comes at the earliest.
    after_draft: Duration,
}

pub struct Ended {
    pub run: Run,
    /// `None` if the fault came too late.
    pub stage: Option<Stage>,
    /// How long the agents' log was just after the fault.
    pub logged: usize,
}

impl FaultedRoll {
    pub fn draw(
        rng: &mut Rng,
        fault: Fault,
        victim: Agent,
        deeds: &[Deed],
        fleet: &mut Fleet,
    ) -> Self {
        let has = |act| deeds.iter().any(|deed| deed.act == act);
        let mut pick = |choices: &[&'static str]| *rng.choice(choices).unwrap();
        let command = pick(&[
            "restart --all",
            "restart --all",
            "restart --stale",
            "restart --stale --outdated",
            "refresh",
            "refresh",
        ]);
        let words = [
            command,
            pick(&["", "", "--parallel 2", "--no-canary"]),
            if has(Act::StartByHand) && command != "refresh" { pick(&["", "--adopt"]) } else { "" },
            if has(Act::LeaveDraft) { pick(&["--wait 0", "--wait 0.3"]) } else { "" },
        ];
        let moment = match fault {
            Fault::BadValue | Fault::RejectedKey | Fault::IgnoresTerm => None,
            // A storm is most dangerous to a client that connects in the middle of it.
            Fault::Storm if rng.bool() => None,
            _ => Some(Moment::draw(rng, fleet.members.len())),
        };
        let rewritten = (fault == Fault::Rewrite).then(|| fleet.mint("rewritten", rng));
        let storm = (fault == Fault::Storm).then(|| Storm::gather(&fleet.world));
        Self {
            fault,
            victim,
            line: words.join(" "),
            moment,
            rewritten,
            storm,
            stall: draw_stall(rng),
            after_draft: Duration::from_millis(rng.u64(..300)),
        }
    }

    pub fn run(&mut self, fleet: &Fleet, deeds: &mut [Deed], pace: &Pace) -> Ended {
        let (world, mut terminal) = (&fleet.world, None);
        let watched = Watched::begin(fleet, || {
            if !deeds.iter().any(|deed| deed.act == Act::PauseTerminal) {
                return world.background(&self.line);
            }
            let (running, its_terminal) = Terminal::run(world, &self.line);
            terminal = Some(its_terminal);
            running
        });
        let (stage, logged) = thread::scope(|scope| {
            let (watched, terminal) = (&watched, terminal.as_ref());
            let (mut hands, mut draft) = (Vec::new(), None);
            for deed in deeds {
                let comes_first = deed.act == Act::LeaveDraft && self.fault.cuts_the_roll_off();
                let hand = scope.spawn(move || deed.do_on_cue(fleet, watched, pace, terminal));
                if comes_first { draft = Some(hand) } else { hands.push(hand) }
            }
            // What is typed once loop is dead is no longer typed during a restart.
            if let Some(hand) = draft {
                hand.join().unwrap_or_else(|why| resume_unwind(why));
                thread::sleep(self.after_draft);
            }
            let struck = (self.strike(world, watched, pace), world.with_log(<[_]>::len));
            // The scope would put a panic of its own in place of the one that says why.
            hands.into_iter().for_each(|hand| hand.join().unwrap_or_else(|why| resume_unwind(why)));
            struck
        });
        terminal.into_iter().for_each(Terminal::close);
        let run = watched.roll.finish();
        // Where it can be known, a fault counts only if it had its effect.
        let stage = stage.filter(|_| match self.fault {
            Fault::KillLoop | Fault::CtrlC | Fault::Hangup => ![0, 1].contains(&run.code),
            _ => true,
        });
        Ended { run, stage, logged }
    }

    fn strike(&mut self, world: &World, watched: &Watched, pace: &Pace) -> Option<Stage> {
        self.moment.inspect(|&moment| watched.wait_for(moment, pace));
        let client = (self.fault == Fault::KillClient)
            .then(|| watched.poll(|| client_to_kill(world, watched)));
        let mut stage =
            watched.stage().map(|stage| self.moment.map_or(Stage::Throughout, |_| stage));
        match self.fault {
            Fault::KillLoop => watched.roll.signal(Signal::KILL),
            Fault::KillClient => match client.flatten() {
                Some(client) => process::signal(client, Signal::KILL),
                None => stage = None,
            },
            Fault::CtrlC => watched.roll.signal_group(Signal::INT),
            Fault::Hangup => watched.roll.signal_group(Signal::HUP),
            Fault::Storm => self.storm.take().unwrap().rage(watched),
            Fault::ClosePane => {
                world.tmux(&["kill-pane", "-t", &self.victim.pane]);
                stage = stage.filter(|_| watched.roll.is_running());
            }
            Fault::Rewrite => {
                let token = self.rewritten.as_ref().unwrap();
                fs::write(world.path(ENV_FILE), format!("TOKEN={token}\n")).unwrap();
            }
            Fault::Stall => stall(world.server_pid().unwrap(), self.stall),
            Fault::BadValue | Fault::RejectedKey | Fault::IgnoresTerm => {}
        }
        stage
    }
}

/// Before 3.7, tmux crashes if any control client is killed as it identifies itself.
fn client_to_kill(world: &World, watched: &Watched) -> Option<u32> {
    let client = watched.child_with(&["-S"])?;
    let is_attached = || {
        let clients = world.tmux(&["list-clients", "-F", "#{client_pid}"]);
        clients.lines().any(|pid| pid == client.to_string())
    };
    let is_control = process::command_line(client).iter().any(|word| word == "-CC");
    (!is_control || world.tmux_is_at_least(3, 7) || is_attached()).then_some(client)
}
