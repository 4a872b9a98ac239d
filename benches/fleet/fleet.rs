//! A the-loop deployment of idle stand-ins on a private tmux server, which any contender can roll.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::interrupt;
use crate::support::{
    Agent, DEPLOYMENT_CONFIG, ENV_FILE, OLD, World, fixture_program, process, tmux_target, wait_for,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Probe {
    Default,
    None,
}

pub struct Fleet {
    pub world: World,
    agents: Vec<Agent>,
}

impl Fleet {
    /// Every session is running, and holds [`OLD`] as the source declares.
    pub fn new(size: usize, probe: Probe) -> Self {
        let mut world = World::bare();
        // With this and `service` off, the-loop starts no daemon and calls nobody.
        world.set_env("THE_LOOP_SERVICE_LOCAL", "1");
        let mut config = format!("env: {{file: {}}}\n", world.text_path(ENV_FILE));
        config += "service: {enabled: false, autoStart: false}\n";
        if probe == Probe::None {
            config += "routing: {tmux: {resumeProbeSeconds: 0}}\n";
        }
        world.write(DEPLOYMENT_CONFIG, config);
        let claude = world.bin().join("claude");
        fs::remove_file(&claude).unwrap();
        symlink(fixture_program("idler"), claude).unwrap();
        world.start_server_with(&[("TOKEN", OLD)]);

        let agents = (1..=size).map(|number| world.register(number, json!({}))).collect();
        let fleet = Self { world, agents };
        let work = fleet.world.text_path("work");
        fleet.pipeline(|session, id| {
            format!("new-session -d -s {session} -c {work} -- claude --session-id {id}")
        });
        fleet.pipeline(|session, _| format!("set-option -w -t ={session}: remain-on-exit on"));
        fleet.await_agents("--session-id", OLD);
        fleet
    }

    pub fn size(&self) -> usize {
        self.agents.len()
    }

    /// Declares a token that nothing holds yet.
    pub fn rotate(&self) -> String {
        let token = format!("made-up-{}", uuid::Uuid::new_v4());
        self.world.rotate(&token);
        token
    }

    /// Rotates the token, lets `roll` hand it over, and checks that it did.
    pub fn roll<T>(&self, roll: impl FnOnce(&str) -> T) -> T {
        interrupt::check();
        let token = self.rotate();
        let result = roll(&token);
        self.await_agents("--resume", &token);
        result
    }

    /// The least that tmux can do: no stop, no wait for the new process and no check.
    pub fn respawn(&self, token: &str) -> Duration {
        let work = self.world.text_path("work");
        self.pipeline(|session, id| {
            let place = format!("-t ={session}: -c {work}");
            format!("respawn-pane -k {place} -e TOKEN={token} -- claude --resume {id}")
        })
    }

    /// Sends one command per session down one control connection, without waiting between them.
    /// Gives the time from the client's start to the last reply. It uses none of `loop`'s code.
    fn pipeline(&self, command: impl Fn(&str, &str) -> String) -> Duration {
        let line = |agent: &Agent| command(&tmux_target(&agent.name), &agent.id) + "\n";
        let script: String = self.agents.iter().map(line).collect();
        let mut tmux = self.world.tmux_command();
        tmux.args(["-C", "attach-session", "-E", "-f", "no-output,ignore-size", "-t", "=operator"]);

        let start = Instant::now();
        let mut client = tmux.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(client.stdout.take().unwrap()).lines().map(Result::unwrap);
        let mut await_reply = || {
            let end = lines.find(|line| line.starts_with("%end") || line.starts_with("%error"));
            assert!(end.expect("tmux hung up").starts_with("%end"), "tmux refused a command");
        };
        await_reply();
        client.stdin.as_ref().unwrap().write_all(script.as_bytes()).unwrap();
        self.agents.iter().for_each(|_| await_reply());
        let elapsed = start.elapsed();

        drop(client.stdin.take());
        lines.for_each(drop);
        client.wait().unwrap();
        elapsed
    }

    /// Waits until each session's process is the stand-in, on its own conversation and `token`.
    fn await_agents(&self, flag: &str, token: &str) {
        let panes = self.world.tmux(&["list-panes", "-a", "-F", "#{session_name} #{pane_pid}"]);
        let pids: BTreeMap<_, _> = panes.lines().filter_map(|line| line.split_once(' ')).collect();
        for agent in &self.agents {
            let pid = pids[&*tmux_target(&agent.name)].parse().unwrap();
            wait_for(&format!("{} to run on the declared token", agent.name), || {
                let words = process::command_line(pid);
                words.first().is_some_and(|program| program.ends_with("claude"))
                    && words.windows(2).any(|pair| pair == [flag, &agent.id])
                    && process::environ(pid).get("TOKEN").is_some_and(|held| held == token)
            });
        }
    }
}
