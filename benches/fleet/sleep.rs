//! What a sleeper costs: its wake, its placeholder, and its return after a reboot.

use std::thread;
use std::time::{Duration, Instant};

use crate::figures::{self, megabytes};
use crate::support::{Agent, CONFIG, ENV_FILE, Event, Habit, PATIENCE, World, process, wait_for};
use crate::{Options, usage, watch};

const POLL: Duration = Duration::from_millis(1);
const IDLE_SECONDS: u64 = 5;
const REBOOTED: usize = 200;
const SHELL: [&str; 3] = ["bash", "--norc", "-i"];

/// With every default.
fn world() -> World {
    let world = World::new();
    world.write(CONFIG, format!("env_file = {:?}\n", world.text_path(ENV_FILE)));
    world
}

pub fn wake(options: &Options) {
    let world = world();
    world.set_common_habits(&[Habit::HeavyStart, Habit::ShowsPrompt]);
    let [sleeper, other] = ["sleeper", "other"].map(|name| world.by_hand(name, "claude"));
    options.time(&world, &format!("adopt {} --name sleeper", sleeper.pane));
    let (mut wakes, mut resumes) = (Vec::new(), Vec::new());
    for _ in 0..options.runs.get() {
        options.time(&world, "sleep sleeper");
        wakes.push(until_ready(&world, &sleeper, "hello"));
        wait_for("the key to reach the prompt", || {
            world.screen(&sleeper.pane).contains("❯\u{a0}hello")
        });
        world.type_line(&sleeper.pane, "");
        wait_for("the wake to end", || running(&world, "waking").is_none());

        world.tell(&other, "/exit");
        world.wait_for_shell(&other.pane, ":");
        resumes.push(until_ready(&world, &other, &format!("claude --resume {}\r", other.id)));
    }
    figures::ratio(["Until the agent is ready", "From a key", "Its own resume"], &wakes, &resumes);

    options.time(&world, "sleep sleeper");
    let pid = running(&world, "asleep").expect("a placeholder");
    wait_for("the placeholder to wait", || {
        process::stat_field(pid, 3).is_some_and(|state| state == "S")
    });
    let before = usage::cpu(pid);
    watch::pause(IDLE_SECONDS);
    let (used, private) = (usage::cpu(pid) - before, usage::private(pid).unwrap());
    figures::head(&["A placeholder", "Measured"]);
    figures::row(&["Private memory", &megabytes(private)]);
    figures::row(&[
        &format!("Processor time in {IDLE_SECONDS} s"),
        &format!("{} µs", used.as_micros()),
    ]);
}

/// The world's process that runs this hidden subcommand.
fn running(world: &World, subcommand: &str) -> Option<u32> {
    let runs_it =
        |&pid: &u32| process::command_line(pid).get(1).is_some_and(|word| word == subcommand);
    world.processes().into_iter().find(runs_it)
}

fn until_ready(world: &World, agent: &Agent, keys: &str) -> Duration {
    let readies = || world.logged(agent, |event| (*event == Event::Ready).then_some(())).len();
    let (before, start) = (readies(), Instant::now());
    world.tmux(&["send-keys", "-l", "-t", &agent.pane, keys]);
    while readies() == before {
        assert!(start.elapsed() < PATIENCE, "{} did not become ready", agent.name);
        thread::sleep(POLL);
    }
    start.elapsed()
}

pub fn reboot(options: &Options) {
    let world = world();
    let panes = open_shells(&world);
    panes.iter().for_each(|pane| world.type_line(pane, "claude"));
    panes.iter().for_each(|pane| drop(world.agent_in(pane, pane)));
    options.time(&world, "adopt --all");

    let binary = options.binary();
    let placeholder = binary.file_name().unwrap().to_str().unwrap();
    let (mut asleep, mut awake) = (Vec::new(), Vec::new());
    let starts = || {
        world.with_log(|log| log.iter().filter(|it| matches!(it.event, Event::Started(_))).count())
    };
    for _ in 0..options.runs.get() {
        let before = starts();
        awake.push(come_back(options, &world, "start --all --in-place", "claude"));
        assert_eq!(starts() - before, REBOOTED, "not every agent was started");
        asleep.push(come_back(options, &world, "start --all --in-place --asleep", placeholder));
        assert_eq!(starts() - before, REBOOTED, "a sleeper was started");
        options.time(&world, "wake --all");
    }
    let title = format!("{REBOOTED} agents back in their shells");
    figures::ratio([&title, "Asleep", "Awake"], &asleep, &awake);
}

/// Reboots, times the command, and checks that each restored shell then runs this program.
fn come_back(options: &Options, world: &World, line: &str, program: &str) -> Duration {
    world.kill_server();
    wait_for("every process to end", || world.processes().is_empty());
    world.boot();
    open_shells(world);
    let elapsed = options.time(world, line);
    let commands = world.tmux(&["list-panes", "-a", "-F", "#{pane_current_command}"]);
    let back = commands.lines().filter(|command| command.starts_with(program)).count();
    assert_eq!((back, world.sessions().len()), (REBOOTED, REBOOTED + 1), "after `{line}`");
    elapsed
}

/// Gives their panes, once each shows its prompt.
fn open_shells(world: &World) -> Vec<String> {
    let open = |number| world.open(&format!("agent{number}"), &world.work(), &SHELL).0;
    let panes = Vec::from_iter((0..REBOOTED).map(open));
    for pane in &panes {
        wait_for("a shell's prompt", || world.screen(pane).contains("bash"));
    }
    panes
}
