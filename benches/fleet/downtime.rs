//! How long each agent is down in a default roll, when starting one keeps a core busy.

use std::collections::HashMap;
use std::path::Path;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use crate::figures::{self, against, median, time};
use crate::support::{DEPLOYMENT_CONFIG, ENV_FILE, Event, Habit, World};
use crate::{Options, contender, interrupt};

const SIZE: usize = 20;
const POLL: Duration = Duration::from_millis(5);

pub fn run(options: &Options) {
    let world = World::deployed();
    // This leaves the probe window at its default.
    world.write(DEPLOYMENT_CONFIG, format!("env: {{file: {}}}\n", world.text_path(ENV_FILE)));
    world.set_common_habits(&[Habit::HeavyStart]);
    world.fleet_of(SIZE);

    let (mut rolls, mut firsts, mut all) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..options.runs.get() {
        interrupt::check();
        world.rotate(&format!("made-up-{}", uuid::Uuid::new_v4()));
        let (roll, down) = watch_roll(&world, &options.binary());
        rolls.push(roll);
        firsts.push(down[0]);
        all.extend(down);
    }
    let (first, middle) = (median(&firsts).unwrap(), median(&all).unwrap());
    figures::head(&["Sessions", "The roll", "The first is down", "Median", "Longest", "Target"]);
    figures::row(&[
        &SIZE.to_string(),
        &time(median(&rolls).unwrap()),
        &time(first),
        &time(middle),
        &time(all.iter().max().unwrap().as_secs_f64()),
        &against("median within 3× the first", middle <= 3.0 * first),
    ]);
}

/// How long the roll took, and each agent from its signal until it was ready, the first first.
fn watch_roll(world: &World, binary: &Path) -> (Duration, Vec<Duration>) {
    let (mut seen, mut stopped, mut down) =
        (world.with_log(<[_]>::len), HashMap::new(), Vec::new());
    let start = Instant::now();
    let mut roll =
        world.command(binary).args(contender::RESTART).stdout(Stdio::null()).spawn().unwrap();
    while roll.try_wait().unwrap().is_none() {
        thread::sleep(POLL);
        world.with_log(|log| {
            for entry in &log[seen..] {
                match entry.event {
                    Event::Signalled => {
                        stopped.entry(entry.conversation.clone()).or_insert_with(Instant::now);
                    }
                    Event::Ready => down.push(stopped[&entry.conversation].elapsed()),
                    _ => {}
                }
            }
            seen = log.len();
        });
    }
    assert!(roll.wait().unwrap().success(), "the roll failed");
    assert_eq!(down.len(), SIZE, "not every agent came back");
    (start.elapsed(), down)
}
