//! What `refresh` costs when there is nothing to do, and what trying a key costs.

use crate::Options;
use crate::figures::{self, median, time};
use crate::fleet::{Fleet, Probe};
use crate::support::{OLD, World};

const SIZE: usize = 100;
const TRIED_AGENTS: usize = 16;
/// How long the provider takes to answer.
const ANSWER_SECONDS: f64 = 1.0;

pub fn with_nothing_to_do(options: &Options) {
    let world = &Fleet::new(SIZE, Probe::Default).world;
    options.time(world, "refresh");
    // A connection makes a session of its own, which uses up a number.
    let next_session = || world.show("=operator:", "#{next_session_id}");
    let (before, mut refreshes, mut statuses) = (next_session(), Vec::new(), Vec::new());
    for _ in 0..options.runs.get() {
        refreshes.push(options.time(world, "refresh"));
        statuses.push(options.time(world, "status"));
    }
    assert_eq!(next_session(), before, "a refresh with nothing to do connected to tmux");
    let title = format!("Nothing to do, {SIZE} agents");
    figures::ratio([&title, "`refresh`", "`status`"], &refreshes, &statuses);
}

pub fn trials(options: &Options) {
    let title = format!("Set-ups among {TRIED_AGENTS} agents");
    figures::head(&[&title, "Trials", &format!("Time, at {ANSWER_SECONDS} s a trial")]);
    for set_ups in [1, 8] {
        let world = agents_with_a_new_key(set_ups);
        let (runs, line) = (options.runs.get(), "refresh --dry-run --check-keys");
        let times = Vec::from_iter((0..runs).map(|_| options.time(&world, line)));
        let (seconds, trials) =
            (median(&times).unwrap(), world.read("home/trials").lines().count());
        figures::row(&[
            &set_ups.to_string(),
            &(trials as f64 / runs as f64).to_string(),
            &time(seconds),
        ]);
    }
}

/// The set-ups differ in their model.
fn agents_with_a_new_key(set_ups: usize) -> World {
    let world = World::new();
    for number in 0..TRIED_AGENTS {
        let (name, model) = (format!("agent{number}"), format!("model{}", number % set_ups));
        let (pane, _) = world.open(&name, &world.work(), &["claude", "--model", &model]);
        world.agent_in(&name, &pane);
    }
    let answer = r#"echo '{"is_error":false}'"#;
    world.install_script("claude", &format!("echo >>~/trials; sleep {ANSWER_SECONDS}; {answer}"));
    world.declare(format!(
        "TOKEN={OLD}\nANTHROPIC_API_KEY=made-up-{}\n",
        uuid::Uuid::new_v4().simple()
    ));
    world
}
