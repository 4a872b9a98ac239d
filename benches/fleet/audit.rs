//! `audit` against `grep -rF`. It reads every process in sight, so it runs in namespaces of its own.

use std::io::Read;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::json;

use crate::figures::{self, megabytes};
use crate::support::{World, find_program, process};
use crate::{Options, interrupt, usage};

const VALUES: usize = 5;
const FILES: usize = 200;
const FILE_SIZE: usize = 5_000_000;
const TRANSCRIPTS: &str = "home/.claude/projects";
/// The one transcript that holds a retired value, at its very end.
const HOLDER: &str = "holder.jsonl";
const POLL: Duration = Duration::from_millis(2);

pub fn run(options: &Options) {
    if !rustix::process::geteuid().is_root() {
        return println!("\n`audit` was not measured: its namespaces need root.");
    }
    let mut alone = Command::new("unshare");
    alone.args(["--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]);
    // The shell stays, to reap orphans. A new /tmp hides the machine's tmux sockets.
    alone.args(["sh", "-c", r#"mount -t tmpfs bench /tmp && "$@"; exit"#, "sh"]);
    alone.arg(std::env::current_exe().unwrap()).args(["--bench", "--alone", "--loop"]);
    alone.arg(options.binary()).arg(format!("--runs={}", options.runs)).env_clear();
    alone.envs(std::env::vars().filter(|(name, _)| name == "PATH" || name == "LOOP_TEST_TMUX"));
    assert!(alone.status().unwrap().success(), "the audit's benchmark failed");
}

pub fn measure(options: &Options) {
    assert_eq!(process::parent(std::process::id()), Some(1), "this is no new pid namespace");
    let (world, mut rng) = (World::new(), Rng::with_seed(1));
    let retired = declare_keys(&world, &mut rng);
    options.time(&world, &format!("start api --cwd {} -- claude", world.work().display()));
    declare_keys(&world, &mut rng);
    options.time(&world, "refresh");
    write_transcripts(&world, &retired[0], &mut rng);

    let mut grep = world.command(find_program("grep").expect("grep is installed"));
    grep.arg("-rlF").args(retired.iter().flat_map(|key| ["-e", key])).arg(TRANSCRIPTS);
    let mut audit = world.command(options.binary());
    audit.args(["audit", "--json"]);
    let (mut ours, mut theirs, mut peak) = (Vec::new(), Vec::new(), 0);
    for _ in 0..options.runs.get() {
        let (elapsed, resident) = search(&mut audit);
        ours.push(elapsed);
        peak = peak.max(resident);
        theirs.push(search(&mut grep).0);
    }
    let title = format!("{} MB of transcripts, {VALUES} values", FILES * FILE_SIZE / 1_000_000);
    figures::ratio([&title, "`audit`", "`grep -rF`"], &ours, &theirs);
    figures::head(&["Peak memory of `audit`"]);
    figures::row(&[&megabytes(peak)]);
}

fn random_text(length: usize, rng: &mut Rng) -> String {
    (0..length).map(|_| rng.alphanumeric()).collect()
}

/// They have the beginnings and the lengths of five providers' keys.
fn declare_keys(world: &World, rng: &mut Rng) -> [String; VALUES] {
    let shapes = [("sk-ant-api03-", 95), ("sk-proj-", 156), ("ghp_", 36), ("AIza", 35), ("", 40)];
    let keys = shapes.map(|(start, length)| start.to_owned() + &random_text(length, rng));
    let lines = keys.iter().enumerate().map(|(number, key)| format!("SERVICE{number}_KEY={key}\n"));
    world.declare(lines.collect::<String>());
    keys
}

/// Prose and code, with the ids and the signatures that a real transcript is full of.
fn write_transcripts(world: &World, planted: &str, rng: &mut Rng) {
    let mut text = String::new();
    while text.len() < FILE_SIZE {
        let content =
            json!({"text": include_str!("fleet.rs"), "signature": random_text(1000, rng)});
        text += &format!("{}\n", json!({"uuid": uuid::Uuid::new_v4(), "message": content}));
    }
    text.truncate(text.floor_char_boundary(FILE_SIZE));
    for number in 1..FILES {
        world.write(format!("{TRANSCRIPTS}/old{}/{number}.jsonl", number % 10), &text);
    }
    world.write(format!("{TRANSCRIPTS}/old0/{HOLDER}"), format!("{text} {planted}\n"));
}

/// Gives its time and its peak memory, and checks that it named the holder and no other transcript.
fn search(command: &mut Command) -> (Duration, u64) {
    interrupt::check();
    let (start, mut peak, mut found) = (Instant::now(), 0, String::new());
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        peak = peak.max(usage::peak_resident(child.id()).unwrap_or(0));
        thread::sleep(POLL);
    }
    let elapsed = start.elapsed();
    child.stdout.take().unwrap().read_to_string(&mut found).unwrap();
    let holders = found.matches(HOLDER).count();
    assert!(holders > 0 && holders == found.matches(".jsonl").count(), "it found {found}");
    (elapsed, peak)
}
