//! Rolls fleets on real tmux with one random fault in each roll, while an operator is at work.
//! `scripts/soak` runs this.
//!
//! A world is a tmux server with a mixed fleet, and lives through a few rolls, so that each roll
//! inherits what the last one left. The seed and a world's number decide its fleet, its faults, the
//! operator's acts and their moments. They cannot decide the scheduler, so a race may need
//! `--world` with a `--count`.

mod act;
mod all_clear;
mod checks;
mod errands;
mod fault;
mod fleet;
mod moment;
mod operator;
mod quitting;
mod reboot;
mod releases;
mod rights;
mod roll;
mod round;
#[path = "../it/support/mod.rs"]
mod support;
mod tally;
mod terminal;
mod typing;
mod watcher;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use clap::{Parser, ValueEnum};
use fastrand::Rng;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use act::Act;
use fault::Fault;
use fleet::Fleet;
use moment::Pace;
use releases::Releases;
use round::Round;
use support::{Sandbox, tmux_program};
use tally::Tally;

/// How many faults land in one world.
const FAULTS_PER_WORLD: u64 = 10;

#[derive(Parser)]
#[command(name = "scripts/soak", about = "Roll fleets on real tmux, with a fault in each roll")]
struct Options {
    /// Decides the fleets, the faults, the acts and their moments [default: random]
    #[arg(long, default_value_t = fastrand::u64(..1_000_000), hide_default_value = true)]
    seed: u64,
    /// How many faults must land while loop is running
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// How many worlds run at once
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
    /// Only this fault; may be repeated
    #[arg(long)]
    fault: Vec<Fault>,
    /// Only this act of the operator's; may be repeated
    #[arg(long)]
    act: Vec<Act>,
    /// Stop at the first failure
    #[arg(long)]
    fail_fast: bool,
    /// Only this world, over and over
    #[arg(long)]
    world: Option<u64>,
}

struct Soak {
    options: Options,
    next_world: AtomicU64,
    pace: Pace,
    releases: Releases,
    tally: Mutex<Tally>,
    interrupted: Arc<AtomicBool>,
}

fn main() -> ExitCode {
    let soak = Soak {
        options: Options::parse(),
        next_world: AtomicU64::new(0),
        pace: Pace::default(),
        releases: Releases::build(),
        tally: Mutex::default(),
        interrupted: Arc::default(),
    };
    // Dying at once would leave every world's server running.
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&soak.interrupted)).unwrap();
    }
    let Options { seed, count, jobs, .. } = soak.options;
    let version = Sandbox::new().tmux(&["-V"]);
    println!("{version}, seed {seed}, {count} faults, {jobs} worlds at once");
    let began = Instant::now();
    thread::scope(|scope| {
        for _ in 0..jobs {
            scope.spawn(|| soak.work());
        }
    });
    let tally = soak.tally.lock().unwrap();
    println!("\n{tally} in {} s ({version}, seed {seed})", began.elapsed().as_secs());
    ExitCode::from(u8::from(tally.failures > 0 || tally.landed() < count))
}

impl Soak {
    fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    fn work(&self) {
        while !self.is_interrupted() {
            let turn = self.next_world.fetch_add(1, Ordering::Relaxed);
            let left = self.options.count.saturating_sub(turn * FAULTS_PER_WORLD);
            if left == 0 {
                return;
            }
            self.run_world(self.options.world.unwrap_or(turn), left.min(FAULTS_PER_WORLD));
        }
    }

    /// A failure ends its world, and the others go on.
    fn run_world(&self, number: u64, faults: u64) {
        let mut rng = Rng::with_seed(self.options.seed.rotate_left(32) ^ number);
        let (mut fleet, mut story) = (Fleet::empty(&self.releases), Vec::new());
        let rolls = AssertUnwindSafe(|| {
            fleet.populate(&mut rng);
            let mut landed = 0;
            while landed < faults && !self.is_interrupted() {
                let Options { fault, act, .. } = &self.options;
                story.clear();
                let round = Round::new(&mut fleet, rng.fork(), &self.pace, &mut story);
                let played = round.play(all_unless(fault), all_unless(act));
                landed += u64::from(played.stage.is_some());
                self.tally.lock().unwrap().count(played);
            }
        });
        if let Err(panic) = catch_unwind(rolls) {
            let passed = self.tally.lock().unwrap().count_failure();
            self.interrupted.fetch_or(self.options.fail_fast, Ordering::Relaxed);
            let why = panic.downcast_ref::<String>().map_or("see above", String::as_str);
            let (story, state, repeat) = (story.join("\n"), fleet.describe(), self.repeat(number));
            let place = format!("in world {number}, after {passed} faulted rolls in all");
            println!("\nFAILED {place}: {why}\n{story}\n{state}\nTo repeat: {repeat}");
        }
    }

    fn repeat(&self, world: u64) -> String {
        let faults = self.options.fault.iter().map(|fault| format!(" --fault {fault}"));
        let acts = self.options.act.iter().map(|act| format!(" --act {act}"));
        let only: String = faults.chain(acts).collect();
        let (tmux, seed) = (tmux_program(), self.options.seed);
        let command = format!("scripts/soak --seed {seed} --world {world} --count 100{only}");
        format!("LOOP_TEST_TMUX={} {command}", tmux.display())
    }
}

fn all_unless<T: ValueEnum>(chosen: &[T]) -> &[T] {
    if chosen.is_empty() { T::value_variants() } else { chosen }
}
