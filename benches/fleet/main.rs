//! Times `loop` on fleets of stand-ins, and prints Markdown. `scripts/bench` runs it.

mod audit;
mod compare;
mod contender;
mod downtime;
mod figures;
mod fleet;
mod interrupt;
mod refresh;
mod scale;
mod sleep;
#[path = "../../tests/it/support/mod.rs"]
mod support;
mod typist;
mod usage;
mod watch;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Section {
    /// A default roll of 20, against the-loop
    Roll,
    /// Rolls of 20 and 100 with no probe window, against the-loop and the floor
    Quick,
    /// `status` of 100, against the-loop
    Status,
    /// How long each of 20 agents is down, when starting one keeps a core busy
    Downtime,
    /// Large rolls under a descriptor limit: time, memory and the operator's keystrokes
    Scale,
    /// The watcher's memory, idle CPU and growth
    Watch,
    /// `refresh` of 100 with nothing to do, against `status`
    Refresh,
    /// Trying a key for one set-up and for eight
    Trials,
    /// `audit` of 1 GB of transcripts, against `grep -rF`; needs root
    Audit,
    /// From a key press to a ready agent, and what a placeholder uses
    Wake,
    /// Bringing 200 back after a reboot, asleep and awake
    Reboot,
    /// Decoding `%output`
    Codec,
}

#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Options {
    /// What to measure [default: everything]
    sections: Vec<Section>,
    /// Leave the-loop out
    #[arg(long)]
    no_peer: bool,
    /// The binary to measure, from the top of the checkout [default: the release build]
    #[arg(long = "loop", value_name = "PATH")]
    binary: Option<PathBuf>,
    /// How many runs each median is taken from
    #[arg(long, value_name = "N", default_value = "5")]
    runs: NonZeroUsize,
    /// The fleets of `scale`
    #[arg(long, value_name = "N,..", value_delimiter = ',', default_value = "100,300,1000")]
    sizes: Vec<usize>,
    /// How long `watch` is left idle; it takes a full look once a minute
    #[arg(long, value_name = "SECS", default_value_t = 60)]
    idle: u64,
    /// How often `watch` sees its source change
    #[arg(long, value_name = "N", default_value_t = 1000)]
    rotations: usize,
    /// Given by `audit` to the copy of this program that it runs in namespaces
    #[arg(long, hide = true)]
    alone: bool,
    /// Given by `cargo bench`, and not by `cargo test --all-targets`
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    fn wants(&self, section: Section) -> bool {
        self.sections.is_empty() || self.sections.contains(&section)
    }

    fn binary(&self) -> PathBuf {
        let release = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("release/loop");
        existing(self.binary.as_ref().unwrap_or(&release))
    }

    /// Runs the binary in a world, where it must succeed, and gives how long it took.
    fn time(&self, world: &support::World, line: &str) -> Duration {
        interrupt::check();
        contender::time(world.command(self.binary()).args(line.split(' ')))
    }

    fn peer(&self) -> Option<PathBuf> {
        let named = || std::env::var_os("LOOP_BENCH_PEER").expect("run this through scripts/bench");
        (!self.no_peer).then(|| existing(named().as_ref()))
    }
}

fn existing(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn main() {
    let options = Options::parse();
    if !options.bench {
        return;
    }
    interrupt::catch();
    if options.alone {
        return audit::measure(&options);
    }
    // The tmux server inherits this, and needs a descriptor for each pane.
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();

    describe_machine(&options);
    compare::run(&options);
    let sections = [
        (Section::Downtime, downtime::run as fn(&Options)),
        (Section::Scale, scale::run),
        (Section::Watch, watch::run),
        (Section::Refresh, refresh::with_nothing_to_do),
        (Section::Trials, refresh::trials),
        (Section::Audit, audit::run),
        (Section::Wake, sleep::wake),
        (Section::Reboot, sleep::reboot),
    ];
    for (_, run) in sections.iter().filter(|(section, _)| options.wants(*section)) {
        run(&options);
    }
    if options.wants(Section::Codec) {
        codec();
    }
}

fn describe_machine(options: &Options) {
    let tmux = support::Sandbox::new().tmux(&["-V"]);
    let cores = std::thread::available_parallelism().unwrap();
    let load = std::fs::read_to_string("/proc/loadavg").unwrap();
    let load = load.split(' ').next().unwrap();
    println!("{tmux}, {cores} cores, load {load} at the start. Medians of {}.", options.runs);
}

fn codec() {
    println!("\n```");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(support::checkout());
    cargo.args(["bench", "--locked", "--quiet", "--bench", "codec"]);
    assert!(cargo.status().unwrap().success(), "the codec's benchmark failed");
    println!("```");
}
