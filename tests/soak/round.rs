//! One faulted roll, the `restart` that follows it, and the checks.

use std::fs;
use std::time::Instant;

use fastrand::Rng;

use crate::checks::{self, Baseline};
use crate::fault::{Fault, Storm};
use crate::fleet::{Fleet, Member};
use crate::moment::{Moment, Pace, Stage, Watched};
use crate::support::protocol::FATAL_PREFIX;
use crate::support::{ENV_FILE, Event, Habit, Signal, process, wait_for};

const QUICKLY: &str = "--probe 0.05 --grace 0.3";

pub struct Round {
    pub fault: Fault,
    rng: Rng,
}

impl Round {
    pub fn draw(mut rng: Rng, faults: &[Fault]) -> Self {
        Self { fault: *rng.choice(faults).unwrap(), rng }
    }

    /// Panics if a promise is broken, and `story` then tells what was run. Gives the stage at which
    /// the fault landed, or `None` if it came too late.
    pub fn play(
        mut self,
        fleet: &mut Fleet,
        pace: &Pace,
        story: &mut Vec<String>,
    ) -> Option<Stage> {
        story.clear();
        let victim = self.rng.usize(..fleet.members.len());
        if self.fault == Fault::IgnoresTerm {
            make_stubborn(fleet, victim);
        }
        let mut baseline = Baseline::take(fleet);
        let stage = self.faulted_roll(fleet, victim, pace, story);

        let closed = (self.fault == Fault::ClosePane).then(|| fleet.members.remove(victim));
        if let Some(Member { agent, .. }) = &closed {
            baseline.forget(&agent.pane);
            fleet.closed.push(agent.clone());
        }
        checks::server_lives(fleet);
        if !self.fault.cuts_the_roll_off() {
            checks::each_runs_once(fleet, None);
        }
        if self.fault == Fault::BadValue {
            let token = fleet.mint("good", &mut self.rng);
            fleet.world.rotate(&token);
        }

        // With no pause, so that it meets whatever a killed roll still has in flight.
        let selector = if self.rng.u8(..4) == 0 { "--all" } else { "--stale" };
        let line = format!("restart {selector} {QUICKLY}");
        let began = Instant::now();
        let next = fleet.world.run(&line);
        if selector == "--all" {
            pace.learn(began.elapsed());
        }
        story.push(format!("$ loop {line}\n{}exit {}", next.text(), next.code));
        checks::server_lives(fleet);
        checks::each_runs_once(fleet, fleet.tokens.last());
        checks::none_ever_ran_twice(fleet);
        checks::nothing_is_left(fleet, &baseline);
        checks::no_value_leaked(fleet);
        assert_eq!(next.code, 0, "the exit code of the next restart");

        if let Some(Member { kind, .. }) = closed {
            fleet.add(kind, &mut self.rng);
        }
        stage
    }

    fn faulted_roll(
        &mut self,
        fleet: &mut Fleet,
        victim: usize,
        pace: &Pace,
        story: &mut Vec<String>,
    ) -> Option<Stage> {
        let (fault, rng, size) = (self.fault, &mut self.rng, fleet.members.len());
        let token = fleet.mint(if fault == Fault::BadValue { FATAL_PREFIX } else { "good" }, rng);
        fleet.world.rotate(&token);
        let rewritten = (fault == Fault::Rewrite).then(|| fleet.mint("rewritten", rng));
        let selector = rng.choice(["--all", "--stale"]).unwrap();
        let manner = rng.choice(["", "", "--parallel 2", "--no-canary"]).unwrap();
        let line = format!("restart {selector} {QUICKLY} {manner}");
        let moment = match fault {
            Fault::BadValue | Fault::IgnoresTerm => None,
            // A storm is most dangerous to a client that connects in the middle of it.
            Fault::Storm if rng.bool() => None,
            _ => Some(Moment::draw(rng, size)),
        };
        let (world, victim) = (&fleet.world, &fleet.members[victim].agent);
        story.push(format!("{fault} at {moment:?}; the victim, if any, is {}", victim.name));

        let storm = (fault == Fault::Storm).then(|| Storm::gather(world));
        let watched = Watched::begin(world, &line, size);
        moment.inspect(|&moment| watched.wait_for(moment, pace));
        let client =
            (fault == Fault::KillClient).then(|| watched.poll(|| watched.child_with(&["-S"])));
        let mut stage = watched.stage().map(|stage| moment.map_or(Stage::Throughout, |_| stage));
        match fault {
            Fault::KillLoop => watched.roll.signal(Signal::KILL),
            Fault::KillClient => match client.flatten() {
                Some(client) => process::signal(client, Signal::KILL),
                None => stage = None,
            },
            Fault::CtrlC => watched.roll.signal_group(Signal::INT),
            Fault::Hangup => watched.roll.signal_group(Signal::HUP),
            Fault::Storm => storm.unwrap().rage(&watched),
            Fault::ClosePane => {
                world.tmux(&["kill-pane", "-t", &victim.pane]);
                stage = stage.filter(|_| watched.roll.is_running());
            }
            Fault::Rewrite => {
                fs::write(world.path(ENV_FILE), format!("TOKEN={}\n", rewritten.unwrap())).unwrap();
            }
            Fault::BadValue | Fault::IgnoresTerm => {}
        }
        let run = watched.roll.finish();
        story.push(format!("$ loop {line}\n{}exit {}; struck at {stage:?}", run.text(), run.code));
        checks::server_lives(fleet);
        assert!(fault.exit_codes().contains(&run.code), "the faulted roll gave {}", run.code);
        // Where it can be known, a fault counts only if it had its effect.
        stage.filter(|_| match fault {
            Fault::KillLoop | Fault::CtrlC | Fault::Hangup => run.code != 0,
            _ => true,
        })
    }
}

/// A stand-in reads its habits at its start, so this takes a restart of its own.
fn make_stubborn(fleet: &Fleet, victim: usize) {
    let (world, agent) = (&fleet.world, &fleet.members[victim].agent);
    world.set_habits(agent, &[Habit::IgnoresTerm]);
    world.ok(&format!("restart {} {QUICKLY}", agent.pane));
    let pid = world.live(agent).pid;
    world.set_habits(agent, &[]);
    process::signal(pid, Signal::TERM);
    wait_for("the agent to shrug TERM off", || {
        world
            .with_log(|log| log.last().is_some_and(|e| e.pid == pid && e.event == Event::Signalled))
    });
}
