//! `loop`, the-loop and tmux's floor, taking turns on one fleet.

use std::path::Path;

use crate::figures::{self, against, median, time};
use crate::fleet::{Fleet, Probe};
use crate::{Options, Section, contender};

struct Work {
    section: Section,
    title: &'static str,
    size: usize,
    /// How many times faster than the-loop `loop` must be.
    target: f64,
}

const WORK: [Work; 4] = [
    Work { section: Section::Roll, title: "Default roll", size: 20, target: 9.0 },
    Work { section: Section::Quick, title: "`--probe 0`", size: 20, target: 5.0 },
    Work { section: Section::Quick, title: "`--probe 0`", size: 100, target: 5.0 },
    Work { section: Section::Status, title: "`status`", size: 100, target: 12.0 },
];

pub fn run(options: &Options) {
    let chosen: Vec<_> = WORK.iter().filter(|work| options.wants(work.section)).collect();
    if chosen.is_empty() {
        return;
    }
    let (binary, peer) = (options.binary(), options.peer());
    figures::head(&[
        "Work",
        "`loop`",
        "the-loop",
        "Faster by",
        "Target",
        "Floor",
        "`loop` / floor",
    ]);
    for work in chosen {
        compare(work, &binary, peer.as_deref(), options.runs.get());
    }
}

fn compare(work: &Work, binary: &Path, peer: Option<&Path>, runs: usize) {
    let probe = if work.section == Section::Quick { Probe::None } else { Probe::Default };
    let fleet = Fleet::new(work.size, probe);
    // Nobody pays for a cold disk cache.
    for program in peer.into_iter().chain([binary]) {
        contender::status(&fleet, program);
    }
    let job = if work.section == Section::Status { contender::status } else { contender::roll };
    let (mut ours, mut theirs, mut floor) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..runs {
        ours.push(job(&fleet, binary));
        theirs.extend(peer.map(|peer| job(&fleet, peer)));
        if probe == Probe::None {
            floor.push(fleet.roll(|token| fleet.respawn(token)));
        }
    }

    let (ours, theirs, floor) = (median(&ours).unwrap(), median(&theirs), median(&floor));
    let (lead, target) = (theirs.map(|theirs| theirs / ours), format!("{}×", work.target));
    let times = |ratio: f64| format!("{ratio:.1}×");
    figures::row(&[
        &format!("{}, {} sessions", work.title, work.size),
        &time(ours),
        &theirs.map(time).unwrap_or_default(),
        &lead.map(times).unwrap_or_default(),
        &lead.map_or(target.clone(), |lead| against(&target, lead >= work.target)),
        &floor.map(time).unwrap_or_default(),
        &floor.map(|floor| times(ours / floor)).unwrap_or_default(),
    ]);
}
