//! An operator's machine in a sandbox: a tmux server that holds a retired token, an env file, and
//! stand-ins for the agents.

use std::ops::{Deref, DerefMut};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use serde_json::Value;

use super::agents::LogReader;
use super::{Sandbox, fixture_program, lag, protocol};

/// The token that the server and every agent hold at first.
pub const OLD: &str = "retired-4be07a9152c3d86f";
pub const NEW: &str = "current-d1963f0c7eab2548";
pub const NEWER: &str = "further-80c5e2b7f4196da3";
/// Kills the stand-in at its start.
pub const FATAL: &str = "fatal-6a2d94e1b07c35f8";
/// Stops the stand-in at a dialog.
pub const DIALOG: &str = "dialog-f73b1c58a6e0942d";
/// A key that fails the stand-in's trial.
pub const REJECTED: &str = "rejected-2c8e5a71f09b4d63";
/// A key whose trial gets no answer.
pub const UNHEARD: &str = "unheard-9d04b6e3a81c7f52";

/// The one folder that may hold values.
pub const SECRETS: &str = "secrets";
pub const ENV_FILE: &str = "secrets/app.env";
pub const CONFIG: &str = "home/.config/loop/config.toml";
pub const STATE: &str = "home/.local/state/loop";

#[derive(Debug)]
pub struct World {
    sandbox: Sandbox,
    pub(super) log: Mutex<LogReader>,
    pub(super) runs: AtomicUsize,
}

impl World {
    /// Puts the stand-in agent on the PATH under one more name.
    pub fn install_agent_as(&self, name: &str) {
        symlink(fixture_program("agent"), self.bin().join(name)).unwrap();
    }

    /// A running server, and a config whose default source declares `TOKEN` as [`OLD`].
    pub fn new() -> Self {
        let world = Self::bare();
        world.configure("");
        world.boot();
        world
    }

    /// A running server, and a the-loop deployment in place of a config.
    pub fn deployed() -> Self {
        let world = Self::bare();
        world.deploy("");
        world.boot();
        world
    }

    /// The env file and the stand-ins, with no config and no server.
    pub fn bare() -> Self {
        let world = Self { sandbox: Sandbox::new(), log: Mutex::default(), runs: 0.into() };
        let stand_in = fixture_program("agent");
        for name in ["claude", "codex", "gemini", "cursor-agent", "copilot", "node"] {
            symlink(&stand_in, world.bin().join(name)).unwrap();
        }
        world.folder("work");
        world.rotate(OLD);
        world.set_lag(lag());
        world
    }

    /// Starts the server with [`OLD`] in its environment, as it is after a real rotation.
    pub fn boot(&self) -> u32 {
        let server = self.start_server_with(&[("TOKEN", OLD)]);
        self.tmux(&["source-file", &self.text_path("home/.tmux.conf")]);
        server
    }

    /// Holds back the stand-in's writes, and tmux's replies to a control client after a spawn or a
    /// paste. It applies to servers that start afterwards, those that `loop` starts included.
    pub fn set_lag(&self, lag: Duration) {
        let seconds = lag.as_secs_f64();
        self.write(self.home().join(protocol::LAG), seconds.to_string());
        let hook = |(name, condition)| {
            let test = format!("#{{&&:#{{client_control_mode}},{condition}}}");
            let sleep = format!("run-shell 'sleep {seconds}'");
            format!("set-hook -g {name}[99] {{ if -F '{test}' \"{sleep}\" }}\n")
        };
        let hooks = [
            ("after-new-session", "1"),
            ("after-paste-buffer", "1"),
            // `respawn-pane` has no hook, but the question for the new pid follows it.
            ("after-display-message", "#{m:??pane_pid?,#{hook_argument_0}}"),
        ];
        let hooks = hooks.map(hook).concat();
        self.write("home/.tmux.conf", if lag.is_zero() { "" } else { &hooks });
    }

    /// Writes the config: the default source, `more`, then a short probe window.
    pub fn configure(&self, more: &str) {
        let source = self.text_path(ENV_FILE);
        self.write(CONFIG, format!("env_file = {source:?}\n{more}\n[restart]\nprobe = 0.3\n"));
    }

