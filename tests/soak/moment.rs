//! When a fault strikes or the operator acts, and how far the roll had come by then.
//!
//! A roll spends most of its time in probe windows, where little can go wrong. So half of the
//! moments are spread evenly over its length, and half fall just after something has happened.

use std::fs;
use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::fleet::Fleet;
use crate::support::protocol::Entry;
use crate::support::{Agent, Event, PATIENCE, Running, World, process};

const POLL: Duration = Duration::from_millis(1);
/// An agent logs that it was signalled, has exited, has started and is ready.
const ENTRIES_PER_RESTART: usize = 4;

#[derive(Debug, Clone, Copy)]
pub enum Moment {
    /// This share of the way through a roll of the usual length.
    Share(f64),
    /// So long after the call that makes the private session has begun.
    AfterGate(Duration),
    /// So long after the agents have logged this many entries.
    AfterEntry(usize, Duration),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// There is no connection yet.
    Planning,
    /// The connection is being made or has been, and nothing is stopped.
    Connecting,
    /// An agent has been told to stop, and its successor is not ready.
    AgentDown,
    /// Some agents are back, and others are still to be stopped.
    Between,
    /// Every agent is back.
    Closing,
    /// The fault was there from the start.
    Throughout,
}

/// How long a roll takes at the machine's present load.
#[derive(Default)]
pub struct Pace(Mutex<Option<Duration>>);

impl Pace {
    pub fn usual(&self) -> Duration {
        self.0.lock().unwrap().unwrap_or(Duration::from_millis(400))
    }

    pub fn learn(&self, length: Duration) {
        let usual = (self.usual() * 3 + length) / 4;
        *self.0.lock().unwrap() = Some(usual);
    }
}

impl Moment {
    pub fn draw(rng: &mut Rng, agents: usize) -> Self {
        let delay = Duration::from_micros(rng.u64(..12_000));
        match rng.u8(..8) {
            0..4 => Self::Share(rng.f64() * 1.05),
            4 => Self::AfterGate(delay * 2),
            _ => Self::AfterEntry(rng.usize(1..=agents * ENTRIES_PER_RESTART), delay / 2),
        }
    }
}

/// A roll, seen from the outside.
pub struct Watched<'a> {
    world: &'a World,
    pub roll: Running,
    began: Instant,
    agents: Vec<&'a Agent>,
    earlier_entries: usize,
}

impl<'a> Watched<'a> {
    pub fn begin(fleet: &'a Fleet, start: impl FnOnce() -> Running) -> Self {
        let (world, agents) = (&fleet.world, fleet.agents().collect());
        let earlier_entries = world.with_log(<[_]>::len);
        Self { world, roll: start(), began: Instant::now(), agents, earlier_entries }
    }

    /// Returns early if the roll ends.
    pub fn wait_for_stop_of(&self, agent: &Agent) {
        let is_stop = |entry: &Entry| entry.pane == agent.pane && entry.event == Event::Signalled;
        self.poll(|| {
            self.world.with_log(|log| log[self.earlier_entries..].iter().any(is_stop)).then_some(())
        });
    }

    /// Returns early if the roll ends.
    pub fn wait_for(&self, moment: Moment, pace: &Pace) {
        match moment {
            Moment::Share(share) => {
                sleep(pace.usual().mul_f64(share).saturating_sub(self.began.elapsed()));
            }
            Moment::AfterGate(delay) => {
                self.poll(|| self.is_connecting().then_some(()));
                sleep(delay);
            }
            Moment::AfterEntry(count, delay) => {
                self.poll(|| (self.entries(|_| true) >= count).then_some(()));
                sleep(delay);
            }
        }
    }

    /// Looks often until it finds something, or the roll ends.
    pub fn poll<T>(&self, look: impl Fn() -> Option<T>) -> Option<T> {
        while self.roll.is_running() && self.began.elapsed() < PATIENCE {
            if let Some(found) = look() {
                return Some(found);
            }
            sleep(POLL);
        }
        None
    }

    /// `None` once the roll has ended.
    pub fn stage(&self) -> Option<Stage> {
        let stopped = self.entries(|event| *event == Event::Signalled);
        let back = self.entries(|event| *event == Event::Ready);
        let stage = match stopped {
            0 if self.is_connecting() => Stage::Connecting,
            0 => Stage::Planning,
            _ if back < stopped => Stage::AgentDown,
            _ if back < self.agents.len() => Stage::Between,
            _ => Stage::Closing,
        };
        self.roll.is_running().then_some(stage)
    }

    fn entries(&self, counts: impl Fn(&Event) -> bool) -> usize {
        let is_members = |entry: &&Entry| self.agents.iter().any(|agent| agent.pane == entry.pane);
        self.world.with_log(|log| {
            let entries = log[self.earlier_entries..].iter().filter(is_members);
            entries.filter(|entry| counts(&entry.event)).count()
        })
    }

    fn is_connecting(&self) -> bool {
        self.child_with(&["new-session", "-CC"]).is_some()
    }

    /// A child of `loop` that has one of these words on its command line.
    pub fn child_with(&self, words: &[&str]) -> Option<u32> {
        let pid = self.roll.pid();
        let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).ok()?;
        children.split_whitespace().flat_map(str::parse).find(|&child| {
            process::command_line(child).iter().any(|word| words.contains(&word.as_str()))
        })
    }
}