    pub fn declare(&self, content: impl AsRef<[u8]>) {
        self.write(ENV_FILE, content);
    }

    pub fn rotate(&self, token: &str) {
        self.declare(format!("TOKEN={token}\n"));
    }

    /// Attaches a real client to `target`. It runs in the one pane of the sandbox that is given
    /// back, so keys that are sent there are a person's.
    pub fn attach_person(&self, target: &str) -> Sandbox {
        let (terminal, socket) = (Sandbox::new(), self.socket());
        let attach = ["tmux", "-S", socket.to_str().unwrap(), "attach", "-t", target];
        terminal.tmux(&[&["new-session", "-d", "env", "-u", "TMUX"], &attach[..]].concat());
        terminal
    }

    /// The folder that agents work in unless they are given another.
    pub fn work(&self) -> PathBuf {
        self.path("work")
    }

    pub fn folder(&self, relative: &str) -> PathBuf {
        std::fs::create_dir_all(self.path(relative)).unwrap();
        self.path(relative)
    }

    pub fn text_path(&self, relative: &str) -> String {
        self.path(relative).display().to_string()
    }

    /// The paths that match a glob, from the sandbox's top.
    pub fn find(&self, pattern: &str) -> Vec<PathBuf> {
        glob::glob(&self.text_path(pattern)).unwrap().flatten().collect()
    }

    /// The files in which `loop` keeps its sessions.
    pub fn records(&self) -> Vec<PathBuf> {
        self.find(&format!("{STATE}/*/sessions/*.json"))
    }

    /// The events of one kind, from the deployment's log and from `loop`'s own.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let logs: String = self.find("**/events.jsonl").iter().map(|log| self.read(log)).collect();
        let events = logs.lines().flat_map(serde_json::from_str::<Value>);
        events.filter(|event| event["event"] == kind).collect()
    }

    /// Expands a tmux format for a pane or a session.
    pub fn show(&self, target: &str, format: &str) -> String {
        self.tmux(&["display-message", "-p", "-t", target, format])
    }

    /// The names of the server's sessions, in order.
    pub fn sessions(&self) -> Vec<String> {
        let names = self.tmux(&["list-sessions", "-F", "#{session_name}"]);
        let mut names: Vec<_> = names.lines().map(str::to_owned).collect();
        names.sort();
        names
    }

    /// A pane's history and screen.
    pub fn screen(&self, pane: &str) -> String {
        self.tmux(&["capture-pane", "-p", "-J", "-S", "-", "-t", pane])
    }

    /// Types a line and Enter, as the operator would.
    pub fn type_line(&self, pane: &str, line: &str) {
        self.tmux(&["send-keys", "-t", pane, "-l", "--", &format!("{line}\r")]);
    }

    /// Waits until the pane's shell is in the foreground, and has run `command`.
    #[track_caller]
    pub fn wait_for_shell(&self, pane: &str, command: &str) {
        let shell = self.pane_pid(pane);
        let foreground = || super::process::stat_field(shell, 8) == Some(shell.to_string());
        super::wait_for("the shell to be in the foreground", foreground);
        let proof = self.path(format!("tmp/{}", uuid::Uuid::new_v4()));
        self.type_line(pane, &format!("{command}; touch {}", proof.display()));
        super::wait_for("the shell to answer", || proof.exists());
    }

    /// Runs a command in a new tmux session. Returns the pane's id and its process.
    pub fn open(&self, session: &str, cwd: &std::path::Path, command: &[&str]) -> (String, u32) {
        let cwd = cwd.display().to_string().replace('#', "##");
        let mut args = vec!["new-session", "-d", "-P", "-F", "#{pane_id} #{pane_pid}"];
        args.extend(["-s", session, "-c", &cwd, "--"].iter().chain(command));
        let reply = self.tmux(&args);
        let (pane, pid) = reply.split_once(' ').unwrap();
        (pane.to_owned(), pid.parse().unwrap())
    }
}

impl Default for World {
    fn default() -> Self {
        Self::new()
    }
}

impl Deref for World {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for World {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}
